"""The interface that every model family has."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from lotwise.core.arrays import Floats, Ints
from lotwise.core.settings import Checked, Effort
from lotwise.features.homes import Homes, Layout
from lotwise.market.trend import Trend


@dataclass(frozen=True)
class Training:
    """Sales in an order that does not depend on the file's. NaN is left only where it has a meaning."""

    homes: Homes
    layout: Layout
    log_price: Floats
    owner: Ints
    """The same number, below the count of sales, for sales of the same property."""
    effort: Effort
    seed: int
    is_rehearsal: bool
    """The fit only serves to calibrate ranges, so a family may learn from a sample."""


class Estimates(NamedTuple):
    log_value: Floats
    spread: Floats
    """In proportion to the expected error. The valuer calibrates its size."""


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


class Family(Checked):
    """Frozen settings: each field is a `--param`."""

    fitted_type: ClassVar[type[Fitted]]

    @abstractmethod
    def fit(self, training: Training) -> Fitted: ...
