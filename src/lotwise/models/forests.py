"""One regression tree, bagged trees and the random forest, each tuned on sales that it left out."""

from itertools import product
from typing import ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats
from lotwise.models.tabular.family import SMALL, Examples, Learned, Tabular, rmse, saved_with, tuning
from lotwise.numerics.binning import binned
from lotwise.numerics.cart import BINS, Bag, bagged, grow
from lotwise.numerics.trees import Trees, averaged

TREES = {"fast": 60, "standard": 160, "best": 500}
"""Twice as many in the smallest markets, where trees differ most and cost least."""
TRIAL_TREES = {"fast": 12, "standard": 24, "best": 60}
MOST_DRAWS = 25_000
"""A larger market gives each tree a sample, which bounds the time and the model's size."""


class Tree(Tabular):
    saved_types = saved_with(Trees)

    leaf: int | None = Field(None, ge=1)
    """The fewest sales in a leaf. Tuned by default."""

    def learn(self, examples: Examples) -> Learned:
        x, y = examples.x.astype(np.float32), examples.y
        bins, cuts = binned(x, BINS)
        leaves = (
            [self.leaf]
            if self.leaf
            else [size for size in (3, 6, 12, 24, 48) if size == 3 or size < len(y) / 4]
        )

        def trial(leaf: int) -> tuple[Trees, Floats]:
            return examples.cross_fit(
                lambda rows: grow(bins, cuts, y, rows.astype(float), leaf, len(bins), 0).tree, x, 6
            )

        trials = [trial(leaf) for leaf in leaves]
        errors = [rmse(held_out, y) for _, held_out in trials]
        return Learned(*trials[int(np.argmin(errors))], tuning({"leaf": leaves}, errors))


class Forest(Tabular):
    saved_types = saved_with(Trees)
    shares: ClassVar[tuple[float, ...]] = (0.35, 0.65)
    """Of the columns, for each split to choose from."""

    trees: int | None = Field(None, ge=10, le=5000)
    leaf: int | None = Field(None, ge=1)
    columns: int | None = Field(None, ge=1)
    """How many each split chooses from."""

    def learn(self, examples: Examples) -> Learned:
        x, y, training = examples.x.astype(np.float32), examples.y, examples.training
        bins, cuts = binned(x, BINS)
        draws, first = min(MOST_DRAWS, int(examples.group.max()) + 1), training.seed * 10_000

        def grown(count: int, leaf: int, columns: int) -> Bag:
            return bagged(x, bins, cuts, y, examples.group, range(first, first + count), leaf, columns, draws)

        widths = (
            [self.columns]
            if self.columns
            else sorted({max(1, round(share * len(bins))) for share in self.shares})
        )
        # In a small market, chance would pick the leaf size, and the smallest is usually best.
        leaves, columns = zip(
            *product([self.leaf] if self.leaf else (1,) if len(y) < SMALL else (1, 3), widths), strict=True
        )
        errors = [
            grown(TRIAL_TREES[training.effort], *point).limiting_error(y)
            for point in zip(leaves, columns, strict=True)
        ]
        best = int(np.argmin(errors))
        count = TREES[training.effort] * (2 if len(y) < SMALL / 10 else 1)
        bag = grown(self.trees or count, leaves[best], columns[best])
        held_out = np.where(bag.votes > 0, bag.total / np.maximum(bag.votes, 1), y.mean())
        return Learned(
            averaged(bag.trees, len(bag.trees.roots)),
            held_out,
            tuning({"leaf": leaves, "columns": columns}, errors),
        )


class Bagging(Forest):
    shares = (1.0,)
