"""Rebuild the demo's data. Needs Debian's r-cran-modeldata: apt-get install r-cran-modeldata."""

import subprocess

import polars as pl

from lotwise.api.appraising import AMES

export = "data(ames, package = 'modeldata'); write.csv(ames, row.names = FALSE)"
csv = subprocess.run(["Rscript", "-e", export], capture_output=True, check=True).stdout
ames = pl.read_csv(csv, infer_schema_length=None)
ames = ames.with_columns(Sale_Date=pl.date("Year_Sold", "Mo_Sold", 1)).drop("Year_Sold", "Mo_Sold")
ames.write_parquet(AMES, compression="zstd", compression_level=22, statistics=False)
