"""The interface that every model family has."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import BeforeValidator

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.settings import Checked, FitSettings
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import Homes, Layout
from lotwise.market.trend import Trend

Exhibits = dict[str, dict[str, list[Any]]]
"""Tables that show a fitted model, such as its coefficients: title, then column, then cells."""
WARNINGS = "warnings"
"""The title of a table whose one column the user is also told as warnings."""
CommaList = BeforeValidator(
    lambda given: (
        [part.strip() for part in str(given).strip("[]()").replace("'", "").split(",") if part.strip()]
        if isinstance(given, str | int | float)
        else given
    )
)
Names = Annotated[tuple[str, ...], CommaList]


@dataclass(frozen=True)
class Training:
    """Sales in an order that does not depend on the file's. NaN is left only where it has a meaning."""

    homes: Homes
    layout: Layout
    log_price: Floats
    owner: Ints
    """The same number, below the count of sales, for sales of the same property."""
    settings: FitSettings
    is_rehearsal: bool
    """The fit only serves to calibrate ranges, so a family may learn from a sample."""

    @property
    def effort(self) -> str:
        return self.settings.effort

    @property
    def seed(self) -> int:
        return self.settings.seed

    def only(self, rows: Ints) -> tuple["Training", Ints]:
        """These sales with their properties numbered afresh, and the old number of each."""
        owners, renumbered = np.unique(self.owner[rows], return_inverse=True)
        return replace(
            self, homes=self.homes[rows], log_price=self.log_price[rows], owner=renumbered.astype(np.int32)
        ), owners


class Estimates(NamedTuple):
    log_value: Floats
    """NaN where a model of raw prices gives zero or less."""
    spread: Floats
    """In proportion to the expected error. The valuer calibrates its size."""
    fell_back: Flags | None = None
    """Where the family had no comparables, and used a coarser rule."""


class Fitted(Protocol):
    """A frozen dataclass of numbers, text, arrays and tuples. Its fields are its saved state."""

    @property
    def trend(self) -> Trend: ...

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        """Value homes at times within the trend, each apart from the others.

        Row i of `owners` lists the sold properties that home i is, largest number first and
        padded with -1. Their prices must not shape its value.
        """
        ...


@runtime_checkable
class Exhibiting(Protocol):
    @property
    def exhibits(self) -> Exhibits: ...


@runtime_checkable
class Signed(Protocol):
    def amounts(self, homes: Homes, owners: Ints) -> Floats:
        """The estimates in money, even where they are zero or less."""
        ...


class Weighed(NamedTuple):
    """log value = log_market + sum of weights * residuals + correction"""

    sales: Ints
    """By subject, then by comparable. Padding is -1, with no weight."""
    weights: Floats
    residuals: Floats
    """Each comparable's log price less the market model's, with an odd price pulled in."""
    log_market: Floats
    correction: Floats


@runtime_checkable
class Comparing(Protocol):
    def weigh(self, homes: Homes, owners: Ints) -> Weighed: ...

    def log_market(self, homes: Homes, owners: Ints) -> Floats:
        """By the market model that values these owners."""
        ...


@runtime_checkable
class Updatable(Protocol):
    def updated(self, homes: Homes, log_price: Floats, owner: Ints, earlier_times: Floats) -> Fitted:
        """With these sales after its own, whose times are given."""
        ...


@dataclass(frozen=True)
class Member:
    """A fitted model, with the name that says how to load it."""

    family: str
    fitted: Fitted


class Family(Checked):
    """Frozen settings: each field is a `--param`."""

    saved_types: ClassVar[dict[Any, type]]
    """The dataclass behind `Fitted`, and behind any protocol in its fields."""
    is_cross_fitted: ClassVar[bool] = True
    """Its estimates of its own sales are honest enough to calibrate ranges on."""
    has_unknown_levels: ClassVar[bool] = False
    """A blank category is a level of its own, however rare."""

    @abstractmethod
    def fit(self, training: Training) -> Fitted:
        """Raises DeclinedError, with the reason, for a market that it cannot model."""

    def members(self) -> tuple[str, ...]:
        """The other families that it fits."""
        return ()


def exhibits_of(fitted: Fitted, prefix: str = "") -> Exhibits:
    return (
        {prefix + title: table for title, table in fitted.exhibits.items()}
        if isinstance(fitted, Exhibiting)
        else {}
    )


def blind_estimates(fitted: Fitted, training: Training) -> Estimates:
    """Of each sale, as if its property had not been sold."""
    parts = thread_map(
        lambda b: fitted.predict(training.homes[b], training.owner[b, None]), blocks(len(training.owner))
    )
    return Estimates(np.concatenate([p.log_value for p in parts]), np.concatenate([p.spread for p in parts]))
