"""What attributes do to values: under a scenario, in general, and whether the sales can show it."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from lotwise.core.arrays import Floats
from lotwise.core.settings import ValueSettings
from lotwise.features.homes import place_map
from lotwise.models.base import Comparing
from lotwise.numerics.nearest import tile_of_each
from lotwise.numerics.within import Within
from lotwise.valuation.estimator import Estimator
from lotwise.valuation.scenarios import Scenario
from lotwise.valuation.valuer import Valuer

SALES_A_TILE = 40
MOST_SALES = 100_000
MOSTLY_LOCATION = 0.25
"""Less than this share of an attribute's variance lies within neighbourhoods."""
ALL_LOCATION = 1e-3
FEWEST_PLACES = 4
CLEAR_T = 2.0
DRIVER_SAMPLE = 300


def values_after(
    valuer: Valuer, before: pl.DataFrame, scenario: Scenario, settings: ValueSettings
) -> pl.DataFrame:
    """Each row is valued as the property that it was, so that a change does not let its own sale in.

    New places change the neighbours too. So a comparables model keeps its comparables, and its market
    model alone prices the change.
    """
    fitted, market = valuer.estimator.fitted, valuer.estimator.market
    is_held = isinstance(fitted, Comparing) and scenario.moved is not scenario.altered
    after = valuer.value_checked(
        scenario.altered if is_held else scenario.moved, settings, None, known_as=before
    )
    if not isinstance(fitted, Comparing) or not is_held:
        return after
    rows, change = after["value"].is_not_null(), np.zeros(after.height)
    if rows.any():
        (old, owners), (new, _) = (
            market.identify(valuer.dated(frame.filter(rows), settings.as_of))
            for frame in (scenario.altered, scenario.moved)
        )
        filled = market.completed(replace(old, time=fitted.trend.within(old.time)))
        differs = (new.attributes != old.attributes) & ~market.donors.unknown(new)
        moved = replace(filled, attributes=np.where(differs, new.attributes, filled.attributes))
        change[rows.to_numpy()] = fitted.log_market(moved, owners) - fitted.log_market(filled, owners)
    factor = pl.Series(np.exp((1 + valuer.estimator.stretch) * change))
    return after.with_columns((pl.col("value", "low", "high") * factor).round_sig_figs(7))


def cautions(valuer: Valuer, before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
    """A sentence for each changed attribute whose effect the sales do not clearly show."""
    market, names = valuer.estimator.market, valuer.roles.attributes
    changed = [at for at, name in enumerate(names) if not before[name].equals(after[name])]
    if not changed:
        return []
    sold, sample = market.register, slice(None, None, 1 + len(market.register.owner) // MOST_SALES)
    x = np.nan_to_num(market.donors.sold_scores[sample]).astype(float)
    y = (sold.log_price - valuer.estimator.fitted.trend.level(sold.homes.time))[sample]
    shares, t = _within_neighbourhoods(sold.homes.position[sample], x, y)
    places = {feature.name: len(feature.points) for feature in valuer.recipe.features if len(feature.points)}
    said = []
    for at in changed:
        name, is_clear = names[at], abs(t[at]) >= CLEAR_T
        if places.get(name, FEWEST_PLACES) < FEWEST_PLACES:
            why = f"it rests on only {places[name]} place{'s' * (places[name] > 1)}"
        elif at in market.encoder.layout.places:
            why = "it names a place"
        elif shares[at] < ALL_LOCATION or (shares[at] < MOSTLY_LOCATION and not is_clear):
            why = (
                f"{100 * (1 - shares[at]):.0f}% of its variation lies between neighbourhoods, "
                "and the rest shows no clear effect"
            )
        else:
            said += (
                [] if is_clear else [f"Among neighbouring sales, {name!r} has no clear effect on the price."]
            )
            continue
        said.append(
            f"The sales cannot tell the effect of {name!r} apart from location: {why}. "
            "Do not rely on its change."
        )
    return said


def _within_neighbourhoods(position: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each column's share of variance within tiles, and its t there, with errors clustered by tile."""
    tile = tile_of_each(position, SALES_A_TILE)
    within = Within(tile, np.ones(len(y)))
    centred, y = np.column_stack([within.centred(column) for column in x.T]), within.centred(y)
    inverse = np.linalg.inv(centred.T @ centred + 1e-3 * np.eye(x.shape[1]))
    slopes = inverse @ (centred.T @ y)
    by_tile = sparse.csr_array((y - centred @ slopes, (tile, np.arange(len(y))))) @ centred @ inverse
    plain = np.var(y - centred @ slopes) * np.diag(inverse)
    errors = np.sqrt(np.maximum((by_tile**2).sum(axis=0), plain)) + 1e-12
    # Tiles that straddle a border would make a column that steps there look local.
    spreads = np.sort([np.bincount(tile, column**2) for column in centred.T], axis=1)
    inner = spreads[:, : 1 + int(0.9 * (spreads.shape[1] - 1))].sum(axis=1)
    is_rare = (x == np.median(x, axis=0)).mean(axis=0) > 0.9
    return np.where(is_rare, spreads.sum(axis=1), inner) / (len(y) * x.var(axis=0) + 1e-12), slopes / errors


def drivers(estimator: Estimator, seed: int) -> pl.DataFrame:
    """The mean change in value, in percent, when a sold home takes one attribute from another at random."""
    sold, layout, random = (
        estimator.market.register,
        estimator.market.encoder.layout,
        np.random.default_rng(seed),
    )
    rows, others = random.integers(len(sold.owner), size=(2, DRIVER_SAMPLE))
    homes, donors = (estimator.market.completed(sold.homes[each]) for each in (rows, others))
    swaps = {f"{name} ": [at] for at, name in enumerate(layout.names) if at not in layout.places}
    swaps |= {"Location": list(layout.places)} if layout.has_coordinates or layout.places else {}
    versions = homes[np.tile(np.arange(DRIVER_SAMPLE), 1 + len(swaps))]
    for at, (label, columns) in enumerate(swaps.items(), 1):
        block = slice(at * DRIVER_SAMPLE, (at + 1) * DRIVER_SAMPLE)
        versions.attributes[block, columns] = donors.attributes[:, columns]
        if label == "Location":
            versions.position[block] = (
                donors.position if layout.has_coordinates else place_map(versions.attributes[block], layout)
            )
    owners = np.tile(sold.owner[rows], 1 + len(swaps))[:, None]
    logs = estimator.estimate(versions, owners).log_value.reshape(-1, DRIVER_SAMPLE)
    changes = 100 * np.nan_to_num(np.abs(logs[1:] - logs[0])).mean(axis=1)
    return pl.DataFrame({"label": pl.Series(list(swaps), dtype=pl.String), "figure": changes.round(1)}).sort(
        "figure", descending=True
    )
