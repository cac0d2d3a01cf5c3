"""The size of a family's errors, where it has no model of its own for that."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats

SALES_A_TIER = 150
MOST_TIERS = 6


@dataclass(frozen=True)
class Spread:
    """The mean absolute log error in each tier of value."""

    log_values: Floats
    sizes: Floats

    def __call__(self, log_value: Floats) -> Floats:
        return np.interp(np.nan_to_num(log_value, nan=-np.inf), self.log_values, self.sizes)


def fit_spread(log_value: Floats, log_price: Floats) -> Spread:
    """`log_value` was estimated without each sale's own price."""
    order = np.argsort(log_value, kind="stable")[: np.isfinite(log_value).sum()]
    if not len(order):
        return Spread(np.zeros(1), np.ones(1))
    errors = np.abs(log_price - log_value)
    errors = np.minimum(errors, np.quantile(errors[order], 0.98))
    tiers = np.array_split(order, np.clip(len(order) // SALES_A_TIER, 1, MOST_TIERS))
    sizes = [(errors[tier].sum() + 50 * errors[order].mean()) / (len(tier) + 50) for tier in tiers]
    return Spread(np.array([np.median(log_value[tier]) for tier in tiers]), np.maximum(sizes, 1e-4))
