"""A file or a frame, as a polars frame. Text stays text here; `parsing` gives it types."""

import csv
import hashlib
import io
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "PathLike | pl.DataFrame | pd.DataFrame"
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str
    """What messages call it."""
    file_sha256: str | None = None

    def sha256(self) -> str:
        """Of the file's bytes, or of a frame written as JSON lines."""
        return self.file_sha256 or hashlib.sha256(self.frame.write_ndjson().encode()).hexdigest()


def read_table(source: Source) -> Table:
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source))
    elif isinstance(source, pl.DataFrame):
        table = Table(source, "the table")
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        _refuse_repeats([str(name) for name in source.columns], "the table")
        table = Table(pl.DataFrame([_from_pandas(str(n), c) for n, c in source.items()]), "the table")
    else:
        raise LotwiseError(f"Expected a path, or a polars or pandas frame, not {type(source).__name__}.")
    names = [name.strip() for name in table.frame.columns]
    _refuse_repeats(names, table.name)
    frame = table.frame.rename(dict(zip(table.frame.columns, names, strict=True)))
    return Table(frame, table.name, table.file_sha256)


def _from_pandas(name: str, column: Any) -> pl.Series:
    # Column by column, since polars.from_pandas needs pyarrow and rejects mixed objects.
    if column.dtype.kind in "fiub" and (values := column.to_numpy()).dtype.kind != "O":
        return pl.Series(name, values, nan_to_null=True)
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), pl.String)


def _read_file(path: Path) -> Table:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise LotwiseError(f"Cannot read {path}: give a .csv or .parquet file.")
    try:
        content = path.read_bytes()
        frame = pl.read_parquet(content) if suffix in (".parquet", ".pq") else _read_csv(content, path.name)
    except OSError as error:
        raise LotwiseError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise LotwiseError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise LotwiseError(f"Cannot read {path}: {str(error).splitlines()[0]}.") from error
    return Table(frame, path.name, hashlib.sha256(content).hexdigest())


def _read_csv(content: bytes, name: str) -> pl.DataFrame:
    # The csv module, since polars pads a short row in silence, and its cells may have slipped.
    text = content.decode("utf-8-sig").lstrip("\r\n")
    first_line = text.partition("\n")[0]
    separator = max(SEPARATORS, key=first_line.count)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    header = [title.strip() or f"unnamed: {index}" for index, title in enumerate(next(reader, []))]
    if not header:
        raise LotwiseError(f"{name} is empty.")
    _refuse_repeats(header, name)
    schema = dict.fromkeys(header, pl.String)
    batches, rows = [], []
    for row in reader:
        if len(row) == len(header):
            rows.append(row)
        elif any(cell.strip() for cell in row):
            raise LotwiseError(
                f"Line {reader.line_num} of {name} has {len(row)} cells, but the header has {len(header)}. "
                f"The header must be the first line, and a cell that holds {separator!r} must be in quotes."
            )
        if len(rows) == 50_000:
            batches.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    while rows and not any(rows[-1]):  # spreadsheets leave rows of bare separators at the end
        rows.pop()
    return pl.concat([*batches, pl.DataFrame(rows, schema, orient="row")])


def _refuse_repeats(names: list[str], table: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LotwiseError(f"{table} has more than one column named {quoted(repeated)}. Rename them.")
