"""Screens that judge a row by its own cells, against the run of the others."""

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags
from lotwise.core.roles import Roles
from lotwise.numerics import sphere
from lotwise.numerics.nearest import point_tree

Findings = dict[str, Flags]
"""Reason to rows."""

TOKEN_FACTOR = 100.0
STRAY_GAP_DAYS = 2 * 365
STRAY_SHARE = 0.02
FAR_KM = 100.0
TOWN_KM = 25.0
TOWN_SPOTS = 10


def unusable(sales: pl.DataFrame, roles: Roles) -> Findings:
    price = sales[roles.price]
    faults = {"no price": price.is_null(), "a price of zero or less": (price <= 0).fill_null(False)}
    if roles.lat:
        faults["no usable coordinates"] = sales[roles.lat].is_null()
    if roles.date:
        faults["no date"] = sales[roles.date].is_null()
    return {reason: rows.to_numpy() for reason, rows in faults.items()}


def impossible_prices(sales: pl.DataFrame, roles: Roles) -> Findings:
    """Each different price counts once, since a token price may be the commonest."""
    price = sales[roles.price].to_numpy()
    low, middle, high = np.quantile(np.unique(price), [0.1, 0.5, 0.9], method="nearest")
    return {
        "a token price": price < min(middle / TOKEN_FACTOR, low / 10),
        "an impossibly high price": price > max(2 * middle * TOKEN_FACTOR, high * 20),
    }


def stray_dates(sales: pl.DataFrame, roles: Roles) -> Findings:
    """A few dates beyond a long gap are slips or placeholders. One in the future would date every value."""
    if not roles.date or sales.height < 10:
        return {}
    days = sales[roles.date].to_physical().to_numpy()
    known = np.sort(days)
    few = max(1, int(STRAY_SHARE * len(known)))
    gaps = np.flatnonzero(np.diff(known) > STRAY_GAP_DAYS)
    first = known[gaps[gaps < few] + 1].max(initial=known[0])
    last = known[gaps[gaps >= len(known) - 1 - few]].min(initial=known[-1])
    return {"a date far from all the others": (days < first) | (days > last)}


def stray_coordinates(sales: pl.DataFrame, roles: Roles) -> Findings:
    """Far from the market, unless many different spots there make it a town of its own."""
    if not roles.coordinates:
        return {}
    lat, lon = (sales[name].to_numpy() for name in roles.coordinates)
    points = sphere.on_globe(lat, lon)
    centre = np.median(points, axis=0)
    km = np.linalg.norm(points - centre, axis=1)
    reach = np.quantile(km, 0.7)
    far = km > max(FAR_KM, 10 * reach)
    km_if_swapped = np.linalg.norm(sphere.on_globe(lon[far], lat[far]) - centre, axis=1)
    swapped = far & (np.abs(lon) <= 90)
    swapped[far] &= km_if_swapped < np.minimum(max(TOWN_KM, 4 * reach), km[far] / 5)
    if (far := far & ~swapped).any():
        spots = point_tree(np.unique(points[far], axis=0))
        far[far] = spots.query(points[far], [TOWN_SPOTS])[0][:, 0] > TOWN_KM
    return {"latitude and longitude swapped": swapped, "coordinates far from the market": far}
