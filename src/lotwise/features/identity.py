"""Which rows are the same property: the same id or, without one, the same place and attributes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.roles import Roles
from lotwise.core.threads import blocks, thread_map
from lotwise.data.columns import blanks
from lotwise.data.parsing.text import keys
from lotwise.features.homes import Encoder, Homes
from lotwise.numerics.compiled import compiled

MOST_TWINS = 10
"""More look-alikes than this are a block of flats, or a table too coarse to tell homes apart."""
SAME_SPOT_KM = 0.002
SAME_NUMBER = 1e-6
"""Files round coordinates and numbers differently."""


def id_keys(frame: pl.DataFrame, roles: Roles) -> pl.Series:
    return keys(frame[roles.id]) if roles.id else blanks(frame.height)


def in_canonical_order(sales: pl.DataFrame, roles: Roles) -> pl.Series:
    """Row numbers, sorted by what the rows hold, so that the file's order changes nothing."""
    names = [
        name for name in (*roles.coordinates, roles.id, roles.date, *roles.attributes, roles.price) if name
    ]
    columns = {
        str(at): keys(sales[n]) if sales[n].dtype == pl.String else sales[n] for at, n in enumerate(names)
    }
    return pl.DataFrame(columns).select(pl.arg_sort_by(list(columns))).to_series()


def number_properties(ids: pl.Series, fingerprints: pl.Series) -> Ints:
    """For each sale, the first row that is a sale of the same property."""
    rows = pl.DataFrame({"looks": fingerprints, "id": ids}).with_columns(row=pl.int_range(pl.len()))
    named = pl.col("row").filter(pl.col("id").is_not_null()).min().over("looks")
    by_id = rows.with_columns(first=pl.col("row").min().over("id"))
    twin = pl.coalesce(pl.col("first").gather(named), pl.col("row").min().over("looks"))
    owner = pl.when(pl.col("id").is_not_null()).then("first").when(pl.len().over("looks") <= MOST_TWINS)
    return by_id.select(owner.then(twin).otherwise("row")).to_series().to_numpy().astype(np.int32)


def _hashed(ids: pl.Series) -> Ints:
    return np.array([ids.hash(seed).to_numpy() for seed in (0, 1)])


def _looks(homes: Homes) -> Floats:
    return np.ascontiguousarray(np.column_stack([homes.position, homes.attributes]))


@dataclass(frozen=True)
class Register:
    """The sales that a model was fitted on, in its order."""

    homes: Homes
    """As they were given: blanks are not filled in."""
    ids: tuple[str, ...]
    """As they were spelt; empty where there is none."""
    log_price: Floats
    owner: Ints
    """The same number for sales of the same property."""

    def owners_of(self, ids: pl.Series, homes: Homes) -> Ints:
        """The sold properties that each row is, padded with -1. Without an id it may be any twin."""
        has_id = ids.is_not_null().to_numpy()
        owners = np.full((len(homes), MOST_TWINS + 1), -1, np.int32)
        if has_id.any():
            owners[:, 0] = self._owner_by_id(ids)
            # A row with an id can still be a sale that was recorded without one.
            owners[has_id, 1:] = self._unnamed_sales.twins_of(homes[has_id])
        if not has_id.all():
            owners[~has_id, 1:] = self._all_sales.twins_of(homes[~has_id])
        owners = -np.sort(-owners, axis=1)
        return owners[:, : max(1, (owners >= 0).sum(axis=1).max(initial=0))]

    @cached_property
    def _ids(self) -> pl.Series:
        return keys(pl.Series(self.ids, dtype=pl.String))

    @cached_property
    def _hashes(self) -> tuple[Ints, Ints]:
        """Sorted, with the sale of each. Two seeds make a false match as good as impossible."""
        hashes = _hashed(self._ids)
        order = np.argsort(hashes[0], kind="stable")
        return np.ascontiguousarray(hashes[:, order]), order

    def _owner_by_id(self, ids: pl.Series) -> Ints:
        (known, sales), wanted = self._hashes, _hashed(ids)
        at = np.minimum(np.searchsorted(known[0], wanted[0]), len(sales) - 1)
        return np.where((known[:, at] == wanted).all(axis=0), self.owner[sales[at]], -1)

    @cached_property
    def _all_sales(self) -> "_Lineup":
        return self._lineup(np.ones(len(self.owner), bool))

    @cached_property
    def _unnamed_sales(self) -> "_Lineup":
        return self._lineup((self._ids == "").to_numpy())

    def _lineup(self, sales: Flags) -> "_Lineup":
        looks = _looks(self.homes[sales])
        sample = looks[:: 1 + len(looks) // 5000]
        distinct = np.array([len(np.unique(column)) for column in sample.T])
        key = int(np.argmax(distinct * ~np.isnan(looks).any(axis=0)))
        order = np.argsort(looks[:, key], kind="stable")
        return _Lineup(looks[order], self.owner[sales][order], key, looks[order, key])


def register_of(sales: pl.DataFrame, encoder: Encoder) -> Register:
    roles, homes = encoder.roles, encoder.encode(sales)
    ids = tuple(sales[roles.id].fill_null("").to_list()) if roles.id else ("",) * sales.height
    owner = number_properties(id_keys(sales, roles), homes.fingerprints())
    return Register(homes, ids, np.log(sales[roles.price].to_numpy()), owner)


@dataclass(frozen=True)
class _Lineup:
    """Sales sorted by their most telling column, so that few need comparing with any one home."""

    looks: Floats
    owner: Ints
    key: int
    sorted_keys: Floats

    def twins_of(self, homes: Homes) -> Ints:
        looks = _looks(homes)
        if not len(self.owner):
            return np.full((len(homes), MOST_TWINS), -1, np.int32)
        slack = SAME_NUMBER * np.abs(looks)
        slack[:, :3] = SAME_SPOT_KM
        wanted, sold = looks[:, self.key], self.sorted_keys
        starts = np.searchsorted(sold, wanted - slack[:, self.key], "left")
        stops = np.searchsorted(sold, wanted + slack[:, self.key], "right")
        starts[np.isnan(wanted)] = 0
        stops[np.isnan(looks[:, 0])] = 0
        twins = np.full((len(homes), MOST_TWINS), -1, np.int32)
        thread_map(
            lambda b: _find_twins(looks[b], slack[b], starts[b], stops[b], self.looks, self.owner, twins[b]),
            blocks(len(homes)),
        )
        return twins


@compiled
def _find_twins(
    looks: Floats, slack: Floats, starts: Ints, stops: Ints, sold: Floats, owner: Ints, twins: Ints
) -> None:
    """A blank matches anything, so that blanking a column does not hide a property's own sale."""
    for i in range(len(looks)):
        found = 0
        for sale in range(starts[i], stops[i]):
            for p in range(looks.shape[1]):
                if abs(looks[i, p] - sold[sale, p]) > slack[i, p]:
                    break
            else:
                if found == MOST_TWINS:
                    for slot in range(MOST_TWINS):
                        twins[i, slot] = -1
                    break
                twins[i, found] = owner[sale]
                found += 1
