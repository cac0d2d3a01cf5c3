"""Support vector regression in the primal, by ADMM. With every row as a landmark, the kernel is exact."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map

STEP = 0.25
"""The residual, in the target's standard deviations, up to which one step treats the loss as quadratic."""
RELAXATION = 1.7
BLOCK = 8192


@dataclass(frozen=True)
class KernelMap:
    """Nyström's features: their products are the kernel's, exactly so among the landmarks."""

    kind: str
    gamma: float
    degree: int
    landmarks: Floats

    def similarities(self, x: Floats) -> Floats:
        if self.kind == "linear":
            return x
        products = x @ self.landmarks.T
        if self.kind == "poly":
            base = self.gamma * products + 1
            return np.prod([base] * self.degree, axis=0)
        squares = (x**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        return np.exp(self.gamma * (2 * products - squares))

    def whitening(self) -> Floats:
        if self.kind == "linear":
            return np.eye(self.landmarks.shape[1])
        values, vectors = eigh(self.similarities(self.landmarks))
        kept = values > 1e-10 * values[-1]
        return vectors[:, kept] / np.sqrt(values[kept])


def fit_svr(
    kernel: KernelMap, x: Floats, y: Floats, fold: Ints, costs: Floats, epsilon: float, steps: int
) -> tuple[Floats, Floats]:
    """For each cost: the weights of the similarities with the constant last, and out-of-fold estimates.

    It minimises |w|²/2 + cost Σ max(0, |residual| - epsilon). All fits share each pass over the rows.
    """
    whitening, folds = kernel.whitening(), int(fold.max()) + 1
    parts = blocks(len(y), BLOCK)
    kind = np.float32 if len(y) * len(whitening) > 3e6 else np.float64

    def features(rows: slice) -> Floats:
        mapped = kernel.similarities(x[rows]) @ whitening
        return np.column_stack([mapped, np.ones(len(mapped))]).astype(kind)

    phi = thread_map(features, parts)

    def gram(k: int) -> Floats:
        chosen = (block[fold[rows] == k].astype(float) for block, rows in zip(phi, parts, strict=True))
        return sum(block.T @ block for block in chosen)  # type: ignore[return-value]

    grams = thread_map(gram, range(folds))
    whole = np.sum(grams, axis=0)
    ridge = np.diag(np.r_[np.ones(len(whole) - 1), 0.0])
    problems = [(cost, k) for cost in costs for k in range(folds + 1)]
    factors = thread_map(
        lambda p: cho_factor(whole - (grams[p[1]] if p[1] < folds else 0) + STEP / p[0] * ridge), problems
    )
    counts = (fold[:, None] != np.array([k for _, k in problems])).astype(kind)
    slack, dual = np.zeros((2, len(y), len(problems)), kind)
    target = y.astype(kind)[:, None]
    weights: np.ndarray = np.zeros((len(whole), len(problems)), kind)

    def sweep(step: int, at: int) -> Floats:
        rows = parts[at]
        if step:
            moved = (
                RELAXATION * (target[rows] - phi[at] @ weights) + (1 - RELAXATION) * slack[rows] + dual[rows]
            )
            dual[rows] = np.sign(moved) * np.clip(np.abs(moved) - epsilon, 0, STEP)
            slack[rows] = moved - dual[rows]
        return phi[at].T @ ((target[rows] - slack[rows] + dual[rows]) * counts[rows])

    for step in range(steps):
        right = np.sum(thread_map(partial(sweep, step), range(len(parts))), axis=0, dtype=float)
        before = weights
        weights = np.column_stack(
            [cho_solve(factor, right[:, at], check_finite=False) for at, factor in enumerate(factors)]
        ).astype(kind)
        if np.abs(weights - before).max() < 2e-6:
            break
    estimates = np.concatenate([block @ weights for block in phi]).reshape(len(y), len(costs), folds + 1)
    final = np.asarray(weights, float)[:, folds :: folds + 1]
    return np.vstack([whitening @ final[:-1], final[-1]]).T, estimates[np.arange(len(y)), :, fold].T.astype(
        float
    )
