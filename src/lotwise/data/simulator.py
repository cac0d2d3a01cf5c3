"""A made-up market whose true values are known.

It shares no form with the models. A home is worth its land plus its building, in money, and the
land has hubs, waves, a river and street blocks with sharp edges. Quality is partly hidden.
"""

import datetime
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError
from lotwise.core.settings import Checked

FIRST_DAY = datetime.date(2020, 1, 1)
CENTRE = (45.0, 10.0)
KM_A_DEGREE = 111.2
BLOCK_KM = 0.18
RESOLD = 0.1
ODD_SALES = {
    "between relatives": (0.008, 0.3, 0.7),
    "forced": (0.008, 0.6, 0.85),
    "overpaid": (0.004, 1.4, 2.2),
}
"""Each kind's share of sales, and the least and most that it multiplies a price by."""
CONDITIONS = {"poor": 0.7, "fair": 0.88, "good": 1.0, "renovated": 1.18}


class SimulateSettings(Checked):
    rows: int = Field(10_000, ge=1, le=20_000_000)
    municipalities: int = Field(10, ge=1, le=10_000)
    years: int = Field(3, ge=1, le=50)
    seed: int = Field(0, ge=0)


class Simulation(NamedTuple):
    sales: pl.DataFrame
    truth: pl.DataFrame
    """A row for each sale: `id`, `date`, `true_value`, and `odd`, the kind of odd sale if it is one."""


@dataclass(frozen=True)
class _Sites:
    town: Ints
    east: Floats
    north: Floats
    """Kilometres from the middle of the town."""
    centrality: Floats
    """1 at a hub, and near 0 in the outskirts."""
    radius: Floats
    """Of each town."""


def simulate_market(settings: SimulateSettings) -> Simulation:
    random = np.random.default_rng(settings.seed)
    towns = settings.municipalities
    if towns > settings.rows:
        raise LotwiseError(f"{towns:,} municipalities need at least as many --rows, not {settings.rows:,}.")
    count = max(towns, settings.rows - int(RESOLD * settings.rows))
    shares = 1 / np.arange(1, towns + 1) ** 1.1
    sizes = 1 + random.multinomial(count - towns, shares / shares.sum())
    sites = _sites(sizes, random)
    homes = _homes(sites, random)
    worth = _worth(sites, homes, sizes, random)

    home = random.permutation(np.r_[np.arange(count), random.integers(count, size=settings.rows - count)])
    day = np.sort(random.integers(int(365.25 * settings.years), size=settings.rows))
    true_value = worth[home] * np.exp(_growth(sites, home, day / 365.25, random))
    noise = random.standard_t(5, settings.rows) * (0.05 + 0.03 * (1 - sites.centrality[home]))
    chance, least, most = np.array([*ODD_SALES.values(), (0, 1, 1)]).T
    odd = random.choice(len(chance), settings.rows, p=np.r_[chance[:-1], 1 - chance.sum()])
    price = true_value * np.exp(noise) * random.uniform(least[odd], most[odd])

    town_east, town_north = random.uniform(-1, 1, (2, towns)) * min(14 * np.sqrt(towns), 900)
    lat = CENTRE[0] + (town_north[sites.town] + sites.north) / KM_A_DEGREE
    lon = CENTRE[1] + (town_east[sites.town] + sites.east) / (KM_A_DEGREE * np.cos(np.radians(lat)))
    keys = pl.DataFrame({"id": home + 1, "date": np.datetime64(FIRST_DAY) + day}).with_columns(
        id="P" + pl.col("id").cast(pl.String).str.zfill(8)
    )
    sales = keys.with_columns(
        price=np.maximum(price.round(-2), 100),
        lat=lat[home].round(6),
        lon=lon[home].round(6),
        municipality="Town " + pl.Series(sites.town[home] + 1).cast(pl.String),
    ).hstack(homes[home])
    kinds = pl.Series([*ODD_SALES, None]).gather(odd)
    return Simulation(sales, keys.with_columns(true_value=true_value.round(2), odd=kinds))


def _sites(sizes: Ints, random: np.random.Generator) -> _Sites:
    town = np.repeat(np.arange(len(sizes)), sizes)
    radius = 0.4 + 0.035 * np.sqrt(sizes)
    hubs = random.normal(size=(len(sizes), 3, 2)) * np.array([0.0, 0.9, 0.9])[:, None]
    hub = random.choice(3, len(town), p=[0.6, 0.25, 0.15])
    away = random.gamma(2.0, 0.3, len(town))
    bearing = random.uniform(0, 2 * np.pi, len(town))
    east, north = (hubs[town, hub].T + away * [np.cos(bearing), np.sin(bearing)]) * radius[town]
    return _Sites(town, east, north, 1 / (1 + (2 * away) ** 2), radius)


def _homes(sites: _Sites, random: np.random.Generator) -> pl.DataFrame:
    count = len(sites.town)
    is_flat = random.random(count) < 0.15 + 0.75 * sites.centrality
    area = np.exp(random.normal(np.where(is_flat, 4.25, 4.85), 0.33)).round().clip(16)
    built = (
        1995 - 60 * sites.centrality + 15 * _waves(sites, 0.5, random) + random.normal(0, 18, count)
    ).round()
    return pl.DataFrame(
        {
            "type": np.where(is_flat, "flat", "house"),
            "floor_area": area,
            "plot_area": np.where(is_flat, 0, area * random.lognormal(1.6 - sites.centrality, 0.45)).round(),
            "bedrooms": (area / 36 + random.normal(0, 0.55, count)).round().clip(1, 9).astype(int),
            "bathrooms": (area / 75 + random.normal(0.2, 0.4, count)).round().clip(1, 5).astype(int),
            "floor": is_flat * random.binomial(9, 0.3, count),
            "lift": (is_flat & (random.random(count) < (built - 1880) / 140)).astype(int),
            "year_built": built.clip(1850, FIRST_DAY.year - 1).astype(int),
            "condition": random.choice(list(CONDITIONS), count, p=[0.08, 0.27, 0.5, 0.15]),
        }
    )


def _worth(sites: _Sites, homes: pl.DataFrame, sizes: Ints, random: np.random.Generator) -> Floats:
    """On the first day."""
    town, count = sites.town, len(sites.town)
    area, plot, floor, lift, baths = (
        homes[n].to_numpy() for n in ("floor_area", "plot_area", "floor", "lift", "bathrooms")
    )
    age = FIRST_DAY.year - homes["year_built"].to_numpy()
    block = (town * 4096 + np.floor(sites.east / BLOCK_KM)) * 4096 + np.floor(sites.north / BLOCK_KM)
    blocks, street = np.unique(block, return_inverse=True)
    far_bank = sites.north > sites.radius[town] * 0.4 * np.sin(sites.east / sites.radius[town] * 2)
    location = (
        (0.22 * np.log(sizes / sizes.mean()) + random.normal(0, 0.3, len(sizes)))[town]
        + 0.9 * sites.centrality
        + 0.25 * _waves(sites, 1.0, random)
        + far_bank * random.normal(0, 0.25, len(sizes))[town]
        + random.laplace(0, 0.09, len(blocks))[street]
    )
    size_slope = 0.8 + 0.25 * _waves(sites, 1.0, random)
    land = 70_000 * np.exp(location) * ((area / 90) ** size_slope + 0.025 * np.sqrt(plot))
    wear = 0.55 + 0.45 * np.exp(-age / 35) + 0.25 * sites.centrality * (age > 85)
    height = np.where(lift, 0.015, -0.02) * floor
    upkeep = homes["condition"].replace_strict(CONDITIONS).to_numpy()
    building = (1400 * area + 7000 * baths) * wear * upkeep
    return (land + building) * (1 + height) * random.lognormal(0, 0.06, count)


def _growth(sites: _Sites, home: Ints, years: Floats, random: np.random.Generator) -> Floats:
    """In logs: a national cycle and season, each town's own pace, and districts that rise or fade."""
    pace = random.normal(0.04, 0.02, len(sites.radius))[sites.town] + 0.012 * _waves(sites, 1.0, random)
    cycle = 0.04 * np.sin(2 * np.pi * (years / 7 + random.random()))
    return pace[home] * years + cycle + 0.01 * np.sin(2 * np.pi * (years - 0.2))


def _waves(sites: _Sites, length: float, random: np.random.Generator) -> Floats:
    """A smooth field of variance 1 in each town, from six plane waves of about `length` radii."""
    field = np.zeros(len(sites.town))
    for _ in range(6):
        east, north = (random.normal(size=(2, len(sites.radius))) * 2 / (length * sites.radius))[
            :, sites.town
        ]
        phase = random.uniform(0, 2 * np.pi, len(sites.radius))[sites.town]
        field += np.sin(east * sites.east + north * sites.north + phase)
    return field / np.sqrt(3)
