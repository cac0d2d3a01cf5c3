"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def log_or_nan(values: Floats) -> Floats:
    """NaN, and no warning, for zero or less."""
    return np.log(np.where(values > 0, values, np.nan))
