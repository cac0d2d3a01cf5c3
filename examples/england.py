"""The English study's protocol: five learners of raw rent, their blend, and the valuer's rule of thumb.

With dates, each month is valued from those before it. Without, FILE's `test` column or a random fifth is.
"""

import argparse

import polars as pl

import lotwise

LEARNERS = "glm,boosting,svr-rbf,cubist,mars"
COLUMNS = {
    "r2_correlation": "r2",
    "mdape": "MdAPE",
    **{f"within_{n}": f"<{n}%" for n in (2, 5, 10, 15)},
    "fallback": "Fell back",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--out", help="a folder for the report")
    parser.add_argument("--models", default=f"practitioner,{LEARNERS},stack,comparables")
    parser.add_argument("--effort", default="standard")
    options = parser.parse_args()
    listings = (pl.read_csv if options.file.endswith(".csv") else pl.read_parquet)(options.file)

    split = {"split": "test" if "test" in listings.columns else "random"}
    if date := lotwise.check(listings).roles.get("date"):
        months = listings[date].cast(pl.String).str.slice(0, 7).n_unique()
        split = {"split": "rolling", "train_months": min(12, max(1, months - 2))}
        listings = listings.drop("test", strict=False)
    param = {"stack.models": LEARNERS} if "stack" in options.models else {}
    comparison = lotwise.compare(
        listings,
        out=options.out,
        models=options.models,
        target="price",
        effort=options.effort,
        param=param,
        **split,
    )

    print(f"{'':14}" + "".join(f"{title:>10}" for title in (*COLUMNS.values(), "CPU s")))
    for row in comparison.leaderboard.to_dicts():
        print(f"{row['model']:14}" + "".join(f"{row[name]:10.2f}" for name in (*COLUMNS, "fit_seconds")))
    if date:
        monthly = comparison.metrics.filter(rows="test", scope="window").pivot(
            "model", index="group", values="mdape"
        )
        print(
            "\nMedian error by month, %\n"
            + monthly.rename({"group": "month"}).write_csv(separator="\t", float_precision=2)
        )


if __name__ == "__main__":
    main()
