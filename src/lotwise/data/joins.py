"""Adding columns from a parcel table or a look-up table. A join never adds a row."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from lotwise.core.errors import LotwiseError, counted, quoted
from lotwise.core.names import matching
from lotwise.core.problems import Problem
from lotwise.data.parsing.text import is_plain, keys, text
from lotwise.data.reading.table import Table, reason_where
from lotwise.data.vocabulary import (
    COORDINATE_NAMES,
    POSTCODE_NAMES,
    ROLE_NAMES,
    ROW_NUMBER_NAMES,
    is_named,
    names_a_coordinate,
)

_KEY_NAMES = ((POSTCODE_NAMES,), ROLE_NAMES["id"])


@dataclass(frozen=True)
class Lookup:
    """A look-up table as the model keeps it. Cells are text, and empty where blank."""

    name: str
    on: str
    keys: tuple[str, ...]
    names: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]

    @cached_property
    def _frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(
            dict(zip(self.names, self.columns, strict=True)), dict.fromkeys(self.names, pl.String)
        )
        return frame.select(pl.all().replace("", None))

    @cached_property
    def _keys(self) -> pl.Series:
        return pl.Series(self.keys, dtype=pl.String)

    def joined(self, table: Table) -> Table:
        """A table without the key may still bring the columns itself."""
        if (on := matching(self.on, table.frame.columns)) is None:
            return table
        rows = _matches(table.frame[on], self._keys)
        problems = table.problems
        if len(unknown := text(table.frame[on]).filter(rows.is_null()).drop_nulls()):
            message = (
                f"{counted(len(unknown), 'row')} of {table.name} found no {on!r} in {self.name}: "
                f"{quoted(unknown.unique().sort(), 3)}."
            )
            problems += (Problem("warning", "not in look-up", message, on),)
        return replace(table, frame=_widened(table.frame, self._frame, rows), problems=problems)


def fit_lookup(table: Table, other: Table, join_on: tuple[str, ...]) -> Lookup:
    on, key = _key_columns(table, other, join_on)
    found, extra = _distinct_rows(other, key)
    if len(repeated := found.filter(found.is_duplicated()).unique().sort()):
        raise LotwiseError(
            f"{other.name} has rows that differ for one {key!r}: {quoted(repeated, 3)}. "
            "A look-up table needs one row for each."
        )
    columns = tuple(tuple(text(column).fill_null("")) for column in extra)
    return Lookup(other.name, on, tuple(found), tuple(extra.columns), columns)


def with_parcels(sales: Table, parcels: Table, join_on: tuple[str, ...]) -> Table:
    on, key = _key_columns(sales, parcels, join_on)
    found, extra = _distinct_rows(parcels, key)
    is_single = found.is_unique()
    rows = _matches(sales.frame[on], found.filter(is_single))
    has_several = _matches(sales.frame[on], found.filter(~is_single).unique()).is_not_null()
    faults = sales.faults.fill_null(reason_where(has_several, "several rows in the parcel table"))
    faults = faults.fill_null(reason_where(rows.is_null(), "no row in the parcel table"))
    note = Problem("note", "join", f"Joined {parcels.name} to {sales.name} by {on!r}.", on)
    frame = _widened(sales.frame, extra.filter(is_single), rows)
    return replace(sales, frame=frame, faults=faults, problems=(*sales.problems, *parcels.problems, note))


def _distinct_rows(table: Table, key: str) -> tuple[pl.Series, pl.DataFrame]:
    """The keys, and the other columns, with each repeated row once."""
    names = [
        c.name
        for c in table.frame
        if c.name != key and is_plain(c) and not is_named(c.name, ROW_NUMBER_NAMES)
    ]
    if not names:
        raise LotwiseError(f"{table.name} has no column to add besides {key!r}.")
    frame = table.frame[names].with_columns(keys(table.frame[key])).filter(table.faults.is_null())
    frame = frame.drop_nulls(key).unique(maintain_order=True)
    return frame[key], frame.drop(key)


def _matches(column: pl.Series, known: pl.Series) -> pl.Series:
    return keys(column).replace_strict(
        known, pl.int_range(len(known), eager=True), default=None, return_dtype=pl.Int64
    )


def _widened(frame: pl.DataFrame, extra: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Where both tables have a column, the other table only fills its blanks."""
    columns = {}
    for column in extra:
        cells = column.gather(rows)
        own = _namesake(column.name, frame.columns, COORDINATE_NAMES)
        if own is None:
            columns[column.name] = cells
        elif frame[own].dtype == cells.dtype:
            columns[own] = frame[own].fill_null(cells)
        else:
            columns[own] = text(frame[own]).fill_null(text(cells))
    return frame.with_columns(cells.alias(name) for name, cells in columns.items())


def _namesake(name: str, names: list[str], synonyms: tuple[tuple[str, ...], ...]) -> str | None:
    alike = (n for patterns in synonyms if is_named(name, *patterns) for n in names if is_named(n, *patterns))
    return matching(name, names) or next(alike, None)


def _key_columns(table: Table, other: Table, join_on: tuple[str, ...]) -> tuple[str, str]:
    """What `--join-on` names, or else the shared column that best tells the other table's rows apart."""
    own, theirs = table.frame.columns, other.frame.columns
    stated = [
        (matching(left, own), matching(right or left, theirs))
        for left, _, right in (p.partition("=") for p in join_on)
    ]
    pairs = [(left, right) for left, right in stated if left and right]
    if not pairs:
        shared = [
            (_namesake(name, own, _KEY_NAMES), name)
            for name in theirs
            if not is_named(name, ROW_NUMBER_NAMES)
        ]
        pairs = [(left, right) for left, right in shared if left and not names_a_coordinate(right)]
        pairs = [pair for pair in pairs if other.frame[pair[1]].n_unique() >= other.frame.height / 2]
        pairs.sort(
            key=lambda pair: (
                not any(is_named(pair[1], *n) for n in _KEY_NAMES),
                -other.frame[pair[1]].n_unique(),
            )
        )
    if not pairs:
        raise LotwiseError(
            f"No column of {table.name} is a key of {other.name}, which has {quoted(theirs)}. "
            "Name it with --join-on COL, or with --join-on COL=OTHER if the names differ."
        )
    left, right = pairs[0]
    if not _matches(table.frame[left], keys(other.frame[right]).drop_nulls().unique()).count():
        raise LotwiseError(
            f"No {left!r} of {table.name}, such as {quoted(table.frame[left].drop_nulls()[:2])}, "
            "is among the "
            f"{right!r} of {other.name}, such as {quoted(other.frame[right].drop_nulls()[:2])}. "
            "Check --join-on."
        )
    return left, right
