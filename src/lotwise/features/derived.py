"""Columns that are worked out from others, and from places. The model keeps all that they need."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from lotwise.core.arrays import Floats
from lotwise.core.threads import cores
from lotwise.data.columns import finite, positions_among
from lotwise.data.reading.geo import geo_library
from lotwise.numerics import sphere


def _nothing() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str
    inputs: tuple[str, ...] = ()
    """Columns. A feature without any is worked out from the coordinates."""
    settings: Floats = field(default_factory=_nothing)
    """The edges of bands, or a radius."""
    points: Floats = field(default_factory=_nothing)
    """Latitude and longitude of each place."""
    shapes: tuple[str, ...] = ()
    """Polygons as WKB in hex, smallest first."""
    take: str | None = None
    taken_numbers: Floats = field(default_factory=_nothing)
    taken_text: tuple[str, ...] = ()
    """The attribute of each place or polygon."""

    @property
    def is_text(self) -> bool:
        return self.kind in ("bands", "last_part") or bool(self.taken_text)

    def column(self, frame: pl.DataFrame, coordinates: tuple[str, ...]) -> pl.Series:
        """Null where an input is blank, or the result is not finite."""
        if self.inputs:
            cells = frame.select(
                _FORMULAS[self.kind](self, *(frame[name] for name in self.inputs))
            ).to_series()
        else:
            lat, lon = (frame[name] for name in coordinates)
            known = lat.is_not_null()
            found = _LOOK_UPS[self.kind](self, lat.filter(known).to_numpy(), lon.filter(known).to_numpy())
            cells = found.gather(positions_among(known))
        return (cells if self.is_text else finite(cells)).alias(self.name)

    def taken(self, rows: pl.Series) -> pl.Series:
        cells = (
            pl.Series(self.taken_text).replace("", None) if self.taken_text else pl.Series(self.taken_numbers)
        )
        return cells.gather(rows)

    @cached_property
    def point_tree(self) -> KDTree:
        return KDTree(sphere.on_globe(*self.points.T))

    @cached_property
    def shape_tree(self) -> Any:
        shapely = geo_library("shapely")
        return shapely.STRtree(shapely.from_wkb(self.shapes))


def _band(feature: Feature, column: pl.Series) -> pl.Series:
    edges = [f"{edge:.12g}" for edge in feature.settings]
    labels = [f"under {edges[0]}", *(f"from {edge}" for edge in edges)]
    band = pl.Series(np.searchsorted(feature.settings, column.to_numpy(), "right"))
    return pl.Series(labels).gather(band.set(column.is_null(), None))


def _nearest(feature: Feature, lat: Floats, lon: Floats) -> pl.Series:
    chords, places = feature.point_tree.query(sphere.on_globe(lat, lon), workers=cores())
    takes = feature.taken_text or len(feature.taken_numbers)
    return feature.taken(pl.Series(places)) if takes else pl.Series(sphere.arc_of(chords))


def _count(feature: Feature, lat: Floats, lon: Floats) -> pl.Series:
    radius = sphere.chord_of(feature.settings[0])
    counts = feature.point_tree.query_ball_point(
        sphere.on_globe(lat, lon), radius, workers=cores(), return_length=True
    )
    return pl.Series(counts, dtype=pl.Float64)


def _polygon(feature: Feature, lat: Floats, lon: Floats) -> pl.Series:
    """Where polygons overlap, the smallest counts."""
    points = geo_library("shapely").points(np.where(lon > 180, lon - 360, lon), lat)
    homes, shapes = feature.shape_tree.query(points, predicate="intersects")
    smallest = np.full(len(lat), len(feature.shapes))
    np.minimum.at(smallest, homes, shapes)
    return feature.taken(pl.Series(smallest).replace(len(feature.shapes), None))


_FORMULAS: dict[str, Callable[..., pl.Series]] = {
    "ratio": lambda _, above, below: above / below,
    "log": lambda _, column: column.log(),
    "bands": _band,
    "last_part": lambda _, column: column.str.extract(r"([^,]*[^,\s])[,\s]*$").str.strip_chars(),
}
_LOOK_UPS = {"distance_to": _nearest, "nearest": _nearest, "count": _count, "polygon": _polygon}


def needed(features: tuple[Feature, ...], names: set[str]) -> tuple[Feature, ...]:
    """The features among these columns, and those that they are made from, in order."""
    wanted, kept = set(names), []
    for feature in reversed(features):
        if feature.name in wanted:
            wanted |= set(feature.inputs)
            kept.append(feature)
    return tuple(reversed(kept))
