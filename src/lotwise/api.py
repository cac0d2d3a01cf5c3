"""The public verbs. Each setting is a keyword named like its flag: `as_of` for `--as-of`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.backtest.splits import default_split
from lotwise.backtest.table import SCHEMA, Backtest, run_backtest
from lotwise.core import progress
from lotwise.core.errors import LotwiseError, TooFewSalesError
from lotwise.core.files import PathLike, check_output, replacing
from lotwise.core.settings import AppraiseSettings, FitSettings, checked
from lotwise.data.columns import typed_properties
from lotwise.data.leaks import without_leaks
from lotwise.data.reading import Source, read_table
from lotwise.data.sales import check_sales
from lotwise.data.simulator import SimulateSettings, Simulation, simulate_market
from lotwise.data.writing import check_format, write_table
from lotwise.ratio.accuracy import accuracy
from lotwise.valuation.fitting import fit_valuer
from lotwise.valuation.valuer import Valuer, load, refuse_as_of_without_dates

__all__ = ["Appraisal", "Valuer", "appraise", "demo", "fit", "load", "simulate", "value"]

AMES = Path(__file__).parent / "data" / "ames" / "ames.parquet"
APPRAISAL_FILES = {
    "values": "values.csv",
    "model": "model.lotwise",
    "backtest": "backtest.csv",
    "excluded": "excluded.csv",
    "report": "report.html",
}


@dataclass(frozen=True)
class Appraisal:
    valuer: Valuer
    values: pl.DataFrame
    backtest: pl.DataFrame
    """A row for each held-out sale. Empty if the sales were too few to hold any out."""
    files: dict[str, Path]

    @property
    def accuracy(self) -> dict[str, Any] | None:
        """On the back-test."""
        return self.backtest.select(accuracy()).row(0, named=True) if self.backtest["value"].count() else None


def fit(sales: Source, out: PathLike | None = None, **settings: Any) -> Valuer:
    """Fit a model to a path, or a polars or pandas frame. With `out`, also save it."""
    chosen = checked(FitSettings, settings)
    if out is not None:
        check_output(out, sales)
    valuer = fit_valuer(check_sales(read_table(sales), chosen), chosen)
    if out is not None:
        valuer.save(out)
    return valuer


def value(
    model: Valuer | PathLike, properties: Source, out: PathLike | None = None, **settings: Any
) -> pl.DataFrame:
    """Value properties with a model or a model file. With `out`, also write the values."""
    if out is not None:
        check_format(out)
        check_output(out, model, properties)
    with progress.stage("Valuing", 0.0, 1.0):
        values = (model if isinstance(model, Valuer) else load(model)).value(properties, **settings)
    if out is not None:
        write_table(values, out)
    return values


def appraise(
    sales: Source, properties: Source | None = None, out: PathLike | None = None, **settings: Any
) -> Appraisal:
    """Back-test, fit, and value every property at one date. With `out`, write it all to that folder."""
    chosen = checked(AppraiseSettings, settings)
    files = {} if out is None else {kind: Path(out, name) for kind, name in APPRAISAL_FILES.items()}
    for path in files.values():
        check_output(path, sales, properties)
    sold = check_sales(read_table(sales), chosen)
    refuse_as_of_without_dates(sold.roles, chosen.as_of)
    roll, roll_name = sold.frame, sold.name
    if properties is not None:
        table = read_table(properties)
        roll = typed_properties(table, without_leaks(sold.frame, sold.roles), with_dates=False)
        roll_name = table.name

    with progress.stage("All sales", 0.0, 0.45):
        valuer = fit_valuer(sold, chosen)
    with progress.stage("Valuing", 0.45, 0.55):
        at_one_date = chosen.model_copy(update={"as_of": chosen.as_of or valuer.last_sale})
        values = valuer.value_checked(roll, at_one_date, roll_name)
    backtest: Backtest | None
    with progress.stage("Back-test", 0.55, 0.9):
        try:
            backtest = run_backtest(sold, default_split(sold, chosen.seed), chosen)
        except TooFewSalesError:
            backtest = None
    appraisal = Appraisal(valuer, values, backtest.table if backtest else SCHEMA.to_frame(), files)

    if files:
        from lotwise.report.page import appraisal_page

        valuer.save(files["model"])
        write_table(values, files["values"])
        write_table(appraisal.backtest, files["backtest"])
        write_table(valuer.provenance.exclusions(), files["excluded"])
        with progress.stage("Writing the report", 0.9, 1.0), replacing(files["report"]) as file:
            file.write(appraisal_page(valuer, sold.frame, roll, values, backtest, chosen).encode())
    return appraisal


def demo(out: PathLike | None = None, **settings: Any) -> Appraisal:
    """Appraise the bundled sales of Ames, Iowa (De Cock 2011)."""
    return appraise(AMES, out=out, **settings)


def simulate(
    rows: int | None = None,
    municipalities: int | None = None,
    out: PathLike | None = None,
    truth: PathLike | None = None,
    **settings: Any,
) -> Simulation:
    """Make up a market. `out` gets its sales, and `truth` their true values."""
    chosen = checked(SimulateSettings, settings | {"rows": rows, "municipalities": municipalities})
    if out is not None and truth is not None and Path(out).resolve() == Path(truth).resolve():
        raise LotwiseError("--out and --truth must be different files.")
    for path in (out, truth):
        if path is not None:
            check_format(path)
    simulation = simulate_market(chosen)
    for frame, path in zip(simulation, (out, truth), strict=True):
        if path is not None:
            write_table(frame, path)
    return simulation
