"""Which sales a back-test fits on, and which it values. Prices play no part in the choice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lotwise.core.arrays import Ints
from lotwise.core.roles import Roles
from lotwise.features.homes import date_at, fit_encoder, years
from lotwise.features.identity import id_keys, in_canonical_order, number_properties
from lotwise.intake.review import FEWEST_PROPERTIES
from lotwise.intake.sales import Sales
from lotwise.valuation.ranges import cut_off

HELD_OUT = 0.2
FRESH_SHARE = 0.1
RETURN_YEARS = 1.0
"""A property that comes back sooner is the same listing or a quick flip, so no fresh test."""


@dataclass(frozen=True)
class Split:
    window: str
    is_train: pl.Series
    is_test: pl.Series
    is_later: bool

    @property
    def returning(self) -> int:
        """Later rows that are on neither side."""
        return int((~self.is_train & ~self.is_test).sum())


def default_split(sales: Sales, seed: int) -> Split:
    """The latest fifth of the sales where the dates allow it, or else a fifth of the properties."""
    if sales.roles.date:
        time = years(sales.frame[sales.roles.date])
        cut = cut_off(time[~np.isnan(time)], HELD_OUT)
        if cut is not None and (time <= cut).sum() >= FEWEST_PROPERTIES:
            rows = pl.DataFrame(
                {"owner": _owners(sales.frame, sales.roles), "time": time, "later": time > cut}
            ).fill_nan(None)
            last_seen = pl.col("time").filter(~pl.col("later")).max().over("owner")
            is_fresh = (pl.col("time") - last_seen > RETURN_YEARS).fill_null(True)
            is_test = rows.select(pl.col("later") & is_fresh).to_series()
            if is_test.sum() >= FRESH_SHARE * (time > cut).sum():
                return Split(f"after {date_at(cut)}", ~rows["later"], is_test, is_later=True)
    return random_split(sales, seed)


def random_split(sales: Sales, seed: int) -> Split:
    """Each property falls on one side."""
    order = in_canonical_order(sales.frame, sales.roles)
    owners, index = np.unique(_owners(sales.frame[order], sales.roles), return_inverse=True)
    held_out = np.random.default_rng(seed + 2).permutation(len(owners)) < HELD_OUT * len(owners)
    is_test = pl.Series(held_out[index]).gather(order.arg_sort())
    return Split("random", ~is_test, is_test, is_later=False)


def _owners(frame: pl.DataFrame, roles: Roles) -> Ints:
    return number_properties(id_keys(frame, roles), fit_encoder(frame, roles).encode(frame).fingerprints())
