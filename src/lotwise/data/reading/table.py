"""A table as it was read."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, quoted, suggestion
from lotwise.core.names import matching
from lotwise.core.problems import Problem

FILE_COLUMN = "source_file"
"""Added to a table that was read from several files or sheets."""


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """Text is trimmed, and null where it is blank."""
    name: str
    """What messages call it."""
    faults: pl.Series
    """For each row, why it cannot be used at all, or null."""
    problems: tuple[Problem, ...] = ()
    file_sha256: str | None = None
    start: int | None = None
    """For a piece of a longer table, how many rows came before it."""

    @property
    def row_numbers(self) -> pl.Series:
        return pl.Series(np.arange(self.frame.height) + (self.start or 0) + 1)

    @cached_property
    def sha256(self) -> str:
        """Of the file's bytes, or of a frame written as JSON lines."""
        if self.file_sha256:
            return self.file_sha256
        writable = self.frame.select(pl.exclude(pl.Binary, pl.Object))
        return hashlib.sha256(writable.write_ndjson().encode()).hexdigest()

    def column(self, name: str, asked_by: str) -> pl.Series:
        found = matching(name, self.frame.columns)
        if found is None:
            raise LotwiseError(self.lacks(name, asked_by))
        return self.frame[found]

    def lacks(self, name: str, asked_by: str) -> str:
        return f"{asked_by}: {self.name} has no column {name!r}. {suggestion(name, self.frame.columns)}"


def reason_where(rows: pl.Series, reason: str) -> pl.Series:
    return pl.select(pl.when(rows).then(pl.lit(reason))).to_series()


def column_names(titles: Sequence[str], table: str) -> list[str]:
    names = [" ".join(title.split()) or f"unnamed: {index}" for index, title in enumerate(titles)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LotwiseError(f"{table} has more than one column named {quoted(repeated)}. Rename them.")
    return names
