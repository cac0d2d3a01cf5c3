"""Accuracy, coverage and CPU time of the `lotwise` command on a folder of markets.

The folder holds NAME.parquet files, each with a boolean `test` column, and markets.toml with a
table for each: its roles (`price`, `lat`, ...), optional `categories`, and optional recorded
results as `peers.NAME = {mdape, log_rmse}`.
"""

import argparse
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import polars as pl
from timing import run_command

from lotwise.core.roles import SINGLE_ROLES
from lotwise.ratio.accuracy import accuracy


def score(rows: pl.DataFrame, market: dict[str, Any], effort: str, folder: Path) -> dict[str, Any]:
    train, test = (rows.filter(test=side).drop("test") for side in (False, True))
    sales, roll, model, out = (folder / name for name in ("s.parquet", "r.parquet", "model", "v.parquet"))
    train.write_parquet(sales)
    test.drop(market["price"]).write_parquet(roll)
    flags = [f"--{role}={market[role]}" for role in SINGLE_ROLES if role in market]
    flags += [f"--category={name}" for name in market.get("categories", [])]
    cpu = run_command("fit", sales, "--out", model, "--effort", effort, *flags).cpu
    cpu += run_command("value", model, roll, "--out", out, "--use-own-sales").cpu
    figures = pl.read_parquet(out).with_columns(price=test[market["price"]]).select(accuracy())
    return figures.row(0, named=True) | {"train": train.height, "cpu": cpu}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", type=Path)
    parser.add_argument("--effort", default="standard")
    options = parser.parse_args()
    print("| Market | Sales | Median error % | Best peer | Log RMSE | Best peer | In 90% range | CPU s |")
    print("|---|" + "--:|" * 7)
    for name, market in tomllib.loads((options.markets / "markets.toml").read_text()).items():
        with tempfile.TemporaryDirectory() as folder:
            ours = score(
                pl.read_parquet(options.markets / f"{name}.parquet"), market, options.effort, Path(folder)
            )
        peers = market.get("peers", {}).values()
        mdape, rmse = (
            min((peer[key] for peer in peers), default=float("nan")) for key in ("mdape", "log_rmse")
        )
        print(
            f"| {name} | {ours['train']:,} | {ours['mdape']:.2f} | {mdape:.2f} | {ours['log_rmse']:.4f} "
            f"| {rmse:.4f} | {ours['coverage']:.1f} | {ours['cpu']:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
