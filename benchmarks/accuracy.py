"""lotwise on a folder of markets, beside its rivals: the same splits, the same cores, one run.

The folder holds NAME.parquet files, each with a boolean `test` column, and markets.toml with a table for
each: its roles (`price`, `lat`, ...) and optional `categories`. CPU time includes each program's start-up.
"""

import argparse
import json
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from timing import run_command, run_program

from lotwise.core.roles import SINGLE_ROLES

PEERS = "lightgbm,catboost,gpboost,autogluon"


def race(
    rows: pl.DataFrame, market: dict[str, Any], options: argparse.Namespace, folder: Path
) -> dict[str, tuple[float, ...]]:
    """Each program's median error, log RMSE and CPU seconds. A withheld value counts as the median price."""
    train, test = (rows.filter(test=side).drop("test") for side in (False, True))
    sales, roll, model, out = (folder / name for name in ("s.parquet", "r.parquet", "model", "v.parquet"))
    train.write_parquet(sales)
    test.drop(market["price"]).write_parquet(roll)
    flags = [f"--{role}={market[role]}" for role in SINGLE_ROLES if role in market]
    flags += [f"--category={name}" for name in market.get("categories", [])]
    cpu = run_command("fit", sales, "--out", model, "--effort", options.effort, *flags, quiet=True).cpu
    cpu += run_command("value", model, roll, "--out", out, "--use-own-sales", quiet=True).cpu
    found = {
        "lotwise": (pl.read_parquet(out)["value"].fill_null(train[market["price"]].median()).to_numpy(), cpu)
    }
    for peer in filter(None, options.peers.split(",")):
        script, saved = Path(__file__).parent / "peers" / "tabular.py", folder / "peer.npy"
        cpu = run_program(options.python, script, peer, sales, roll, json.dumps(market), saved).cpu
        found[peer] = np.load(saved), cpu
    ratios = {name: values / test[market["price"]].to_numpy() for name, (values, _) in found.items()}
    return {
        name: (100 * np.median(np.abs(ratio - 1)), np.sqrt(np.mean(np.log(ratio) ** 2)), found[name][1])
        for name, ratio in ratios.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="of the markets. Default: all")
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--peers", default=PEERS)
    parser.add_argument("--python", default=sys.executable, help="of an environment that has the peers")
    options = parser.parse_args()
    markets = tomllib.loads((options.folder / "markets.toml").read_text())
    programs, losses = ["lotwise", *filter(None, options.peers.split(","))], []
    print(
        "| Median error %, log RMSE, CPU s | " + " | ".join(programs) + " |\n|---|" + "--:|" * len(programs)
    )
    for name in options.names or markets:
        with tempfile.TemporaryDirectory() as folder:
            scores = race(
                pl.read_parquet(options.folder / f"{name}.parquet"), markets[name], options, Path(folder)
            )
        print(
            f"| {name} | "
            + " | ".join("{:.2f}, {:.4f}, {:.0f}".format(*each) for each in scores.values())
            + " |",
            flush=True,
        )
        for at, measure in enumerate(("median error", "log RMSE", "CPU time")):
            losses += [
                f"{name}, to {peer} on {measure}"
                for peer in programs[1:]
                if scores[peer][at] < scores["lotwise"][at]
            ]
    print("\nlotwise loses on: " + ("; ".join(losses) or "none") + ".")


if __name__ == "__main__":
    main()
