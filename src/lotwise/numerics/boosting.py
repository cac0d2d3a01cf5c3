"""Gradient boosting of extremely randomised trees (Geurts et al. 2006), with the Huber loss.

A node tries one random cut in every column. That needs no histogram: a row's bins are compared with the
cuts as one vector.
"""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.numerics.binning import binned
from lotwise.numerics.compiled import compiled
from lotwise.numerics.trees import Trees

BINS = 128
ROWS_FOR_CUTS = 4000
LANES = 32
COUNT_BITS = 11
"""A row's gradient, in 255 steps each way, shares one integer with its count, so one addition sums both."""
i32, u32, u64 = np.int32, np.uint32, np.uint64


@dataclass(frozen=True)
class Growth:
    rounds: int
    rate: float
    leaves: int
    depth: int
    least_rows: int
    """In a leaf, among those drawn."""
    draws: int
    """How many rows each tree sees."""
    columns: float
    """The share that a node chooses from."""
    bound: float
    """Errors past this pull no harder."""
    patience: int


class Binned:
    def __init__(self, inputs: Floats) -> None:
        bins, self.cuts = binned(inputs, BINS, ROWS_FOR_CUTS)
        self.rows = np.zeros((len(inputs), -(-len(bins) // LANES) * LANES), np.uint8)
        self.rows[:, : len(bins)] = bins.T

    def boost(self, target: Floats, is_held_out: Flags, growth: Growth, seed: int) -> tuple[Trees, Floats]:
        """Stops when the held-out rows stop gaining. Returns the trees and their estimates of those rows."""
        order = np.random.default_rng(seed).permutation(len(target))
        order = np.r_[order[~is_held_out[order]], np.flatnonzero(is_held_out)]
        count, size = int((~is_held_out).sum()), 2 * growth.leaves - 1
        features, cuts = np.zeros((2, growth.rounds, size), np.uint16)
        children, values = (
            np.zeros((growth.rounds, size, 2), np.uint16),
            np.zeros((growth.rounds, size), np.float32),
        )
        depths, estimates = np.zeros(growth.rounds, u32), np.zeros(len(target) - count, np.float32)
        targets = target[order].astype(np.float32)
        grown = features, cuts, children, values, depths, estimates
        arguments: Any = self.rows[order], targets, count, *astuple(growth), seed, *grown
        kept = _boost(*arguments)
        roots = (size * np.arange(kept)).astype(u32)
        trees = Trees(
            roots,
            depths[:kept],
            features[:kept].ravel().astype(u32),
            self.cuts[features[:kept], cuts[:kept].clip(max=BINS - 2)].ravel(),
            (children[:kept] + roots[:, None, None]).reshape(-1, 2),
            values[:kept].ravel(),
        )
        return trees, estimates


@compiled
def _random(state: Ints, below: int) -> int:
    state[0] = state[0] * u64(6364136223846793005) + u64(1442695040888963407)
    return int(u32(((state[0] >> u64(32)) * u64(below)) >> u64(32)))


@compiled
def _best_cut(
    bins: Ints,
    packed: Ints,
    rows: Ints,
    total: float,
    least: int,
    share: float,
    state: Ints,
    cut: Ints,
    lanes: Ints,
    sums: Ints,
) -> tuple[float, int, int, float]:
    """The gain, the column, its cut, and the sum of the gradients to its right."""
    count, width = len(rows), bins.shape[1]
    if count < 2 * least:
        return 0.0, 0, 0, 0.0
    for column in range(width):
        cut[column] = bins[rows[_random(state, count)], column]
        sums[0, column] = sums[1, column] = 0
    for start in range(0, count, 2**COUNT_BITS - 4):
        stop = min(start + 2**COUNT_BITS - 4, count)
        lanes[:] = 0
        for at in range(start, stop - 3, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            p, q, r, s = packed[a], packed[b], packed[c], packed[d]
            for j in range(u64(width)):
                lanes[j] += (
                    (p if bins[a, j] > cut[j] else i32(0))
                    + (q if bins[b, j] > cut[j] else i32(0))
                    + (r if bins[c, j] > cut[j] else i32(0))
                    + (s if bins[d, j] > cut[j] else i32(0))
                )
        for at in range(stop - (stop - start) % 4, stop):
            a, p = rows[at], packed[rows[at]]
            for j in range(u64(width)):
                lanes[j] += p if bins[a, j] > cut[j] else i32(0)
        for column in range(width):
            sums[0, column] += lanes[column] & (2**COUNT_BITS - 1)
            sums[1, column] += lanes[column] >> COUNT_BITS
    best, chosen = 0.0, 0
    for column in range(width):
        right, pull = sums[0, column], float(sums[1, column])
        if least <= right <= count - least and _random(state, 1000) < 1000 * share:
            gain = pull**2 / right + (total - pull) ** 2 / (count - right) - total**2 / count
            if gain > best:
                best, chosen = gain, column
    return best, chosen, int(cut[chosen]), float(sums[1, chosen])


@compiled
def _boost(
    bins: Ints,
    errors: Floats,
    count: int,
    rounds: int,
    rate: float,
    leaves: int,
    deepest: int,
    least: int,
    draws: int,
    share: float,
    bound: float,
    patience: int,
    seed: int,
    features: Ints,
    cuts: Ints,
    children: Ints,
    values: Floats,
    depths: Ints,
    estimates: Floats,
) -> int:
    """The first `count` rows are shuffled, so each tree's draw is the next stretch of them."""
    size, width, draws = 2 * leaves - 1, bins.shape[1], min(draws, count)
    state, held_out = np.full(1, 2 * seed + 1, u64), errors[count:].copy()
    packed, rows, spare = np.empty(count, i32), np.empty(draws, u32), np.empty(draws, u32)
    cut, lanes, sums = np.empty(width, np.uint8), np.empty(width, i32), np.empty((2, width), np.int64)
    spans, figures, at = np.empty((size, 3), np.int64), np.empty((size, 3)), np.empty(32, u32)
    kept, least_loss, step = 1, np.inf, np.float32(255 / bound)
    for tree in range(rounds):
        first, total = _random(state, count), 0.0
        for k in range(draws):
            row = first + k - count * (first + k >= count)
            gradient = i32(np.floor(min(max(errors[row] * step, -255.0), 255.0) + 0.5))
            rows[k], packed[row] = row, (gradient << COUNT_BITS) + 1
            total += gradient
        feature, limit, child, value = features[tree], cuts[tree], children[tree], values[tree]
        # For each node: its rows' start and stop and its depth; its gain, its sum and the sum to its right.
        spans[0, 0], spans[0, 1], spans[0, 2], figures[0, 1] = 0, draws, 0, total
        made, judged = 1, 0
        while True:
            for node in range(judged, made):
                own = rows[spans[node, 0] : spans[node, 1]]
                child[node, 0] = child[node, 1] = node
                value[node] = rate * figures[node, 1] / step / (len(own) + 5)
                figures[node, 0], feature[node], limit[node], figures[node, 2] = _best_cut(
                    bins,
                    packed,
                    own[: len(own) * (made < size and spans[node, 2] < deepest)],
                    figures[node, 1],
                    least,
                    share,
                    state,
                    cut,
                    lanes,
                    sums,
                )
            judged, node = made, int(np.argmax(figures[:made, 0]))
            if made == size or figures[node, 0] <= 0:
                break
            start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2] + 1
            middle, moved, column, edge = u64(start), u64(0), u64(feature[node]), limit[node]
            for k in range(u64(start), u64(stop)):
                row = rows[k]
                is_right = u64(bins[row, column] > edge)
                rows[middle] = spare[moved] = row
                middle, moved = middle + u64(1) - is_right, moved + is_right
            for k in range(moved):
                rows[middle + k] = spare[k]
            spans[made, 0], spans[made, 1], spans[made + 1, 0], spans[made + 1, 1] = (
                start,
                middle,
                middle,
                stop,
            )
            spans[made, 2] = spans[made + 1, 2] = depth
            figures[made, 1], figures[made + 1, 1] = figures[node, 1] - figures[node, 2], figures[node, 2]
            figures[node, 0], child[node, 0], child[node, 1] = 0, made, made + 1
            made, depths[tree] = made + 2, max(depths[tree], depth)

        for begin in range(0, len(errors), 32):
            block, left = bins[begin : begin + 32], errors[begin : begin + 32]
            at[:] = 0
            for _ in range(depths[tree]):
                for k in range(len(block)):
                    at[k] = child[at[k], u32(block[k, feature[at[k]]] > limit[at[k]])]
            for k in range(len(block)):
                left[k] -= value[at[k]]
        loss = 0.0
        for k in range(u64(count), u64(len(errors))):
            inner = min(abs(errors[k]), bound)
            loss += inner * (abs(errors[k]) - inner / 2)
        if loss < least_loss:
            kept, least_loss = tree + 1, loss
            for k in range(len(estimates)):
                estimates[k] = held_out[k] - errors[count + k]
        elif tree >= kept + patience:
            break
    return kept
