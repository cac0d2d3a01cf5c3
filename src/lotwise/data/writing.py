"""Tables out, in the format that the extension names. Users' text never becomes a formula."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, replacing

FORMATS = (".csv", ".tsv", ".parquet", ".xlsx", ".geojson")
SHEET_ROWS = 1_048_575


def check_format(path: PathLike, rows: int = 0, has_points: bool = True) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise LotwiseError(f"Cannot write {path}: end the name with one of {', '.join(FORMATS)}.")
    if suffix == ".xlsx" and rows > SHEET_ROWS:
        raise LotwiseError(f"Cannot write {path}: a sheet holds {SHEET_ROWS:,} rows. Use .csv or .parquet.")
    if suffix == ".geojson" and not has_points:
        raise LotwiseError(f"Cannot write {path}: GeoJSON needs coordinates, and there are none.")


def write_table(frame: pl.DataFrame, path: PathLike, points: pl.DataFrame | None = None) -> None:
    """`points` are each row's latitude and longitude, for GeoJSON."""
    check_format(path, frame.height, points is not None)
    suffix = Path(path).suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            frame.write_parquet(file)
        elif suffix == ".xlsx":
            _write_sheet(frame, file)
        elif suffix == ".geojson" and points is not None:
            _write_geojson(frame, points, file)
        else:
            header = _as_text(pl.Series(frame.columns))
            columns = [_as_text(column) if column.dtype == pl.String else column for column in frame]
            safe = pl.DataFrame(dict(zip(header, columns, strict=True)))
            safe.write_csv(file, separator="\t" if suffix == ".tsv" else ",")


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    risky = cells.str.contains(r"^\s*[=+\-@]") & ~cells.str.contains(r"^-[0-9]+([.,][0-9]+)?$")
    return ("'" + cells).zip_with(risky.fill_null(False), cells)


def _write_sheet(frame: pl.DataFrame, file: BinaryIO) -> None:
    """Each cell is written by its column's type. The library's general `write` takes {=1+1} for a formula."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        writers = []
        for at, column in enumerate(frame):
            sheet.write_string(0, at, column.name, bold)
            longest = max([len(column.name), *(len(str(cell)) for cell in column[:200])])
            sheet.set_column(at, at, min(longest + 2, 50))
            is_number, is_date = column.dtype.is_numeric(), column.dtype == pl.Date
            writers.append(
                sheet.write_number if is_number else sheet.write_datetime if is_date else sheet.write_string
            )
        for row, cells in enumerate(frame.iter_rows(), 1):
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row, at, cell)


def _write_geojson(frame: pl.DataFrame, points: pl.DataFrame, file: BinaryIO) -> None:
    lat, lon = points
    wrapped = lon - 360 * (lon > 180).cast(pl.Float64)
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list(wrapped, lat))
    features = pl.select(
        type=pl.repeat("Feature", frame.height),
        geometry=pl.when(lat.is_not_null() & lon.is_not_null()).then(point),
        properties=frame.to_struct(),
    )
    file.write(b'{"type":"FeatureCollection","features":' + features.write_json().encode() + b"}\n")
