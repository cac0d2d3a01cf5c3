"""Columns that restate the price. A model that used one would look perfect and be useless.

Each test looks for an exact relation. However strong an honest predictor is, its noise fails them.
"""

import re

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints, log_or_nan
from lotwise.core.names import plain
from lotwise.core.roles import Roles
from lotwise.data.parsing.text import keys

SAMPLE = 4000
FEWEST = 15
TOLERANCE = 0.01
SHARE = 0.8
"""No honest predictor gives four prices in five to within 1%."""
NEAR_PRICES = 0.02
CONCORDANCE = 0.97
_DERIVED_NAME = r"price|prix|preis|prec[io]|cena|per|unit|ratio|diff|gain|pct|ppsf|psf"
HOLDS_PRICE = "leaks the price: its text holds it"


def find_leaks(sales: pl.DataFrame, rows: Ints, roles: Roles, spared: tuple[str, ...]) -> dict[str, str]:
    """Column to reason. `rows` have positive prices, and are in canonical order."""
    sales = sales[rows[:: 1 + len(rows) // SAMPLE]]
    price = sales[roles.price].to_numpy()
    figures = {"the price": price}
    if roles.area:
        figures["the price per unit of area"] = price / sales[roles.area].to_numpy()
    codes = {name: keys(sales[name]).rank("dense").cast(pl.Float64).to_numpy() for name in roles.categories}
    numbers = {name: sales[name].to_numpy() for name in sorted(roles.numbers, key=plain)}
    # A tax rate may differ by place, type or year.
    groupings = [np.zeros(len(price)), *(c for c in codes.values() if np.nanmax(c, initial=0) < len(c) / 8)]
    if roles.date:
        groupings.append(sales[roles.date].dt.year().to_numpy())
    suspects = [name for name in numbers if name not in (roles.area, *spared)]
    leaks: dict[str, str] = {}
    for what, figure in figures.items():
        if suspects:
            columns = np.column_stack([numbers[name] for name in suspects])
            follows = np.any(
                [_move_together(columns, figure, grouping) for grouping in groupings[:40]], axis=0
            )
            for name, is_function in zip(suspects, follows, strict=True):
                if is_function or _is_multiple(numbers[name], figure):
                    leaks.setdefault(name, f"leaks the price: it is worked out from {what}")
        for name, column in (codes | numbers).items():
            if name not in (roles.area, *spared) and _are_bands(column, figure):
                leaks.setdefault(name, f"leaks the price: it holds bands of {what}")
    for name in codes.keys() - set(spared):
        if holds_price(sales[name], sales[roles.price]):
            leaks[name] = HOLDS_PRICE
    honest = {name: column for name, column in numbers.items() if name not in (*leaks, *spared)}
    for pair in _pairs_that_give(price, honest):
        if (choices := [name for name in pair if name in suspects]) and not leaks.keys() & set(pair):
            name = max(
                choices, key=lambda n: (bool(re.search(_DERIVED_NAME, plain(n))), len(np.unique(honest[n])))
            )
            leaks[name] = f"leaks the price: it gives it together with {pair[pair[0] == name]!r}"
    return dict(sorted(leaks.items()))


def holds_price(cells: pl.Series, price: pl.Series) -> bool:
    rows = pl.DataFrame({"text": cells, "price": price}).filter(pl.col("price") >= 100).drop_nulls()
    rows = rows.gather_every(1 + rows.height // 500)
    digits = (
        pl.col("text")
        .str.replace_all(r"([0-9])[\s.,'’]([0-9]{3})", "$1$2")
        .str.replace_all(r"([0-9])[\s.,'’]([0-9]{3})", "$1$2")
    )
    written = pl.col("price").floor().cast(pl.Int64, strict=False).cast(pl.String)
    share = rows.select(digits.str.extract_all("[0-9]+").list.contains(written).mean()).item()
    return rows.height >= FEWEST and share > 0.3


def _is_steady(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return len(values) >= FEWEST and bool(np.mean(np.abs(values - np.median(values)) < TOLERANCE) > SHARE)


def _is_multiple(column: Floats, figure: Floats) -> bool:
    both = np.isfinite(log_or_nan(column) - log_or_nan(figure))
    return _is_steady(log_or_nan(column[both] / figure[both])) and not _is_steady(log_or_nan(column[both]))


def _move_together(columns: Floats, figure: Floats, grouping: Floats) -> Floats:
    """Whether each column always moves one way between sales whose figures are nearly equal."""
    order = np.lexsort((figure, grouping))
    gaps = np.diff(np.log(figure[order]))
    near = (gaps > 1e-9) & (gaps < NEAR_PRICES) & (np.diff(grouping[order]) == 0)
    steps = columns[order[1:][near]] - columns[order[:-1][near]]
    ups, downs = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return (ups + downs >= 25) & (np.maximum(ups, downs) >= CONCORDANCE * (ups + downs))


def _are_bands(column: Floats, figure: Floats) -> bool:
    """In order of the figure, each level comes in one run, and the runs touch."""
    known = np.isfinite(column + figure)
    order = np.lexsort((column[known], figure[known]))
    levels, figures = column[known][order], figure[known][order]
    counts = np.unique(levels, return_counts=True)[1]
    if (counts >= 10).sum() < 2 or len(counts) > len(levels) / 5:
        return False
    changes = np.flatnonzero(np.diff(levels))
    by_chance = len(levels) - (counts**2).sum() / len(levels)
    touch = np.median(figures[changes + 1] / figures[changes]) < 1.1
    return bool(touch) and len(changes) - (len(counts) - 1) <= 0.01 * by_chance


def _pairs_that_give(price: Floats, numbers: dict[str, Floats]) -> list[tuple[str, str]]:
    """Pairs whose product or quotient is a multiple of the price, or whose sum or difference is the price."""
    if len(numbers) < 2 or _is_steady(np.log(price)):
        return []
    names, values = list(numbers), np.column_stack(list(numbers.values()))
    logs, pairs = log_or_nan(values), []
    for at, name in enumerate(names):
        filled = np.flatnonzero(np.isfinite(logs[:, at]))
        if len(filled) < FEWEST:
            continue
        # A first look at a few rows keeps this quick on thousands of columns.
        few = filled[np.linspace(0, len(filled) - 1, 12).astype(int)]
        for sign in (1, -1):
            rest = np.log(price[few]) - logs[few, at]
            is_product = (np.abs(np.diff(rest[:, None] - sign * logs[few], axis=0)) < 2 * TOLERANCE).sum(
                axis=0
            ) > 3
            is_sum = (np.abs((values[few, at, None] + sign * values[few]) / price[few, None] - 1) < 1e-3).sum(
                axis=0
            ) > 4
            for other in np.flatnonzero(is_product | is_sum):
                total = (values[:, at] + sign * values[:, other]) / price
                if other != at and (
                    _is_steady(np.log(price) - logs[:, at] - sign * logs[:, other])
                    or np.mean(np.abs(total[np.isfinite(total)] - 1) < 1e-3) > SHARE
                ):
                    pairs.append((name, names[other]))
    return pairs
