"""Whether the sales are of one market in one unit. If not, no model of them can be right."""

import shlex
from typing import NamedTuple

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.problems import Problem
from lotwise.core.roles import Roles
from lotwise.data.conditions import ROW
from lotwise.data.parsing.text import keys, text
from lotwise.data.reading.table import FILE_COLUMN
from lotwise.data.vocabulary import RENT_WORDS, is_named
from lotwise.features.homes import date_at, years

MIXED, UNIT_CHANGE = "mixed-markets", "unit-change"
APART = 30.0
RENTS_APART = 5.0
JUMP = 3.5
"""No market moves so far at once. Weekly and monthly rents differ by 4.33."""
AREA_JUMP = 7.0
USUAL_FACTORS = (1e3, 1e6, 100.0, 1e4, 10.0, 12.0, 52 / 12, 52.0)
SQUARE_FEET = 10.7639
SAMPLE = 100_000


class Jump(NamedTuple):
    at: float
    """Where, in the order that was searched, the later part starts."""
    factor: float


def market_problems(
    sales: pl.DataFrame, roles: Roles, labels: pl.DataFrame, rows: pl.Series, kept: tuple[str, ...]
) -> list[Problem]:
    """`labels` are columns of the same rows that could tell markets apart."""
    priced = (sales[roles.price] > 0).fill_null(False).arg_true()
    priced = priced.gather_every(1 + len(priced) // SAMPLE)
    if len(priced) < 20:
        return []
    sales, labels, rows = sales[priced], labels[priced] if labels.width else labels, rows[priced]
    price = sales[roles.price].to_numpy()
    files = labels[FILE_COLUMN] if FILE_COLUMN in labels.columns else None
    of_area = _unit_change(sales[roles.area], sales, roles, files, rows, True) if roles.area else None
    splits = [
        found for column in labels if column.name != FILE_COLUMN and (found := _split_by(column, price))
    ]
    of_price = max(splits, key=lambda split: split[0])[1] if splits else None
    of_price = (
        of_price
        or _unit_change(sales[roles.price], sales, roles, files, rows, False)
        or _two_peaks(price, roles.price)
    )
    return [problem for problem in (of_area, of_price) if problem and problem.kind not in kept]


def amount(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def _split_by(column: pl.Series, price: Floats) -> tuple[float, Problem] | None:
    """How well the column parts two markets, and the problem."""
    groups = (
        pl.DataFrame({"key": keys(column), "cell": text(column), "price": price})
        .group_by("key")
        .agg(
            pl.col("cell").min(), pl.len(), median=pl.col("price").median(), prices=pl.col("price").n_unique()
        )
        # Few different prices are tokens, not a market.
        .filter(pl.col("len") >= max(5, 0.005 * len(price)), pl.col("prices") >= 5)
        .sort("median", "key")
    )
    if groups.height < 2:
        return None
    gaps = np.diff(np.log(groups["median"].to_numpy()))
    at = int(gaps.argmax()) + 1
    cheap, dear = groups[:at], groups[at:]
    says_rent = any(cell and is_named(cell, RENT_WORDS) for cell in cheap["cell"])
    if gaps.max() < np.log(RENTS_APART if says_rent else APART):
        return None
    is_cheap = keys(column).is_in(cheap["key"].implode(), nulls_equal=True).to_numpy()
    agreement = float(np.mean(is_cheap == (price < np.sqrt(cheap["median"][-1] * dear["median"][0]))))
    if agreement < 0.95:
        return None
    sides = ["|".join(side["cell"].fill_null("")[:12]) for side in (cheap, dear)]
    flags = [f"--only {shlex.quote(f'{column.name}={side}')}" for side in sides]
    message = (
        f"Column {column.name!r} parts two markets: {is_cheap.sum() / len(price):.0%} of the rows are "
        f"{sides[0] or 'blank'!r}, "
        f"with a median price of {amount(np.median(price[is_cheap]))}, "
        f"and the rest have {amount(np.median(price[~is_cheap]))}. "
        f"Fit each apart, with {flags[1]} or {flags[0]}. If they are one market, add --keep {MIXED}."
    )
    return agreement + says_rent - 0.05 * (groups["key"].null_count() + (groups.height > 2)), Problem(
        "stop", MIXED, message, column.name
    )


def _two_peaks(price: Floats, name: str) -> Problem | None:
    """Two crowds of prices with next to nothing between them."""
    logs = np.sort(np.log(price))
    below = np.arange(1, len(logs))
    sums = np.cumsum(logs - logs.mean())[:-1]
    cut = int(np.argmax(sums**2 / (below * (len(logs) - below)))) + 1
    low, high = np.median(logs[:cut]), np.median(logs[cut:])
    fewer = min(logs[:cut], logs[cut:], key=len)
    between = np.sum(np.abs(logs - (low + high) / 2) < (high - low) / 8)
    if (
        high - low < np.log(APART)
        or len(fewer) < 0.03 * len(logs)
        or len(np.unique(fewer)) < 8
        or between > 0.1 * len(fewer)
    ):
        return None
    bound = f"{float(f'{np.exp((low + high) / 2):.1g}'):.10g}"
    message = (
        f"The prices in {name!r} fall in two groups, around {amount(np.exp(low))} and "
        f"{amount(np.exp(high))}, and no column parts them. "
        f"If they are rents and sales, add --only {shlex.quote(f'{name}>{bound}')}. "
        "If some are in thousands, add "
        f"--rescale {shlex.quote(f'{name}*1000 where {name}<{bound}')}. "
        f"If they are one market, add --keep {MIXED}."
    )
    return Problem("stop", MIXED, message, name)


def _unit_change(
    column: pl.Series,
    sales: pl.DataFrame,
    roles: Roles,
    files: pl.Series | None,
    rows: pl.Series,
    is_area: bool,
) -> Problem | None:
    """A file may be sorted by place or type, so it takes a larger jump there than at a date."""
    logs = np.log(column.to_numpy())
    name, large = column.name, AREA_JUMP if is_area else APART
    if files is not None:
        medians = (
            pl.DataFrame({"file": files, "log": logs})
            .fill_nan(None)
            .drop_nulls()
            .group_by("file")
            .median()
            .sort("log")
        )
        if medians.height > 1 and (gaps := np.diff(medians["log"].to_numpy())).max() > np.log(large):
            smaller = "|".join(medians["file"][: int(gaps.argmax()) + 1])
            return _stop(
                name, f"in {smaller}", f"{FILE_COLUMN}={smaller}", float(np.exp(gaps.max())), is_area
            )
    if roles.date and (jump := _find_jump(years(sales[roles.date]), logs, JUMP)):
        day = date_at(jump.at)
        return _stop(name, f"before {day}", f"{roles.date}<{day}", jump.factor, is_area)
    if not is_area and (jump := _find_jump(rows.to_numpy().astype(float), logs, 10 * large)):
        return _stop(name, f"above row {jump.at:.0f}", f"{ROW}<{jump.at:.0f}", jump.factor, is_area)
    return None


def _stop(name: str, where: str, condition: str, factor: float, is_area: bool) -> Problem:
    size = max(factor, 1 / factor)
    usual = min((SQUARE_FEET,) if is_area else USUAL_FACTORS, key=lambda u: abs(np.log(u / size)))
    likely = f"{usual:.7g}" if abs(np.log(usual / size)) < (0.5 if usual >= 1000 else 0.25) else f"{size:.3g}"
    fix = shlex.quote(f"{name}{'*' if factor > 1 else '/'}{likely} where {condition}")
    message = (
        f"Column {name!r} seems to change its unit: {where} it is about {amount(float(f'{size:.2g}'))} times "
        f"{'smaller' if factor > 1 else 'larger'} than elsewhere. Convert it, as with --rescale {fix}. "
        f"If the change is real, add --keep {UNIT_CHANGE}."
    )
    return Problem("stop", UNIT_CHANGE, message, name)


def _find_jump(order: Floats, logs: Floats, least: float) -> Jump | None:
    """The sharpest step in level, if it is large, clean and lasting."""
    known: Ints = np.flatnonzero(np.isfinite(order + logs))
    # Rows of one date are shuffled, since a file may be sorted by price.
    known = np.random.default_rng(0).permutation(known)
    known = known[np.argsort(order[known], kind="stable")]
    order, logs = order[known], logs[known]
    width = min(60, len(logs) // 6)
    starts = np.flatnonzero(np.diff(order)) + 1
    starts = starts[(starts >= max(width // 2, 5)) & (starts <= len(logs) - max(width // 2, 5))]
    if width < 4 or not len(starts):
        return None
    sums = np.r_[0, np.cumsum(logs)]
    first, last = np.maximum(starts - width, 0), np.minimum(starts + width, len(logs))
    steps = (sums[last] - sums[starts]) / (last - starts) - (sums[starts] - sums[first]) / (starts - first)
    for at in starts[np.argsort(-np.abs(steps))[:20]]:
        sizes = []
        for span in (width, max(width, len(logs) // 20)):
            before, after = logs[max(0, at - span) : at], logs[at : at + span]
            step, middle = np.median(after) - np.median(before), (np.median(after) + np.median(before)) / 2
            on_its_side: Flags = np.r_[(middle - before) * step > 0, (after - middle) * step > 0]
            varies = min(len(np.unique(before)), len(np.unique(after))) >= 4
            needed = 0.85 if len(on_its_side) >= 60 else 1.0
            sizes.append(step * (abs(step) >= np.log(least) and on_its_side.mean() >= needed and varies))
        if sizes[0] * sizes[1] > 0:
            return Jump(float(order[at]), float(np.exp(sizes[1])))
    return None
