"""Finding the table in rows of text: its header, and the rows that are titles, units or totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, counted
from lotwise.core.problems import Problem
from lotwise.data.parsing.text import cleaned
from lotwise.data.reading.limits import check_limit
from lotwise.data.reading.table import Table, column_names, reason_where

Line = tuple[int, list[str]]
"""A row's number in the file, and its cells."""

HEAD_ROWS = 60
BATCH_CELLS = 1_000_000
MOST_RAGGED = 0.05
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


def table_from_lines(lines: Iterator[Line], name: str) -> Table:
    head: list[Line] = []
    empty_lines = []
    for number, cells in lines:
        check_limit("columns", len(cells), name)
        if any(cell.strip() for cell in cells):
            head.append((number, cells))
        elif head:
            empty_lines.append(number)
        if len(head) == HEAD_ROWS:
            break
    if not head:
        raise LotwiseError(f"{name} is empty.")
    counts = [name_count(cells) for _, cells in head]
    at = next(index for index, count in enumerate(counts) if count >= 0.8 * max(counts))
    header_line, header = head[at]
    above = head[at - 1][1] if at and len(head[at - 1][1]) == len(header) and counts[at - 1] > 1 else header
    # A name in cells that were merged downwards stands in the upper row.
    names = column_names([title.strip() or upper for title, upper in zip(header, above, strict=True)], name)

    grid = pl.concat(_batches(chain(head[at + 1 :], lines), len(names), name))
    frame = grid[:, 3:].rename(dict(zip(grid.columns[3:], names, strict=True)))
    is_empty = grid["reach"] == 0
    empty_lines = [line for line in empty_lines if line > header_line] + grid["line"].filter(
        is_empty
    ).to_list()
    problems = []
    if at:
        problems.append(Problem("note", "layout", f"The header of {name} is on line {header_line}."))
    if empty_lines:
        skipped = f"{name} has {counted(len(empty_lines), 'empty row')}, from line {empty_lines[0]}."
        problems.append(Problem("note", "layout", skipped))
        frame, grid = frame.filter(~is_empty), grid.filter(~is_empty)

    for what, find in _NOT_DATA.items():
        if frame.height and (rows := find(frame).fill_null(False)).any():
            where = ", ".join(map(str, grid["line"].filter(rows)[:5]))
            message = f"Skipped {counted(int(rows.sum()), 'row')} of {name} as {what}: line {where}."
            problems.append(Problem("warning", "layout", message))
            frame, grid = frame.filter(~rows), grid.filter(~rows)

    ragged = _ragged(grid, names, name)
    unused = [n for n in names if n.startswith("unnamed: ") and frame[n].null_count() == frame.height]
    faults = reason_where(ragged, "more or fewer cells than the header")
    return Table(frame.drop(unused), name, faults, tuple(problems))


def _batches(lines: Iterable[Line], width: int, name: str) -> Iterator[pl.DataFrame]:
    """Each row's `line`, `width`, the `reach` of its last filled cell, and then its cells."""
    lines = iter(lines)
    size, total = 1 + BATCH_CELLS // width, 0
    while True:
        flat: list[str] = []
        numbers, ends = [], [0]
        for number, row in islice(lines, size):
            flat += row
            numbers.append(number)
            ends.append(len(flat))
        total += len(numbers)
        check_limit("rows", total, name)
        check_limit("cells", total * width, name)
        starts, widths = np.array(ends[:-1], np.int64), np.diff(ends)
        written = pl.Series([*flat, ""], dtype=pl.String)
        cells = cleaned(written)
        # A row of "n/a" alone is still a row, so this looks at the cells as they were written.
        filled = np.flatnonzero((written.str.strip_chars() != "").to_numpy())
        last = np.r_[-1, filled][np.searchsorted(filled, ends[1:])]
        shape = {"line": np.array(numbers, np.int64), "width": widths, "reach": (last + 1 - starts).clip(0)}
        columns = {
            str(at): cells.gather(np.where(at < widths, starts + at, len(flat))) for at in range(width)
        }
        yield pl.DataFrame(shape | columns)
        if len(numbers) < size:
            return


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
