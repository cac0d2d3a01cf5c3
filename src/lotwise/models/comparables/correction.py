"""Boosted trees that correct what the grid leaves, and say how far off each value may be."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described
from lotwise.models.comparables.market import FOLDS, MOST_LEVELS, rows_of
from lotwise.models.comparables.similarity import MAP_AXES
from lotwise.numerics.trees import Trees, boost_without_each

SALES_FOR_TREES = 200
BLANK_SCORE = -9.0
TELLING_INPUTS = 10
BEARINGS = np.arange(6) * np.pi / 6


def evidence(grid: Grid, homes: Described, compared: Compared) -> Floats:
    """What the trees see. Column 0 is the grid's estimate and column 1 its log standard deviation."""
    points, fold, market, candidates, (neighbours, weights, variance) = compared
    sold = grid.search.points
    estimate = grid.estimate(compared)
    local = estimate - market
    alike, near = grid.residuals[fold[:, None], neighbours], grid.residuals[fold[:, None], candidates]
    columns = [estimate, 0.5 * np.log(variance), market, local, alike[:, :15].std(axis=1), homes.time]
    columns += [
        grid.log_price[rows].mean(axis=1) - estimate for rows in (candidates[:, :15], neighbours[:, :8])
    ]
    columns += [near[:, :count].mean(axis=1) - local for count in (3, 10, 40, None)]
    columns += [alike[:, :count].mean(axis=1) - local for count in (1, 3, 10)]
    for rank in np.minimum([0, 10, 80], candidates.shape[1] - 1):
        columns.append(((sold[candidates[:, rank], :MAP_AXES] - points[:, :MAP_AXES]) ** 2).sum(axis=1))
    columns += [np.cos(bearing) * points[:, 0] + np.sin(bearing) * points[:, 1] for bearing in BEARINGS]

    importance = (grid.kernel.variances[:, None] * grid.kernel.weights).sum(axis=0) * grid.space.graded
    telling = np.argsort(-importance, kind="stable")[: min(TELLING_INPUTS, grid.space.graded.sum())]
    nearest = candidates[:, :20]
    gaps = points - rows_of(neighbours, weights, len(sold)) @ sold
    surroundings = rows_of(nearest, np.full(nearest.shape, 0.05, np.float32), len(sold)) @ sold
    prices = [
        table[codes]
        for table, codes in zip(grid.space.level_prices, homes.codes.T, strict=True)
        if len(table) <= MOST_LEVELS
    ]
    scores = np.nan_to_num(homes.scores, nan=BLANK_SCORE)
    return np.column_stack([*columns, gaps[:, telling], surroundings[:, telling], scores, *prices]).astype(
        np.float32
    )


@dataclass(frozen=True)
class Correction:
    """Each tuple has one booster for each group of folds, which that booster never saw."""

    shifts: tuple[Trees, ...]
    doubts: tuple[Trees, ...]

    def shift(self, evidence: Floats, fold: Ints) -> Floats:
        return _predict(self.shifts, evidence, fold)

    def spread(self, evidence: Floats, fold: Ints) -> Floats:
        return np.exp(evidence[:, 1] + _predict(self.doubts, evidence, fold))


def fit_correction(
    evidence: Floats, errors: Floats, fold: Ints, boosters: int, rate: float, seed: int
) -> Correction:
    if len(errors) < SALES_FOR_TREES:
        return Correction((), ())
    typical = float(np.median(np.abs(errors))) + 1e-4
    shared = {"feature_fraction": 0.3, "extra_trees": True, "max_bin": 63, "lambda_l2": 5, "seed": seed}
    shift = {
        "objective": "huber",
        "alpha": 1.25 * typical,
        "learning_rate": rate,
        "num_leaves": 31,
        "min_data_in_leaf": 40,
    }
    shifts = boost_without_each(evidence, errors, fold % boosters, boosters, int(80 / rate), shared | shift)
    left = np.abs(errors - _predict(shifts, evidence, fold))
    size = np.log(left / np.exp(evidence[:, 1]) + 0.25)
    doubt = {"objective": "l2", "learning_rate": 0.15, "num_leaves": 15, "min_data_in_leaf": 60}
    sample = slice(None, None, 1 + len(size) // 50_000)
    doubts = boost_without_each(evidence[sample], size[sample], fold[sample] % 2, 2, 150, shared | doubt)
    return Correction(shifts, doubts)


def _predict(boosters: tuple[Trees, ...], evidence: Floats, fold: Ints) -> Floats:
    """A sold property takes the booster that never saw it; any other takes the mean."""
    total = np.zeros(len(fold))
    unsold = fold == FOLDS
    for index, booster in enumerate(boosters):
        rows = unsold | (fold % len(boosters) == index)
        total[rows] += booster.predict(evidence[rows])
    return np.where(unsold, total / max(1, len(boosters)), total)
