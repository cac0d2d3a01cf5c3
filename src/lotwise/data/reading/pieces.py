"""A table a piece at a time, so that a file of any size fits in memory.

Delimited text (also packed), Parquet and JSON Lines come in pieces. The other formats are read whole.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from lotwise.data.reading.delimited import decoding, detected_encoding, split_rows
from lotwise.data.reading.files import DELIMITED, PACKED, PARQUET, read_file, reading
from lotwise.data.reading.frames import from_polars, read_json
from lotwise.data.reading.grid import HEAD_ROWS, find_header, table_from_rows
from lotwise.data.reading.sources import Source, input_files, read_table
from lotwise.data.reading.table import Table

SMALL_BYTES = 2**22
PIECE_CELLS = 3_000_000
SNIFFED_BYTES = 2**24


def read_pieces(source: Source, encoding: str | None) -> Iterator[Table]:
    is_files = all(
        isinstance(each, str | Path) for each in (source if isinstance(source, list | tuple) else [source])
    )
    paths = input_files(source) if is_files else []
    sizes = [path.stat().st_size for path in paths if path.is_file() and _kind(path) in _READERS]
    if len(sizes) < len(paths) or sum(sizes) < SMALL_BYTES:
        yield read_table(source, encoding)
        return
    start = 0
    for path in paths:
        with reading(path):
            is_small = path.stat().st_size < SMALL_BYTES // 64
            for table in (
                read_file(path, None, encoding) if is_small else _READERS[_kind(path)](path, encoding)
            ):
                yield replace(table, start=start)
                start += table.frame.height


def _kind(path: Path) -> str:
    inner = Path(path.stem).suffix.lower()
    return inner if path.suffix.lower() in PACKED and inner not in PARQUET else path.suffix.lower()


def _opened(path: Path) -> BinaryIO:
    unpack = PACKED.get(path.suffix.lower())
    return unpack(path) if unpack else path.open("rb")


def _delimited(path: Path, encoding: str | None) -> Iterator[Table]:
    if not encoding:
        with _opened(path) as file:
            # Whole lines, from the first stretch that could tell encodings apart.
            stretches = iter(lambda: file.read(SNIFFED_BYTES) + file.readline(SNIFFED_BYTES), b"")
            telling = next((each for each in stretches if not each.isascii() or b"\0" in each), b"plain")
            encoding = detected_encoding(telling)
    with decoding(path.name, encoding), io.TextIOWrapper(_opened(path), encoding, newline="") as text:
        rows = split_rows(text, path.name)
        top = list(islice(rows, 20 * HEAD_ROWS))
        header = find_header(top, path.name)
        rest, skipped = chain(top[header.line :], rows), 0
        while (piece := list(islice(rest, PIECE_CELLS // len(header.names)))) or not skipped:
            yield table_from_rows(iter(piece), len(piece), path.name, header, skipped)
            skipped += len(piece) or 1


def _parquet(path: Path, _: str | None) -> Iterator[Table]:
    scan = pl.scan_parquet(path, glob=False)
    size = PIECE_CELLS // len(scan.collect_schema())
    for start in range(0, max(1, scan.select(pl.len()).collect().item()), size):
        yield from_polars(scan.slice(start, size).collect(), path.name)


def _json_lines(path: Path, _: str | None) -> Iterator[Table]:
    with _opened(path) as file:
        columns: list[str] = []
        while lines := file.readlines(2 * SNIFFED_BYTES):
            table = read_json(b"".join(lines), path.name)
            # A key that no line of this piece has is blank in it.
            absent = [
                pl.lit(None, pl.String).alias(name) for name in columns if name not in table.frame.columns
            ]
            table = replace(table, frame=table.frame.with_columns(absent))
            columns = table.frame.columns
            yield table


_READERS = (
    dict.fromkeys(DELIMITED, _delimited)
    | dict.fromkeys(PARQUET, _parquet)
    | dict.fromkeys((".jsonl", ".ndjson"), _json_lines)
)
