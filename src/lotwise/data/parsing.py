"""Columns as numbers, dates or text, however they were stored. Unreadable cells come out null."""

import re
import unicodedata

import polars as pl

from lotwise.core.errors import LotwiseError

BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "nat", "<na>")
YES_NO = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_WHOLE_NUMBER = re.compile(r"0*([1-9][0-9]*|0)(\.0*)?")
_DECORATION = r"[\p{Sc}\s'’]"
_POINT = r"^[+-]?(([0-9]+|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?$"
_COMMA = r"^[+-]?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?(e[+-]?[0-9]+)?$"
_CLOCK = r"(T[0-9]{4,6}|[T ]+[0-9]{1,2}:[0-9]{2}).*$"
_YEAR_FIRST = {
    "%Y-%m-%d": r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}$",
    "%Y%m%d": r"^[0-9]{8}$",
    "%Y-%m": r"^[0-9]{4}-[0-9]{1,2}$",
    "%Y%m": r"^[0-9]{6}$",
    "%Y": r"^[0-9]{4}$",
    "%d-%b-%Y": r"^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{4}$",
    "%d-%B-%Y": r"^[0-9]{1,2}-[A-Za-z]{4,}-[0-9]{4}$",
    "%b-%d-%Y": r"^[A-Za-z]{3}-[0-9]{1,2}-[0-9]{4}$",
    "%B-%d-%Y": r"^[A-Za-z]{4,}-[0-9]{1,2}-[0-9]{4}$",
}


def text(column: pl.Series) -> pl.Series:
    """Trimmed text, null where blank. 3.0 stored as a number is "3"."""
    cells = pl.first().cast(pl.String).str.strip_chars()
    if column.dtype.is_float():
        cells = cells.str.strip_suffix(".0")
    return column.to_frame().select(pl.when(~cells.str.to_lowercase().is_in(BLANKS)).then(cells)).to_series()


def keys(cells: pl.Series) -> pl.Series:
    """Text for matching: case, spacing, leading zeros and a trailing ".0" make no difference."""
    distinct = cells.unique()
    matched = pl.Series([cell and _key(cell) for cell in distinct.to_list()], dtype=pl.String)
    return cells.replace_strict(distinct, matched, return_dtype=pl.String)


def _key(cell: str) -> str:
    key = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else YES_NO.get(key, key)


def is_filled(column: pl.Series) -> pl.Series:
    return (
        column.cast(pl.Float64).is_finite().fill_null(False)
        if column.dtype.is_numeric()
        else (text(column).is_not_null())
    )


def has_decimal_commas(frame: pl.DataFrame) -> bool:
    """Whether some column leaves no doubt that this table writes decimals after a comma."""
    cells = pl.col(pl.String).drop_nulls().head(1000).str.replace_all(_DECORATION, "")
    sure = cells.str.contains(_COMMA) & ~cells.str.contains(_POINT)
    return pl.String in frame.dtypes and any(frame.select(sure.mean() > 0.2).row(0))


def may_be_thousands(column: pl.Series) -> bool:
    """Whether the column has points, and each could be a thousands separator."""
    if column.dtype != pl.String:
        return False
    pointed = column.filter(column.str.contains(".", literal=True)).str.replace_all(_DECORATION, "")
    return len(pointed) > 0 and pointed.str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{3}$").all()


def numbers(column: pl.Series, decimal_commas: bool = False) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        parsed = column.cast(pl.Float64)
    else:
        cells = text(column)
        parsed = cells.cast(pl.Float64, strict=False)
        if decimal_commas or parsed.null_count() > cells.null_count():
            parsed = _written_numbers(cells, decimal_commas)
    return parsed.set(~parsed.is_finite().fill_null(True), None)


def _written_numbers(cells: pl.Series, decimal_commas: bool) -> pl.Series:
    """The decimal mark is the one that reads more of the column. The table's habit breaks a tie."""
    cells = cells.str.normalize("NFKC").str.to_lowercase().replace(YES_NO)
    cells = cells.str.replace_all(_DECORATION, "").str.replace("−", "-")
    point, comma = (cells.str.extract(pattern, 0) for pattern in (_POINT, _COMMA))
    if comma.count() + decimal_commas > point.count():
        plain = comma.str.replace_all(".", "", literal=True).str.replace(",", ".")
    else:
        plain = point.str.replace_all(",", "")
    return plain.cast(pl.Float64, strict=False)


def dates(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()
    cells = text(column).str.replace(_CLOCK, "").str.replace_all(r"[/., ]+", "-")
    parsed = _day_and_month(cells.str.extract(r"^[0-9]{1,2}-[0-9]{1,2}-[0-9]{4}$", 0))
    for layout, pattern in _YEAR_FIRST.items():
        parsed = parsed.fill_null(cells.str.extract(pattern, 0).str.to_date(layout, strict=False))
    return parsed.set(~parsed.dt.year().is_between(1800, 2200).fill_null(True), None)


def _day_and_month(cells: pl.Series) -> pl.Series:
    day_first, month_first = (cells.str.to_date(order, strict=False) for order in ("%d-%m-%Y", "%m-%d-%Y"))
    if day_first.count() == month_first.count() and not day_first.equals(month_first):
        example = cells.filter(day_first.ne_missing(month_first))[0]
        raise LotwiseError(
            f"The dates in column {cells.name!r}, such as {example}, could be day-first or month-first. "
            "Write them as YYYY-MM-DD."
        )
    return day_first if day_first.count() > month_first.count() else month_first


def looks_like_dates(column: pl.Series) -> bool:
    """Dates beyond doubt: 2003 and 201803 could be plain numbers."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.dtype != pl.String:
        return False
    cells = text(column).drop_nulls()
    written = (
        r"^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}|[0-9]{8}T)"
    )
    return cells.str.contains(written).sum() > 0.9 * len(cells)
