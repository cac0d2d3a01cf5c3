"""Price indices by period: hedonic, and weighted repeat sales.

Each method is a weighted regression on the periods. A random-walk prior, whose size the data sets, bridges
periods without sales and shrinks a thin segment's path towards the whole market's.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.within import Within, indicators, robust_weights

STEPS = np.geomspace(0.002, 0.25, 8)
DRIFTS = (0.003, 0.01, 0.03, 0.1)
"""The deviations that a year of the random walk, and of a steady drift, may have."""
MARKET_DRIFT = 0.5
SEGMENTS_FOR_PRIOR = 40
CONTROL_RIDGE = 0.1
ROUNDS = 4
SALES_TO_REWEIGH = 100


class Evidence(NamedTuple):
    """Normal equations for the log levels of all periods but the first, in units of precision."""

    information: Floats
    score: Floats


class Path(NamedTuple):
    levels: Floats
    deviations: Floats
    """In logs, against the first period."""


class Regression(NamedTuple):
    """What is left for a segment's own path to explain."""

    design: sparse.csr_array
    residuals: Floats
    precisions: Floats
    group: Ints | None
    variances: Floats

    def refined(self, rows: Ints, prior: Floats) -> tuple[Floats, Floats]:
        """A segment's own path. Its sales are weighed again, since what is odd depends on the path."""
        group = None if self.group is None else self.group[rows]
        own = Regression(
            self.design[rows], self.residuals[rows], self.precisions[rows], group, self.variances[rows]
        )
        for _ in range(ROUNDS if len(rows) >= SALES_TO_REWEIGH else 1):
            levels, doubt = _posterior(own.evidence(np.arange(len(rows))), prior)
            left = Within(group, own.precisions).centred(own.residuals - own.design @ levels)
            own = (
                own._replace(precisions=robust_weights(left / np.sqrt(own.variances)) / own.variances)
                if len(rows)
                else own
            )
        return levels, doubt

    def evidence(self, rows: Ints) -> Evidence:
        columns = sparse.hstack([self.design[rows], self.residuals[rows, None]], "csr")
        moments = Within(None if self.group is None else self.group[rows], self.precisions[rows]).moments(
            columns
        )
        return Evidence(moments[:-1, :-1], moments[:-1, -1])


def hedonic(
    period: Ints, count: int, controls: sparse.csr_array, log_price: Floats, group: Ints
) -> tuple[Evidence, Regression]:
    """Time dummies, with the controls and a fixed effect for each group. Odd prices count for less."""
    dummies, free = indicators(period, count)[:, 1:], count - 1
    columns = sparse.hstack([dummies, controls, log_price[:, None]], "csr")
    ridge = np.diag(np.r_[np.full(free, 1e-8), np.full(controls.shape[1], CONTROL_RIDGE)])
    weights: Floats = np.ones(len(period))
    for _ in range(ROUNDS):
        within = Within(group, weights)
        moments = within.moments(columns)
        coefficients = np.linalg.solve(moments[:-1, :-1] + ridge, moments[:-1, -1])
        residuals = within.centred(columns @ np.r_[-coefficients, 1])
        weights = robust_weights(residuals)
    spare = max(len(period) - len(np.unique(group)) - len(ridge), len(period) / 10)
    variance = max(float((within.weights * residuals**2).sum() / spare), 1e-10)
    rest = np.r_[:free, len(ridge)]
    explained = moments[rest, free:-1] @ np.linalg.solve(
        (moments[:-1, :-1] + ridge)[free:, free:], moments[free:-1, rest]
    )
    net = (moments[np.ix_(rest, rest)] - explained) / variance
    partial = residuals + dummies @ coefficients[:free]
    return Evidence(net[:-1, :-1], net[:-1, -1]), Regression(
        dummies, partial, within.weights / variance, group, np.full(len(period), variance)
    )


def repeat_sales(first: Ints, second: Ints, count: int, log_change: Floats) -> tuple[Evidence, Regression]:
    """Case and Shiller's weights: a pair's variance grows with its gap. Odd pairs count for less."""
    design = (indicators(second, count) - indicators(first, count))[:, 1:]
    gaps, every = np.column_stack([np.ones(len(first)), second - first]), np.arange(len(first))
    regression = Regression(design, log_change, np.ones(len(first)), None, np.ones(len(first)))
    for _ in range(ROUNDS):
        information, score = regression.evidence(every)
        residuals = log_change - design @ np.linalg.lstsq(information, score)[0]
        # A fit with as many periods as pairs leaves no residual, which must not read as certainty.
        squares = residuals**2 * len(first) / max(len(first) - np.linalg.matrix_rank(information), 1)
        squares = np.minimum(squares, np.quantile(squares, 0.98))
        variance = np.maximum(gaps @ np.linalg.lstsq(gaps, squares)[0], max(squares.mean() / 4, 1e-4))
        regression = regression._replace(
            precisions=robust_weights(residuals / np.sqrt(variance)) / variance, variances=variance
        )
    return regression.evidence(every), regression


def paths(whole: Evidence, regression: Regression, years: Floats, segments: list[Ints]) -> list[Path]:
    """The whole market's, then each segment's. `years` run from the first period to each later one."""
    prior = _likeliest([whole], years, (MARKET_DRIFT,))
    levels, variances = _posterior(whole, prior)
    found = [(levels, variances)]
    if segments:
        left = regression._replace(residuals=regression.residuals - regression.design @ levels)
        largest = sorted(segments, key=len)[-SEGMENTS_FOR_PRIOR:]
        prior = _likeliest([left.evidence(rows) for rows in largest], years, DRIFTS)
        for rows in segments:
            own, doubt = left.refined(rows, prior)
            found.append((levels + own, variances + doubt))
    return [Path(np.r_[0, mean], np.sqrt(np.r_[0, variance])) for mean, variance in found]


def _posterior(evidence: Evidence, prior: Floats) -> tuple[Floats, Floats]:
    covariance = np.linalg.inv(evidence.information + prior)
    return covariance @ evidence.score, np.diag(covariance)


def _likeliest(evidence: list[Evidence], years: Floats, drifts: tuple[float, ...]) -> Floats:
    """The prior's precision, by marginal likelihood."""

    def likelihood(prior: Floats) -> float:
        return (
            sum(
                score @ np.linalg.solve(information + prior, score)
                - np.linalg.slogdet(information + prior)[1]
                for information, score in evidence
            )
            + len(evidence) * np.linalg.slogdet(prior)[1]
        )

    walk, line = np.minimum.outer(years, years), np.outer(years, years)
    return max(
        (np.linalg.inv(step**2 * walk + drift**2 * line) for step, drift in product(STEPS, drifts)),
        key=likelihood,
    )
