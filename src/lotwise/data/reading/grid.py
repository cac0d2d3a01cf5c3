"""Finding the table in rows of text: its header, and the rows that are titles, units or totals."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, counted
from lotwise.core.problems import Problem
from lotwise.core.threads import cores
from lotwise.data.parsing.text import cleaned
from lotwise.data.reading.limits import check_limit, check_shape
from lotwise.data.reading.table import Table, column_names, reason_where

HEAD_ROWS = 60
BATCH_CELLS = 1_000_000
MOST_RAGGED = 0.05
UNIT_SEPARATOR = "\x1f"
_NAME = re.compile(r"\W*[^\W\d_]|\d+\W*[^\W\d]{3}")
_STARTS_AS_NUMBER = r"^[\p{Sc}(+\-]* ?[0-9]"
_SUMMARY = (
    r"(?i)^((grand |sub-? ?)?total(e?s)?( \w+)?|.+ total|sum|average|mean|median|count|celkem|součet|průměr"
    r"|suma"
    r"|razem|średnia|gesamt\w*|summe|mittelwert|somme|moyenne|promedio|soma|média):?$"
)


def name_count(cells: list[str]) -> int:
    """How many different cells could be column names."""
    return len({cell for cell in cells if _NAME.match(cell)})


class Header(NamedTuple):
    line: int
    names: list[str]
    has_rows_above: bool


def find_header(top: list[str], name: str) -> Header:
    head: list[tuple[int, list[str]]] = []
    for number, row in enumerate(top, 1):
        check_limit("columns", 1 + row.count(UNIT_SEPARATOR), name)
        if row.strip() and len(head) < HEAD_ROWS:
            head.append((number, [cell.strip() for cell in row.split(UNIT_SEPARATOR)]))
    if not head:
        raise LotwiseError(f"{name} is empty.")
    counts = [name_count(cells) for _, cells in head]
    at = next(index for index, count in enumerate(counts) if count >= 0.8 * max(counts))
    header_line, header = head[at]
    above = head[at - 1][1] if at and len(head[at - 1][1]) == len(header) and counts[at - 1] > 1 else header
    # A name in cells that were merged downwards stands in the upper row.
    names = column_names([title or upper for title, upper in zip(header, above, strict=True)], name)

    return Header(header_line, names, at > 0)


def table_from_rows(
    rows: Iterator[str], count: int, name: str, header: Header | None = None, skipped: int = 0
) -> Table:
    """Each row is its cells joined by UNIT_SEPARATOR: whole rows cross into polars far faster than cells.

    `count` is about how many there are. Messages count lines as a spreadsheet counts rows. Given a `header`,
    the rows are those below it, after the first `skipped`.
    """
    if header is None:
        header = find_header(top := list(islice(rows, 20 * HEAD_ROWS)), name)
        rows = chain(top[header.line :], rows)
    header_line, names, has_rows_above = header
    check_shape(count - header_line, len(names), name)
    grid = _grid(rows, len(names), name).with_row_index("line", header_line + skipped + 1)
    frame = grid[:, 3:].rename(dict(zip(grid.columns[3:], names, strict=True)))
    is_empty = grid["reach"] == 0
    empty_lines = grid["line"].filter(is_empty)
    problems = []
    if has_rows_above:
        problems.append(Problem("note", "layout", f"The header of {name} is on line {header_line}."))
    if len(empty_lines):
        message = f"{name} has {counted(len(empty_lines), 'empty row')}, from line {empty_lines[0]}."
        problems.append(Problem("note", "layout", message))
        frame, grid = frame.filter(~is_empty), grid.filter(~is_empty)

    for what, find in _NOT_DATA.items():
        if frame.height and (found := find(frame).fill_null(False)).any():
            where = ", ".join(map(str, grid["line"].filter(found)[:5]))
            message = f"Skipped {counted(int(found.sum()), 'row')} of {name} as {what}: line {where}."
            problems.append(Problem("warning", "layout", message))
            frame, grid = frame.filter(~found), grid.filter(~found)

    ragged = _ragged(grid, names, name)
    unused = [n for n in names if n.startswith("unnamed: ") and frame[n].null_count() == frame.height]
    faults = reason_where(ragged, "more or fewer cells than the header")
    return Table(frame.drop(unused), name, faults, tuple(problems))


def _grid(rows: Iterator[str], width: int, name: str) -> pl.DataFrame:
    """Batches are laid out while the next is parsed."""
    size = 1 + BATCH_CELLS // width
    batches: list[Future[pl.DataFrame]] = []
    with ThreadPoolExecutor(min(cores(), 4)) as pool:
        while (joined := list(islice(rows, size))) or not batches:
            batches.append(pool.submit(_laid_out, pl.Series([*joined, ""]), width, name))
    return pl.concat([batch.result() for batch in batches], rechunk=True)


def _laid_out(joined: pl.Series, width: int, name: str) -> pl.DataFrame:
    """Each row's `width`, the `reach` of its last filled cell, and then its cells.

    `joined` ends with an empty row, which lends its cell to the rows that are short.
    """
    split = joined.str.split(UNIT_SEPARATOR)
    written, widths = split.explode(), split.list.len().to_numpy()[:-1].astype(np.int64)
    check_limit("columns", widths.max(initial=0), name)
    ends = np.r_[0, np.cumsum(widths)]
    starts = ends[:-1]
    cells = cleaned(written)
    # A row of "n/a" alone is still a row, so this looks at the cells as they were written.
    is_filled, blank = cells.is_not_null().to_numpy(writable=True), cells.is_null().arg_true()
    is_filled[blank.to_numpy()] = written.gather(blank).str.strip_chars() != ""
    filled = np.flatnonzero(is_filled)
    last = np.r_[-1, filled][np.searchsorted(filled, ends[1:])]
    shape = {"width": widths, "reach": (last + 1 - starts).clip(0)}
    places = {str(at): np.where(at < widths, starts + at, ends[-1]).astype(np.uint32) for at in range(width)}
    return pl.DataFrame(shape).hstack(
        pl.DataFrame(places).select(pl.lit(cells).gather(pl.col(at)).alias(at) for at in places)
    )


def _filled_count(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()


def _repeated_headers(frame: pl.DataFrame) -> pl.Series:
    alike = frame.select(pl.sum_horizontal(pl.nth(at) == name for at, name in enumerate(frame.columns)))
    return alike.to_series() > frame.width / 2


def _units(frame: pl.DataFrame) -> pl.Series:
    """A first row without numbers, and with words in a column where the rows below have only numbers."""
    first, below = frame[:1], frame[1:HEAD_ROWS]
    numeric = below.select(pl.all().str.contains(_STARTS_AS_NUMBER).mean() > 0.9).row(0)
    has_numbers = any(first.select(pl.all().str.contains(_STARTS_AS_NUMBER)).row(0))
    is_units = (
        sum(map(bool, numeric)) > 1
        and not has_numbers
        and any(cell and is_numeric for cell, is_numeric in zip(first.row(0), numeric, strict=True))
    )
    return (pl.int_range(frame.height, eager=True) == 0) & is_units


def _totals(frame: pl.DataFrame) -> pl.Series:
    """A town may be called Suma, so the row must also lack a cell that others have, or be the last."""
    labelled = frame.select(pl.coalesce(pl.all()).str.contains(_SUMMARY)).to_series().fill_null(False)
    if not labelled.any():
        return labelled
    others = frame.filter(~labelled)
    always = [column.name for column in others if column.null_count() <= 0.02 * others.height]
    has_gap = _filled_count(frame[always]) < len(always) if always else labelled & False
    is_last = pl.int_range(frame.height, eager=True) == frame.height - 1
    return labelled & (has_gap | (is_last & (labelled.sum() == 1)))


def _remarks(frame: pl.DataFrame) -> pl.Series:
    """A comment anywhere, or a sentence alone below the table."""
    first = frame.to_series()
    alone = (_filled_count(frame) == 1) & first.is_not_null() & (frame.width > 2)
    is_below = alone.reverse().cum_min().reverse()
    return (alone & first.str.contains(r"^(#|```)")) | (is_below & first.str.contains(r"\p{L}\W? \S"))


_NOT_DATA = {
    "a repeat of the header": _repeated_headers,
    "units": _units,
    "a remark": _remarks,
    "totals": _totals,
}


def _ragged(grid: pl.DataFrame, names: list[str], name: str) -> pl.Series:
    """The cells of a row of another width may have slipped sideways."""
    width = len(names)
    named = max(at for at, title in enumerate(names, 1) if at == 1 or not title.startswith("unnamed: "))
    usual = Counter(grid["width"][:1000]).most_common(1)[0][0] if grid.height else width
    ragged = (grid["reach"] > width) | ~grid["width"].is_in([width, max(named, usual)])
    if ragged.sum() > max(1, MOST_RAGGED * grid.height):
        line, cells = grid.filter(ragged)["line", "width"].row(0)
        raise LotwiseError(
            f"{ragged.sum():,} rows of {name} do not fit its header of {counted(width, 'cell')}: line {line} "
            f"has {cells}. Every row needs all its cells, and a cell that holds the separator needs quotes."
        )
    return ragged
