"""The long back-test table: a row for each held-out sale. Reports are functions of it."""

from dataclasses import dataclass

import polars as pl

from lotwise.backtest.splits import Split
from lotwise.core.settings import AppraiseSettings
from lotwise.data.sales import Sales
from lotwise.valuation.fitting import fit_valuer

SCHEMA = pl.Schema(
    {
        "segment": pl.String,
        "window": pl.String,
        "model": pl.String,
        "row": pl.Int64,
        "id": pl.String,
        "date": pl.Date,
        "lat": pl.Float64,
        "lon": pl.Float64,
        **dict.fromkeys(("price", "value", "low", "high", "fsd"), pl.Float64),
        "confidence": pl.String,
        "status": pl.String,
    }
)


@dataclass(frozen=True)
class Backtest:
    split: Split
    trained_on: int
    table: pl.DataFrame


def run_backtest(sales: Sales, split: Split, settings: AppraiseSettings) -> Backtest:
    """Fit on one side of the split, and value each priced sale of the other at its own date."""
    valuer = fit_valuer(sales.rows(~split.is_test), settings)
    tested = split.is_test & (sales.frame[sales.roles.price] > 0).fill_null(False)
    test = sales.frame.filter(tested)
    values = valuer.value_checked(test, settings.model_copy(update={"as_of": None}), "the held-out sales")
    known = {role: test[column] for role, column in sales.roles.singles().items()}
    columns = {name: values[name] for name in values.columns[1:]} | known | {"row": tested.arg_true() + 1}
    labels = {"segment": "all", "window": split.window, "model": settings.model}
    table = pl.DataFrame(columns).select(
        (pl.col(name) if name in columns else pl.lit(labels.get(name))).cast(dtype).alias(name)
        for name, dtype in SCHEMA.items()
    )
    return Backtest(split, valuer.provenance.rows_kept, table)
