"""A feed-forward network with ReLU layers, trained by Adam on squared error and stopped early."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.numerics.compiled import compiled


@dataclass(frozen=True)
class Network:
    sizes: Ints
    weights: Floats
    """Each layer's matrix and then its biases, all in one row."""
    losses: Floats
    """For each epoch, the mean squared error in training and in validation."""

    def predict(self, x: Floats) -> Floats:
        at = 0
        for layer, (wide, narrow) in enumerate(pairwise(self.sizes)):
            block = self.weights[at : (at := at + (wide + 1) * narrow)].reshape(wide + 1, narrow)
            x = (np.maximum(x, 0) if layer else x) @ block[:-1] + block[-1]
        return x[:, 0]


def fit_network(
    x: Floats,
    y: Floats,
    validates: Flags,
    layers: tuple[int, ...],
    batch: int,
    epochs: int,
    patience: int,
    rate: float,
    seed: int,
) -> Network:
    """Keeps the weights of the epoch with the least error on the rows that `validates`."""
    random, sizes = np.random.default_rng(seed), np.array([x.shape[1], *layers, 1])
    starts = [
        np.r_[random.uniform(-1, 1, a * b) * np.sqrt(6 / (a + b)), np.zeros(b)] for a, b in pairwise(sizes)
    ]
    weights = np.concatenate(starts).astype(np.float32)
    moments = np.zeros((2, len(weights)), np.float32)
    x, y, rows = np.ascontiguousarray(x, np.float32), y.astype(np.float32), np.flatnonzero(~validates)
    losses: list[tuple[float, float]] = []
    best, best_epoch = weights.copy(), 0
    for epoch in range(epochs):
        loss = _epoch(
            x,
            y,
            random.permutation(rows),
            sizes,
            weights,
            moments,
            batch,
            rate,
            epoch * -(-len(rows) // batch),
        )
        misses = Network(sizes, weights, moments).predict(x[validates]) - y[validates]
        losses.append((loss, float(np.mean(misses**2))))
        if losses[-1][1] <= losses[best_epoch][1]:
            best, best_epoch = weights.copy(), epoch
        elif epoch - best_epoch >= patience:
            break
    return Network(sizes, best, np.array(losses))


@compiled
def gradient(x: Floats, y: Floats, sizes: Ints, weights: Floats, slope: Floats) -> float:
    """The sum of squared errors. `slope` gets the gradient of their mean."""
    outputs, at = [x], 0
    for layer in range(len(sizes) - 1):
        wide, narrow = sizes[layer], sizes[layer + 1]
        out = np.dot(outputs[layer], weights[at : at + wide * narrow].reshape(wide, narrow))
        bias = weights[at + wide * narrow :]
        floor = np.float32(0.0 if layer < len(sizes) - 2 else -np.inf)
        for i in range(len(x)):
            for j in range(narrow):
                out[i, j] = max(out[i, j] + bias[j], floor)
        outputs.append(out)
        at += (wide + 1) * narrow
    delta, loss = outputs[-1], 0.0
    for i in range(len(x)):
        loss += (delta[i, 0] - y[i]) ** 2
        delta[i, 0] = 2 * (delta[i, 0] - y[i]) / len(x)
    for layer in range(len(sizes) - 2, -1, -1):
        wide, narrow, below = sizes[layer], sizes[layer + 1], outputs[layer]
        at -= (wide + 1) * narrow
        np.dot(below.T, delta, slope[at : at + wide * narrow].reshape(wide, narrow))
        bias = slope[at + wide * narrow :]
        for j in range(narrow):
            bias[j] = 0
        for i in range(len(x)):
            for j in range(narrow):
                bias[j] += delta[i, j]
        if layer:
            delta = np.dot(delta, weights[at : at + wide * narrow].reshape(wide, narrow).T)
            for i in range(len(x)):
                for j in range(wide):
                    delta[i, j] *= below[i, j] > 0
    return loss


@compiled
def _epoch(
    x: Floats,
    y: Floats,
    order: Ints,
    sizes: Ints,
    weights: Floats,
    moments: Floats,
    batch: int,
    rate: float,
    step: int,
) -> float:
    slope, mean, square = np.zeros_like(weights), moments[0], moments[1]
    loss = 0.0
    for start in range(0, len(order), batch):
        rows = order[start : start + batch]
        loss += gradient(x[rows], y[rows], sizes, weights, slope)
        step += 1
        stride = np.float32(rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
        for k in range(len(weights)):
            # The tiny terms keep a dead unit's moments from decaying into slow subnormal numbers.
            mean[k] = np.float32(0.9) * mean[k] + np.float32(0.1) * slope[k] + np.float32(1e-25)
            square[k] = (
                np.float32(0.999) * square[k] + np.float32(0.001) * slope[k] * slope[k] + np.float32(1e-25)
            )
            weights[k] -= stride * mean[k] / (np.sqrt(square[k]) + np.float32(1e-7))
    return loss / len(order)
