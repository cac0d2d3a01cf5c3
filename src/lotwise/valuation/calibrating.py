"""Gathering errors on sales that the model did not see, to set the width of its ranges."""

from contextlib import suppress

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats
from lotwise.core.errors import DeclinedError
from lotwise.core.settings import FitSettings
from lotwise.core.threads import thread_map
from lotwise.models.registry import family_named
from lotwise.numerics.conformal import conformal_quantile
from lotwise.valuation.estimator import Estimator, fit_estimator, fit_market
from lotwise.valuation.ranges import SALES_FOR_LATER, WANTED_SCORES, Calibration, rehearsals, scores_of

MOST_SCORES = 20_000
BLIND_SCORES = 5000
SMALL_REHEARSAL = 3000


def calibrate(
    estimator: Estimator, sales: pl.DataFrame, odd: pl.DataFrame, settings: FitSettings
) -> Calibration:
    """`odd` sales were screened out, and take their share here, since sales to come will not be screened."""
    sold, family = estimator.market.register, family_named(settings.model)
    plans = rehearsals(sold.owner, sold.homes.time, settings.seed, settings.effort)

    def rehearse(held_out: Flags, most: int | None = None) -> tuple[Floats, Floats]:
        seen = sales.filter(~held_out)
        seen = seen.gather_every(1 + seen.height // most) if most else seen
        market = fit_market(seen, estimator.market.encoder.roles, family.has_unknown_levels)
        odd_share = odd.filter(held_out[np.linspace(0, len(held_out) - 1, odd.height).astype(int)])
        unseen = pl.concat([sales.filter(held_out), odd_share])
        rehearsal = fit_estimator(
            market, settings.model_copy(update={"effort": "fast"}) if most else settings, is_rehearsal=True
        )
        return _scores(
            rehearsal, unseen, most or 4 * WANTED_SCORES[settings.effort], sales.height >= SALES_FOR_LATER
        )

    if not family.is_cross_fitted:
        scored = thread_map(rehearse, plans)
        return Calibration(*(np.sort(np.concatenate(scores)) for scores in zip(*scored, strict=True)))
    step = 1 + sales.height // BLIND_SCORES
    blind = estimator.estimate(sold.homes[::step], sold.owner[::step, None])
    scores, later = scores_of(
        np.abs(sold.log_price[::step] - blind.log_value), blind, np.zeros(len(blind.spread), bool)
    )
    if odd.height:
        scores = np.r_[scores, _scores(estimator, odd.gather_every(step), MOST_SCORES, False)[0]]
    if sales.height >= SALES_FOR_LATER and np.ptp(sold.homes.time):
        # Only how much worse later sales are is wanted, and a small rehearsal shows that.
        with suppress(DeclinedError):
            within, ahead = rehearse(plans[0], SMALL_REHEARSAL)
            later = (
                ahead
                * conformal_quantile(np.sort(scores), 0.9)
                / max(conformal_quantile(np.sort(within), 0.9), 1e-9)
            )
    return Calibration(np.sort(scores), np.sort(later))


def _scores(estimator: Estimator, sales: pl.DataFrame, most: int, parts_later: bool) -> tuple[Floats, Floats]:
    """Of the sales within the model's period, and of the later ones."""
    sales = sales.gather_every(1 + sales.height // most)
    homes, owners = estimator.market.identify(sales)
    appraised = estimator.estimate(homes, owners)
    errors = np.abs(np.log(sales[estimator.market.encoder.roles.price].to_numpy()) - appraised.log_value)
    return scores_of(errors, appraised, (homes.time > estimator.fitted.trend.times[-1]) & parts_later)
