"""Support vector regression, with a linear, polynomial or radial kernel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats
from lotwise.models.tabular.design import Scaler, fit_scaler
from lotwise.models.tabular.family import Examples, Learned, Tabular, rmse, saved_with, tuning
from lotwise.numerics.svr import KernelMap, fit_svr

EXACT_ROWS = {"fast": 400, "standard": 1200, "best": 3000}
"""Up to this many sales, each is a landmark. Past it, this many are, as far as MOST_CELLS allows."""
MOST_CELLS = 120_000_000
COSTS = np.array([0.1, 1.0, 10.0])
EPSILON = 0.05
"""Both are in standard deviations of the target."""


@dataclass(frozen=True)
class KernelModel:
    scaler: Scaler
    kernel: KernelMap
    weights: Floats
    constant: float

    def predict(self, x: Floats) -> Floats:
        return self.kernel.similarities(self.scaler(x)) @ self.weights + self.constant


class LinearSvr(Tabular):
    saved_types = saved_with(KernelModel)
    tail: ClassVar[float | None] = None

    c: float | None = Field(None, gt=0)
    """The cost of an error. Tuned by default."""
    epsilon: float | None = Field(None, ge=0)
    """Errors up to this size, in the target's unit, cost nothing."""

    def kernel(self, z: Floats, examples: Examples) -> KernelMap:
        return KernelMap("linear", 1.0, 1, z[:0])

    def learn(self, examples: Examples) -> Learned:
        scaler, y = fit_scaler(examples.x, self.tail, examples.design.is_indicator), examples.y
        z, centre, scale = scaler(examples.x), float(np.median(y)), float(y.std()) or 1.0
        kernel = self.kernel(z, examples)
        costs = np.array([self.c / scale]) if self.c else COSTS
        epsilon = EPSILON if self.epsilon is None else self.epsilon / scale
        steps = int(
            np.clip(2e9 / (len(y) * (max(len(kernel.landmarks), z.shape[1]) + 50) * len(costs)), 40, 400)
        )
        weights, held_out = fit_svr(kernel, z, (y - centre) / scale, examples.folds(), costs, epsilon, steps)
        held_out = centre + scale * held_out
        errors = [rmse(estimates, y) for estimates in held_out]
        best = int(np.argmin(errors))
        model = KernelModel(
            scaler, kernel, scale * weights[best, :-1], float(centre + scale * weights[best, -1])
        )
        grid = {"c": (costs * scale).tolist(), "landmarks": [len(kernel.landmarks)] * len(costs)}
        return Learned(model, held_out[best], tuning(grid, errors))


class RadialSvr(LinearSvr):
    tail = 0.005

    gamma: float | None = Field(None, gt=0)
    """By default, one over the number of columns."""
    landmarks: int | None = Field(None, ge=10, le=10_000)

    def kernel(self, z: Floats, examples: Examples) -> KernelMap:
        count = self.landmarks or max(200, min(EXACT_ROWS[examples.training.effort], MOST_CELLS // len(z)))
        chosen = np.sort(np.argsort(examples.group, kind="stable")[:count])
        return KernelMap("rbf", self.gamma or 1 / z.shape[1], 1, z[chosen])


class PolynomialSvr(RadialSvr):
    degree: int = Field(3, ge=1, le=6)

    def kernel(self, z: Floats, examples: Examples) -> KernelMap:
        radial = super().kernel(z, examples)
        return KernelMap("poly", self.gamma or radial.gamma / self.degree, self.degree, radial.landmarks)
