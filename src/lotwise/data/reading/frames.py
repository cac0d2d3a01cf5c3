"""Tables whose columns already have types: frames, Parquet and JSON."""

import io
from typing import Any

import polars as pl

from lotwise.data.columns import blanks, finite
from lotwise.data.parsing.text import cleaned
from lotwise.data.reading.limits import LIMITS, check_limit, check_shape
from lotwise.data.reading.table import Table, column_names


def from_polars(frame: pl.DataFrame, name: str) -> Table:
    check_shape(*frame.shape, name)
    columns = [part for column in frame for part in _flattened(column)]
    names = column_names([column.name for column in columns], name)
    tidy = {title: _tidy(column, name) for title, column in zip(names, columns, strict=True)}
    return Table(pl.DataFrame(tidy), name, blanks(frame.height))


def from_pandas(frame: Any, name: str) -> Table:
    """Column by column, since polars.from_pandas needs pyarrow and rejects mixed objects."""
    names = column_names([str(title) for title in frame.columns], name)
    columns = {}
    for title, (_, column) in zip(names, frame.items(), strict=True):
        if column.dtype.kind in "fiub" and (values := column.to_numpy()).dtype.kind != "O":
            columns[title] = pl.Series(values)
        elif column.dtype.kind == "f":
            columns[title] = pl.Series(column.to_numpy(float, na_value=float("nan")))
        else:
            cells = column.astype("string").to_numpy(object, na_value=None).tolist()
            columns[title] = pl.Series(cells, dtype=pl.String)
    return from_polars(pl.DataFrame(columns), name)


def read_parquet(content: bytes, name: str) -> Table:
    scan = pl.scan_parquet(io.BytesIO(content))
    check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), name)
    return from_polars(scan.collect(), name)


def read_json(content: bytes, name: str) -> Table:
    """JSON Lines, or one array of records."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if content[:1000].lstrip().startswith(b"["):
        return from_polars(pl.read_json(content, infer_schema_length=None), name)
    check_limit("rows", content.count(b"\n") - 1, name)
    scan = pl.scan_ndjson(content, infer_schema_length=None)
    check_shape(content.count(b"\n"), len(scan.collect_schema()), name)
    return from_polars(scan.collect(), name)


def _flattened(column: pl.Series) -> list[pl.Series]:
    if column.dtype != pl.Struct:
        return [column]
    fields = [field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest()]
    return [part for field in fields for part in _flattened(field)]


def _tidy(column: pl.Series, table: str) -> pl.Series:
    if column.dtype.is_float():
        return finite(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        cells = column if column.dtype == pl.String else column.cast(pl.String)
        if cells.estimated_size() > LIMITS["characters in a cell"]:
            longest = cells.to_frame().select(pl.first().str.len_chars().max()).item()
            check_limit("characters in a cell", longest or 0, f"Column {column.name!r} of {table}")
        return cleaned(cells)
    return column
