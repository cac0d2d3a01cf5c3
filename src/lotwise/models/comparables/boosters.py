"""One booster for each group of folds, which that booster never saw."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.threads import thread_map
from lotwise.models.comparables.market import FOLDS
from lotwise.numerics.boosting import Binned, Growth
from lotwise.numerics.trees import Trees

SALES_FOR_TREES = 200


@dataclass(frozen=True)
class Boosters:
    trees: tuple[Trees, ...]

    def shares(self, fold: Ints) -> Iterator[tuple[Trees, Flags, Floats]]:
        """Each booster, its rows and its weights. A sold property takes only the one that never saw it."""
        unsold, count = fold == FOLDS, len(self.trees)
        for index, trees in enumerate(self.trees):
            rows = unsold | (fold % count == index)
            yield trees, rows, np.where(unsold[rows], 1 / count, 1.0)

    def predict(self, inputs: Floats, fold: Ints) -> Floats:
        total = np.zeros(len(fold))
        for trees, rows, weights in self.shares(fold):
            total[rows] += weights * trees.predict(inputs if rows.all() else inputs[rows])
        return total


def fit_boosters(
    inputs: Floats, target: Floats, fold: Ints, count: int, growth: Growth, seed: int
) -> tuple[Boosters, Floats]:
    """With each row's estimate by the booster that did not see it."""
    held_out = np.zeros(len(target))
    if len(target) < SALES_FOR_TREES:
        return Boosters(()), held_out
    binned, is_held = Binned(inputs), [fold % count == k for k in range(count)]
    grown = thread_map(lambda k: binned.boost(target, is_held[k], growth, seed + k), range(count))
    for rows, (_, estimates) in zip(is_held, grown, strict=True):
        held_out[rows] = estimates
    return Boosters(tuple(trees for trees, _ in grown)), held_out


def typical(errors: Floats) -> float:
    return float(np.median(np.abs(errors))) + 1e-4
