"""Multivariate adaptive regression splines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats
from lotwise.models.tabular.design import Design, Scaler, fit_scaler
from lotwise.models.tabular.family import Examples, Learned, Tabular, saved_with
from lotwise.numerics.mars import Splines, fit_mars
from lotwise.numerics.ridge import fold_moments, ridge_without_each

TERMS = {"fast": 41, "standard": 61, "best": 121}
SALES_A_TERM = 100
"""With this many, no one sale shapes the choice of terms, so folds only refit the coefficients."""
FOLDS = 10


@dataclass(frozen=True)
class SplineModel:
    scaler: Scaler
    splines: Splines

    def predict(self, x: Floats) -> Floats:
        return self.splines.predict(self.scaler(x))


class Mars(Tabular):
    saved_types = saved_with(SplineModel)

    degree: int = Field(2, ge=1, le=3)
    """The most hinges in a term."""
    terms: int | None = Field(None, ge=3, le=201)
    """The most before pruning."""

    def learn(self, examples: Examples) -> Learned:
        x, y = examples.x, examples.y
        scaler = fit_scaler(x, 0.002)
        z = scaler(x)
        terms = self.terms or max(5, min(TERMS[examples.training.effort], len(y) // 8))
        if len(y) < SALES_A_TERM * terms:
            model, held_out = examples.cross_fit(
                lambda rows: SplineModel(scaler, fit_mars(z[rows], y[rows], self.degree, terms)[0]), x
            )
        else:
            splines, basis = fit_mars(z, y, self.degree, terms)
            fold = examples.folds(FOLDS)
            refits = ridge_without_each(
                fold_moments(basis, y, np.ones(len(y)), fold, FOLDS), 1e-6 * np.eye(basis.shape[1])
            )
            model, held_out = SplineModel(scaler, splines), (basis * refits[fold]).sum(axis=1)
        return Learned(model, held_out, {"terms": _table(model, examples.design)})


def _table(model: SplineModel, design: Design) -> dict[str, list[Any]]:
    """In the columns' own units. h(u) is max(0, u)."""
    splines, scaler, labels = model.splines, model.scaler, design.labels
    knots = splines.knots * scaler.scale[splines.columns] + scaler.centre[splines.columns]
    terms = []
    for hinges in zip(splines.columns, knots, splines.signs, strict=True):
        parts = [
            f"[{labels[j]}]"
            if design.is_indicator[j] and sign > 0
            else f"h([{labels[j]}] {'-+'[int(t < 0)]} {abs(t):.7g})"
            if sign > 0
            else f"h({t:.7g} - [{labels[j]}])"
            for j, t, sign in zip(*hinges, strict=True)
            if sign
        ]
        terms.append(" * ".join(parts) or "1")
    sizes = np.where(splines.signs == 0, 1, scaler.scale[splines.columns]).prod(axis=1)
    return {"term": terms, "coefficient": (splines.coefficients / sizes).tolist()}
