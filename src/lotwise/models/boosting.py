"""Gradient boosting, by LightGBM. The model is the mean of the boosters that each left out a fold."""

from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats
from lotwise.models.tabular.family import SMALL, Examples, Learned, Tabular, rmse, saved_with, tuning
from lotwise.numerics.trees import PATIENCE, Trees, averaged, boost_without_each, joined

Point = tuple[float, int, int]
"""Learning rate, splits in a tree, and the fewest sales in a leaf."""
SPANISH_GRID = list(product((0.001, 0.01, 0.1), (1, 3, 5, 10), (1, 5, 10, 20)))
RATES = {"fast": 0.15, "standard": 0.07, "best": 0.03}
SEARCH_RATE = 0.2


class Boosting(Tabular):
    saved_types = saved_with(Trees)

    grid: Literal["quick", "spanish"] = "quick"
    """`spanish` tries the study's 48 settings, each for all its rounds."""
    rate: float | None = Field(None, gt=0, le=1)
    splits: int | None = Field(None, ge=1, le=1000)
    leaf: int | None = Field(None, ge=1)
    rounds: int = Field(1000, ge=1, le=50_000)

    def learn(self, examples: Examples) -> Learned:
        x, y, training = examples.x.astype(np.float32), examples.y, examples.training
        fold, is_quick = examples.folds(5), self.grid == "quick"

        def boosted(point: Point, folds: int) -> tuple[tuple[Trees, ...], Floats, float]:
            settings = dict(
                zip(
                    ("learning_rate", "num_leaves", "min_data_in_leaf"),
                    (point[0], point[1] + 1, point[2]),
                    strict=True,
                )
            )
            sampling = (
                {"feature_fraction_bynode": 0.5} if is_quick else {"bagging_fraction": 0.5, "bagging_freq": 1}
            )
            settings |= sampling | {"seed": training.seed, "min_data_in_bin": 1}
            boosters = boost_without_each(
                x, y, fold, folds, self.rounds, settings, PATIENCE if is_quick else self.rounds
            )
            held_out = y.copy()
            for k, booster in enumerate(boosters):
                held_out[fold == k] = booster.predict(x[fold == k])
            return boosters, held_out, rmse(held_out[fold < folds], y[fold < folds])

        # A fast rate ranks the shapes of tree about as a slow one does.
        shapes = [(3, 3), (10, 5)] if len(y) < SMALL else [(15, 5), (40, 10), (100, 20)]
        grid = [(SEARCH_RATE, *shape) for shape in shapes] if is_quick else SPANISH_GRID
        grid = list(
            dict.fromkeys(
                (self.rate or rate, self.splits or splits, self.leaf or leaf) for rate, splits, leaf in grid
            )
        )
        errors = [boosted(point, 1 if is_quick and len(y) >= SMALL else 5)[2] for point in grid]
        best = grid[int(np.argmin(errors))]
        boosters, held_out, _ = boosted(
            (self.rate or RATES[training.effort], *best[1:]) if is_quick else best, 5
        )
        tried = dict(zip(("rate", "splits", "leaf"), zip(*grid, strict=True), strict=True))
        return Learned(averaged(joined(boosters), len(boosters)), held_out, tuning(tried, errors))
