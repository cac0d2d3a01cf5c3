"""`describe`: what a model shows of itself."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from lotwise.api.steps import opened, write_page, write_tables
from lotwise.core.files import PathLike, replacing
from lotwise.data.writing import check_format
from lotwise.valuation.valuer import Valuer


def describe(
    model: Valuer | PathLike, out: PathLike | None = None, format: str | None = None
) -> tuple[dict[str, pl.DataFrame], dict[str, Path]]:
    """A model's own tables, and with `out` the files that they and their report were written to there.

    `format` is that of the coefficient grid. The other tables are CSV.
    """
    check_format(f"coefficient-grid.{format or 'csv'}")
    valuer = opened(model)
    tables = valuer.tables
    if out is None or not tables:
        return tables, {}
    from lotwise.report.exhibits import model_page

    files = write_tables(tables, out, format or "csv") | {"report": Path(out, "report.html")}
    write_page(model_page(valuer), files["report"])
    if "draws" in tables:
        files["netcdf"] = Path(out, "draws.nc")
        _write_draws(tables["draws"], files["netcdf"])
    return tables, files


def _write_draws(draws: pl.DataFrame, path: Path) -> None:
    from lotwise.numerics.spatial.nuts import arviz

    chains = draws["chain"].n_unique()
    # NetCDF takes a slash for a folder.
    columns = {
        column.name.replace("/", " per "): column.to_numpy().reshape(chains, -1) for column in draws[:, 2:]
    }
    stats = {"diverging": columns.pop("diverging")}
    tree = arviz().from_dict(posterior=columns, sample_stats=stats).to_datatree()
    with replacing(path) as file:
        file.write(tree.to_netcdf(engine="h5netcdf"))
