"""Split conformal quantiles."""

import math

import numpy as np

from lotwise.core.arrays import Floats


def conformal_quantile(scores: Floats, level: float) -> float:
    """The bound that a new score stays under with probability `level`; infinite if scores are too few."""
    rank = math.ceil((len(scores) + 1) * level - 1e-9)
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf
