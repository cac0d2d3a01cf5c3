"""One fit of a family, with what surrounds every family: unknown cells, own sales and dates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.roles import Roles
from lotwise.core.settings import FitSettings
from lotwise.core.threads import blocks, thread_map
from lotwise.features.donors import Donors, Likeness, fit_likeness
from lotwise.features.homes import Encoder, Homes, fit_encoder
from lotwise.features.identity import Register, id_keys, number_properties
from lotwise.models.base import Fitted, Member, Signed, Training
from lotwise.models.registry import fit_member, top_family
from lotwise.numerics.nearest import tiles

DONORS = 6
BATCH = 2048


class Appraised(NamedTuple):
    log_value: Floats
    spread: Floats
    """The family's, before calibration."""
    doubt: Floats
    """The standard deviation, in logs, that unknown cells and dates outside the sales add."""
    fell_back: Flags


@dataclass(frozen=True)
class Market:
    """What is known of the sales, whatever the family."""

    encoder: Encoder
    register: Register
    likeness: Likeness

    @cached_property
    def donors(self) -> Donors:
        return Donors(self.register.homes, self.encoder.layout, self.likeness)

    def identify(self, frame: pl.DataFrame) -> tuple[Homes, Ints]:
        homes = self.encoder.encode(frame)
        return homes, self.register.owners_of(id_keys(frame, self.encoder.roles), homes)

    def incomplete(self, homes: Homes) -> Ints:
        return np.flatnonzero(self.donors.unknown(homes).any(axis=1) | np.isnan(homes.position[:, 0]))


@dataclass(frozen=True)
class Estimator:
    market: Market
    member: Member

    @property
    def fitted(self) -> Fitted:
        return self.member.fitted

    def estimate(self, homes: Homes, owners: Ints) -> Appraised:
        """A row with unknown cells gets the mean over its donors, and their scatter as doubt."""
        trend = self.fitted.trend
        within = replace(homes, time=trend.within(homes.time))
        log_value, spread, scatter = np.zeros((3, len(homes)))
        fell_back = np.zeros(len(homes), bool)
        incomplete = self.market.incomplete(homes)

        def value_complete(rows: Ints) -> None:
            log_value[rows], spread[rows], coarse = self.fitted.predict(within[rows], owners[rows])
            fell_back[rows] = False if coarse is None else coarse

        def value_incomplete(rows: Ints) -> None:
            versions = self.market.donors.filled(within[rows], DONORS)
            each = self.fitted.predict(versions, owners[rows].repeat(DONORS, axis=0))
            values, spreads = (column.reshape(-1, DONORS) for column in each[:2])
            fell_back[rows] = False if each.fell_back is None else each.fell_back[::DONORS]
            log_value[rows], spread[rows] = values.mean(axis=1), spreads.mean(axis=1)
            # The deviation of a new draw, when mean and scatter come from so few: Student's t.
            scatter[rows] = values.std(axis=1) * np.sqrt((DONORS + 1) / (DONORS - 3))

        # Homes that lie together share their neighbours, and so most of the work or of the cache.
        complete = np.delete(np.arange(len(homes)), incomplete)
        thread_map(value_complete, [complete[rows] for rows in tiles(homes.position[complete], BATCH)])
        thread_map(value_incomplete, [incomplete[block] for block in blocks(len(incomplete), 512)])
        doubt = np.hypot(scatter, trend.doubt(homes.time))
        return Appraised(log_value + trend.carry(homes.time), spread, doubt, fell_back)

    def amounts(self, homes: Homes, owners: Ints) -> Floats:
        """In money, with the estimates of zero or less that no user is given as a value."""
        amounts = np.exp(self.estimate(homes, owners).log_value)
        if isinstance(self.fitted, Signed) and len(rows := np.flatnonzero(np.isnan(amounts))):
            filled, trend = self.market.donors.filled(homes[rows], 1), self.fitted.trend
            within = replace(filled, time=trend.within(filled.time))
            amounts[rows] = self.fitted.amounts(within, owners[rows]) * np.exp(trend.carry(filled.time))
        return amounts


def fit_market(sales: pl.DataFrame, roles: Roles, has_unknown_levels: bool) -> Market:
    """`sales` are usable, and in canonical order."""
    encoder = fit_encoder(sales, roles)
    homes, ids, log_price = (
        encoder.encode(sales),
        id_keys(sales, roles),
        np.log(sales[roles.price].to_numpy()),
    )
    register = Register(
        homes, tuple(ids.fill_null("")), log_price, number_properties(ids, homes.fingerprints())
    )
    return Market(encoder, register, fit_likeness(homes, encoder.layout, log_price, has_unknown_levels))


def fit_estimator(market: Market, settings: FitSettings, is_rehearsal: bool) -> Estimator:
    sold = market.register
    homes = replace(sold.homes, position=sold.homes.position.copy(), attributes=sold.homes.attributes.copy())
    if len(rows := market.incomplete(homes)):
        filled = market.donors.filled(homes[rows], 1)
        homes.position[rows], homes.attributes[rows] = filled.position, filled.attributes
    training = Training(homes, market.encoder.layout, sold.log_price, sold.owner, settings, is_rehearsal)
    return Estimator(market, fit_member(top_family(settings), training))
