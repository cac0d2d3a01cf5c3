"""GeoPackage, GeoJSON and shapefiles. A shape stands at a point inside it."""

import warnings
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.extras import optional
from lotwise.data.coordinates import to_degrees
from lotwise.data.reading.limits import check_shape

DRIVERS = ("GPKG", "GeoJSON", "GeoJSONSeq", "ESRI Shapefile")
"""GDAL opens many more, some of which only point to other files and hosts."""
SHAPE_COLUMN = "geometry"


def geo_library(name: str) -> Any:
    return optional(name, "geo", "Reading shapes")


def read_shapes(path: Path, layer: str | None) -> pl.DataFrame:
    """The attributes, the shapes as WKB, and their points. Both are in degrees if the file names its CRS."""
    pyogrio, shapely = geo_library("pyogrio"), geo_library("shapely")
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = [title for title, kind in pyogrio.list_layers(path) if kind]
            if layer is None and len(layers) > 1:
                raise LotwiseError(
                    f"{path} has the layers {quoted(layers)}. Choose one, as '{path}#{layers[0]}'."
                )
            layer = layer or (layers[0] if layers else None)
            info = pyogrio.read_info(path, layer=layer)
            if info["driver"] not in DRIVERS:
                raise LotwiseError(f"{path} is not a GeoPackage, GeoJSON file or shapefile.")
            check_shape(info["features"], len(info["fields"]), path.name)
            meta, _, wkb, fields = pyogrio.raw.read(path, layer=layer, force_2d=True, datetime_as_string=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise LotwiseError(f"Cannot read {path}: {error}") from error
    columns = {
        str(name): pl.Series(cells.tolist(), strict=False)
        if cells.dtype == object
        else pl.Series(cells, nan_to_null=True)
        for name, cells in zip(meta["fields"], fields, strict=True)
    }
    if wkb is not None:
        shapes = shapely.from_wkb(wkb, on_invalid="fix")
        if meta["crs"]:
            shapes = shapely.transform(
                shapes, lambda x, y: to_degrees(x, y, meta["crs"])[::-1], interleaved=False
            )
        x, y = shapely.bounds(shapely.point_on_surface(shapes))[:, :2].T
        for axis, cells in zip(("lon", "lat") if meta["crs"] else ("x", "y"), (x, y), strict=True):
            columns[f"{SHAPE_COLUMN}_{axis}"] = pl.Series(cells, nan_to_null=True)
        columns[SHAPE_COLUMN] = pl.Series(shapely.to_wkb(shapes).tolist(), dtype=pl.Binary)
    return pl.DataFrame(columns)
