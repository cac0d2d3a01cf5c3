"""Taking new sales into a fitted model, without fitting it again."""

from dataclasses import replace

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags
from lotwise.core.errors import LotwiseError
from lotwise.core.problems import act_on
from lotwise.core.settings import SalesSettings, UpdateSettings, checked
from lotwise.data.joins import with_parcels
from lotwise.data.reading.sources import read_table
from lotwise.data.reading.table import Table
from lotwise.features.homes import Homes
from lotwise.features.identity import Register, register_of
from lotwise.intake.properties import read_properties
from lotwise.intake.review import Review, review_sales
from lotwise.intake.sales import Sales, selected
from lotwise.intake.typist import typist_of
from lotwise.models.base import Updatable
from lotwise.screening.markets import UNIT_CHANGE
from lotwise.valuation.estimator import Market
from lotwise.valuation.scope import ODD_YEARS, judge
from lotwise.valuation.valuer import Update, Valuer

PRICE_JUMP = 1.5
STRAYS = ("stray-date", "stray-coordinates")
"""These screens need the whole market, so the model's own limits stand in for them."""


def updated(valuer: Valuer, table: Table, settings: UpdateSettings) -> Valuer:
    estimator, fitted, market = valuer.estimator, valuer.estimator.fitted, valuer.estimator.market
    if not isinstance(fitted, Updatable):
        raise LotwiseError(
            "Only a comparables model without --by can take in new sales. Fit this one again on all of them."
        )
    review = _reviewed(valuer, table, settings)
    new, old = register_of(review.kept, market.encoder), market.register
    rows, owners = review.sales.rows.to_numpy()[review.screened.kept], market.identify(review.kept)[1]
    outside = np.abs(new.homes.time - fitted.trend.within(new.homes.time)) > ODD_YEARS
    reasons = {
        "a sale that the model already has": _is_known(old, new, owners[:, 0]),
        f"a date over {ODD_YEARS:g} years from the model's sales": outside,
        "a place or an area far outside the model's sales": judge(valuer.scope, market, new.homes).refused,
    }
    kept, excluded = np.ones(len(rows), bool), review.excluded
    for reason, flags in reasons.items():
        excluded |= {reason: np.sort(rows[kept & flags]).tolist()} if (kept & flags).any() else {}
        kept &= ~flags
    record = Update(table.name, table.sha256, table.frame.height, int(kept.sum()), excluded)
    valuer = replace(
        valuer, provenance=replace(valuer.provenance, updates=(*valuer.provenance.updates, record))
    )
    if not kept.any():
        return valuer
    homes, log_price, owners = new.homes[kept], new.log_price[kept], owners[kept]
    _refuse_a_jump(log_price - estimator.estimate(homes, owners).log_value, table, settings)
    fresh = len(old.owner) + np.unique(new.owner[kept], return_inverse=True)[1]
    owner = np.where(owners[:, 0] >= 0, owners[:, 0], fresh).astype(np.int32)
    ids = tuple(name for name, is_kept in zip(new.ids, kept, strict=True) if is_kept)
    register = Register(
        _stacked(old.homes, homes), old.ids + ids, np.r_[old.log_price, log_price], np.r_[old.owner, owner]
    )
    member = replace(
        estimator.member, fitted=fitted.updated(market.completed(homes), log_price, owner, old.homes.time)
    )
    estimator = replace(estimator, market=Market(market.encoder, register, market.likeness), member=member)
    return replace(valuer, estimator=estimator, rows=np.r_[valuer.rows, rows[kept].astype(np.int32)])


def _reviewed(valuer: Valuer, table: Table, settings: UpdateSettings) -> Review:
    """Read as properties are, with their prices, and screened as the model's sales were."""
    roles, first = valuer.roles, valuer.provenance.settings
    for name in filter(None, (roles.price, roles.date)):
        table.column(name, "New sales need their price and date")
    if settings.parcels is not None:
        parcels = read_table(settings.parcels, settings.encoding)
        table = with_parcels(table, parcels, (*settings.join_on, *filter(None, [roles.id])))
    table = selected(table, first["only"], settings)[0]
    roll = read_properties(table, roles, valuer.recipe, settings, with_dates=True)
    typist = typist_of(table, settings, valuer.recipe)
    prices = typist.number(table.column(roles.price, "").name, True, is_money=True).alias(roles.price)
    act_on(typist.problems)
    frame = roll.frame.with_columns(prices)
    if roles.deed and roles.deed in table.frame.columns:
        frame = frame.with_columns(typist.frame[roles.deed].cast(pl.String))
    else:
        roles = replace(roles, deed=None)
    keep = (*first["keep"], *settings.keep, *STRAYS)
    asked = [name for name in first["screen"] if name not in keep]
    screens = checked(SalesSettings, {"keep": keep, "screen": asked, "use": roles.attributes})
    return review_sales(Sales(table, frame, typist.rows, roles, valuer.recipe, ()), screens)


def _is_known(old: Register, new: Register, owner: np.ndarray) -> Flags:
    def sales(register: Register, owner: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame(
            {"owner": owner, "time": register.homes.time, "price": register.log_price.round(9)}
        )

    return (
        sales(new, owner)
        .to_struct()
        .is_in(sales(old, old.owner).filter(np.isin(old.owner, owner)).to_struct().implode())
        .to_numpy()
    )


def _refuse_a_jump(misses: np.ndarray, table: Table, settings: UpdateSettings) -> None:
    jump = float(np.exp(np.median(misses)))
    allowed = PRICE_JUMP * (1 + 2 / len(misses))
    if not 1 / allowed < jump < allowed and UNIT_CHANGE not in settings.keep:
        raise LotwiseError(
            f"The prices in {table.name} are typically {jump:.3g} times the model's values. If they are in "
            f"another unit, convert them with --rescale. If they are right, add --keep {UNIT_CHANGE}."
        )


def _stacked(one: Homes, other: Homes) -> Homes:
    return Homes(
        np.r_[one.position, other.position],
        np.r_[one.time, other.time],
        np.r_[one.attributes, other.attributes],
    )
