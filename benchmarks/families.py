"""Our families against R's, on the same rows in one run. Needs Rscript with the packages in peers/learners.R.

The folder is the one that accuracy.py takes. Our time is a whole fit, with tuning and ranges, and the values.
"""

import argparse
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lotwise
from lotwise.core.roles import SINGLE_ROLES
from lotwise.data.parsing.dates import dates

TREES = ("tree", "bagging", "forest", "boosting")


def in_r(
    model: str, rows: pl.DataFrame, market: dict[str, Any], y: pl.Expr, part: pl.Expr, dropped: list[str]
) -> tuple[pl.Series, float]:
    """Estimates of the test rows, and CPU seconds. R's learners take no blanks."""
    table = rows.with_columns(pl.col("test").cast(int), y=y, part=part).drop(
        market["price"], market.get("id", ""), *dropped, strict=False
    )
    if "date" in market:
        table = table.with_columns(dates(table[market["date"]]).values.cast(int))
    table = table.with_columns(
        "c" + pl.col(name).cast(pl.String) for name in market.get("categories", []) if name in table.columns
    )
    numbers = pl.selectors.numeric()
    table = table.with_columns(pl.col(pl.String).fill_null("unknown"), numbers.fill_null(numbers.median()))
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(f"{folder}/rows.csv")
        script = Path(__file__).parent / "peers" / "learners.R"
        seconds = subprocess.check_output(
            ["Rscript", script, model, f"{folder}/rows.csv", f"{folder}/out.csv"]
        )
        return pl.read_csv(f"{folder}/out.csv", schema={"estimate": pl.Float64}).to_series(), float(seconds)


def ours(
    model: str, rows: pl.DataFrame, market: dict[str, Any], **settings: Any
) -> tuple[pl.DataFrame, float]:
    roles = {role: market[role] for role in SINGLE_ROLES if role in market}
    found = lotwise.compare(
        rows, models=model, split="test", category=market.get("categories", []), jobs=1, **roles, **settings
    )
    return found.metrics.filter(rows="unscreened"), found.runs.select(
        pl.col("fit_seconds") + pl.col("value_seconds")
    ).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", type=Path)
    parser.add_argument("models", nargs="*", default=["cubist", "mars", *TREES])
    parser.add_argument(
        "--validate", action="store_true", help="hold out training rows instead of the test rows"
    )
    options = parser.parse_args()
    markets = tomllib.loads((options.markets / "markets.toml").read_text())

    def read(name: str) -> pl.DataFrame:
        rows = pl.read_parquet(options.markets / f"{name}.parquet")
        if name == "czechia":
            rows = rows.filter(pl.len().over("municipality") >= 100)
        if options.validate:
            rows = rows.filter(~pl.col("test"))
            rows = rows.with_columns(test=np.random.default_rng(0).random(rows.height) < 0.2)
        return rows

    print("| Model | Market | Measure | Ours | R | Our CPU s | R's CPU s |\n|---|---|---|--:|--:|--:|--:|")
    for model in options.models:
        lotwise.fit(lotwise.simulate(400).sales, model=model)  # compiles and imports
        for name in ["czechia"] if model in TREES else ["king_county", "california"]:
            rows, market = read(name), markets[name]
            price, tested = pl.col(market["price"]), rows.filter("test")
            if model in TREES:
                scores, seconds = ours(
                    model, rows, market, by="municipality", segment_rows=40, target="price"
                )
                estimate, theirs = in_r(
                    model, rows, market, price, pl.col("municipality"), ["municipality", "region"]
                )
                by_place = (
                    tested.with_columns(error=100 * (estimate / price - 1).abs())
                    .group_by("municipality")
                    .agg(pl.col("error").mean())
                )
                figures = (
                    f"Mean MAPE | {scores.filter(scope='segment mean')['mape'][0]:.2f} | "
                    f"{by_place['error'].mean():.2f}"
                )
            else:
                scores, seconds = ours(model, rows, market)
                estimate, theirs = in_r(model, rows, market, price.log(), pl.lit(0), [])
                error = tested.select((estimate - price.log()).pow(2).mean().sqrt()).item()
                figures = f"Log RMSE | {scores.filter(scope='pooled')['log_rmse'][0]:.4f} | {error:.4f}"
            print(f"| {model} | {name} | {figures} | {seconds:.1f} | {theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
