"""The service's requests and answers, typed from a model's own columns."""

import datetime
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StringConstraints,
    create_model,
)

from lotwise.core.settings import Day
from lotwise.data.parsing.text import YES_NO
from lotwise.features.homes import Homes
from lotwise.intake.properties import wanted_columns
from lotwise.valuation.valuer import Valuer

Kind = Literal["id", "lat", "lon", "axis", "date", "number", "category"]
LARGEST = 1e15
MOST_LEVELS = 300
Text = Annotated[str, StringConstraints(max_length=1000)]
Number = Annotated[float, Field(strict=True, ge=-LARGEST, le=LARGEST)]
Latitude = Annotated[float, Field(strict=True, ge=-90, le=90)]
Longitude = Annotated[float, Field(strict=True, ge=-180, le=360)]


def _from_yes_or_no(cell: object) -> object:
    return float(YES_NO[cell.lower()]) if isinstance(cell, str) and cell.lower() in YES_NO else cell


_TYPES: dict[Kind, tuple[Any, Any]] = {
    "id": (Text | StrictInt, pl.String),
    "lat": (Latitude, pl.Float64),
    "lon": (Longitude, pl.Float64),
    "axis": (Number, pl.Float64),
    "date": (Day, pl.Date),
    "number": (Annotated[Number | StrictBool, BeforeValidator(_from_yes_or_no)], pl.Float64),
    "category": (Text | StrictBool | StrictInt | Number, pl.String),
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool
    """A required column may still be null, where it is unknown."""
    typical: Any = None
    levels: tuple[str, ...] = ()
    default: str | None = None
    """What `--only` fixed it at."""


class Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class Place(Body):
    lat: Latitude
    lon: Longitude
    value: Text | Number | None = Field(
        None, description="Its rating or other attribute, if the feature takes one."
    )


def columns_of(valuer: Valuer) -> list[Column]:
    roles, recipe, market = valuer.roles, valuer.recipe, valuer.estimator.market
    sample: Homes = market.register.homes[:: 1 + len(market.register.owner) // 5000]
    sold, labels = (
        market.encoder.decode(sample),
        dict(zip(roles.attributes, market.encoder.layout.labels, strict=True)),
    )
    columns = [
        Column(roles.id or "id", "id", False),
        *([Column(roles.date, "date", False)] if roles.date else []),
    ]
    supplied = {name for lookup in recipe.lookups for name in lookup.names} | set(recipe.assumed)
    if locator := recipe.locator:
        is_plain = locator.north != locator.east and not locator.crs
        north, east = (locator.north, locator.east) if is_plain else ("lat", "lon")
        is_required = locator.north not in supplied and not locator.crs
        columns += [Column(north, "lat", is_required), Column(east, "lon", is_required)]
        columns += [Column(name, "axis", False) for name in (locator.north, locator.east) if locator.crs]
    for name, is_text in wanted_columns(roles, recipe).items():
        kind: Kind = "category" if is_text else "date" if name in roles.other_dates else "number"
        cells = (
            sold[name].drop_nulls().sort() if name in sold.columns else pl.Series([recipe.typical.get(name)])
        )
        assumed = recipe.assumed.get(name) if is_text else None
        typical = None if cells.is_empty() else cells.mode().min() if is_text else cells[len(cells) // 2]
        columns.append(
            Column(name, kind, name not in supplied, typical, labels.get(name, ())[:MOST_LEVELS], assumed)
        )
    columns += [Column(lookup.on, "category", False) for lookup in recipe.lookups]
    return list({column.name: column for column in reversed(columns)}.values())[::-1]


def property_type(columns: list[Column]) -> type[BaseModel]:
    """Fields have safe names, and the columns' as aliases. Other keys are ignored, as in a file."""
    fields: dict[str, Any] = {
        f"column_{at}": (
            _TYPES[column.kind][0] | None,
            Field(... if column.required else column.default, alias=column.name, title=column.name),
        )
        for at, column in enumerate(columns)
    }
    return create_model("Property", __config__=ConfigDict(allow_inf_nan=False), **fields)


def value_type(label: str) -> type[BaseModel]:
    fields: dict[str, Any] = {"label": (str | int | None, Field(alias=label))}
    fields |= dict.fromkeys(("value", "low", "high", "fsd"), (float | None, ...))
    fields |= {"confidence": (Literal["high", "medium", "low"] | None, ...), "status": (str, ...)}
    return create_model("Value", **fields, as_of=(datetime.date | None, None))


def frame_of(properties: list[Any], columns: list[Column]) -> pl.DataFrame:
    """A projected model takes degrees too, in the rows' own columns."""
    cells = {}
    for at, column in enumerate(columns):
        given, dtype = [getattr(each, f"column_{at}") for each in properties], _TYPES[column.kind][1]
        convert: Any = {pl.String: str, pl.Float64: float}.get(dtype, lambda cell: cell)
        cells[column.name] = pl.Series(
            [None if cell is None else convert(cell) for cell in given], dtype=dtype
        )
    frame, axes = pl.DataFrame(cells), [column.name for column in columns if column.kind == "axis"]
    return frame.drop(axes) if axes and not frame[axes[0]].count() else frame
