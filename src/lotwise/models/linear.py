"""Linear regression and the quasi-Poisson GLM, with their coefficient tables."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import stdtr

from lotwise.core.arrays import Floats
from lotwise.core.errors import DeclinedError
from lotwise.core.threads import blocks, thread_map
from lotwise.models.tabular.design import NUMBER, Design
from lotwise.models.tabular.family import Examples, Learned, Tabular, saved_with
from lotwise.numerics.glm import Regression, least_squares, quasi_poisson

FOLDS = 10


@dataclass(frozen=True)
class Coefficients:
    constant: float
    slopes: Floats
    log_bounds: Floats | None
    """For a log link."""

    def predict(self, x: Floats) -> Floats:
        linear = self.constant + x @ self.slopes
        return linear if self.log_bounds is None else np.exp(np.clip(linear, *self.log_bounds))


class Linear(Tabular):
    saved_types = saved_with(Coefficients)
    is_compact = False
    has_unknown_levels = True
    solve: ClassVar = staticmethod(least_squares)

    def learn(self, examples: Examples) -> Learned:
        design, homes, y = examples.design, examples.training.homes, examples.y
        # Centred numbers keep the equations well conditioned, and levels stay sparse.
        centres = np.where(design.kinds == NUMBER, design.constants, 0)
        parts = (design.matrix(homes[b]) - centres for b in blocks(len(y), 8192))
        x = sparse.vstack(
            [sparse.csr_array(np.column_stack([np.ones(len(part)), part])) for part in parts], "csr"
        )
        whole = self.solve(x, y)
        if whole.estimable.sum() > len(y) / 2:
            raise DeclinedError(
                f"{len(y):,} sales are too few for {whole.estimable.sum()} coefficients. "
                "Leave some columns out with --ignore"
            )
        bounds = np.log([y.min() / np.e, y.max() * np.e]) if self.learns_raw_prices else None

        held_out, fold = np.empty(len(y)), examples.folds(FOLDS if x.nnz < 500_000 else None)
        for k, part in enumerate(
            thread_map(lambda k: self.solve(x[fold != k], y[fold != k]), range(fold.max() + 1))
        ):
            held_out[fold == k] = Coefficients(0.0, part.coefficients, bounds).predict(x[fold == k])
        uncentre = np.eye(x.shape[1])
        uncentre[0, 1:] = -centres
        whole = whole._replace(
            coefficients=uncentre @ whole.coefficients, covariance=uncentre @ whole.covariance @ uncentre.T
        )
        predictor = Coefficients(float(whole.coefficients[0]), whole.coefficients[1:], bounds)
        fit: dict[str, list[Any]] = {
            "sales": [len(y)],
            "coefficients": [int(whole.estimable.sum())],
            "dispersion": [whole.dispersion],
        }
        return Learned(predictor, held_out, {"coefficients": _table(whole, design, x), "fit": fit})


class Glm(Linear):
    learns_raw_prices = True
    solve: ClassVar = staticmethod(quasi_poisson)


def _table(fit: Regression, design: Design, x: sparse.csr_array) -> dict[str, list[Any]]:
    """A reference level has a row of its own, without an estimate."""
    n, errors, counts = x.shape[0], np.sqrt(np.diag(fit.covariance).clip(0)), x.sum(axis=0)
    names = np.array(design.names, object)
    rows: list[tuple[Any, ...]] = []
    for at, (name, level, kind) in enumerate(
        [("(intercept)", "", None), *zip(design.names, design.levels, design.kinds, strict=True)]
    ):
        if at and name in design.references and rows[-1][0] != name:
            rows.append(
                (
                    name,
                    design.references[name],
                    n - int(counts[1:][names == name].sum()),
                    *[None] * 5,
                    "",
                    "reference level",
                )
            )
        count, median = (n, float(design.constants[at - 1])) if kind == NUMBER else (int(counts[at]), None)
        figures: tuple[Any, ...] = (None, None, None, None, "", "repeats earlier terms")
        if fit.estimable[at]:
            t = float(fit.coefficients[at] / max(errors[at], 1e-300))
            p = float(2 * stdtr(n - fit.estimable.sum(), -abs(t)))
            figures = (
                float(fit.coefficients[at]),
                float(errors[at]),
                t,
                p,
                "*" * sum(p < a for a in (0.05, 0.01, 0.001)),
                "",
            )
        rows.append((name, level, count, median, *figures))
    columns = ("term", "level", "count", "median", "estimate", "std_error", "t", "p", "stars", "note")
    return dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))
