"""Which sales a back-test fits on, and which it values."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError, quoted
from lotwise.core.settings import CompareSettings
from lotwise.data.parsing.numbers import numbers
from lotwise.data.parsing.text import as_ones_and_zeros, text
from lotwise.features.homes import date_at, fit_encoder, years
from lotwise.features.identity import id_keys, in_canonical_order, number_properties
from lotwise.intake.review import FEWEST_PROPERTIES
from lotwise.intake.sales import Sales
from lotwise.valuation.ranges import cut_off

FRESH_SHARE = 0.1
RETURN_YEARS = 1.0
"""A property that comes back sooner is the same listing or a quick flip, so no fresh test."""
STRATA = 10
BLOCKS_ACROSS = 12
MOST_FOLDS = 20


@dataclass(frozen=True)
class Split:
    window: str
    is_train: pl.Series
    is_test: pl.Series
    is_later: bool = False
    returning: int = 0
    """Later rows that are not tested, since their property was seen."""
    is_known: pl.Series | None = None
    """The rows up to the end of the window, where others come after it."""


def splits_for(sales: Sales, settings: CompareSettings) -> list[Split]:
    if settings.split is None:
        return [default_split(sales, settings.seed, settings.test_share)]
    if settings.split in ("last", "rolling") and not sales.roles.date:
        raise LotwiseError(f"--split {settings.split} needs dates, and {sales.table.name} has none.")
    return KINDS.get(settings.split, _by_column)(sales, settings)


def default_split(sales: Sales, seed: int, share: float = 0.2) -> Split:
    """The latest sales where the dates allow it, or else properties drawn at random."""
    return _latest(sales, share) or _drawn("random", sales, share, seed)


def _owners(sales: Sales) -> Ints:
    """Properties, numbered from zero in a way that the order of the rows does not change."""
    order = in_canonical_order(sales.frame, sales.roles)
    frame = sales.frame[order]
    looks = fit_encoder(frame, sales.roles).encode(frame).fingerprints()
    return np.unique(number_properties(id_keys(frame, sales.roles), looks), return_inverse=True)[1][
        order.arg_sort()
    ]


def _drawn(window: str, sales: Sales, share: float, seed: int, strata: Floats | None = None) -> Split:
    """Each property falls on one side, and each stratum gives its share."""
    owner = _owners(sales)
    stratum = np.zeros(owner.max() + 1)
    if strata is not None:
        np.maximum.at(stratum, owner, strata)
    order = np.lexsort((np.random.default_rng(seed + 2).random(len(stratum)), stratum))
    held_out = np.empty(len(order), bool)
    held_out[order] = np.diff(np.floor(share * np.arange(len(order) + 1) + 0.5)) > 0
    return Split(window, pl.Series(~held_out[owner]), pl.Series(held_out[owner]))


def _in_time(window: str, sales: Sales, is_train: pl.Series, is_later: pl.Series) -> Split:
    both = is_train | is_later
    inside = sales.only(both)
    time = years(inside.frame[str(sales.roles.date)])
    rows = pl.DataFrame({"owner": _owners(inside), "time": time, "later": is_later.filter(both)}).fill_nan(
        None
    )
    last_seen = pl.col("time").filter(~pl.col("later")).max().over("owner")
    is_back = rows.select(
        pl.col("later") & (pl.col("time") - last_seen <= RETURN_YEARS).fill_null(False)
    ).to_series()
    is_test = is_later.clone().scatter(both.arg_true().filter(is_back), False)
    return Split(window, is_train, is_test, True, int(is_back.sum()))


def _latest(sales: Sales, share: float) -> Split | None:
    if not sales.roles.date:
        return None
    time = years(sales.frame[sales.roles.date])
    cut = cut_off(time[~np.isnan(time)], share)
    if cut is None or (time <= cut).sum() < FEWEST_PROPERTIES:
        return None
    split = _in_time(f"after {date_at(cut)}", sales, pl.Series(~(time > cut)), pl.Series(time > cut))
    return split if split.returning <= (1 - FRESH_SHARE) * (time > cut).sum() else None


def _last(sales: Sales, settings: CompareSettings) -> list[Split]:
    if split := _latest(sales, settings.test_share):
        return [split]
    raise LotwiseError(
        f"The dates of {sales.table.name} leave no last period of new properties. Use --split random."
    )


def _rolling(sales: Sales, settings: CompareSettings) -> list[Split]:
    """Windows are counted from the first month that is no stray, so later rows do not move them."""
    dates = sales.frame[str(sales.roles.date)]
    month = dates.dt.year().cast(pl.Int64) * 12 + dates.dt.month() - 1
    months = month.drop_nulls().unique().sort().to_numpy()
    first = int(months[np.argmax(np.diff(months, append=months[-1]) <= 12)])
    splits = []
    for start in range(first + settings.train_months, int(months[-1]) + 1, settings.test_months):
        end = start + settings.test_months
        is_train, is_later = (
            month.is_between(*span, closed="left").fill_null(False)
            for span in ((start - settings.train_months, start), (start, end))
        )
        if is_train.any() and is_later.any():
            label = " to ".join(
                dict.fromkeys(f"{datetime.date(m // 12, m % 12 + 1, 1):%Y-%m}" for m in (start, end - 1))
            )
            splits.append(
                replace(_in_time(label, sales, is_train, is_later), is_known=(month < end).fill_null(False))
            )
    if not splits:
        raise LotwiseError(
            f"{sales.table.name} spans {months[-1] - first + 1} months, which leaves none after "
            f"{settings.train_months} of training. Lower --train-months."
        )
    return splits


def _stratified(sales: Sales, settings: CompareSettings) -> list[Split]:
    """By tenths of the price, or by a column's levels or tenths."""
    name = settings.stratify or sales.roles.price
    column = sales.frame[name] if name in sales.frame.columns else sales.cells(name, "--stratify")
    values = numbers(column).values
    if column.n_unique() > 2 * STRATA and values.count() > column.count() / 2:
        strata = values.rank("min") * STRATA // (1 + values.count())
    else:
        strata = text(column).rank("dense")
    return [
        _drawn(
            "stratified",
            sales,
            settings.test_share,
            settings.seed,
            strata.fill_null(0).cast(float).to_numpy(),
        )
    ]


def _spatial(sales: Sales, settings: CompareSettings) -> list[Split]:
    """Whole squares are held out, in a random order, until they hold the share."""
    if not sales.roles.coordinates:
        raise LotwiseError(f"--split spatial needs coordinates, and {sales.table.name} has none.")
    points = fit_encoder(sales.frame[in_canonical_order(sales.frame, sales.roles)], sales.roles).positions(
        sales.frame
    )[:, :2]
    side = settings.block_km or float(
        f"{max(np.ptp(np.nanquantile(points, [0.1, 0.9], axis=0), axis=0).max() / BLOCKS_ACROSS, 0.1):.1g}"
    )
    squares, block = np.unique(np.nan_to_num(points // side, nan=np.inf), axis=0, return_inverse=True)
    owner, of_owner = _owners(sales), np.full(len(block), len(squares))
    np.minimum.at(of_owner, owner, block)
    sizes = np.bincount(of_owner[owner], minlength=len(squares)) * np.isfinite(squares[:, 0])
    held_out, room = np.zeros(len(squares), bool), settings.test_share * len(block)
    for square in np.random.default_rng(settings.seed + 2).permutation(len(squares)):
        held_out[square] = 0 < sizes[square] <= room
        room -= held_out[square] * sizes[square]
    is_test = pl.Series(held_out[of_owner[owner]])
    return [Split(f"squares of {side:g} km", ~is_test, is_test)]


def _by_column(sales: Sales, settings: CompareSettings) -> list[Split]:
    """Yes, or "test", marks the test rows. Other labels are folds, each tested in turn."""
    column = sales.cells(str(settings.split), f"--split takes {', '.join(KINDS)} or a column")
    labels = as_ones_and_zeros(column)
    found = labels.drop_nulls().unique().sort().to_list()
    marks = [mark for mark in ("test", "testing", "holdout") if mark in found] or (
        ["1"] if set(found) <= {"0", "1"} else found
    )
    if not 0 < len(marks) <= MOST_FOLDS or len(found) + labels.has_nulls() < 2:
        raise LotwiseError(
            f"--split {column.name} needs yes and no, train and test, or up to {MOST_FOLDS} folds. "
            f"It holds {quoted(found)}."
        )
    tests = {mark: (labels == mark).fill_null(False) for mark in marks}
    return [
        Split(column.name if len(marks) == 1 else f"{column.name} {mark}", ~is_test, is_test)
        for mark, is_test in tests.items()
    ]


KINDS: dict[str, Callable[[Sales, CompareSettings], list[Split]]] = {
    "random": lambda sales, settings: [_drawn("random", sales, settings.test_share, settings.seed)],
    "stratified": _stratified,
    "last": _last,
    "rolling": _rolling,
    "spatial": _spatial,
}
