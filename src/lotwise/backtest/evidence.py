"""What an auditor asks of a back-test. All of it rests on held-out values."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lotwise.backtest.table import IS_SOUND, Backtest
from lotwise.core.names import plain
from lotwise.core.settings import AppraiseSettings
from lotwise.data.parsing.numbers import numbers
from lotwise.data.parsing.text import labels
from lotwise.features.homes import years
from lotwise.intake.sales import Sales
from lotwise.ratio.accuracy import accuracy
from lotwise.ratio.statistics import sample_of
from lotwise.ratio.study import Study, study
from lotwise.valuation.ranges import GRADES
from lotwise.valuation.valuer import Valuer

MOST_LEVELS = 15
SALES_A_TIER = 50
STRETCHES = (-0.04, -0.02, 0.0, 0.02, 0.04, 0.06, 0.08, 0.12, 0.16)
TYPE_NAMES = r"type|kind|class|use|style|disposi|typ|tipo"
COMPASS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
CONFIDENCE, TIER = "Confidence", "Value tier"
OTHERS = "(others)"


@dataclass(frozen=True)
class Evidence:
    backtest: Backtest
    tested: pl.DataFrame
    """The sound held-out sales."""
    frame: pl.DataFrame
    """Their typed rows."""
    overall: dict[str, Any]
    breakdowns: dict[str, pl.DataFrame]
    """Accuracy by confidence, value tier, area, type and each group."""
    groups: list[str]
    """The titles of the user's groups."""
    study: Study
    by_fsd: pl.DataFrame
    """Stated against realised FSD."""
    hit_rates: pl.DataFrame
    """The accuracy of the surest values, as more and more are let in."""
    stretches: pl.DataFrame
    """Accuracy and regressivity at each `--stretch`."""


def gather_evidence(
    valuer: Valuer,
    sales: Sales,
    backtest: Backtest | None,
    groups: list[pl.Series],
    settings: AppraiseSettings,
) -> Evidence | None:
    if backtest is None or not (tested := backtest.table.filter(IS_SOUND))["value"].count():
        return None
    rows = sales.rows.search_sorted(tested["row"])
    frame, is_valued = sales.frame[rows], tested["value"].is_not_null()
    strata = [*_area(valuer, frame), *_type(valuer, frame)]
    own = [_levels(group.gather(rows), is_graded=True).alias(f"Group: {group.name}") for group in groups]
    grade = tested["confidence"].cast(pl.Enum(list(GRADES))).alias(CONFIDENCE)
    # Tiers by price would show a bias even in a perfect model.
    tier = _tiers(tested["value"], min(5, max(1, tested.height // SALES_A_TIER))).alias(TIER)
    valued = tested.filter(is_valued)
    value, price = _at_one_date(valuer, valued, settings)
    return Evidence(
        backtest,
        tested,
        frame,
        tested.select(accuracy()).row(0, named=True),
        {by.name: _breakdown(tested, by) for by in (grade, tier, *strata, *own)},
        [group.name for group in own],
        study(value, price, [each.filter(is_valued).cast(pl.String) for each in (*strata, *own)], settings),
        _breakdown(tested, _tiers(tested["fsd"], min(8, max(1, tested.height // SALES_A_TIER)))),
        _hit_rates(valued, tested.height),
        _stretches(value, price, settings.stretch),
    )


def _at_one_date(valuer: Valuer, valued: pl.DataFrame, settings: AppraiseSettings) -> list[np.ndarray]:
    """The trend moves each price, and the value that was made for its date, to the valuation date."""
    factor, trend = np.ones(valued.height), valuer.estimator.fitted.trend
    if valuer.roles.date:
        goal, time = years(pl.Series([settings.as_of or valuer.last_sale])), years(valued["date"])
        factor = np.exp(np.nan_to_num(trend.level(goal) + trend.carry(goal) - trend.level(time)))
    return [valued[name].to_numpy() * factor for name in ("value", "price")]


def _breakdown(tested: pl.DataFrame, by: pl.Series) -> pl.DataFrame:
    table = tested.group_by(by.alias("group")).agg(accuracy()).drop_nulls("mdape").sort("group")
    return table.with_columns(pl.col("group").cast(pl.String))


def _tiers(values: pl.Series, count: int) -> pl.Series:
    """Named by their bounds, and sorting in order."""
    tier = (values.rank("min").cast(pl.Int64) - 1) * count // max(1, values.count())
    rows = pl.DataFrame({"tier": tier, "value": values}).drop_nulls()
    bounds = (
        rows.group_by("tier")
        .agg(least=pl.min("value").round_sig_figs(3), most=pl.max("value").round_sig_figs(3))
        .sort("tier")
    )
    names = [f"{least:,.12g} to {most:,.12g}" for _, least, most in bounds.rows()]
    return tier.replace_strict(bounds["tier"], names, default=None, return_dtype=pl.String).cast(
        pl.Enum(list(dict.fromkeys(names)))
    )


def _levels(column: pl.Series, is_graded: bool = False) -> pl.Series:
    """The commonest levels. Many different numbers, such as a share of residents, are cut into fifths."""
    if (
        is_graded
        and column.n_unique() > MOST_LEVELS
        and (values := numbers(column).values).count() > 0.9 * column.count()
    ):
        tiers = _tiers(values, 5)
        return tiers.cast(pl.Enum([*tiers.dtype.categories, "(blank)"])).fill_null("(blank)")  # type: ignore[attr-defined]
    cells = labels(column).fill_null("(blank)").alias("cell")
    common = cells.value_counts().sort("count", "cell", descending=[True, False])["cell"][:MOST_LEVELS]
    return cells.set(~cells.is_in(common.implode()), OTHERS)


def _area(valuer: Valuer, frame: pl.DataFrame) -> list[pl.Series]:
    """The place column with the most places that are large enough, or else the points of the compass."""
    roles = valuer.roles
    if names := [roles.segment] if roles.segment else sorted(roles.places):
        name = max(names, key=lambda name: int((frame[name].unique_counts() >= SALES_A_TIER).sum()))
        return [_levels(frame[name]).alias(f"Area: {name}")]
    if not roles.coordinates:
        return []
    east, north, _ = valuer.estimator.market.encoder.positions(frame).T
    away, sector = (
        np.hypot(east, north),
        np.round(np.nan_to_num(np.arctan2(north, east)) * 4 / np.pi).astype(int),
    )
    named = np.where(away < np.nanquantile(away, 0.2), "centre", np.array(COMPASS)[sector % 8])
    return [pl.Series("Area", np.where(np.isnan(away), "(blank)", named))]


def _type(valuer: Valuer, frame: pl.DataFrame) -> list[pl.Series]:
    """A category that is named like a type, or else the one that goes most with the price."""
    roles, relevance = valuer.roles, valuer.estimator.market.relevance
    names = [
        n for n in roles.categories if n not in (*roles.places, roles.segment) and frame[n].n_unique() > 1
    ]
    ranked = sorted(
        names, key=lambda n: (not re.search(TYPE_NAMES, plain(n)), -relevance[roles.attributes.index(n)])
    )
    return [_levels(frame[name]).alias(f"Type: {name}") for name in ranked[:1]]


def _hit_rates(valued: pl.DataFrame, count: int) -> pl.DataFrame:
    limits = valued["fsd"].quantile([share / 10 for share in range(1, 11)], "higher")
    return pl.concat(
        valued.filter(pl.col("fsd") <= limit)
        .select(*accuracy(), most_fsd=limit)
        .with_columns(hit_rate=100 * pl.col("sales") / count)
        for limit in sorted(set(filter(None, limits)) or {0.0})
    )


def _stretches(value: np.ndarray, price: np.ndarray, current: float) -> pl.DataFrame:
    step = 1 + len(value) // 50_000
    logs, price, rows = np.log(value[::step]), price[::step], []
    for stretch in sorted({*STRETCHES, current}):
        stretched = np.exp(logs.mean() + (logs - logs.mean()) * (1 + stretch) / (1 + current))
        figures = {name: each.estimate for name, each in sample_of(stretched, price).figures().items()}
        rows.append(
            {"stretch": stretch, "mdape": 100 * float(np.median(np.abs(stretched / price - 1)))} | figures
        )
    return pl.DataFrame(rows).fill_nan(None)
