"""Weighted regression with a fixed effect for each group, on sparse columns."""

import numpy as np
from scipy import sparse

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map


def indicators(labels: Ints, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), count))


def robust_weights(residuals: Floats) -> Floats:
    """Cauchy's, which halve at about three standard deviations."""
    return 1 / (1 + (residuals / (4.5 * np.median(np.abs(residuals)) + 1e-9)) ** 2)


class Within:
    def __init__(self, group: Ints | None, weights: Floats) -> None:
        self.weights = weights
        self.group = None if group is None else np.unique(group, return_inverse=True)[1]

    def centred(self, values: Floats) -> Floats:
        if self.group is None:
            return values
        return (
            values
            - (np.bincount(self.group, self.weights * values) / np.bincount(self.group, self.weights))[
                self.group
            ]
        )

    def moments(self, columns: sparse.csr_array) -> Floats:
        """The weighted cross-products of the columns, each centred within the groups."""
        moments = _gram(columns * np.sqrt(self.weights)[:, None])
        if self.group is None or not len(self.group):
            return moments
        totals = np.bincount(self.group, self.weights)
        shares = indicators(self.group, len(totals)) * (self.weights / np.sqrt(totals[self.group]))[:, None]
        return moments - _gram(shares.T @ columns)


def _gram(columns: sparse.sparray) -> Floats:
    rows = columns.tocsr()

    def of_block(block: slice) -> Floats:
        dense = rows[block].toarray()
        return dense.T @ dense

    return sum(thread_map(of_block, blocks(rows.shape[0], 16_384)), np.zeros((rows.shape[1],) * 2))
