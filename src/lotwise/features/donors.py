"""Unknown attributes are borrowed from similar sales nearby, the donors.

A blank is an ordinary value only in a column whose blanks the sales explain: there are many, or
their prices differ. Anywhere else a model would read into it what it never saw.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import UNSEEN, Homes, Layout, place_map
from lotwise.numerics.nearest import point_tree
from lotwise.numerics.scores import Scorer, correlations, fit_scorer

POOL = 96
FEWEST_BLANKS = 10
COMMON_BLANKS = 0.05
TELLING_T = 4.0
SAMPLE = 5000


@dataclass(frozen=True)
class Likeness:
    """How to judge a donor: by the columns that go with the unknown one, and by distance."""

    scorers: tuple[Scorer, ...]
    affinity: Floats
    """Squared correlations of the columns' scores."""
    locality: Floats
    """For each column, how well the nearest sale predicts it."""
    blank_is_value: Flags


@dataclass(frozen=True)
class Donors:
    sold: Homes
    layout: Layout
    likeness: Likeness

    def unknown(self, homes: Homes) -> Flags:
        unseen = (homes.attributes == UNSEEN) & (self.layout.level_counts > 0)
        return unseen | (np.isnan(homes.attributes) & ~self.likeness.blank_is_value)

    def filled(self, homes: Homes, count: int) -> Homes:
        """`count` versions of each row, one after another, each completed from a donor.

        A row without a position takes its donor's, which must share one of its places.
        """
        donors = self.choose(homes, count).ravel()
        versions = homes[np.repeat(np.arange(len(homes)), count)]
        attributes = np.where(self.unknown(versions), self._complete[donors], versions.attributes)
        if self.layout.has_coordinates:
            position = np.where(np.isnan(versions.position), self.sold.position[donors], versions.position)
        else:
            position = place_map(attributes, self.layout)
        return replace(versions, position=position, attributes=attributes)

    def choose(self, homes: Homes, count: int) -> Ints:
        return np.concatenate(
            thread_map(lambda rows: self._choose(homes[rows], count), blocks(len(homes), 256))
        )

    def known_place(self, homes: Homes) -> Ints:
        """The finest place column that each row shares with some sale, or -1."""
        column = np.full(len(homes), -1)
        for place in reversed(self.layout.places):
            column[homes.attributes[:, place] >= 0] = place
        return column

    @cached_property
    def tree(self) -> KDTree:
        return point_tree(self.sold.position)

    def _choose(self, homes: Homes, count: int) -> Ints:
        unknown = self.unknown(homes)
        pool, on_map = self._pool(homes)
        weights = np.zeros(unknown.shape)
        for column in np.flatnonzero(unknown.any(axis=0)):
            weights = np.maximum(weights, unknown[:, [column]] * (self.likeness.affinity[column] + 0.01))
        gaps = np.nan_to_num(self.sold_scores[pool] - self.scores(homes)[:, None, :])
        unlike = (gaps**2 * (weights * ~unknown)[:, None, :]).sum(axis=2)
        locality = on_map * (0.02 + (unknown * self.likeness.locality).max(axis=1, initial=0) ** 2)
        unlike += locality[:, None] * np.log1p(np.arange(pool.shape[1]))
        unlike += 1e3 * (self._sold_unknown[pool] & unknown[:, None, :]).sum(axis=2)
        return np.take_along_axis(pool, np.argsort(unlike, axis=1, kind="stable")[:, :count], axis=1)

    def _pool(self, homes: Homes) -> tuple[Ints, Flags]:
        """The nearest sales, or for a row that is off the map an even draw from its place."""
        size = min(POOL, len(self.sold))
        on_map = ~np.isnan(homes.position[:, 0]) & self.layout.has_coordinates
        pool = np.empty((len(homes), size), np.int64)
        if on_map.any():
            pool[on_map] = self.tree.query(homes.position[on_map], size)[1]
        draws: dict[tuple[int, float], Ints] = {}
        for row, column in zip(np.flatnonzero(~on_map), self.known_place(homes[~on_map]), strict=True):
            level = homes.attributes[row, column] if column >= 0 else 0.0
            if (column, level) not in draws:
                sales = np.arange(len(self.sold))
                sales = sales[self.sold.attributes[:, column] == level] if column >= 0 else sales
                draws[column, level] = sales[np.linspace(0, len(sales) - 1, size).round().astype(int)]
            pool[row] = draws[column, level]
        return pool, on_map

    def scores(self, homes: Homes) -> Floats:
        """Each attribute as a rank-normal score; a category by its levels' mean prices."""
        return _scores(self.likeness.scorers, homes)

    @cached_property
    def sold_scores(self) -> Floats:
        return self.scores(self.sold)

    @cached_property
    def _sold_unknown(self) -> Flags:
        return self.unknown(self.sold)

    @cached_property
    def _complete(self) -> Floats:
        """A donor may lack the same cell; then the column's most usual value stands in."""
        attributes = self.sold.attributes.copy()
        for column in np.flatnonzero(self._sold_unknown.any(axis=0)):
            blank = self._sold_unknown[:, column]
            known = np.sort(attributes[~blank, column])
            is_category = self.layout.level_counts[column] > 0
            usual = np.bincount(known.astype(int)).argmax() if is_category else known[len(known) // 2]
            attributes[blank, column] = usual
        return attributes


def fit_likeness(sold: Homes, layout: Layout, log_price: Floats, has_unknown_levels: bool) -> Likeness:
    scorers = tuple(
        _category_scorer(column, levels, log_price) if levels else fit_scorer(column)
        for column, levels in zip(sold.attributes.T, layout.level_counts, strict=True)
    )
    sample = sold[:: 1 + len(sold) // SAMPLE]
    scores = np.nan_to_num(_scores(scorers, sample))
    nearest = point_tree(sample.position).query(sample.position, 2)[1][:, 1]
    columns = len(scorers)
    both = correlations(np.column_stack([scores, scores[nearest]]))
    blanks = np.isnan(sold.attributes).sum(axis=0)
    common = (blanks >= max(FEWEST_BLANKS, COMMON_BLANKS * len(sold))) | (blanks == len(sold))
    common |= has_unknown_levels & (blanks > 0) & (layout.level_counts > 0)
    likeness = Likeness(scorers, both[:columns, :columns] ** 2, np.diag(both, columns).clip(0), common)

    donors, telling = Donors(sold, layout, likeness), common.copy()
    for column in np.flatnonzero(~common & (blanks >= FEWEST_BLANKS)):
        rows = np.flatnonzero(np.isnan(sold.attributes[:, column]))[:SAMPLE]
        gaps = log_price[rows] - log_price[donors.choose(sold[rows], 4)].mean(axis=1)
        telling[column] = abs(gaps.mean()) > max(TELLING_T * gaps.std() / np.sqrt(len(rows)), 0.15)
    return replace(likeness, blank_is_value=telling)


def _category_scorer(codes: Floats, levels: int, log_price: Floats) -> Scorer:
    known = ~np.isnan(codes)
    level = codes[known].astype(int)
    means = np.bincount(level, (log_price - log_price.mean())[known], levels) / (
        np.bincount(level, minlength=levels) + 10
    )
    return Scorer(np.arange(levels, dtype=float), fit_scorer(means[level])(means))


def _scores(scorers: tuple[Scorer, ...], homes: Homes) -> Floats:
    scores = np.empty(homes.attributes.shape, np.float32)
    for column, scorer in enumerate(scorers):
        scores[:, column] = scorer(homes.attributes[:, column])
    return scores
