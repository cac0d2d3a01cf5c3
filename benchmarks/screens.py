"""What each statistical screen does to accuracy, by validation inside each market's training rows.

The folder is the one that accuracy.py takes. Held-out rows are not screened.
"""

import argparse
import tomllib
from pathlib import Path

import numpy as np
import polars as pl

import lotwise
from lotwise.core.roles import SINGLE_ROLES

TRIALS = {"none": (), "odd-price": "odd-price", "mahalanobis": "mahalanobis"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", type=Path)
    folder = parser.parse_args().markets
    results = []
    for name, market in tomllib.loads((folder / "markets.toml").read_text()).items():
        sales = pl.read_parquet(folder / f"{name}.parquet").filter(~pl.col("test")).drop("test")
        owner = sales[market["id"]].rank("dense").to_numpy() if "id" in market else np.arange(sales.height)
        held_out = np.random.default_rng(0).random(sales.height + 1)[owner] < 0.25
        roles = {role: market[role] for role in SINGLE_ROLES if role in market}
        row = []
        for screen in TRIALS.values():
            valuer = lotwise.fit(
                sales.filter(~held_out), category=market.get("categories", []), screen=screen, **roles
            )
            ratios = (
                (valuer.value(sales.filter(held_out))["value"] / sales.filter(held_out)[market["price"]])
                .drop_nulls()
                .to_numpy()
            )
            row.append(
                [
                    np.median(np.abs(ratios - 1)),
                    np.sqrt(np.mean(np.log(ratios) ** 2)),
                    valuer.provenance.rows_kept,
                ]
            )
        results.append(np.array(row) / row[0])
    print("| Screen | Median error | Log RMSE | Sales kept |\n|---|--:|--:|--:|")
    for trial, figures in zip(TRIALS, np.exp(np.log(results).mean(axis=0)), strict=True):
        print(f"| {trial} | " + " | ".join(f"{figure:.3f}" for figure in figures) + " |")


if __name__ == "__main__":
    main()
