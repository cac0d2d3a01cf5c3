"""The adjusted comparables behind each value, in money, and the lines that add up to it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import exprel

from lotwise.core.arrays import Floats, Ints
from lotwise.features.homes import Homes, days
from lotwise.models.base import Comparing
from lotwise.numerics import sphere
from lotwise.valuation.estimator import Estimator, Market

COMPARABLE, SIMILAR = "comparable", "similar sale"
TIME, ODD = "adjustment: time", "adjustment: odd price"
POOL = 64
NEGLIGIBLE = 1e-5
"""In logs. Residuals are stored in single precision."""


class Shown(NamedTuple):
    """By subject, then by rank. A sale of -1 is padding."""

    sales: Ints
    weights: Floats
    adjustments: dict[str, Floats]
    """In logs."""


def adjustment_column(attribute: str) -> str:
    return f"adjustment for {attribute}"


def grid_lines(
    estimator: Estimator, homes: Homes, owners: Ints, blind: Floats, final: Floats, count: int
) -> pl.DataFrame:
    """A row for each shown `sale` and each further line. A `subject`'s `amount`s add up to its value.

    `blind` and `final` are the log value before and after the property's own sales have had their say.
    """
    fitted, market, trend = estimator.fitted, estimator.market, estimator.fitted.trend
    subjects, carry = market.completed(replace(homes, time=trend.within(homes.time))), trend.carry(homes.time)
    if not isinstance(fitted, Comparing):
        sales = _most_similar(market, subjects, owners, count)
        moved = (trend.level(subjects.time) + carry)[:, None] - trend.level(market.register.homes.time[sales])
        shown = Shown(sales, np.full(sales.shape, np.nan), {TIME: moved})
        return _joined(_sale_lines(market, subjects, shown, SIMILAR), {"model": (np.nan, np.exp(final))})

    sales, weights, residuals, log_market, correction = fitted.weigh(subjects, owners)
    order = np.argsort(np.where(sales < 0, np.inf, -weights), axis=1, kind="stable")
    ranked = np.arange(len(order))[:, None], order
    sales, weights, residuals = sales[ranked], weights[ranked], residuals[ranked]
    adjusted = (log_market + carry)[:, None] + residuals
    adjustments = _adjustments(fitted, market, subjects, owners, sales[:, :count])
    adjustments[TIME] += carry[:, None]
    pull = adjusted[:, :count] - market.register.log_price[sales[:, :count]] - sum(adjustments.values())
    adjustments[ODD] = np.where(np.abs(pull) > NEGLIGIBLE, pull, 0)

    shares, rest, level = weights * np.exp(adjusted), 1 - weights.sum(axis=1), np.exp(log_market + carry)
    blended = log_market + carry + (weights * residuals).sum(axis=1)
    stages = {
        "correction": blended + correction,
        "stretch": estimator.stretched(blended + correction, homes.time),
        "unknown attributes": blind,
        "own earlier sales": final,
    }
    lines: dict[str, tuple[Floats | float, Floats]] = {
        "remaining comparables": (weights[:, count:].sum(axis=1), shares[:, count:].sum(axis=1)),
        "market model": (rest, rest * level),
        "averaging in logs": (np.nan, np.exp(blended) - shares.sum(axis=1) - rest * level),
    }
    for name, after in stages.items():
        is_idle = (np.abs(after - blended) < NEGLIGIBLE) & (name != "correction")
        lines[name] = np.nan, np.where(is_idle, np.nan, np.exp(after) - np.exp(blended))
        blended = np.where(is_idle, blended, after)
    shown = Shown(sales[:, :count], weights[:, :count], adjustments)
    return _joined(_sale_lines(market, subjects, shown, COMPARABLE), lines)


def _adjustments(
    fitted: Comparing, market: Market, subjects: Homes, owners: Ints, sales: Ints
) -> dict[str, Floats]:
    """The market model's change as each comparable takes on its subject's date, area, then the rest."""
    layout, subject = market.encoder.layout, np.repeat(np.arange(len(sales)), sales.shape[1])
    goal, owners = subjects[subject], owners[subject]
    now = market.completed(market.register.homes[sales.ravel()])
    before = fitted.log_market(now, owners)
    now = replace(now, time=goal.time, position=goal.position)
    level = fitted.log_market(now, owners)
    steps = {TIME: level - before}
    for column in sorted(range(len(layout.names)), key=lambda column: column != layout.area):
        own, wanted = now.attributes[:, column], goal.attributes[:, column]
        rows = np.flatnonzero((own != wanted) & ~(np.isnan(own) & np.isnan(wanted)))
        own[rows], step = wanted[rows], np.zeros(len(level))
        if len(rows):
            step[rows] = fitted.log_market(now[rows], owners[rows]) - level[rows]
        level += step
        steps[adjustment_column(layout.names[column])] = step
    return {name: step.reshape(sales.shape) for name, step in steps.items()}


def _most_similar(market: Market, subjects: Homes, owners: Ints, count: int) -> Ints:
    """Near on the map, and alike in the attributes that go most with the price."""
    sold, donors = market.register, market.donors
    pool = donors.tree.query(subjects.position, np.arange(1, min(POOL + count, len(sold.owner)) + 1))[1]
    gaps = np.nan_to_num(donors.sold_scores[pool] - donors.scores(subjects)[:, None, :])
    unlike = (gaps**2 * market.relevance).sum(axis=2) + 0.1 * np.log1p(np.arange(pool.shape[1]))
    is_own = (sold.owner[pool][:, :, None] == owners[:, None, :]).any(axis=2)
    best = np.argsort(unlike + 1e9 * is_own, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(np.where(is_own, -1, pool), best, axis=1)


def _sale_lines(market: Market, subjects: Homes, shown: Shown, kind: str) -> pl.DataFrame:
    subject, rank = np.nonzero(shown.sales >= 0)
    sale, sold, encoder = shown.sales[subject, rank], market.register, market.encoder
    steps = {name: step[subject, rank] for name, step in shown.adjustments.items()}
    price, total, weight = np.exp(sold.log_price[sale]), sum(steps.values()), shown.weights[subject, rank]
    columns = {
        "subject": subject,
        "line": np.full(len(sale), kind),
        "rank": rank + 1,
        "sale": sale.astype(np.int64),
    }
    if encoder.roles.date:
        columns["date"] = days(sold.homes.time[sale])
    if encoder.layout.has_coordinates:
        position = sold.homes.position[sale]
        lat, lon = sphere.degrees(position, encoder.layout.axes).round(7).T
        km = np.linalg.norm(position - subjects.position[subject], axis=1)
        columns |= {
            "lat": lat,
            "lon": (lon + 180) % 360 - 180 if (np.abs(lon) > 180).any() else lon,
            "km": km.round(3),
        }
    # The logarithmic mean of the two prices turns changes in logs into money that adds up, in any order.
    money = {name: step * price * exprel(total) for name, step in steps.items()}
    adjusted = price * np.exp(total)
    figures = {"price": price, **money, "adjusted": adjusted, "weight": weight, "amount": weight * adjusted}
    return pl.DataFrame(columns | figures)


def _joined(sales: pl.DataFrame, lines: dict[str, tuple[Floats | float, Floats]]) -> pl.DataFrame:
    others = [
        pl.DataFrame(
            {"subject": np.arange(len(amount)), "line": name, "weight": weight + 0 * amount, "amount": amount}
        )
        for name, (weight, amount) in lines.items()
    ]
    table = pl.concat([sales, pl.concat(others).drop_nans("amount")], how="diagonal_relaxed")
    return table.with_columns(pl.col(pl.Float64).fill_nan(None).round_sig_figs(10)).sort(
        "subject", maintain_order=True
    )
