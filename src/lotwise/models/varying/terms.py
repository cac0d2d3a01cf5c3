"""The columns of a varying regression: an intercept, then standardised numbers and indicators."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError, suggestion
from lotwise.core.names import matching
from lotwise.features.homes import Homes
from lotwise.models.base import Training
from lotwise.models.tabular.design import NUMBER, Design, Scaler, fit_design, fit_scaler, without_own_prices
from lotwise.models.tabular.family import CODE_FOLDS
from lotwise.numerics.scores import correlations

LOCATION = "location"
SALES_A_TERM = 8


@dataclass(frozen=True)
class Terms:
    design: Design
    kept: Ints
    logged: Ints
    """The area's place among the kept columns, if it enters as its log."""
    scaler: Scaler

    def matrix(self, homes: Homes) -> Floats:
        return self.standardised(self.design.matrix(homes))

    def standardised(self, matrix: Floats) -> Floats:
        return np.column_stack([np.ones(len(matrix)), self.scaler(_chosen(matrix, self.kept, self.logged))])

    @property
    def labels(self) -> list[str]:
        labels = self.design.labels
        return [LOCATION, *(labels[at] for at in self.kept)]

    @property
    def is_number(self) -> list[bool]:
        return [False, *(self.design.kinds[self.kept] == NUMBER)]

    @property
    def per_unit(self) -> Floats:
        """From a coefficient to the change in log price for one unit more, at the typical area."""
        steps = 1 / self.scaler.scale
        steps[self.logged] /= np.exp(self.scaler.centre[self.logged])
        return np.r_[1, steps]

    def named(self, names: tuple[str, ...]) -> Ints:
        """The intercept, and these columns. A category stands for all of its levels."""
        sources, chosen = [self.design.names[at] for at in self.kept], [0]
        for name in names:
            if (found := matching(name, sources)) is None:
                known = list(dict.fromkeys(sources))
                raise LotwiseError(
                    f"vary names {name!r}, which is not a column of the model. {suggestion(name, known)}"
                )
            own = [at + 1 for at, source in enumerate(sources) if source == found]
            chosen += [at for at in own if self.is_number[at]] or own
        return np.array(list(dict.fromkeys(chosen)))


def _chosen(matrix: Floats, kept: Ints, logged: Ints) -> Floats:
    chosen = matrix[:, kept]
    chosen[:, logged] = np.log(chosen[:, logged])
    return chosen


def fit_terms(training: Training, log_price: Floats, log_area: bool) -> tuple[Terms, Floats]:
    """With the training matrix. The map itself says where a home is, so places and degrees are left out."""
    design, layout, homes = fit_design(training, log_price, is_compact=True), training.layout, training.homes
    matrix = without_own_prices(design, design.matrix(homes), homes, log_price, training.owner % CODE_FOLDS)
    is_reference = [
        design.references.get(name) == level for name, level in zip(design.names, design.levels, strict=True)
    ]
    is_area = (design.sources - 2 == layout.area) & (design.kinds == NUMBER)
    usable = (design.sources >= 2) & ~np.isin(design.sources - 2, layout.places) & ~np.array(is_reference)
    sample = slice(None, None, 1 + len(matrix) // 5000)
    strength = np.abs(correlations(np.column_stack([log_price[sample], matrix[sample]]))[0, 1:]) + is_area
    kept = np.flatnonzero(usable & (np.ptp(matrix, axis=0) > 0))
    kept = np.sort(kept[np.argsort(-strength[kept], kind="stable")[: len(matrix) // SALES_A_TERM]])
    logged = np.flatnonzero(is_area[kept] & log_area)
    terms = Terms(design, kept, logged, fit_scaler(_chosen(matrix, kept, logged), tail=0))
    return terms, terms.standardised(matrix)
