"""The figures of a comparison. Each is a function of the long table."""

import numpy as np
import polars as pl

from lotwise.backtest.comparison import Trials
from lotwise.backtest.table import IS_SOUND
from lotwise.core.arrays import Floats, Ints
from lotwise.data.parsing.numbers import numbers
from lotwise.data.parsing.text import is_plain
from lotwise.intake.sales import Sales
from lotwise.ratio.accuracy import all_measures
from lotwise.valuation.valuer import FELL_BACK

DRAWS = 400
KEYS = ("model", "rows", "scope", "group")
"""`rows` is test, unscreened or training. `scope` is pooled, window, segment or segment mean."""


def metrics(trials: Trials, least: int) -> pl.DataFrame:
    """The mean over segments counts each segment with at least `least` sales, on both sides together."""
    fallback = (100 * pl.col("status").str.contains(FELL_BACK, literal=True).mean()).alias("fallback")
    parts = {"test": trials.tested.filter(IS_SOUND), "unscreened": trials.tested, "training": trials.fitted}
    scopes = {"pooled": pl.lit("all"), "window": pl.col("window")} | (
        {} if trials.segments is None else {"segment": pl.col("segment")}
    )
    table = pl.concat(
        rows.group_by("model", group.alias("group"), maintain_order=True)
        .agg(*all_measures(), fallback)
        .with_columns(rows=pl.lit(part), scope=pl.lit(scope))
        for part, rows in parts.items()
        for scope, group in scopes.items()
    ).fill_nan(None)
    table = table.select(*KEYS, pl.exclude(KEYS))
    large = table.filter(
        pl.col("scope") == "segment",
        pl.col("group").is_in(large_segments(trials, least)["segment"].implode()),
    )
    means = large.group_by("model", "rows", maintain_order=True).agg(
        pl.col("sales").sum(),
        pl.exclude(*KEYS, "sales").mean(),
        scope=pl.lit("segment mean"),
        group=pl.format("{} segments", pl.len()),
    )
    return pl.concat([table, means.select(table.columns)])


def large_segments(trials: Trials, least: int) -> pl.DataFrame:
    segments = pl.Series(dtype=pl.String) if trials.segments is None else trials.segments
    return (
        segments.alias("segment")
        .value_counts(name="sample size")
        .filter(pl.col("sample size") >= least)
        .sort("segment")
    )


def leader_board(trials: Trials, scores: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Best median error first, among the models that ran every window. Gaps are to that leader."""
    runs = trials.runs.group_by("model").agg(
        pl.col("fit_seconds", "value_seconds").sum(), windows_failed=pl.col("failure").count()
    )
    board = (
        scores.filter(rows="test", scope="pooled")
        .drop(KEYS[1:])
        .join(runs, "model")
        .sort("windows_failed", "mdape", "model", nulls_last=True)
    )
    sound = (
        trials.tested.filter(IS_SOUND)
        .with_columns(error=100 * (pl.col("estimate") / pl.col("price") - 1).abs())
        .drop_nulls("error")
    )
    gaps = []
    for model in board["model"][1:]:
        pair = (
            sound.filter(model=model)
            .join(sound.filter(model=board["model"][0]), ["window", "row"])
            .sort("window", "row")
        )
        if pair.height > 1:
            home = pair["id"].fill_null(" " + pair["row"].cast(pl.String)).rank("dense").to_numpy() - 1
            gaps.append(
                {"model": model}
                | paired_gaps(pair["error"].to_numpy(), pair["error_right"].to_numpy(), home, seed)
            )
    schema = {"model": pl.String} | {
        f"{name}_gap{end}": pl.Float64 for name in ("mdape", "mape") for end in ("", "_low", "_high")
    }
    board = board.join(pl.DataFrame(gaps, schema), "model", "left", maintain_order="left")
    verdict = (
        pl.when(pl.int_range(pl.len()) == 0)
        .then(pl.lit("leader"))
        .when(pl.col("mdape_gap_low") > 0)
        .then(pl.lit("worse"))
    )
    return board.with_columns(
        verdict=verdict.when(pl.col("mdape_gap").is_not_null()).then(pl.lit("within noise"))
    )


def paired_gaps(errors: Floats, leaders: Floats, home: Ints, seed: int) -> dict[str, float]:
    """How much higher the median and mean errors are on the same sales, with 95% intervals.

    The bootstrap draws whole properties, since a property's sales err together.
    """
    random, homes = np.random.default_rng(seed), int(home.max()) + 1
    ranked = [(column[order := np.argsort(column)], home[order]) for column in (errors, leaders)]
    totals, sizes = np.bincount(home, errors - leaders), np.bincount(home)
    draws = np.empty((DRAWS, 2))
    for draw in draws:
        weights = np.bincount(random.integers(homes, size=homes), minlength=homes)
        half = weights @ sizes / 2
        own, best = (values[np.searchsorted(np.cumsum(weights[of]), half)] for values, of in ranked)
        draw[:] = own - best, weights @ totals / (2 * half)
    gaps = {"mdape": np.median(errors) - np.median(leaders), "mape": np.mean(errors - leaders)}
    bounds = np.quantile(draws, [0.025, 0.975], axis=0).T
    return {
        f"{name}_gap{end}": float(figure)
        for (name, gap), (low, high) in zip(gaps.items(), bounds, strict=True)
        for end, figure in (("", gap), ("_low", low), ("_high", high))
    }


def segment_facts(trials: Trials, sales: Sales, least: int) -> pl.DataFrame:
    """Each large segment's sample size, and every number that is constant in each, such as population."""
    facts = large_segments(trials, least)
    if trials.segments is None or facts.height < 5:
        return facts
    for column in sales.table.frame:
        if (
            is_plain(column)
            and column.name not in (trials.segments.name, *facts.columns)
            and column[:5000].n_unique() <= trials.segments.n_unique() + 1
        ):
            pairs = (
                pl.DataFrame({"segment": trials.segments, column.name: column.gather(sales.rows - 1)})
                .drop_nulls()
                .unique()
            )
            pairs = (
                pairs.with_columns(numbers(pairs[column.name]).values.alias(column.name))
                .drop_nulls()
                .join(facts, "segment", "semi")
            )
            if pairs["segment"].is_unique().all() and pairs[column.name].n_unique() >= 5:
                facts = facts.join(pairs, "segment", "left", maintain_order="left")
    return facts


def error_relations(scores: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """How each model's MAPE goes with each fact over the segments: Pearson's r, and R² of four curves."""
    errors = scores.filter(rows="test", scope="segment").select(
        "model", pl.col("group").alias("segment"), y="mape"
    )
    x, y = pl.col("x"), pl.col("y")
    curves = {
        "linear": (x, y),
        "exponential": (x, y.log()),
        "power": (x.log(), y.log()),
        "logarithmic": (x.log(), y),
    }
    is_small = x.rank("ordinal", descending=True) > 2
    tables = [
        errors.join(facts.select("segment", x=pl.nth(at).cast(pl.Float64)), "segment", maintain_order="left")
        .drop_nulls()
        .group_by("model", maintain_order=True)
        .agg(
            against=pl.lit(name),
            r=pl.corr(x, y),
            r_without_two_largest=pl.corr(x.filter(is_small), y.filter(is_small)),
            **{f"r2_{curve}": pl.corr(*pair) ** 2 for curve, pair in curves.items()},
        )
        for at, name in enumerate(facts.columns)
        if at
    ]
    return pl.concat(tables).fill_nan(None)
