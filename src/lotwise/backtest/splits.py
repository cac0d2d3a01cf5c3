"""Which sales a back-test fits on, and which it values. Prices play no part in the choice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lotwise.data.sales import Sales
from lotwise.features.homes import date_at, fit_encoder, years
from lotwise.features.identity import number_properties
from lotwise.valuation.estimator import id_keys, in_canonical_order
from lotwise.valuation.fitting import FEWEST_PROPERTIES
from lotwise.valuation.ranges import cut_off

HELD_OUT = 0.2


@dataclass(frozen=True)
class Split:
    window: str
    is_test: pl.Series
    is_later: bool


def default_split(sales: Sales, seed: int) -> Split:
    """The latest fifth of the sales where the dates allow it, or else a fifth of the properties."""
    if sales.roles.date:
        time = years(sales.frame[sales.roles.date])
        cut = cut_off(time[~np.isnan(time)], HELD_OUT)
        if cut is not None and (time <= cut).sum() >= FEWEST_PROPERTIES:
            return Split(f"after {date_at(cut)}", pl.Series(time > cut), is_later=True)
    return random_split(sales, seed)


def random_split(sales: Sales, seed: int) -> Split:
    """Each property falls on one side."""
    order = in_canonical_order(sales.frame, sales.roles)
    frame = sales.frame[order]
    owner = number_properties(id_keys(frame, sales.roles), fit_encoder(frame, sales.roles).encode(frame))
    owners, index = np.unique(owner, return_inverse=True)
    held_out = np.random.default_rng(seed + 2).permutation(len(owners)) < HELD_OUT * len(owners)
    return Split("random", pl.Series(held_out[index]).gather(order.arg_sort()), is_later=False)
