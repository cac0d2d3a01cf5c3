"""Homes as a matrix of numbers, with a name for each column."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.features.homes import Homes
from lotwise.models.base import Training
from lotwise.numerics import sphere
from lotwise.numerics.scores import correlations

NUMBER, BLANK, LEVEL, OTHER, LEVEL_PRICE = range(5)
FEW_LEVELS = 16
ALL_LEVELS = 20
MOST_LEVELS = 500
SALES_A_LEVEL = 10
PRIOR_SALES = 5.0
MOST_COMPACT_COLUMNS = 100
UNKNOWN = "unknown"


class Term(NamedTuple):
    name: str
    level: str
    kind: int
    source: int
    constant: float


@dataclass(frozen=True)
class Design:
    """Each column comes from a `source`: latitude, longitude, or an attribute."""

    names: tuple[str, ...]
    levels: tuple[str, ...]
    kinds: Ints
    sources: Ints
    constants: Floats
    """A number's median, which stands in for a blank, or a level's code."""
    tables: tuple[Floats, ...]
    """For each OTHER or LEVEL_PRICE column in turn, its value at each code. Blank is the last code."""
    references: dict[str, str]
    """The level of each category that has no column."""
    axes: Floats | None

    @property
    def labels(self) -> list[str]:
        signs = {BLANK: " is ", LEVEL: " is ", OTHER: " is ", LEVEL_PRICE: ": ", NUMBER: ""}
        return [
            name + signs[kind] + level
            for name, level, kind in zip(self.names, self.levels, self.kinds.tolist(), strict=True)
        ]

    @property
    def is_indicator(self) -> Flags:
        return (self.kinds != NUMBER) & (self.kinds != LEVEL_PRICE)

    def matrix(self, homes: Homes) -> Floats:
        cells = _sources(homes, self.axes)[:, self.sources]
        blank = np.isnan(cells)
        x = np.where(
            self.kinds == NUMBER,
            np.where(blank, self.constants, cells),
            np.where(self.kinds == BLANK, blank, cells == self.constants),
        )
        for at, table in zip(np.flatnonzero(self.kinds >= OTHER), self.tables, strict=True):
            x[:, at] = table[np.nan_to_num(cells[:, at], nan=-1).astype(int)]
        return x


def _sources(homes: Homes, axes: Floats | None) -> Floats:
    degrees = np.zeros((len(homes), 2)) if axes is None else sphere.degrees(homes.position, axes)
    return np.column_stack([degrees, homes.attributes])


def fit_design(training: Training, log_price: Floats, is_compact: bool) -> Design:
    """A category has a column for each level. A compact design sums up many levels as their mean price."""
    layout = training.layout
    axes = layout.axes if layout.has_coordinates else None
    terms: list[Term] = []
    tables, references = {}, {}
    names = ("latitude", "longitude", *layout.names)
    for source, column in enumerate(_sources(training.homes, axes).T):
        name, blank = names[source], np.isnan(column)
        if source >= 2 and layout.level_counts[source - 2]:
            labels = [*layout.labels[source - 2], UNKNOWN]
            counts = np.bincount(
                np.nan_to_num(column, nan=len(labels) - 1).astype(int), minlength=len(labels)
            )
            seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            if is_compact and len(seen) > FEW_LEVELS:
                tables[source] = level_prices(column, log_price, len(labels))
                terms.append(Term(name, "mean log price of its level", LEVEL_PRICE, source, 0))
                continue
            named = (
                seen
                if len(seen) <= ALL_LEVELS
                else seen[: max(1, min(MOST_LEVELS, (counts >= SALES_A_LEVEL).sum()))]
            )
            references[name] = labels[named[0]]
            for code in np.sort(named[0 if is_compact and len(seen) > 2 else 1 :]):
                terms.append(
                    Term(name, labels[code], LEVEL if code < len(labels) - 1 else BLANK, source, code)
                )
            if len(named) < len(seen):
                tables[source] = 1.0 - np.isin(np.arange(len(labels)), named)
                terms.append(Term(name, "a rare level", OTHER, source, 0))
        else:
            if not blank.all() and np.ptp(column[~blank]) > 1e-9:
                terms.append(Term(name, "", NUMBER, source, np.median(column[~blank])))
            if blank.any() and not blank.all():
                terms.append(Term(name, UNKNOWN, BLANK, source, 0))

    def design(chosen: list[Term]) -> Design:
        names, levels, kinds, sources, constants = zip(
            *chosen or [Term("nothing", "", NUMBER, 0, 0)], strict=True
        )
        own = tuple(tables[term.source] for term in chosen if term.kind >= OTHER)
        return Design(
            names,
            levels,
            np.array(kinds),
            np.array(sources),
            np.array(constants, float),
            own,
            references,
            axes,
        )

    if is_compact and len(terms) > MOST_COMPACT_COLUMNS:
        rows = slice(None, None, 1 + len(log_price) // 5000)
        strength = np.abs(
            correlations(np.column_stack([log_price[rows], design(terms).matrix(training.homes[rows])]))[
                0, 1:
            ]
        )
        strength[[term.source < 2 for term in terms]] = np.inf
        terms = [terms[at] for at in np.sort(np.argsort(-strength, kind="stable")[:MOST_COMPACT_COLUMNS])]
    return design(terms)


def level_prices(codes: Floats, log_price: Floats, count: int) -> Floats:
    level, mean = np.nan_to_num(codes, nan=count - 1).astype(int), log_price.mean()
    return np.bincount(level, log_price - mean, count) / (np.bincount(level, minlength=count) + PRIOR_SALES)


def without_own_prices(design: Design, x: Floats, homes: Homes, log_price: Floats, fold: Ints) -> Floats:
    """The training matrix, with each level's mean price taken from the other folds."""
    x = x.copy()
    for at, table in zip(np.flatnonzero(design.kinds >= OTHER), design.tables, strict=True):
        codes = homes.attributes[:, design.sources[at] - 2]
        for k in np.unique(fold) if design.kinds[at] == LEVEL_PRICE else ():
            others = level_prices(codes[fold != k], log_price[fold != k], len(table))
            x[fold == k, at] = others[np.nan_to_num(codes[fold == k], nan=-1).astype(int)]
    return x


@dataclass(frozen=True)
class Scaler:
    """To zero mean and unit deviation. Values are first held within bounds, against wild extrapolation."""

    low: Floats
    high: Floats
    centre: Floats
    scale: Floats

    def __call__(self, x: Floats) -> Floats:
        return (np.clip(x, self.low, self.high) - self.centre) / self.scale


def fit_scaler(x: Floats, tail: float | None, unscaled: Flags | bool = False) -> Scaler:
    """`tail` is the share at each end that lies outside the bounds. A rare yes or no keeps both values."""
    low, high = np.full((2, x.shape[1]), np.inf) * [[-1], [1]]
    if tail is not None:
        low, high = np.quantile(x, [tail, 1 - tail], axis=0, method="nearest")
        low, high = np.where(low < high, [low, high], [x.min(axis=0), x.max(axis=0)])
    held = np.clip(x, low, high)
    return Scaler(
        low,
        high,
        held.mean(axis=0),
        np.where((held.std(axis=0) > 0) & ~np.asarray(unscaled), held.std(axis=0), 1),
    )
