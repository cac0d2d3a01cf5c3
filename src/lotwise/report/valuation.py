"""The one-page valuation of `explain`. It has no script, so it opens and prints anywhere."""

from typing import Any

import numpy as np

from lotwise.numerics import sphere
from lotwise.report.page import render
from lotwise.valuation.explanation import Explanation
from lotwise.valuation.valuer import Valuer

MOST_ATTRIBUTES = 10
ACROSS = 6
SIDE = 200
MOST_DOTS = 600
NOTES = {
    "remaining comparables": "The other comparables' adjusted prices, times their weights",
    "market model": "The market model's value, times the weight that is left",
    "averaging in logs": "The model averages logs, not money",
    "correction": "Boosted trees, for what the comparables leave",
    "stretch": "The model's --stretch",
    "unknown attributes": "The mean over other likely values of the unknown attributes",
    "own earlier sales": "The property's own earlier sales",
    "model": "The model's value",
}


def valuation_page(valuer: Valuer, found: Explanation) -> str:
    names = list(found.property["attributes"])
    if found.is_arithmetic:
        sizes = [sum(abs(each["adjustments"][name]) for each in found.comparables) for name in names]
    else:
        sizes = valuer.estimator.market.relevance.tolist()
    ranked = [names[at] for at in np.argsort(-np.array(sizes), kind="stable")]
    return render(
        "valuation.html",
        found=found,
        source=valuer.provenance,
        shown=ranked[:MOST_ATTRIBUTES],
        others=ranked[MOST_ATTRIBUTES:],
        across=ACROSS,
        notes=NOTES,
        map=_map(valuer, found),
        specs={},
    )


def _map(valuer: Valuer, found: Explanation) -> dict[str, Any] | None:
    """In pixels: the comparables, some other sales, and a scale bar. The subject is in the middle."""
    if found.property.get("lat") is None or not found.comparables:
        return None
    market = valuer.estimator.market
    lat, lon = np.array([(each["lat"], each["lon"]) for each in (found.property, *found.comparables)]).T
    centre = sphere.positions(lat[:1], lon[:1], market.encoder.layout.axes)[0]
    axes = sphere.local_axes(lat[:1], lon[:1])
    near = sphere.positions(lat[1:], lon[1:], axes)[:, :2]
    reach = max(1.25 * float(np.abs(near).max()), 0.15)
    around = market.register.homes.position[market.donors.tree.query_ball_point(centre, 1.5 * reach)]
    around = sphere.degrees(around[:: 1 + len(around) // MOST_DOTS], market.encoder.layout.axes)
    others = sphere.positions(*around.T, axes)[:, :2]  # type: ignore[call-arg]
    scale, bar = SIDE / (2 * reach), float(f"{reach / 2:.1g}")
    spots: dict[tuple[int, ...], list[Any]] = {}
    for rank, pixel in enumerate((SIDE / 2 + scale * near * [1, -1]).round(1).tolist(), 1):
        spots.setdefault(tuple(round(each / 8) for each in pixel), [*pixel, []])[2].append(rank)
    return {
        "side": SIDE,
        "comparables": list(spots.values()),
        "others": (SIDE / 2 + scale * others * [1, -1]).round(1).tolist(),
        "bar": (round(bar * scale, 1), f"{bar:g} km" if bar >= 1 else f"{1000 * bar:.0f} m"),
    }
