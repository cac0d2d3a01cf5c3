"""`appraise`: checking, back-testing, fitting, valuing and reporting in one go."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import inputs, planned, reviewed, write_page
from lotwise.backtest.evidence import Evidence, gather_evidence
from lotwise.backtest.review import review_sheets
from lotwise.backtest.splits import default_split
from lotwise.backtest.table import IS_SOUND, SCHEMA, Backtest, Window
from lotwise.core import progress
from lotwise.core.errors import DeclinedError, LotwiseError, TooFewSalesError
from lotwise.core.files import PathLike
from lotwise.core.names import matching
from lotwise.core.problems import act_on
from lotwise.core.settings import AppraiseSettings, checked
from lotwise.data.columns import positions_among
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.reading.table import Table
from lotwise.data.writing import check_format, write_table, write_workbook
from lotwise.intake.properties import roll_for_appraisal
from lotwise.intake.review import Review
from lotwise.intake.sales import examine, holds_the_attributes
from lotwise.intake.typist import typist_of
from lotwise.models.registry import check_params
from lotwise.ratio.accuracy import accuracy
from lotwise.ratio.standards import ranges_for
from lotwise.run.tasks import running
from lotwise.valuation.fitting import fit_valuer
from lotwise.valuation.valuer import Valuer, refuse_as_of_without_dates

AMES = Path(__file__).parents[1] / "data" / "ames" / "ames.parquet"
FILES = ("values.{format}", "model.lotwise", "backtest.csv", "excluded.csv", "workbook.xlsx", "report.html")


@dataclass(frozen=True)
class Appraisal:
    valuer: Valuer
    values: pl.DataFrame
    backtest: pl.DataFrame
    """A row for each held-out sale. Empty if the sales were too few to hold any out."""
    excluded: pl.DataFrame
    evidence: Evidence | None
    """The ratio study and the other tables of the back-test."""
    sheets: dict[str, pl.DataFrame]
    """The workbook's lists for review, by title."""
    files: dict[str, Path]

    @property
    def accuracy(self) -> dict[str, Any] | None:
        """On the back-test's sound records. No sale is dropped for a price that the model finds odd."""
        return _accuracy(self.backtest.filter(IS_SOUND))

    @property
    def unscreened_accuracy(self) -> dict[str, Any] | None:
        """On every held-out row that has a price."""
        return _accuracy(self.backtest)


def appraise(
    sales: Source, properties: Source | None = None, out: PathLike | None = None, **settings: Any
) -> Appraisal:
    """Back-test, fit, and value every property at one date. With `out`, write it all to that folder."""
    chosen = checked(AppraiseSettings, settings)
    check_params([chosen.model], chosen.param)
    ranges_for(chosen.edition, chosen.property_class)
    files = planned(
        out, [name.format(format=chosen.format) for name in FILES], inputs([sales, properties], chosen)
    )
    with running(chosen):
        table = read_table(sales, chosen.encoding)
        parcels, to_value = (
            None if s is None else read_table(s, chosen.encoding) for s in (chosen.parcels, properties)
        )
        if parcels is None and to_value is not None and holds_the_attributes(to_value, table, chosen):
            parcels = to_value
        lookups = [read_table(each, chosen.encoding) for each in chosen.lookup]
        fitting = _without_side_columns(chosen, [table, *filter(None, [parcels]), *lookups])
        review = reviewed(examine(table, fitting, parcels), fitting)
        refuse_as_of_without_dates(review.roles, chosen.as_of)
        roll = roll_for_appraisal(review.sales, review.roles, to_value or parcels, chosen)
        roll_table = to_value or parcels or review.sales.table
        side, groups = (
            _side_columns(roll_table, chosen),
            [review.sales.cells(name, "--group") for name in chosen.group],
        )
        if files:
            check_format(files["values"], len(roll.labels), bool(review.roles.coordinates))
        with progress.stage("All sales", 0.0, 0.45):
            valuer = fit_valuer(review, fitting)
        with progress.stage("Valuing", 0.45, 0.55):
            values = valuer.value_roll(
                roll, chosen.model_copy(update={"as_of": chosen.as_of or valuer.last_sale})
            )
        with progress.stage("Back-test", 0.55, 0.9):
            backtest = _backtest(review, fitting)
            evidence = gather_evidence(valuer, review.sales, backtest, groups, chosen)
        sheets = review_sheets(valuer, values, side, chosen)
        tested = backtest.table if backtest else SCHEMA.to_frame()
        appraisal = Appraisal(valuer, values, tested, review.sheet(), evidence, sheets, files)
        if files:
            from lotwise.report.appraisal import appraisal_page
            from lotwise.report.workbook import workbook_sheets

            with progress.stage("Writing", 0.9, 1.0):
                valuer.save(files["model"])
                write_table(values, files["values"], roll.points(valuer.roles))
                write_table(tested, files["backtest"])
                write_table(appraisal.excluded, files["excluded"])
                read = [("sales", table), ("parcels", parcels), ("properties", to_value)]
                read += [(f"look-up {at}", each) for at, each in enumerate(lookups, 1)]
                hashes = {f"the {role}, {each.name}": each.sha256 for role, each in read if each}
                write_workbook(
                    workbook_sheets(values, appraisal.excluded, sheets, evidence, hashes, chosen),
                    files["workbook"],
                )
                write_page(
                    appraisal_page(valuer, roll, values, evidence, sheets, hashes, chosen), files["report"]
                )
    return appraisal


def demo(out: PathLike | None = None, **settings: Any) -> Appraisal:
    """Appraise the bundled sales of Ames, Iowa (De Cock 2011)."""
    return appraise(AMES, out=out, **settings)


def _without_side_columns(settings: AppraiseSettings, tables: list[Table]) -> AppraiseSettings:
    """Groups, last year's values and loans are reported on, and must never shape a value."""
    named = [*settings.group, *filter(None, (settings.previous, settings.loan))]
    found = {column for table in tables for name in named if (column := matching(name, table.frame.columns))}
    for name, feature in settings.features.items():
        if any(
            matching(used, list(found))
            for used in (*(feature.ratio or ()), feature.log, feature.bands)
            if used
        ):
            raise LotwiseError(
                f"Feature {name!r} is made from a column of --group, --previous or --loan, "
                "which no model may use."
            )
    return settings.model_copy(update={"ignore": (*settings.ignore, *sorted(found))})


def _side_columns(table: Table, settings: AppraiseSettings) -> pl.DataFrame:
    typist = typist_of(table, settings.model_copy(update={"rescale": ()}))
    named = {
        flag: table.column(name, f"--{flag}").name
        for flag in ("previous", "loan")
        if (name := getattr(settings, flag))
    }
    rows = positions_among(table.faults.is_null())
    columns = {flag: typist.number(name, True, is_money=True).gather(rows) for flag, name in named.items()}
    act_on(typist.problems)
    return pl.DataFrame(columns)


def _backtest(review: Review, settings: AppraiseSettings) -> Backtest | None:
    try:
        split = default_split(review.sales, settings.seed)
        window = Window(
            review, split, settings, review.sales.frame[by] if (by := review.roles.segment) else None
        )
        earlier = fit_valuer(window.training, settings)
        return Backtest(
            split,
            earlier.provenance.rows_kept,
            window.tested(earlier, settings),
            window.fitted(earlier, 1500),
        )
    except (TooFewSalesError, DeclinedError):
        return None


def _accuracy(backtest: pl.DataFrame) -> dict[str, Any] | None:
    return backtest.select(accuracy()).row(0, named=True) if backtest["value"].count() else None
