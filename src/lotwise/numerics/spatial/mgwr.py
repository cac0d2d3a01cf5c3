"""Multiscale GWR (Fotheringham, Yang and Kang 2017): back-fitting, with a bandwidth for each term."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.nearest import tiles
from lotwise.numerics.spatial.gwr import LEAST_RIDGE, WeightedRegression
from lotwise.numerics.spatial.windows import Criterion, Curve, Survey, Window, bandwidth_limits, score

EXACT_ROWS = 2048
BINS_A_WINDOW = 64
"""Past EXACT_ROWS, rows are pooled in bins so that an adaptive window holds one to two times this many."""
TOLERANCE = 1e-5
MOST_SWEEPS = 200
MOST_SEARCHES = 10
BINNED_SEARCHES = 4
STEADY_SWEEPS = 3
PROBES = 48
PROBE_SWEEPS = 12


@dataclass(frozen=True)
class Term:
    """One column's local regression, for one or more targets."""

    window: Window
    sources: Floats
    sums: Floats
    """For each source: the column's square, then its product with each target."""
    ridge: float

    def smoothed(self, survey: Survey) -> tuple[Floats, Floats]:
        """The coefficients, and the weighted squares that they rest on."""
        local, whole = survey.sums(self.window, self.sums), self.sums.sum(axis=0)
        local += self.ridge * whole / whole[0]
        return local[:, 1:] / local[:, :1], local[:, 0]

    def at(self, points: Floats) -> Floats:
        return self.smoothed(Survey(points, self.sources))[0]


@dataclass(frozen=True)
class Multiscale:
    columns: Ints
    terms: tuple[Term, ...]
    fixed: Floats
    """The coefficients of the other columns, and zeros for these."""

    def predict(self, points: Floats, x: Floats) -> Floats:
        varying = (
            x[:, column] * term.at(points)[:, 0]
            for column, term in zip(self.columns, self.terms, strict=True)
        )
        return x @ self.fixed[:, 0] + sum(varying)


class Backfit(NamedTuple):
    model: Multiscale
    residuals: Floats
    windows: list[Window]
    curves: list[Curve]


class Backfitter:
    def __init__(self, points: Floats, x: Floats, columns: Ints, ridge: float) -> None:
        self.points, self.x, self.columns, self.ridge = points, x, columns, max(ridge, LEAST_RIDGE)
        self._others = np.delete(np.arange(x.shape[1]), columns)
        self._levels: dict[int, tuple[sparse.csr_array, Survey, Survey]] = {}

    def fit(
        self, y: Floats, windows: list[Window], criterion: Criterion | None, sweeps: int = MOST_SWEEPS
    ) -> Backfit:
        """`y` has a column for each target. With a criterion, the first chooses the bandwidths."""
        x, others, windows = self.x, self.x[:, self._others], list(windows)
        fixed = np.linalg.lstsq(x.T @ x, x.T @ y)[0]
        parts, residuals = [x[:, [column]] * fixed[column] for column in self.columns], y - x @ fixed
        fixed[self.columns], project = 0, np.linalg.pinv(others.T @ others)
        if criterion:
            parts, residuals = self._start(residuals + sum(parts), windows[0], criterion)
        curves: list[Curve] = []
        steady, searches = 0, MOST_SEARCHES if len(y) <= EXACT_ROWS else BINNED_SEARCHES
        for sweep in range(sweeps):
            terms, change, before = [], 0.0, np.array([window.bandwidth for window in windows])
            is_searching = criterion is not None and steady < STEADY_SWEEPS and sweep < searches
            curves = [] if is_searching else curves
            step = project @ (others.T @ residuals)
            fixed[self._others] += step
            residuals -= others @ step
            for at, column in enumerate(self.columns):
                partial = residuals + parts[at]
                products = x[:, [column]] * np.column_stack([x[:, column], partial])
                if criterion and is_searching:
                    windows[at], curve = self._search(column, partial[:, 0], products, windows[at], criterion)
                    curves.append(curve)
                term, survey, _ = self._term(windows[at], products)
                part = x[:, [column]] * term.smoothed(survey)[0]
                change += ((part - parts[at]) ** 2).sum()
                parts[at], residuals = part, partial - part
                terms.append(term)
            steady = (steady + 1) * np.allclose(before, [window.bandwidth for window in windows], rtol=0.02)
            if change / len(y) <= TOLERANCE**2 * ((y - residuals) ** 2).sum():
                break
        return Backfit(Multiscale(self.columns, tuple(terms), fixed), residuals, windows, curves)

    def own_pull(self, fit: Backfit, group: Ints) -> Floats:
        """How far each row's group moved its estimate, to first order."""
        pull, residuals = np.zeros(len(group)), fit.residuals[:, 0]
        for column, window in zip(self.columns, fit.windows, strict=True):
            x = self.x[:, column]
            term, survey, _ = self._term(window, np.column_stack([x * x, x]))
            squares, own = term.smoothed(survey)[1], np.bincount(group, x * x)[group]
            pull += x * np.bincount(group, x * residuals)[group] / np.maximum(squares - own, 0.1 * squares)
        others = self.x[:, self._others]
        leverages = ((others @ np.linalg.pinv(others.T @ others)) * others).sum(axis=1).clip(max=0.9)
        return pull + residuals * leverages / (1 - leverages)

    def probe(self, fit: Backfit, seed: int) -> tuple[Multiscale, float]:
        """The fit is linear in y, so its scatter over targets of pure noise gives its standard errors.

        Returns the fit to that noise, and the noise's deviation in the real target.
        """
        noise = np.random.default_rng(seed).choice([-1.0, 1.0], (len(self.x), PROBES))
        probed = self.fit(noise, fit.windows, None, PROBE_SWEEPS)
        return probed.model, float(np.sqrt(np.mean(fit.residuals**2) / (np.mean(probed.residuals**2) + 1e-9)))

    def _start(self, y: Floats, window: Window, criterion: Criterion) -> tuple[list[Floats], Floats]:
        """Each term's part in a GWR with one bandwidth, and what they leave."""
        x = self.x[:, self.columns]
        single = WeightedRegression(window, self.ridge, self.points, x, y[:, 0]).searched(criterion)[0]
        parts = x * single.local(Survey(self.points, self.points)).coefficients
        return np.hsplit(parts, x.shape[1]), y - parts.sum(axis=1, keepdims=True)

    def _search(
        self, column: int, partial: Floats, products: Floats, window: Window, criterion: Criterion
    ) -> tuple[Window, Curve]:
        def scorer(bandwidth: float) -> float:
            term, _, sample = self._term(replace(window, bandwidth=bandwidth), products)
            coefficients, squares = (each[sample.rows] for each in term.smoothed(sample))
            x = self.x[sample.rows, column]
            return score(
                criterion, partial[sample.rows] - x * coefficients[:, 0], x * x / squares, len(partial)
            )

        curve = Curve(scorer, window.is_adaptive)
        limits = bandwidth_limits(self.points, 1, window.decay, window.is_adaptive)
        is_exact = window.is_adaptive and len(partial) <= EXACT_ROWS
        return replace(window, bandwidth=curve.golden_section(*limits, 0 if is_exact else 0.1)), curve

    def _term(self, window: Window, products: Floats) -> tuple[Term, Survey, Survey]:
        """With the surveys of all the rows and of a sample."""
        count = len(self.points)
        is_binned = window.is_adaptive and count > EXACT_ROWS
        size = 2 ** int(np.log2(max(1, window.bandwidth // BINS_A_WINDOW))) if is_binned else 1
        if size not in self._levels:
            bins = tiles(self.points, size) if size > 1 else list(np.arange(count)[:, None])
            pool = sparse.csr_array((np.ones(count), np.concatenate(bins), np.cumsum([0, *map(len, bins)])))
            centres = pool @ self.points / pool.sum(axis=1)[:, None]
            whole = Survey(self.points, centres)
            self._levels[size] = (
                pool,
                whole,
                Survey(self.points, centres, EXACT_ROWS) if count > EXACT_ROWS else whole,
            )
        pool, whole, sample = self._levels[size]
        if is_binned:
            window = replace(window, bandwidth=round(window.bandwidth * len(whole.sources) / count))
        return Term(window, whole.sources, pool @ products, self.ridge), whole, sample
