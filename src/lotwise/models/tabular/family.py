"""A family that learns from a matrix. This does all that is not its learning.

Prices are first moved to the last sale's date, so time is no column. A sold property is valued by what
the family made of it while its fold was left out.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints, log_or_nan
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend, fit_trend
from lotwise.models.base import Estimates, Exhibits, Family, Fitted, Training
from lotwise.models.spread import Spread, fit_spread
from lotwise.models.tabular.design import Design, fit_design, fit_scaler, without_own_prices
from lotwise.numerics.nearest import point_tree

SMALL = 3000
CODE_FOLDS = 20
MOST_OWN_SALES = 12
LOG_SLACK = 1.0
"""A model of log price is held within a factor of e beyond the prices that it saw."""


class Predictor(Protocol):
    """A frozen dataclass, like `Fitted`."""

    def predict(self, x: Floats, /) -> Floats: ...


PredictorT = TypeVar("PredictorT", bound=Predictor)


class Learned(NamedTuple):
    predictor: Predictor
    held_out: Floats
    """For each example, the estimate of a fit that did not see its property."""
    exhibits: Exhibits


@dataclass(frozen=True)
class Examples:
    training: Training
    design: Design
    log_price: Floats
    y: Floats

    @cached_property
    def x(self) -> Floats:
        homes = self.training.homes
        return without_own_prices(
            self.design, self.design.matrix(homes), homes, self.log_price, self.folds(CODE_FOLDS)
        )

    @cached_property
    def group(self) -> Ints:
        """Properties, numbered from zero in a random order."""
        owners, index = np.unique(self.training.owner, return_inverse=True)
        return np.random.default_rng(self.training.seed + 3).permutation(len(owners))[index]

    @property
    def fold_count(self) -> int:
        """A small market would miss a third of its sales more than a large one does."""
        return 5 if len(self.y) < SMALL else 3

    def folds(self, count: int | None = None) -> Ints:
        return self.group % (count or self.fold_count)

    def cross_fit(
        self, fit: Callable[[Flags], PredictorT], x: Floats, count: int | None = None
    ) -> tuple[PredictorT, Floats]:
        """The fit on all rows, and each row's estimate by the fit without its fold."""
        fold = self.folds(count)
        whole, *parts = thread_map(fit, [fold != k for k in range(-1, fold.max() + 1)])
        held_out = np.empty(len(fold))
        for k, part in enumerate(parts):
            held_out[fold == k] = part.predict(x[fold == k])
        return whole, held_out


@dataclass(frozen=True)
class OwnSales:
    """For each sale, by property: the final estimate, and how much of it its own price caused."""

    owner: Ints
    estimate: Floats
    influence: Floats

    def removed(self, estimate: Floats, owners: Ints) -> Floats:
        """Of a property's sales, the one most like the home as it is now counts."""
        influence, nearest = np.zeros(len(estimate)), np.full(len(estimate), np.inf)
        for owner in owners.T:
            first, last = (np.searchsorted(self.owner, owner, side) for side in ("left", "right"))
            for step in range(min(MOST_OWN_SALES, (last - first).max(initial=0))):
                sale = np.minimum(first + step, len(self.owner) - 1)
                gap = np.where(first + step < last, np.abs(self.estimate[sale] - estimate), np.inf)
                # Sales of an unchanged home tie, and rounding must not choose between them.
                is_nearer = gap + 1e-9 * (1 + np.abs(estimate)) < nearest
                influence = np.where(is_nearer, self.influence[sale], influence)
                nearest = np.where(is_nearer, gap, nearest)
        return estimate - influence


@dataclass(frozen=True)
class FittedTabular:
    design: Design
    trend: Trend
    predictor: Predictor
    log_bounds: Floats | None
    """None for a model of raw prices."""
    smearing: float
    own: OwnSales
    spread: Spread
    exhibits: Exhibits

    def amounts(self, homes: Homes, owners: Ints) -> Floats:
        estimate = self.own.removed(self.predictor.predict(self.design.matrix(homes)), owners)
        return _in_money(estimate, self.log_bounds) * self.smearing * np.exp(self.trend.level(homes.time))

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        log_value = log_or_nan(self.amounts(homes, owners))
        return Estimates(log_value, self.spread(log_value - self.trend.level(homes.time)))


class Tabular(Family):
    is_compact: ClassVar[bool] = True
    learns_raw_prices: ClassVar[bool] = False

    smearing: bool = False
    """Aim a model of log price at the mean price, by Duan's factor."""

    @abstractmethod
    def learn(self, examples: Examples) -> Learned: ...

    def fit(self, training: Training) -> FittedTabular:
        trend = hedonic_trend(training)
        log_price = training.log_price - trend.level(training.homes.time)
        design = fit_design(training, log_price, self.is_compact)
        is_log = training.settings.target == "log" and not self.learns_raw_prices
        bounds = np.array([log_price.min() - LOG_SLACK, log_price.max() + LOG_SLACK]) if is_log else None
        predictor, held_out, exhibits = self.learn(
            Examples(training, design, log_price, log_price if is_log else np.exp(log_price))
        )

        seen = np.concatenate(
            thread_map(lambda b: predictor.predict(design.matrix(training.homes[b])), blocks(len(log_price)))
        )
        order = np.argsort(training.owner, kind="stable")
        own = OwnSales(training.owner[order], seen[order], (seen - held_out)[order])
        blind = log_or_nan(_in_money(held_out, bounds))
        smearing = float(np.mean(np.exp(log_price - blind))) if self.smearing and is_log else 1.0
        if smearing != 1:
            exhibits = exhibits | {"smearing": {"factor": [smearing]}}
        spread = fit_spread(blind + np.log(smearing), log_price)
        return FittedTabular(design, trend, predictor, bounds, smearing, own, spread, exhibits)


def saved_with(predictor: type[Predictor]) -> dict[object, type]:
    return {Fitted: FittedTabular, Predictor: predictor}


def _in_money(estimate: Floats, log_bounds: Floats | None) -> Floats:
    return estimate if log_bounds is None else np.exp(np.clip(estimate, *log_bounds))


def hedonic_trend(training: Training) -> Trend:
    """The attributes and the nearest sales hold quality constant."""
    time = training.homes.time
    if not np.ptp(time):
        return Trend(time[:1], np.zeros(1))
    rows = np.union1d(np.arange(0, len(time), 1 + len(time) // 40_000), [time.argmin(), time.argmax()])
    sample = training.only(rows)[0]
    x = fit_design(sample, sample.log_price, is_compact=True).matrix(sample.homes)
    x = np.column_stack([x, np.log(np.where(x.min(axis=0) > 0, x, 1))[:, x.min(axis=0) > 0]])
    near = point_tree(sample.homes.position).query(sample.homes.position, min(9, len(rows)))[1][:, 1:]
    return fit_trend(time[rows], fit_scaler(x, 0.005)(x), sample.log_price, near)


def rmse(estimate: Floats, y: Floats) -> float:
    return float(np.sqrt(np.mean((estimate - y) ** 2)))


def tuning(grid: Mapping[str, Sequence[float]], errors: Sequence[float]) -> Exhibits:
    """Each setting that was tried, with its error on left-out sales, in the target's scale."""
    chosen = np.arange(len(errors)) == np.argmin(errors)
    return {
        "tuning": {name: list(cells) for name, cells in grid.items()}
        | {"rmse": list(errors), "chosen": chosen.tolist()}
    }
