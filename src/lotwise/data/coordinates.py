"""Latitude and longitude, from whichever form a table has them in."""

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats
from lotwise.core.errors import LotwiseError

_NUMBER = r"([+-]?[0-9]+(?:[.,][0-9]+)?)"
_PAIR = rf"^[(\[]?\s*{_NUMBER}°?\s*(?:[,;]\s*|\s+){_NUMBER}°?\s*[)\]]?$"
_WKT_POINT = rf"(?i)^(?:SRID=[0-9]+;)?POINT ?Z? ?\(\s*{_NUMBER}\s+{_NUMBER}"
_COMPASS = (
    r"(?i)^(?<side>[-NSEW])?\s*(?<degrees>[0-9]+(?:[.,][0-9]+)?)\s*[°º]?\s*(?:(?<minutes>[0-9]+(?:[.,][0-9]+)?)\s*['’\u2032])?"
    r"\s*(?:(?<seconds>[0-9]+(?:[.,][0-9]+)?)\s*(?:[\"”\u2033]|''))?\s*(?<end>[NSEW])?$"
)


def is_located(lat: Floats, lon: Floats) -> Flags:
    """(0, 0) is a geocoder's blank. Longitudes may run from -180 to 180 or from 0 to 360."""
    return (abs(lat) <= 90) & (lon >= -180) & (lon <= 360) & ((lat != 0) | (lon != 0))


def split_pair(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """North and east, from "50.08, 14.42", a list of two, or "POINT (14.42 50.08)"."""
    if column.dtype in (pl.List, pl.Array):
        column = column.cast(pl.List(pl.String)).list.join(", ")
    cells = column.cast(pl.String)
    pair, point = (
        cells.str.extract_groups(form).struct.unnest().select(_decimal(pl.all()))
        for form in (_PAIR, _WKT_POINT)
    )
    return pair[:, 0].fill_null(point[:, 1]), pair[:, 1].fill_null(point[:, 0])


def is_pair(column: pl.Series) -> bool:
    """Both parts must have decimals, since "1,234" is one number."""
    if column.dtype != pl.String and column.dtype not in (pl.List(pl.Float64), pl.Array(pl.Float64, 2)):
        return False
    cells = column.drop_nulls()[:200]
    if column.dtype == pl.String and not cells.str.contains(r"[0-9][.,][0-9].*[0-9][.,][0-9]").any():
        return False
    north, east = split_pair(cells)
    return ((north % 1 != 0) & (east % 1 != 0)).sum() > 0.6 * len(cells)


def compass_degrees(cells: pl.Series) -> pl.Series:
    """From 23.55 S or 50°5'15"N."""
    parts = cells.str.extract_groups(_COMPASS).struct.unnest()
    size = _decimal(pl.col("degrees")) + sum(
        _decimal(pl.col(part)).fill_null(0) / per for part, per in (("minutes", 60), ("seconds", 3600))
    )
    is_negative = pl.coalesce("end", "side").str.contains("(?i)[-SW]")
    return parts.select(pl.when(is_negative).then(-size).otherwise(size).alias(cells.name)).to_series()


def _decimal(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(",", ".").cast(pl.Float64)


def to_degrees(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    """Latitude and longitude. NaN where the projection has no such point."""
    import pyproj

    try:
        transformer = pyproj.Transformer.from_crs(int(crs) if crs.isdecimal() else crs, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise LotwiseError(f"--crs cannot be {crs[:80]!r}. Give a code such as EPSG:27700.") from error
    lon, lat = transformer.transform(x, y)
    known = np.isfinite(lat) & np.isfinite(lon)
    return np.where(known, lat, np.nan), np.where(known, lon, np.nan)
