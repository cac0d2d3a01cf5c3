"""The one fitting path, for production and back-tests alike. All that is learned is learned in it."""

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
from lotwise.data.leaks import without_leaks
from lotwise.data.sales import Sales
from lotwise.data.screening import exclusion_reasons
from lotwise.models.base import Family
from lotwise.models.registry import family_named
from lotwise.valuation.estimator import fit_estimator, fit_market, in_canonical_order
from lotwise.valuation.ranges import SALES_FOR_LATER, Calibration, rehearsals, scores_of
from lotwise.valuation.resales import fit_carryover
from lotwise.valuation.scope import fit_scope
from lotwise.valuation.valuer import Provenance, Valuer

FEWEST_PROPERTIES = 20
"""A 95% conformal range needs 19 held-out sales."""


def fit_valuer(sales: Sales, settings: FitSettings) -> Valuer:
    family = checked(family_named(settings.model), settings.param)
    reasons = exclusion_reasons(sales.frame, sales.roles)
    excluded = {
        reason: ((reasons == reason).arg_true() + 1).to_list()
        for reason in reasons.drop_nulls().unique().sort()
    }
    usable = sales.frame.filter(reasons.is_null())
    _refuse_too_few(usable.height, "usable sales", sales.name, excluded)
    roles = without_leaks(usable, sales.roles)
    usable = usable[in_canonical_order(usable, roles)]
    # BLAS sums in another order on more threads, which would make values depend on the machine.
    with using_cores(settings.jobs), threadpool_limits(1, "blas"):
        market = fit_market(usable, roles)
        sold = market.register
        told_by = f"column {roles.id!r}" if roles.id else "place and attributes"
        _refuse_too_few(
            len(np.unique(sold.owner)), f"different properties, going by {told_by}", sales.name, excluded
        )

        with progress.stage("Calibrating the ranges", 0.0, 0.3):
            scored = thread_map(
                lambda held_out: _rehearse(usable, held_out, roles, family, settings),
                rehearsals(sold.owner, sold.homes.time, settings.seed),
            )
        with progress.stage("Fitting the model", 0.3, 1.0):
            estimator = fit_estimator(market, family, settings, is_rehearsal=False)
        calibration = Calibration(*(np.sort(np.concatenate(scores)) for scores in zip(*scored, strict=True)))
        saved_settings = settings.model_dump(mode="json", include=set(FitSettings.model_fields))
        provenance = Provenance(
            __version__, sales.name, sales.sha256, sales.frame.height, usable.height, excluded, saved_settings
        )
        return Valuer(provenance, estimator, calibration, fit_carryover(estimator), fit_scope(market))


def _rehearse(
    sales: pl.DataFrame, held_out: Flags, roles: Roles, family: Family, settings: FitSettings
) -> tuple[Floats, Floats]:
    """Scores of the held-out sales: those within the rehearsal's period, then the later ones."""
    estimator = fit_estimator(fit_market(sales.filter(~held_out), roles), family, settings, is_rehearsal=True)
    unseen = sales.filter(held_out)
    unseen = unseen.gather_every(1 + unseen.height // 20_000)
    homes, owners = estimator.market.identify(unseen)
    appraised = estimator.estimate(homes, owners)
    errors = np.abs(np.log(unseen[roles.price].to_numpy()) - appraised.log_value)
    later = (homes.time > estimator.fitted.trend.times[-1]) & (sales.height >= SALES_FOR_LATER)
    return scores_of(errors, appraised, later)


def _refuse_too_few(count: int, what: str, name: str, excluded: dict[str, list[int]]) -> None:
    if count < FEWEST_PROPERTIES:
        set_aside = ", ".join(f"{len(rows):,} with {reason}" for reason, rows in excluded.items())
        raise TooFewSalesError(
            f"Too few sales: {name} has {count} {what}, and a model needs at least {FEWEST_PROPERTIES}. "
            + (f"Set aside: {set_aside}. " if set_aside else "")
            + "Add sales from a longer period or a wider area."
        )
