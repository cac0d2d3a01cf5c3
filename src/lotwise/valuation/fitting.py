"""The one fitting path, for production and back-tests alike. Each screens its own sales, and fits on them."""

import warnings
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lotwise.core import progress
from lotwise.core.errors import LotwiseWarning, TooFewSalesError
from lotwise.core.settings import FitSettings
from lotwise.core.threads import using_cores
from lotwise.core.version import __version__
from lotwise.features.derived import needed
from lotwise.intake.review import FEWEST_PROPERTIES, Review
from lotwise.models.base import WARNINGS, exhibits_of
from lotwise.models.registry import family_named
from lotwise.valuation.calibrating import calibrate
from lotwise.valuation.estimator import fit_estimator, fit_market
from lotwise.valuation.resales import fit_carryover
from lotwise.valuation.scope import fit_scope
from lotwise.valuation.valuer import Provenance, Valuer


def fit_valuer(review: Review, settings: FitSettings) -> Valuer:
    family = family_named(settings.model)
    sales, usable, roles = review.sales, review.kept, review.roles
    odd = sales.frame[review.screened.odd]
    _refuse_too_few(usable.height, "usable sales", review)
    # BLAS sums in another order on more threads, which would make values depend on the machine.
    with using_cores(settings.jobs), threadpool_limits(1, "blas"):
        market = fit_market(usable, roles, family.has_unknown_levels)
        sold = market.register
        told_by = f"column {roles.id!r}" if roles.id else "place and attributes"
        _refuse_too_few(len(np.unique(sold.owner)), f"different properties, going by {told_by}", review)

        with progress.stage("Fitting the model", 0.0, 0.7):
            estimator = fit_estimator(market, settings, is_rehearsal=False)
        with progress.stage("Calibrating the ranges", 0.7, 1.0):
            calibration = calibrate(estimator, usable, odd, settings)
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
            (),
        )
        recipe = replace(sales.recipe, features=needed(sales.recipe.features, set(roles.attributes)))
        for title, exhibit in exhibits_of(estimator.fitted).items():
            for warning in exhibit["warning"] if title.endswith(WARNINGS) else ():
                warnings.warn(warning, LotwiseWarning, stacklevel=3)
        rows = sales.rows.to_numpy()[review.screened.kept].astype(np.int32)
        return Valuer(
            provenance, recipe, estimator, calibration, fit_carryover(estimator), fit_scope(market), rows
        )


def _refuse_too_few(count: int, what: str, review: Review) -> None:
    if count < FEWEST_PROPERTIES:
        raise TooFewSalesError(review.too_few(count, what))
