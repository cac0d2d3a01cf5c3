"""The California study: five models on the 1990 census blocks, beside its published errors.

FILE holds the study's columns, and a `test` column that marks its stratified fifth.
"""

import argparse

import polars as pl

import lotwise

PUBLISHED = {
    "linear": (67_796, 66_638),
    "svr-linear": (69_470, 68_070),
    "svr-poly": (63_527, 66_299),
    "svr-rbf": (58_182, 57_405),
    "network": (59_912, 59_263),
}
RATIOS = {
    "rooms_per_household": {"ratio": ["total_rooms", "households"]},
    "bedrooms_per_room": {"ratio": ["total_bedrooms", "total_rooms"]},
    "people_per_household": {"ratio": ["population", "households"]},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--out", help="a folder for the report")
    options = parser.parse_args()
    blocks = (pl.read_csv if options.file.endswith(".csv") else pl.read_parquet)(options.file)

    # The study fills each blank with the training rows' median, and takes the income band for a number.
    bedrooms, rooms = pl.col("total_bedrooms"), pl.col("total_rooms")
    blocks = blocks.with_columns(
        bedrooms_per_room=bedrooms / rooms, income_band=(pl.col("median_income") / 1.5).ceil().clip(1, 5)
    )
    gappy = pl.col("total_bedrooms", "bedrooms_per_room")
    blocks = blocks.with_columns(gappy.fill_null(gappy.filter(~pl.col("test")).median()))

    comparison = lotwise.compare(
        blocks,
        out=options.out,
        models=[*PUBLISHED, "comparables"],
        split="test",
        target="price",
        features={name: ratio for name, ratio in RATIOS.items() if name not in blocks.columns},
        param={"svr-linear.c": 10_000, "svr-linear.epsilon": 0.1},
    )
    rmse = {
        (model, rows): error
        for model, rows, error in comparison.metrics.filter(scope="pooled")["model", "rows", "rmse"].rows()
    }
    print(f"{'RMSE':12}{'Study, training':>17}{'Ours':>9}{'Study, test':>14}{'Ours':>9}")
    for model in comparison.runs["model"]:
        training, test = (f"{error:,}" for error in PUBLISHED[model]) if model in PUBLISHED else ("", "")
        fitted, tested = rmse[model, "training"], rmse[model, "unscreened"]
        print(f"{model:12}{training:>17}{fitted:9,.0f}{test:>14}{tested:9,.0f}")


if __name__ == "__main__":
    main()
