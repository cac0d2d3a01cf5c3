"""Learning a kriging kernel by Adam on its leave-one-out loss. The cost does not grow with the data."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.numerics.kriging import PARTS, WIDTH, Gradient, Kernel, loss_gradient

BATCH = 256
NEIGHBOURS = 18


@dataclass(frozen=True)
class Lesson:
    points: Floats
    rows: Ints
    """The points to predict."""
    candidates: Ints
    """For each of `rows`, the points that may predict it."""
    tied: int
    """How many leading inputs share one weight, as the axes of a map do."""
    sloped: Flags
    """The inputs that scale and noise may depend on."""
    prior: Kernel


def learn_kernel(
    lesson: Lesson, start: Kernel, residuals: Floats, steps: int, rate: float, random: np.random.Generator
) -> Kernel:
    residuals = residuals.astype(np.float32)
    theta, centre = _flatten(start), _flatten(lesson.prior)
    # Log parameters have priors with a standard deviation of 1, slopes of 0.05.
    is_slope = np.arange(len(theta)) >= len(theta) - 2 * WIDTH
    precision = np.where(is_slope, 400.0, 1.0) / len(lesson.rows)
    pace = np.where(is_slope, 0.1, 1.0)
    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    for step in range(1, steps + 1):
        batch = (
            random.permutation(len(lesson.rows))[:BATCH]
            if len(lesson.rows) <= 4 * BATCH
            else (random.integers(len(lesson.rows), size=BATCH))
        )
        gradient = _gradient(lesson, _unflatten(theta, start.caps), residuals, batch)
        gradient += precision * (theta - centre)
        mean = 0.8 * mean + 0.2 * gradient
        square = 0.95 * square + 0.05 * gradient**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-7)
        theta = theta - rate * min(1, 2 * (1 - step / (steps + 1))) * pace * direction
    return _unflatten(theta, start.caps)


def _gradient(lesson: Lesson, kernel: Kernel, residuals: Floats, batch: Ints) -> Floats:
    def of_block(block: slice) -> Gradient:
        rows, candidates = lesson.rows[batch[block]], lesson.candidates[batch[block]]
        return loss_gradient(kernel, rows, lesson.points, residuals, candidates, NEIGHBOURS)

    gradients = thread_map(of_block, blocks(len(batch), BATCH // 4))
    _, variances, weights, nugget, slopes = (np.sum(parts, axis=0) for parts in zip(*gradients, strict=True))
    weights[:, : lesson.tied] = weights[:, : lesson.tied].sum(axis=1, keepdims=True)
    return np.asarray(
        np.r_[variances, nugget, weights.ravel(), (slopes * lesson.sloped).ravel()] / len(batch)
    )


def _flatten(kernel: Kernel) -> Floats:
    return np.r_[
        np.log(np.r_[kernel.variances, kernel.nugget, kernel.weights.ravel()]), kernel.slopes.ravel()
    ]


def _unflatten(theta: Floats, caps: Floats) -> Kernel:
    positive, slopes = np.exp(theta[: -2 * WIDTH]), theta[-2 * WIDTH :].reshape(2, WIDTH)
    weights = positive[PARTS + 1 :].reshape(PARTS, WIDTH)
    return Kernel(positive[:PARTS], weights, caps, float(positive[PARTS]), slopes)
