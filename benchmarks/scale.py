"""Markets the size of a country, made by `lotwise simulate`."""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from timing import run_command, spent

import lotwise

SPAIN = ("--rows", 790_631, "--municipalities", 433, "--years", 1)
ENGLAND = ("--rows", 1_063_419, "--municipalities", 326, "--years", 2)


def spain(folder: Path) -> None:
    run_command("simulate", *SPAIN, "--out", sales := folder / "sales.parquet")
    print("Spain, fit:", run_command("fit", sales, "--out", folder / "model"))


def municipalities(folder: Path) -> None:
    run_command("simulate", *SPAIN, "--out", sales := folder / "sales.parquet")
    flags = ["--model", "auto", "--by", "municipality", "--param", "candidates=tree,bagging,forest,boosting"]
    print("Spain, auto by municipality:", run_command("fit", sales, "--out", folder / "model", *flags))
    print("  chosen:", dict(lotwise.load(folder / "model").tables["choices"]["model"].value_counts().rows()))


def england(folder: Path) -> None:
    run_command("simulate", *ENGLAND, "--out", sales := folder / "sales.parquet")
    clock = run_command("compare", sales, "--models", "comparables", "--split", "rolling", "--out", folder)
    print(f"England, {pl.read_csv(folder / 'runs.csv')['trained_on'].count()} rolling months:", clock)


def growth(folder: Path) -> None:
    sales, model = folder / "sales.csv", folder / "model"
    for rows in (100_000, 1_000_000):
        run_command("simulate", "--rows", rows, "--municipalities", rows // 2000, "--seed", 7, "--out", sales)
        print(f"{rows:,} sales, fit:", run_command("fit", sales, "--out", model))
        print(
            f"{rows:,} sales, value them all:",
            run_command("value", model, sales, "--out", folder / "values.csv"),
        )


def update(folder: Path, market: str) -> None:
    """On the last two months of the market's training rows: one is taken in, and the next is valued."""
    sales = pl.read_parquet(market).filter(~pl.col("test")).drop("test")
    date = lotwise.check(sales).roles["date"]
    *_, month, following = sales.sort(date).group_by(pl.col(date).dt.truncate("1mo"), maintain_order=True)
    earlier, models = sales.filter(pl.col(date) < month[0][0]), {}
    models["stale"] = lotwise.fit(earlier)
    clocks = {
        "update": spent(lambda: models.update(update=lotwise.update(models["stale"], month[1]))),
        "refit": spent(lambda: models.update(refit=lotwise.fit(pl.concat([earlier, month[1]])))),
    }
    for name, valuer in models.items():
        ratio = valuer.value(following[1])["value"] / following[1][valuer.roles.price]
        error = (
            f"MdAPE {100 * (ratio - 1).abs().median():.2f}, log RMSE {(ratio.log() ** 2).mean() ** 0.5:.4f}"
        )
        print(f"{name}: {error}" + (f", {clocks[name].wall:.2f} s" if name in clocks else ""))


def main() -> None:
    parts = {each.__name__: each for each in (spain, municipalities, england, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--update", metavar="FILE", help="time `update` on this dated market")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts or ([] if options.update else parts):
            parts[name](Path(folder))
        if options.update:
            update(Path(folder), options.update)


if __name__ == "__main__":
    main()
