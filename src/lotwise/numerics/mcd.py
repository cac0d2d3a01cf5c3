"""Robust Mahalanobis distances, by the FAST-MCD of Rousseeuw and Van Driessen (1999)."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtri

from lotwise.core.arrays import Floats, Ints

STARTS = 500
FINALISTS = 10
START_ROWS = 400
FINALIST_ROWS = 1500
MOST_STEPS = 30
RIDGE = 1e-9


class Ellipsoids(NamedTuple):
    """Several at once: the first axis counts them."""

    centres: Floats
    covariances: Floats

    def distances(self, x: Floats) -> Floats:
        """Squared, of each row under each ellipsoid."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariances))
        white = whitening @ x.T - whitening @ self.centres[:, :, None]
        return np.einsum("kpn,kpn->kn", white, white)

    def smallest(self, count: int) -> "Ellipsoids":
        order = np.argsort(np.linalg.slogdet(self.covariances)[1], kind="stable")[:count]
        return Ellipsoids(self.centres[order], self.covariances[order])


def robust_distances(x: Floats, seed: int = 0) -> Floats:
    """Squared distances of the rows from the reweighted MCD estimate. Chi-square for Gaussian rows."""
    x = (x - np.median(x, axis=0)) / x.std(axis=0)
    n, p = x.shape
    random = np.random.default_rng(seed)
    shuffled = x[random.permutation(n)]
    share = (n + p + 1) // 2 / n
    few = shuffled[:START_ROWS]
    fits = _fitted(few, random.random((STARTS, len(few))).argpartition(p, axis=1)[:, : p + 1])
    fits = _concentrated(fits, few, share, 2).smallest(FINALISTS)
    fits = _concentrated(fits, shuffled[:FINALIST_ROWS], share, MOST_STEPS).smallest(1)
    raw = _concentrated(fits, shuffled[:50_000], share, MOST_STEPS)
    inliers = raw.distances(x)[0] / _consistency(share, p) <= chdtri(p, 0.025)
    return _fitted(x, np.flatnonzero(inliers)[None]).distances(x)[0] / _consistency(0.975, p)


def _fitted(x: Floats, subsets: Ints) -> Ellipsoids:
    chosen = x[subsets]
    centres = chosen.mean(axis=1)
    chosen -= centres[:, None]
    return Ellipsoids(centres, chosen.mT @ chosen / subsets.shape[1] + RIDGE * np.eye(x.shape[1]))


def _concentrated(fits: Ellipsoids, x: Floats, share: float, steps: int) -> Ellipsoids:
    h = round(share * len(x))
    for _ in range(steps):
        before, fits = fits, _fitted(x, fits.distances(x).argpartition(h - 1, axis=1)[:, :h])
        if np.allclose(before.centres, fits.centres, rtol=0, atol=1e-4):
            break
    return fits


def _consistency(share: float, p: int) -> float:
    """What the covariance of the central `share` of Gaussian rows must be multiplied by."""
    return share / chdtr(p + 2, chdtri(p, 1 - share))
