"""Excel and OpenDocument workbooks. Cells become text, so that a sheet is read as a CSV file is."""

import io
import re
import zipfile
from dataclasses import replace

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from lotwise.core.errors import LotwiseError, quoted, suggestion
from lotwise.core.names import matching
from lotwise.core.problems import Problem
from lotwise.data.reading.grid import UNIT_SEPARATOR, table_from_rows
from lotwise.data.reading.limits import check_limit, opened_zip
from lotwise.data.reading.table import Table

ALL_SHEETS = "*"


def read_workbook(content: bytes, name: str, wanted: str | None) -> list[Table]:
    """The sheet that is named, or every sheet, or else the largest."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_extent(opened_zip(content, name), name)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted and wanted != ALL_SHEETS:
        if (title := matching(wanted, titles)) is None:
            raise LotwiseError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
        titles = [title]
    sheets = [
        sheet for title in titles if (sheet := book.get_sheet_by_name(title, load_merged_cells=False)).height
    ]
    if not sheets:
        raise LotwiseError(f"{name} is empty.")
    if wanted or len(sheets) == 1:
        return [_table(sheet, f"{name}#{sheet.name}" if wanted else name) for sheet in sheets]

    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    table = _table(largest, name)
    others = [sheet for sheet in sheets if sheet is not largest]
    names = set(table.frame.columns)
    alike = [s.name for s in others if any(names <= set(map(_as_text, row)) for row in s.to_python(nrows=30))]
    if alike:
        raise LotwiseError(
            f"The sheets {quoted([largest.name, *alike])} of {name} have the same columns. "
            f"Choose one, as '{name}#{largest.name}', or read them all, as '{name}#{ALL_SHEETS}'."
        )
    message = (
        f"Read the largest sheet of {name}, {largest.name!r}, and not {quoted(s.name for s in others)}. "
        f"To choose, write '{name}#{others[0].name}'."
    )
    return [replace(table, problems=(*table.problems, Problem("warning", "layout", message)))]


def _check_extent(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away would exhaust the memory."""
    for member in archive.namelist():
        with archive.open(member) as part:
            corner = re.search(rb'dimension ref="[A-Z0-9]+:([A-Z]+)([0-9]+)"', part.read(4096))
        if corner:
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
            check_limit("cells in a sheet", columns * int(corner[2]), name)


def _table(sheet: CalamineSheet, name: str) -> Table:
    return table_from_rows(
        (UNIT_SEPARATOR.join(map(_as_text, row)) for row in sheet.iter_rows()), sheet.height, name
    )


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    written = repr(cell).removesuffix(".0")
    # As text, 1.234 could be taken for a thousand and more.
    return written + "0" if written[-4:-3] == "." and "e" not in written else written
