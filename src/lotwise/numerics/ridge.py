"""Ridge regression, fitted once for all rows and once without each fold."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import thread_map


def fold_moments(design: Floats, target: Floats, weights: Floats, fold: Ints, folds: int) -> Floats:
    """For each fold, the weighted cross-products of the design with the target as its last column."""

    def moments(k: int) -> Floats:
        rows = fold == k
        block = np.column_stack([design[rows], target[rows]]) * np.sqrt(weights[rows], dtype=float)[:, None]
        return block.T @ block

    return np.array(thread_map(moments, range(folds)))


def ridge(moments: Floats, penalty: Floats) -> Floats:
    factor = cho_factor(moments[:-1, :-1] + penalty, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, moments[:-1, -1], check_finite=False)


def ridge_without_each(moments: Floats, penalty: Floats) -> Floats:
    """One row of coefficients for each fold left out."""
    total = moments.sum(axis=0)
    return np.array(thread_map(lambda k: ridge(total - moments[k], penalty), range(len(moments))))


def held_out_loss(moments: Floats, penalty: Floats) -> float:
    """The weighted squared error of each fold under the fit that left it out."""
    vectors = np.column_stack([ridge_without_each(moments, penalty), -np.ones(len(moments))])
    return float(sum(vector @ fold @ vector for vector, fold in zip(vectors, moments, strict=True)))
