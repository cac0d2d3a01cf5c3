"""Finding and grouping points that lie close together."""

import numpy as np
from scipy.spatial import KDTree

from lotwise.core.arrays import Floats, Ints

NUDGE = 1e-7


def point_tree(points: Floats) -> KDTree:
    """Equal points are nudged apart, or every query would scan all the sales at one spot."""
    nudged = points.astype(float)
    nudged[:, -1] += NUDGE * (np.arange(len(points)) * (np.sqrt(5) - 1) / 2 % 1)
    return KDTree(nudged, leafsize=32, balanced_tree=False)


def tiles(points: Floats, most: int) -> list[Ints]:
    """The rows in compact groups of nearly equal size, up to `most`. Neighbours in the list lie close."""

    def cut(rows: Ints, parts: int) -> list[Ints]:
        if parts <= 1:
            return [rows]
        own, half = points[rows], parts // 2
        rows = rows[np.argsort(own[:, own.var(axis=0).argmax()], kind="stable")]
        middle = len(rows) * half // parts
        return cut(rows[:middle], half) + cut(rows[middle:], parts - half)

    return cut(np.arange(len(points)), -(-len(points) // most)) if len(points) else []


def tile_of_each(points: Floats, most: int) -> Ints:
    labels = np.zeros(len(points), np.int32)
    for at, rows in enumerate(tiles(points, most)):
        labels[rows] = at
    return labels
