"""Cubist-style rules: committees of rule sets with linear models, corrected by the nearest sales."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from lotwise.core.arrays import Flags, Floats
from lotwise.models.tabular.design import Design, Scaler, fit_scaler
from lotwise.models.tabular.family import SMALL, Examples, Learned, Tabular, saved_with
from lotwise.numerics.nearest import point_tree
from lotwise.numerics.rules import Rules, fit_rules

COMMITTEES = {"fast": 3, "standard": 10, "best": 40}


@dataclass(frozen=True)
class Neighbours:
    count: int
    points: Floats
    misses: Floats
    reach: float
    """The mean distance between two sales. A neighbour beyond it has no say."""

    @cached_property
    def tree(self) -> KDTree:
        return point_tree(self.points)

    def correction(self, z: Floats) -> Floats:
        distances, nearest = self.tree.query(z, range(1, min(self.count, len(self.misses)) + 1), p=1)
        weights = (distances <= self.reach) / (distances + 0.5)
        return (weights * self.misses[nearest]).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)


@dataclass(frozen=True)
class RuleModel:
    scaler: Scaler
    rules: Rules
    neighbours: Neighbours | None

    def predict(self, x: Floats) -> Floats:
        z = self.scaler(x)
        return self.rules.predict(z) + (self.neighbours.correction(z) if self.neighbours else 0)


class Cubist(Tabular):
    saved_types = saved_with(RuleModel)

    committees: int | None = Field(None, ge=1, le=100)
    rules: int = Field(200, ge=1, le=1000)
    """The most in one member."""
    neighbours: int = Field(0, ge=0, le=9)

    def learn(self, examples: Examples) -> Learned:
        x, y = examples.x, examples.y
        scaler = fit_scaler(x, 0.001)
        z, committees = scaler(x), self.committees or COMMITTEES[examples.training.effort]

        def fit(rows: Flags) -> RuleModel:
            # In a large market, half the committee shows a fold's errors well enough.
            rules = fit_rules(
                z[rows],
                y[rows],
                committees if rows.all() or len(y) < SMALL else -(-committees // 2),
                self.rules,
            )
            if not self.neighbours:
                return RuleModel(scaler, rules, None)
            points = z[rows]
            reach = (
                np.abs(points - points[np.random.default_rng(0).permutation(len(points))]).sum(axis=1).mean()
            )
            return RuleModel(
                scaler,
                rules,
                Neighbours(self.neighbours, points, y[rows] - rules.predict(points), float(reach)),
            )

        model, held_out = examples.cross_fit(fit, x)
        return Learned(
            model,
            held_out,
            {} if examples.training.is_rehearsal else {"rules": _table(model, examples.design)},
        )


def _table(model: RuleModel, design: Design) -> dict[str, list[Any]]:
    """In the columns' own units."""
    rules, centre, scale, labels = model.rules, model.scaler.centre, model.scaler.scale, design.labels
    slopes = rules.coefficients[:, :-1] / scale
    constants = rules.coefficients[:, -1] - slopes @ centre
    conditions, formulas = [], []
    for lower, upper, constant, slope in zip(
        rules.lower * scale + centre, rules.upper * scale + centre, constants, slopes, strict=True
    ):
        parts = []
        for j in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)):
            if design.is_indicator[j]:
                parts.append(labels[j] if np.isfinite(lower[j]) else f"not ({labels[j]})")
            else:
                parts += [
                    f"{labels[j]} {sign} {bound:.7g}"
                    for sign, bound in ((">", lower[j]), ("<=", upper[j]))
                    if np.isfinite(bound)
                ]
        conditions.append(" and ".join(parts) or "always")
        formulas.append(
            f"{constant:.7g}"
            + "".join(
                f" {'+-'[int(slope[j] < 0)]} {abs(slope[j]):.7g} [{labels[j]}]" for j in np.flatnonzero(slope)
            )
        )
    number = np.arange(len(rules.member)) - np.searchsorted(rules.member, rules.member) + 1
    return {
        "committee": (rules.member + 1).tolist(),
        "rule": number.tolist(),
        "cases": rules.cases.tolist(),
        "if": conditions,
        "then": formulas,
    }
