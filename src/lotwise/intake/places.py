"""Locating a table's rows, and making the declared features from their tables of places."""

from typing import Any

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, counted
from lotwise.core.names import matching
from lotwise.core.problems import Problem
from lotwise.core.settings import FeatureSettings, ReadSettings
from lotwise.data.parsing.text import text
from lotwise.data.reading.geo import SHAPE_COLUMN, geo_library
from lotwise.data.reading.sources import read_table
from lotwise.data.reading.table import Table
from lotwise.features.derived import Feature
from lotwise.intake.kinds import kind_of
from lotwise.intake.naming import Finder
from lotwise.intake.recipe import Locator
from lotwise.intake.typist import Typist, are_degrees


def locate(typist: Typist, north: str, east: str, crs: str | None) -> tuple[Locator, pl.Series, pl.Series]:
    """Columns that hold degrees need no CRS, so one `--crs` can serve a mix of files."""
    axes = typist.axes(north, east)
    in_degrees = are_degrees(*axes)
    if not in_degrees and not crs:
        columns = f"{east!r} and {north!r}" if north != east else repr(north)
        message = (
            f"The coordinates in {columns} of {typist.name} are not degrees. Name their projection, "
            "as with --crs EPSG:27700, or add --ignore for them to value by place names."
        )
        typist.problems.append(Problem("stop", "no crs", message, north))
    locator = Locator(north, east, None if in_degrees else crs)
    return locator, *typist.coordinates(locator, axes)


def find_axes(table: Table, has_crs: bool) -> tuple[str, str] | None:
    finder = Finder(table, list(table.frame.columns))
    finder.coordinates(has_crs)
    return (finder.found["lat"], finder.found["lon"]) if "lat" in finder.found else None


def declared_feature(
    name: str, declared: FeatureSettings, columns: list[str], settings: ReadSettings, problems: list[Problem]
) -> Feature:
    """`columns` are those that a formula may use."""
    kind = declared.kind
    subject = getattr(declared, kind)
    if kind == "distance_to":
        return Feature(name, kind, points=np.array([subject], float))
    if kind in ("ratio", "log", "bands"):
        inputs = tuple(
            matching(each, columns) or each for each in (subject if kind == "ratio" else [subject])
        )
        return Feature(name, kind, inputs, np.unique(np.array(declared.edges or (), float)))

    table = read_table(subject, settings.encoding)
    typist = Typist(table.frame, pl.int_range(1, table.frame.height + 1, eager=True), table.name, settings)
    rows, parts = _polygons(table, name) if kind == "polygon" else _points(table, name, typist)
    if skipped := table.frame.height - len(rows):
        message = f"Feature {name!r} skips {counted(skipped, 'row')} of {table.name} without a usable place."
        typist.problems.append(Problem("warning", "places", message, name))
    if declared.take:
        column = table.column(declared.take, f"Feature {name!r}")
        if kind_of(column) == "number":
            parts["taken_numbers"] = typist.number(column.name, is_needed=True).gather(rows).to_numpy()
        else:
            parts["taken_text"] = tuple(text(column).gather(rows).fill_null(""))
    problems += [*table.problems, *typist.problems]
    return Feature(name, kind, settings=np.array([declared.within_km or 0.0]), take=declared.take, **parts)


def _points(table: Table, name: str, typist: Typist) -> tuple[pl.Series, dict[str, Any]]:
    axes = find_axes(table, bool(typist.settings.crs))
    if axes:
        _, lat, lon = locate(typist, *axes, typist.settings.crs)
        places = (
            pl.DataFrame({"lat": lat, "lon": lon})
            .with_row_index()
            .filter(table.faults.is_null())
            .drop_nulls()
        )
        if places.height:
            return places["index"], {"points": places["lat", "lon"].to_numpy()}
    causes = " ".join(problem.message for problem in typist.problems) or "Call its columns lat and lon."
    raise LotwiseError(f"Feature {name!r} finds no coordinates in {table.name}. {causes}")


def _polygons(table: Table, name: str) -> tuple[pl.Series, dict[str, Any]]:
    if f"{SHAPE_COLUMN}_lat" in table.frame.columns:
        shapely = geo_library("shapely")
        shapes = shapely.from_wkb(table.frame[SHAPE_COLUMN].to_list())
        sizes = np.nan_to_num(shapely.area(shapes))
        rows = np.argsort(sizes, kind="stable")[(sizes == 0).sum() :]
        if len(rows):
            return pl.Series(rows), {"shapes": tuple(shapely.to_wkb(shapes[rows], hex=True))}
    raise LotwiseError(
        f"Feature {name!r} finds no polygons in {table.name}. Give a GeoJSON file, a GeoPackage, "
        "or a shapefile with its .prj file."
    )
