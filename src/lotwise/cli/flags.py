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


SALES_HELP = "Past sales or listings: CSV, Excel, Parquet, JSON Lines or shapes."
SalesFiles = Annotated[
    list[str], typer.Argument(help=f"{SALES_HELP} One file or several.", metavar="SALES...")
]
PropertyFiles = Annotated[
    list[str], typer.Argument(help="The properties. One file or several.", metavar="PROPERTIES...")
]
ModelFile = Annotated[Path, typer.Argument(help="A file from fit or appraise.", metavar="MODEL")]
PAIRS = {"param": "KEY=VALUE", "add_places": "FEATURE=PLACES", "remove_places": "FEATURE=PLACES"}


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
PARCELS: Group = {name: SELECTION[name] for name in ("parcels", "join_on")}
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
    "stretch": _one("Spread values out, against regressivity, as with 0.05.", "SHARE", float),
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
RUNNING: Group = JOBS | {"cluster": _one("A Dask scheduler to do the work.", "ADDRESS")}
RESUMING: Group = {"run_dir": _one("Keep finished fits here, so that a run can resume.", "DIR")}
STANDARD: Group = {
    "edition": _one("Of the IAAO standard: 2013, or 2026 (the default).", "YEAR", int),
    "property_class": _one("Sets the range for the COD. Default: residential.", "CLASS"),
    "trim": _one("Outliers' fences, in interquartile ranges. Default: 3.", "N", float),
}
REVIEWING: Group = {
    "group": _many("Report errors by this column, and keep it out of the model.", "COL"),
    "previous": _one("The properties' values last year.", "COL"),
    "loan": _one("The properties' loan balances.", "COL"),
    "ltv_limit": _one("For loan-to-value. Default: 80.", "PERCENT", float),
}
AUDITING: Group = {
    "estimate": _one("The values. Default: estimate.", "COL"),
    "price": _one("The prices, blank if unsold. Default: price.", "COL"),
    "by": _many("Strata.", "COL"),
    "only": SELECTION["only"],
    "level": _one("Of the intervals. Default: the edition's.", "PERCENT", float),
    "previous": _one("Last year's values, to screen for sales chasing.", "COL"),
    "area": _one("Floor area, for the same.", "COL"),
    "date": _one("The sale date, for the same, with --fixed-on.", "COL"),
    "fixed_on": _one("When the values were set.", "YYYY-MM-DD"),
}
INDEXING: Group = {
    "by": _one("Also for each segment of this column.", "COL"),
    "period": _one("month, quarter or year. Default: by the sales.", "KIND"),
    "level": _one("Of the bands. Default: 90.", "PERCENT", float),
    "adjusted": _one("Write time-adjusted prices here.", "FILE"),
    "as_of": _one("Adjust to this date. Default: the last sale's.", "YYYY-MM-DD"),
    "method": _one("Adjust by hedonic (the default) or repeat-sales.", "KIND"),
}
EXPLAINING: Group = {
    "property": _one("Its id, or without ids its row.", "ID"),
    "out": _one("A page or data: .html or .json.", "FILE", Path),
    "comparables": _one("How many to show. Default: 6.", "N", int),
}
SUPPOSING: Group = {
    "set": _many("As in 'bedrooms+1' or 'lift=yes where floor>2'.", "CHANGE"),
    "add_places": _many("Add or re-rate: a file, or 'LAT,LON'.", "FEATURE=PLACES"),
    "remove_places": _many("Remove: a file, or 'LAT,LON'.", "FEATURE=PLACES"),
    "rent_model": _one("A model of rents, for gross yields.", "MODEL", Path),
    "rent_per": _one("week, month or year.", "PERIOD"),
}
SERVING: Group = {
    "port": _one("Default: 8000.", "N", int),
    "host": _one("Default: 127.0.0.1. Any other needs LOTWISE_TOKEN to be set.", "ADDRESS"),
    "basemap": _one("Map tiles for the page, with {z}, {x} and {y}.", "URL"),
    "max_batch": _one("Properties in a request. Default: 10000.", "N", int),
    "max_body_mb": _one("Default: 20.", "N", float),
}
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
    for name, form in PAIRS.items():
        if pairs := given.pop(name, None):
            if malformed := [pair for pair in pairs if "=" not in pair]:
                raise LotwiseError(f"--{name.replace('_', '-')} takes {form}, not {malformed[0]!r}.")
            given[name] = dict(pair.split("=", 1) for pair in pairs)
            if name != "param" and len(given[name]) < len(pairs):
                raise LotwiseError(
                    f"--{name.replace('_', '-')} names a feature twice. Put its places in one file."
                )
    if "lookup" in given:
        given[FEATURES] = context.meta.get(FEATURES)
    return given
