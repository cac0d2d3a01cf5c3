"""Screens for a price that is in the table more than once."""

import numpy as np
import polars as pl

from lotwise.data.parsing.text import keys
from lotwise.screening.records import Records
from lotwise.screening.rules import Findings

RELISTED_YEARS = 1.0
TELLING_COLUMNS = 5
PLOT_KM = 0.15
DAILY_DATES = 30
ROW_PER_PART_SHARE = 0.1
"""With this share of sales on several rows, the table has a row for each part of a sale."""
SEVERAL = "one price for several properties"


def duplicates(records: Records) -> Findings:
    """Without an id or coordinates, a few columns may be alike by chance."""
    roles = records.roles
    if not (roles.id or roles.lat or len(roles.attributes) >= TELLING_COLUMNS):
        return {}
    facts = records.facts
    if roles.id:
        facts = facts.with_columns(pl.when(records.frame[roles.id].is_not_null()).then("owner"))
    same = pl.struct("looks", "price", "time", *["owner"] * bool(roles.id))
    return {"the same cells as another row": facts.select(~same.is_first_distinct()).to_series().to_numpy()}


def relistings(records: Records) -> Findings:
    """The same property at the same price. The latest row stays."""
    resold = np.flatnonzero(np.bincount(records.owner)[records.owner] > 1)
    order = resold[np.lexsort((records.homes.time[resold], records.log_price[resold], records.owner[resold]))]
    owner, price, time = (
        np.diff(column[order]) for column in (records.owner, records.log_price, records.homes.time)
    )
    again = np.zeros(len(records.owner), bool)
    again[order[:-1]] = (owner == 0) & (price == 0) & (time <= RELISTED_YEARS)
    return {"the same property and price again within a year": again}


def parts_of_sales(records: Records) -> Findings:
    """Of the rows that share a sale's price, the only one with a floor area stays. Two dwellings can't."""
    facts, roles = records.facts, records.roles
    if roles.deed:
        facts = facts.with_columns(deed=keys(records.frame[roles.deed]))
    elif roles.lat and facts["time"].n_unique() >= DAILY_DATES:
        facts = facts.with_columns(deed=pl.struct((pl.col("east", "north") / PLOT_KM).floor()).hash())
    else:
        return {}
    sale = pl.struct("deed", "price", "time").hash()
    shared = (
        facts.with_row_index()
        .with_columns(sale=sale)
        .filter(pl.col("sale").is_duplicated() & pl.col("deed").is_not_null())
    )
    differing = shared.select(
        pl.col("looks" if roles.deed else "area").n_unique().over("sale") > 1
    ).to_series()
    has_row_per_part = differing.sum() > ROW_PER_PART_SHARE * facts.height
    if not has_row_per_part:
        # Equal rows are then mere duplicates, and without a deed a shared price may be chance.
        shared = shared.filter(differing & bool(roles.deed)).unique(
            ["sale", "looks"], maintain_order=True, keep="first"
        )
    is_dwelling = pl.col("area").is_not_null()
    dwellings = is_dwelling.sum().over("sale")
    lone = shared.filter(is_dwelling & (dwellings == 1))
    of_several = facts.select(sale.is_in(shared.filter(dwellings != 1)["sale"].implode())).to_series()
    of_one = facts.select(sale.is_in(lone["sale"].implode()) & ~is_dwelling).to_series()
    return {
        SEVERAL: of_several.to_numpy(),
        "the price of a dwelling on another row of its sale": of_one.to_numpy(),
    }


def hidden_portfolios(records: Records) -> Findings:
    """Properties that share a day and a price by more than chance. Round prices often meet by chance."""
    facts = records.facts
    if records.roles.deed or facts["time"].n_unique() < DAILY_DATES:
        return {}
    # 449,950 and 769,995 are round too, as sellers see it.
    raised = [records.frame[records.roles.price] + step for step in (0, 1, 5, 10, 50)]
    is_round = np.any([amount.round_sig_figs(4) == amount for amount in raised], axis=0)
    facts = facts.with_row_index().with_columns(surprise=records.surprise, is_round=is_round)
    facts = facts.with_columns(is_rare=(pl.col("time").min() == pl.col("time").max()).over("price"))
    span = sum((pl.col(axis).max() - pl.col(axis).min()) ** 2 for axis in ("east", "north", "up")) ** 0.5
    groups = (
        facts.filter(pl.struct("price", "time").is_duplicated())
        .group_by("price", "time")
        .agg(
            "index",
            differ=(pl.col("owner").n_unique() > 1) & (pl.col("looks").n_unique() > 1),
            is_peculiar=(pl.col("is_rare") & ~pl.col("is_round")).first() & (pl.col("area").n_unique() > 1),
            is_dear=(pl.col("surprise").mean() > np.log(1.5)) & (pl.col("surprise").min() > 0.1),
            is_linked=(pl.col("is_rare") & ~pl.col("is_round")).first() | (span < 3 * PLOT_KM),
        )
    )
    found = groups.filter(
        pl.col("differ") & (pl.col("is_peculiar") | (pl.col("is_dear") & pl.col("is_linked")))
    )
    return {SEVERAL: facts["index"].is_in(found["index"].explode().drop_nulls().implode()).to_numpy()}
