"""Small operations on columns that may hold blanks."""

import numpy as np
import polars as pl


def blanks(count: int) -> pl.Series:
    return pl.Series("repeat", dtype=pl.String).clear(count)


def finite(values: pl.Series) -> pl.Series:
    """NaN and infinity become blanks."""
    if np.isfinite(values.to_numpy()).sum() + values.null_count() == len(values):
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def positions_among(chosen: pl.Series) -> pl.Series:
    """Each row's position among the chosen rows, or null. Gathering by it undoes a filter."""
    return (chosen.cum_sum().cast(pl.Int64) - 1).set(~chosen, None)
