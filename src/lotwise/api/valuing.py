"""The verbs that make and use a model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import inputs, opened, planned, reviewed, write_page
from lotwise.backtest.splits import default_split
from lotwise.backtest.table import IS_SOUND, SCHEMA, Backtest, Window
from lotwise.core import progress
from lotwise.core.errors import DeclinedError, TooFewSalesError
from lotwise.core.files import PathLike, check_output
from lotwise.core.roles import Roles
from lotwise.core.settings import AppraiseSettings, FitSettings, ValueSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.reading.sources import Source, input_files, read_table
from lotwise.data.writing import check_format, write_table
from lotwise.intake.properties import Roll, roll_for_appraisal
from lotwise.intake.sales import examine, holds_the_attributes
from lotwise.models.registry import check_params
from lotwise.ratio.accuracy import accuracy
from lotwise.valuation.fitting import fit_valuer
from lotwise.valuation.valuer import Valuer, refuse_as_of_without_dates

AMES = Path(__file__).parents[1] / "data" / "ames" / "ames.parquet"
APPRAISAL_FILES = ("values.{format}", "model.lotwise", "backtest.csv", "excluded.csv", "report.html")


@dataclass(frozen=True)
class Appraisal:
    valuer: Valuer
    values: pl.DataFrame
    backtest: pl.DataFrame
    """A row for each held-out sale. Empty if the sales were too few to hold any out."""
    excluded: pl.DataFrame
    files: dict[str, Path]

    @property
    def accuracy(self) -> dict[str, Any] | None:
        """On the back-test's sound records. No sale is dropped for a price that the model finds odd."""
        return _accuracy(self.backtest.filter(IS_SOUND))

    @property
    def unscreened_accuracy(self) -> dict[str, Any] | None:
        """On every held-out row that has a price."""
        return _accuracy(self.backtest)


def fit(sales: Source, out: PathLike | None = None, **settings: Any) -> Valuer:
    """Fit a model to files, or a polars or pandas frame. With `out`, also save it."""
    chosen = checked(FitSettings, settings)
    check_params([chosen.model], chosen.param)
    if out is not None:
        check_output(out, *inputs(sales, chosen))
    with using_cores(chosen.jobs):
        valuer = fit_valuer(reviewed(examine(read_table(sales, chosen.encoding), chosen), chosen), chosen)
    if out is not None:
        valuer.save(out)
    return valuer


def value(
    model: Valuer | PathLike, properties: Source, out: PathLike | None = None, **settings: Any
) -> pl.DataFrame:
    """Value properties with a model or a model file. With `out`, also write the values."""
    chosen = checked(ValueSettings, settings)
    if out is not None:
        check_format(out)
        check_output(out, model, *input_files(properties))
    with progress.stage("Valuing", 0.0, 1.0):
        valuer = opened(model)
        roll = valuer.read(properties, chosen)
        if out is not None:
            check_format(out, len(roll.labels), bool(valuer.roles.coordinates))
        values = valuer.value_roll(roll, chosen)
    if out is not None:
        write_table(values, out, _points(roll, valuer.roles))
    return values


def appraise(
    sales: Source, properties: Source | None = None, out: PathLike | None = None, **settings: Any
) -> Appraisal:
    """Back-test, fit, and value every property at one date. With `out`, write it all to that folder."""
    chosen = checked(AppraiseSettings, settings)
    check_params([chosen.model], chosen.param)
    names = [name.format(format=chosen.format) for name in APPRAISAL_FILES]
    files = planned(out, names, [sales, properties], chosen)
    with using_cores(chosen.jobs):
        table = read_table(sales, chosen.encoding)
        parcels, to_value = (
            None if s is None else read_table(s, chosen.encoding) for s in (chosen.parcels, properties)
        )
        if parcels is None and to_value is not None and holds_the_attributes(to_value, table, chosen):
            parcels = to_value
        review = reviewed(examine(table, chosen, parcels), chosen)
    refuse_as_of_without_dates(review.roles, chosen.as_of)
    roll = roll_for_appraisal(review.sales, review.roles, to_value or parcels, chosen)
    if files:
        check_format(files["values"], len(roll.labels), bool(review.roles.coordinates))

    with progress.stage("All sales", 0.0, 0.45):
        valuer = fit_valuer(review, chosen)
    with progress.stage("Valuing", 0.45, 0.55):
        values = valuer.value_roll(
            roll, chosen.model_copy(update={"as_of": chosen.as_of or valuer.last_sale})
        )
    backtest: Backtest | None
    with progress.stage("Back-test", 0.55, 0.9), using_cores(chosen.jobs):
        try:
            split = default_split(review.sales, chosen.seed)
            window = Window(
                review, split, chosen, review.sales.frame[by] if (by := review.roles.segment) else None
            )
            earlier = fit_valuer(window.training, chosen)
            backtest = Backtest(split, earlier.provenance.rows_kept, window.tested(earlier, chosen))
        except (TooFewSalesError, DeclinedError):
            backtest = None
    appraisal = Appraisal(
        valuer, values, backtest.table if backtest else SCHEMA.to_frame(), review.sheet(), files
    )

    if files:
        from lotwise.report.appraisal import appraisal_page

        valuer.save(files["model"])
        write_table(values, files["values"], _points(roll, valuer.roles))
        write_table(appraisal.backtest, files["backtest"])
        write_table(appraisal.excluded, files["excluded"])
        with progress.stage("Writing the report", 0.9, 1.0):
            write_page(appraisal_page(valuer, review.sales, roll, values, backtest, chosen), files["report"])
    return appraisal


def demo(out: PathLike | None = None, **settings: Any) -> Appraisal:
    """Appraise the bundled sales of Ames, Iowa (De Cock 2011)."""
    return appraise(AMES, out=out, **settings)


def _points(roll: Roll, roles: Roles) -> pl.DataFrame | None:
    return roll.spread(roll.frame.select(roles.coordinates)) if roles.coordinates else None


def _accuracy(backtest: pl.DataFrame) -> dict[str, Any] | None:
    return backtest.select(accuracy()).row(0, named=True) if backtest["value"].count() else None
