"""The commands. Each declares its flags and hands them on; `lotwise.api` is imported on use."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import lotwise
from lotwise.cli import flags, summaries
from lotwise.cli.terminal import show, working
from lotwise.core.errors import LotwiseError

app = typer.Typer(
    help="Value homes from one table of sales or listings.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PROPERTIES_HELP = "The properties to value, as CSV or Parquet."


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


@app.command()
def appraise(
    context: typer.Context,
    sales: flags.Sales,
    out: Annotated[Path, typer.Option(help="The folder for the results.", metavar="DIR")],
    properties: Annotated[
        Path | None, typer.Argument(help=f"{PROPERTIES_HELP} Default: those in SALES.", metavar="PROPERTIES")
    ] = None,
    price: flags.Price = None,
    lat: flags.Lat = None,
    lon: flags.Lon = None,
    date: flags.Date = None,
    id: flags.Id = None,
    area: flags.Area = None,
    category: flags.Category = None,
    place: flags.Place = None,
    ignore: flags.Ignore = None,
    model: flags.Model = None,
    effort: flags.Effort = None,
    param: flags.Param = None,
    seed: flags.Seed = None,
    as_of: flags.AsOf = None,
    level: flags.Level = None,
    use_own_sales: flags.UseOwnSales = False,
    jobs: flags.Jobs = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Back-test, fit, value and write a report."""
    with working() as warnings:
        appraisal = lotwise.appraise(**flags.settings(context))
    show(summaries.of_appraisal(appraisal), warnings, json)


@app.command()
def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for the results.", metavar="DIR")] = Path(
        "lotwise-demo"
    ),
    jobs: flags.Jobs = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Appraise the bundled sales of Ames, Iowa."""
    with working() as warnings:
        appraisal = lotwise.demo(**flags.settings(context))
    show(summaries.of_appraisal(appraisal), warnings, json)


@app.command()
def fit(
    context: typer.Context,
    sales: flags.Sales,
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="MODEL")],
    price: flags.Price = None,
    lat: flags.Lat = None,
    lon: flags.Lon = None,
    date: flags.Date = None,
    id: flags.Id = None,
    area: flags.Area = None,
    category: flags.Category = None,
    place: flags.Place = None,
    ignore: flags.Ignore = None,
    model: flags.Model = None,
    effort: flags.Effort = None,
    param: flags.Param = None,
    seed: flags.Seed = None,
    jobs: flags.Jobs = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Fit a model and save it as one file."""
    with working() as warnings:
        valuer = lotwise.fit(**flags.settings(context))
    show(summaries.of_fit(valuer) | summaries.of_files(model=out), warnings, json)


@app.command()
def value(
    context: typer.Context,
    model_file: Annotated[Path, typer.Argument(help="A file from fit or appraise.", metavar="MODEL")],
    properties: Annotated[Path, typer.Argument(help=PROPERTIES_HELP, metavar="PROPERTIES")],
    out: Annotated[Path, typer.Option(help="The values, as .csv or .parquet.", metavar="FILE")],
    as_of: flags.AsOf = None,
    level: flags.Level = None,
    use_own_sales: flags.UseOwnSales = False,
    jobs: flags.Jobs = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Value properties with a saved model."""
    settings = flags.settings(context)
    with working() as warnings:
        values = lotwise.value(settings.pop("model_file"), **settings)
    show(summaries.of_values(values) | summaries.of_files(values=out), warnings, json)


@app.command()
def simulate(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The sales, as .csv or .parquet.", metavar="FILE")],
    rows: Annotated[int | None, typer.Option(help="Sales. Default: 10000.", metavar="N")] = None,
    municipalities: Annotated[int | None, typer.Option(help="Default: 10.", metavar="K")] = None,
    years: Annotated[int | None, typer.Option(help="Years of sales. Default: 3.", metavar="N")] = None,
    truth: Annotated[Path | None, typer.Option(help="Also write the true values.", metavar="FILE")] = None,
    seed: flags.Seed = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Make up a market whose true values are known."""
    with working() as warnings:
        simulation = lotwise.simulate(**flags.settings(context))
    show({"rows": simulation.sales.height} | summaries.of_files(sales=out, truth=truth), warnings, json)


def main() -> None:
    # Work is shared out over our own threads. BLAS's would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="lotwise")
    except LotwiseError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
