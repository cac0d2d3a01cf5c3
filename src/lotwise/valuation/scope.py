"""Whether a property is within what the sales can speak for, and if not, why."""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Flags, Floats
from lotwise.core.errors import quoted
from lotwise.features.homes import UNSEEN, Homes
from lotwise.valuation.estimator import Market

NEAR_KM = 1.0
FAR_KM = 25.0
ODD_AREA = 1.5
ABSURD_AREA = 5.0
"""Factors beyond the smallest and largest area sold."""
ODD_YEARS = 2.0
STRAY_RANK = 3
"""Distances are to the third nearest sale, so that a stray point or two don't make a market."""


@dataclass(frozen=True)
class Scope:
    near_km: float
    far_km: float
    lowest: Floats
    highest: Floats
    """For each attribute, the bounds past which it is far outside what was seen."""


@dataclass(frozen=True)
class Verdicts:
    status: list[str]
    refused: Flags
    unsupported: Flags
    """Valued, but where the ranges were never tested."""


def fit_scope(market: Market) -> Scope:
    sold, layout = market.register.homes, market.encoder.layout
    sample = sold.position[:: 1 + len(sold) // 20_000]
    gaps = market.donors.tree.query(sample, [STRAY_RANK + 1])[0]
    near = max(NEAR_KM, 2 * float(np.quantile(gaps, 0.99, method="lower")))
    least, most = np.array([_extent(column) for column in sold.attributes.T]).reshape(-1, 2).T
    lowest, highest = least - (most - least) / 2, most + (most - least) / 2
    if layout.area is not None:
        lowest[layout.area], highest[layout.area] = (
            least[layout.area] / ODD_AREA,
            most[layout.area] * ODD_AREA,
        )
    lowest[layout.level_counts > 0], highest[layout.level_counts > 0] = -np.inf, np.inf
    return Scope(near, max(FAR_KM, 5 * near), lowest, highest)


def _extent(column: Floats) -> tuple[float, float]:
    """Less one stray at each end, such as a house with 33 bedrooms, where values are many."""
    values = np.sort(column[~np.isnan(column)])
    strays = int(len(values) >= 1000)
    return (values[strays], values[-1 - strays]) if len(values) else (-np.inf, np.inf)


def column_faults(market: Market, homes: Homes) -> list[str]:
    """Name the columns that tell the model nothing about any of the homes."""
    unknown, blank = market.donors.unknown(homes).all(axis=0), np.isnan(homes.attributes).all(axis=0)
    stand_in = "Similar sales nearby stand in, and the ranges allow for that."
    faults = {
        f"wholly blank. {stand_in}": unknown & blank,
        f"unlike any sale's. {stand_in}": unknown & ~blank,
        "wholly blank. Some sales had such blanks, and these rows are valued like those.": ~unknown & blank,
    }
    names = np.array(market.encoder.layout.names, object)
    return [
        f"{quoted(names[columns])} {'is' if columns.sum() == 1 else 'are'} {fault}"
        for fault, columns in faults.items()
        if len(homes) and columns.any()
    ]


def judge(scope: Scope, market: Market, homes: Homes) -> Verdicts:
    layout, times = market.encoder.layout, market.period
    refusals: dict[int, list[str]] = {}
    cautions: dict[int, list[str]] = {}

    def note(notes: dict[int, list[str]], rows: Flags, reason: str, figures: Floats | None = None) -> None:
        for row in np.flatnonzero(rows).tolist():
            notes.setdefault(row, []).append(reason if figures is None else reason.format(figures[row]))

    has_place = market.donors.known_place(homes) >= 0
    if layout.has_coordinates:
        on_map = ~np.isnan(homes.position[:, 0])
        km = np.zeros(len(homes))
        km[on_map] = market.donors.tree.query(homes.position[on_map], [STRAY_RANK])[0][:, 0]
        note(refusals, ~on_map & ~has_place, "no usable coordinates")
        note(refusals, km > scope.far_km, "the nearest sales are {:.0f} km away", km)
        note(cautions, ~on_map, "no usable coordinates, so placed by name")
        note(cautions, km > scope.near_km, "the nearest sales are {:.1f} km away", km)
    else:
        nothing_known = np.isnan(homes.attributes).sum(axis=1) == max(1, len(layout.names))
        note(refusals, nothing_known, "every attribute is blank")
        note(cautions, ~has_place & bool(layout.places), "no sales in its place")
    outside = (homes.attributes < scope.lowest) | (homes.attributes > scope.highest)
    for column in np.flatnonzero(outside.any(axis=0)):
        reason = f"{layout.names[column]} is far outside what was sold"
        note(cautions, outside[:, column], reason)
        if column == layout.area:
            area, slack = homes.attributes[:, column], ABSURD_AREA / ODD_AREA
            note(
                refusals,
                (area * slack < scope.lowest[column]) | (area > slack * scope.highest[column]),
                reason,
            )
    for years, side in (
        (homes.time - times.max(), "after the last"),
        (times.min() - homes.time, "before the first"),
    ):
        note(cautions, years > ODD_YEARS, f"{{:.1f}} years {side} sale", years)
    unsupported = np.isin(np.arange(len(homes)), list(cautions))

    unknown = market.donors.unknown(homes)
    for column in np.flatnonzero(unknown.any(axis=0)):
        unseen = homes.attributes[:, column] == UNSEEN
        note(cautions, unknown[:, column] & ~unseen, f"{layout.names[column]} is blank")
        note(cautions, unknown[:, column] & unseen, f"no sale has its {layout.names[column]}")

    status = ["ok"] * len(homes)
    for label, notes in (("flagged", cautions), ("no value", refusals)):
        for row, reasons in notes.items():
            status[row] = f"{label}: {'; '.join(reasons)}"
    return Verdicts(status, np.isin(np.arange(len(homes)), list(refusals)), unsupported)
