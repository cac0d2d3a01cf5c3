"""The posterior of the fields' hyperparameters: its priors, its mode, and the Laplace approximation."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.nearest import point_tree
from lotwise.numerics.spatial.fields import Likelihood

LENGTH_DEVIATION = 1.5
REACH = 9.0
"""How far, in logs, the search may go from its start."""
STEP = 1e-3


@dataclass(frozen=True)
class Posterior:
    """Noise and amplitudes are half-normal, and length-scales log-normal."""

    likelihood: Likelihood
    scales: Floats
    """Of the noise's prior, then of each amplitude's."""
    lengths: Floats
    """The median of each length-scale's prior. Where the fields are more, the last serves the rest."""

    @property
    def _source(self) -> Ints:
        count = len(self.scales) + len(self.lengths)
        return np.arange(2 * len(self.scales) - 1).clip(max=count - 1)

    def for_each_field(self, theta: Floats) -> Floats:
        return theta[self._source]

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """The log density of the logs, up to a constant, and its gradient."""
        evidence, split = self.likelihood(self.for_each_field(theta)), len(self.scales)
        sizes = (np.exp(theta[:split]) / self.scales) ** 2
        gaps = (theta[split:] - np.log(self.lengths)) / LENGTH_DEVIATION
        prior = theta[:split].sum() - 0.5 * (sizes.sum() + gaps @ gaps)
        gradient = np.bincount(self._source, evidence.gradient) + np.r_[1 - sizes, -gaps / LENGTH_DEVIATION]
        return evidence.log_likelihood + prior, gradient

    @property
    def start(self) -> Floats:
        return np.log(np.r_[self.scales / 2, self.lengths])

    def mode(self) -> Floats:
        # The noise is by far the best known. Steps are in rough standard errors, so one tolerance fits all.
        start, count = self.start, self.likelihood.count
        pace = np.r_[np.sqrt(2 / count), np.full(len(start) - 1, min(0.4, 8 / np.sqrt(count)))]

        def loss(steps: Floats) -> tuple[float, Floats]:
            density, gradient = self(start + pace * steps)
            return -density, -gradient * pace

        bounds = np.column_stack([-REACH / pace, REACH / pace])
        options = {"gtol": 0.02, "ftol": 1e-8, "maxfun": 120, "maxcor": 30}
        found = minimize(
            loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return start + pace * found.x

    def laplace_factor(self, mode: Floats) -> Floats:
        """A matrix F with F F' the inverse Hessian. No direction is left vaguer than a length's prior."""
        gradient = self(mode)[1]
        hessian = np.array([gradient - self(mode + STEP * unit)[1] for unit in np.eye(len(mode))]) / STEP
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        return directions / np.sqrt(np.maximum(curvatures, LENGTH_DEVIATION**-2))


def typical_length(points: Floats) -> float:
    """Between the width of the market and the gaps between its sales."""
    spots = np.unique(points[:: 1 + len(points) // 20_000], axis=0)
    gaps = point_tree(spots).query(
        spots[:: 1 + len(spots) // 500], [min(6, len(spots)), 1 + len(spots) // 8]
    )[0]
    return max(float(np.sqrt(np.median(gaps, axis=0).prod())), 1e-3)
