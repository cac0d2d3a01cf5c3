"""Save a model of the current format version for the tests. A released one is never replaced."""

import argparse
from pathlib import Path

import polars as pl

import lotwise
from lotwise.valuation.model_file import FORMAT_VERSION

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--overwrite", action="store_true", help="only for a version that is not yet released")
folder = Path(__file__).parents[1] / "tests" / "golden" / f"format-{FORMAT_VERSION}"
if not parser.parse_args().overwrite and folder.exists():
    parser.error(f"{folder} exists")

sales = lotwise.simulate(rows=360, municipalities=2).sales
model = lotwise.fit(sales[:320], out=folder / "model.lotwise", effort="fast")
odd_rows = sales[:6].with_columns(bedrooms=None, condition=pl.lit("derelict"))
properties = pl.concat([sales[300:], odd_rows], how="vertical_relaxed")
properties.write_parquet(folder / "properties.parquet")
lotwise.value(model, properties, out=folder / "values.parquet", use_own_sales=True)
