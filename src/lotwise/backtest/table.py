"""The long back-test table: a row for each held-out sale. Reports are functions of it."""

from dataclasses import dataclass

import polars as pl

from lotwise.backtest.splits import Split
from lotwise.core.settings import AppraiseSettings
from lotwise.data.reading.table import blanks
from lotwise.intake.review import Review, review_sales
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
        "screened": pl.String,
    }
)


IS_SOUND = pl.col("screened").is_null()


@dataclass(frozen=True)
class Backtest:
    split: Split
    trained_on: int
    table: pl.DataFrame


def run_backtest(review: Review, split: Split, settings: AppraiseSettings) -> Backtest:
    """Fit on one side of the split, and value each priced sale of the other at its own date.

    `review` is of all the sales. It only labels the held-out rows that are not sound records of a sale.
    """
    sales = review.sales
    valuer = fit_valuer(review_sales(sales.only(split.is_train), settings), settings)
    tested = split.is_test & (sales.frame[sales.roles.price] > 0).fill_null(False)
    test = sales.frame.filter(tested)
    values = valuer.value_checked(test, settings.model_copy(update={"as_of": None}), "the held-out sales")
    screened = blanks(sales.frame.height)
    for found in review.screened.findings:
        if found.is_excluded and found.screen and not found.screen.is_statistical:
            screened = screened.scatter(found.rows, found.reason)
    known = {role: test[column] for role, column in sales.roles.singles().items()}
    columns = (
        values.to_dict() | known | {"row": sales.rows.filter(tested), "screened": screened.filter(tested)}
    )
    labels = {"segment": "all", "window": split.window, "model": settings.model}
    table = pl.DataFrame(columns).select(
        (pl.col(name) if name in columns else pl.lit(labels.get(name))).cast(dtype).alias(name)
        for name, dtype in SCHEMA.items()
    )
    return Backtest(split, valuer.provenance.rows_kept, table)
