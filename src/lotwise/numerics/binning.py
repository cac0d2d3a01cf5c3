"""Columns as small whole numbers, which trees and splines can tally instead of sorting."""

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.compiled import compiled


def binned(x: Floats, most: int, sampled: int = 10**9) -> tuple[Ints, Floats]:
    """Each column's bins, as rows, and its cuts. A value is in bin b or lower if it is at most cut b.

    The cuts are set from about `sampled` rows.
    """
    cuts = np.full((x.shape[1], most - 1), np.inf, np.float32)
    bins = np.empty(x.shape[::-1], np.uint16)
    for at, column in enumerate(np.ascontiguousarray(x.T, np.float32)):
        sample = column[:: 1 + len(column) // sampled]
        values, counts = np.unique(sample, return_counts=True)
        below = np.arange(len(values) - 1)
        if len(values) > most:
            shares = np.arange(1, most) / most * len(sample)
            below = np.unique(np.searchsorted(np.cumsum(counts), shares).clip(0, len(values) - 2))
        cuts[at, : len(below)] = values[below] + (values[below + 1] - values[below]) / 2
        _place(column, cuts[at, : len(below)], bins[at])
    return bins, cuts


@compiled
def _place(column: Floats, cuts: Floats, bins: Ints) -> None:
    """Counting has no branches, and so beats a binary search at these sizes."""
    for start in range(0, len(column), 512):
        values, counts = column[start : start + 512], bins[start : start + 512]
        counts[:] = 0
        for cut in cuts:
            for row in range(len(values)):
                counts[row] += np.uint16(values[row] > cut)
