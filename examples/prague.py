"""The Prague note's model, then its next generation, on a file of listings with a `test` column.

FILE needs `area`, `lift` and `parking`; its other columns are global terms.
METRO has the stations' coordinates.
"""

import argparse
import time
from pathlib import Path

import polars as pl

import lotwise

NOTE = {"vary": "area", "street_level": False}
RUNS = {
    "note": ("svc", NOTE),
    "nuts": ("svc", NOTE | {"inference": "nuts"}),
    "next": ("svc", {"vary": "area,lift,parking,metro_km", "kernel": "matern32"}),
    "weights": ("gwr", {"kernel": "exponential", "adaptive": False, "criterion": "loo"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("metro")
    parser.add_argument("--out", help="a folder for the reports")
    parser.add_argument("--runs", default="note,next", help=", ".join(RUNS))
    options = parser.parse_args()
    for name in options.runs.split(","):
        model, param = RUNS[name]
        start = time.perf_counter()
        comparison = lotwise.compare(
            options.file,
            out=options.out and Path(options.out, name),
            models=model,
            split="test",
            param=param,
            features={"metro_km": {"nearest": options.metro}},
        )
        scores = comparison.metrics.filter(rows="unscreened", scope="pooled").row(0, named=True)
        print(
            f"{name}: log RMSE {scores['log_rmse']:.4f}, median error {scores['mdape']:.2f}%, "
            f"{scores['coverage']:.1f}% in range, in {time.perf_counter() - start:.1f} s"
        )
        for title in ("hyperparameters", "sampler", "bandwidths", "leave-one-out"):
            if title in comparison.tables[model]:
                with pl.Config(
                    tbl_rows=-1, fmt_str_lengths=60, float_precision=3, tbl_hide_dataframe_shape=True
                ):
                    print(comparison.tables[model][title])


if __name__ == "__main__":
    main()
