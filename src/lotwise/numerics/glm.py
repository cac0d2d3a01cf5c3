"""Least squares and the quasi-Poisson GLM, with standard errors."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import xlogy

from lotwise.core.arrays import Flags, Floats

ALIASED = 1e-10
MOST_STEPS = 50
LARGEST_LOG = 60.0


class Regression(NamedTuple):
    """A column that repeats earlier ones is not `estimable`, and has zeros."""

    coefficients: Floats
    covariance: Floats
    estimable: Flags
    dispersion: float


def least_squares(x: sparse.csr_array, y: Floats) -> Regression:
    gram = _gram(x, np.ones(len(y)))
    estimable = independent_columns(gram)
    beta = _solved(gram, x.T @ y, estimable)
    beta += _solved(gram, x.T @ (y - x @ beta), estimable)  # recovers the digits that squaring x lost
    return _regression(beta, gram, estimable, (y - x @ beta) ** 2)


def quasi_poisson(x: sparse.csr_array, y: Floats) -> Regression:
    """The mean is exp(x beta), and the variance is in proportion to it. `y` is positive."""
    mu, deviance, beta = (y + y.mean()) / 2, np.inf, np.zeros(x.shape[1])
    gram = _gram(x, mu)
    estimable = independent_columns(gram)
    for _ in range(MOST_STEPS):
        step = _solved(gram, x.T @ (mu * np.log(mu) + y - mu), estimable) - beta
        for _ in range(30):
            mu = np.exp(np.clip(x @ (beta + step), -LARGEST_LOG, LARGEST_LOG))
            new = 2 * float(np.sum(xlogy(y, y / mu) - y + mu))
            if new <= deviance * (1 + 1e-12):
                break
            step /= 2
        beta, gram, has_settled, deviance = beta + step, _gram(x, mu), abs(deviance - new) <= 1e-10 * new, new
        if has_settled:
            break
    return _regression(beta, gram, estimable, (y - mu) ** 2 / mu)


def independent_columns(gram: Floats) -> Flags:
    """A Cholesky factorisation that passes over each column which the earlier ones explain."""
    factor = np.zeros(gram.shape)
    for at in range(len(gram)):
        rest = gram[at:, at] - factor[at:, :at] @ factor[at, :at]
        if rest[0] > ALIASED * gram[at, at]:
            factor[at:, at] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def _gram(x: sparse.csr_array, weights: Floats) -> Floats:
    rooted = x.multiply(np.sqrt(weights)[:, None]).tocsr()
    if x.nnz < 0.15 * x.shape[0] * x.shape[1]:
        return (rooted.T @ rooted).toarray()
    dense = (rooted[start : start + 20_000].toarray() for start in range(0, x.shape[0], 20_000))
    return np.sum([block.T @ block for block in dense], axis=0)


def _solved(gram: Floats, right: Floats, estimable: Flags) -> Floats:
    solution = np.zeros(right.shape)
    solution[estimable] = cho_solve(cho_factor(gram[np.ix_(estimable, estimable)]), right[estimable])
    return solution


def _regression(beta: Floats, gram: Floats, estimable: Flags, pearson_squares: Floats) -> Regression:
    dispersion = float(pearson_squares.sum() / max(1, len(pearson_squares) - estimable.sum()))
    return Regression(beta, dispersion * _solved(gram, np.eye(len(gram)), estimable), estimable, dispersion)
