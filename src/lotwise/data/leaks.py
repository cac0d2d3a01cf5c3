"""Columns that restate the price. A model that used one would look perfect and be useless."""

from dataclasses import replace

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats
from lotwise.core.roles import Roles

TOLERANCE = 0.01
SHARE = 0.8
"""No honest predictor gives four prices in five to within 1%."""


def without_leaks(sales: pl.DataFrame, roles: Roles) -> Roles:
    """Leave out each number that is a multiple of the price, or of the price per unit of area."""
    price = _log(sales[roles.price])
    restated = {"a multiple of the price": price}
    if roles.area:
        restated["the price divided by the area"] = price - _log(sales[roles.area])
    leaks = {}
    for name in roles.numbers:
        column = _log(sales[name])
        for reason, figure in restated.items():
            both = np.isfinite(column - figure)
            if (
                name != roles.area
                and _is_steady(column[both] - figure[both])
                and not _is_steady(column[both])
            ):
                leaks[name] = reason
    numbers = tuple(name for name in roles.numbers if name not in leaks)
    return replace(roles, numbers=numbers, ignored=roles.ignored | leaks)


def _log(column: pl.Series) -> Floats:
    values = column.to_numpy()
    return np.log(np.where(values > 0, values, np.nan))


def _is_steady(values: Floats) -> bool:
    return len(values) >= 15 and bool(np.mean(np.abs(values - np.median(values)) < TOLERANCE) > SHARE)
