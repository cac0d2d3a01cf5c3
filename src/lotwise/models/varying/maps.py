"""Coefficients on a grid, and in units that people read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.models.varying.terms import Terms
from lotwise.numerics import sphere
from lotwise.numerics.nearest import point_tree

Z_90 = 1.6448536269514722
SMALLEST_CELL_KM = 0.02
AROUND = np.array([(east, north) for east in (-1, 0, 1) for north in (-1, 0, 1)])


def sites_among(points: Floats, count: int) -> tuple[Floats, float]:
    """The centres of up to `count` square cells that hold a sale or touch one that does, and their side."""
    if not count:
        return points[:0], 0.0
    flat = points[:: 1 + len(points) // max(30_000, 4 * count), :2]
    gaps = point_tree(flat).query(flat[:: 1 + len(flat) // 500], [2])[0]
    # Cells much finer than the gaps between sales would leave a map of specks.
    side = max(float(np.quantile(gaps, 0.75)), SMALLEST_CELL_KM)

    def cells(side: float) -> Floats:
        held = np.unique(np.floor(flat / side) @ [1, 1j])
        return np.unique(held[:, None] + AROUND @ [1, 1j])

    while len(found := cells(side)) > max(count, 4 * len(AROUND)):
        side *= max(1.05, np.sqrt(len(found) / count))
    centres = side * (np.column_stack([found.real, found.imag]) + 0.5)
    radius = sphere.EARTH_RADIUS_KM
    return np.column_stack([centres, np.sqrt((radius**2 - (centres**2).sum(axis=1)).clip(0)) - radius]), side


@dataclass(frozen=True)
class CoefficientMap:
    sites: Floats
    side_km: float
    axes: Floats
    columns: Ints
    means: Floats
    deviations: Floats

    def table(self, terms: Terms, centre: float) -> dict[str, list[Any]]:
        """A row for each term and cell. Money is for the average home there, at the last sale's date."""
        steps, count = terms.per_unit[self.columns], len(self.columns)
        worth, effects = np.exp(centre + self.means[:, :1]), np.exp((self.means * steps).clip(-20, 20))
        share, doubt = effects - 1, effects * self.deviations * steps
        money, money_doubt = worth * share, worth * doubt
        money[:, 0], money_doubt[:, 0] = worth[:, 0], worth[:, 0] * self.deviations[:, 0]
        places = np.column_stack([sphere.degrees(self.sites, self.axes).round(6), self.sites[:, :2].round(4)])
        figures = {"percent": 100 * share, "percent_se": 100 * doubt, "money": money, "money_se": money_doubt}
        return {
            "term": [terms.labels[column] for column in self.columns for _ in range(len(self.sites))],
            **dict(
                zip(("lat", "lon", "km_east", "km_north"), np.tile(places.T, count).tolist(), strict=True)
            ),
            "cell_km": [self.side_km] * share.size,
            **{name: cells.T.ravel().tolist() for name, cells in figures.items()},
        }


def global_table(terms: Terms, varying: Ints, means: Floats, errors: Floats) -> dict[str, list[Any]]:
    """The change in price for one unit more of each term, with a 90% interval."""
    ends = {"percent": means, "low": means - Z_90 * errors, "high": means + Z_90 * errors}
    return {
        "term": terms.labels[1:],
        **{
            name: (100 * np.expm1((end * terms.per_unit).clip(-20, 20)))[1:].tolist()
            for name, end in ends.items()
        },
        "varies": np.isin(np.arange(1, len(means)), varying).tolist(),
    }
