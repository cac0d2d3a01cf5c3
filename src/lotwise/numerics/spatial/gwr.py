"""Geographically weighted regression (Fotheringham, Brunsdon and Charlton 2002).

Each local fit is pulled towards the global one with the weight of `ridge` rows. That settles a column
which is constant nearby, and a point with no row in reach.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks
from lotwise.numerics.compiled import compiled
from lotwise.numerics.spatial.windows import (
    SOURCES_AT_ONCE,
    Criterion,
    Curve,
    Survey,
    Window,
    bandwidth_limits,
    score,
)

LEAST_RIDGE = 1e-9
SEARCHED_ROWS = 4096


class Local(NamedTuple):
    coefficients: Floats
    leverages: Floats
    variances: Floats
    """Of the coefficients, for noise of variance one."""


@dataclass(frozen=True)
class WeightedRegression:
    window: Window
    ridge: float
    points: Floats
    x: Floats
    y: Floats

    @cached_property
    def _global(self) -> tuple[Floats, Floats]:
        coefficients = np.linalg.lstsq(self.x.T @ self.x, self.x.T @ self.y)[0]
        return coefficients, np.column_stack([self.x, self.y - self.x @ coefficients])

    def predict(self, points: Floats, x: Floats) -> Floats:
        return (self.local(Survey(points, self.points)).coefficients * x).sum(axis=1)

    def local(
        self,
        survey: Survey,
        x: Floats | None = None,
        with_variances: bool = False,
        groups: tuple[Ints, Ints] | None = None,
    ) -> Local:
        """Leverages need the subjects' `x`. With the subjects' and rows' `groups`, none sees its own."""
        (overall, columns), width = self._global, self.x.shape[1]
        found = Local(*(np.zeros((len(survey.subjects), *shape)) for shape in ((width,), (), (width,))))
        pair = np.zeros((width + 1, width + 1), int)
        pair[np.tril_indices(width + 1)] = np.arange((width + 1) * (width + 2) // 2)
        pair, ridge = np.maximum(pair, pair.T)[:-1], max(self.ridge, LEAST_RIDGE) * np.eye(width)

        def fit(rows: Ints, near: Ints, radii: Floats) -> None:
            sums = np.zeros((1 + with_variances, len(rows), pair.max() + 2))
            for block in blocks(len(near), SOURCES_AT_ONCE):
                weights = survey.weights(self.window.decay, rows, near[block], radii)
                if groups:
                    weights[groups[0][rows, None] == groups[1][near[block]]] = 0
                products = _products(columns[near[block]])
                sums[0] += weights @ products
                if with_variances:
                    sums[1] += weights**2 @ products
            moments = sums[0][:, pair]
            gram, sides = moments[..., :-1] + ridge, moments[..., -1:]
            solved = np.linalg.solve(gram, sides if x is None else np.dstack([sides, x[rows]]))
            found.coefficients[rows] = overall + solved[..., 0]
            if x is not None:
                found.leverages[rows] = (solved[..., 1] * x[rows]).sum(axis=1)
            if with_variances:
                inverse = np.linalg.inv(gram)
                found.variances[rows] = ((inverse @ (sums[1][:, pair[:, :-1]] + ridge)) * inverse).sum(axis=2)

        survey.each(self.window, fit)
        return found

    def searched(self, criterion: Criterion) -> tuple["WeightedRegression", Curve]:
        """With the best bandwidth, going by the fit at all the rows or a sample of them."""
        survey, window = Survey(self.points, self.points, SEARCHED_ROWS), self.window

        def at(bandwidth: float) -> "WeightedRegression":
            other = replace(self, window=replace(window, bandwidth=bandwidth))
            other.__dict__["_global"] = self._global
            return other

        def scorer(bandwidth: float) -> float:
            local, rows = at(bandwidth).local(survey, self.x), survey.rows
            residuals = self.y[rows] - (local.coefficients[rows] * self.x[rows]).sum(axis=1)
            return score(criterion, residuals, local.leverages[rows], len(self.y))

        curve = Curve(scorer, window.is_adaptive)
        limits = bandwidth_limits(self.points, self.x.shape[1], window.decay, window.is_adaptive)
        curve.golden_section(*curve.bracket(*limits), precision=0.01)
        return at(min(curve, key=lambda bandwidth: (curve[bandwidth], -bandwidth))), curve


@compiled
def _products(columns: Floats) -> Floats:
    """Of each pair of columns, in the order of a lower triangle."""
    count, width = columns.shape
    products = np.empty((count, width * (width + 1) // 2))
    for row in range(count):
        for a in range(width):
            start, factor = np.uint64(a * (a + 1) // 2), columns[row, a]
            for b in range(np.uint64(a + 1)):
                products[row, start + b] = factor * columns[row, b]
    return products
