"""Giving a table's columns the types that their roles call for. Sales and properties share this."""

import re

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.roles import Roles
from lotwise.data import parsing
from lotwise.data.reading import Table


def typed_sales(table: Table, roles: Roles) -> pl.DataFrame:
    return _typed(table, roles, list(dict.fromkeys([*roles.singles().values(), *roles.attributes])))


def typed_properties(table: Table, roles: Roles, with_dates: bool = True) -> pl.DataFrame:
    """The price is never read. The id and the date may be absent, and then come out blank."""
    optional = [name for name in (roles.id, roles.date) if name]
    needed = [*roles.coordinates, *roles.attributes]
    spelt = {_loosely(name): name for name in table.frame.columns}
    columns = {}
    for name in needed + optional:
        found = name if name in table.frame.columns else spelt.get(_loosely(name))
        if found is not None and (with_dates or name != roles.date):
            columns[name] = table.frame[found]
        elif name in optional:
            columns[name] = pl.Series([None] * table.frame.height, dtype=pl.String)
    if absent := [name for name in needed if name not in columns]:
        raise LotwiseError(
            f"{table.name} lacks {len(absent)} of the model's columns: {quoted(absent, 30)}. "
            "Add each, blank where it is unknown, or fit again with --ignore for it."
        )
    if not columns:  # a model of prices alone; the rows must still be counted
        return pl.select(row=pl.int_range(table.frame.height))
    return _typed(Table(pl.DataFrame(columns), table.name), roles, needed + optional)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]", "", name.casefold())


def _typed(table: Table, roles: Roles, names: list[str]) -> pl.DataFrame:
    columns, problems = {}, []
    commas = parsing.has_decimal_commas(table.frame[[n for n in names if n not in roles.categories]])
    for name in names:
        column = table.frame[name]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            problems.append(f"Column {name!r} of {table.name} holds {column.dtype}, not numbers or text.")
        elif name == roles.id or name in roles.categories:
            columns[name] = parsing.text(column)
        elif name == roles.price and not commas and parsing.may_be_thousands(column):
            problems.append(
                f"The points in column {name!r} of {table.name} could mark thousands or decimals. "
                "Write prices without thousands separators, and with at most two decimals."
            )
        else:
            is_date = name == roles.date or name in roles.other_dates
            columns[name] = parsing.dates(column) if is_date else parsing.numbers(column, commas)
            if problem := _unreadable(column, columns[name], table.name, roles):
                problems.append(problem)
    if problems:
        raise LotwiseError("\n".join(problems))
    frame = pl.DataFrame(columns)
    if roles.area:
        frame = frame.with_columns(frame[roles.area].set(frame[roles.area].le(0).fill_null(False), None))
    return frame


def _unreadable(column: pl.Series, parsed: pl.Series, table: str, roles: Roles) -> str | None:
    """Words such as "unknown" or "POA" are blanks. A cell with digits that won't read is a mistake."""
    rows = parsed.is_null().arg_true()
    cells = parsing.text(column.gather(rows))
    has_digits = cells.str.contains("[0-9]").fill_null(False)
    rows, cells = rows.filter(has_digits), cells.filter(has_digits)
    if rows.is_empty():
        return None
    examples = ", ".join(
        f"{cell[:40]!r} in row {row + 1}" for row, cell in zip(rows[:3], cells[:3], strict=True)
    )
    if parsed.dtype == pl.Date:
        kind, fix = "dates", "Write them as YYYY-MM-DD"
    else:
        kind, fix = "numbers", "Write plain numbers, such as 1234.5"
        if column.name not in roles.singles().values():
            fix += f", or fit with --category {column.name}"
    return (
        f"Column {column.name!r} of {table} has {len(rows):,} cells that are not {kind}: {examples}. {fix}."
    )


def is_located(frame: pl.DataFrame, roles: Roles) -> pl.Series:
    """(0, 0) is a geocoder's blank. Longitudes may run from -180 to 180 or from 0 to 360."""
    lat, lon = (frame[name] for name in roles.coordinates)
    return ((lat.abs() <= 90) & lon.is_between(-180, 360) & ((lat != 0) | (lon != 0))).fill_null(False)
