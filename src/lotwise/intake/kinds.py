"""Whether a column that has no single role is a number, a date, a category, or none of them."""

import re

import polars as pl

from lotwise.data.parsing.damage import turned_to_dates
from lotwise.data.parsing.dates import looks_like_dates
from lotwise.data.parsing.numbers import numbers
from lotwise.data.parsing.text import is_plain, text
from lotwise.data.vocabulary import (
    CODE_NAMES,
    IDENTIFIER_WORD,
    PLACE_NAMES,
    ROLE_NAMES,
    ROW_NUMBER_NAMES,
    is_named,
)

KINDS = ("number", "date", "category", "place")
IDENTIFIER = "an identifier"
FREE_TEXT = "text that differs on nearly every row"
SAMPLE = 4000


def sample_of(column: pl.Series) -> pl.Series:
    """Filled cells, chosen by what they hold and not by where they stand."""
    cells = column.drop_nulls()
    if len(cells) <= SAMPLE or column.dtype == pl.Object:
        return cells
    counts = cells.alias("cell").value_counts(name="count")
    if counts.height > SAMPLE:
        return (
            counts["cell"]
            .filter(counts["cell"].hash() % (1 + counts.height // SAMPLE) == 0)
            .sort()
            .alias(column.name)
        )
    counts = counts.sort("cell")
    shares = (counts["count"] * (SAMPLE / len(cells))).ceil().cast(int)
    return (
        counts["cell"]
        .gather(pl.int_range(counts.height, eager=True).repeat_by(shares).explode())
        .alias(column.name)
    )


def reason_to_skip(column: pl.Series) -> str | None:
    if column.null_count() == len(column):
        return "wholly blank"
    if is_named(column.name, ROW_NUMBER_NAMES):
        return (
            "row numbers" if is_plain(column) and numbers(sample_of(column)).values.count() else "has no name"
        )
    return None


def kind_of(column: pl.Series, is_wanted: bool = False) -> str:
    """One of KINDS, or the reason why the column is no attribute. A wanted column is never an identifier."""
    if not is_plain(column):
        return "neither numbers nor text"
    if is_named(column.name, PLACE_NAMES):
        return "place"
    if looks_like_dates(column):
        return "date"
    distinct = column.n_unique()
    mostly_unique = not is_wanted and distinct > max(15, 0.8 * column.count())
    sample = sample_of(column)
    cells = text(sample)
    has_zeros = cells.str.contains(r"^0[0-9]{2,}$").any() and cells.str.contains(
        r"^[0-9]+$"
    ).sum() > 0.9 * len(cells)
    is_code = has_zeros or is_named(column.name, CODE_NAMES)
    named_as_id = re.search(IDENTIFIER_WORD, column.name) or is_named(
        column.name, *ROLE_NAMES["id"], *ROLE_NAMES["deed"]
    )
    if mostly_unique and (is_code or named_as_id):
        return IDENTIFIER
    if is_code:
        return "category"
    read = numbers(sample)
    damaged = turned_to_dates(cells) if sample.dtype == pl.String else cells.is_null()
    readable = int((read.values.is_not_null() & ~damaged).sum())
    if readable and (
        readable + damaged.sum() >= 0.98 * len(cells) or (readable > len(cells) / 2 and distinct > 20)
    ):
        return "number"
    if damaged.sum() > 0.9 * len(cells) and distinct > 20:
        return "number"
    return FREE_TEXT if mostly_unique else "category"
