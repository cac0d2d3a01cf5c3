"""A regression with Gaussian-process coefficients, and its marginal likelihood.

    y = x b + sum_j z_j f_j(s) + noise

Both b and the fields f are integrated out. Each block of nearby rows is conditioned on the nearest rows of
the blocks before it (Vecchia's approximation), so the cost is linear in the rows. Few rows are one block,
which is exact.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.numerics.nearest import tiles
from lotwise.numerics.spatial.whitening import whitener

Shape = Literal["rbf", "matern12", "matern32", "matern52"]
EXACT_ROWS = 320
BLOCK = 24
COEFFICIENT_PRECISION = 0.01


class Hyper(NamedTuple):
    """As a vector `theta`, these are logged and laid end to end."""

    noise: float
    amplitudes: Floats
    lengths: Floats

    def by_length(self) -> list[tuple[float, Ints]]:
        """Fields of one length share their correlations."""
        return [(length, np.flatnonzero(self.lengths == length)) for length in np.unique(self.lengths)]

    @classmethod
    def of(cls, theta: Floats) -> "Hyper":
        return cls(float(np.exp(theta[0])), *np.exp(theta[1:]).reshape(2, -1))


@dataclass(frozen=True)
class Rows:
    points: Floats
    x: Floats
    z: Floats
    """What each field multiplies."""
    y: Floats

    def __getitem__(self, rows: Ints) -> "Rows":
        return Rows(self.points[rows], self.x[rows], self.z[rows], self.y[rows])


def squared_distances(one: Floats, other: Floats) -> Floats:
    """Between the rows of two matrices, or of each pair in two stacks of them."""
    return sum((one[..., :, None, k] - other[..., None, :, k]) ** 2 for k in range(one.shape[-1]))  # type: ignore[return-value]


def correlation(shape: Shape, squares: Floats, length: float) -> Floats:
    """Powers are capped, since denormal numbers are slow."""
    if shape == "rbf":
        power = squares * (-0.5 / length**2)
        return np.exp(np.maximum(power, -40, out=power), out=power)
    r = _matern_distance(shape, squares, length)
    return np.exp(-r) * (1 if shape == "matern12" else 1 + r if shape == "matern32" else 1 + r + r * r / 3)


def _elasticity(shape: Shape, squares: Floats, length: float) -> Floats:
    """The derivative of the log of the correlation in the log of the length."""
    if shape == "rbf":
        return squares / length**2
    r = _matern_distance(shape, squares, length)
    return (
        r
        if shape == "matern12"
        else r * r * (1 / (1 + r) if shape == "matern32" else (1 + r) / (3 + r * (3 + r)))
    )


def _matern_distance(shape: Shape, squares: Floats, length: float) -> Floats:
    return np.minimum(np.sqrt(squares * (int(shape[-2]) / length**2)), 40)


def covariance(shape: Shape, hyper: Hyper, squares: Floats, one: Floats, other: Floats) -> Floats:
    """Without the noise. `one` and `other` are the two sides' z."""
    return _blended(
        hyper, (correlation(shape, squares, length) for length, _ in hyper.by_length()), one, other
    )


def _blended(hyper: Hyper, correlations: Iterable[Floats], one: Floats, other: Floats) -> Floats:
    total = None
    for (_, fields), each in zip(hyper.by_length(), correlations, strict=True):
        left, right = (
            one[..., fields] * hyper.amplitudes[fields] ** 2,
            np.ascontiguousarray(other[..., fields].mT),
        )
        part = left @ right if len(fields) > 1 else left * right
        part *= each
        total = part if total is None else np.add(total, part, out=total)
    return np.asarray(total)


class Batch(NamedTuple):
    """Blocks, each after the rows that it is conditioned on. Padding has z = 0 and unit noise."""

    squares: Floats
    z: Floats
    xy: Floats
    is_real: Floats


class Evidence(NamedTuple):
    log_likelihood: float
    gradient: Floats
    coefficients: Floats
    covariance: Floats
    """The posterior of b."""


@dataclass(frozen=True)
class Likelihood:
    shape: Shape
    batches: tuple[Batch, ...]
    given: int
    """How many rows each block is conditioned on."""
    count: int

    def __call__(self, theta: Floats) -> Evidence:
        hyper, given = Hyper.of(theta), self.given

        def whiten(batch: Batch) -> tuple[list[Floats], Floats, Floats, Floats, float]:
            correlations = [correlation(self.shape, batch.squares, length) for length, _ in hyper.by_length()]
            matrix = _blended(hyper, correlations, batch.z, batch.z)
            np.einsum("bii->bi", matrix)[:] += np.where(batch.is_real, hyper.noise**2, 1)
            inverse = whitener(matrix)
            white = inverse @ batch.xy
            own = white[:, given:].reshape(-1, white.shape[2])
            return (
                correlations,
                inverse,
                white,
                own.T @ own,
                np.log(np.einsum("bii->bi", inverse)[:, given:]).sum(),
            )

        correlations, inverses, whites, moments, logs = zip(*thread_map(whiten, self.batches), strict=True)
        total = np.sum(moments, axis=0)
        width = len(total) - 1
        precision = total[:-1, :-1] + COEFFICIENT_PRECISION * np.eye(width)
        spread = np.linalg.inv(precision)
        mean = spread @ total[:-1, -1]
        log_determinant = np.linalg.slogdet(precision / COEFFICIENT_PRECISION)[1] - 2 * sum(logs)
        misfit = total[-1, -1] - mean @ total[:-1, -1]
        # The posterior mean of r r', for the residual r, is xy `second` xy'.
        second = np.outer(np.r_[-mean, 1], np.r_[-mean, 1]) + np.pad(spread, (0, 1))

        def slope(at: int) -> Floats:
            batch, inverse, white = self.batches[at], inverses[at], whites[at]
            inner = white @ (white[:, given:] @ second).mT
            inner[:, :given] *= 2
            np.einsum("bii->bi", inner[:, given:])[:] -= 1
            # Twice the derivative in the covariance, up to a part that symmetry cancels.
            by_cell = (inverse.mT @ inner) @ inverse[:, given:]
            by_field = np.empty((2, len(hyper.lengths)))
            for (length, fields), each in zip(hyper.by_length(), correlations[at], strict=True):
                z = np.ascontiguousarray(batch.z[:, :, fields])
                each *= by_cell
                by_field[0, fields] = (z * (each @ z)).sum(axis=(0, 1))
                each *= _elasticity(self.shape, batch.squares, length)
                by_field[1, fields] = (z * (each @ z)).sum(axis=(0, 1))
            by_noise = hyper.noise**2 * np.einsum("bii,bi->", by_cell, batch.is_real)
            return np.r_[by_noise, (by_field * hyper.amplitudes**2 * [[1], [0.5]]).ravel()]

        gradient = np.sum(thread_map(slope, range(len(self.batches))), axis=0)
        value = -0.5 * (self.count * np.log(2 * np.pi) + log_determinant + misfit)
        return Evidence(float(value), gradient, mean, spread)


def likelihood_of(
    rows: Rows, shape: Shape, neighbours: int | None, seed: int, most_blocks: int = 500
) -> Likelihood:
    """`neighbours` is how many rows each block is conditioned on."""
    count = len(rows.y)
    table: Ints
    if neighbours is None and count <= EXACT_ROWS:
        given, table = 0, np.arange(count)[None]
    else:
        given = neighbours or BLOCK
        table = _conditioned_blocks(rows.points, given, most_blocks, np.random.default_rng(seed))

    def batch(chosen: Ints) -> Batch:
        own, is_real = rows[chosen], (chosen >= 0).astype(float)
        xy = np.concatenate([own.x, own.y[..., None]], axis=2)
        masked = (each * is_real[..., None] for each in (own.z, xy))
        return Batch(squared_distances(own.points, own.points), *masked, is_real)  # type: ignore[call-arg]

    batches = tuple(batch(table[block]) for block in blocks(len(table), 32))
    return Likelihood(shape, batches, given, int((table[:, given:] >= 0).sum()))


def _conditioned_blocks(points: Floats, given: int, most: int, random: np.random.Generator) -> Ints:
    """A row for each block: its neighbours, then itself, padded with -1. A random order mixes all ranges."""
    groups = tiles(points, BLOCK)
    groups = [groups[at] for at in random.permutation(len(groups))]
    order, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
    centres = np.array([points[group].mean(axis=0) for group in groups])
    chosen = np.unique(np.linspace(0, len(groups) - 1, most).round().astype(int))
    table = np.full((len(chosen), given + BLOCK), -1)
    for row, at in zip(table, chosen, strict=True):
        row[given : given + len(groups[at])] = groups[at]
        if at:
            near = np.argsort(squared_distances(centres[[at]], centres[:at])[0])[: 8 + given // 4]
            earlier = np.concatenate([order[starts[other] : starts[other + 1]] for other in near])
            gaps = squared_distances(points[groups[at]], points[earlier]).min(axis=0)
            row[: min(given, len(earlier))] = earlier[np.argsort(gaps, kind="stable")[:given]]
    return table
