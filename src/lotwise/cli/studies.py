"""The commands that explain and audit values."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lotwise
from lotwise.cli import findings, flags
from lotwise.cli.flags import ModelFile, PropertyFiles, SalesFiles
from lotwise.cli.terminal import show, working

app = typer.Typer()
Folder = Annotated[Path | None, typer.Option(help="Also write the tables and a report there.", metavar="DIR")]


@app.command()
@flags.taking(flags.EXPLAINING, flags.AS_OF, flags.VALUING, flags.READING)
def explain(context: typer.Context, model_file: ModelFile, properties: PropertyFiles, **_: Any) -> None:
    """Show the adjusted comparables behind one value."""
    settings = flags.settings(context)
    with working() as warnings:
        found = lotwise.explain(settings.pop("model_file"), **settings)
    show(*findings.of_explanation(found, settings["out"]), warnings, context)


@app.command()
@flags.taking(flags.SUPPOSING, flags.AS_OF, flags.VALUING, flags.READING, flags.JOBS)
def what_if(
    context: typer.Context, model_file: ModelFile, properties: PropertyFiles, out: Folder = None, **_: Any
) -> None:
    """Value properties before and after a change."""
    settings = flags.settings(context)
    with working() as warnings:
        found = lotwise.what_if(settings.pop("model_file"), **settings)
    show(*findings.of_what_if(found), warnings, context)


@app.command()
@flags.taking(flags.AUDITING, flags.STANDARD, flags.READING, flags.JOBS)
def ratio_study(
    context: typer.Context,
    file: Annotated[
        list[str], typer.Argument(help="Values and prices. One file or several.", metavar="FILE...")
    ],
    out: Folder = None,
    **_: Any,
) -> None:
    """Audit anyone's values against prices, following the IAAO."""
    with working() as warnings:
        found = lotwise.ratio_study(**flags.settings(context))
    show(*findings.of_ratio_study(found), warnings, context)


@app.command()
@flags.taking(flags.INDEXING, flags.SALES, flags.JOBS)
def index(context: typer.Context, sales: SalesFiles, out: Folder = None, **_: Any) -> None:
    """Make constant-quality price indices."""
    with working() as warnings:
        found = lotwise.index(**flags.settings(context))
    show(*findings.of_index(found), warnings, context)
