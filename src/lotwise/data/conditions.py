"""`--only`, `--rescale` and `--set`: small conditions on a table's columns. They are never run as code."""

import datetime
import operator
import re
from dataclasses import dataclass

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.names import matching
from lotwise.core.settings import ReadSettings
from lotwise.data.parsing.dates import dates
from lotwise.data.parsing.numbers import NumberHints, numbers
from lotwise.data.parsing.text import as_ones_and_zeros, is_yes_no, keys, text
from lotwise.data.reading.table import Table

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ROW = "row"


@dataclass(frozen=True)
class Condition:
    column: pl.Series
    sign: str
    value: str
    is_whole: bool
    """In a piece of a table, a condition may well hold nowhere."""

    def holds(self, settings: ReadSettings) -> pl.Series:
        """A blank equals only an empty value, and is neither above nor below anything."""
        if self.sign in _ORDERINGS:
            return self._ordered(settings).fill_null(False)
        as_keys = as_ones_and_zeros if is_yes_no(self.column) else keys
        wanted = as_keys(pl.Series([self.value, *self.value.split("|")]))
        equal = as_keys(self.column).fill_null("").is_in(wanted.to_list())
        if not equal.any() and self.is_whole:
            found = text(self.column).drop_nulls().value_counts(sort=True, name=" count").to_series()
            raise LotwiseError(
                f"No row has {self.value!r} in {self.column.name!r}. It holds {quoted(found)}."
            )
        return ~equal if self.sign == "!=" else equal

    def _ordered(self, settings: ReadSettings) -> pl.Series:
        compare = _ORDERINGS[self.sign]
        try:
            if not re.fullmatch(r"\d{4}-\d\d-\d\d", self.value):
                return compare(numbers(self.column, NumberHints(settings.decimal)).values, float(self.value))
            day = datetime.date.fromisoformat(self.value)
        except ValueError:
            raise LotwiseError(
                f"After {self.sign}, write a plain number or YYYY-MM-DD, not {self.value!r}."
            ) from None
        return compare(dates(self.column, settings.date_order).values, day)


def parse_condition(written: str, table: Table, flag: str) -> Condition:
    """COLUMN, a sign, and a value. A column's name may hold a sign itself."""
    splits = [
        (written[: s.start()].strip(), s[0], written[s.end() :])
        for s in re.finditer(r"[!<>=]?=|[<>]", written)
    ]
    if not splits:
        raise LotwiseError(f"{flag} takes a condition such as 'type=flat' or 'price>1000', not {written!r}.")
    for name, sign, value in splits:
        if found := matching(name, table.frame.columns):
            return Condition(table.frame[found], sign, value.strip().strip("'\""), table.start is None)
    name, sign, value = splits[0]
    if name != ROW:
        raise LotwiseError(table.lacks(name, flag))
    return Condition(table.row_numbers.alias(ROW), sign, value.strip(), table.start is None)


def rows_where(written: str, table: Table, settings: ReadSettings, flag: str) -> tuple[str, pl.Series]:
    """From "CHANGE where A and B", the change and the rows that it is for."""
    change, *conditions = re.split(r"\s+where\s+", written, maxsplit=1)
    rows = pl.repeat(True, table.frame.height, eager=True)
    for condition in re.split(r"\s+and\s+", conditions[0]) if conditions else ():
        rows &= parse_condition(condition, table, flag).holds(settings)
    if conditions and not rows.any() and table.start is None:
        raise LotwiseError(f"No row of {table.name} meets the condition of {flag} {written!r}.")
    return change, rows


def rescaling(written: str, table: Table, settings: ReadSettings) -> tuple[str, pl.Series]:
    """From "price*1000 where date<2020-05-01", the column and each row's factor."""
    change, rows = rows_where(written, table, settings, "--rescale")
    parts = re.fullmatch(r"(.+?)\s*([*/])\s*([0-9]*\.?[0-9]+(?:e[+-]?[0-9]{1,2})?)\s*", change)
    if not parts or not float(parts[3]):
        raise LotwiseError(f"--rescale takes 'COL*FACTOR' or 'COL*FACTOR where CONDITION', not {written!r}.")
    factor = float(parts[3]) if parts[2] == "*" else 1 / float(parts[3])
    return table.column(parts[1], "--rescale").name, pl.select(
        pl.when(rows).then(factor).otherwise(1.0)
    ).to_series()
