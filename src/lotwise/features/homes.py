"""Properties as arrays, and the fitted encoder that makes them from a checked table."""

import datetime
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.roles import Roles
from lotwise.data.parsing.text import keys, on_distinct
from lotwise.numerics import sphere

EPOCH = datetime.date(1970, 1, 1)
DAYS_A_YEAR = 365.25
UNSEEN = -1.0
FEWEST_PLACE_LEVELS = 8


@dataclass(frozen=True)
class Homes:
    position: Floats
    """Three columns. Kilometres, or without coordinates a made-up map of the place categories."""
    time: Floats
    """Years since 1970; zero in a market without dates."""
    attributes: Floats
    """Numbers as they are, categories as the index of their level, blanks as NaN."""
    segment: Ints | None = None
    """With `--by`, its level as it was given: -1 if blank or unseen."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Homes":
        segment = None if self.segment is None else self.segment[rows]
        return Homes(self.position[rows], self.time[rows], self.attributes[rows], segment)

    def fingerprints(self) -> pl.Series:
        """Equal for homes with the same place and attributes."""
        prints = np.zeros(len(self), np.uint64)
        for start in range(0, len(self), 100_000):
            rows = slice(start, start + 100_000)
            prints[rows] = pl.DataFrame(
                np.column_stack([self.position[rows], self.attributes[rows]])
            ).hash_rows()
        return pl.Series(prints)


@dataclass(frozen=True)
class Layout:
    """What a model may know about the columns of `Homes.attributes`."""

    names: tuple[str, ...]
    level_counts: Ints
    """Zero for a number."""
    area: int | None
    places: tuple[int, ...]
    """Finest first."""
    has_coordinates: bool
    axes: Floats
    labels: tuple[tuple[str, ...], ...]
    """Each level as the sales spell it."""
    segment: int | None


@dataclass(frozen=True)
class Encoder:
    roles: Roles
    layout: Layout
    levels: tuple[tuple[str, ...], ...]

    @cached_property
    def _codes(self) -> list[dict[str | None, float]]:
        return [
            {None: np.nan} | {level: float(code) for code, level in enumerate(levels)}
            for levels in self.levels
        ]

    def encode(self, frame: pl.DataFrame) -> Homes:
        """A level that the sales never had becomes UNSEEN; an unusable position or date, NaN."""
        attributes = np.empty((frame.height, len(self.levels)))
        for column, name in enumerate(self.layout.names):
            attributes[:, column] = _encoded(frame[name], self._codes[column])
        position = (
            self.positions(frame) if self.layout.has_coordinates else place_map(attributes, self.layout)
        )
        time = years(frame[self.roles.date]) if self.roles.date else np.zeros(frame.height)
        at = self.layout.segment
        segment = None if at is None else np.nan_to_num(attributes[:, at], nan=UNSEEN).astype(np.int32)
        return Homes(position, time, attributes, segment)

    def decode(self, homes: Homes) -> pl.DataFrame:
        """The attributes as the sales spell them."""
        columns = []
        for name, cells, labels in zip(
            self.layout.names, homes.attributes.T, self.layout.labels, strict=True
        ):
            column = pl.Series(
                name, np.where(cells == UNSEEN, np.nan, cells) if labels else cells, nan_to_null=True
            )
            if labels:
                column = pl.Series(name, labels).gather(column.cast(pl.Int64))
            elif name in self.roles.other_dates:
                column = (column * DAYS_A_YEAR).round().cast(pl.Int32).cast(pl.Date)
            columns.append(column)
        return pl.DataFrame(columns)

    def positions(self, frame: pl.DataFrame) -> Floats:
        lat, lon = (frame[name].to_numpy() for name in self.roles.coordinates)
        return sphere.positions(lat, lon, self.layout.axes)


def _encoded(column: pl.Series, codes: dict[str | None, float]) -> Floats:
    def coded(cells: pl.Series) -> pl.Series:
        return pl.Series([codes.get(key, UNSEEN) for key in keys(cells).to_list()], dtype=pl.Float64)

    if column.dtype == pl.String:
        return on_distinct(column, coded).to_numpy()
    return years(column) if column.dtype == pl.Date else column.to_numpy()


def fit_encoder(sales: pl.DataFrame, roles: Roles) -> Encoder:
    names = roles.attributes
    spellings = {name: sales[name].unique().drop_nulls().sort(descending=True) for name in roles.categories}
    labelled = [
        dict(zip(keys(spellings[n]), spellings[n], strict=True)) if n in spellings else {} for n in names
    ]
    levels = tuple(tuple(sorted(found)) for found in labelled)
    labels = tuple(tuple(found[key] for key in sorted(found)) for found in labelled)
    counts = np.array([len(column) for column in levels], np.int64)
    finest_first = [int(index) for index in np.argsort(-counts, kind="stable") if counts[index]]
    places = [index for index in finest_first if names[index] in roles.places]
    if not places and not roles.coordinates:
        places = [index for index in finest_first[:1] if counts[index] >= FEWEST_PLACE_LEVELS]
    area = names.index(roles.area) if roles.area else None
    axes: Floats = np.eye(3)
    if roles.coordinates:
        located = sales.select(roles.coordinates).drop_nulls()
        located = located.gather_every(1 + located.height // 200_000)
        axes = sphere.local_axes(*(located[name].to_numpy() for name in roles.coordinates))
    segment = names.index(roles.segment) if roles.segment in roles.categories else None
    return Encoder(
        roles,
        Layout(names, counts, area, tuple(places), bool(roles.coordinates), axes, labels, segment),
        levels,
    )


def place_map(attributes: Floats, layout: Layout) -> Floats:
    """One axis for each of the three finest places. A coarser place has longer steps, so the nearest
    sales come from the same district, then from the same town. Prices play no part, so none leaks.
    """
    position = np.zeros((len(attributes), 3))
    stride = 1.0
    for axis, column in enumerate(layout.places[:3]):
        position[:, axis] = stride * np.nan_to_num(attributes[:, column], nan=UNSEEN)
        stride *= layout.level_counts[column]
    return position


def years(dates: pl.Series) -> Floats:
    return dates.to_physical().to_numpy() / DAYS_A_YEAR


def days(time: Floats) -> np.ndarray:
    return np.round(time * DAYS_A_YEAR).astype(int).astype("datetime64[D]")


def date_at(time: float) -> datetime.date:
    return EPOCH + datetime.timedelta(days=round(time * DAYS_A_YEAR))
