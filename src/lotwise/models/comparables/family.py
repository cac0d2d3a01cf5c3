"""log value = f(subject) + sum of w (log price - f(comparable)) + g(subject), and how it is fitted."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend
from lotwise.models.base import Estimates, Family, Fitted, Training
from lotwise.models.comparables import market
from lotwise.models.comparables.correction import Correction, evidence, fit_correction
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described, Inputs, fit_inputs
from lotwise.models.comparables.similarity import MAP_AXES, Search, fit_space, typical_reach
from lotwise.numerics.kernel_learning import Lesson, learn_kernel
from lotwise.numerics.kriging import krige


@dataclass(frozen=True)
class Plan:
    candidates: int
    neighbours: int
    steps: int
    boosters: int
    rate: float
    sample: int
    """The most sales that the market model and the kernel learn from."""


PLANS = {
    "fast": Plan(candidates=64, neighbours=20, steps=64, boosters=2, rate=0.25, sample=15_000),
    "standard": Plan(candidates=112, neighbours=30, steps=128, boosters=4, rate=0.12, sample=40_000),
    "best": Plan(candidates=256, neighbours=64, steps=400, boosters=6, rate=0.05, sample=100_000),
}
REHEARSAL_SAMPLE = 10_000
ODD_DEVIATIONS = 4.0


@dataclass(frozen=True)
class FittedComparables:
    centre: float
    inputs: Inputs
    grid: Grid
    correction: Correction

    @property
    def trend(self) -> Trend:
        knots = self.grid.basis.knots
        return Trend(knots, self.grid.coefficients[-1, : len(knots)])

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        described = self.inputs.describe(homes)
        compared = self.grid.compare(described, owners)
        seen = evidence(self.grid, described, compared)
        log_value = self.centre + self.grid.estimate(compared) + self.correction.shift(seen, compared.fold)
        return Estimates(log_value, self.correction.spread(seen, compared.fold))


class Comparables(Family):
    fitted_type: ClassVar[type[Fitted]] = FittedComparables

    neighbours: int | None = Field(None, ge=6, le=200)
    """How many comparables each value has. The effort sets the default."""

    def fit(self, training: Training) -> FittedComparables:
        plan = PLANS[training.effort]
        if self.neighbours:
            plan = replace(plan, neighbours=self.neighbours, candidates=4 * self.neighbours)
        if training.is_rehearsal:
            plan = replace(
                plan, steps=plan.steps // 2, boosters=2, rate=2 * plan.rate, sample=REHEARSAL_SAMPLE
            )
        random = np.random.default_rng(training.seed)
        centre = float(training.log_price.mean())
        inputs = fit_inputs(training.homes, training.layout)
        sample = np.sort(random.permutation(len(training.homes))[: plan.sample])
        grid = _fit_grid(training, inputs, training.log_price - centre, sample, plan, random)

        rows = sample if training.is_rehearsal else np.arange(len(training.homes))
        batches = [rows[block] for block in blocks(len(rows))]

        def compare(batch: Ints) -> tuple[Described, Compared]:
            described = inputs.describe(training.homes[batch])
            return described, grid.compare(described, training.owner[batch, None])

        compared = thread_map(compare, batches)
        grid = _pull_in_odd_sales(grid, rows, [each for _, each in compared])
        seen = np.concatenate(thread_map(lambda pair: evidence(grid, *pair), compared))
        errors, fold = grid.log_price[rows] - seen[:, 0], grid.fold[training.owner[rows]]
        correction = fit_correction(seen, errors, fold, plan.boosters, plan.rate, training.seed)
        return FittedComparables(centre, inputs, grid, correction)


def _fit_grid(
    training: Training,
    inputs: Inputs,
    log_price: Floats,
    sample: Ints,
    plan: Plan,
    random: np.random.Generator,
) -> Grid:
    owner, layout = training.owner, training.layout
    owners = np.unique(owner)
    folds = np.full(len(owner) + 1, market.FOLDS, np.int8)
    folds[owners] = random.permutation(len(owners)) % market.FOLDS
    fold = folds[owner[sample]]

    homes, level_counts = inputs.describe(training.homes), layout.level_counts[inputs.categories]
    basis = market.fit_basis(homes, level_counts)
    design = basis.design(homes)
    first = market.fit_levels(basis, design[sample].toarray(), log_price[sample])
    timeless = basis.timeless(first)
    worth = design @ timeless
    space = fit_space(homes, level_counts, log_price, worth, timeless)
    points = space.points(homes, worth)

    reach = typical_reach(homes.position) if layout.has_coordinates else 1.0
    search = Search(points, owner, np.array([0.05 * reach]), plan.candidates)
    batches = [sample[block] for block in blocks(len(sample))]
    candidates = thread_map(lambda rows: search.candidates(points[rows], owner[rows, None]), batches)
    residuals = log_price - design @ first
    kernel = space.first_kernel(reach, float(residuals.var()) + 1e-6, layout.has_coordinates)
    tied = MAP_AXES if layout.has_coordinates else 0
    lesson = Lesson(points, sample, np.concatenate(candidates), tied, space.graded, kernel)
    kernel = learn_kernel(lesson, kernel, residuals, 3 * plan.steps // 8, 0.25, random)

    def differences(batch: int) -> tuple[Floats, Floats, Floats]:
        rows = batches[batch]
        kriged = krige(kernel, points[rows], points, candidates[batch], 24)
        blend = market.rows_of(kriged.neighbours, kriged.weights.astype(float), len(points))
        return (design[rows] - blend @ design).toarray(), log_price[rows] - blend @ log_price, kriged.variance

    gaps, price_gaps, variance = map(
        np.concatenate, zip(*thread_map(differences, range(len(batches))), strict=True)
    )
    coefficients = market.fit_differences(basis, gaps, price_gaps, variance, fold, first)
    all_residuals = (log_price[:, None] - design @ coefficients.T).T
    kernel = learn_kernel(lesson, kernel, all_residuals[-1], 5 * plan.steps // 8, 0.12, random)
    padded = np.pad(all_residuals.astype(np.float32, order="C"), ((0, 0), (0, 1)))
    return Grid(
        basis, coefficients, space, search, kernel, plan.neighbours, folds, np.r_[log_price, 0], padded
    )


def _pull_in_odd_sales(grid: Grid, rows: Ints, compared: list[Compared]) -> Grid:
    """As a comparable, a sale's surprise is clipped."""
    surprise = grid.log_price[rows] - np.concatenate([grid.estimate(each) for each in compared])
    limit = ODD_DEVIATIONS * np.sqrt(np.concatenate([each.kriged.variance for each in compared]))
    residuals = grid.residuals.copy()
    residuals[:, rows] -= surprise - surprise.clip(-limit, limit)
    return replace(grid, residuals=residuals)
