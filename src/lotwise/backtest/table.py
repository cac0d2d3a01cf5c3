"""The long back-test table: a row for each held-out sale and model. Reports are functions of it."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lotwise.backtest.splits import Split
from lotwise.core.settings import FitSettings, ValueSettings, checked
from lotwise.data.columns import blanks
from lotwise.intake.review import Review, review_sales
from lotwise.valuation.valuer import Valuer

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
        "estimate": pl.Float64,
        "screened": pl.String,
    }
)
IS_SOUND = pl.col("screened").is_null()
MOST_TRAINING_ROWS = 25_000


@dataclass(frozen=True)
class Backtest:
    split: Split
    trained_on: int
    table: pl.DataFrame
    fitted: pl.DataFrame
    """Some of the training rows."""


@dataclass(frozen=True)
class Window:
    """One split of the sales, ready for any model."""

    review: Review
    """Of all the sales. It only labels the held-out rows that are not sound records of a sale."""
    split: Split
    settings: FitSettings
    segments: pl.Series | None = None

    @cached_property
    def training(self) -> Review:
        return review_sales(self.review.sales.only(self.split.is_train), self.settings)

    @cached_property
    def _screened(self) -> pl.Series:
        sales, known = self.review.sales, self.split.is_known
        review = self.review if known is None else review_sales(sales.only(known), self.settings)
        reasons = blanks(sales.frame.height)
        for found in review.screened.findings:
            if found.is_excluded and found.screen and not found.screen.is_statistical:
                reasons = reasons.scatter(
                    found.rows if known is None else known.arg_true().gather(found.rows), found.reason
                )
        return reasons

    def tested(self, valuer: Valuer, settings: ValueSettings) -> pl.DataFrame:
        """Each priced sale of the test side, valued at its own date."""
        sales, settings = self.review.sales, settings.model_copy(update={"as_of": None})
        rows = (self.split.is_test & (sales.frame[sales.roles.price] > 0).fill_null(False)).arg_true()
        values = valuer.value_checked(sales.frame[rows], settings, "the held-out sales")
        unvalued = values["value"].is_null().arg_true()
        estimate = values["value"].clone()
        if len(unvalued):
            estimate = estimate.scatter(
                unvalued, valuer.estimates(sales.frame[rows.gather(unvalued)], settings)
            )
        return self._table(
            valuer, rows, values.to_dict() | {"estimate": estimate, "screened": self._screened.gather(rows)}
        )

    def fitted(self, valuer: Valuer, most: int = MOST_TRAINING_ROWS) -> pl.DataFrame:
        """The training rows, or an even sample of many, each with its own price let in."""
        kept = self.training.screened.kept
        rows = self.split.is_train.arg_true().gather(kept[:: 1 + len(kept) // most]).sort()
        estimate = valuer.estimates(self.review.sales.frame[rows], checked(ValueSettings, {}), in_sample=True)
        return self._table(
            valuer,
            rows,
            {"estimate": estimate, "value": estimate.set((estimate <= 0).fill_null(False), None)},
        )

    def _table(self, valuer: Valuer, rows: pl.Series, columns: dict[str, pl.Series]) -> pl.DataFrame:
        sales = self.review.sales
        columns |= {role: sales.frame[column].gather(rows) for role, column in sales.roles.singles().items()}
        columns["row"] = sales.rows.gather(rows)
        if self.segments is not None:
            columns["segment"] = self.segments.gather(rows)
        labels = {"segment": "all", "window": self.split.window, "model": valuer.provenance.settings["model"]}
        return pl.DataFrame(columns).select(
            (pl.col(name) if name in columns else pl.lit(labels.get(name))).cast(dtype).alias(name)
            for name, dtype in SCHEMA.items()
        )
