"""The space in which sales are compared, and the search for each property's candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.models.comparables.inputs import Described
from lotwise.numerics.kriging import WIDTH, Kernel
from lotwise.numerics.nearest import point_tree
from lotwise.numerics.scores import correlations

MAP_AXES = 3
FEW_LEVELS = 20
NO_CAP = 1e30


@dataclass(frozen=True)
class Space:
    """The map, then the best of: estimate, time, scores, blanks, categories' prices, and their codes."""

    chosen: Ints
    centres: Floats
    scales: Floats
    is_code: Flags
    level_prices: tuple[Floats, ...]
    coefficients: Floats
    """The first market model, without its trend. Homes of like value make good comparables."""

    def points(self, homes: Described, worth: Floats) -> Floats:
        points = np.zeros((len(worth), WIDTH), np.float32)
        points[:, :MAP_AXES] = homes.position
        columns = _columns(homes, worth, self.level_prices)
        for at, (column, centre, scale) in enumerate(
            zip(self.chosen, self.centres, self.scales, strict=True)
        ):
            points[:, MAP_AXES + at] = (columns[column] - centre) / scale
        return points

    @property
    def graded(self) -> Flags:
        """The inputs whose size has a meaning: not the map, not codes, not padding."""
        graded = np.zeros(WIDTH, bool)
        graded[MAP_AXES : MAP_AXES + len(self.chosen)] = ~self.is_code
        return graded

    def first_kernel(self, reach: float, variance: float, has_coordinates: bool) -> Kernel:
        """Parts for the district, the neighbourhood, the street, and close likeness in attributes."""
        used = slice(MAP_AXES, MAP_AXES + len(self.chosen))
        weights = np.repeat(np.array([[0.001], [0.1], [0.5], [3.0]]) / (len(self.chosen) + 2), WIDTH, axis=1)
        caps = np.full(WIDTH, NO_CAP)
        caps[used] = np.where(self.is_code, 1, NO_CAP)
        if has_coordinates:
            weights[:, :MAP_AXES] = 1 / (reach * np.array([[20], [2], [1 / 4], [3]])) ** 2
        else:
            weights[:, :MAP_AXES], caps[:MAP_AXES] = np.array([[0.3], [1.0], [4.0], [0.01]]), 1
        return Kernel(
            variance * np.array([0.5, 0.2, 0.1, 0.1]), weights, caps, 0.1 * variance, np.zeros((2, WIDTH))
        )


def fit_space(
    homes: Described, level_counts: Ints, log_price: Floats, worth: Floats, coefficients: Floats
) -> Space:
    level_prices = tuple(
        np.bincount(codes, log_price, levels + 1) / (np.bincount(codes, minlength=levels + 1) + 10)
        for codes, levels in zip(homes.codes.T, level_counts, strict=True)
    )
    columns = _columns(homes, worth, level_prices)
    scores, categories = homes.scores.shape[1], len(level_counts)
    spreads = np.array([column.std() for column in columns])
    step = 1 + len(worth) // 10_000
    relevance = np.abs(correlations(np.column_stack([c[::step] for c in [*columns, log_price]]))[-1, :-1])
    relevance[:2] = 2
    priced, coded = (
        slice(2 + 2 * scores + k * categories, 2 + 2 * scores + (k + 1) * categories) for k in (0, 1)
    )
    # A level's mean price holds its own sales' prices, which matters only when levels are many.
    relevance[coded] = np.where(level_counts > 2, 0.7 * relevance[priced], -1)
    relevance[priced][level_counts > FEW_LEVELS] = -1
    relevance[spreads < 1e-9] = -1
    chosen = np.argsort(-relevance, kind="stable")[: min(WIDTH - MAP_AXES, (relevance > 0).sum())]
    is_code = chosen >= coded.start
    scales = np.where(is_code, 1, spreads[chosen])
    scales[(chosen >= 2) & (chosen < priced.start)] = 1
    scales[chosen == 1] = max(1, spreads[1])
    centres = np.array([columns[column].mean() for column in chosen]) * ~is_code
    return Space(chosen, centres, scales, is_code, level_prices, coefficients)


def _columns(homes: Described, worth: Floats, level_prices: tuple[Floats, ...]) -> list[Floats]:
    prices = [table[codes] for table, codes in zip(level_prices, homes.codes.T, strict=True)]
    blanks = np.float32(2) * np.isnan(homes.scores)
    return [worth, homes.time, *np.nan_to_num(homes.scores).T, *blanks.T, *prices, *homes.codes.T]


@dataclass(frozen=True)
class Search:
    points: Floats
    owner: Ints
    stretch: float
    """Kilometres for each unit of the first input after the map. It sorts out the sales at one spot."""
    count: int

    def candidates(self, points: Floats, owners: Ints) -> Ints:
        """The nearest sales that are not of the listed owners, padded with -1."""
        count = min(self.count, len(self.points))
        found = (
            self._tree.query(self._stretched(points), count)[1].reshape(len(points), count).astype(np.int32)
        )
        sold = np.flatnonzero(owners[:, 0] >= 0)
        own = (self.owner[found[sold]][:, :, None] == owners[sold, None, :]).any(axis=2)
        others_first = np.argsort(own, axis=1, kind="stable")
        found[sold] = np.take_along_axis(np.where(own, -1, found[sold]), others_first, axis=1)
        return found

    def _stretched(self, points: Floats) -> Floats:
        return points[:, : MAP_AXES + 1] * np.r_[np.ones(MAP_AXES), self.stretch]

    @cached_property
    def _tree(self) -> KDTree:
        return point_tree(self._stretched(self.points))


def typical_reach(position: Floats) -> float:
    """The median distance to the 30th nearest spot with a sale."""
    spots = (
        np.unique(np.ascontiguousarray(position, np.float32).view("V12"))
        .view(np.float32)
        .reshape(-1, MAP_AXES)
    )
    sample = spots[:: 1 + len(spots) // 2000]
    return float(np.median(point_tree(spots).query(sample, [min(31, len(spots))])[0])) + 1e-3
