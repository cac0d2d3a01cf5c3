"""Steps that several verbs share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lotwise.core.files import PathLike, check_output
from lotwise.core.problems import act_on
from lotwise.core.settings import SalesSettings
from lotwise.data.reading.sources import input_files
from lotwise.data.writing import write_table
from lotwise.intake.review import Review, review_sales
from lotwise.intake.sales import Sales


def reviewed(sales: Sales, settings: SalesSettings) -> Review:
    review = review_sales(sales, settings)
    act_on(review.problems)
    return review


def inputs(sources: object, settings: SalesSettings) -> list[Path]:
    places = [
        getattr(feature, feature.kind) for feature in settings.features.values() if feature.reads_places
    ]
    return input_files(sources, settings.parcels, settings.lookup, places)


def planned(
    out: PathLike | None, names: Sequence[str], sources: object, settings: SalesSettings
) -> dict[str, Path]:
    """The files to write, each under its name without the extension. One is a report."""
    files = {} if out is None else {Path(name).stem: Path(out, name) for name in names}
    for path in files.values():
        check_output(path, *inputs(sources, settings))
    if files:
        from lotwise.report.page import start_bundling

        start_bundling()
    return files


def write_tables(tables: dict[str, pl.DataFrame], folder: PathLike) -> dict[str, Path]:
    """Titles are lotwise's own, so they are safe as file names."""
    paths = {title: Path(folder, title.replace(" ", "-") + ".csv") for title in tables}
    for title, path in paths.items():
        write_table(tables[title], path)
    return paths
