"""Small operations on columns that may hold blanks."""

import polars as pl


def blanks(count: int) -> pl.Series:
    return pl.repeat(None, count, dtype=pl.String, eager=True)


def finite(values: pl.Series) -> pl.Series:
    """NaN and infinity become blanks."""
    return values.set(~values.is_finite().fill_null(True), None)


def positions_among(chosen: pl.Series) -> pl.Series:
    """Each row's position among the chosen rows, or null. Gathering by it undoes a filter."""
    return (chosen.cum_sum().cast(pl.Int64) - 1).set(~chosen, None)
