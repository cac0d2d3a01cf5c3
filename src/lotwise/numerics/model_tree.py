"""M5's model tree: a linear model at each node, pruned and smoothed. All of it works on cross-products."""

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.numerics.cart import Grown
from lotwise.numerics.compiled import compiled

SMOOTHING_ROWS = 15.0
RIDGE = 0.05


def leaf_models(
    grown: Grown, x: Floats, y: Floats, most_leaves: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each leaf's conditions, its smoothed coefficients with the constant last, and its range of y."""
    tree, p = grown.tree, x.shape[1]
    children, features = tree.children.reshape(-1, 2).astype(np.int64), tree.features.astype(np.int64)
    rows = np.column_stack([x, np.ones(len(y)), y])[grown.rows]
    moments, ranges = np.zeros((len(children), p + 2, p + 2)), np.zeros((len(children), 2))
    _sum_up(rows, grown.spans, children, moments, ranges)
    splits = children[:, 0] != np.arange(len(children))
    allowed = np.zeros(p, bool)
    allowed[features[splits]] = True
    models, errors = _node_models(moments, allowed)
    is_leaf = _pruned(children, errors, most_leaves)
    lower, upper = (
        np.full((len(children), p), -np.inf, np.float32),
        np.full((len(children), p), np.inf, np.float32),
    )
    leaves, smoothed = _smoothed(children, features, tree.thresholds, is_leaf, moments, models, lower, upper)
    return lower[leaves], upper[leaves], smoothed[leaves, :-1], ranges[leaves]


@compiled
def _sum_up(rows: Floats, spans: Ints, children: Ints, moments: Floats, ranges: Floats) -> None:
    width = rows.shape[1]
    for node in range(len(children) - 1, -1, -1):
        left, right, out = children[node, 0], children[node, 1], moments[node]
        if left == node:
            ranges[node, 0], ranges[node, 1] = np.inf, -np.inf
            for i in range(spans[node, 0], spans[node, 1]):
                ranges[node, 0], ranges[node, 1] = (
                    min(ranges[node, 0], rows[i, -1]),
                    max(ranges[node, 1], rows[i, -1]),
                )
                for a in range(width):
                    for b in range(width):
                        out[a, b] += rows[i, a] * rows[i, b]
        else:
            ranges[node, 0], ranges[node, 1] = (
                min(ranges[left, 0], ranges[right, 0]),
                max(ranges[left, 1], ranges[right, 1]),
            )
            for a in range(width):
                for b in range(width):
                    out[a, b] = moments[left, a, b] + moments[right, a, b]


@compiled
def _sweep(table: Floats, k: int, direction: float) -> None:
    """Bring column k into the regression (1), or take it out (-1)."""
    pivot = table[k, k]
    for a in range(len(table)):
        if a != k:
            share = table[a, k] / pivot
            for b in range(len(table)):
                table[a, b] -= share * table[k, b]
            table[a, k] = direction * share
    for b in range(len(table)):
        table[k, b] = table[b, k]
    table[k, k] = -1 / pivot


@compiled
def _adjusted(rss: float, n: float, v: int) -> float:
    """The node's summed error, marked up for its parameters."""
    return np.sqrt(max(rss, 0.0) * n) * (n + v) / (n - v) if n > v else np.inf


@compiled
def _node_models(moments: Floats, allowed: Flags) -> tuple[Floats, Floats]:
    """Terms enter while the rows allow, and then leave while that lowers the adjusted error."""
    p = len(allowed)
    models, errors = np.zeros((len(moments), p + 2)), np.zeros(len(moments))
    for node in range(len(moments)):
        table, n, inside, v = moments[node].copy(), moments[node, p, p], np.zeros(p, np.bool_), 1
        _sweep(table, p, 1.0)
        for j in range(p):
            table[j, j] += RIDGE
        for direction in (1.0, -1.0):
            while direction < 0 or v < n / 4:
                best, change = -1, np.inf
                for j in range(p):
                    if (
                        allowed[j]
                        and inside[j] == (direction < 0)
                        and -(table[j, -1] ** 2) / table[j, j] < change
                    ):
                        best, change = j, -(table[j, -1] ** 2) / table[j, j]
                if best < 0 or (direction > 0 and -change * n < 0.5 * table[-1, -1]):
                    break
                if direction < 0 and _adjusted(table[-1, -1] + change, n, v - 1) > _adjusted(
                    table[-1, -1], n, v
                ):
                    break
                _sweep(table, best, direction)
                inside[best], v = direction > 0, v + int(direction)
        for j in range(p + 1):
            models[node, j] = table[j, -1] if j == p or inside[j] else 0.0
        errors[node] = _adjusted(table[-1, -1], n, v)
    return models, errors


@compiled
def _pruned(children: Ints, errors: Floats, most_leaves: int) -> Flags:
    """A subtree goes if its root's model is as good. Each leaf costs more until few enough remain."""
    is_leaf, best, leaves = np.zeros(len(errors), np.bool_), errors.copy(), np.ones(len(errors), np.int64)
    cost = 0.0
    while True:
        for node in range(len(errors) - 1, -1, -1):
            left, right = children[node, 0], children[node, 1]
            is_leaf[node] = left == node or errors[node] + cost <= best[left] + best[right]
            best[node] = errors[node] + cost if is_leaf[node] else best[left] + best[right]
            leaves[node] = 1 if is_leaf[node] else leaves[left] + leaves[right]
        if leaves[0] <= most_leaves:
            return is_leaf
        cost = max(1.15 * cost, 1e-6 * errors[0] + 1e-12)


@compiled
def _smoothed(
    children: Ints,
    features: Ints,
    thresholds: Floats,
    is_leaf: Flags,
    moments: Floats,
    models: Floats,
    lower: Floats,
    upper: Floats,
) -> tuple[Flags, Floats]:
    """The leaves, and their models blended with each ancestor's in turn. Also fills in the conditions."""
    width = models.shape[1]
    parents, smoothed = np.full(len(children), -1), models.copy()
    leaves = np.zeros(len(children), np.bool_)
    for node in range(len(children)):
        if node and parents[node] < 0:
            continue
        leaves[node] = is_leaf[node]
        if not is_leaf[node]:
            for child in children[node]:
                parents[child] = node
                for j in range(width - 2):
                    lower[child, j], upper[child, j] = lower[node, j], upper[node, j]
            upper[children[node, 0], features[node]] = lower[children[node, 1], features[node]] = thresholds[
                node
            ]
            continue
        child, own = node, smoothed[node]
        while child:
            parent, table = models[parents[child]], moments[node]
            # The share that fits the leaf's rows best: Cov(parent's error, gap) / Var(gap).
            agreement = gap = 0.0
            for a in range(width - 1):
                agreement += (own[a] - parent[a]) * table[a, -1]
                for b in range(width - 1):
                    agreement -= (own[a] - parent[a]) * table[a, b] * parent[b]
                    gap += (own[a] - parent[a]) * table[a, b] * (own[b] - parent[b])
            n = moments[child, -2, -2]
            share = (min(max(agreement / gap, 0.0), 1.0) if gap > 1e-12 else 0.5) * n / (n + SMOOTHING_ROWS)
            for a in range(width):
                own[a] = share * own[a] + (1 - share) * parent[a]
            child = parents[child]
    return leaves, smoothed
