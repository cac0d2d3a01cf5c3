"""Letting a property's own earlier sales in, for `--use-own-sales`.

The family never sees them. What it missed at an earlier sale says something about the home that no
column holds, so a share of that miss is carried over. The share is learned from the resales.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.features.homes import Homes
from lotwise.valuation.estimator import Appraised, Estimator

MOST_EARLIER = 3
MOST_PAIRS = 3000
FADING_YEARS = 1.5
PRIOR = np.array([0.4, 0.0, 0.0, 0.0])
PRIOR_PAIRS = 15.0
"""Before any resale is seen, 40% of a miss carries over, with the weight of this many resales."""


@dataclass(frozen=True)
class Carryover:
    coefficients: Floats
    narrowing: float
    """What knowing an earlier sale does to the spread."""

    def applied(self, estimator: Estimator, homes: Homes, owners: Ints, blind: Appraised) -> Appraised:
        rows, terms = _earlier_misses(estimator, homes, owners)
        log_value, spread = blind.log_value.copy(), blind.spread.copy()
        log_value[rows] += (terms * self.coefficients).sum(axis=1)
        spread[rows] *= self.narrowing
        return blind._replace(log_value=log_value, spread=spread)


def fit_carryover(estimator: Estimator) -> Carryover:
    sold = estimator.market.register
    resold = np.flatnonzero(np.bincount(sold.owner)[sold.owner] > 1)
    resold = resold[:: 1 + len(resold) // (2 * MOST_PAIRS)]
    rows, terms = _earlier_misses(estimator, sold.homes[resold], sold.owner[resold, None], resold)
    if not len(rows):
        return Carryover(PRIOR, 1.0)
    later = resold[rows]
    estimates = estimator.estimate(sold.homes[later], sold.owner[later, None])
    miss, spread = np.nan_to_num(sold.log_price[later] - estimates.log_value), estimates.spread
    design, target = terms / spread[:, None], miss / spread
    # A premium for having been resold is held at zero harder than the share is.
    penalty = PRIOR_PAIRS * np.diag([1, 1, 4 / np.median(spread) ** 2, 1 / np.median(spread) ** 2])
    coefficients = PRIOR
    for _ in range(10):  # least absolute deviations, since values aim at the median
        weighted = design.T / np.maximum(np.abs(target - design @ coefficients), 0.5)
        coefficients = np.linalg.solve(weighted @ design + penalty, weighted @ target + penalty @ PRIOR)
    before, after = (np.quantile(np.abs(left), 0.9) for left in (target, target - design @ coefficients))
    trust = len(rows) / (len(rows) + 100)
    return Carryover(coefficients, float(1 + trust * (after / max(before, 1e-9) - 1) * (before > 1e-9)))


def _earlier_misses(
    estimator: Estimator, homes: Homes, owners: Ints, themselves: Ints | None = None
) -> tuple[Ints, Floats]:
    """The rows with earlier sales, and their terms: the miss, a part of it that fades, and the same for 1.

    Without dates, every other sale of the property counts as earlier.
    """
    sold = estimator.market.register
    row, slot = np.nonzero(owners >= 0)
    sales = pl.DataFrame({"owner": sold.owner, "sold": sold.homes.time}).with_row_index("sale")
    pairs = pl.DataFrame({"row": row, "owner": owners[row, slot], "time": homes.time[row]}).join(
        sales, "owner"
    )
    if estimator.market.encoder.roles.date:
        pairs = pairs.filter(pl.col("sold") < pl.col("time"))
    if themselves is not None:
        pairs = pairs.filter(pairs["sale"].to_numpy() != themselves[pairs["row"].to_numpy()])
    pairs = pairs.sort("row", "sold", "sale", descending=[False, True, False])
    pairs = pairs.filter(pl.int_range(pl.len()).over("row") < MOST_EARLIER)
    row, sale = pairs["row"].to_numpy(), pairs["sale"].to_numpy()

    then = estimator.estimate(sold.homes[sale], sold.owner[sale, None])
    miss = np.clip(np.nan_to_num(sold.log_price[sale] - then.log_value), -4 * then.spread, 4 * then.spread)
    fresh = np.exp(-(homes.time[row] - sold.homes.time[sale]) / FADING_YEARS)
    rows, group, counts = np.unique(row, return_inverse=True, return_counts=True)
    terms = [np.bincount(group, term) / counts for term in (miss, miss * fresh, np.ones(len(row)), fresh)]
    return rows, np.column_stack(terms)
