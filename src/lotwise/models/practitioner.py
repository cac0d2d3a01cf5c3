"""The English study's comparables rule: matching homes, nearby and recent, weighted by inverse distance."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.errors import LotwiseError, suggestion
from lotwise.core.names import matching
from lotwise.core.threads import thread_map
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend
from lotwise.models.base import CommaList, Estimates, Exhibits, Family, Fitted, Names, Training
from lotwise.models.spread import Spread, fit_spread
from lotwise.models.tabular.family import rmse
from lotwise.numerics.matching import matched_means
from lotwise.numerics.nearest import point_tree

Positives = Annotated[tuple[Annotated[float, Field(gt=0)], ...], CommaList, Field(min_length=1)]
MOST_LEVELS = 15
MOST_MATCHED = 3
LEAST_GAIN = 0.03
FEWEST_FOR_MEDIAN = 10
TRIAL_SALES = {"fast": 400, "standard": 1500, "best": 6000}


@dataclass(frozen=True)
class FittedPractitioner:
    matched: Ints
    kinds: Floats
    """A row for each combination of the matched columns."""
    starts: Ints
    sold: Homes
    """By kind, then from west to east. Without attributes."""
    owner: Ints
    log_price: Floats
    is_log: bool
    years: float
    radius: float
    spreads: tuple[Spread, ...] = ()
    """With comparables, and without."""
    exhibits: Exhibits = field(default_factory=dict)

    @cached_property
    def trend(self) -> Trend:
        """The rule makes no adjustment for time."""
        times = np.unique([self.sold.time.min(), self.sold.time.max()])
        return Trend(times, np.zeros(len(times)))

    @cached_property
    def _groups(self) -> dict[tuple[float, ...], int]:
        return {tuple(kind): group for group, kind in enumerate(self.kinds.tolist())}

    @cached_property
    def _medians(self) -> Floats:
        """Of each kind, and last of all sales. The median of a few would echo the home’s own price."""
        kinds = np.split(self.log_price, self.starts[1:-1])
        overall = np.median(self.log_price)
        return np.array(
            [
                *(np.median(prices) if len(prices) >= FEWEST_FOR_MEDIAN else overall for prices in kinds),
                overall,
            ]
        )

    def log_values(self, homes: Homes, owners: Ints) -> tuple[Floats, Flags]:
        """The period ends at the home's date, or as soon after it as lets the period be whole."""
        group = np.array(
            [self._groups.get(tuple(kind), -1) for kind in _kinds(homes, self.matched).tolist()], np.int64
        )
        since = np.maximum(homes.time - self.years, self.trend.times[0])
        sold = self.sold.position, self.sold.position[:, 0].copy(), self.sold.time, self.owner
        amounts = self.log_price if self.is_log else np.exp(self.log_price)
        means = matched_means(
            homes.position,
            group,
            since,
            np.ascontiguousarray(owners, np.int32),
            *sold,
            amounts,
            self.starts,
            self.years,
            self.radius,
        )
        return np.where(
            np.isnan(means), self._medians[group], means if self.is_log else np.log(means)
        ), np.isnan(means)

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        log_value, fell_back = self.log_values(homes, owners)
        return Estimates(
            log_value, np.where(fell_back, self.spreads[1](log_value), self.spreads[0](log_value)), fell_back
        )


class Practitioner(Family):
    saved_types: ClassVar = {Fitted: FittedPractitioner}

    match: Names | None = None
    """Columns that a comparable must share. By default, up to three that say most about the price."""
    months: Positives = (3, 6, 9, 12)
    km: Positives = (1, 2, 5, 10, 15, 30, 45, 60)

    def fit(self, training: Training) -> FittedPractitioner:
        homes, layout, log_price = training.homes, training.layout, training.log_price
        matched = self._matched(training)
        kinds, group = np.unique(_kinds(homes, matched), axis=0, return_inverse=True)
        order = np.lexsort((homes.position[:, 0], group))
        starts = np.searchsorted(group[order], np.arange(len(kinds) + 1))
        sold, is_log = (
            Homes(homes.position[order], homes.time[order], homes.attributes[order, :0]),
            training.settings.target == "log",
        )
        rule = FittedPractitioner(
            matched, kinds, starts, sold, training.owner[order], log_price[order], is_log, 0.0, 0.0
        )

        rows = np.arange(0, len(homes), 1 + len(homes) // TRIAL_SALES[training.effort])
        # Without coordinates, positions are a step apart for each place, so this radius means the same place.
        grid = list(
            product(
                self.months if np.ptp(homes.time) else self.months[-1:],
                self.km if layout.has_coordinates else (0.5,),
            )
        )
        trials = thread_map(
            lambda at: replace(rule, years=at[0] / 12, radius=float(at[1])).log_values(
                homes[rows], training.owner[rows, None]
            ),
            grid,
        )
        scale = (lambda logs: logs) if is_log else np.exp
        errors = [rmse(scale(values), scale(log_price[rows])) for values, _ in trials]
        best = int(np.argmin(errors))
        values, fell_back = trials[best]
        sides = [side if side.sum() >= 20 else slice(None) for side in (~fell_back, fell_back)]
        tuning: dict[str, list[Any]] = {
            "months": [float(months) for months, _ in grid],
            "km": [float(km) for _, km in grid],
            "rmse": errors,
            "fallback_percent": [100 * float(fell_back.mean()) for _, fell_back in trials],
            "chosen": [at == best for at in range(len(grid))],
        }
        return replace(
            rule,
            years=grid[best][0] / 12,
            radius=float(grid[best][1]),
            spreads=tuple(fit_spread(values[side], log_price[rows][side]) for side in sides),
            exhibits={"matching": {"column": [layout.names[at] for at in matched]}, "tuning": tuning},
        )

    def _matched(self, training: Training) -> Ints:
        names = training.layout.names
        if self.match is not None:
            for name in self.match:
                if matching(name, names) is None:
                    raise LotwiseError(f"--param match: {name!r} is no attribute. {suggestion(name, names)}")
            return np.array([names.index(matching(name, names) or name) for name in self.match], np.int64)
        # Differences between neighbours show what a column is worth, apart from the place.
        homes = training.homes[:: 1 + len(training.homes) // 10_000]
        log_price = training.log_price[:: 1 + len(training.homes) // 10_000]
        near = point_tree(homes.position).query(homes.position, min(16, len(homes)))[1][:, 1:]
        squares = (log_price[near] - log_price[:, None]) ** 2
        cells = _kinds(homes, np.arange(len(names))).T
        same = {
            at: column[near] == column[:, None]
            for at, column in enumerate(cells)
            if at not in training.layout.places and len(np.unique(column)) <= MOST_LEVELS
        }
        matched: list[int] = []
        alike = np.ones(near.shape, bool)
        while len(matched) < MOST_MATCHED:
            scores = {
                at: squares[both].mean() for at, equal in same.items() if (both := alike & equal).mean() > 0.1
            }
            best = min(scores, key=scores.__getitem__, default=None)
            if best is None or scores[best] >= (1 - LEAST_GAIN) * squares[alike].mean():
                break
            matched.append(best)
            alike &= same.pop(best)
        return np.array(matched, np.int64)


def _kinds(homes: Homes, matched: Ints) -> Floats:
    """A blank matches a blank."""
    return np.nan_to_num(homes.attributes[:, matched], nan=-1e300)
