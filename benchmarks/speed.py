"""Wall seconds of each command, each Python verb, each endpoint and each family, on simulated markets."""

import argparse
import http.client
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from service import post, served
from timing import run_command, spent

import lotwise
from lotwise.models.registry import FAMILIES

ATTRIBUTES = 10


def market(rows: int, columns: int, seed: int) -> pl.DataFrame:
    """Columns past the simulator's own are noise: numbers, with a category for every fifth."""
    sales, random = lotwise.simulate(rows, 1 + rows // 2000, seed=seed).sales, np.random.default_rng(seed)
    levels = pl.Series(list("abcdef"))
    return sales.with_columns(
        (
            levels.gather(random.integers(6, size=rows))
            if at % 5 == 0
            else pl.Series(random.normal(50, 9, rows).round(1))
        ).alias(f"extra_{at}")
        for at in range(columns - ATTRIBUTES)
    )


def verbs(frame: pl.DataFrame, folder: Path) -> dict[str, float]:
    sales, one, month, pairs, model, out = (
        folder / f"{name}.csv" for name in ("sales", "one", "month", "pairs", "model", "out")
    )
    old, new = frame[: -frame.height // 36], frame[-frame.height // 36 :]
    ratios = frame.select(
        "price", "municipality", estimate=pl.col("price") * (0.8 + pl.col("floor_area") % 40 / 100)
    )
    for rows, path in ((old, sales), (frame[:1], one), (new, month), (ratios, pairs)):
        rows.write_csv(path)
    commands = {
        "`check`": ("check", sales, "--out", folder),
        "`fit --effort fast`": ("fit", sales, "--out", model, "--effort", "fast"),
        "`fit`": ("fit", sales, "--out", model),
        "`value`, every row": ("value", model, sales, "--out", out),
        "`value`, one row": ("value", model, one, "--out", out),
        "`explain`": ("explain", model, one, "--out", folder / "one.html"),
        "`what-if`, a month's rows": ("what-if", model, month, "--set", "floor_area*1.1", "--out", folder),
        "`update`, a month's rows": ("update", model, month, "--out", folder / "updated"),
        "`index`": ("index", sales, "--out", folder),
        "`ratio-study`": ("ratio-study", pairs, "--by", "municipality", "--out", folder),
        "`appraise`": ("appraise", sales, "--out", folder),
    }
    seconds = {f"Command {name}": run_command(*words, quiet=True).wall for name, words in commands.items()}
    valuer = lotwise.load(model)
    valuer.warm_up()
    calls = {
        "Python `value`, one row": (partial(valuer.value, frame[:1]), 9),
        "Python `value`, a month's rows": (partial(valuer.value, new), 1),
        "Python `explain`": (partial(valuer.explain, frame[:1]), 3),
        "Python `update`, a month's rows": (partial(lotwise.update, valuer, new), 1),
        "Python `ratio_study`": (partial(lotwise.ratio_study, ratios), 1),
    }
    seconds |= {
        name: statistics.median(spent(call).wall for _ in range(times))
        for name, (call, times) in calls.items()
    }
    first, many = frame.row(0, named=True), frame[:400].to_dicts()
    bodies = {
        "HTTP `/value`, one row": ("/value", [first]),
        "HTTP `/value`, 400 rows": ("/value", many),
        "HTTP `/explain`": ("/explain", first),
        "HTTP `/what-if`, one row": ("/what-if", {"properties": [first], "set": ["floor_area*1.1"]}),
    }
    with served(model) as (port, _):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        return seconds | {
            name: statistics.median(post(connection, *body) for _ in range(5))
            for name, body in bodies.items()
        }


def families(frame: pl.DataFrame, names: list[str]) -> dict[str, float]:
    """Fitting, then valuing a thousand rows. NaN for a family that declines."""
    seconds = {}
    for name in names:
        try:
            seconds[f"`{name}`"] = spent(
                lambda name=name: lotwise.fit(frame, model=name).value(frame[:1000])
            ).wall
        except lotwise.LotwiseError:
            seconds[f"`{name}`"] = np.nan
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes",
        nargs="*",
        default=[f"{r}x{c}" for c in (10, 150) for r in (500, 20_000, 500_000)],
        help="ROWSxCOLUMNS",
    )
    parser.add_argument(
        "--families", nargs="?", const=",".join(FAMILIES), help="time these, or all, in place of the verbs"
    )
    parser.add_argument("--seed", type=int, default=303)
    options = parser.parse_args()
    lotwise.fit(lotwise.simulate(300).sales)  # compiles, if this is the first run
    sizes, columns = [tuple(map(int, size.split("x"))) for size in options.sizes], []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            frame = market(*size, options.seed)
            columns.append(
                families(frame, options.families.split(","))
                if options.families
                else verbs(frame, Path(folder))
            )
    print(
        "| Seconds, by sales × attributes | "
        + " | ".join(f"{rows:,} × {width}" for rows, width in sizes)
        + " |"
    )
    print("|---|" + "--:|" * len(columns))
    for name in columns[0]:
        cells = (
            "declines" if np.isnan(column[name]) else f"{float(f'{column[name]:.2g}'):g}"
            for column in columns
        )
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
