"""A second opinion: boosted trees on what the market model leaves, from a home's own place and attributes.

They find the interactions that the market model lacks. The correction weighs what they say.
"""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.models.comparables.boosters import Boosters, fit_boosters, typical
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described
from lotwise.models.comparables.market import MOST_LEVELS
from lotwise.models.comparables.plans import Plan

BLANK_SCORE = -9.0
BEARINGS = np.arange(6) * np.pi / 6


def own_inputs(grid: Grid, homes: Described, market: Floats) -> Floats:
    east, north, _ = homes.position.T
    columns = [
        market,
        homes.time,
        *(np.cos(bearing) * east + np.sin(bearing) * north for bearing in BEARINGS),
    ]
    columns += [
        table[codes]
        for table, codes in zip(grid.space.level_prices, homes.codes.T, strict=True)
        if len(table) <= MOST_LEVELS
    ]
    return np.column_stack([np.array(columns, np.float32).T, np.nan_to_num(homes.scores, nan=BLANK_SCORE)])


@dataclass(frozen=True)
class Rival:
    boosters: Boosters
    of_sales: Floats
    """Each booster's estimate for each sale, then a zero for padding."""

    def opinions(self, own: Floats, compared: Compared, local: Floats) -> Floats:
        """Two changes to the grid's estimate: to the trees' own, and by how they adjust the comparables."""
        opinions, (neighbours, weights, _) = np.zeros((len(own), 2)), compared.kriged
        for (trees, rows, share), of_sales in zip(
            self.boosters.shares(compared.fold), self.of_sales, strict=True
        ):
            estimate = trees.predict(own[rows])
            opinions[rows, 0] += share * (estimate - local[rows])
            opinions[rows, 1] += share * (estimate - (weights[rows] * of_sales[neighbours[rows]]).sum(axis=1))
        return opinions

    def with_sales(self, own: Floats) -> "Rival":
        def of_block(block: slice) -> Floats:
            return np.reshape(
                [trees.predict(own[block]) for trees in self.boosters.trees],
                (len(self.of_sales), len(own[block])),
            )

        added = thread_map(of_block, blocks(len(own), 8192))
        return Rival(
            self.boosters, np.hstack([self.of_sales[:, :-1], *added, self.of_sales[:, -1:]], dtype=np.float32)
        )


def fit_rival(own: Floats, residuals: Floats, fold: Ints, plan: Plan, seed: int) -> Rival:
    boosters = Boosters(())
    if plan.rival:
        rows = slice(None, None, 1 + len(own) // plan.tree_rows)
        growth = plan.rival.growth(len(residuals[rows]), typical(residuals))
        boosters = fit_boosters(own[rows], residuals[rows], fold[rows], plan.boosters, growth, seed)[0]
    return Rival(boosters, np.zeros((len(boosters.trees), 1), np.float32)).with_sales(own)
