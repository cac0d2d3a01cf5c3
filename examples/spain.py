"""The Spanish study's protocol: tree models of raw price, one for each municipality of 100 listings.

FILE needs a `municipality` column. A `test` column is used if it has one; otherwise a third is drawn.
"""

import argparse

import polars as pl

import lotwise

LEAST_LISTINGS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--out", help="a folder for the report")
    parser.add_argument("--models", default="tree,bagging,forest,boosting,auto")
    parser.add_argument("--target", default="price")
    parser.add_argument("--grid", default="quick", help="`spanish` for the study's whole boosting grid")
    options = parser.parse_args()
    listings = (pl.read_csv if options.file.endswith(".csv") else pl.read_parquet)(options.file)
    listings = listings.filter(pl.len().over("municipality") >= LEAST_LISTINGS)

    comparison = lotwise.compare(
        listings,
        out=options.out,
        models=options.models,
        by="municipality",
        segment_rows=LEAST_LISTINGS // 2,  # it counts training rows alone
        split="test" if "test" in listings.columns else "random",
        test_share=1 / 3,
        target=options.target,
        param={"grid": options.grid} if options.grid != "quick" else {},
    )
    means = comparison.metrics.filter(rows="unscreened", scope="segment mean").join(
        comparison.runs, "model", maintain_order="left"
    )
    print(f"Means over {means['group'][0]}\n{'':10}{'MAPE':>7}{'MdAPE':>7}{'COD':>7}{'Ratio':>7}{'CPU s':>7}")
    for row in means.to_dicts():
        seconds = row["fit_seconds"] + row["value_seconds"]
        print(
            f"{row['model']:10}{row['mape']:7.2f}{row['mdape']:7.2f}{row['cod']:7.2f}{row['mean_ratio']:7.3f}{seconds:7.1f}"
        )


if __name__ == "__main__":
    main()
