"""Rank-normal scores: any column becomes roughly standard normal, whatever its unit or outliers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lotwise.core.arrays import Floats

MOST_STEPS = 200


@dataclass(frozen=True)
class Scorer:
    values: Floats
    scores: Floats

    def __call__(self, column: Floats) -> Floats:
        """Blanks stay NaN. Values past the ends take the end's score."""
        return np.where(np.isnan(column), np.nan, np.interp(column, self.values, self.scores))


def fit_scorer(column: Floats) -> Scorer:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not len(values):
        return Scorer(np.zeros(1), np.zeros(1))
    scores = ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))
    if len(values) > MOST_STEPS:
        above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], MOST_STEPS))
        kept = np.unique(np.r_[above, above - 1].clip(0, len(values) - 1))
        values, scores = values[kept], scores[kept]
    return Scorer(values, scores)


def correlations(columns: Floats) -> Floats:
    """Pearson's, with zeros for a constant column."""
    centred = columns - columns.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return unit.T @ unit
