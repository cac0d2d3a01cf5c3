"""Nearest-point search."""

import numpy as np
from scipy.spatial import KDTree

from lotwise.core.arrays import Floats

NUDGE = 1e-7


def point_tree(points: Floats) -> KDTree:
    """Equal points are nudged apart, or every query would scan all the sales at one spot."""
    nudged = points.astype(float)
    nudged[:, -1] += NUDGE * (np.arange(len(points)) * (np.sqrt(5) - 1) / 2 % 1)
    return KDTree(nudged, leafsize=32, balanced_tree=False)
