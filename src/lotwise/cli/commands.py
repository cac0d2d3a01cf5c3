"""The commands. Each declares its flags and hands them on; `lotwise.api` is imported on use."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import lotwise
from lotwise.cli import flags, studies, summaries
from lotwise.cli.flags import SALES_HELP, ModelFile, PropertyFiles, SalesFiles
from lotwise.cli.terminal import complain, show, working
from lotwise.core.errors import LotwiseError

app = typer.Typer(
    help="Value homes from one table of sales or listings.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Folder = Annotated[Path, typer.Option(help="The folder for the results.", metavar="DIR")]


def _report(summary: summaries.Summary, warnings: list[str], context: typer.Context) -> None:
    show(summary, summaries.in_words(summary), warnings, context)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lotwise {lotwise.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", is_eager=True, callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command(context_settings={"allow_extra_args": True})
@flags.taking(
    flags.SALES,
    flags.MODEL,
    flags.FITTING,
    flags.AS_OF,
    flags.VALUING,
    flags.REVIEWING,
    flags.STANDARD,
    flags.RUNNING,
    flags.RESUMING,
)
def appraise(
    context: typer.Context,
    sales: Annotated[
        str, typer.Argument(help=f"{SALES_HELP} A file, a folder or a quoted pattern.", metavar="SALES")
    ],
    out: Folder,
    properties: Annotated[
        str | None,
        typer.Argument(help="The properties to value. Default: those in SALES.", metavar="PROPERTIES"),
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="Of the values: csv, parquet, xlsx or geojson.", metavar="KIND")
    ] = None,
    **_: Any,
) -> None:
    """Check, back-test, fit, value and write a report."""
    if context.args:
        raise LotwiseError(
            "Give several files of sales as one folder, or as a pattern in quotes: 'sales-*.csv'."
        )
    with working() as warnings:
        appraisal = lotwise.appraise(**flags.settings(context))
    _report(summaries.of_appraisal(appraisal), warnings, context)


@app.command()
@flags.taking(flags.JOBS)
def demo(context: typer.Context, out: Folder = Path("lotwise-demo"), **_: Any) -> None:
    """Appraise the bundled sales of Ames, Iowa."""
    with working() as warnings:
        appraisal = lotwise.demo(**flags.settings(context))
    _report(summaries.of_appraisal(appraisal), warnings, context)


@app.command()
@flags.taking(flags.SALES, flags.JOBS)
def check(context: typer.Context, sales: SalesFiles, out: Folder = Path("lotwise-check"), **_: Any) -> None:
    """List the roles and every problem, and write a profile."""
    with working() as warnings:
        found = lotwise.check(**flags.settings(context))
    _report(summaries.of_check(found), warnings, context)
    if not found.can_fit:
        raise LotwiseError(
            "\n".join(problem.message for problem in found.problems if problem.level == "stop")
        )


@app.command()
@flags.taking(flags.SALES, flags.MODEL, flags.FITTING, flags.RUNNING, flags.RESUMING)
def fit(
    context: typer.Context,
    sales: SalesFiles,
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="MODEL")],
    **_: Any,
) -> None:
    """Fit a model and save it as one file."""
    with working() as warnings:
        valuer = lotwise.fit(**flags.settings(context))
    _report(summaries.of_fit(valuer) | summaries.of_files(model=out), warnings, context)


@app.command()
@flags.taking(flags.AS_OF, flags.VALUING, flags.READING, flags.RUNNING)
def value(
    context: typer.Context,
    model_file: ModelFile,
    properties: PropertyFiles,
    out: Annotated[
        Path, typer.Option(help="The values, as .csv, .parquet, .xlsx or .geojson.", metavar="FILE")
    ],
    comparables: Annotated[
        int | None, typer.Option(help="Also write each value's top comparables, beside it.", metavar="N")
    ] = None,
    **_: Any,
) -> None:
    """Value properties with a saved model."""
    from lotwise.api.valuing import comparables_path

    settings = flags.settings(context)
    with working() as warnings:
        summary = summaries.of_values(lotwise.value_in_pieces(settings.pop("model_file"), **settings))
    files = summaries.of_files(values=out, comparables=comparables_path(out) if comparables else None)
    _report(summary | files, warnings, context)


@app.command()
@flags.taking(flags.PARCELS, flags.READING, flags.JOBS)
def update(
    context: typer.Context,
    model_file: ModelFile,
    sales: SalesFiles,
    out: Annotated[Path, typer.Option(help="The model file to write. It may be MODEL.", metavar="MODEL")],
    **_: Any,
) -> None:
    """Take in new sales without a full refit."""
    settings = flags.settings(context)
    with working() as warnings:
        valuer = lotwise.update(settings.pop("model_file"), **settings)
    _report(summaries.of_update(valuer) | summaries.of_files(model=out), warnings, context)


@app.command()
@flags.taking(flags.SERVING, flags.JOBS)
def serve(context: typer.Context, model_file: ModelFile, **_: Any) -> None:
    """Serve a model over HTTP, with a web page."""
    settings = flags.settings(context)
    lotwise.serve(settings.pop("model_file"), **settings)


@app.command()
@flags.taking(flags.COMPARING, flags.FITTING, flags.SALES, flags.VALUING, flags.RUNNING, flags.RESUMING)
def compare(context: typer.Context, sales: SalesFiles, out: Folder, **_: Any) -> None:
    """Back-test models side by side."""
    with working() as warnings:
        comparison = lotwise.compare(**flags.settings(context) | {"models": context.params["models"] or None})
    _report(summaries.of_comparison(comparison), warnings, context)


@app.command()
@flags.taking()
def describe(
    context: typer.Context,
    model_file: ModelFile,
    out: Annotated[
        Path | None, typer.Option(help="Also write the tables and a report there.", metavar="DIR")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(help="Of the coefficient grid: csv, parquet, xlsx or geojson.", metavar="KIND"),
    ] = None,
    **_: Any,
) -> None:
    """Print a model's coefficients, maps, rules, terms or choices."""
    tables, files = lotwise.describe(model_file, out, format)
    summary = {"tables": {title: table.to_dicts() for title, table in tables.items()}}
    _report(summary | summaries.of_files(**files), [], context)


@app.command()
@flags.taking(flags.SEED)
def simulate(
    context: typer.Context,
    out: Annotated[
        Path, typer.Option(help="The sales, as .csv, .parquet, .xlsx or .geojson.", metavar="FILE")
    ],
    rows: Annotated[int | None, typer.Option(help="Sales. Default: 10000.", metavar="N")] = None,
    municipalities: Annotated[int | None, typer.Option(help="Default: 10.", metavar="K")] = None,
    years: Annotated[int | None, typer.Option(help="Years of sales. Default: 3.", metavar="N")] = None,
    truth: Annotated[Path | None, typer.Option(help="Also write the true values.", metavar="FILE")] = None,
    **_: Any,
) -> None:
    """Make up a market whose true values are known."""
    with working() as warnings:
        simulation = lotwise.simulate(**flags.settings(context))
    summary = {"rows": simulation.sales.height} | summaries.of_files(sales=out, truth=truth)
    _report(summary, warnings, context)


app.add_typer(studies.app)


def main() -> None:
    # Work is shared out over our own threads. BLAS's would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make most of the objects and none of the cycles, so collecting early only costs time.
    gc.set_threshold(500_000, 10, 10)
    atexit.register(gc.freeze)
    try:
        app(prog_name="lotwise")
    except LotwiseError as error:
        complain("Error", str(error))
        sys.exit(2)
