"""Which rows are the same property: the same id or, without one, the same place and attributes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.features.homes import Homes
from lotwise.numerics.compiled import compiled

MOST_TWINS = 10
"""More look-alikes than this are a block of flats, or a table too coarse to tell homes apart."""
SAME_SPOT_KM = 0.002
"""Files round their coordinates differently."""
SAME_NUMBER = 1e-6


def number_properties(ids: pl.Series, homes: Homes) -> Ints:
    """For each sale, the first row that is a sale of the same property."""
    looks = pl.DataFrame(np.column_stack([homes.position, homes.attributes]))
    rows = looks.with_columns(id=ids, row=pl.int_range(pl.len()))
    alike = looks.columns
    named = pl.col("row").filter(pl.col("id").is_not_null()).min().over(alike)
    by_id = rows.with_columns(first=pl.col("row").min().over("id"))
    twin = pl.coalesce(pl.col("first").gather(named), pl.col("row").min().over(alike))
    owner = pl.when(pl.col("id").is_not_null()).then("first").when(pl.len().over(alike) <= MOST_TWINS)
    return by_id.select(owner.then(twin).otherwise("row")).to_series().to_numpy().astype(np.int32)


@dataclass(frozen=True)
class Register:
    """The sales that a model was fitted on, in its order."""

    homes: Homes
    """As they were given: blanks are not filled in."""
    ids: tuple[str, ...]
    """In the form used for matching; empty where there is none."""
    log_price: Floats
    owner: Ints
    """The same number for sales of the same property."""

    def owners_of(self, ids: pl.Series, homes: Homes) -> Ints:
        """The sold properties that each row is, padded with -1. Without an id it may be any twin."""
        known, owner = self._owner_by_id
        by_id = ids.replace_strict(known, owner, default=-1, return_dtype=pl.Int32).to_numpy()
        has_id = ids.is_not_null().to_numpy()
        owners = np.full((len(homes), MOST_TWINS + 1), -1, np.int32)
        owners[:, 0] = by_id
        # A row with an id can still be a sale that was recorded without one.
        for rows, sales in ((~has_id, self._by_east), (has_id, self._by_east[self._unnamed[self._by_east]])):
            if rows.any() and len(sales):
                twins = self._twins(homes[rows], sales)
                owners[rows, 1:] = np.where(twins >= 0, self.owner[twins], -1)
        owners = -np.sort(-owners, axis=1)
        return owners[:, : max(1, (owners >= 0).sum(axis=1).max(initial=0))]

    def _twins(self, homes: Homes, sales: Ints) -> Ints:
        east = self.homes.position[sales, 0]
        starts, stops = (np.searchsorted(east, homes.position[:, 0] + s * SAME_SPOT_KM) for s in (-1, 1))
        twins = np.full((len(homes), MOST_TWINS), -1, np.int32)
        sold = self.homes
        _find_twins(
            homes.position, homes.attributes, sold.position, sold.attributes, sales, starts, stops, twins
        )
        return twins

    @cached_property
    def _id_series(self) -> pl.Series:
        return pl.Series(self.ids, dtype=pl.String).replace("", None)

    @cached_property
    def _unnamed(self) -> np.ndarray:
        return self._id_series.is_null().to_numpy()

    @cached_property
    def _owner_by_id(self) -> tuple[pl.Series, pl.Series]:
        firsts = self._id_series.is_first_distinct() & self._id_series.is_not_null()
        return self._id_series.filter(firsts), pl.Series(self.owner).filter(firsts)

    @cached_property
    def _by_east(self) -> Ints:
        return np.argsort(self.homes.position[:, 0], kind="stable")


@compiled
def _find_twins(
    position: Floats,
    attributes: Floats,
    sold_position: Floats,
    sold_attributes: Floats,
    sales: Ints,
    starts: Ints,
    stops: Ints,
    twins: Ints,
) -> None:
    """A blank matches anything, so that blanking a column does not hide a property's own sale."""
    for i in range(len(position)):
        found = 0
        for at in range(starts[i], stops[i]):
            sale, same = sales[at], True
            for axis in range(1, 3):
                same &= abs(position[i, axis] - sold_position[sale, axis]) <= SAME_SPOT_KM
            for p in range(attributes.shape[1]):
                if not same or abs(attributes[i, p] - sold_attributes[sale, p]) > SAME_NUMBER * abs(
                    attributes[i, p]
                ):
                    same = False
                    break
            if same and found == MOST_TWINS:
                for slot in range(MOST_TWINS):
                    twins[i, slot] = -1
                break
            if same:
                twins[i, found] = sale
                found += 1
