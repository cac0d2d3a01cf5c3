"""A linear blend of other families, fitted on the estimates that each made without a sale's own price."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import DeclinedError
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend
from lotwise.models.base import (
    Estimates,
    Exhibits,
    Family,
    Fitted,
    Member,
    Names,
    Training,
    blind_estimates,
    exhibits_of,
)
from lotwise.models.registry import fit_member

FOLDS = 5
LEAST_WEIGHT = 0.02
LEAST_GAIN = 0.002


@dataclass(frozen=True)
class FittedStack:
    members: tuple[Member, ...]
    """Heaviest first."""
    weights: Floats
    spread_scales: Floats
    is_log: bool
    exhibits: Exhibits

    @property
    def trend(self) -> Trend:
        return self.members[0].fitted.trend

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        """A member without a positive estimate leaves its weight to the others."""
        each = [member.fitted.predict(homes, owners) for member in self.members]
        logs = np.column_stack([estimates.log_value for estimates in each])
        weights = np.isfinite(logs) * self.weights
        total = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
        blend = (np.nan_to_num(logs if self.is_log else np.exp(logs)) * weights).sum(axis=1) / total
        spread = (
            np.column_stack([estimates.spread for estimates in each]) * self.spread_scales * self.weights
        ).sum(axis=1)
        return Estimates(blend if self.is_log else np.log(blend), spread)


class Stack(Family):
    saved_types: ClassVar = {Fitted: FittedStack}
    is_cross_fitted = False

    models: Annotated[Names, Field(min_length=1)] = ("comparables", "boosting", "cubist", "svr-rbf")

    def members(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.models))

    def fit(self, training: Training) -> FittedStack:
        members, declined = [], {}
        for name in self.members():
            try:
                members.append(fit_member(name, training))
            except DeclinedError as reason:
                declined[name] = str(reason)
        if not members:
            raise DeclinedError("; ".join(declined.values()))
        blind = [blind_estimates(member.fitted, training) for member in members]
        logs = np.column_stack(
            [np.nan_to_num(each.log_value, nan=training.log_price.min()) for each in blind]
        )
        is_log = training.settings.target == "log"
        misses = (
            logs - training.log_price[:, None]
            if is_log
            else np.exp(logs) - np.exp(training.log_price)[:, None]
        )
        errors, fold = np.sqrt(np.mean(misses**2, axis=0)), training.owner % FOLDS
        blended = np.concatenate([misses[fold == k] @ blend_weights(misses[fold != k]) for k in range(FOLDS)])
        weights = blend_weights(misses)
        if np.sqrt(np.mean(blended**2)) > (1 - LEAST_GAIN) * errors.min():
            weights = np.eye(len(members))[errors.argmin()]

        kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        scales = np.array([1 / blind[at].spread.mean() for at in kept])
        table = {
            "model": [member.family for member in members] + list(declined),
            "rmse": errors.tolist() + [None] * len(declined),
            "weight": weights.tolist() + [0.0] * len(declined),
            "note": [""] * len(members) + list(declined.values()),
        }
        exhibits: Exhibits = {"blend": table}
        for at in kept:
            exhibits |= exhibits_of(members[at].fitted, f"{members[at].family} ")
        return FittedStack(tuple(members[at] for at in kept), weights[kept], scales, is_log, exhibits)


def blend_weights(misses: Floats) -> Floats:
    """Weights of zero or more that sum to one, with the least squared error. Slight ones are dropped."""
    misses = misses / (np.linalg.norm(misses, axis=0).min() or 1.0)
    weights = nnls(np.vstack([misses, np.ones(misses.shape[1])]), np.r_[np.zeros(len(misses)), 1.0])[0]
    weights *= weights >= min(LEAST_WEIGHT * weights.sum(), weights.max())
    return weights / weights.sum()
