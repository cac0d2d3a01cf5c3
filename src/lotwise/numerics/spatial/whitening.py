"""The inverse of a covariance's lower Cholesky factor."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from lotwise.core.arrays import Floats
from lotwise.numerics.compiled import compiled

LARGEST_FOR_LOOPS = 100
"""Under this, LAPACK's set-up and its hold on the GIL cost more than its speed saves."""


def whitener(matrices: Floats) -> Floats:
    """Of each matrix in a stack, which it overwrites. NaN for one that is not positive definite."""
    if matrices.shape[-1] <= LARGEST_FOR_LOOPS:
        return _eliminate(matrices)
    for matrix in matrices:
        if dpotrf(matrix.T, overwrite_a=True)[1] or dtrtri(matrix.T, overwrite_c=True)[1]:
            matrix[:] = np.nan
    return matrices


@compiled
def _eliminate(matrices: Floats) -> Floats:
    """The row operations that turn [A, I] into [U, inverse of U']."""
    count, size, _ = matrices.shape
    rows = np.zeros((size, 2 * size + 16))
    for at in range(count):
        for i in range(size):
            # Only columns i to size + i matter, which is a fixed number of whole vectors.
            first, width = np.uint64(i), np.uint64((size + 8) // 8 * 8)
            row = rows[i]
            row[size:] = 0
            for j in range(np.uint64(size)):
                row[j] = matrices[at, i, j]
            row[size + i] = 1
            for k in range(0, i - 3, 4):
                a, b, c, d = rows[k, i], rows[k + 1, i], rows[k + 2, i], rows[k + 3, i]
                one, two, three, four = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
                for j in range(first, first + width):
                    row[j] -= a * one[j] + b * two[j] + c * three[j] + d * four[j]
            for k in range(i // 4 * 4, i):
                a, one = rows[k, i], rows[k]
                for j in range(first, first + width):
                    row[j] -= a * one[j]
            scale = 1 / np.sqrt(row[i])
            for j in range(first, first + width):
                row[j] *= scale
            for j in range(np.uint64(size)):
                matrices[at, i, j] = row[np.uint64(size) + j]
    return matrices
