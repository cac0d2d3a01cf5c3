"""Steps that several verbs share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lotwise.core.files import PathLike, check_output, replacing
from lotwise.core.problems import act_on
from lotwise.core.settings import SalesSettings
from lotwise.data.reading.sources import input_files
from lotwise.data.writing import write_table
from lotwise.intake.review import Review, review_sales
from lotwise.intake.sales import Sales
from lotwise.valuation.valuer import Valuer, load


def reviewed(sales: Sales, settings: SalesSettings) -> Review:
    review = review_sales(sales, settings)
    act_on(review.problems)
    return review


def inputs(sources: object, settings: SalesSettings) -> list[Path]:
    places = [
        getattr(feature, feature.kind) for feature in settings.features.values() if feature.reads_places
    ]
    return input_files(sources, settings.parcels, settings.lookup, places)


def planned(out: PathLike | None, names: Sequence[str], sources: object) -> dict[str, Path]:
    """The files to write, each under its name without the extension. One is a report."""
    files = {} if out is None else {Path(name).stem: Path(out, name) for name in names}
    for path in files.values():
        check_output(path, *input_files(sources))
    if files:
        from lotwise.report.page import start_bundling

        start_bundling()
    return files


def opened(model: Valuer | PathLike) -> Valuer:
    return model if isinstance(model, Valuer) else load(model)


def write_page(page: str, path: PathLike) -> None:
    with replacing(path) as file:
        file.write(page.encode())


def write_tables(
    tables: dict[str, pl.DataFrame], folder: PathLike, map_format: str = "csv"
) -> dict[str, Path]:
    """Titles are lotwise's own, so they are safe as file names. A table with coordinates is a map."""
    paths = {}
    for title, table in tables.items():
        points = table["lat", "lon"] if {"lat", "lon"} <= set(table.columns) else None
        paths[title] = Path(folder, f"{title.replace(' ', '-')}.{'csv' if points is None else map_format}")
        write_table(table, paths[title], points)
    return paths
