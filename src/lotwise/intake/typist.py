"""Giving columns their types, and naming each cell that would not take one."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.errors import counted
from lotwise.core.problems import Level, Problem
from lotwise.core.roles import Roles
from lotwise.core.settings import ReadSettings
from lotwise.data.conditions import rescaling
from lotwise.data.coordinates import compass_degrees, is_located, split_pair, to_degrees
from lotwise.data.parsing.damage import turned_to_dates
from lotwise.data.parsing.dates import dates, months
from lotwise.data.parsing.numbers import Mark, NumberHints, numbers
from lotwise.data.parsing.text import as_ones_and_zeros, is_plain, is_yes_no, text
from lotwise.data.reading.table import Table
from lotwise.intake.recipe import YES_NO_UNIT, Locator, Recipe

MOST_UNREADABLE = 0.05
MOST_DAMAGED = 0.2


@dataclass
class Typist:
    frame: pl.DataFrame
    rows: pl.Series
    """Each row's number in the user's table."""
    name: str
    settings: ReadSettings
    known: Recipe | None = None
    """For properties, how the sales were read."""
    factors: list[tuple[str, pl.Series]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    spoilt: dict[str, str] = field(default_factory=dict)
    """Attributes of sales that are beyond use, and why."""
    units: dict[str, str] = field(default_factory=dict)
    date_order: str | None = None

    def attribute(self, name: str, roles: Roles) -> pl.Series:
        if not is_plain(self.frame[name]):
            self._report("stop", "unreadable", name, f"holds {self.frame[name].dtype}, not numbers or text.")
        if name in roles.categories:
            return self.category(name)
        if name in roles.other_dates:
            return self.date(name, is_needed=False)
        values = self.number(name, is_needed=name == roles.area)
        # Zero, or 19 for a year, stands for unknown.
        least = {roles.area: 0, roles.built: 999}.get(name)
        is_sound = least is None or not (values.to_numpy() <= least).any()
        return values if is_sound else values.set((values <= least).fill_null(False), None)

    def category(self, name: str) -> pl.Series:
        column = self.frame[name]
        if self.known.units.get(name) == YES_NO_UNIT if self.known else is_yes_no(column):
            self.units[name] = YES_NO_UNIT
            return as_ones_and_zeros(column)
        return text(column)

    def number(self, name: str, is_needed: bool = False, is_money: bool = False) -> pl.Series:
        column, known = self.frame[name], self.known or Recipe()
        habit = self._habit if column.dtype == pl.String else None
        hints = NumberHints(
            self.settings.decimal, known.typical.get(name), habit, is_money, known.units.get(name, "")
        )
        read = numbers(column, hints)
        values = read.values
        if read.unit:
            self.units[name] = read.unit
        if read.doubtful:
            self._report(
                "stop",
                "decimal mark",
                name,
                f"has numbers such as {read.doubtful}, whose mark could part thousands or decimals. "
                "Say which marks decimals, with --decimal point or --decimal comma.",
            )
        if column.dtype == pl.String and (values.null_count() > column.null_count() or read.unit):
            damaged = turned_to_dates(column)
            values = values.set(damaged, None)
            self._name_damage(column, damaged, is_needed)
            self._name_unread(
                column.set(damaged, None),
                values,
                is_needed,
                "numbers, or are in another currency or unit",
                "Write plain numbers, such as 1234.5",
            )
        for scaled, factors in self.factors:
            values = values * factors if scaled == name else values
        return values.alias(name)

    def date(self, name: str, is_needed: bool = True, parts: tuple[str, ...] = ()) -> pl.Series:
        column = self.frame[name]
        if parts:
            day = (
                numbers(self.frame[parts[1]]).values.cast(pl.Int64, strict=False) if parts[1:] else pl.lit(1)
            )
            year = numbers(column).values.cast(pl.Int64, strict=False)
            column = pl.select(
                pl.format("{}-{}-{}", year, months(self.frame[parts[0]]), day).alias(name)
            ).to_series()
        borrowed = self.date_order or (self.known.date_order if self.known else None)
        read = dates(column, self.settings.date_order or borrowed)
        if read.doubtful and not self.settings.date_order:
            doubt = f"has dates such as {read.doubtful}, which could be day-first or month-first."
            if borrowed:
                self._report(
                    "warning",
                    "date order",
                    name,
                    f"{doubt} They are read as {borrowed}, like the sale dates. --date-order changes that.",
                )
            else:
                self._report("stop", "date order", name, f"{doubt} Add --date-order dmy or --date-order mdy.")
        self.date_order = self.date_order or read.order
        if borrowed or self.settings.date_order or not read.doubtful:
            self._name_unread(column, read.values, is_needed, "dates", "Write them as YYYY-MM-DD")
        return read.values.alias(name)

    def axes(self, north: str, east: str) -> tuple[pl.Series, pl.Series]:
        """As they were written, in degrees or not."""
        if north != east:
            return self._axis(north), self._axis(east)
        first, second = split_pair(self.frame[north])
        self._name_unread(
            text(self.frame[north]), first, True, "pairs of coordinates", "Write them as 50.08, 14.42"
        )
        return (second, first) if _usual_size(first) > 90 >= _usual_size(second) else (first, second)

    def coordinates(self, locator: Locator, axes: tuple[pl.Series, pl.Series]) -> tuple[pl.Series, pl.Series]:
        """Both are null unless they make a place."""
        lat, lon = (axis.to_numpy() for axis in axes)
        usable = (lat != 0) | (lon != 0)
        if locator.crs:
            lat, lon = to_degrees(lon, lat, locator.crs)
        usable &= is_located(lat, lon)
        north, east = (pl.Series(np.where(usable, angles, np.nan), nan_to_null=True) for angles in (lat, lon))
        return north, east

    def _axis(self, name: str) -> pl.Series:
        column = self.frame[name]
        if column.dtype == pl.String and column.str.contains(r"[°ºNSEW]\s*$|^[NSEW]|°").any():
            values = compass_degrees(column)
            self._name_unread(column, values, True, "coordinates", "Write degrees, such as 50.08")
            return values
        # 50.123 is degrees, whatever the table's habit. 530,123 is not.
        as_decimals = (
            text(column).str.replace(",", ".").cast(pl.Float64, strict=False)
            if column.dtype == pl.String
            else None
        )
        if (
            as_decimals is not None
            and as_decimals.count() == column.count()
            and _usual_size(as_decimals) <= 180
            and not self.settings.crs
        ):
            return as_decimals
        return self.number(name, is_needed=True)

    @cached_property
    def _habit(self) -> Mark | None:
        sample = self.frame.select(pl.col(pl.String)).gather_every(1 + self.frame.height // 300)
        decimals = {
            mark: rf"^-?[0-9]+{sign}([0-9]{{1,2}}|[0-9]{{4,}})$"
            for mark, sign in (("point", r"\."), ("comma", ","))
        }
        point, comma = (
            sum(sample.select(pl.all().str.contains(form).sum()).row(0)) if sample.width else 0
            for form in decimals.values()
        )
        return "comma" if comma > point else "point" if point else None

    def _name_damage(self, column: pl.Series, damaged: pl.Series, is_needed: bool) -> None:
        if count := int(damaged.sum()):
            what = (
                f"has {counted(count, 'number')} that a spreadsheet turned into dates: "
                f"{self._examples(column, damaged)}."
            )
            outcome = self._outcome(
                column.name,
                count / column.count(),
                MOST_DAMAGED,
                is_needed,
                "a spreadsheet turned its decimals into dates",
            )
            fix = "Export the file again without opening it in a spreadsheet."
            self._report(
                "warning" if outcome else "stop", "spreadsheet damage", column.name, f"{what} {outcome}{fix}"
            )

    def _name_unread(
        self, column: pl.Series, values: pl.Series, is_needed: bool, kind: str, fix: str
    ) -> None:
        """Words such as "unknown" or "POA" are blanks. A cell with digits that won't read is a mistake."""
        unread = values.is_null() & column.is_not_null()
        if not unread.any():
            return
        cells = text(column)
        mistaken = unread & cells.str.contains(r"\d").fill_null(False)
        if count := int(mistaken.sum()):
            what = (
                f"has {counted(count, 'cell')} that cannot be read as {kind}: "
                f"{self._examples(cells, mistaken)}."
            )
            outcome = self._outcome(
                column.name,
                count / column.count(),
                MOST_UNREADABLE,
                is_needed,
                "many of its cells cannot be read",
            )
            flag = "" if is_needed or self.known else ", or add --category for it"
            self._report(
                "warning" if outcome else "stop", "unreadable", column.name, f"{what} {outcome}{fix}{flag}."
            )
        if (words := unread & ~mistaken).any():
            what = (
                f"has words in {counted(int(words.sum()), 'cell')}, which count as blank: "
                f"{self._examples(cells, words)}."
            )
            self._report("warning" if self.known else "note", "words as blanks", column.name, what)

    def _outcome(self, name: str, share: float, most: float, is_needed: bool, reason: str) -> str:
        """What becomes of a column with this share of bad cells. Empty if the run must stop."""
        if share <= most:
            return "They count as blank. "
        if is_needed or self.known:
            return ""
        self.spoilt[name] = reason
        return "The column is left out. "

    def _examples(self, cells: pl.Series, chosen: pl.Series) -> str:
        pairs = zip(cells.filter(chosen)[:3], self.rows.filter(chosen)[:3], strict=True)
        return ", ".join(f"{cell[:40]!r} in row {row}" for cell, row in pairs)

    def _report(self, level: Level, kind: str, column: str, what: str) -> None:
        self.problems.append(Problem(level, kind, f"Column {column!r} of {self.name} {what}", column))


def typist_of(table: Table, settings: ReadSettings, known: Recipe | None = None) -> Typist:
    """For the rows without a fault."""
    usable = table.faults.is_null()
    factors = [rescaling(written, table, settings) for written in settings.rescale]
    frame, rows = table.frame, table.row_numbers
    if table.faults.null_count() < frame.height:
        frame, rows = frame.filter(usable), rows.filter(usable)
    return Typist(
        frame,
        rows,
        table.name,
        settings,
        known,
        [(n, each.filter(usable)) for n, each in factors],
    )


def are_degrees(north: pl.Series, east: pl.Series) -> bool:
    return max(_usual_size(north), _usual_size(east)) <= 360


def _usual_size(values: pl.Series) -> float:
    sizes = np.abs(values.to_numpy())
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def typical_sizes(frame: pl.DataFrame, names: tuple[str, ...]) -> dict[str, float]:
    return {name: size for name in names if (size := _usual_size(frame[name]))}
