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
from lotwise.models.comparables.correction import ESTIMATE, Correction, evidence, fit_correction
from lotwise.models.comparables.grid import Compared, Grid
from lotwise.models.comparables.inputs import Described, Inputs, fit_inputs
from lotwise.models.comparables.learning import fit_grid, odd_part, pull_in_odd_sales
from lotwise.models.comparables.plans import plan_for
from lotwise.models.comparables.rival import Rival, fit_rival, own_inputs
from lotwise.models.comparables.updating import with_sales, with_trend


@dataclass(frozen=True)
class FittedComparables:
    centre: float
    inputs: Inputs
    grid: Grid
    rival: Rival
    correction: Correction

    @property
    def trend(self) -> Trend:
        knots = self.grid.basis.knots
        return Trend(knots, self.grid.coefficients[-1, : len(knots)])

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        compared, _, seen = self._examined(self.inputs.describe(homes), owners)
        log_value = self.centre + self.grid.estimate(compared) + self.correction.shift(seen, compared.fold)
        return Estimates(log_value, self.correction.spread(seen, compared.fold))

    def weigh(self, homes: Homes, owners: Ints) -> Weighed:
        (_, fold, market, _, (sales, weights, _)), _, seen = self._examined(
            self.inputs.describe(homes), owners
        )
        residuals, shift = self.grid.residuals[fold[:, None], sales], self.correction.shift(seen, fold)
        return Weighed(sales, weights.astype(float), residuals.astype(float), self.centre + market, shift)

    def _examined(self, homes: Described, owners: Ints) -> tuple[Compared, Floats, Floats]:
        """With the homes' own inputs, and all that the correction sees."""
        compared = self.grid.compare(homes, owners)
        own = own_inputs(self.grid, homes, compared.market)
        return compared, own, evidence(self.grid, self.rival, own, compared)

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
        compared, own, seen = self._examined(described, known)
        shift = self.correction.shift(seen, compared.fold)
        surprise = log_price - self.centre - self.grid.estimate(compared)
        change = revision(self.trend, homes.time, surprise - shift)
        pulls = odd_part(
            surprise - np.interp(homes.time, change.times, change.levels), compared.kriged.variance
        )
        grid = with_trend(self.grid, change, earlier_times)
        grid = with_sales(grid, described, log_price - self.centre, pulls, owner)
        return replace(self, grid=grid, rival=self.rival.with_sales(own))


class Comparables(Family):
    saved_types: ClassVar = {Fitted: FittedComparables}
    is_cross_fitted = False

    neighbours: int | None = Field(None, ge=6, le=200)
    """How many comparables each value has. The effort sets the default."""

    def fit(self, training: Training) -> FittedComparables:
        plan = plan_for(training, self.neighbours)
        centre = float(np.median(training.log_price))
        inputs = fit_inputs(training.homes, training.layout)
        homes = inputs.describe(training.homes)
        grid, rows, candidates = fit_grid(training, inputs, homes, training.log_price - centre, plan)

        sales, fold = np.arange(len(training.owner)), grid.fold[training.owner]
        own = own_inputs(grid, homes, grid.log_price[:-1] - grid.residuals[fold, sales])
        cuts = blocks(len(rows))
        compared = thread_map(
            lambda b: grid.compare(homes.rows(rows[b]), training.owner[rows[b], None], candidates[b]), cuts
        )
        grid = pull_in_odd_sales(grid, rows, compared)
        rival = fit_rival(own, grid.residuals[fold, sales], fold, plan, training.seed)
        seen = np.concatenate(
            thread_map(lambda at: evidence(grid, rival, own[rows[cuts[at]]], compared[at]), range(len(cuts)))
        )
        errors = grid.log_price[rows] - seen[:, ESTIMATE]
        return FittedComparables(
            centre, inputs, grid, rival, fit_correction(seen, errors, fold[rows], plan, training.seed)
        )
