"""Nearest-neighbour kriging, and the gradient of its leave-one-out loss.

    k(a, b) = scale(a) scale(b) sum_c variance_c exp(-sqrt(sum_p weight_cp min((a_p - b_p)^2, cap_p)))

A cap of 1 on whole-number codes turns an input into "same or different". Each point also has
noise of its own. The logs of scale and noise are linear in the inputs.

Inputs are float32 rows of exactly WIDTH numbers, and there are exactly four parts: with both
fixed, the inner loops compile to straight vector code.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.compiled import compiled

WIDTH = 32
PARTS = 4
DEGREES_OF_FREEDOM = 6.0
f32 = np.float32


@dataclass(frozen=True)
class Kernel:
    variances: Floats
    weights: Floats
    caps: Floats
    nugget: float
    slopes: Floats
    """Two rows: how log scale and log noise change with each input."""

    def arguments(self) -> tuple[Floats, Floats, Floats, np.float32, Floats]:
        variances, weights, caps, slopes = (
            np.ascontiguousarray(array, f32)
            for array in (self.variances, self.weights, self.caps, self.slopes)
        )
        return variances, weights, caps, f32(self.nugget), slopes


class Kriged(NamedTuple):
    neighbours: Ints
    """Most similar first; -1, with weight 0, where there are too few."""
    weights: Floats
    variance: Floats


class Gradient(NamedTuple):
    """Sums over subjects. Taken in the logs of the parameters, except for the slopes."""

    loss: float
    variances: Floats
    weights: Floats
    nugget: float
    slopes: Floats


def krige(kernel: Kernel, subjects: Floats, points: Floats, candidates: Ints, count: int) -> Kriged:
    """Weigh each subject's `count` most similar candidates. Candidates of -1 are skipped."""
    size = len(subjects)
    kriged = Kriged(np.full((size, count), -1, np.int32), np.zeros((size, count), f32), np.empty(size, f32))
    nothing = np.empty(0, f32)
    _solve_all(subjects, points, candidates, *kernel.arguments(), *kriged, nothing, nothing, np.empty(0))
    return kriged


def loss_gradient(
    kernel: Kernel, rows: Ints, points: Floats, residuals: Floats, candidates: Ints, count: int
) -> Gradient:
    """The Student-t loss of predicting `residuals[rows]` from their candidates."""
    size = len(rows)
    scratch = np.empty((size, count), np.int32), np.empty((size, count), f32), np.empty(size, f32)
    sums = np.zeros(2 + PARTS + (PARTS + 2) * WIDTH)
    known = residuals.astype(f32, copy=False)
    _solve_all(points[rows], points, candidates, *kernel.arguments(), *scratch, known[rows], known, sums)
    by_input = sums[2 + PARTS :].reshape(PARTS + 2, WIDTH)
    return Gradient(
        sums[0], sums[2 : 2 + PARTS], by_input[:PARTS] * kernel.weights, sums[1], by_input[PARTS:]
    )


@compiled
def _distances(
    table: Floats, one: int, others: int, weights: Floats, caps: Floats, out: Floats, at: int
) -> None:
    """Each part's squared distance from row `one` to the first `others` rows."""
    for other in range(others):
        q0 = q1 = q2 = q3 = f32(0)
        for p in range(WIDTH):
            gap = table[one, p] - table[other, p]
            square = gap * gap
            square = square if square < caps[p] else caps[p]
            q0 += weights[0, p] * square
            q1 += weights[1, p] * square
            q2 += weights[2, p] * square
            q3 += weights[3, p] * square
        out[0, at + other], out[1, at + other], out[2, at + other], out[3, at + other] = q0, q1, q2, q3


@compiled
def _decay(squares: Floats, count: int, variances: Floats, parts: Floats, total: Floats) -> None:
    """variance * exp(-sqrt(square)), by a polynomial, since the library's exp is not vectorised."""
    for j in range(count):
        total[j] = 0
    for c in range(PARTS):
        variance = variances[c]
        for j in range(count):
            power = np.sqrt(squares[c, j]) * f32(1.442695041)
            power = power if power < f32(40) else f32(40)  # keeps products clear of slow denormals
            whole = np.int32(power + f32(0.5))
            x = (f32(whole) - power) * f32(0.693147181)
            tail = f32(1 / 6) + x * (f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720)))
            series = f32(1) + x * (f32(1) + x * (f32(0.5) + x * tail))
            parts[c, j] = variance * series * np.int32((127 - whole) << 23).view(f32)
            total[j] += parts[c, j]


@compiled
def _cholesky(matrix: Floats, count: int, floor: np.float32) -> None:
    """Factor the first `count` rows in place, as U'U with U upper and 1 / U[i, i] on the diagonal.

    The two columns after them are right-hand sides, and come out solved against U'.
    """
    end = np.uint64(count + 2)
    for i in range(count):
        start = np.uint64(i // 8 * 8)  # whole vectors; what lands left of the diagonal is never read
        stop = (end + np.uint64(7)) // np.uint64(8) * np.uint64(8)
        for k in range(0, i - 3, 4):
            a, b, c, d = matrix[k, i], matrix[k + 1, i], matrix[k + 2, i], matrix[k + 3, i]
            for j in range(start, stop):
                matrix[i, j] -= (
                    a * matrix[k, j] + b * matrix[k + 1, j] + c * matrix[k + 2, j] + d * matrix[k + 3, j]
                )
        for k in range(i // 4 * 4, i):
            a = matrix[k, i]
            for j in range(start, stop):
                matrix[i, j] -= a * matrix[k, j]
        inverse = f32(1) / np.sqrt(max(matrix[i, i], floor))
        for j in range(start, stop):
            matrix[i, j] *= inverse
        matrix[i, i] = inverse


@compiled
def _back_substitute(matrix: Floats, count: int, column: int, out: Floats) -> None:
    for i in range(count - 1, -1, -1):
        rest = matrix[i, column]
        for j in range(np.uint64(i + 1), np.uint64(count)):
            rest -= matrix[i, j] * out[j]
        out[i] = rest * matrix[i, i]


@compiled
def _solve_all(
    subjects: Floats,
    points: Floats,
    candidates: Ints,
    variances: Floats,
    weights: Floats,
    caps: Floats,
    nugget: np.float32,
    slopes: Floats,
    neighbours: Ints,
    solved: Floats,
    variance: Floats,
    targets: Floats,
    residuals: Floats,
    sums: Floats,
) -> None:
    """Krige each subject, and add its gradient to `sums` where there are targets."""
    most, offered = neighbours.shape[1], candidates.shape[1]
    pairs = max(offered, most * (most + 1) // 2)
    pool, pool_rows = np.empty((offered + 1, WIDTH), f32), np.empty(offered, np.int32)
    table = np.empty((most + 1, WIDTH), f32)
    squares, parts = np.empty((PARTS, pairs), f32), np.empty((PARTS, pairs), f32)
    total, order = np.empty(pairs, f32), np.empty(offered, np.int32)
    matrix = np.empty((most + 1, (most + 9) // 8 * 8), f32)
    scale, noise = np.empty(most + 1, f32), np.empty(most + 1, f32)
    u, alpha = np.empty(most + 1, f32), np.empty(most + 1, f32)
    sill = variances[0] + variances[1] + variances[2] + variances[3]
    for i in range(len(subjects)):
        found = 0
        for row in candidates[i]:
            if row >= 0:
                pool_rows[found] = row
                for p in range(WIDTH):
                    pool[found, p] = points[row, p]
                found += 1
        for p in range(WIDTH):
            pool[found, p] = subjects[i, p]
        _distances(pool, found, found, weights, caps, squares, 0)
        _decay(squares, found, variances, parts, total)

        # Rank by counting, which has no branches. The low bits break ties towards the nearer.
        m = min(most, found)
        for j in range(found):
            order[j] = (f32(total[j]).view(np.int32) & ~1023) | (1023 - j)
        for j in range(found):
            rank, key = np.int32(0), order[j]
            for other in range(found):
                rank = np.int32(rank + (order[other] > key))
            if rank < m:
                neighbours[i, rank] = pool_rows[j]
                for p in range(WIDTH):
                    table[rank, p] = pool[j, p]
        for p in range(WIDTH):
            table[m, p] = subjects[i, p]

        for a in range(m + 1):
            _distances(table, a, a, weights, caps, squares, a * (a - 1) // 2)
            log_scale = log_noise = f32(0)
            for p in range(WIDTH):
                log_scale += slopes[0, p] * table[a, p]
                log_noise += slopes[1, p] * table[a, p]
            scale[a], noise[a] = np.exp(log_scale), nugget * np.exp(log_noise)
        _decay(squares, m * (m + 1) // 2, variances, parts, total)
        matrix[:] = 0
        for a in range(m + 1):
            for b in range(a):
                matrix[b, a] = scale[a] * scale[b] * total[np.uint64(a * (a - 1) // 2 + b)]
            matrix[a, a] = scale[a] * scale[a] * sill + noise[a]
        if len(targets):
            for a in range(m):
                matrix[a, m + 1] = residuals[neighbours[i, a]]
        v: np.float32 = matrix[m, m]
        _cholesky(matrix, m, f32(1e-6) * sill)
        _back_substitute(matrix, m, m, u)
        for a in range(m):
            v -= matrix[a, m] * matrix[a, m]
            solved[i, a] = u[a]
        v = max(v, f32(noise[m]))
        variance[i] = v
        if len(targets):
            _back_substitute(matrix, m, m + 1, alpha)
            error: np.float32 = targets[i]
            for a in range(m):
                error -= matrix[a, m] * matrix[a, m + 1]
            u[m], alpha[m] = -1, 0
            _add_gradient(table, m, u, alpha, error, v, scale, noise, squares, parts, variances, caps, sums)


@compiled
def _add_gradient(
    table: Floats,
    m: int,
    u: Floats,
    alpha: Floats,
    error: np.float32,
    v: np.float32,
    scale: Floats,
    noise: Floats,
    squares: Floats,
    parts: Floats,
    variances: Floats,
    caps: Floats,
    sums: Floats,
) -> None:
    """In the joint covariance of neighbours and subject, the gradient is dL/de u a' + dL/dv u u'."""
    nu, surprise = DEGREES_OF_FREEDOM, error * error / v
    sums[0] += 0.5 * np.log(v) + 0.5 * (nu + 1) * np.log1p(surprise / nu)
    by_error = f32((nu + 1) / (nu + surprise) * error / v)
    by_variance = f32(0.5 / v - 0.5 * by_error * error / v)
    pairs = m * (m + 1) // 2
    by_pair, by_scale = np.empty(pairs, f32), np.zeros(m + 1, f32)
    by_input = np.zeros((PARTS + 2, WIDTH), f32)
    for a in range(m + 1):
        for b in range(a):
            j = np.uint64(a * (a - 1) // 2 + b)
            slope = by_error * (u[a] * alpha[b] + u[b] * alpha[a]) + f32(2) * by_variance * u[a] * u[b]
            by_pair[j] = slope * scale[a] * scale[b]
            shared = by_pair[j] * (parts[0, j] + parts[1, j] + parts[2, j] + parts[3, j])
            by_scale[a] += shared
            by_scale[b] += shared
    for c in range(PARTS):
        by_part = f32(0)
        for k in range(pairs):
            term = by_pair[k] * parts[c, k]
            by_part += term
            parts[c, k] = f32(-0.5) * term / np.sqrt(squares[c, k] + f32(1e-20))
        sums[2 + c] += by_part
    for a in range(m + 1):
        for b in range(a):
            j = np.uint64(a * (a - 1) // 2 + b)
            h0, h1, h2, h3 = parts[0, j], parts[1, j], parts[2, j], parts[3, j]
            for p in range(WIDTH):
                gap = table[a, p] - table[b, p]
                square = gap * gap
                square = square if square < caps[p] else caps[p]
                by_input[0, p] += h0 * square
                by_input[1, p] += h1 * square
                by_input[2, p] += h2 * square
                by_input[3, p] += h3 * square
        diagonal = by_error * u[a] * alpha[a] + by_variance * u[a] * u[a]
        sums[1] += diagonal * noise[a]
        for c in range(PARTS):
            own = diagonal * scale[a] * scale[a] * variances[c]
            sums[2 + c] += own
            by_scale[a] += f32(2) * own
        for p in range(WIDTH):
            by_input[PARTS, p] += by_scale[a] * table[a, p]
            by_input[PARTS + 1, p] += diagonal * noise[a] * table[a, p]
    for c in range(PARTS + 2):
        for p in range(WIDTH):
            sums[2 + PARTS + c * WIDTH + p] += by_input[c, p]
