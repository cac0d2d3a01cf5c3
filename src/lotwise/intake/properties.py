"""Reading properties as a model's sales were read. Their price is never read."""

import shlex
from dataclasses import dataclass, replace

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.names import matching
from lotwise.core.problems import Problem, act_on
from lotwise.core.roles import Roles
from lotwise.core.settings import ReadSettings
from lotwise.data.columns import blanks, positions_among
from lotwise.data.parsing.text import keys, text
from lotwise.data.reading.table import Table
from lotwise.features.derived import needed
from lotwise.intake.naming import Finder, holds_years
from lotwise.intake.places import find_axes, locate
from lotwise.intake.recipe import Recipe
from lotwise.intake.sales import Sales
from lotwise.intake.typist import typical_sizes, typist_of
from lotwise.screening.markets import AREA_JUMP, SQUARE_FEET, UNIT_CHANGE, amount

ENOUGH_AREAS = 10


@dataclass(frozen=True)
class Roll:
    """The properties to value."""

    frame: pl.DataFrame
    """The rows without a fault, with the model's columns and types."""
    name: str
    labels: pl.Series
    """Each row's id, or else its number."""
    faults: pl.Series
    date_order: str | None = None

    def points(self, roles: Roles) -> pl.DataFrame | None:
        return self.spread(self.frame.select(roles.coordinates)) if roles.coordinates else None

    def only(self, label: object) -> "Roll":
        """The property with this label; of several rows, such as its sales, the last."""
        if label is None and len(self.labels) != 1:
            raise LotwiseError(f"{self.name} has {len(self.labels):,} properties. Name one with --property.")
        found = (
            [0]
            if label is None
            else (keys(self.labels) == keys(pl.Series([str(label)]))[0]).arg_true().to_list()
        )
        if not found:
            raise LotwiseError(
                f"{self.name} has no {self.labels.name} {str(label)!r}. It has {quoted(self.labels[:4])}."
            )
        if len(found) > 1:
            message = f"{self.name} has {len(found)} rows for {label}. This is the last, row {found[-1] + 1}."
            act_on([Problem("warning", "several rows", message)])
        return self.part(slice(found[-1], found[-1] + 1))

    def part(self, rows: slice) -> "Roll":
        usable = self.faults.is_null()
        frame = self.frame.slice(int(usable[: rows.start or 0].sum()), int(usable[rows].sum()))
        return replace(self, frame=frame, labels=self.labels[rows], faults=self.faults[rows])

    def spread(self, table: pl.DataFrame) -> pl.DataFrame:
        """From a row for each of `frame` to a row for each property."""
        usable = self.faults.is_null()
        if usable.all():
            return table
        return table.select(pl.all().gather(positions_among(usable)))


def labelled(table: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """The labels go first, and are called `id` if the table already has their name."""
    return table.select(labels.alias("id") if labels.name in table.columns else labels, pl.all())


def roll_for_appraisal(sales: Sales, roles: Roles, table: Table | None, settings: ReadSettings) -> Roll:
    """Without a table, the rows of the sales. `--rescale` then concerns the sales alone."""
    if table is None:
        return Roll(sales.frame, sales.table.name, _labels(sales.table, roles.id), sales.table.faults)
    return read_properties(
        table, roles, sales.recipe, settings.model_copy(update={"rescale": ()}), with_dates=False
    )


def wanted_columns(roles: Roles, recipe: Recipe) -> dict[str, bool]:
    """The attributes that are not worked out, and the features' inputs, each with whether it is text."""
    features = needed(recipe.features, set(roles.attributes))
    made = {feature.name for feature in features} | set(roles.coordinates)
    inputs = {name: feature.kind == "last_part" for feature in features for name in feature.inputs}
    columns = inputs | {name: name in roles.categories for name in roles.attributes}
    return {name: columns[name] for name in (*roles.attributes, *inputs) if name not in made}


def read_properties(
    table: Table, roles: Roles, recipe: Recipe, settings: ReadSettings, with_dates: bool
) -> Roll:
    """The id and the date may be absent, and then come out blank."""
    for lookup in recipe.lookups:
        table = lookup.joined(table)
    features = needed(recipe.features, set(roles.attributes))
    wanted = wanted_columns(roles, recipe)
    typist = typist_of(table, settings, recipe)
    raw = typist.frame
    optional = [name for name in (roles.id, roles.date, *recipe.date_parts) if name]
    spelt = {name: found for name in [*wanted, *optional] if (found := matching(name, raw.columns))}
    added = [raw[found].alias(name) for name, found in spelt.items() if found != name]
    added += [
        pl.Series(name, [cell]).new_from_index(0, raw.height)
        for name, cell in recipe.assumed.items()
        if name not in spelt
    ]
    raw = raw.with_columns(added) if added else raw
    axes = _axes(table, recipe, settings)
    absent = [name for name in wanted if name not in raw.columns]
    if recipe.locator and not axes:
        ends = dict.fromkeys((recipe.locator.north, recipe.locator.east))
        absent = [name for name in ends if not matching(name, raw.columns)] + absent
    problems = [*table.problems, *_lacking(table, absent, recipe)]

    renamed = {found: name for name, found in spelt.items()}
    typist = replace(
        typist, frame=raw, factors=[(renamed.get(name, name), each) for name, each in typist.factors]
    )
    columns = {roles.id or " row": blanks(raw.height)}
    if axes and recipe.locator:
        columns |= dict(
            zip(roles.coordinates, locate(typist, *axes, settings.crs or recipe.locator.crs)[1:], strict=True)
        )
    if roles.id in spelt:
        columns[str(roles.id)] = text(raw[str(roles.id)])
    if roles.date and with_dates and roles.date in spelt:
        parts = tuple(part for part in recipe.date_parts if part in spelt)
        has_month = parts[:1] == recipe.date_parts[:1] and holds_years(raw[roles.date])
        columns[roles.date] = typist.date(roles.date, parts=parts if has_month else ())
    elif roles.date:
        columns[roles.date] = blanks(raw.height).cast(pl.Date)
    for name, is_text in wanted.items():
        if name not in absent:
            columns[name] = (
                text(raw[name]) if is_text and name not in roles.categories else typist.attribute(name, roles)
            )
    frame = pl.DataFrame(columns)
    if roles.area and roles.area not in absent and UNIT_CHANGE not in settings.keep:
        problems += _other_unit(frame, roles.area, recipe, table.name)
    act_on(problems + typist.problems)
    for feature in features:
        frame = frame.with_columns(feature.column(frame, roles.coordinates))
    return Roll(frame, table.name, _labels(table, roles.id), table.faults, typist.date_order)


def _axes(table: Table, recipe: Recipe, settings: ReadSettings) -> tuple[str, str] | None:
    """The sales' own columns, or coordinates in any other form."""
    if recipe.locator is None:
        return None
    north, east = (
        matching(name, table.frame.columns) for name in (recipe.locator.north, recipe.locator.east)
    )
    return (north, east) if north and east else find_axes(table, bool(settings.crs))


def _lacking(table: Table, absent: list[str], recipe: Recipe) -> list[Problem]:
    if not absent:
        return []
    keys = [lookup.on for lookup in recipe.lookups if set(lookup.names) & set(absent)]
    message = (
        f"{table.name} lacks {len(absent)} of the model's columns: {quoted(absent, 30)}. "
        + (f"With {quoted(keys)}, the look-up table would supply some. " if keys else "")
        + "Add each, blank where it is unknown, or fit again with --ignore for it."
    )
    return [Problem("stop", "absent columns", message)]


def _other_unit(frame: pl.DataFrame, area: str, recipe: Recipe, name: str) -> list[Problem]:
    own, sold = typical_sizes(frame, (area,)).get(area), recipe.typical.get(area)
    if not own or not sold or frame[area].count() < ENOUGH_AREAS or 1 / AREA_JUMP < own / sold < AREA_JUMP:
        return []
    fix = shlex.quote(f"{area}{'/' if own > sold else '*'}{SQUARE_FEET}")
    message = (
        f"Column {area!r} of {name} seems to be in another unit than the sales': "
        f"its median is {amount(own)}, and theirs "
        f"is {amount(sold)}. Convert it, as with `lotwise value --rescale {fix}`, "
        f"or add --keep {UNIT_CHANGE}."
    )
    return [Problem("stop", UNIT_CHANGE, message, area)]


def _labels(table: Table, id: str | None) -> pl.Series:
    """A model without ids still hands the properties' own back."""
    found = (id and matching(id, table.frame.columns)) or Finder(table, list(table.frame.columns)).by_name(
        "id"
    )
    if found and (table.frame[found].count() or table.frame.is_empty()):
        return text(table.frame[found]).alias(id if id and matching(id, [found]) else found)
    return table.row_numbers.alias("row")
