"""The sales as the later screens see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.core.roles import Roles
from lotwise.features.homes import Homes, Layout, fit_encoder
from lotwise.features.identity import id_keys, number_properties
from lotwise.screening.surprise import price_surprises


@dataclass(frozen=True)
class Records:
    """In canonical order, so that the file's order does not decide which of two rows is kept."""

    frame: pl.DataFrame
    """The columns with single roles."""
    roles: Roles
    layout: Layout
    homes: Homes
    owner: Ints
    log_price: Floats
    looks: pl.Series

    def __getitem__(self, rows: Ints) -> "Records":
        return Records(
            self.frame[rows],
            self.roles,
            self.layout,
            self.homes[rows],
            self.owner[rows],
            self.log_price[rows],
            self.looks.gather(rows),
        )

    @cached_property
    def surprise(self) -> Floats:
        return price_surprises(self.homes, self.layout, self.log_price, self.owner)

    @cached_property
    def facts(self) -> pl.DataFrame:
        """What tells one sale from another, under names that no user's column can clash with."""
        area = np.nan if self.layout.area is None else self.homes.attributes[:, self.layout.area]
        facts = {"owner": self.owner, "price": self.log_price, "time": self.homes.time, "area": area}
        spot = dict(zip(("east", "north", "up"), self.homes.position.T, strict=True))
        return pl.DataFrame(facts | spot | {"looks": self.looks}).fill_nan(None)


def records_of(sales: pl.DataFrame, roles: Roles) -> Records:
    encoder = fit_encoder(sales, roles)
    homes = encoder.encode(sales)
    looks = homes.fingerprints()
    owner = number_properties(id_keys(sales, roles), looks)
    return Records(
        sales.select(list(roles.singles().values())),
        roles,
        encoder.layout,
        homes,
        owner,
        np.log(sales[roles.price].to_numpy()),
        looks,
    )
