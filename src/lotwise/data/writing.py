"""Tables out, in the format that the extension names."""

from pathlib import Path

import polars as pl

from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, replacing


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise LotwiseError(f"Cannot write {path}: end the name with .csv or .parquet.")


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    check_format(path)
    with replacing(path) as file:
        if Path(path).suffix.lower() == ".parquet":
            frame.write_parquet(file)
        else:
            header = _as_text(pl.Series(frame.columns))
            columns = [_as_text(column) if column.dtype == pl.String else column for column in frame]
            pl.DataFrame(dict(zip(header, columns, strict=True))).write_csv(file)


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    risky = cells.str.contains(r"^\s*[=+\-@]") & ~cells.str.contains(r"^-[0-9]+$")
    return ("'" + cells).zip_with(risky.fill_null(False), cells)
