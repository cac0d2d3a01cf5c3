"""The market's level over time, and how it is carried past the last sale."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.ridge import ridge
from lotwise.numerics.within import robust_weights

KNOTS_A_YEAR = 6
MOST_KNOTS = 120
DAMPING_YEARS = 3.0
"""Growth fades by a factor of e in this time, so the value moves by three years' growth at most."""
FASTEST_GROWTH = 0.25
LEVEL_DOUBT = 0.03
"""The standard deviation of the market's random walk over one year, in logs."""
END_DOUBT = 0.01
"""The standard deviation of the level at the last sale."""
GROWTH_DOUBT = 0.04
"""The standard deviation of a year's growth about its forecast."""


@dataclass(frozen=True)
class Trend:
    times: Floats
    levels: Floats
    """Log price of a home of constant quality, up to a constant."""

    @property
    def growth(self) -> float:
        """A year's growth, mostly the last. Whole years hold no season; under one year counts for less."""
        span = self.times[-1] - self.times[0]
        years = np.array([1, np.clip(np.floor(span), 1, 3)])
        rates = (self.levels[-1] - np.interp(self.times[-1] - years, self.times, self.levels)) / years
        return float(np.clip(0.75 * rates[0] + 0.25 * rates[1], -FASTEST_GROWTH, FASTEST_GROWTH))

    def season(self, time: Floats) -> Floats:
        """One wave a year, fitted to the levels less their twelve-month average. Zero under two years."""
        months = np.arange(self.times[0] + 0.5, self.times[-1] - 0.5, 1 / 12)
        if len(months) < 12:
            return np.zeros_like(time)
        around = np.interp(months[:, None] + (np.arange(12) - 5.5) / 12, self.times, self.levels)
        swing = np.interp(months, self.times, self.levels) - around.mean(axis=1)
        waves = np.column_stack([np.sin(2 * np.pi * months), np.cos(2 * np.pi * months)])
        sine, cosine = np.linalg.solve(waves.T @ waves + 0.5 * np.eye(2), waves.T @ swing)
        return sine * np.sin(2 * np.pi * time) + cosine * np.cos(2 * np.pi * time)

    def level(self, time: Floats) -> Floats:
        """Against the last sale's date."""
        return np.interp(time, self.times, self.levels) - self.levels[-1]

    def within(self, time: Floats) -> Floats:
        return np.clip(time, self.times[0], self.times[-1])

    def carry(self, time: Floats) -> Floats:
        """The change in log value from the last sale to `time`."""
        ahead = np.maximum(time - self.times[-1], 0)
        growth = -self.growth * DAMPING_YEARS * np.expm1(-ahead / DAMPING_YEARS)
        return growth + self.season(self.times[-1] + ahead) - self.season(self.times[-1:])

    def doubt(self, time: Floats) -> Floats:
        """The standard deviation of the level at a time before or after the sales."""
        outside = np.abs(time - self.within(time))
        return np.sqrt(LEVEL_DOUBT**2 * outside + (GROWTH_DOUBT * outside) ** 2)


def revision(trend: Trend, time: Floats, misses: Floats) -> Trend:
    """What to add to a trend, given how far new sales are above it while it is held flat past its end.

    The prior is the trend's own forecast. Its last level may move too, since few sales had set it.
    """
    last, end = trend.times[-1], max(time.max(), trend.times[-1])
    knots = np.r_[trend.times, np.linspace(last, end, 1 + int(np.ceil((end - last) * KNOTS_A_YEAR)))[1:]]
    free = knots[len(trend.times) - 1 :]
    hats = np.column_stack([np.interp(time, knots, knots == knot) for knot in free])
    ahead, forecast = free - last, trend.carry(free)
    prior = (
        END_DOUBT**2
        + LEVEL_DOUBT**2 * np.minimum.outer(ahead, ahead)
        + GROWTH_DOUBT**2 * np.outer(ahead, ahead)
    )
    levels, variance = forecast, max(1.5 * np.median(np.abs(misses - np.median(misses))), 0.1) ** 2
    for _ in range(3):
        weighted = hats.T * robust_weights(misses - hats @ levels) / variance
        levels = forecast + np.linalg.solve(
            weighted @ hats + np.linalg.inv(prior), weighted @ (misses - hats @ forecast)
        )
    return Trend(knots, np.r_[np.zeros(len(knots) - len(free)), levels])


def time_knots(time: Floats) -> Floats:
    first, last = time.min(), time.max()
    steps = max(1, min(int((last - first) * KNOTS_A_YEAR), MOST_KNOTS, len(time) // 30))
    return np.unique(np.linspace(first, last, steps + 1))


def roughness(knots: Floats) -> Floats:
    """A penalty on the levels: the trend pays for changing its slope, and a little for having one."""
    gaps = np.diff(knots)[:, None]
    slopes = np.diff(np.eye(len(knots)), axis=0) / gaps
    bends = np.diff(slopes, axis=0)
    return 3 * bends.T @ bends + slopes.T @ (gaps * slopes) + 1e-6 * np.eye(len(knots))


def fit_trend(time: Floats, controls: Floats, log_price: Floats, near: Ints) -> Trend:
    """A robust hedonic trend, from each sale's differences with the sales `near` it."""
    knots = time_knots(time)
    hats = np.column_stack([np.interp(time, knots, unit) for unit in np.eye(len(knots))])
    rows = np.column_stack([hats, controls, log_price])
    rows -= sum(rows[neighbour] for neighbour in near.T) / near.shape[1]
    penalty = 3 * np.eye(rows.shape[1] - 1)
    penalty[: len(knots), : len(knots)] = roughness(knots)
    weights = np.ones(len(rows))
    for _ in range(3):
        coefficients = ridge((rows.T * weights) @ rows, penalty)
        misses = np.abs(rows[:, -1] - rows[:, :-1] @ coefficients)
        weights = 1 / (1 + (misses / (3 * np.median(misses) + 1e-9)) ** 2)
    return Trend(knots, coefficients[: len(knots)])
