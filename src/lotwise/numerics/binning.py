"""Columns as small whole numbers, which trees and splines can tally instead of sorting."""

import numpy as np

from lotwise.core.arrays import Floats, Ints


def binned(x: Floats, most: int) -> tuple[Ints, Floats]:
    """Each column's bins, as rows, and its cuts. A value is in bin b or lower if it is at most cut b."""
    cuts = np.full((x.shape[1], most - 1), np.inf, np.float32)
    bins = np.empty(x.shape[::-1], np.uint16)
    for at, column in enumerate(x.T.astype(np.float32)):
        values, counts = np.unique(column, return_counts=True)
        below = np.arange(len(values) - 1)
        if len(values) > most:
            shares = np.arange(1, most) / most * len(column)
            below = np.unique(np.searchsorted(np.cumsum(counts), shares).clip(0, len(values) - 2))
        cuts[at, : len(below)] = values[below] + (values[below + 1] - values[below]) / 2
        bins[at] = np.searchsorted(cuts[at, : len(below)], column)
    return bins, cuts
