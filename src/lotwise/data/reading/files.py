"""One file as tables, by its extension, unpacked if need be."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import polars as pl
from python_calamine import CalamineError

from lotwise.core.errors import LotwiseError
from lotwise.data.reading.delimited import read_delimited
from lotwise.data.reading.frames import from_polars, read_json, read_parquet
from lotwise.data.reading.geo import read_shapes
from lotwise.data.reading.limits import LIMITS, check_limit, opened_zip
from lotwise.data.reading.table import Table
from lotwise.data.reading.workbook import read_workbook

DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".psv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
SHAPES = (".gpkg", ".geojson", ".geojsonl", ".shp")
PACKED: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, CalamineError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError),
)


def is_table_file(path: PurePath) -> bool:
    """For the files of a folder or a zip, where .txt is a read-me and ~$ is a spreadsheet's lock."""
    suffix = path.suffix.lower()
    known = suffix in (*DELIMITED, *WORKBOOKS, *PARQUET, *JSON, *SHAPES, *PACKED, ".zip") and suffix != ".txt"
    return known and not path.name.startswith((".", "~$"))


@contextmanager
def reading(path: PurePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LotwiseError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise LotwiseError(f"Cannot read {path}: it is damaged, locked or misnamed ({cause}).") from error


def read_file(path: Path, part: str | None, encoding: str | None) -> list[Table]:
    """`part` names a sheet or a layer."""
    with reading(path):
        check_limit("bytes, unpacked", path.stat().st_size, path.name)
        content = path.read_bytes()
        if _holds_shapes(path, content):
            tables = [from_polars(read_shapes(path, part), path.name)]
        else:
            tables = _read(content, path.name, part, encoding)
    digest = hashlib.sha256(content).hexdigest()
    return [replace(table, file_sha256=digest) for table in tables]


def _holds_shapes(path: Path, content: bytes) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return any(member.lower().endswith(".shp") for member in opened_zip(content, path.name).namelist())
    return suffix in SHAPES or (suffix == ".json" and b'"FeatureCollection"' in content[:1000])


def _read(content: bytes, name: str, part: str | None, encoding: str | None) -> list[Table]:
    suffix = PurePath(name).suffix.lower()
    if suffix == ".zip":
        archive = opened_zip(content, name)
        members = sorted(member for member in archive.namelist() if is_table_file(PurePath(member)))
        members = members or [member for member in archive.namelist() if member.lower().endswith(".txt")]
        if not members:
            raise LotwiseError(f"{name} holds no table.")
        return [table for m in members for table in parse_content(archive.read(m), m, part, encoding)]
    if suffix in PACKED:
        with PACKED[suffix](io.BytesIO(content)) as packed:
            # Seeking unpacks without keeping, so too large a file never fills the memory.
            check_limit("bytes, unpacked", packed.seek(LIMITS["bytes, unpacked"] + 1), name)
            packed.seek(0)
            content, name = packed.read(), name[: -len(suffix)]
    return parse_content(content, name, part, encoding)


def parse_content(content: bytes, name: str, part: str | None, encoding: str | None) -> list[Table]:
    suffix = PurePath(name).suffix.lower()
    if not content:
        raise LotwiseError(f"{name} is empty.")
    if suffix in WORKBOOKS:
        return read_workbook(content, name, part)
    if suffix in PARQUET:
        return [read_parquet(content, name)]
    if suffix in JSON:
        return [read_json(content, name)]
    if suffix in DELIMITED or not suffix:
        return [read_delimited(content, name, encoding)]
    raise LotwiseError(
        f"Cannot read {name}. Give CSV, TSV, Excel, Parquet or JSON Lines, plain or as .gz, .bz2, "
        ".xz or .zip; "
        "or GeoPackage, GeoJSON or a shapefile."
    )
