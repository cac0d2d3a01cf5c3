"""Latitude and longitude as points in space, which has no seam at the 180th meridian."""

import numpy as np

from lotwise.core.arrays import Floats

EARTH_RADIUS_KM = 6371.0088


def _directions(lat: Floats, lon: Floats) -> Floats:
    phi, lam = np.radians(lat), np.radians(lon)
    across = np.cos(phi)
    return np.column_stack([across * np.cos(lam), across * np.sin(lam), np.sin(phi)])


def local_axes(lat: Floats, lon: Floats) -> Floats:
    """Rows point east, north and up at the middle of the points."""
    x, y, z = np.median(_directions(lat, lon), axis=0)
    phi, lam = np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)
    east = np.array([-np.sin(lam), np.cos(lam), 0.0])
    up = _directions(np.degrees([phi]), np.degrees([lam]))[0]
    return np.array([east, np.cross(up, east), up])


def positions(lat: Floats, lon: Floats, axes: Floats) -> Floats:
    """Kilometres east, north and up from the middle. Distances are chords: 0.1% short at 1,000 km."""
    turned = sum(along[:, None] * axis for along, axis in zip(_directions(lat, lon).T, axes.T, strict=True))
    return EARTH_RADIUS_KM * (turned - np.array([0.0, 0.0, 1.0]))


def on_globe(lat: Floats, lon: Floats) -> Floats:
    """Kilometres from the centre of the earth."""
    return EARTH_RADIUS_KM * _directions(lat, lon)


def arc_of(chord: Floats) -> Floats:
    """The great-circle distance."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))


def chord_of(arc: float) -> float:
    return 2 * EARTH_RADIUS_KM * np.sin(min(arc / (2 * EARTH_RADIUS_KM), np.pi / 2))


def degrees(position: Floats, axes: Floats) -> Floats:
    """Latitude and longitude again. Longitude runs on past 180 degrees, so that a market has no seam."""
    turned = position / EARTH_RADIUS_KM + np.array([0.0, 0.0, 1.0])
    x, y, z = sum(along * axis[:, None] for along, axis in zip(turned.T, axes, strict=True))  # type: ignore[misc]
    middle = np.arctan2(axes[2, 1], axes[2, 0])
    lon = middle + (np.arctan2(y, x) - middle + np.pi) % (2 * np.pi) - np.pi
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), lon])).round(10)
