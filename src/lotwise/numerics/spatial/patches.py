"""The fields' posterior. Each tile of the map is solved exactly, on a patch of the rows in and around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.threads import thread_map
from lotwise.numerics.nearest import point_tree, tiles
from lotwise.numerics.spatial.fields import (
    Hyper,
    Rows,
    Shape,
    correlation,
    covariance,
    squared_distances,
)
from lotwise.numerics.spatial.whitening import whitener

TILES_A_PATCH = 4
NEAREST = 24


@dataclass(frozen=True)
class Atlas:
    points: Floats
    tile: Ints
    """Of each row. Any other point belongs to the tile of its nearest row."""
    patches: Ints

    @cached_property
    def tree(self) -> KDTree:
        return point_tree(self.points)

    def grouped(self, points: Floats) -> Iterator[tuple[int, Ints]]:
        tile = self.tile[self.tree.query(points)[1]]
        order = np.argsort(tile, kind="stable")
        found, starts = np.unique(tile[order], return_index=True)
        return zip(found.tolist(), np.split(order, starts[1:]), strict=False)


def atlas_of(points: Floats, size: int) -> Atlas:
    """A patch grows by rank, not by distance, so that a dense side does not crowd out a sparse one."""
    tile = np.zeros(len(points), np.int32)
    if len(points) <= size:
        return Atlas(points, tile, np.arange(len(points), dtype=np.int32)[None])
    tree, cores = point_tree(points), tiles(points, size // TILES_A_PATCH)

    def patch(core: Ints) -> Ints:
        offered = np.r_[core, tree.query(points[core[:: 1 + len(core) // 24]], size)[1].T.ravel()]
        return offered[np.sort(np.unique(offered, return_index=True)[1])[:size]].astype(np.int32)

    for at, core in enumerate(cores):
        tile[core] = at
    return Atlas(points, tile, np.array(thread_map(patch, cores)))


@dataclass(frozen=True)
class Process:
    """The model at one value of the hyperparameters."""

    shape: Shape
    theta: Floats
    coefficients: Floats
    covariance: Floats


class Solved(NamedTuple):
    weights: Floats
    """For each patch, its covariance's inverse times its residuals."""
    fitted: Floats
    held_out: Floats
    held_out_variance: Floats
    """Of each row, from all the rows but those of its group."""
    means: Floats
    variances: Floats
    """Of each mapped field at each of the sites, with its global coefficient added."""


def solve(process: Process, rows: Rows, atlas: Atlas, group: Ints, sites: Floats, mapped: Ints) -> Solved:
    """`mapped` says which column of x each of the first fields is the coefficient of."""
    hyper = Hyper.of(process.theta)
    residuals = rows.y - rows.x @ process.coefficients
    solved = Solved(
        np.empty(atlas.patches.shape), *np.empty((3, len(residuals))), *np.empty((2, len(sites), len(mapped)))
    )
    sites_in = dict(atlas.grouped(sites))

    def solve_patch(at: int) -> None:
        patch = atlas.patches[at]
        own = rows[patch]
        matrix = np.vstack(
            [
                covariance(process.shape, hyper, cdist(points, own.points, "sqeuclidean"), z, own.z)
                for points, z in zip(*(np.array_split(each, 16) for each in (own.points, own.z)), strict=True)
            ]
        )
        np.einsum("ii->i", matrix)[:] += hyper.noise**2
        inverse = whitener(matrix[None])[0]
        white_x, white_residuals = inverse @ own.x, inverse @ residuals[patch]
        weights = solved.weights[at] = white_residuals @ inverse
        core = np.flatnonzero(atlas.tile[patch] == at)
        # The precision once b is integrated out is inverse' inverse - through C through'.
        through, diagonal = inverse.T @ white_x, np.einsum("ij,ij->j", inverse, inverse)
        spread = through @ process.covariance
        variance = 1 / np.maximum(diagonal - (spread * through).sum(axis=1), 0.01 * diagonal)
        misses = weights * variance
        shared, counts = np.unique(group[patch], return_counts=True)
        for each in np.intersect1d(shared[counts > 1], group[patch[core]]):
            same = np.flatnonzero(group[patch] == each)
            sizes, ways = np.linalg.eigh(
                inverse[:, same].T @ inverse[:, same] - spread[same] @ through[same].T
            )
            together = ways / np.maximum(np.abs(sizes), 1e-9) @ ways.T
            misses[same], variance[same] = together @ weights[same], np.diag(together)
        solved.fitted[patch[core]] = (own.y - hyper.noise**2 * weights)[core]
        solved.held_out[patch[core]] = (own.y - misses)[core]
        solved.held_out_variance[patch[core]] = variance[core]
        if at not in sites_in:
            return
        squares = cdist(sites[sites_in[at]], own.points, "sqeuclidean")
        for k, column in enumerate(mapped):
            sill = hyper.amplitudes[k] ** 2
            linked = sill * own.z[:, k] * correlation(process.shape, squares, hyper.lengths[k])
            white = dtrmm(1.0, inverse.T, linked.T, trans_a=True)
            leverage = np.eye(own.x.shape[1])[column] - white.T @ white_x
            solved.means[sites_in[at], k] = process.coefficients[column] + linked @ weights
            solved.variances[sites_in[at], k] = (
                sill
                - np.einsum("ij,ij->j", white, white)
                + ((leverage @ process.covariance) * leverage).sum(axis=1)
            )

    thread_map(solve_patch, range(len(atlas.patches)))
    return solved


@dataclass(frozen=True)
class Predictive:
    """The posterior predictive distribution. Far from every row, it returns to the global regression."""

    process: Process
    atlas: Atlas
    columns: Ints
    z: Floats
    weights: Floats

    def predict(self, points: Floats, x: Floats) -> Floats:
        hyper, mean = Hyper.of(self.process.theta), x @ self.process.coefficients
        for at, rows in self.atlas.grouped(points):
            patch = self.atlas.patches[at]
            squares = cdist(points[rows], self.atlas.points[patch], "sqeuclidean")
            linked = covariance(self.process.shape, hyper, squares, x[rows][:, self.columns], self.z[patch])
            mean[rows] += linked @ self.weights[at]
        return mean

    def deviation(self, points: Floats, x: Floats, is_hidden: Callable[[Ints], Flags]) -> Floats:
        """Given only the nearest rows that are not hidden, which errs a little on the wide side."""
        hyper, count = Hyper.of(self.process.theta), min(NEAREST, len(self.z))
        near = self.atlas.tree.query(points, count)[1]
        both = np.concatenate([self.atlas.points[near], points[:, None]], axis=1)
        z = np.concatenate([self.z[near] * ~is_hidden(near)[..., None], x[:, None, self.columns]], axis=1)
        matrix = covariance(self.process.shape, hyper, squared_distances(both, both), z, z)
        return np.linalg.cholesky(matrix + hyper.noise**2 * np.eye(count + 1))[:, -1, -1]
