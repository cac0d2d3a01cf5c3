"""Regression trees on binned columns, alone or bagged."""

from typing import NamedTuple

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.numerics.compiled import compiled
from lotwise.numerics.trees import Trees, joined, single

BINS = 2048


class Grown(NamedTuple):
    """Children come after their parent, and a leaf is its own child."""

    tree: Trees
    rows: Ints
    spans: Ints
    """Each node's rows are `rows[start:stop]`."""


def grow(bins: Ints, cuts: Floats, y: Floats, weights: Floats, least: int, tried: int, seed: int) -> Grown:
    """Leaves hold `least` rows or more. Each split has the least squared error in `tried` random columns."""
    rows = np.flatnonzero(weights).astype(np.int32)
    room = 2 * max(1, len(rows) // least)
    features, children, spans = (
        np.zeros(room, np.int32),
        np.zeros((room, 2), np.int32),
        np.zeros((room, 2), np.int32),
    )
    thresholds, values = np.zeros((2, room), np.float32)
    centre = float(y[rows].mean())
    count, depth = _grow(
        bins,
        cuts,
        y - centre,
        weights,
        rows,
        least,
        tried,
        seed,
        features,
        thresholds,
        children,
        values,
        spans,
    )
    tree = single(depth, features[:count], thresholds[:count], children[:count], values[:count] + centre)
    return Grown(tree, rows, spans[:count])


class Bag(NamedTuple):
    """Trees, and for each row the count, sum and sum of squares of its out-of-bag estimates."""

    trees: Trees
    votes: Floats
    total: Floats
    squares: Floats

    def limiting_error(self, y: Floats) -> float:
        """The out-of-bag RMSE that endless trees would have. That of a few favours large leaves."""
        votes, total, squares, y = (column[self.votes > 1] for column in (*self[1:], y))
        scatter = (squares - total**2 / votes) / (votes - 1)
        return float(np.sqrt(np.mean((total / votes - y) ** 2 - scatter / votes).clip(0)))


def bagged(
    x: Floats,
    bins: Ints,
    cuts: Floats,
    y: Floats,
    group: Ints,
    seeds: range,
    least: int,
    tried: int,
    draws: int,
) -> Bag:
    """A tree for each seed, on `draws` groups drawn with replacement."""
    groups = int(group.max()) + 1

    def some(block: slice) -> tuple[Trees, Floats]:
        grown, sums = [], np.zeros((3, len(y)))
        for seed in seeds[block]:
            weights = np.bincount(np.random.default_rng(seed).integers(groups, size=draws), minlength=groups)[
                group
            ].astype(float)
            grown.append(grow(bins, cuts, y, weights, least, tried, seed).tree)
            estimate, is_out = grown[-1].predict(x), weights == 0
            sums += (is_out, estimate * is_out, estimate**2 * is_out)
        return joined(grown), sums

    parts, sums = zip(*thread_map(some, blocks(len(seeds), 12)), strict=True)
    return Bag(joined(parts), *np.sum(sums, axis=0))


@compiled
def _grow(
    bins: Ints,
    cuts: Floats,
    y: Floats,
    weights: Floats,
    rows: Ints,
    least: int,
    tried: int,
    seed: int,
    features: Ints,
    thresholds: Floats,
    children: Ints,
    values: Floats,
    spans: Ints,
) -> tuple[int, int]:
    tally = np.zeros((cuts.shape[1] + 1, 3))
    used, spare = np.empty(cuts.shape[1] + 1, np.int32), np.empty(len(rows), np.int32)
    terms = np.empty((len(rows), 2))
    columns, depths = np.arange(len(bins)), np.zeros(len(features), np.int32)
    state = (seed * 2654435761 + 12345) % 2147483646 + 1
    spans[0, 1] = len(rows)
    node, count = 0, 1
    while node < count:
        start, stop = spans[node, 0], spans[node, 1]
        weight = total = squares = 0.0
        for at in range(start, stop):
            w, target = weights[rows[at]], y[rows[at]]
            terms[at, 0], terms[at, 1] = w, w * target
            weight, total, squares = weight + w, total + w * target, squares + w * target * target
        values[node], children[node, 0], children[node, 1] = total / weight, node, node
        best, best_column, best_bin, looked = total * total / weight, -1, 0, 0
        best += 1e-9 * squares
        can_split = stop - start >= 2 * least and squares - total * total / weight > 1e-12 * squares
        for slot in range(len(columns) if can_split else 0):
            state = state * 48271 % 2147483647
            pick = slot + state % (len(columns) - slot)
            columns[slot], columns[pick] = columns[pick], columns[slot]
            filled = _tally(bins[columns[slot]], rows, terms, start, stop, tally, used)
            n = w = s = 0.0
            for at in range(filled):
                b = used[at]
                w, s, n = w + tally[b, 0], s + tally[b, 1], n + tally[b, 2]
                tally[b, 0] = tally[b, 1] = tally[b, 2] = 0.0
                if n >= least and stop - start - n >= least:
                    score = s * s / w + (total - s) ** 2 / (weight - w)
                    if score > best:
                        best, best_column, best_bin = score, columns[slot], (b + used[at + 1] - 1) // 2
            looked += filled > 1
            if looked == tried:
                break
        if best_column >= 0:
            middle, moved = start, 0
            for at in range(start, stop):
                row = rows[at]
                goes_left = bins[best_column, row] <= best_bin
                rows[middle], spare[moved] = row, row
                middle, moved = middle + goes_left, moved + 1 - goes_left
            for at in range(moved):
                rows[middle + at] = spare[at]
            features[node], thresholds[node] = best_column, cuts[best_column, best_bin]
            children[node, 0], children[node, 1] = count, count + 1
            spans[count, 0], spans[count, 1], spans[count + 1, 0], spans[count + 1, 1] = (
                start,
                middle,
                middle,
                stop,
            )
            depths[count] = depths[count + 1] = depths[node] + 1
            count += 2
        node += 1
    return count, depths[count - 1]


@compiled
def _tally(column: Ints, rows: Ints, terms: Floats, start: int, stop: int, tally: Floats, used: Ints) -> int:
    """Add the rows to their bins, and list the bins in use in order."""
    filled, low, high = 0, len(tally), 0
    for at in range(start, stop):
        b = int(column[rows[at]])
        if tally[b, 2] == 0:
            used[filled] = b
            filled, low, high = filled + 1, min(low, b), max(high, b)
        tally[b, 0] += terms[at, 0]
        tally[b, 1] += terms[at, 1]
        tally[b, 2] += 1
    if filled * filled > 3 * (high - low):
        filled = 0
        for b in range(low, high + 1):
            used[filled] = b
            filled += tally[b, 2] > 0
    else:
        for at in range(1, filled):
            b, to = used[at], at
            while to and used[to - 1] > b:
                used[to] = used[to - 1]
                to -= 1
            used[to] = b
    return filled
