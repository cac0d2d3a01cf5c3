"""The sales-comparison grid: each property's comparables, their weights and their adjusted prices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lotwise.core.arrays import Floats, Ints
from lotwise.models.comparables.inputs import Described
from lotwise.models.comparables.market import Basis
from lotwise.models.comparables.similarity import Search, Space
from lotwise.numerics.kriging import Kernel, Kriged, krige


class Compared(NamedTuple):
    points: Floats
    fold: Ints
    """Which market model applies: the one that left this property out, or else the last."""
    market: Floats
    candidates: Ints
    kriged: Kriged


@dataclass(frozen=True)
class Grid:
    """Per-sale arrays end in a zero, which is what a candidate of -1 picks."""

    basis: Basis
    coefficients: Floats
    space: Space
    search: Search
    kernel: Kernel
    neighbours: int
    fold: Ints
    """Of each owner; the last entry is for a property that never sold."""
    log_price: Floats
    residuals: Floats
    """Log price less each market model, with odd sales pulled in."""

    def worth(self, design: sparse.csr_array) -> Floats:
        return design @ self.space.coefficients

    def markets(self, design: sparse.csr_array) -> Floats:
        """A column for each market model."""
        return design @ self.coefficients.T

    def compare(self, homes: Described, owners: Ints, candidates: Ints | None = None) -> Compared:
        design = self.basis.design(homes)
        points = self.space.points(homes, self.worth(design))
        fold = self.fold[owners[:, 0]]
        market = self.markets(design)[np.arange(len(fold)), fold]
        if candidates is None:
            candidates = self.search.candidates(points, owners)
        kriged = krige(self.kernel, points, self.search.points, candidates, self.neighbours)
        return Compared(points, fold, market, candidates, kriged)

    def estimate(self, compared: Compared) -> Floats:
        residuals = self.residuals[compared.fold[:, None], compared.kriged.neighbours]
        return compared.market + (compared.kriged.weights * residuals).sum(axis=1)
