"""One fit of a family, with what surrounds every family: unknown cells, own sales and dates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.roles import Roles
from lotwise.core.settings import FitSettings
from lotwise.core.threads import blocks
from lotwise.features.donors import Donors, Likeness, fit_likeness
from lotwise.features.homes import Encoder, Homes, fit_encoder
from lotwise.features.identity import Register, id_keys, register_of
from lotwise.models.base import Fitted, Member, Signed, Training
from lotwise.models.registry import fit_member, top_family
from lotwise.numerics.nearest import tiles
from lotwise.numerics.scores import correlations
from lotwise.run.tasks import task_map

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

    @cached_property
    def period(self) -> Floats:
        return np.array([self.register.homes.time.min(), self.register.homes.time.max()])

    @cached_property
    def relevance(self) -> Floats:
        """Each attribute's squared correlation with the price."""
        sample = slice(None, None, 1 + len(self.register.owner) // 20_000)
        scores = np.nan_to_num(self.donors.scores(self.register.homes[sample]))
        return correlations(np.column_stack([self.register.log_price[sample], scores]))[0, 1:] ** 2

    def completed(self, homes: Homes) -> Homes:
        """A copy, with unknown cells from each row's best donor."""
        homes = replace(homes, position=homes.position.copy(), attributes=homes.attributes.copy())
        if len(rows := self.incomplete(homes)):
            filled = self.donors.filled(homes[rows], 1)
            homes.position[rows], homes.attributes[rows] = filled.position, filled.attributes
        return homes

    def incomplete(self, homes: Homes) -> Ints:
        return np.flatnonzero(self.donors.unknown(homes).any(axis=1) | np.isnan(homes.position[:, 0]))


@dataclass(frozen=True)
class Estimator:
    market: Market
    member: Member
    stretch: float
    pivot: float
    """The log value, at the last sale's date, that `stretch` leaves where it is."""

    @property
    def fitted(self) -> Fitted:
        return self.member.fitted

    def estimate(self, homes: Homes, owners: Ints) -> Appraised:
        """A row with unknown cells gets the mean over its donors, and their scatter as doubt."""
        trend, incomplete = self.fitted.trend, self.market.incomplete(homes)
        within = replace(homes, time=trend.within(homes.time))
        complete = np.delete(np.arange(len(homes)), incomplete)
        # Homes that lie together share their neighbours, and so most of the work or of the cache.
        batches: list[tuple[Ints, bool]] = [
            (complete[rows], True) for rows in tiles(homes.position[complete], BATCH)
        ]
        batches += [(incomplete[block], False) for block in blocks(len(incomplete), BATCH // 4)]
        tasks = [(within[rows], owners[rows], is_complete) for rows, is_complete in batches]
        figures = np.zeros((4, len(homes)))
        for (rows, _), found in zip(batches, task_map(_estimate_batch, tasks, shared=self), strict=True):
            figures[:, rows] = found
        log_value, spread, scatter, fell_back = figures
        dated = self.stretched(log_value + trend.carry(homes.time), homes.time)
        return Appraised(dated, spread, np.hypot(scatter, trend.doubt(homes.time)), fell_back > 0)

    def stretched(self, log_value: Floats, time: Floats) -> Floats:
        if not self.stretch:
            return log_value
        trend = self.fitted.trend
        return log_value + self.stretch * (log_value - self.pivot - trend.level(time) - trend.carry(time))

    def amounts(self, homes: Homes, owners: Ints) -> Floats:
        """In money, with the estimates of zero or less that no user is given as a value."""
        amounts = np.exp(self.estimate(homes, owners).log_value)
        if isinstance(self.fitted, Signed) and len(rows := np.flatnonzero(np.isnan(amounts))):
            filled, trend = self.market.donors.filled(homes[rows], 1), self.fitted.trend
            within = replace(filled, time=trend.within(filled.time))
            amounts[rows] = self.fitted.amounts(within, owners[rows]) * np.exp(trend.carry(filled.time))
        return amounts


def _estimate_batch(estimator: Estimator, homes: Homes, owners: Ints, is_complete: bool) -> list[Floats]:
    """The log value, the spread, the donors' scatter, and whether the family fell back."""
    count = 1 if is_complete else DONORS
    versions = homes if is_complete else estimator.market.donors.filled(homes, DONORS)
    log_value, spread, fell_back = estimator.fitted.predict(versions, owners.repeat(count, axis=0))
    values, spreads = log_value.reshape(-1, count), spread.reshape(-1, count)
    # The deviation of a new draw, when mean and scatter come from so few: Student's t.
    scatter = values.std(axis=1) * np.sqrt((DONORS + 1) / (DONORS - 3))
    coarse = np.zeros(len(homes)) if fell_back is None else fell_back[::count].astype(float)
    return [values.mean(axis=1), spreads.mean(axis=1), scatter, coarse]


def fit_market(sales: pl.DataFrame, roles: Roles, has_unknown_levels: bool) -> Market:
    """`sales` are usable, and in canonical order."""
    encoder = fit_encoder(sales, roles)
    sold = register_of(sales, encoder)
    return Market(encoder, sold, fit_likeness(sold.homes, encoder.layout, sold.log_price, has_unknown_levels))


def fit_estimator(market: Market, settings: FitSettings, is_rehearsal: bool) -> Estimator:
    sold = market.register
    training = Training(
        market.completed(sold.homes),
        market.encoder.layout,
        sold.log_price,
        sold.owner,
        settings,
        is_rehearsal,
    )
    member = fit_member(top_family(settings), training)
    return Estimator(
        market,
        member,
        settings.stretch,
        float(np.median(sold.log_price - member.fitted.trend.level(sold.homes.time))),
    )
