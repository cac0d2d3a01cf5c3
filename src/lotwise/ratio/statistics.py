"""Ratio statistics with their confidence intervals, following the IAAO Standard on Ratio Studies.

Where the standard gives no closed form (COV, PRD and MKI), the interval is the delta method's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from lotwise.core.arrays import Floats

FEWEST_FOR_VEI = 20
FEWEST_FOR_INTERVALS = 5


class Figure(NamedTuple):
    """NaN where the sales are too few."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


def _around(estimate: float, reach: float) -> Figure:
    return Figure(estimate, estimate - reach, estimate + reach)


@dataclass(frozen=True)
class Sample:
    """Positive pairs, sorted by price and then by estimate. Make one with `sample_of`."""

    estimate: Floats
    price: Floats
    level: float

    def figures(self) -> dict[str, Figure]:
        names = ("median", "mean", "weighted_mean", "cod", "cov", "prd", "prb", "mki", "vei")
        with np.errstate(all="ignore"):
            found = {name: getattr(self, name)() for name in names}
        return {
            name: Figure(*map(float, each[: 3 if self.n >= FEWEST_FOR_INTERVALS else 1]))
            for name, each in found.items()
        }

    @property
    def n(self) -> int:
        return len(self.price)

    @cached_property
    def ratio(self) -> Floats:
        return self.estimate / self.price

    @cached_property
    def ranked(self) -> Floats:
        """From 1, as the standard counts, with NaN at each end for a rank that does not exist."""
        return np.r_[np.nan, np.sort(self.ratio), np.nan]

    @cached_property
    def middle(self) -> float:
        return float(np.median(self.ratio))

    @cached_property
    def proxy(self) -> Floats:
        """Market value, as neither the price nor the estimate alone would bias it."""
        return (self.price + self.estimate / self.middle) / 2

    @property
    def z(self) -> float:
        return ndtri(0.5 + self.level / 2)

    def t(self, lost: int = 1) -> float:
        return stdtrit(self.n - lost, 0.5 + self.level / 2)

    def median(self) -> Figure:
        n, ranked = self.n, self.ranked
        if n > 30:
            low = max(0, n // 2 + 1 - int(np.ceil(self.z * np.sqrt(n) / 2 + 0.5 * (n % 2 == 0))))
            return Figure(self.middle, ranked[low], ranked[n + 1 - low])
        # Clapp's interpolation between the two pairs of ranks whose coverage brackets the level.
        cover = 1 - 2 * bdtr(np.arange(n + 1), n, 0.5)
        d = int((cover >= self.level).sum())
        if not d:
            return Figure(self.middle)
        u = (cover[d - 1] - self.level) / (cover[d - 1] - cover[d])
        return Figure(
            self.middle,
            (1 - u) * ranked[d] + u * ranked[d + 1],
            (1 - u) * ranked[n + 1 - d] + u * ranked[n - d],
        )

    def mean(self) -> Figure:
        return self._delta(self.ratio.mean(), self.ratio)

    def weighted_mean(self) -> Figure:
        weighted = self.estimate.sum() / self.price.sum()
        return self._delta(weighted, (self.estimate - weighted * self.price) / self.price.mean())

    def cod(self) -> Figure:
        """With Bonett and Seier's interval."""
        n, ranked, tau = self.n, self.ranked, np.abs(self.ratio - self.middle).mean()
        cod, c = 100 * tau / self.middle, self.z if n >= 30 else self.t()
        if n < FEWEST_FOR_INTERVALS or not tau:
            return Figure(cod)
        delta, gamma = (self.ratio.mean() - self.middle) / tau, _variance(self.ratio) / tau**2
        a = round((n + 1) / 2 - np.sqrt(n))
        of_median, of_tau = np.log(ranked[n + 1 - a] / ranked[a]) / 4, np.sqrt((gamma + delta**2 - 1) / n)
        k = np.sqrt(of_median**2 + of_tau**2 - 2 * delta * of_median / np.sqrt(n)) / (of_median + of_tau)
        low = round(np.nan_to_num((n + 1) / 2 - k * c * np.sqrt(n / 4)).clip(0))
        size, swing = 100 * tau * n / (n - 1), np.exp(k * c * of_tau)
        return Figure(cod, size / swing / ranked[n + 1 - low], size * swing / ranked[low])

    def cov(self) -> Figure:
        mean, variance = self.ratio.mean(), _variance(self.ratio)
        cov = 100 * np.sqrt(variance) / mean
        in_logs = self._delta(0, (self.ratio - mean) ** 2 / (2 * variance) - self.ratio / mean)
        return Figure(cov, cov * np.exp(in_logs.low), cov * np.exp(in_logs.high))

    def prd(self) -> Figure:
        ratio, estimate, price = (each / each.mean() for each in (self.ratio, self.estimate, self.price))
        prd = self.ratio.mean() * self.price.sum() / self.estimate.sum()
        return self._delta(prd, prd * (ratio - estimate + price))

    def prb(self) -> Figure:
        x, y = np.log2(self.proxy), self.ratio / self.middle
        if not np.ptp(x):
            return Figure()
        x, y = x - x.mean(), y - y.mean()
        slope = (x * y).sum() / (x * x).sum()
        return _around(
            slope, self.t(2) * np.sqrt(((y - slope * x) ** 2).sum() / (self.n - 2) / (x * x).sum())
        )

    def mki(self) -> Figure:
        """Equal prices share their average rank."""
        _, tie, counts = np.unique(self.price, return_inverse=True, return_counts=True)
        share_below = ((np.cumsum(counts) - counts / 2) / self.n)[tie]

        def gini(x: Floats) -> tuple[float, Floats]:
            x = x / x.mean()
            sums = np.bincount(tie, x) / self.n
            product = (x * share_below).mean()
            return 2 * product - 1, 2 * (x * (share_below - product) + (1 - np.cumsum(sums) + sums / 2)[tie])

        if len(counts) < 2:
            return Figure()
        (above, by_above), (below, by_below) = gini(self.estimate), gini(self.price)
        return self._delta(above / below, (by_above - above / below * by_below) / below)

    def value_groups(self) -> list[Floats]:
        """The ratios in the VEI's groups, cheapest first, cut by the percentile method R7."""
        count = 2 if self.n <= 50 else 4 if self.n <= 500 else 10
        ends = np.arange(1, count) * (self.n - 1) // count + 1
        return np.split(self.ratio[np.argsort(self.proxy, kind="stable")], ends)

    def vei(self) -> Figure:
        if self.n < FEWEST_FOR_VEI:
            return Figure()
        first, *_, last = self.value_groups()
        variances = [np.median(g) ** 2 * np.pi / 2 * _variance(np.log(g)) / len(g) for g in (first, last)]
        scale = 100 / self.middle
        return _around(
            scale * float(np.median(last) - np.median(first)), scale * self.z * np.sqrt(sum(variances))
        )

    def _delta(self, estimate: float, influence: Floats) -> Figure:
        return _around(estimate, self.t() * np.sqrt(_variance(influence) / self.n))


def sample_of(estimate: Floats, price: Floats, level: float = 0.9) -> Sample:
    order = np.lexsort((estimate, price))
    return Sample(estimate[order], price[order], level)


def _variance(values: Floats) -> float:
    return ((values - values.mean()) ** 2).sum() / np.float64(len(values) - 1)
