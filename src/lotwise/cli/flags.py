"""The flags that several commands share, and reading them from a TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from lotwise.core.errors import LotwiseError, suggestion


def _flag(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _read_config(context: typer.Context, path: Path | None) -> None:
    """A file may serve several commands, so a key is unknown only if no command has it."""
    if path is None:
        return
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LotwiseError(f"Cannot read {path}: {error}.") from error
    commands = context.find_root().command.commands.values()  # type: ignore[attr-defined]
    flags = {p.name: p for command in commands for p in command.params if p.param_type_name == "option"}
    defaults = {}
    for key, setting in given.items():
        name = key.replace("-", "_")
        if name not in flags or name == "config":
            raise LotwiseError(f"{path} has an unknown key {key!r}. {suggestion(name, sorted(flags))}")
        if isinstance(setting, dict):
            setting = [f"{inner}={entry}" for inner, entry in setting.items()]
        if isinstance(setting, list) and not flags[name].multiple:
            raise LotwiseError(f"In {path}, {key!r} takes a single value.")
        words = [str(word) for word in (setting if isinstance(setting, list) else [setting])]
        defaults[name] = words if flags[name].multiple else words[0]
    context.default_map = defaults


def settings(context: typer.Context) -> dict[str, Any]:
    """The command's flags and arguments, as keywords for its verb in `lotwise.api`."""
    given = {name: setting for name, setting in context.params.items() if name not in ("config", "json")}
    if pairs := given.pop("param", None):
        if malformed := [pair for pair in pairs if "=" not in pair]:
            raise LotwiseError(f"--param takes KEY=VALUE, not {malformed[0]!r}.")
        given["param"] = dict(pair.split("=", 1) for pair in pairs)
    return given


Sales = Annotated[Path, typer.Argument(help="Past sales or listings, as CSV or Parquet.", metavar="SALES")]
Price = Annotated[str | None, _flag("The price or rent. Roles not given are inferred.", "COL")]
Lat = Annotated[str | None, _flag("Latitude, in degrees.", "COL")]
Lon = Annotated[str | None, _flag("Longitude, in degrees.", "COL")]
Date = Annotated[str | None, _flag("The date of the sale.", "COL")]
Id = Annotated[str | None, _flag("What identifies a property.", "COL")]
Area = Annotated[str | None, _flag("Floor area.", "COL")]
Category = Annotated[list[str] | None, _flag("Treat as a category. Repeats.", "COL")]
Place = Annotated[list[str] | None, _flag("A category that names a place. Repeats.", "COL")]
Ignore = Annotated[list[str] | None, _flag("Leave out. Repeats.", "COL")]
Model = Annotated[str | None, _flag("The model family. Default: comparables.", "NAME")]
Effort = Annotated[str | None, _flag("fast, standard (the default) or best.", "LEVEL")]
Param = Annotated[list[str] | None, _flag("A setting of the family. Repeats.", "KEY=VALUE")]
Seed = Annotated[int | None, _flag("Random seed. Default: 0.", "N")]
Jobs = Annotated[int | None, _flag("Cores to use. Default: all.", "N")]
Level = Annotated[float | None, _flag("How often ranges should hold. Default: 90.", "PERCENT")]
AsOf = Annotated[str | None, _flag("Value at this date.", "YYYY-MM-DD")]
UseOwnSales = Annotated[bool, typer.Option("--use-own-sales", help="Let a property's earlier sales count.")]
Json = Annotated[bool, typer.Option("--json", help="Print only the summary, as JSON.")]
Config = Annotated[
    Path | None,
    typer.Option(help="A TOML file of flags.", metavar="FILE", is_eager=True, callback=_read_config),
]
