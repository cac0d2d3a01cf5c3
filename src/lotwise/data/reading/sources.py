"""Whatever a user gives as a table: a frame, a file, a folder, a pattern, or a list of them."""

import glob
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.files import PathLike
from lotwise.core.names import matching
from lotwise.core.problems import Problem
from lotwise.data.parsing.text import text
from lotwise.data.reading.files import is_table_file, read_file
from lotwise.data.reading.frames import from_pandas, from_polars
from lotwise.data.reading.limits import check_shape
from lotwise.data.reading.table import FILE_COLUMN, Table

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "PathLike | Table | pl.DataFrame | pd.DataFrame | Sequence[Source]"


def read_table(source: Source, encoding: str | None = None) -> Table:
    tables = _tables(source, encoding)
    if not tables:
        raise LotwiseError("No table was given.")
    return tables[0] if len(tables) == 1 else _stacked(tables)


def input_files(*sources: object) -> list[Path]:
    paths = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            paths += _files(os.fspath(source))[0]
        elif isinstance(source, list | tuple):
            paths += input_files(*source)
    return paths


def _tables(source: Source, encoding: str | None) -> list[Table]:
    if isinstance(source, str | os.PathLike):
        paths, part = _files(os.fspath(source))
        return [table for path in paths for table in read_file(path, part, encoding)]
    if isinstance(source, Table):
        return [source]
    if isinstance(source, pl.DataFrame):
        return [from_polars(source, "the table")]
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return [from_pandas(source, "the table")]
    if isinstance(source, list | tuple):
        return [table for each in source for table in _tables(each, encoding)]
    raise LotwiseError(f"Expected a path, or a polars or pandas frame, not {type(source).__name__}.")


def _files(source: str) -> tuple[list[Path], str | None]:
    """The files, and the sheet or layer named after a #."""
    part = None
    if "#" in os.path.basename(source) and not os.path.exists(source):
        source, _, part = source.rpartition("#")
    if os.path.isdir(source):
        if not (inside := sorted(filter(is_table_file, Path(source).iterdir()))):
            raise LotwiseError(f"The folder {source} holds no table.")
        return inside, part
    found = [] if os.path.exists(source) else sorted(glob.glob(source))
    return [Path(path) for path in found or [source]], part


def _stacked(tables: list[Table]) -> Table:
    name = f"{tables[0].name} and {len(tables) - 1} more"
    kinds: dict[str, set[pl.DataType]] = {}
    frames = []
    for table in tables:
        own = table.frame.columns
        spelt = {found: known for known in kinds if (found := matching(known, own)) and found not in kinds}
        frames.append(table.frame.rename(spelt))
        for column, dtype in frames[-1].schema.items():
            kinds.setdefault(column, set()).add(dtype)
    check_shape(sum(frame.height for frame in frames), len(kinds), name)
    mixed = [
        column for column, found in kinds.items() if len(found) > 1 and not all(d.is_numeric() for d in found)
    ]
    problems = [problem for table in tables for problem in table.problems]
    for at, table in enumerate(tables):
        if lacking := [column for column in kinds if column not in frames[at].columns]:
            message = f"{table.name} lacks {quoted(lacking)}, so its rows are blank there."
            problems.append(Problem("warning", "columns differ", message))
        as_text = [text(frames[at][column]) for column in mixed if column not in lacking]
        label = [] if FILE_COLUMN in kinds else [pl.lit(table.name).alias(FILE_COLUMN)]
        frames[at] = frames[at].with_columns(*as_text, *label)
    digest = hashlib.sha256("".join(table.sha256 for table in tables).encode()).hexdigest()
    faults = pl.concat([table.faults for table in tables])
    return Table(pl.concat(frames, how="diagonal_relaxed"), name, faults, tuple(problems), digest)
