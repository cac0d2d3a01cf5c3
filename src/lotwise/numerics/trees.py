"""Trees, kept and walked as arrays, and boosting them with LightGBM.

Valuing therefore needs neither LightGBM's import, which takes a second, nor its text format.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError
from lotwise.core.threads import cores, thread_map
from lotwise.numerics.compiled import compiled

PATIENCE = 30


@dataclass(frozen=True)
class Trees:
    """All nodes of all trees. A leaf is its own child, so every walk can take `depths` steps."""

    roots: Ints
    depths: Ints
    features: Ints
    thresholds: Floats
    children: Ints
    """Left, then right. A row goes left when its feature is at most the threshold."""
    values: Floats

    def predict(self, inputs: Floats) -> Floats:
        """`inputs` has no NaN."""
        total = np.zeros(len(inputs))
        nodes = self.features, self.thresholds, self.children, self.values
        _walk(np.ascontiguousarray(inputs, np.float32), self.roots, self.depths, *nodes, total)
        return total


def single(depth: int, features: Ints, thresholds: Floats, children: Ints, values: Floats) -> Trees:
    return Trees(
        np.zeros(1, np.uint32),
        np.array([depth], np.uint32),
        features.astype(np.uint32),
        thresholds.copy(),
        children.astype(np.uint32),
        values.astype(np.float32),
    )


def joined(parts: Sequence[Trees]) -> Trees:
    """Their estimates add up."""
    starts = np.cumsum([0, *(len(part.values) for part in parts[:-1])]).astype(np.uint32)
    moved = [
        replace(part, roots=part.roots + start, children=part.children + start)
        for part, start in zip(parts, starts, strict=True)
    ]
    return Trees(*(np.concatenate([getattr(part, field.name) for part in moved]) for field in fields(Trees)))


def averaged(trees: Trees, count: int) -> Trees:
    return replace(trees, values=trees.values / np.float32(count))


def boost_without_each(
    inputs: Floats,
    target: Floats,
    fold: Ints,
    folds: int,
    rounds: int,
    settings: Mapping[str, Any],
    patience: int = PATIENCE,
) -> tuple[Trees, ...]:
    """One booster for each fold, grown on the other folds until that fold stops gaining."""
    try:
        import lightgbm
    except OSError as error:
        raise LotwiseError(
            f"LightGBM cannot start ({error}). It needs OpenMP: "
            "`apt install libgomp1` on Debian or Ubuntu, or `brew install libomp` on macOS."
        ) from error

    fixed = {"verbose": -1, "deterministic": True, "force_col_wise": True, "use_missing": False}
    params = {
        **fixed,
        **settings,
        "feature_pre_filter": False,
        "bin_construct_sample_cnt": 4000,
        "num_threads": cores(),
    }
    rows = lightgbm.Dataset(inputs, target, params=params).construct()

    def grow(k: int) -> Trees:
        own = params | {"num_threads": cores(), "seed": params["seed"] + k}
        booster = lightgbm.train(
            own,
            parts[k][0],
            rounds,
            valid_sets=[parts[k][1]],
            callbacks=[lightgbm.early_stopping(patience, verbose=False)],
            keep_training_booster=True,
        )
        return from_lightgbm(booster.model_to_string())

    parts = [
        [rows.subset(np.flatnonzero(side).tolist()).construct() for side in (fold != k, fold == k)]
        for k in range(folds)
    ]
    return tuple(thread_map(grow, range(folds)))


def from_lightgbm(model: str) -> Trees:
    """Read LightGBM's text for a regression with numeric splits."""
    roots, depths, features, thresholds, children, values = [], [], [], [], [], []
    size = 0
    for block in model.partition("end of trees")[0].split("\nTree=")[1:]:
        fields = dict(line.split("=") for line in block.splitlines()[1:] if line)
        feature, threshold, left, right, leaves = (
            np.array(fields[name].split(), float)
            for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        )
        splits, none = len(feature), np.zeros(len(leaves))
        below = np.column_stack([left, right]).astype(int)
        below = np.where(below < 0, splits + ~below, below)
        depth = [0] * (splits + len(leaves))
        for parent, (one, other) in enumerate(below.tolist()):
            depth[one] = depth[other] = depth[parent] + 1
        roots.append(size)
        depths.append(max(depth))
        features += [feature, none]
        thresholds += [threshold, none]
        children += [size + below, size + splits + np.arange(len(leaves)).repeat(2).reshape(-1, 2)]
        values += [np.zeros(splits), leaves]
        size += len(depth)
    exact = np.concatenate(thresholds)
    nearest = exact.clip(-3e38, 3e38).astype(np.float32)
    return Trees(
        np.array(roots, np.uint32),
        np.array(depths, np.uint32),
        np.concatenate(features).astype(np.uint32),
        # Rounded down, so that every float32 falls on the same side as before.
        np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        np.concatenate(children).astype(np.uint32),
        np.concatenate(values).astype(np.float32),
    )


@compiled
def _walk(
    inputs: Floats,
    roots: Ints,
    depths: Ints,
    features: Ints,
    thresholds: Floats,
    children: Ints,
    values: Floats,
    total: Floats,
) -> None:
    """Rows descend together a level at a time, without branches, so their loads overlap."""
    at = np.empty(32, np.uint32)
    for start in range(0, len(inputs), 32):
        block = inputs[start : start + 32]
        for tree in range(len(roots)):
            for row in range(len(block)):
                at[row] = roots[tree]
            for _ in range(depths[tree]):
                moved = np.uint32(0)
                for row in range(len(block)):
                    node = at[row]
                    at[row] = children[node, np.uint32(block[row, features[node]] > thresholds[node])]
                    moved |= at[row] ^ node
                if not moved:
                    break
            for row in range(len(block)):
                total[start + row] += values[at[row]]
