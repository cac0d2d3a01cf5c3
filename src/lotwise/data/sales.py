"""The one path from a user's sales to a checked table."""

from dataclasses import dataclass, replace

import polars as pl

from lotwise.core.errors import LotwiseError, TooFewSalesError
from lotwise.core.roles import Roles
from lotwise.core.settings import FitSettings
from lotwise.data.columns import is_located, typed_sales
from lotwise.data.inference import infer_roles
from lotwise.data.reading import Table


@dataclass(frozen=True)
class Sales:
    frame: pl.DataFrame
    """Every row that was read, typed."""
    roles: Roles
    name: str
    sha256: str

    def rows(self, kept: pl.Series) -> "Sales":
        return replace(self, frame=self.frame.filter(kept))


def check_sales(table: Table, settings: FitSettings) -> Sales:
    if table.frame.is_empty():
        raise TooFewSalesError(f"{table.name} has no rows.")
    roles = infer_roles(table, settings)
    frame = typed_sales(table, roles)
    if roles.coordinates and 2 * (located := is_located(frame, roles).sum()) < frame.height:
        raise LotwiseError(
            f"Only {located:,} of the {frame.height:,} rows of {table.name} have a latitude in "
            f"{roles.lat!r} and a longitude in {roles.lon!r}. Check that they are in degrees and not "
            "swapped, or add --ignore for both to value by place names."
        )
    if roles.date and 2 * (dated := frame[roles.date].count()) < frame.height:
        raise LotwiseError(
            f"Only {dated:,} of the {frame.height:,} rows of {table.name} have a date in {roles.date!r}. "
            "Fill them in, or add --ignore for the column to value without dates."
        )
    return Sales(frame, roles, table.name, table.sha256())
