"""The profile's tables: what each column holds, and how the columns go together."""

from typing import Any

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats
from lotwise.data.parsing.text import keys

BARS = 30
SAMPLE = 20_000
STRONGEST = 20
MOST_PERIODS = 130


def number_summary(column: pl.Series) -> dict[str, Any]:
    cells = pl.first()
    quartiles = {
        name: cells.quantile(q, "linear") for name, q in (("lower", 0.25), ("median", 0.5), ("upper", 0.75))
    }
    figures = column.to_frame().select(
        blank=cells.null_count(),
        mean=cells.mean(),
        std=cells.std(),
        least=cells.min(),
        most=cells.max(),
        skew=cells.skew().fill_nan(None),
        **quartiles,
    )
    return {"name": column.name} | figures.row(0, named=True)


def category_summary(column: pl.Series) -> dict[str, Any]:
    cells = column.drop_nulls().alias("cell").value_counts(name="rows")
    levels = cells.group_by(keys(cells["cell"]).alias("key")).agg(pl.col("cell").min(), pl.col("rows").sum())
    commonest = levels.sort("rows", "cell", descending=[True, False]).head(5)["cell", "rows"].rows()
    return {
        "name": column.name,
        "blank": column.null_count(),
        "levels": levels.height,
        "commonest": commonest,
    }


def histogram(values: Floats, is_capped: bool) -> pl.DataFrame:
    """Whole numbers get bars of a whole width, or the counts would ripple."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    edges = np.linspace(low, high, BARS + 1)
    if (values[:SAMPLE] % 1 == 0).all():
        step = np.ceil((high - low + 1) / BARS)
        edges = np.arange(low - 0.5, high + step, step) if high < 1e15 else edges
    counts = np.histogram(values.clip(low, high), edges)[0]
    last = np.arange(len(counts)) == np.flatnonzero(counts)[-1]
    return pl.DataFrame({"start": edges[:-1], "end": edges[1:], "rows": counts, "cap": last & is_capped})


def rank_correlations(frame: pl.DataFrame, price: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the strongest columns with the price, and of each pair of them. Blanks are skipped."""
    frame = frame.gather_every(1 + frame.height // SAMPLE)
    ranks = frame.select(pl.all().rank().cast(pl.Float64)).to_numpy()
    known = ~np.isnan(ranks)
    centred, present = np.where(known, ranks - (known.sum(axis=0) + 1) / 2, 0), known.astype(float)

    def spearman(first: list[int], second: list[int]) -> Floats:
        a, b = centred[:, first], centred[:, second]
        spread = np.sqrt(((a**2).T @ present[:, second]) * (present[:, first].T @ b**2))
        return (a.T @ b / np.maximum(spread, 1e-9)).round(2)

    at = frame.columns.index(price)
    others = [other for other in np.flatnonzero(centred.any(axis=0)).tolist() if other != at]
    with_price = spearman([at], others)[0]
    order = np.argsort(-np.abs(with_price), kind="stable")[:STRONGEST]
    shown = [at, *(others[index] for index in order)]
    names = [frame.columns[index] for index in shown]
    pairs = {
        "first": np.repeat(names, len(names)),
        "second": names * len(names),
        "figure": spearman(shown, shown).ravel(),
    }
    return pl.DataFrame({"label": names[1:], "figure": with_price[order]}), pl.DataFrame(pairs)


def over_time(dates: pl.Series, prices: pl.Series) -> tuple[pl.DataFrame, str]:
    """Sales and their median price in each period, and what a period is."""
    rows = pl.DataFrame({"date": dates, "price": prices}).drop_nulls("date")
    days = np.ptp(rows["date"].to_physical().to_numpy())
    period, every = next(
        (period, every)
        for period, every, longest in (
            ("week", "1w", 200),
            ("month", "1mo", 30 * MOST_PERIODS),
            ("quarter", "1q", 91 * MOST_PERIODS),
            ("year", "1y", np.inf),
        )
        if days <= longest
    )
    table = rows.group_by(pl.col("date").dt.truncate(every)).agg(
        sales=pl.len(), price=pl.col("price").median().round_sig_figs(4)
    )
    table = table.sort("date").with_columns(end=pl.col("date").dt.offset_by(every))
    return table.with_columns(pl.col("date", "end").cast(pl.String)), period
