"""`ratio-study`: auditing anyone's values against prices."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lotwise.api.steps import planned, write_page
from lotwise.core.errors import LotwiseError, counted
from lotwise.core.files import PathLike
from lotwise.core.problems import act_on
from lotwise.core.settings import RatioSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.parsing.text import labels
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.reading.table import reason_where
from lotwise.data.writing import write_table
from lotwise.intake.sales import selected
from lotwise.intake.typist import typist_of
from lotwise.ratio import chasing
from lotwise.ratio.statistics import sample_of
from lotwise.ratio.study import Study, study

MOST_STRATA = 5000


@dataclass(frozen=True)
class RatioStudy:
    study: Study
    excluded: pl.DataFrame
    """The rows that have no ratio, and those that trimming leaves out, each with its reason."""
    files: dict[str, Path]

    @property
    def overall(self) -> dict[str, float | None]:
        """Untrimmed."""
        return {measure: row["estimate"] for measure, row in self.study.overall().items()}

    @property
    def statistics(self) -> pl.DataFrame:
        return self.study.statistics

    @property
    def screens(self) -> pl.DataFrame:
        return pl.DataFrame(
            self.study.screens,
            {"screen": pl.String, "flagged": pl.Boolean, "finding": pl.String},
            orient="row",
        )


def ratio_study(file: Source, out: PathLike | None = None, **settings: Any) -> RatioStudy:
    """Study the ratios of the column `estimate` to the column `price`. `out` is a folder for the results."""
    chosen = checked(RatioSettings, settings)
    if bool(chosen.date) != bool(chosen.fixed_on):
        raise LotwiseError("The split-sample screen needs both --date and --fixed-on.")
    files = planned(out, ("statistics.csv", "screens.csv", "excluded.csv", "report.html"), file)
    table = selected(read_table(file, chosen.encoding), chosen.only, chosen)[0]
    typist = typist_of(table, chosen)
    named = {
        flag: table.column(name, f"--{flag}").name
        for flag in ("estimate", "price", "previous", "area", "date")
        if (name := getattr(chosen, flag))
    }
    if named["estimate"] == named["price"]:
        raise LotwiseError("--estimate and --price must be different columns.")
    rows = pl.DataFrame(
        {
            flag: typist.date(name) if flag == "date" else typist.number(name, True, flag != "area")
            for flag, name in named.items()
        }
    )
    act_on([*table.problems, *typist.problems])
    lacking = {f"no {name} above zero": ~(rows[name] > 0).fill_null(False) for name in ("estimate", "price")}
    reasons = pl.select(
        pl.coalesce(reason_where(lacks, reason) for reason, lacks in lacking.items())
    ).to_series()
    is_sale = reasons.is_null()
    sales = rows.filter(is_sale)
    if sales.is_empty():
        raise LotwiseError(
            f"No row of {table.name} has both {named['estimate']!r} and {named['price']!r} above zero."
        )
    strata = [
        labels(table.column(name, "--by").gather(typist.rows.filter(is_sale) - 1))
        for name in dict.fromkeys(chosen.by)
    ]
    for column in strata:
        if column.n_unique() > MOST_STRATA:
            raise LotwiseError(
                f"--by {column.name} has {counted(column.n_unique(), 'level')}, "
                f"past the limit of {MOST_STRATA:,}."
            )
    with using_cores(chosen.jobs):
        found = study(sales["estimate"].to_numpy(), sales["price"].to_numpy(), strata, chosen, chosen.level)
    found = replace(found, screens=found.screens + _further_screens(rows, is_sale, chosen))
    reasons = reasons.scatter(
        is_sale.arg_true().filter(found.is_trimmed), "an outlier, left out of the trimmed figures alone"
    )
    why = table.faults.clone().scatter(typist.rows - 1, reasons)
    cells = {flag: table.frame[named[flag]].cast(pl.String) for flag in ("estimate", "price")}
    excluded = pl.DataFrame({"reason": why, **cells}).with_row_index("row", 1).drop_nulls("reason")
    result = RatioStudy(found, excluded, files)
    if files:
        from lotwise.report.studies import ratio_page

        for name, frame in (
            ("statistics", result.statistics),
            ("screens", result.screens),
            ("excluded", excluded),
        ):
            write_table(frame, files[name])
        write_page(ratio_page(found, table, named, excluded), files["report"])
    return result


def _further_screens(rows: pl.DataFrame, is_sale: pl.Series, settings: RatioSettings) -> list[chasing.Sign]:
    """A row with an estimate and no price is an unsold property."""
    signs, sales = [], rows.filter(is_sale)
    unsold = rows.filter(pl.col("estimate") > 0, pl.col("price").fill_null(0) == 0)
    for name, screen in (("previous", chasing.value_change), ("area", chasing.unit_values)):
        if name in rows.columns:
            ratio = (pl.col("estimate") / pl.col(name)).filter(pl.col(name) > 0)
            signs += screen(*(np.ravel(each.select(ratio).to_numpy()) for each in (sales, unsold)))
    if settings.fixed_on:
        sides = (
            sales.filter(pl.col("date") <= settings.fixed_on),
            sales.filter(pl.col("date") > settings.fixed_on),
        )
        signs += chasing.split_sample(
            *(sample_of(side["estimate"].to_numpy(), side["price"].to_numpy()) for side in sides)
        )
    return signs
