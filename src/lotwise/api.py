"""The public verbs. Each setting is a keyword named like its flag: `as_of` for `--as-of`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.backtest.splits import default_split
from lotwise.backtest.table import IS_SOUND, SCHEMA, Backtest, run_backtest
from lotwise.core import progress
from lotwise.core.errors import LotwiseError, TooFewSalesError
from lotwise.core.files import PathLike, check_output, replacing
from lotwise.core.problems import Problem, act_on
from lotwise.core.roles import Roles
from lotwise.core.settings import AppraiseSettings, FitSettings, SalesSettings, ValueSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.reading.sources import Source, input_files, read_table
from lotwise.data.simulator import SimulateSettings, Simulation, simulate_market
from lotwise.data.writing import check_format, write_table
from lotwise.intake.properties import Roll, roll_for_appraisal
from lotwise.intake.review import Review, review_sales
from lotwise.intake.sales import Sales, examine, holds_the_attributes
from lotwise.ratio.accuracy import accuracy
from lotwise.valuation.fitting import fit_valuer
from lotwise.valuation.valuer import Valuer, load, refuse_as_of_without_dates

__all__ = ["Appraisal", "Check", "Valuer", "appraise", "check", "demo", "fit", "load", "simulate", "value"]

AMES = Path(__file__).parent / "data" / "ames" / "ames.parquet"
APPRAISAL_FILES = ("values.{format}", "model.lotwise", "backtest.csv", "excluded.csv", "report.html")
CHECK_FILES = ("profile.html", "excluded.csv", "suspects.csv")


@dataclass(frozen=True)
class Check:
    roles: dict[str, str]
    columns: Roles
    """The attributes by kind, and what is ignored."""
    rows_read: int
    rows_kept: int
    problems: tuple[Problem, ...]
    excluded: pl.DataFrame
    suspects: pl.DataFrame
    """Rows that are kept, but that a screen which is off would set aside."""
    files: dict[str, Path]

    @property
    def ignored(self) -> dict[str, str]:
        return self.columns.ignored

    @property
    def can_fit(self) -> bool:
        return all(problem.level != "stop" for problem in self.problems)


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


def check(sales: Source, out: PathLike | None = None, **settings: Any) -> Check:
    """Read and screen sales as `fit` would, and list every problem. With `out`, write a profile there."""
    chosen = checked(FitSettings, settings)
    files = _planned(out, CHECK_FILES, sales, chosen)
    with using_cores(chosen.jobs):
        with progress.stage("Reading", 0.0, 0.5):
            sold = examine(read_table(sales, chosen.encoding), chosen)
        with progress.stage("Screening", 0.5, 0.9):
            review = review_sales(sold, chosen, with_suspects=True)
    found = Check(
        sold.recipe.named_roles(review.roles),
        review.roles,
        sold.table.frame.height,
        len(review.screened.kept),
        review.problems,
        review.sheet(),
        review.sheet(are_excluded=False),
        files,
    )
    if files:
        from lotwise.report.profile import profile_page

        write_table(found.excluded, files["excluded"])
        write_table(found.suspects, files["suspects"])
        with progress.stage("Writing the profile", 0.9, 1.0), replacing(files["profile"]) as file:
            file.write(profile_page(review).encode())
    return found


def fit(sales: Source, out: PathLike | None = None, **settings: Any) -> Valuer:
    """Fit a model to files, or a polars or pandas frame. With `out`, also save it."""
    chosen = checked(FitSettings, settings)
    if out is not None:
        check_output(out, *_inputs(sales, chosen))
    with using_cores(chosen.jobs):
        valuer = fit_valuer(_fit_to_use(examine(read_table(sales, chosen.encoding), chosen), chosen), chosen)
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
        valuer = model if isinstance(model, Valuer) else load(model)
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
    names = [name.format(format=chosen.format) for name in APPRAISAL_FILES]
    files = _planned(out, names, [sales, properties], chosen)
    with using_cores(chosen.jobs):
        table = read_table(sales, chosen.encoding)
        parcels, to_value = (
            None if s is None else read_table(s, chosen.encoding) for s in (chosen.parcels, properties)
        )
        if parcels is None and to_value is not None and holds_the_attributes(to_value, table, chosen):
            parcels = to_value
        review = _fit_to_use(examine(table, chosen, parcels), chosen)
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
            backtest = run_backtest(review, default_split(review.sales, chosen.seed), chosen)
        except TooFewSalesError:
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
        with progress.stage("Writing the report", 0.9, 1.0), replacing(files["report"]) as file:
            file.write(appraisal_page(valuer, review.sales, roll, values, backtest, chosen).encode())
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
            check_format(path, chosen.rows)
    simulation = simulate_market(chosen)
    for frame, path in zip(simulation, (out, truth), strict=True):
        if path is not None:
            write_table(frame, path, simulation.sales["lat", "lon"])
    return simulation


def _fit_to_use(sales: Sales, settings: SalesSettings) -> Review:
    review = review_sales(sales, settings)
    act_on(review.problems)
    return review


def _inputs(sources: object, settings: SalesSettings) -> list[Path]:
    places = [
        getattr(feature, feature.kind) for feature in settings.features.values() if feature.reads_places
    ]
    return input_files(sources, settings.parcels, settings.lookup, places)


def _planned(
    out: PathLike | None, names: Sequence[str], sources: object, settings: SalesSettings
) -> dict[str, Path]:
    """The files to write, each under its name without the extension. One is a report."""
    files = {} if out is None else {Path(name).stem: Path(out, name) for name in names}
    for path in files.values():
        check_output(path, *_inputs(sources, settings))
    if files:
        from lotwise.report.page import start_bundling

        start_bundling()
    return files


def _points(roll: Roll, roles: Roles) -> pl.DataFrame | None:
    return roll.spread(roll.frame.select(roles.coordinates)) if roles.coordinates else None


def _accuracy(backtest: pl.DataFrame) -> dict[str, Any] | None:
    return backtest.select(accuracy()).row(0, named=True) if backtest["value"].count() else None
