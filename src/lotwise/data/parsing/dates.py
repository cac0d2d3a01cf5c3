"""Dates in the usual spellings. Where a cell has several readings, its column chooses among them."""

import datetime
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from lotwise.core.names import unaccented
from lotwise.data.parsing.text import text

# How each month's name starts in English, Spanish, Czech, French, German, Polish and Portuguese.
_MONTHS = (
    "jan|ene|led|sty",
    "feb|fev|uno|lut",
    "mar|bre|mrz|maer",
    "apr|abr|avr|dub|kwi",
    "may|mai|maj|kve",
    "jun|juin|cerven$|cervna|cvn|cze",
    "jul|juil|cervenec|cervence|cvc|lip",
    "aug|ago|aou|srp|sie",
    "sep|set|zar|wrz",
    "oct|okt|out|rij|paz",
    "nov|lis",
    "dec|dic|dez|pro|gru",
)
_CLOCK = r"(?i)([0-9])(T[0-9]{4,6}|(T|[ ,:]+|,? at )[0-9]{1,2}:[0-9]{2}).*$"
_FILLERS = re.compile(r"(?<=\d)(st|nd|rd|th|er|o)\b|\b(de|del|of|r|(mon|tue|wed|thu|fri|sat|sun)[a-z]*)\b")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_FIELDS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}
SURE = "sure"
YEARS = range(1800, 2201)


class Dates(NamedTuple):
    values: pl.Series
    order: str | None = None
    """Of day, month and year, if the spelling left it open."""
    doubtful: str | None = None
    """A cell whose order the column did not settle."""


def dates(column: pl.Series, order: str | None = None) -> Dates:
    """`order` is used where the column does not settle it."""
    if column.dtype in (pl.Date, pl.Datetime):
        days = column.dt.date()
        return Dates(days.set(~days.dt.year().is_between(YEARS[0], YEARS[-1]).fill_null(True), None))
    cells = _without_clock(text(column))
    counts = cells.drop_nulls().alias("cell").value_counts(name="count").sort("cell")
    readings = [_readings(cell) for cell in counts["cell"]]
    votes: Counter[str] = Counter()
    for ways, count in zip(readings, counts["count"], strict=True):
        votes.update(dict.fromkeys(ways.keys() - {SURE}, count))
    chosen, rival = _choose(votes, readings)
    doubtful = None
    if rival:
        doubtful = next(
            (cell for cell, r in zip(counts["cell"], readings, strict=True) if r.get(chosen) != r.get(rival)),
            None,
        )
        chosen = order if order and order in votes else chosen
    days = pl.Series([ways.get(SURE) or ways.get(chosen) for ways in readings], dtype=pl.Date)
    values = cells.replace_strict(counts["cell"], days, default=None, return_dtype=pl.Date)
    return Dates(values, chosen if chosen in _FIELDS else None, doubtful)


def _without_clock(cells: pl.Series) -> pl.Series:
    """Seconds or milliseconds since 1970 become days too, so that few different cells remain."""
    cells = cells.str.replace(_CLOCK, "$1").str.replace(r"^([0-9]{5})[.,][0-9]+$", "$1")
    cells = cells.str.replace(r"^([12][0-9]{7})([0-9]{6}|[.,]0+)$|^([0-9]{4}|[0-9]{6})[.,]0+$", "$1$3")
    seconds = cells.str.extract(r"^([0-9]{9}|1[0-9]{9})([0-9]{3})?(\.[0-9]+)?$").cast(pl.Int64)
    if 2 * seconds.count() > cells.count():
        return (seconds // 86_400).cast(pl.Int32).cast(pl.Date).cast(pl.String).fill_null(cells)
    return cells


def _choose(votes: Counter[str], readings: list[dict[str, datetime.date]]) -> tuple[str, str | None]:
    """The way that reads most cells, and a rival if the column does not rule that out."""
    if not votes:
        return SURE, None
    year_count = {way: len({ways[way].year for ways in readings if way in ways}) for way in votes}
    # Taking days for two-digit years scatters the dates over thirty years.
    ranked = sorted(votes, key=lambda way: (-votes[way], "ymd" in votes and year_count[way], way))
    best = ranked[0]
    for other in ranked[1:]:
        if {best, other} == {"dmy", "mdy"}:
            against = sum(other in ways and best not in ways for ways in readings)
            if votes[other] == votes[best] or against > 0.01 * len(readings) + 1:
                return best, other
        elif "ymd" in (best, other) and votes[other] == votes[best] and year_count[other] == year_count[best]:
            return best, other
    return best, None


def month_number(word: str) -> int | None:
    word = unaccented(word).rstrip(".")
    found = (number for number, starts in enumerate(_MONTHS, 1) if re.match(starts, word))
    return next(found, None) if word.isalpha() and len(word) <= 12 else None


def _readings(cell: str) -> dict[str, datetime.date]:
    parts = re.findall(r"\d+|[^\W\d_]+", _FILLERS.sub(" ", unaccented(cell))) if len(cell) < 60 else []
    digits = [part for part in parts if part.isdecimal()]
    words = [part for part in parts if not part.isdecimal()]
    if len(words) > 1 or not 1 <= len(digits) <= 3:
        return {}
    fields = _with_word(words[0], digits) if words else _digits_alone(digits)
    readings = {}
    for way, (year, month, day) in fields.items():
        full_year = int(year) + (0 if len(year) != 2 else 2000 if int(year) <= 40 else 1900)
        with suppress(ValueError, OverflowError):
            if full_year in YEARS:
                readings[way] = datetime.date(full_year, int(month), int(day))
    return readings


Fields = dict[str, tuple[str, int | str, int | str]]


def _with_word(word: str, digits: list[str]) -> Fields:
    """A month's name, or the letter of a quarter or month: 2024Q1, 1T 2024, 2024M03."""
    *rest, year = sorted(digits, key=lambda part: len(part) == 4)
    if word in ("q", "t", "m") and len(rest) == 1 and len(year) == 4:
        return {SURE: (year, rest[0] if word == "m" else 3 * int(rest[0]) - 2, 1)}
    month = month_number(word)
    return {SURE: (year, month, rest[0] if rest else 1)} if month and len(rest) < 2 else {}


def _digits_alone(digits: list[str]) -> Fields:
    first, last = digits[0], digits[-1]
    if len(digits) == 3:
        ways = {SURE: _FIELDS["ymd"]} if len(first) == 4 else _FIELDS
        return {
            way: (digits[y], digits[m], digits[d])
            for way, (y, m, d) in ways.items()
            if len(digits[y]) in (2, 4)
        }
    if len(digits) == 2:
        if len(first) != 4:
            return {SURE: (last, first, 1)} if len(last) == 4 else {}
        day = datetime.date(2001, 1, 1) + datetime.timedelta(int(365 * float(f"0.{last}")))
        return {"a month": (first, last, 1), "part of a year": (first, day.month, day.day)}
    if len(first) == 5 and 10_000 < int(first) < 80_000:
        day = _SPREADSHEET_EPOCH + datetime.timedelta(int(first))
        return {SURE: (str(day.year), day.month, day.day)}
    if len(first) in (7, 8):
        cell = first.zfill(8)
        return {
            "ymd": (cell[:4], cell[4:6], cell[6:]),
            "dmy": (cell[4:], cell[2:4], cell[:2]),
            "mdy": (cell[4:], cell[:2], cell[2:4]),
        }
    return {SURE: (first[:4], first[4:] or 1, 1)} if len(first) in (4, 6) else {}


def months(column: pl.Series) -> pl.Series:
    """From 1 to 12, from numbers or names."""
    cells = text(column)
    known = {}
    for cell in cells.drop_nulls().unique()[:200]:
        whole = re.fullmatch(r"0?([1-9]|1[0-2])([.,]0*)?", cell)
        known[cell] = int(whole[1]) if whole else month_number(cell)
    return cells.replace_strict(known, default=None, return_dtype=pl.Int64)


def looks_like_dates(column: pl.Series) -> bool:
    """Dates beyond doubt: 2003 and 201803 could be plain numbers."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    cells = text(column).drop_nulls()
    cells = cells.gather_every(1 + len(cells) // 200)
    if column.dtype != pl.String or cells.str.contains(r"^[0-9]+([.,][0-9]+)?$").sum() >= len(cells) / 2:
        return False
    with_year = cells.filter(cells.str.contains(r"[0-9]{4}|[0-9]\W+\w+\W+[0-9]"))
    return dates(with_year).values.count() > 0.9 * len(cells)
