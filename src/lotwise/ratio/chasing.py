"""Screens for sales chasing: values that were set from the sale prices. They are signs, not proof."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from lotwise.core.arrays import Floats
from lotwise.ratio.statistics import Sample

BAND = 0.02
FEWEST = 30
SIGNIFICANT = 0.05


class Sign(NamedTuple):
    screen: str
    flagged: bool
    finding: str


def from_ratios(sample: Sample, least_cod: float) -> list[Sign]:
    if sample.n < FEWEST:
        return []
    ratio, cod = sample.ratio, sample.cod().estimate
    close = 100 * np.mean(np.abs(ratio / sample.middle - 1) <= BAND + 1e-10)
    critical = np.floor(100 * (2 * ndtr(BAND / (1.25 * least_cod / 100)) - 1)) + 1
    values, counts = np.unique(ratio.round(10), return_counts=True)
    normal = np.diff(ndtr((1 + np.array([-BAND, BAND]) - ratio.mean()) / (ratio.std(ddof=1) + 1e-12)))[0]
    spike, at = counts.max() / sample.n, values[counts.argmax()]
    is_spiked = (
        spike > 0.05 and abs(at - 1) <= BAND and abs(np.mean(np.abs(ratio - 1) <= BAND) - normal) > 0.05
    )
    return [
        Sign("low COD", bool(cod < least_cod), f"The COD is {cod:.1f}; under {least_cod:g} is seldom real."),
        Sign(
            "concentration",
            bool(close >= critical),
            f"{close:.1f}% of ratios are within 2% of the median; {critical:.0f}% would be too many.",
        ),
        Sign(
            "spike", bool(is_spiked), f"The commonest ratio, {at:.3f}, has {100 * spike:.1f}% of the sales."
        ),
    ]


def split_sample(before: Sample, after: Sample) -> list[Sign]:
    """Sales made after the values were fixed cannot have been chased."""
    if min(before.n, after.n) < FEWEST:
        return []
    early, late = before.cod(), after.cod()
    finding = f"The COD is {early.estimate:.1f} before the values were fixed, and {late.estimate:.1f} after."
    return [Sign("split sample", bool(early.estimate == 0 < late.low or early.high < late.low), finding)]


def value_change(sold: Floats, unsold: Floats) -> list[Sign]:
    """Of this year's value over last year's."""
    if min(len(sold), len(unsold)) < FEWEST:
        return []
    own, other = (100 * (np.median(each) - 1) for each in (sold, unsold))
    flagged = abs(own - other) > (3 if abs(own) < 5 else 5) and _differ(sold, unsold)
    return [
        Sign(
            "value change",
            bool(flagged),
            f"Sold properties moved {own:+.1f}%, and unsold ones {other:+.1f}%.",
        )
    ]


def unit_values(sold: Floats, unsold: Floats) -> list[Sign]:
    if min(len(sold), len(unsold)) < FEWEST:
        return []
    gap = 100 * (np.median(sold) / np.median(unsold) - 1)
    finding = f"For each unit of area, sold properties are valued {gap:+.1f}% against unsold ones."
    return [Sign("unit values", bool(abs(gap) > 5 and _differ(sold, unsold)), finding)]


def _differ(one: Floats, other: Floats) -> bool:
    from scipy.stats import mannwhitneyu

    return bool(mannwhitneyu(one, other).pvalue < SIGNIFICANT)
