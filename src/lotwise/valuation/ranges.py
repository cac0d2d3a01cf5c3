"""Ranges, FSD and grades, calibrated in rehearsals: whole fits that some sales were kept out of."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.errors import LotwiseError
from lotwise.numerics.conformal import conformal_quantile
from lotwise.valuation.estimator import Appraised

WANTED_SCORES = {"fast": 1500, "standard": 3000, "best": 3000}
FOLDS = 6
SALES_FOR_LATER = 300
LATER_PRIOR = 300
"""With this many later sales, half of the extra width that they call for is granted."""
PHASE_IN_YEARS = 1 / 12
GRADES = {"high": 0.13, "medium": 0.20, "low": np.inf}
"""The largest FSD of each confidence grade."""


@dataclass(frozen=True)
class Calibration:
    scores: Floats
    """Absolute log errors over spreads, of held-out sales from the fitted period."""
    later_scores: Floats
    """The same, of sales made after those that the rehearsal saw."""

    def half_width(self, appraised: Appraised, years_ahead: Floats, level: float) -> Floats:
        bound = conformal_quantile(self.scores, level)
        if np.isinf(bound):
            count = len(self.scores)
            raise LotwiseError(
                f"The model was calibrated on {count:,} sales, too few for a {100 * level:g}% range. "
                f"Use a --level of at most {1000 * count // (count + 1) / 10:g}."
            )
        z = NormalDist().inv_cdf(0.5 + level / 2)
        return np.hypot(bound * self._spread(appraised, years_ahead), z * appraised.doubt)

    def fsd(self, appraised: Appraised, years_ahead: Floats) -> Floats:
        """The forecast standard deviation of the log error."""
        return np.hypot(self._typical * self._spread(appraised, years_ahead), appraised.doubt)

    def chance_below(self, log_gap: Floats, fsd: Floats) -> Floats:
        """That the price is under exp(`log_gap`) times the value. Errors have the calibrated shape."""
        sizes = self.scores / max(self._typical, 1e-9)
        within = np.searchsorted(sizes, np.abs(log_gap) / np.maximum(fsd, 1e-9)) / (len(sizes) + 1)
        return 0.5 + 0.5 * np.sign(log_gap) * within

    def _spread(self, appraised: Appraised, years_ahead: Floats) -> Floats:
        return appraised.spread * (1 + self._widening * np.clip(years_ahead / PHASE_IN_YEARS, 0, 1))

    @cached_property
    def _typical(self) -> float:
        return float(np.sqrt(np.mean(self.scores**2)))

    @cached_property
    def _widening(self) -> float:
        later = len(self.later_scores)
        if later < 20:
            return 0.0
        ratio = conformal_quantile(self.later_scores, 0.9) / max(conformal_quantile(self.scores, 0.9), 1e-9)
        return max(0.0, ratio - 1) * later / (later + LATER_PRIOR)


def scores_of(errors: Floats, appraised: Appraised, later: Flags) -> tuple[Floats, Floats]:
    """The fields of a Calibration. Later errors are net of the trend's doubt, which ranges add back."""
    net = np.sqrt(np.maximum(errors**2 - (NormalDist().inv_cdf(0.95) * appraised.doubt) ** 2, 0))
    valued = ~np.isnan(errors)
    return (errors / appraised.spread)[valued & ~later], (net / appraised.spread)[valued & later]


def grades(fsd: Floats) -> pl.Series:
    """Null where the FSD is NaN, which sorts last."""
    return pl.Series([*GRADES, None]).gather(np.searchsorted(list(GRADES.values()), fsd))


def rehearsals(owner: Ints, time: Floats, seed: int, effort: str) -> list[Flags]:
    """The sales that each rehearsal keeps out: whole properties, until there are enough scores.

    Where there are dates, the first also keeps out the latest tenth of the sales.
    """
    owners, index = np.unique(owner, return_inverse=True)
    folds = max(FOLDS, len(owner) // WANTED_SCORES[effort] // 2)
    fold = (np.random.default_rng(seed + 1).permutation(len(owners)) % folds)[index]
    count = min(folds, -(-WANTED_SCORES[effort] * folds * 2 // (3 * len(owner))))
    held_out = [fold == k for k in range(count)]
    if len(owner) >= SALES_FOR_LATER and (cut := cut_off(time, 0.1)) is not None:
        held_out[0] |= time > cut
    return held_out


def cut_off(time: Floats, share: float) -> float | None:
    """The time that leaves nearest to `share` of the sales after it, and at most 60%."""
    times, counts = np.unique(time, return_counts=True)
    after = 1 - np.cumsum(counts) / len(time)
    usable = np.flatnonzero((after >= share / 4) & (after <= 0.6))
    return float(times[usable[np.argmin(np.abs(after[usable] - share))]]) if len(usable) else None
