"""The attributes as every stage sees them: numbers with their scores, and category codes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.features.homes import Homes, Layout
from lotwise.numerics.scores import Scorer, correlations, fit_scorer

SIZE_CORRELATION = 0.5
MOST_RATIOS = 12
OFTEN_THE_WHOLE = 0.2


class Described(NamedTuple):
    position: Floats
    time: Floats
    scores: Floats
    """Rank-normal scores of the numbers and ratios; NaN for a blank."""
    codes: Ints
    """0 for a blank, then the levels from 1."""
    log_area: Floats
    """About its median; zero without an area."""

    def rows(self, chosen: Ints | slice) -> "Described":
        return Described._make(column[chosen] for column in self)


@dataclass(frozen=True)
class Inputs:
    numbers: Ints
    categories: Ints
    size: int | None
    """The area, or failing that the number that the others grow with."""
    sized: Ints
    """Numbers that also enter divided by the size."""
    scorers: tuple[Scorer, ...]
    area: int | None
    median_area: float
    parts: Ints
    """The scores of parts that are often the whole area, such as the area above ground. The market model has
    only their shares, or they would take the effect of size from the area itself."""

    def describe(self, homes: Homes) -> Described:
        numbers = _numbers(homes.attributes, self.numbers, self.size, self.sized)
        scores = np.empty(numbers.shape, np.float32)
        for column, scorer in enumerate(self.scorers):
            scores[:, column] = scorer(numbers[:, column])
        codes = np.nan_to_num(homes.attributes[:, self.categories] + 1).astype(np.int32)
        area = np.ones(len(homes)) if self.area is None else homes.attributes[:, self.area]
        return Described(
            homes.position, homes.time, scores, codes, np.nan_to_num(np.log(area / self.median_area))
        )


def fit_inputs(homes: Homes, layout: Layout) -> Inputs:
    attributes = homes.attributes
    distinct = np.array([len(np.unique(column)) for column in attributes.T], int)
    numbers = np.flatnonzero((layout.level_counts == 0) & (distinct > 1))
    categories = np.flatnonzero((layout.level_counts > 0) & (distinct > 1))
    area = layout.area if layout.area in numbers.tolist() else None
    size, sized = _size_and_sized(attributes, numbers[distinct[numbers] > 4], area)
    columns = _numbers(attributes, numbers, size, sized)
    scorers = [fit_scorer(column) for column in columns.T]
    parts = [at for at in range(len(sized)) if (columns[:, len(numbers) + at] == 1).mean() > OFTEN_THE_WHOLE]
    for at in parts:  # by rank, the least step from the whole would be a leap
        scorers[len(numbers) + at] = Scorer(np.array([0.0, 1.0]), np.array([-3.0, 1.0]))
    median_area = 1.0 if area is None else float(np.nanmedian(attributes[:, area]))
    return Inputs(
        numbers,
        categories,
        size,
        sized,
        tuple(scorers),
        area,
        median_area,
        np.searchsorted(numbers, sized[parts]),
    )


def _size_and_sized(attributes: Floats, graded: Ints, area: int | None) -> tuple[int | None, Ints]:
    if len(graded) < 2:
        return None, graded[:0]
    sample = attributes[:: 1 + len(attributes) // 10_000, graded]
    related = np.abs(correlations(np.nan_to_num(np.column_stack([fit_scorer(c)(c) for c in sample.T]))))
    related = np.where(related > SIZE_CORRELATION, related, 0) * (1 - np.eye(len(graded)))
    eligible = np.asarray(~(attributes[:, graded] <= 0).any(axis=0) if area is None else graded == area)
    hub = np.argmax(related.sum(axis=1) * eligible)
    if not eligible[hub] or not related[hub].any():
        return None, graded[:0]
    closest = np.argsort(-related[hub], kind="stable")[:MOST_RATIOS]
    return int(graded[hub]), np.sort(graded[closest[related[hub, closest] > 0]])


def _numbers(attributes: Floats, numbers: Ints, size: int | None, sized: Ints) -> Floats:
    if size is None:
        return attributes[:, numbers]
    divisor = np.where(attributes[:, [size]] > 0, attributes[:, [size]], np.nan)
    return np.column_stack([attributes[:, numbers], attributes[:, sized] / divisor])
