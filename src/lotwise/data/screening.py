"""Which sales can train a model, and the reason for each that cannot."""

import numpy as np
import polars as pl

from lotwise.core.roles import Roles
from lotwise.data.columns import is_located

STRAY_GAP_DAYS = 2 * 365
STRAY_SHARE = 0.02


def exclusion_reasons(sales: pl.DataFrame, roles: Roles) -> pl.Series:
    """Null for a usable sale."""
    price = sales[roles.price]
    faults = {"no price": price.is_null(), "a price of zero or less": price <= 0}
    if roles.coordinates:
        faults["no usable coordinates"] = ~is_located(sales, roles)
    if roles.date:
        faults["no date"] = sales[roles.date].is_null()
        faults["a date far from all the others"] = _stray_dates(sales[roles.date])
    reasons = (pl.when(fault).then(pl.lit(reason)) for reason, fault in faults.items())
    return pl.select(pl.coalesce(reasons).alias("reason")).to_series()


def _stray_dates(dates: pl.Series) -> pl.Series:
    """A few dates beyond a long gap are slips or placeholders. One in the future would date every value."""
    days = dates.to_physical()
    known = np.sort(days.drop_nulls().to_numpy())
    few = max(1, int(STRAY_SHARE * len(known)))
    if len(known) < 10:
        return dates.is_null()
    gaps = np.flatnonzero(np.diff(known) > STRAY_GAP_DAYS)
    first = known[gaps[gaps < few] + 1].max(initial=known[0])
    last = known[gaps[gaps >= len(known) - 1 - few]].min(initial=known[-1])
    return ~days.is_between(first, last)
