"""Numbers, with either decimal mark, separators, currencies and units."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from lotwise.data.columns import finite
from lotwise.data.parsing.text import as_ones_and_zeros, is_plain, is_yes_no, text
from lotwise.data.parsing.units import conversion, quantity, read_affix

Mark = Literal["point", "comma"]

_PARTS = r"^(?<before>[^0-9]*?)(?<digits>[+-]?[.,]?[0-9]+([.,][0-9]+)*(e[+-]?[0-9]+)?)(?<after>.*)$"
_POINT = r"^[+-]?(([0-9]+|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]+)?|\.[0-9]+)(e[+-]?[0-9]+)?$"
_COMMA = r"^[+-]?(([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?|,[0-9]+)(e[+-]?[0-9]+)?$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
MOST_AFFIXES = 200


@dataclass(frozen=True)
class NumberHints:
    """What settles a cell such as 1.234, strongest first. The column's own other cells come before all."""

    mark: Mark | None = None
    """What the user stated."""
    typical: float | None = None
    """The size of this column's numbers among the sales."""
    habit: Mark | None = None
    """The mark of the table's other columns."""
    is_money: bool = False
    unit: str = ""
    """The unit to convert to. Without it, the column's commonest."""


class Numbers(NamedTuple):
    values: pl.Series
    unit: str = ""
    currency: str = ""
    doubtful: str | None = None
    """A cell that nothing settled, and that was read as in English."""


def numbers(column: pl.Series, hints: NumberHints | None = None) -> Numbers:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return Numbers(column if column.dtype == pl.Float64 else column.cast(pl.Float64))
    cells = text(column)
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        pointed = cells.filter(cells.str.contains(".", literal=True))
        if pointed.is_empty() or not all(
            part.str.contains(_MAYBE_THOUSANDS).all() for part in (pointed[:50], pointed)
        ):
            return Numbers(finite(values))
    if is_plain(column) and is_yes_no(cells):
        return Numbers(as_ones_and_zeros(cells).cast(pl.Float64))
    counts = cells.drop_nulls().alias("cell").value_counts(name="count")
    read = _written(counts, hints or NumberHints())
    return read._replace(
        values=finite(
            cells.replace_strict(counts["cell"], read.values, default=None, return_dtype=pl.Float64)
        )
    )


def _written(counts: pl.DataFrame, hints: NumberHints) -> Numbers:
    """`counts` has each different `cell` and its `count`."""
    cell = pl.col("cell").str.normalize("NFKC").str.to_lowercase().str.replace_all("[−\u2013]", "-")
    for _ in range(2):  # matches cannot overlap, so one pass joins only every other group
        cell = cell.str.replace_all(r"([0-9])[ '’]([0-9]{3})([^0-9]|$)", "$1$2$3")
    parts = counts.select("cell", "count", parts=cell.str.extract_groups(_PARTS)).unnest("parts")
    digits = pl.col("digits")
    parts = parts.with_columns(
        point=digits.str.extract(_POINT, 0).str.replace_all(",", "").cast(pl.Float64),
        comma=digits.str.extract(_COMMA, 0)
        .str.replace_all(".", "", literal=True)
        .str.replace(",", ".")
        .cast(pl.Float64),
    )
    parts, unit, currency = _with_scales(parts, hints)
    point, comma = (parts[reading] * parts["scale"] for reading in ("point", "comma"))
    is_doubtful = (point != comma).fill_null(False)
    shown: dict[Mark, bool] = {
        "point": (point.is_not_null() & comma.is_null()).any(),
        "comma": (comma.is_not_null() & point.is_null()).any(),
    }
    marks = [mark for mark, is_shown in shown.items() if is_shown]
    sure = marks[0] if len(marks) == 1 else None
    mark, doubtful = sure or hints.mark, None
    if mark is None and is_doubtful.any():
        settled = point.fill_null(comma).filter(~is_doubtful).abs()
        typical = _median(settled.filter(settled > 0)) or hints.typical
        if typical:
            # Cell by cell, since files of both kinds may have been put together.
            nearer = (comma.abs() / typical).log().abs() < (point.abs() / typical).log().abs()
            use_comma = (
                nearer if marks or hints.typical else _for_all(nearer.filter(is_doubtful), len(nearer))
            )
            values = comma.zip_with(use_comma.fill_null(False), point).fill_null(comma).fill_null(point)
            return Numbers(_agreeing(values, parts), unit, currency)
        mark, doubtful = _by_habit(parts.filter(is_doubtful), hints, currency)
    values = comma.fill_null(point) if mark == "comma" else point.fill_null(comma)
    return Numbers(_agreeing(values, parts), unit, currency, doubtful)


def _for_all(votes: pl.Series, count: int) -> pl.Series:
    return pl.repeat(2 * votes.sum() > len(votes), count, eager=True)


def _by_habit(doubtful: pl.DataFrame, hints: NumberHints, currency: str) -> tuple[Mark, str | None]:
    """Money has no third decimal, unless it is counted in thousands or millions."""
    cell, digits, scale = doubtful.sort("cell")["cell", "digits", "scale"].row(0)
    as_thousands: Mark = "comma" if "." in digits else "point"
    if currency and abs(scale) < 1000:
        return as_thousands, None
    habit = hints.habit or "point"
    return habit, cell if hints.is_money and habit != as_thousands else None


def _with_scales(parts: pl.DataFrame, hints: NumberHints) -> tuple[pl.DataFrame, str, str]:
    """Add each cell's `scale` to the column's unit: null for another currency or quantity."""
    written = parts.drop_nulls("digits").group_by("before", "after").agg(pl.col("count").sum())
    written = written.sort("count", "before", "after", descending=True).head(MOST_AFFIXES)
    affixes = [(read_affix(before, after, hints.is_money), count) for before, after, count in written.rows()]
    units: Counter[str] = Counter()
    currencies: Counter[str] = Counter()
    for affix, count in affixes:
        if affix:
            units[affix.unit] += count
            currencies[affix.currency] += count
    bare = units.pop("", 0)
    currencies.pop("", None)
    # Among plain numbers, a rare unknown word may be anything: "1.2 mil".
    known = [unit for unit, count in units.most_common() if quantity(unit) or count >= bare]
    unit = hints.unit if quantity(hints.unit) else next(iter(known), hints.unit)
    currency = currencies.most_common(1)[0][0] if currencies else ""
    scales = []
    for affix, _ in affixes:
        factor = affix and affix.currency in ("", currency) and conversion(affix.unit or unit, unit)
        scales.append(affix.scale * factor if affix and factor else None)
    written = written.select(
        "before",
        "after",
        scale=pl.Series(scales, dtype=pl.Float64),
        has_unit=pl.Series([bool(affix and affix.unit) for affix, _ in affixes], dtype=pl.Boolean),
    )
    return parts.join(written, ["before", "after"], "left", maintain_order="left"), unit, currency


def _agreeing(values: pl.Series, parts: pl.DataFrame) -> pl.Series:
    """A few "0.5 acres" among plain square feet are in another unit than the rest, which is not stated."""
    has_unit = parts["has_unit"].fill_null(False)
    stated, bare = (_median(values.filter(rows).abs()) for rows in (has_unit, ~has_unit))
    if stated and bare and abs(np.log(stated / bare)) > np.log(7):
        fewer = 2 * parts["count"].filter(has_unit).sum() < parts["count"].sum()
        return values.set(has_unit if fewer else ~has_unit & (values != 0).fill_null(False), None)
    return values


def _median(values: pl.Series) -> float | None:
    return values.to_frame().median().item()
