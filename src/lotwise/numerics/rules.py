"""Rules with linear models, in committees: Quinlan's M5 and Cubist, from their published descriptions."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.binning import binned
from lotwise.numerics.cart import grow
from lotwise.numerics.compiled import compiled
from lotwise.numerics.model_tree import leaf_models

BINS = 1024
EXTRAPOLATION = 0.1


@dataclass(frozen=True)
class Rules:
    """A rule covers a row if lower < x <= upper in every column. Members are in order."""

    member: Ints
    lower: Floats
    upper: Floats
    coefficients: Floats
    """The constant comes last."""
    bounds: Floats
    """Of each rule's output."""
    cases: Ints
    default: float
    """The estimate where no rule covers a row. A member without a rule for it has no say."""

    def predict(self, x: Floats) -> Floats:
        columns = np.ascontiguousarray(x.T, np.float32)
        starts = np.flatnonzero(np.diff(self.member, prepend=-1, append=-1))
        estimate, voters = np.zeros((2, len(x)))
        for first, last in pairwise(starts):
            total, count = _covered(
                columns,
                np.ascontiguousarray(x),
                *(part[first:last] for part in (self.lower, self.upper, self.coefficients, self.bounds)),
            )
            estimate += total / np.maximum(count, 1)
            voters += count > 0
        return np.where(voters > 0, estimate / np.maximum(voters, 1), self.default)


def fit_rules(x: Floats, y: Floats, committees: int, most_rules: int) -> Rules:
    """Each member aims at the truth plus the last member's miss. Columns should be of about unit scale.

    Splits go where the members so far fail, or at first one linear model. The leaves fit the rest.
    """
    x = np.ascontiguousarray(x)
    bins, cuts = binned(x, BINS)
    columns = np.ascontiguousarray(x.T, np.float32)
    members, target, agreed = [], y, np.zeros(len(y))
    wide = np.column_stack([x, np.ones(len(y))])
    linear = wide @ np.linalg.lstsq(wide.T @ wide, y @ wide)[0]
    for member in range(committees):
        explained = agreed / member if member else linear
        grown = grow(
            bins,
            cuts,
            target - explained,
            np.ones(len(y)),
            max(8, len(y) // (7 * most_rules)),
            len(bins),
            member,
        )
        lower, upper, coefficients, ranges = leaf_models(grown, x, target, most_rules)
        bounds = ranges + EXTRAPOLATION * np.diff(ranges, axis=1) * [-1, 1]
        total, count = _covered(columns, x, lower, upper, coefficients, bounds)
        cases = _simplify(columns, x, target, lower, upper, coefficients, bounds, total, count)
        kept = cases > 0
        parts: tuple[np.ndarray, ...] = (
            np.full(len(cases), member),
            lower,
            upper,
            coefficients,
            bounds,
            cases,
        )
        members.append([part[kept] for part in parts])
        agreed += total / count
        target = 2 * y - total / count
    numbers, lower, upper, coefficients, bounds, cases = (
        np.concatenate(parts) for parts in zip(*members, strict=True)
    )
    return Rules(numbers, lower, upper, coefficients, bounds, cases, float(y.mean()))


@compiled
def _failures(columns: Floats, lower: Floats, upper: Floats, failures: Ints) -> None:
    """How many of a rule's conditions each row fails."""
    for i in range(len(failures)):
        failures[i] = 0
    for j in range(len(columns)):
        low, high, column = lower[j], upper[j], columns[j]
        if low > -np.inf or high < np.inf:
            for i in range(len(failures)):
                failures[i] += (column[i] <= low) | (column[i] > high)


@compiled
def _output(row: Floats, coefficients: Floats, bounds: Floats) -> float:
    value = coefficients[-1]
    for j in range(len(row)):
        value += coefficients[j] * row[j]
    return min(max(value, bounds[0]), bounds[1])


@compiled
def _covered(
    columns: Floats, x: Floats, lower: Floats, upper: Floats, coefficients: Floats, bounds: Floats
) -> tuple[Floats, Floats]:
    """For each row, the sum of the outputs of the rules that cover it, and their count."""
    total, count, failures = np.zeros(len(x)), np.zeros(len(x)), np.zeros(len(x), np.uint8)
    for rule in range(len(lower)):
        _failures(columns, lower[rule], upper[rule], failures)
        for i in range(len(x)):
            if not failures[i]:
                total[i] += _output(x[i], coefficients[rule], bounds[rule])
                count[i] += 1
    return total, count


@compiled
def _simplify(
    columns: Floats,
    x: Floats,
    y: Floats,
    lower: Floats,
    upper: Floats,
    coefficients: Floats,
    bounds: Floats,
    total: Floats,
    count: Floats,
) -> Ints:
    """Delete conditions, then rules, while the adjusted error does not rise. Returns each rule's cases.

    With many rows, one parameter less lowers the adjusted sum of errors by twice the mean error.
    """
    n, p = x.shape
    allowance = 0.0
    for i in range(n):
        allowance += 2 * abs(y[i] - total[i] / max(count[i], 1.0)) / n
    failures, cases = np.zeros(n, np.uint8), np.zeros(len(lower), np.int64)
    rises, broken = np.zeros(2 * p), np.zeros(n, np.int64)
    for rule in range(len(lower)):
        low, high = lower[rule], upper[rule]
        while True:
            _failures(columns, low, high, failures)
            for j in range(p):
                rises[2 * j] = 0.0 if low[j] > -np.inf else np.inf
                rises[2 * j + 1] = 0.0 if high[j] < np.inf else np.inf
            for i in range(n):
                if failures[i] == 1:
                    j = 0
                    while low[j] < np.float32(x[i, j]) <= high[j]:
                        j += 1
                    broken[i] = 2 * j + (columns[j, i] > high[j])
                    joined = (total[i] + _output(x[i], coefficients[rule], bounds[rule])) / (count[i] + 1)
                    rises[broken[i]] += abs(y[i] - joined) - abs(y[i] - total[i] / max(count[i], 1.0))
            best = np.argmin(rises)
            if rises[best] > allowance:
                break
            for i in range(n):
                if failures[i] == 1 and broken[i] == best:
                    total[i] += _output(x[i], coefficients[rule], bounds[rule])
                    count[i] += 1
            if best % 2:
                high[best // 2] = np.inf
            else:
                low[best // 2] = -np.inf
    for rule in range(len(lower)):
        _failures(columns, lower[rule], upper[rule], failures)
        rise = 0.0
        for i in range(n):
            if not failures[i]:
                cases[rule] += 1
                others = total[i] - _output(x[i], coefficients[rule], bounds[rule])
                rise += (
                    abs(y[i] - others / (count[i] - 1)) - abs(y[i] - total[i] / count[i])
                    if count[i] > 1
                    else np.inf
                )
        if rise <= allowance:
            cases[rule] = 0
            for i in range(n):
                if not failures[i]:
                    total[i] -= _output(x[i], coefficients[rule], bounds[rule])
                    count[i] -= 1
    return cases
