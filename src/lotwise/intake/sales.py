"""From a user's sales to a typed table, gathering every problem on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from lotwise.core.errors import LotwiseError, TooFewSalesError
from lotwise.core.names import matching
from lotwise.core.problems import Problem, gravest_first
from lotwise.core.roles import Roles
from lotwise.core.settings import ReadSettings, SalesSettings
from lotwise.data.conditions import parse_condition
from lotwise.data.joins import fit_lookup, with_parcels
from lotwise.data.parsing.text import is_plain, text
from lotwise.data.reading.sources import read_table
from lotwise.data.reading.table import FILE_COLUMN, Table, reason_where
from lotwise.intake.features import with_features
from lotwise.intake.kinds import FREE_TEXT
from lotwise.intake.naming import Finder
from lotwise.intake.places import find_axes, locate
from lotwise.intake.recipe import NO_PRICE, Recipe
from lotwise.intake.roles import doubt_about_id, infer_roles
from lotwise.intake.typist import Typist, typical_sizes, typist_of
from lotwise.screening.leaks import HOLDS_PRICE, holds_price
from lotwise.screening.markets import market_problems
from lotwise.screening.screens import check_screen_names

NOT_ASKED_FOR = "no match for --only"
MOST_MARKET_LABELS = 12


@dataclass(frozen=True)
class Sales:
    table: Table
    """As it was read and joined. Its rows with faults are not in `frame`."""
    frame: pl.DataFrame
    rows: pl.Series
    """Each row's number in the table, from 1."""
    roles: Roles
    recipe: Recipe
    problems: tuple[Problem, ...]

    def only(self, kept: pl.Series) -> "Sales":
        return replace(self, frame=self.frame.filter(kept), rows=self.rows.filter(kept))

    def cells(self, name: str, asked_by: str) -> pl.Series:
        """Any column of the table, as it was read, for the rows of `frame`."""
        return self.table.column(name, asked_by).gather(self.rows - 1)


def examine(table: Table, settings: SalesSettings, parcels: Table | None = None) -> Sales:
    """Raises only if there is no table to speak of. All else is among the `problems`."""
    check_screen_names(settings)
    if table.frame.is_empty():
        raise TooFewSalesError(f"{table.name} has no rows.")
    own_columns = tuple(table.frame.columns)
    if parcels is not None or settings.parcels is not None:
        join_on = (*settings.join_on, *([settings.id] if settings.id else []))
        table = with_parcels(table, parcels or read_table(settings.parcels, settings.encoding), join_on)
    lookups = []
    for other in settings.lookup:
        lookups.append(fit_lookup(table, read_table(other, settings.encoding), settings.join_on))
        table = lookups[-1].joined(table)
    table, assumed = selected(table, settings.only, settings)

    typist = typist_of(table, settings)
    raw, rows = typist.frame, typist.rows
    if raw.is_empty():
        raise TooFewSalesError(f"No row of {table.name} is left. The first has {table.faults[0]}.")
    inferred = infer_roles(replace(table, frame=raw), settings, own_columns)
    frame, roles, recipe = _typed(typist, inferred.roles, inferred.date_parts, settings)
    frame, roles, features = with_features(frame, roles, typist, settings)
    sized = tuple(
        column.name for column in frame if column.dtype == pl.Float64 and column.name != roles.price
    )
    recipe = replace(
        recipe,
        units=typist.units,
        typical=typical_sizes(frame, sized),
        date_order=typist.date_order,
        assumed=assumed,
        lookups=tuple(lookups),
        features=features,
    )
    free_text = [name for name, reason in roles.ignored.items() if reason == FREE_TEXT]
    roles = roles.without(
        {name: HOLDS_PRICE for name in free_text if holds_price(raw[name], frame[roles.price])}
    )

    problems = [
        *table.problems,
        *inferred.problems,
        *typist.problems,
        *_too_sparse(frame, roles, recipe, typist),
    ]
    problems += market_problems(frame, roles, _market_labels(raw, roles), rows, settings.keep)
    for name, _ in typist.factors:
        if name not in (*sized, roles.price):
            problems.append(
                Problem("stop", "flags", f"--rescale: {name!r} is not a column of numbers in use.", name)
            )
    if beyond := [row for row in settings.keep_row if not 1 <= row <= table.frame.height]:
        problems.append(Problem("stop", "flags", f"--keep-row: {table.name} has no row {beyond[0]}."))
    return Sales(table, frame, rows, roles, recipe, gravest_first(problems))


def holds_the_attributes(properties: Table, sales: Table, settings: SalesSettings) -> bool:
    """Whether the sales say only what sold, when and for how much, and the properties describe it."""

    def describes(table: Table) -> bool:
        named = (settings.area, settings.lat, settings.y)
        flagged = any(name and matching(name, table.frame.columns) for name in named)
        return bool(
            flagged
            or Finder(table, table.frame.columns).by_name("area")
            or find_axes(table, bool(settings.crs))
        )

    has_id = settings.join_on or settings.id or Finder(sales, sales.frame.columns).by_name("id")
    return bool(has_id) and not settings.lookup and not describes(sales) and describes(properties)


def selected(table: Table, conditions: Sequence[str], settings: ReadSettings) -> tuple[Table, dict[str, str]]:
    faults, assumed = table.faults, {}
    for written in conditions:
        condition = parse_condition(written, table, "--only")
        holds = condition.holds(settings)
        if not holds.any():
            raise LotwiseError(f"No row of {table.name} meets --only {written!r}.")
        faults = faults.fill_null(reason_where(~holds, NOT_ASKED_FOR))
        if condition.sign in ("=", "==") and "|" not in condition.value:
            assumed[condition.column.name] = condition.value
    return replace(table, faults=faults), assumed


def _typed(
    typist: Typist, roles: Roles, date_parts: tuple[str, ...], settings: SalesSettings
) -> tuple[pl.DataFrame, Roles, Recipe]:
    raw, locator = typist.frame, None
    no_prices = pl.repeat(None, raw.height, dtype=pl.Float64, eager=True)
    columns = {
        roles.price: no_prices if roles.price == NO_PRICE else typist.number(roles.price, True, is_money=True)
    }
    if roles.lat and roles.lon:
        locator, *degrees = locate(typist, roles.lat, roles.lon, settings.crs)
        roles = replace(roles, lat=locator.names[0], lon=locator.names[1])
        columns |= dict(zip(locator.names, degrees, strict=True))
    if roles.date:
        columns[roles.date] = typist.date(roles.date, parts=date_parts)
    columns |= {name: text(raw[name]) for name in (roles.id, roles.deed) if name}
    columns |= {name: typist.attribute(name, roles) for name in roles.attributes}
    frame, roles = pl.DataFrame(columns), roles.without(typist.spoilt)
    if doubt := doubt_about_id(frame, roles, bool(settings.id)):
        typist.problems.append(doubt)
        roles = roles.without({str(roles.id): "not the id of one home"})
    return frame, roles, Recipe(locator, date_parts)


def _too_sparse(frame: pl.DataFrame, roles: Roles, recipe: Recipe, typist: Typist) -> list[Problem]:
    """Setting most rows aside for lack of a place or a date would hide a mistake."""
    stopped = {problem.column for problem in typist.problems if problem.level == "stop"}
    needs = []
    if recipe.locator and roles.lat:
        north, east = recipe.locator.north, recipe.locator.east
        fix = (
            "Check that they are not swapped, and any --crs, or add --ignore for both to value by place "
            "names."
        )
        needs.append(
            (north, frame[roles.lat].count(), f"a latitude in {north!r} and a longitude in {east!r}. {fix}")
        )
    if roles.date:
        fix = "Fill them in, or add --ignore for the column to value without dates."
        needs.append((roles.date, frame[roles.date].count(), f"a date in {roles.date!r}. {fix}"))
    return [
        Problem(
            "stop",
            "mostly blank",
            f"Only {count:,} of the {frame.height:,} rows of {typist.name} have {what}",
            name,
        )
        for name, count, what in needs
        if 2 * count < frame.height and name not in stopped
    ]


def _market_labels(raw: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """An ignored column can still show that the markets are mixed."""
    few = [
        c
        for c in raw
        if is_plain(c)
        and c.name not in (roles.price, roles.date, *roles.other_dates)
        and c[:5000].n_unique() <= MOST_MARKET_LABELS
    ]
    return pl.DataFrame(
        few + [raw[n] for n in raw.columns if n == FILE_COLUMN and n not in [c.name for c in few]]
    )
