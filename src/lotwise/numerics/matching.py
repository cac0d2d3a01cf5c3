"""A valuer's rule of thumb: the inverse-distance mean of matching sales within a radius and a period."""

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.compiled import compiled

MANY_MATCHES = 100
NEAREST_KM = 0.01
"""A sale at the same spot counts as this far away."""


@compiled
def matched_means(
    position: Floats,
    group: Ints,
    since: Floats,
    owners: Ints,
    sold_position: Floats,
    sold_east: Floats,
    sold_time: Floats,
    sold_owner: Ints,
    amount: Floats,
    starts: Ints,
    years: float,
    radius: float,
) -> Floats:
    """NaN where nothing matches. Group g's sales are from `starts[g]` on, west to east; -1 is no group."""
    means = np.full(len(position), np.nan)
    amounts, weights = np.empty(len(amount)), np.empty(len(amount))
    for i in range(len(position)):
        if group[i] < 0:
            continue
        first, last, found = starts[group[i]], starts[group[i] + 1], 0
        for sale in range(first + np.searchsorted(sold_east[first:last], position[i, 0] - radius), last):
            if sold_east[sale] > position[i, 0] + radius:
                break
            square = 0.0
            for axis in range(3):
                square += (sold_position[sale, axis] - position[i, axis]) ** 2
            if square <= radius**2 and -1e-9 <= sold_time[sale] - since[i] <= years + 1e-9:
                is_own = False
                for slot in range(owners.shape[1]):
                    is_own |= owners[i, slot] == sold_owner[sale]
                amounts[found], weights[found] = amount[sale], 1 / max(np.sqrt(square), NEAREST_KM)
                found += not is_own
        low, high = -np.inf, np.inf
        if found > MANY_MATCHES:
            lower, upper = _quantile(amounts[:found].copy(), 0.25), _quantile(amounts[:found].copy(), 0.75)
            low, high = lower - 1.5 * (upper - lower), upper + 1.5 * (upper - lower)
        total = weight = 0.0
        for at in range(found):
            if low <= amounts[at] <= high:
                total, weight = total + weights[at] * amounts[at], weight + weights[at]
        if found:
            means[i] = total / weight
    return means


@compiled
def _quantile(values: Floats, share: float) -> float:
    """As NumPy's default, by Hoare's selection. numba's own takes many seconds to compile."""
    place = share * (len(values) - 1)
    k, left, right = int(place), 0, len(values) - 1
    while left < right:
        pivot, i, j = values[k], left, right
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        left, right = i if j < k else left, j if k < i else right
    above = np.inf
    for at in range(k + 1, len(values)):
        above = min(above, values[at])
    return values[k] + (place - k) * (above - values[k])
