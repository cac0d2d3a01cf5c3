"""Which sales can train a model, and the reason for each that cannot."""

import polars as pl

from lotwise.core.roles import Roles
from lotwise.data.columns import is_located


def exclusion_reasons(sales: pl.DataFrame, roles: Roles) -> pl.Series:
    """Null for a usable sale."""
    price = sales[roles.price]
    faults = {"no price": price.is_null(), "a price of zero or less": price <= 0}
    if roles.coordinates:
        faults["no usable coordinates"] = ~is_located(sales, roles)
    if roles.date:
        faults["no date"] = sales[roles.date].is_null()
    reasons = (pl.when(fault).then(pl.lit(reason)) for reason, fault in faults.items())
    return pl.select(pl.coalesce(reasons).alias("reason")).to_series()
