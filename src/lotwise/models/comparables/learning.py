"""Fitting the grid: the market model and the kernel, each learned on what the other leaves."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.models.base import Training
from lotwise.models.comparables import market
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described, Inputs
from lotwise.models.comparables.plans import Plan
from lotwise.models.comparables.similarity import MAP_AXES, Search, fit_space, typical_reach
from lotwise.numerics.kernel_learning import NEIGHBOURS, Lesson, learn_kernel
from lotwise.numerics.kriging import Kernel, krige

ODD_DEVIATIONS = 4.0
STRETCH = 0.05
"""Of the reach, for each deviation of value. More let in too many far sales."""


def fit_grid(
    training: Training, inputs: Inputs, homes: Described, log_price: Floats, plan: Plan
) -> tuple[Grid, Ints, Ints]:
    """Returns the grid, the sales that the next stage learns from, and their candidates."""
    random = np.random.default_rng(training.seed)
    owner, on_map = training.owner, training.layout.has_coordinates
    owners = np.unique(owner)
    folds = np.full(len(owner) + 1, market.FOLDS, np.int8)
    folds[owners] = random.permutation(len(owners)) % market.FOLDS
    shuffled = random.permutation(len(owner))
    sample = np.sort(shuffled[: plan.sample])

    level_counts = training.layout.level_counts[inputs.categories]
    basis = market.fit_basis(homes, level_counts, inputs.parts, log_price)
    design = basis.sparse_design(homes)
    first = market.fit_levels(basis, design[sample].toarray(), log_price[sample])
    timeless = basis.timeless(first)
    worth = design @ timeless
    space = fit_space(homes, level_counts, log_price, worth, timeless)
    points = space.points(homes, worth)

    reach = typical_reach(homes.position) if on_map else 1.0
    search = Search(points, owner, STRETCH * reach, plan.candidates)
    rows = sample if training.is_rehearsal else np.sort(shuffled[: plan.tree_rows])
    candidates = np.concatenate(
        thread_map(lambda b: search.candidates(points[rows[b]], owner[rows[b], None]), blocks(len(rows)))
    )

    residuals = log_price - design @ first
    kernel = space.first_kernel(reach, float(np.median(residuals**2)) * 2.5 + 1e-6, on_map)
    offered = candidates[np.searchsorted(rows, sample)]
    lesson = Lesson(points, sample, offered, MAP_AXES if on_map else 0, space.graded, kernel)
    kernel = learn_kernel(lesson, kernel, residuals, 3 * plan.steps // 8, 0.25, random)
    differences = _differences(lesson, kernel, design, log_price)
    coefficients = market.fit_differences(basis, *differences, folds[owner[sample]], first)
    all_residuals = (log_price[:, None] - design @ coefficients.T).T
    kernel = learn_kernel(lesson, kernel, all_residuals[-1], 5 * plan.steps // 8, 0.12, random)

    padded = np.pad(all_residuals.astype(np.float32, order="C"), ((0, 0), (0, 1)))
    prices = np.r_[log_price, 0]
    return (
        Grid(basis, coefficients, space, search, kernel, plan.neighbours, folds, prices, padded),
        rows,
        candidates,
    )


def _differences(
    lesson: Lesson, kernel: Kernel, design: sparse.csr_array, log_price: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each sale's design and price, less its comparables', and the variance of that gap."""
    gaps = np.empty((len(lesson.rows), design.shape[1]))
    price_gaps, variance = np.empty((2, len(lesson.rows)))

    def fill(block: slice) -> None:
        rows = lesson.rows[block]
        kriged = krige(kernel, lesson.points[rows], lesson.points, lesson.candidates[block], NEIGHBOURS)
        blend = market.rows_of(kriged.neighbours, kriged.weights.astype(float), len(log_price))
        gaps[block] = design[rows].toarray() - (blend @ design).toarray()
        price_gaps[block], variance[block] = log_price[rows] - blend @ log_price, kriged.variance

    thread_map(fill, blocks(len(lesson.rows)))
    return gaps, price_gaps, variance


def pull_in_odd_sales(grid: Grid, rows: Ints, compared: list[Compared]) -> Grid:
    """As a comparable, a sale's surprise is clipped."""
    surprise = grid.log_price[rows] - np.concatenate([grid.estimate(each) for each in compared])
    residuals = grid.residuals.copy()
    residuals[:, rows] -= odd_part(surprise, np.concatenate([each.kriged.variance for each in compared]))
    return replace(grid, residuals=residuals)


def odd_part(surprise: Floats, variance: Floats) -> Floats:
    limit = ODD_DEVIATIONS * np.sqrt(variance)
    return surprise - surprise.clip(-limit, limit)
