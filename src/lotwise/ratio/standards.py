"""The IAAO's acceptable ranges, and the verdict on a figure."""

from typing import NamedTuple

import numpy as np

from lotwise.core.errors import LotwiseError, suggestion
from lotwise.ratio.statistics import Figure

Range = tuple[float, float]


class Edition(NamedTuple):
    level: float
    most_trimmed: float
    ranges: dict[str, Range]
    cods: dict[str, Range]


_BOTH: dict[str, Range] = {"median": (0.9, 1.1), "prd": (0.98, 1.03), "prb": (-0.05, 0.05)}
EDITIONS = {
    2013: Edition(
        0.95,
        0.05,
        _BOTH,
        {
            "residential": (5, 15),
            "residential-homogeneous": (5, 10),
            "residential-rural": (5, 20),
            "commercial": (5, 20),
            "commercial-urban": (5, 15),
            "multi-unit": (5, 20),
            "vacant-land": (5, 25),
        },
    ),
    2026: Edition(
        0.9,
        0.1,
        _BOTH | {"vei": (-10, 10), "mki": (0.95, 1.05)},
        {
            "residential": (5, 15),
            "residential-homogeneous": (4, 10),
            "residential-rural": (10, 20),
            "residential-distressed": (10, 25),
            "residential-emerging": (10, 35),
            "multi-unit": (7, 20),
            "multi-unit-rural": (10, 25),
            "multi-unit-distressed": (10, 30),
            "multi-unit-emerging": (10, 35),
            "commercial": (10, 25),
            "commercial-condo": (5, 15),
            "commercial-thin": (10, 30),
            "commercial-distressed": (10, 35),
            "commercial-emerging": (10, 40),
            "vacant-land": (10, 20),
            "vacant-land-thin": (10, 25),
            "vacant-land-rural": (10, 30),
            "vacant-land-distressed": (10, 30),
            "vacant-land-emerging": (10, 45),
            "agricultural": (10, 25),
            "agricultural-distressed": (10, 45),
            "agricultural-emerging": (10, 45),
        },
    ),
}
STRATUM_SLACK = 0.05
"""How far a stratum's median may be from the overall one."""


def ranges_for(edition: int, property_class: str) -> dict[str, Range]:
    cods = EDITIONS[edition].cods
    if property_class not in cods:
        raise LotwiseError(
            f"The {edition} edition has no class {property_class!r}. {suggestion(property_class, list(cods))}"
        )
    return EDITIONS[edition].ranges | {"cod": cods[property_class]}


def verdict(measure: str, figure: Figure, limits: Range) -> str | None:
    """Only an interval wholly beyond the range fails. A low COD is a sign of chasing, not a failure."""
    estimate, low, high = np.round(figure, 10)
    least, most = 0 if measure == "cod" else limits[0], limits[1]
    if np.isnan(estimate):
        return None
    if least <= estimate <= most:
        return "inside"
    return "outside" if high < least or low > most else "inconclusive"
