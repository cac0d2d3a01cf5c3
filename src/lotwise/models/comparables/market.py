"""The market model f: log price as a sum of smooth effects of the attributes, and a time trend."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.market.trend import roughness, time_knots
from lotwise.models.comparables.inputs import Described
from lotwise.numerics.kriging import DEGREES_OF_FREEDOM
from lotwise.numerics.ridge import fold_moments, held_out_loss, ridge, ridge_without_each
from lotwise.numerics.scores import correlations

FOLDS = 12
HINGE_SCALE = 0.25
LEVEL_SCALE = 0.6
"""Against a score's own column. A smaller scale is a stronger ridge."""
HINGES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
SALES_FOR_HINGES = 100
SALES_A_CURVE = 15
MOST_CURVES = 50
MOST_LEVELS = 80
SALES_A_DISTRICT = 150
STRENGTHS = (0.5, 2.0, 8.0, 32.0)


@dataclass(frozen=True)
class Basis:
    """Columns: time knots, log area, scores, hinges, blanks, levels, local trends.

    The knots' columns sum to one, so they carry the intercept.
    """

    knots: Floats
    middle: float
    """The time at which the districts' trends are zero."""
    straight: Ints
    """The scores that enter at all."""
    curved: Ints
    """The scores that have hinges."""
    gappy: Ints
    """The scores that can be blank."""
    level_columns: tuple[Ints, ...]
    """For each category, each code's place among the level columns; -1 for a rare level."""
    level_count: int
    districts: Floats
    """Centres on the map. Each has a trend of its own about the market's."""

    def design(self, homes: Described) -> sparse.csr_array:
        count = len(homes.time)
        scores = np.nan_to_num(homes.scores)
        beyond = (scores[:, self.curved, None] - HINGES) * np.where(HINGES < 0, -1, 1)
        hinges = HINGE_SCALE * np.maximum(beyond, 0).reshape(count, -1)
        numbers = np.column_stack(
            [3 * homes.log_area, scores[:, self.straight], hinges, np.isnan(homes.scores[:, self.gappy])]
        )

        step = np.interp(homes.time, self.knots, np.arange(len(self.knots)))
        before = step.astype(np.int64)
        after = np.minimum(before + 1, len(self.knots) - 1)
        shares = np.column_stack([1 - (step - before), step - before])
        places = np.empty(homes.codes.shape, np.int64)
        for category, columns in enumerate(self.level_columns):
            places[:, category] = columns[homes.codes[:, category]]
        districts, elapsed = self._local_trends(homes)
        starts = np.cumsum([len(self.knots), numbers.shape[1], self.level_count, len(self.districts)])
        placed = [
            before,
            after,
            np.broadcast_to(np.arange(starts[0], starts[1]), numbers.shape),
            starts[1] + places,
            starts[2] + districts,
        ]
        entries = np.column_stack([shares, numbers, LEVEL_SCALE * (places >= 0), elapsed])
        return rows_of(np.column_stack(placed), entries, starts[3], entries != 0)

    def sparse_design(self, homes: Described) -> sparse.csr_array:
        """Of any number of homes, in bounded memory."""
        parts = thread_map(lambda block: self.design(homes.rows(block)), blocks(len(homes.time), 8192))
        return sparse.vstack(parts, "csr")

    def _local_trends(self, homes: Described) -> tuple[Ints, Floats]:
        """Time, shared among the three nearest districts by inverse squared distance."""
        squares = cdist(homes.position, self.districts, "sqeuclidean")
        nearest = np.argsort(squares, axis=1, kind="stable")[:, :3]
        shares = 1 / (np.take_along_axis(squares, nearest, axis=1) + 1e-6)
        elapsed = homes.time - self.middle
        weights = shares / shares.sum(axis=1, keepdims=True) * 0.5 * elapsed[:, None]
        return nearest, weights

    def timeless(self, coefficients: Floats) -> Floats:
        columns = np.arange(len(coefficients))
        return coefficients * ((columns >= len(self.knots)) & (columns < len(columns) - len(self.districts)))

    def penalty(self, columns: int, strength: float) -> Floats:
        """Ridge on the effects, and the trend's roughness."""
        knots = len(self.knots)
        penalty = strength * np.eye(columns)
        penalty[:knots, :knots] = roughness(self.knots)
        penalty[knots, knots] = min(strength, 1.0)
        return penalty


def fit_basis(homes: Described, level_counts: Ints, parts: Ints, log_price: Floats) -> Basis:
    first, last = homes.time.min(), homes.time.max()
    knots = time_knots(homes.time)
    graded = np.array([len(np.unique(column[~np.isnan(column)])) > 2 for column in homes.scores.T], bool)
    straight = np.delete(np.arange(len(graded)), parts)
    graded[parts] = False
    curved = np.flatnonzero(graded & (len(homes.time) >= SALES_FOR_HINGES))
    if len(curved) > (most := min(MOST_CURVES, len(log_price) // SALES_A_CURVE)):
        rows = slice(None, None, 1 + len(log_price) // 10_000)
        strength = correlations(
            np.column_stack([log_price[rows], np.nan_to_num(homes.scores[rows, curved])])
        )[0, 1:]
        curved = np.sort(curved[np.argsort(-np.abs(strength), kind="stable")[:most]])
    level_columns, used = [], 0
    for codes, levels in zip(homes.codes.T, level_counts, strict=True):
        counts = np.bincount(codes, minlength=levels + 1)
        common = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, (counts > 1).sum())]
        columns = np.full(levels + 1, -1)
        columns[common] = used + np.arange(len(common))
        level_columns.append(columns)
        used += len(common)
    gappy = np.flatnonzero(np.isnan(homes.scores).any(axis=0))
    halvings = int(np.clip(np.log2(len(homes.time) / SALES_A_DISTRICT), 0, 5))
    districts = _district_centres(homes.position, halvings) if halvings and last > first else np.empty((0, 3))
    return Basis(knots, float(knots.mean()), straight, curved, gappy, tuple(level_columns), used, districts)


def _district_centres(position: Floats, halvings: int) -> Floats:
    groups = [position]
    for _ in range(halvings):
        ordered = [group[np.argsort(group[:, group.std(axis=0).argmax()], kind="stable")] for group in groups]
        groups = [half for group in ordered for half in np.array_split(group, 2)]
    return np.unique([np.median(group, axis=0) for group in groups], axis=0)


def rows_of(columns: Ints, weights: Floats, width: int, present: Flags | None = None) -> sparse.csr_array:
    """A sparse matrix with the given entries in each row. By default, columns of -1 are left out."""
    present = columns >= 0 if present is None else present
    starts = np.r_[0, np.cumsum(present.sum(axis=1))]
    return sparse.csr_array((weights[present], columns[present], starts), shape=(len(columns), width))


def fit_levels(basis: Basis, design: Floats, log_price: Floats) -> Floats:
    """A first fit, on the prices themselves. Its effects are mixed up with location."""
    # Gross errors, such as sales for 1, are pulled in first.
    least, most = np.quantile(log_price, [0.1, 0.9])
    both = np.column_stack([design, log_price.clip(least - (most - least), most + (most - least))])
    return ridge(both.T @ both, basis.penalty(design.shape[1], 10))


def fit_differences(
    basis: Basis, differences: Floats, price_gaps: Floats, variance: Floats, fold: Ints, start: Floats
) -> Floats:
    """Fit on differences from the comparables, which frees the effects from location.

    Returns a row of coefficients without each fold, then a row with all of them.
    """
    surprise = (price_gaps - differences @ start) ** 2 / variance
    weights = np.median(variance) / variance * (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + surprise)
    moments = fold_moments(differences, price_gaps, weights, fold, FOLDS)
    thirds = moments.reshape(3, -1, *moments.shape[1:]).sum(axis=1)
    penalties = (basis.penalty(len(start), strength) for strength in STRENGTHS)
    penalty = min(penalties, key=lambda penalty: held_out_loss(thirds, penalty))
    return np.vstack([ridge_without_each(moments, penalty), ridge(moments.sum(axis=0), penalty)])
