"""log value = f(subject) + sum of w (log price - f(comparable)) + g(subject)"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend, revision
from lotwise.models.base import Estimates, Family, Fitted, Training, Weighed
from lotwise.models.comparables.correction import Correction, evidence, fit_correction
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described, Inputs, fit_inputs
from lotwise.models.comparables.learning import fit_grid, odd_part, pull_in_odd_sales
from lotwise.models.comparables.plans import plan_for
from lotwise.models.comparables.updating import with_sales, with_trend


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

    def weigh(self, homes: Homes, owners: Ints) -> Weighed:
        described = self.inputs.describe(homes)
        compared = self.grid.compare(described, owners)
        (sales, weights, _), fold = compared.kriged, compared.fold
        shift = self.correction.shift(evidence(self.grid, described, compared), fold)
        residuals = self.grid.residuals[fold[:, None], sales]
        return Weighed(
            sales, weights.astype(float), residuals.astype(float), self.centre + compared.market, shift
        )

    def log_market(self, homes: Homes, owners: Ints) -> Floats:
        markets = self.grid.markets(self.grid.basis.design(self.inputs.describe(homes)))
        return self.centre + markets[np.arange(len(homes)), self.grid.fold[owners[:, 0]]]

    def updated(
        self, homes: Homes, log_price: Floats, owner: Ints, earlier_times: Floats
    ) -> "FittedComparables":
        described, known = (
            self.inputs.describe(homes),
            np.where(owner < len(earlier_times), owner, -1)[:, None],
        )
        compared = self.grid.compare(described, known)
        shift = self.correction.shift(evidence(self.grid, described, compared), compared.fold)
        surprise = log_price - self.centre - self.grid.estimate(compared)
        change = revision(self.trend, homes.time, surprise - shift)
        pulls = odd_part(
            surprise - np.interp(homes.time, change.times, change.levels), compared.kriged.variance
        )
        grid = with_trend(self.grid, change, earlier_times)
        return replace(self, grid=with_sales(grid, described, log_price - self.centre, pulls, owner))


class Comparables(Family):
    saved_types: ClassVar = {Fitted: FittedComparables}
    is_cross_fitted = False

    neighbours: int | None = Field(None, ge=6, le=200)
    """How many comparables each value has. The effort sets the default."""

    def fit(self, training: Training) -> FittedComparables:
        plan = plan_for(training, self.neighbours)
        centre = float(np.median(training.log_price))
        inputs = fit_inputs(training.homes, training.layout)
        homes, level_counts = inputs.describe(training.homes), training.layout.level_counts[inputs.categories]
        grid, rows, candidates = fit_grid(training, homes, level_counts, training.log_price - centre, plan)

        def compare(block: slice) -> tuple[Described, Compared]:
            some = homes.rows(rows[block])
            return some, grid.compare(some, training.owner[rows[block], None], candidates[block])

        compared = thread_map(compare, blocks(len(rows)))
        grid = pull_in_odd_sales(grid, rows, [each for _, each in compared])
        seen = np.concatenate(thread_map(lambda pair: evidence(grid, *pair), compared))
        errors, fold = grid.log_price[rows] - seen[:, 0], grid.fold[training.owner[rows]]
        correction = fit_correction(seen, errors, fold, plan.boosters, plan.rate, training.seed)
        return FittedComparables(centre, inputs, grid, correction)
