"""Distance-weighted sums around many points, a tile of them at a time, and the search for a bandwidth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.numerics.compiled import compiled
from lotwise.numerics.nearest import tiles

Decay = Literal["bisquare", "gaussian", "exponential"]
Criterion = Literal["aicc", "loo"]
REACHES = {"bisquare": 1.0, "gaussian": np.sqrt(50.0), "exponential": 25.0}
"""In bandwidths. Weights past these are under 1.4e-11, and count as zero."""
TILE = 128
SAMPLED_TILE = 32
SOURCES_AT_ONCE = 1024
SHORTEST_KM = 1e-3
PAST_THE_LAST = 1.0000001
GOLDEN = 0.38197


@dataclass(frozen=True)
class Window:
    decay: Decay
    is_adaptive: bool
    bandwidth: float
    """Kilometres, or if adaptive a count of neighbours."""


class Survey:
    """Subjects among sources. With `most`, only an even sample of the subjects' tiles is worked on."""

    def __init__(self, subjects: Floats, sources: Floats, most: int | None = None) -> None:
        self.subjects, self.sources = subjects, sources
        if most is None or len(subjects) <= most:
            self.tiles = tiles(subjects, TILE)
        else:
            every = tiles(subjects, size := TILE if len(subjects) < 8 * most else SAMPLED_TILE)
            self.tiles = [every[at] for at in np.linspace(0, len(every) - 1, most // size).astype(int)]
        self.rows = np.concatenate([*self.tiles, np.empty(0, int)])
        self._centres = [subjects[rows].mean(axis=0, keepdims=True) for rows in self.tiles]
        self._offsets = [
            cdist(c, subjects[rows])[0] for c, rows in zip(self._centres, self.tiles, strict=True)
        ]
        self._radii: dict[tuple[int, int], Floats] = {}

    def each(
        self, window: Window, work: Callable[[Ints, Ints, Floats], None], is_threaded: bool = True
    ) -> None:
        """Call `work` with each tile's rows, the sources within their reach, and their bandwidths."""

        def on_tile(at: int) -> None:
            away = cdist(self._centres[at], self.sources)[0]
            radii = self._bandwidths(at, window, away)
            reach = (self._offsets[at] + REACHES[window.decay] * radii).max()
            work(self.tiles[at], np.flatnonzero(away <= reach), radii)

        if is_threaded:
            thread_map(on_tile, range(len(self.tiles)))
        else:
            for at in range(len(self.tiles)):
                on_tile(at)

    def weights(self, decay: Decay, rows: Ints, near: Ints, radii: Floats) -> Floats:
        weights = np.empty((len(rows), len(near)))
        across = np.ascontiguousarray(self.sources[near].T)
        _fill(self.subjects[rows], across, radii, list(REACHES).index(decay), weights)
        return weights if decay == "bisquare" else np.exp(weights, out=weights)

    def sums(self, window: Window, values: Floats) -> Floats:
        """Of each column of the sources' values. Subjects outside the sample get zeros."""
        totals = np.zeros((len(self.subjects), values.shape[1]))

        def add(rows: Ints, near: Ints, radii: Floats) -> None:
            for block in blocks(len(near), SOURCES_AT_ONCE):
                totals[rows] += self.weights(window.decay, rows, near[block], radii) @ values[near[block]]

        # Narrow sums are over before a thread is worth starting.
        self.each(window, add, is_threaded=values.shape[1] > 8)
        return totals

    def _bandwidths(self, at: int, window: Window, away: Floats) -> Floats:
        rows = self.tiles[at]
        if not window.is_adaptive:
            return np.full(len(rows), window.bandwidth)
        rank = min(int(window.bandwidth), len(self.sources)) - 1
        if (at, rank) not in self._radii:
            # No subject's neighbour of that rank is further from the centre's than the subject is from it.
            middle, slack = np.partition(away, rank)[rank], 2 * self._offsets[at].max() + 1e-9
            inner, ring = (away < middle - slack).sum(), self.sources[np.abs(away - middle) <= slack]
            squares = [
                np.partition(cdist(self.subjects[rows[block]], ring, "sqeuclidean"), rank - inner)[
                    :, rank - inner
                ]
                for block in blocks(len(rows), 1 + 2_000_000 // len(ring))
            ]
            self._radii[at, rank] = np.maximum(PAST_THE_LAST * np.sqrt(np.concatenate(squares)), SHORTEST_KM)
        return self._radii[at, rank]


@compiled
def _fill(subjects: Floats, sources: Floats, radii: Floats, decay: int, out: Floats) -> None:
    """Bisquare weights, or the logs of the others, since NumPy's exp is the vectorised one."""
    for i in range(len(subjects)):
        east, north, up, scale = subjects[i, 0], subjects[i, 1], subjects[i, 2], 1 / radii[i] ** 2
        row = out[i]
        for j in range(len(row)):
            square = (
                (sources[0, j] - east) ** 2 + (sources[1, j] - north) ** 2 + (sources[2, j] - up) ** 2
            ) * scale
            if decay == 0:
                row[j] = (1 - square) ** 2 if square < 1 else 0.0
            else:
                power = 0.5 * square if decay == 1 else np.sqrt(square)
                row[j] = -power if power < 25 else -np.inf


def score(criterion: Criterion, residuals: Floats, leverages: Floats, count: int) -> float:
    """Of a fit to `count` rows, from all of them or a sample."""
    if criterion == "loo":
        return float(np.mean((residuals / np.maximum(1 - leverages, 1e-9)) ** 2))
    trace = count * leverages.mean()
    if trace >= count - 2:
        return np.inf
    squares = max(float(np.mean(residuals**2)), 1e-30)
    return float(count * (np.log(2 * np.pi * squares) + (count + trace) / (count - 2 - trace)))


class Curve(dict[float, float]):
    """The score at each bandwidth that has been tried."""

    def __init__(self, scorer: Callable[[float], float], is_whole: bool) -> None:
        self.scorer, self.is_whole = scorer, is_whole

    def __missing__(self, bandwidth: float) -> float:
        self[bandwidth] = self.scorer(bandwidth)
        return self[bandwidth]

    def rounded(self, bandwidth: float) -> float:
        return float(round(bandwidth) if self.is_whole else bandwidth)

    def bracket(self, low: float, high: float) -> tuple[float, float]:
        """Around the best of a doubling grid. Wide bandwidths cost most, so it stops after two rises."""
        grid = [self.rounded(each) for each in np.geomspace(low, high, 2 + int(np.log2(high / low)))]
        best = 0
        for at, bandwidth in enumerate(grid):
            if self[bandwidth] <= self[grid[best]]:
                best = at
            elif at >= best + 2:
                break
        return grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]

    def golden_section(self, low: float, high: float, precision: float) -> float:
        """The best bandwidth, once the two trials meet or the interval is within `precision` of itself."""
        left, right = self.rounded(low + GOLDEN * (high - low)), self.rounded(high - GOLDEN * (high - low))
        while left < right and high - low > precision * low:
            if self[left] <= self[right]:
                high, right = right, left
                left = self.rounded(low + GOLDEN * (high - low))
            else:
                low, left = left, right
                right = self.rounded(high - GOLDEN * (high - low))
        return min(left, right, key=self.__getitem__)


def bandwidth_limits(points: Floats, terms: int, decay: Decay, is_adaptive: bool) -> tuple[float, float]:
    """A kernel with a tail reaches as many rows as a bisquare does, from a far smaller bandwidth."""
    if is_adaptive:
        return min(40 + 2 * terms if decay == "bisquare" else 4, len(points)), len(points)
    sample = points[:: 1 + len(points) // 1000]
    gaps = np.sort(cdist(sample, sample), axis=1)
    nearest = np.median(gaps[:, min(3, len(sample) - 1)]) * np.sqrt(len(sample) / len(points))
    low = max(float(nearest), 10 * SHORTEST_KM) * (4 if decay == "bisquare" else 1)
    return low, max(2 * float(gaps.max()), low)
