"""lotwise as a scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

import lotwise
from lotwise.core.arrays import Floats
from lotwise.data.reading.sources import read_table

TARGET = "lotwise target"


class LotwiseRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`X` is a frame, or an array whose columns are named x0, x1 and so on. `y` is the price, not its log.

    A property that gets no value is predicted as NaN. `valuer_.value(X)` gives reasons and ranges.
    """

    def __init__(
        self,
        *,
        lat: str | None = None,
        lon: str | None = None,
        date: str | None = None,
        id: str | None = None,
        area: str | None = None,
        category: Sequence[str] = (),
        place: Sequence[str] = (),
        ignore: Sequence[str] = (),
        model: str = "comparables",
        effort: str = "standard",
        target: str = "log",
        by: str | None = None,
        param: dict[str, Any] | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.lat, self.lon, self.date, self.id, self.area = lat, lon, date, id, area
        self.category, self.place, self.ignore = category, place, ignore
        self.target, self.by = target, by
        self.model, self.effort, self.param, self.seed, self.jobs = model, effort, param, seed, jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        check_consistent_length(X, y)
        frame = _frame(X)
        self.n_features_in_ = frame.width
        sales = frame.with_columns(pl.Series(TARGET, column_or_1d(y, dtype=float)))
        self.valuer_ = lotwise.fit(sales, price=TARGET, **self.get_params())
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.valuer_.value(_frame(X), jobs=self.jobs)["value"].to_numpy(writable=True)


def _frame(X: Any) -> pl.DataFrame:
    if hasattr(X, "columns"):
        return read_table(X).frame
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(np.asarray(X, float).T)})
