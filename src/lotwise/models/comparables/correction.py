"""Boosted trees that correct what the grid leaves, and say how far off each value may be."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.models.comparables.boosters import Boosters, fit_boosters, typical
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.market import rows_of
from lotwise.models.comparables.plans import DOUBT, Plan
from lotwise.models.comparables.rival import Rival
from lotwise.models.comparables.similarity import MAP_AXES

TELLING_INPUTS = 10
ESTIMATE, DEVIATION, OPINIONS = 0, 1, slice(2, 4)
"""Columns of the evidence: the grid's estimate, the log of its standard deviation, and the rival's."""
QUANTILES = (0.2, 0.5, 0.8)
MARKED, HUBER = 1.5, 2.0
"""In typical errors."""
ROWS_FOR_DOUBT = 30_000


def evidence(grid: Grid, rival: Rival, own: Floats, compared: Compared) -> Floats:
    """What the trees see. `own` are the homes' own inputs."""
    points, fold, market, candidates, (neighbours, weights, variance) = compared
    sold, offsets = grid.search.points, fold.astype(np.int64)[:, None] * grid.residuals.shape[1]
    # With offsets, padding picks the zero that ends the row before.
    alike, near = (grid.residuals.take(offsets + rows) for rows in (neighbours, candidates))
    local = (weights * alike).sum(axis=1)
    estimate = market + local
    columns = [
        estimate,
        0.5 * np.log(variance),
        *rival.opinions(own, compared, local).T,
        local,
        alike[:, :15].std(axis=1),
    ]
    columns += [
        grid.log_price[rows].mean(axis=1) - estimate for rows in (candidates[:, :15], neighbours[:, :8])
    ]
    columns += [near[:, :count].mean(axis=1) - local for count in (3, 10, 40, None)]
    columns += [alike[:, :count].mean(axis=1) - local for count in (1, 3, 10)]
    for rank in np.minimum([0, 10, 80], candidates.shape[1] - 1):
        columns.append(((sold[candidates[:, rank], :MAP_AXES] - points[:, :MAP_AXES]) ** 2).sum(axis=1))

    # The closest comparable may be the same home listed anew, whose very price then counts.
    squares = np.minimum((sold[neighbours[:, 0]] - points) ** 2, grid.kernel.caps)
    prices = grid.log_price[neighbours]
    columns += [(squares * grid.kernel.weights[part]).sum(axis=1) for part in (2, 3)]
    columns += [squares[:, MAP_AXES], weights[:, 0], weights.sum(axis=1), prices[:, 0] - estimate]
    columns += [(weights * prices).sum(axis=1) - estimate, *(_weighted_quantiles(alike, weights) - local)]

    importance = (grid.kernel.variances[:, None] * grid.kernel.weights).sum(axis=0) * grid.space.graded
    telling = np.argsort(-importance, kind="stable")[: min(TELLING_INPUTS, grid.space.graded.sum())]
    nearest = candidates[:, :20]
    gaps = points - rows_of(neighbours, weights, len(sold)) @ sold
    surroundings = rows_of(nearest, np.full(nearest.shape, 0.05, np.float32), len(sold)) @ sold
    return np.column_stack([np.array(columns, np.float32).T, gaps[:, telling], surroundings[:, telling], own])


def _weighted_quantiles(values: Floats, weights: Floats) -> Floats:
    """A row for each of QUANTILES."""
    rows, order = np.arange(len(values)), np.argsort(values, axis=1, kind="stable")
    below = np.cumsum(weights[rows[:, None], order].clip(0) + 1e-4, axis=1)
    return np.array(
        [values[rows, order[rows, (below < share * below[:, -1:]).sum(axis=1)]] for share in QUANTILES]
    )


@dataclass(frozen=True)
class Correction:
    trust: Floats
    """In each of the rival's opinions, and in the part of each that is past `marked`."""
    marked: float
    shifts: Boosters
    usual_size: float
    doubts: Boosters

    def shift(self, evidence: Floats, fold: Ints) -> Floats:
        return (_opinions(evidence, self.marked) * self.trust).sum(axis=1) + self.shifts.predict(
            evidence, fold
        )

    def spread(self, evidence: Floats, fold: Ints) -> Floats:
        return np.exp(evidence[:, DEVIATION] + self.usual_size + self.doubts.predict(evidence, fold))


def _opinions(evidence: Floats, marked: float) -> Floats:
    opinions = evidence[:, OPINIONS].astype(float)
    return np.hstack([opinions, opinions - opinions.clip(-marked, marked)])


def fit_correction(evidence: Floats, errors: Floats, fold: Ints, plan: Plan, seed: int) -> Correction:
    marked = MARKED * typical(errors)
    opinions = _opinions(evidence, marked)
    trust: Floats = np.zeros(4)
    for _ in range(3):  # Huber's regression
        weighted = opinions.T * np.minimum(
            1, HUBER * typical(errors) / (np.abs(errors - opinions @ trust) + 1e-9)
        )
        trust = np.linalg.solve(
            weighted @ opinions + 20 * typical(errors) ** 2 * np.eye(4), weighted @ errors
        )
    errors = errors - opinions @ trust
    growth = plan.correction.growth(len(errors), typical(errors))
    shifts, held_out = fit_boosters(evidence, errors, fold, plan.boosters, growth, seed)
    rows = slice(None, None, 1 + len(errors) // ROWS_FOR_DOUBT)
    size = np.log(np.abs(errors - held_out) / np.exp(evidence[:, DEVIATION]) + 0.25)[rows]
    doubts = fit_boosters(
        evidence[rows], size - size.mean(), fold[rows], 2, DOUBT.growth(len(size), 1.0), seed
    )[0]
    return Correction(trust, marked, shifts, float(size.mean()), doubts)
