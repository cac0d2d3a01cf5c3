"""Choosing a model for the market, and with `--by` for each segment. The pooled model serves the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import ndtri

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
    Signed,
    Training,
    blind_estimates,
    exhibits_of,
)
from lotwise.models.registry import BY_SEGMENT, fit_member, saved_types
from lotwise.run.folder import Keeping
from lotwise.run.tasks import task_map

FEWEST_PROPERTIES = 20
FAR_BEHIND = 1.05
FALSE_WINS = 0.025
"""The chance that some candidate which is no better than the pooled model is chosen over it."""


class Share(NamedTuple):
    """The rows that one model values, as that model needs them."""

    rows: Ints
    fitted: Fitted
    homes: Homes
    owners: Ints
    log_shift: Floats | float
    spread_scale: float


@dataclass(frozen=True)
class Local:
    member: Member
    segment: int
    owners: Ints
    """The market's number for each of the segment's properties."""
    spread_scale: float

    def share(self, rows: Ints, homes: Homes, owners: Ints, market: Trend) -> Share:
        """Outside the segment's own dates, the market's trend carries the value."""
        homes, owners, fitted = homes[rows], owners[rows], self.member.fitted
        at = np.minimum(np.searchsorted(self.owners, owners), len(self.owners) - 1)
        own = -np.sort(-np.where(self.owners[at] == owners, at, -1), axis=1).astype(np.int32)
        within = fitted.trend.within(homes.time)
        shift = market.level(homes.time) - market.level(within)
        return Share(rows, fitted, replace(homes, time=within), own, shift, self.spread_scale)


@dataclass(frozen=True)
class FittedAuto:
    pooled: Member
    spread_scale: float
    locals: tuple[Local, ...]
    exhibits: Exhibits

    @property
    def trend(self) -> Trend:
        return self.pooled.fitted.trend

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        (log_value, spread), fell_back = np.zeros((2, len(homes))), np.zeros(len(homes), bool)
        for share in self._shares(homes, owners):
            found = share.fitted.predict(share.homes, share.owners)
            log_value[share.rows] = found.log_value + share.log_shift
            spread[share.rows] = found.spread * share.spread_scale
            fell_back[share.rows] = False if found.fell_back is None else found.fell_back
        return Estimates(log_value, spread, fell_back)

    def amounts(self, homes: Homes, owners: Ints) -> Floats:
        amounts = np.exp(self.predict(homes, owners).log_value)
        for share in self._shares(homes, owners):
            if isinstance(share.fitted, Signed):
                amounts[share.rows] = share.fitted.amounts(share.homes, share.owners) * np.exp(
                    share.log_shift
                )
        return amounts

    def _shares(self, homes: Homes, owners: Ints) -> Iterator[Share]:
        segment = np.full(len(homes), -1) if homes.segment is None else homes.segment
        if len(rows := np.flatnonzero(~np.isin(segment, [local.segment for local in self.locals]))):
            yield Share(rows, self.pooled.fitted, homes[rows], owners[rows], 0.0, self.spread_scale)
        for local in self.locals:
            if len(rows := np.flatnonzero(segment == local.segment)):
                yield local.share(rows, homes, owners, self.trend)


class Trial(NamedTuple):
    member: Member
    errors: Floats
    """Each sale's absolute log error, without its own price."""
    spread_scale: float
    """What puts the family's spreads on the scale of its errors, so that one calibration serves all."""


@dataclass(frozen=True)
class Choice:
    member: Member | None
    """None where the pooled model stays."""
    spread_scale: float
    record: dict[str, Any]


class Auto(Family):
    saved_types: ClassVar = {Fitted: FittedAuto}

    candidates: Annotated[Names, Field(min_length=1)] = ("linear", "bagging", "forest", "boosting", "cubist")
    pooled: str = "comparables"

    def members(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.pooled, *self.candidates)))

    def fit(self, training: Training) -> FittedAuto:
        """With `--by` and another `--model`, that family is the pooled model and each segment's, unchosen."""
        settings, segment = training.settings, training.homes.segment
        only = None if settings.model == BY_SEGMENT else settings.model
        candidates = (only,) if only else tuple(dict.fromkeys(self.candidates))
        pooled = _trial(only or self.pooled, training)
        if segment is None:
            choice = _choose(candidates, training, pooled.errors, pooled.member.family, False)
            member, scale = (
                (choice.member, choice.spread_scale)
                if choice.member
                else (pooled.member, pooled.spread_scale)
            )
            return FittedAuto(
                member, scale, (), _choices([{"segment": "all"} | choice.record]) | exhibits_of(member.fitted)
            )

        counts = np.bincount(segment[segment >= 0], minlength=1)
        large = np.argsort(-counts, kind="stable")[: (counts >= settings.segment_rows).sum()].tolist()
        rows = [np.flatnonzero(segment == code) for code in large]
        parts = [training.only(each) for each in rows]
        tasks = [
            (
                candidates * (len(owners) >= FEWEST_PROPERTIES),
                part,
                pooled.errors[each],
                pooled.member.family,
                bool(only),
            )
            for each, (part, owners) in zip(rows, parts, strict=True)
        ]
        chosen = task_map(_choose, tasks, counts[large].tolist(), Keeping(Choice, saved_types))
        labels = training.layout.labels[training.layout.segment or 0]
        records = [
            {"segment": labels[code]} | choice.record for code, choice in zip(large, chosen, strict=True)
        ]
        local = tuple(
            Local(choice.member, code, owners, choice.spread_scale)
            for code, choice, (_, owners) in zip(large, chosen, parts, strict=True)
            if choice.member
        )
        rest = ~np.isin(segment, large)
        others = {
            "segment": "all others",
            "sales": int(rest.sum()),
            "model": f"pooled {pooled.member.family}",
            "why": f"unseen, or under {settings.segment_rows} sales",
        }
        exhibits = _choices([*records, others]) | exhibits_of(pooled.member.fitted, "pooled ")
        return FittedAuto(pooled.member, pooled.spread_scale, local, exhibits)


def _trial(name: str, training: Training) -> Trial:
    member = fit_member(name, training)
    blind = blind_estimates(member.fitted, training)
    errors = np.nan_to_num(np.abs(blind.log_value - training.log_price), nan=3.0)
    return Trial(member, errors, max(float(np.quantile(errors / blind.spread, 0.85)), 1e-6))


def _raced(name: str, training: Training, to_beat: float) -> Trial:
    """A fast fit first. More effort gains a few percent at most, so one that is far behind stops there."""
    quick = _trial(name, replace(training, settings=training.settings.model_copy(update={"effort": "fast"})))
    is_settled = training.effort == "fast" or quick.errors.mean() > FAR_BEHIND * to_beat
    return quick if is_settled else _trial(name, training)


def _choose(
    names: tuple[str, ...], training: Training, pooled_errors: Floats, pooled: str, is_forced: bool
) -> Choice:
    """The best candidate if it beats the pooled model by more than noise, and the record of why."""
    trials, why = [], "too few different properties"
    for name in names:
        try:
            trials.append(
                _trial(name, training) if is_forced else _raced(name, training, pooled_errors.mean())
            )
        except DeclinedError as reason:
            why = f"{name} declined: {reason}"
    row = {
        "sales": len(pooled_errors),
        "model": f"pooled {pooled}",
        "why": why,
        "pooled error": float(pooled_errors.mean()),
    }
    if not trials:
        return Choice(None, 1.0, row)
    row |= {f"{trial.member.family} error": float(trial.errors.mean()) for trial in trials}
    best = min(trials, key=lambda trial: trial.errors.mean())
    gains = pooled_errors - best.errors
    # Sales of one property are one piece of evidence.
    noise = float(np.linalg.norm(np.bincount(training.owner, gains - gains.mean())) / len(gains))
    needed = -ndtri(FALSE_WINS / len(trials)) * noise
    name = best.member.family
    if is_forced:
        return Choice(best.member, best.spread_scale, row | {"model": name, "why": "asked for"})
    why = f"{name} gains {gains.mean():.4f} in mean log error, where noise allows {needed:.4f}"
    if gains.mean() > needed:
        return Choice(best.member, best.spread_scale, row | {"model": name, "why": why})
    return Choice(None, 1.0, row | {"why": why})


def _choices(rows: list[dict[str, Any]]) -> Exhibits:
    columns = dict.fromkeys(name for row in rows for name in row)
    return {"choices": {name: [row.get(name) for row in rows] for name in columns}}
