"""Tables out, in the format that the extension names. Users' text never becomes a formula."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, replacing

SHEET_ROWS = 1_048_575
Add = Callable[[pl.DataFrame, pl.DataFrame | None], None]
"""Takes rows and, for GeoJSON, the latitude and longitude of each."""


def check_format(path: PathLike, rows: int = 0, has_points: bool = True) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise LotwiseError(f"Cannot write {path}: end the name with one of {', '.join(_WRITERS)}.")
    if suffix == ".xlsx" and rows > SHEET_ROWS:
        raise LotwiseError(f"Cannot write {path}: a sheet holds {SHEET_ROWS:,} rows. Use .csv or .parquet.")
    if suffix == ".geojson" and not has_points:
        raise LotwiseError(f"Cannot write {path}: GeoJSON needs coordinates, and there are none.")


def write_table(frame: pl.DataFrame, path: PathLike, points: pl.DataFrame | None = None) -> None:
    with table_writer(path) as add:
        add(frame, points)


@contextmanager
def table_writer(path: PathLike) -> Iterator[Add]:
    """For a table that comes in pieces. The file appears only once it is whole."""
    check_format(path)
    rows = 0

    def checked_add(frame: pl.DataFrame, points: pl.DataFrame | None) -> None:
        nonlocal rows
        rows += frame.height
        check_format(path, rows, points is not None)
        add(frame, points)

    with replacing(path) as file, _WRITERS[Path(path).suffix.lower()](file) as add:
        yield checked_add


def write_workbook(sheets: dict[str, pl.DataFrame], path: PathLike) -> None:
    with replacing(path) as file, _workbook(file) as book:
        for title, frame in sheets.items():
            _Sheet(book, title).add(frame, None)


@contextmanager
def _delimited(file: BinaryIO, separator: str = ",") -> Iterator[Add]:
    def add(frame: pl.DataFrame, _: pl.DataFrame | None) -> None:
        file.write(as_csv(frame, separator, has_header=not file.tell()))

    yield add


def as_csv(frame: pl.DataFrame, separator: str = ",", has_header: bool = True) -> bytes:
    header = _as_text(pl.Series(frame.columns))
    columns = [_as_text(column) if column.dtype == pl.String else column for column in frame]
    safe = pl.DataFrame(dict(zip(header, columns, strict=True)))
    return safe.write_csv(separator=separator, include_header=has_header).encode()


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    risky = cells.str.contains(r"^\s*[=+\-@]") & ~cells.str.contains(r"^-[0-9]+([.,][0-9]+)?$")
    return ("'" + cells).zip_with(risky.fill_null(False), cells)


@contextmanager
def _parquet(file: BinaryIO) -> Iterator[Add]:
    """polars cannot append to a file, so the pieces wait on disk."""
    with tempfile.TemporaryDirectory(prefix=".lotwise-", dir=Path(file.name).parent) as folder:
        pieces: list[Path] = []

        def add(frame: pl.DataFrame, _: pl.DataFrame | None) -> None:
            pieces.append(Path(folder, f"{len(pieces)}.parquet"))
            frame.write_parquet(pieces[-1], compression="lz4")

        try:
            yield add
            pl.scan_parquet(pieces, glob=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # how polars passes on a full disk
            raise OSError(str(error)) from error


@contextmanager
def _workbook(file: BinaryIO) -> Iterator[Any]:
    import xlsxwriter

    try:
        with xlsxwriter.Workbook(
            file, {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}
        ) as book:
            yield book
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


@contextmanager
def _spreadsheet(file: BinaryIO) -> Iterator[Add]:
    with _workbook(file) as book:
        yield _Sheet(book, None).add


class _Sheet:
    """Each cell is written by its column's type. The library's general `write` takes {=1+1} for a formula."""

    def __init__(self, book: Any, title: str | None) -> None:
        self.sheet, self.bold, self.rows = book.add_worksheet(title), book.add_format({"bold": True}), 0
        self.sheet.freeze_panes(1, 0)

    def add(self, frame: pl.DataFrame, _: pl.DataFrame | None) -> None:
        sheet = self.sheet
        for at, column in enumerate(frame if not self.rows else ()):
            sheet.write_string(0, at, column.name, self.bold)
            longest = max([len(column.name), *(len(str(cell)) for cell in column[:200])])
            sheet.set_column(at, at, min(longest + 2, 70))
        by_type = {pl.Date: sheet.write_datetime, pl.Boolean: sheet.write_boolean}
        writers = [
            sheet.write_number if dtype.is_numeric() else by_type.get(dtype.base_type(), sheet.write_string)
            for dtype in frame.dtypes
        ]
        for row, cells in enumerate(frame.iter_rows(), self.rows + 1):
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row, at, cell)
        self.rows += frame.height


@contextmanager
def _geojson(file: BinaryIO) -> Iterator[Add]:
    opening = file.write(b'{"type":"FeatureCollection","features":[')

    def add(frame: pl.DataFrame, points: pl.DataFrame | None) -> None:
        if points is None or frame.is_empty():
            return
        lat, lon = points
        wrapped = lon - 360 * (lon > 180).cast(pl.Float64)
        point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list(wrapped, lat))
        features = pl.select(
            type=pl.repeat("Feature", frame.height),
            geometry=pl.when(lat.is_not_null() & lon.is_not_null()).then(point),
            properties=frame.to_struct(),
        )
        file.write(b"," * (file.tell() > opening) + features.write_json().encode()[1:-1])

    yield add
    file.write(b"]}\n")


_WRITERS: dict[str, Callable[[BinaryIO], AbstractContextManager[Add]]] = {
    ".csv": _delimited,
    ".tsv": lambda file: _delimited(file, "\t"),
    ".parquet": _parquet,
    ".xlsx": _spreadsheet,
    ".geojson": _geojson,
}
