"""Taking new sales into a fitted grid. The kernel, the attributes' effects and the trees stay as they are."""

from dataclasses import replace

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.market.trend import Trend
from lotwise.models.comparables.grid import Grid
from lotwise.models.comparables.inputs import Described
from lotwise.models.comparables.market import FOLDS


def with_trend(grid: Grid, change: Trend, times: Floats) -> Grid:
    """`change` has the grid's knots and maybe later ones. `times` are those of the grid's sales."""
    known = len(grid.basis.knots)
    added = [known] * (len(change.times) - known)
    coefficients = np.insert(grid.coefficients, added, grid.coefficients[:, [known - 1]], axis=1)
    coefficients[:, : len(change.times)] += change.levels
    return replace(
        grid,
        basis=replace(grid.basis, knots=change.times),
        coefficients=coefficients,
        space=replace(grid.space, coefficients=np.insert(grid.space.coefficients, added, 0)),
        residuals=grid.residuals - np.r_[np.interp(times, change.times, change.levels), 0].astype(np.float32),
    )


def with_sales(grid: Grid, homes: Described, log_price: Floats, pulls: Floats, owner: Ints) -> Grid:
    """No model has seen a new property, so it is in no fold. `pulls` is what is taken off odd prices."""
    design = grid.basis.design(homes)
    points = grid.space.points(homes, grid.worth(design))
    residuals = (log_price - pulls) - grid.markets(design).T
    return replace(
        grid,
        search=replace(
            grid.search, points=np.r_[grid.search.points, points], owner=np.r_[grid.search.owner, owner]
        ),
        fold=np.r_[grid.fold, np.full(len(owner), FOLDS, np.int8)],
        log_price=np.r_[grid.log_price[:-1], log_price, 0],
        residuals=np.hstack([grid.residuals[:, :-1], residuals, grid.residuals[:, -1:]], dtype=np.float32),
    )
