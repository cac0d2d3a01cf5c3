"""The one fitting path, for production and back-tests alike. Each screens its own sales, and fits on them."""

from dataclasses import replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lotwise.core import progress
from lotwise.core.arrays import Flags, Floats
from lotwise.core.errors import TooFewSalesError
from lotwise.core.roles import Roles
from lotwise.core.settings import FitSettings, checked
from lotwise.core.threads import thread_map, using_cores
from lotwise.core.version import __version__
from lotwise.features.derived import needed
from lotwise.intake.review import FEWEST_PROPERTIES, Review
from lotwise.models.base import Family
from lotwise.models.registry import family_named
from lotwise.valuation.estimator import fit_estimator, fit_market
from lotwise.valuation.ranges import SALES_FOR_LATER, Calibration, rehearsals, scores_of
from lotwise.valuation.resales import fit_carryover
from lotwise.valuation.scope import fit_scope
from lotwise.valuation.valuer import Provenance, Valuer


def fit_valuer(review: Review, settings: FitSettings) -> Valuer:
    family = checked(family_named(settings.model), settings.param)
    sales, usable, roles = review.sales, review.kept, review.roles
    odd = sales.frame[review.screened.odd]
    _refuse_too_few(usable.height, "usable sales", review)
    # BLAS sums in another order on more threads, which would make values depend on the machine.
    with using_cores(settings.jobs), threadpool_limits(1, "blas"):
        market = fit_market(usable, roles)
        sold = market.register
        told_by = f"column {roles.id!r}" if roles.id else "place and attributes"
        _refuse_too_few(len(np.unique(sold.owner)), f"different properties, going by {told_by}", review)

        with progress.stage("Calibrating the ranges", 0.0, 0.3):
            scored = thread_map(
                lambda held_out: _rehearse(usable, odd, held_out, roles, family, settings),
                rehearsals(sold.owner, sold.homes.time, settings.seed),
            )
        with progress.stage("Fitting the model", 0.3, 1.0):
            estimator = fit_estimator(market, family, settings, is_rehearsal=False)
        calibration = Calibration(*(np.sort(np.concatenate(scores)) for scores in zip(*scored, strict=True)))
        saved_settings = settings.model_dump(mode="json", include=set(FitSettings.model_fields))
        table = sales.table
        provenance = Provenance(
            __version__,
            table.name,
            table.sha256,
            table.frame.height,
            usable.height,
            review.excluded,
            review.problems,
            saved_settings,
        )
        recipe = replace(sales.recipe, features=needed(sales.recipe.features, set(roles.attributes)))
        return Valuer(provenance, recipe, estimator, calibration, fit_carryover(estimator), fit_scope(market))


def _rehearse(
    sales: pl.DataFrame,
    odd: pl.DataFrame,
    held_out: Flags,
    roles: Roles,
    family: Family,
    settings: FitSettings,
) -> tuple[Floats, Floats]:
    """Scores of the held-out sales: those within the rehearsal's period, then the later ones.

    Odd sales take their share among them, since sales to come will not be screened.
    """
    estimator = fit_estimator(fit_market(sales.filter(~held_out), roles), family, settings, is_rehearsal=True)
    unseen = pl.concat(
        [
            sales.filter(held_out),
            odd.filter(held_out[np.linspace(0, len(held_out) - 1, odd.height).astype(int)]),
        ]
    )
    unseen = unseen.gather_every(1 + unseen.height // 20_000)
    homes, owners = estimator.market.identify(unseen)
    appraised = estimator.estimate(homes, owners)
    errors = np.abs(np.log(unseen[roles.price].to_numpy()) - appraised.log_value)
    later = (homes.time > estimator.fitted.trend.times[-1]) & (sales.height >= SALES_FOR_LATER)
    return scores_of(errors, appraised, later)


def _refuse_too_few(count: int, what: str, review: Review) -> None:
    if count < FEWEST_PROPERTIES:
        raise TooFewSalesError(review.too_few(count, what))
