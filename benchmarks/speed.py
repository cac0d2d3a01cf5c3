"""Seconds that each verb takes on simulated markets, from the command line and from Python."""

import argparse
import tempfile
from pathlib import Path

from timing import run_command, spent

import lotwise


def measure(rows: int, seed: int, folder: Path) -> dict[str, float]:
    sales, one, model, out = (folder / name for name in ("sales.csv", "one.csv", "model", "values.csv"))
    towns = 1 + rows // 2000
    frame = lotwise.simulate(rows, towns, seed=seed).sales
    frame[:1].write_csv(one)
    commands = {
        "lotwise simulate": (
            "simulate",
            "--rows",
            rows,
            "--municipalities",
            towns,
            "--seed",
            seed,
            "--out",
            sales,
        ),
        "lotwise check": ("check", sales, "--out", folder / "profile"),
        "lotwise fit --effort fast": ("fit", sales, "--out", model, "--effort", "fast"),
        "lotwise fit": ("fit", sales, "--out", model),
        "lotwise value, every row": ("value", model, sales, "--out", out),
        "lotwise value, one row": ("value", model, one, "--out", out),
        "lotwise appraise": ("appraise", sales, "--out", folder / "results"),
    }
    seconds = {name: run_command(*words).wall for name, words in commands.items()}
    valuer = lotwise.load(model)
    valuer.value(frame[:1])
    return seconds | {
        "lotwise.fit()": spent(lambda: lotwise.fit(frame)).wall,
        "Valuer.value(), every row": spent(lambda: valuer.value(frame)).wall,
        "Valuer.value(), one row": min(spent(lambda: valuer.value(frame[:1])).wall for _ in range(9)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[500, 20_000, 200_000])
    parser.add_argument("--seed", type=int, default=101)
    options = parser.parse_args()
    lotwise.appraise(lotwise.simulate(300).sales)  # compiles, if this is the first run
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(rows, options.seed, Path(folder)) for rows in options.sizes]
    print("| Seconds | " + " | ".join(f"{rows:,} sales" for rows in options.sizes) + " |")
    print("|---|" + "--:|" * len(columns))
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(f"{float(f'{c[name]:.2g}'):g}" for c in columns) + " |")


if __name__ == "__main__":
    main()
