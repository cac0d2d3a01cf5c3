"""The flags that several commands share, in groups."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from lotwise.cli.config import FEATURES, read_config
from lotwise.core.errors import LotwiseError

Group = dict[str, Any]
Command = TypeVar("Command", bound=Callable[..., None])


def _one(help: str, metavar: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(help=help, metavar=metavar, show_default=False)]


def _many(help: str, metavar: str, kind: Any = str) -> Any:
    return _one(f"{help} Repeats.", metavar, list[kind])


def _switch(name: str, help: str) -> Any:
    return Annotated[bool | None, typer.Option(name, help=help)]


ROLES: Group = {
    "price": _one("The price or rent. Roles not given are inferred.", "COL"),
    "lat": _one("Latitude, or a 'lat, lon' pair.", "COL"),
    "lon": _one("Longitude.", "COL"),
    "x": _one("Easting, with --crs.", "COL"),
    "y": _one("Northing, with --crs.", "COL"),
    "date": _one("The date of the sale, or its year.", "COL"),
    "month": _one("Its month, if --date holds years.", "COL"),
    "id": _one("What identifies a property.", "COL"),
    "area": _one("Floor area.", "COL"),
    "deed": _one("What the rows of one sale share.", "COL"),
    "built": _one("The year it was built.", "COL"),
    "category": _many("Treat as a category.", "COL"),
    "place": _many("A category that names a place.", "COL"),
    "ignore": _many("Leave out.", "COL"),
    "use": _many("Use, though it looks like a leak or an id.", "COL"),
}
SELECTION: Group = {
    "parcels": _one("A table of attributes to join by id.", "FILE"),
    "lookup": _many("A table to join and keep in the model.", "FILE"),
    "join_on": _many("The key of those joins.", "COL[=OTHER]"),
    "only": _many("Use only such rows, as in 'type=sale'.", "CONDITION"),
    "screen": _many("Switch a screen on, such as mahalanobis.", "NAME"),
    "keep_row": _many("Spare a row from the screens.", "N", int),
}
READING: Group = {
    "keep": _many("Overrule a screen or a stop.", "NAME"),
    "rescale": _many("As in 'price*1000 where date<2020-05-01'.", "CHANGE"),
    "crs": _one("The projection, such as EPSG:27700.", "CODE"),
    "date_order": _one("dmy, mdy or ymd, where dates leave it open.", "ORDER"),
    "decimal": _one("point or comma, where numbers leave it open.", "MARK"),
    "encoding": _one("Of text files. Default: detected.", "NAME"),
}
SEED: Group = {"seed": _one("Random seed. Default: 0.", "N", int)}
MODEL: Group = {"model": _one("The model family. Default: comparables.", "NAME")}
FITTING: Group = {
    "target": _one("Learn the log (the default) or the price.", "SCALE"),
    "by": _one("Fit each large segment of this column apart.", "COL"),
    "segment_rows": _one("The fewest sales in such a segment. Default: 100.", "N", int),
    "effort": _one("fast, standard (the default) or best.", "LEVEL"),
    "param": _many("A setting of the family.", "KEY=VALUE"),
} | SEED
COMPARING: Group = {
    "models": _many("Families, with commas between.", "A,B"),
    "split": _one("random, stratified, last, rolling, spatial, or a column.", "KIND"),
    "test_share": _one("The share to hold out. Default: 0.2.", "SHARE", float),
    "stratify": _one("What to stratify by. Default: the price.", "COL"),
    "train_months": _one("In a rolling window. Default: 12.", "N", int),
    "test_months": _one("In a rolling window. Default: 1.", "N", int),
    "block_km": _one("The side of a spatial block.", "KM", float),
    "segment": _one("Report by this column. Default: --by, or a place.", "COL"),
}
AS_OF: Group = {"as_of": _one("Value at this date.", "YYYY-MM-DD")}
VALUING: Group = {
    "level": _one("How often ranges should hold. Default: 90.", "PERCENT", float),
    "use_own_sales": _switch("--use-own-sales", "Let a property's earlier sales count."),
}
JOBS: Group = {"jobs": _one("Cores to use. Default: all.", "N", int)}
SALES = ROLES | SELECTION | READING
_EVERY_COMMAND: Group = {
    "config": Annotated[
        Path | None,
        typer.Option(
            help="A TOML file of flags and features.", metavar="FILE", is_eager=True, callback=read_config
        ),
    ],
    "json": _switch("--json", "Print only the summary, as JSON."),
}


def taking(*groups: Group) -> Callable[[Command], Command]:
    """Give a command these flags in place of its `**_`. It reads them with `settings`."""

    def add(command: Command) -> Command:
        flags = {name: kind for group in (*groups, _EVERY_COMMAND) for name, kind in group.items()}
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in flags.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= flags
        return command

    return add


def settings(context: typer.Context) -> dict[str, Any]:
    """The command's flags and arguments, as keywords for its verb in `lotwise.api`."""
    given = {name: setting for name, setting in context.params.items() if name not in _EVERY_COMMAND}
    if pairs := given.pop("param", None):
        if malformed := [pair for pair in pairs if "=" not in pair]:
            raise LotwiseError(f"--param takes KEY=VALUE, not {malformed[0]!r}.")
        given["param"] = dict(pair.split("=", 1) for pair in pairs)
    if "price" in given:
        given[FEATURES] = context.meta.get(FEATURES)
    return given
