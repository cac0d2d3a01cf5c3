"""What each column of a table is for."""

from dataclasses import dataclass, field, replace

from lotwise.core.names import plain

SINGLE_ROLES = ("price", "lat", "lon", "date", "id", "area", "deed", "built")


@dataclass(frozen=True)
class Roles:
    price: str
    lat: str | None = None
    lon: str | None = None
    date: str | None = None
    id: str | None = None
    area: str | None = None
    deed: str | None = None
    """What the rows of one sale share."""
    built: str | None = None
    segment: str | None = None
    """The category that `--by` names."""
    numbers: tuple[str, ...] = ()
    """Numeric attributes, the area and the year built among them."""
    other_dates: tuple[str, ...] = ()
    """Attributes that are dates, such as the day a house was finished."""
    categories: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    """The categories that say where a property is."""
    ignored: dict[str, str] = field(default_factory=dict)
    """Column to reason."""

    @property
    def attributes(self) -> tuple[str, ...]:
        # Sorted, so that the order and spelling of a file's columns change no value.
        names = self.numbers + self.other_dates + self.categories
        return tuple(sorted(names, key=lambda name: (plain(name), name)))

    @property
    def coordinates(self) -> tuple[str, ...]:
        return (self.lat, self.lon) if self.lat and self.lon else ()

    def singles(self) -> dict[str, str]:
        return {role: column for role in SINGLE_ROLES if (column := getattr(self, role))}

    def without(self, reasons: dict[str, str]) -> "Roles":
        """These columns become ignored."""

        def left(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in names if name not in reasons)

        return replace(
            self,
            id=None if self.id in reasons else self.id,
            area=None if self.area in reasons else self.area,
            built=None if self.built in reasons else self.built,
            numbers=left(self.numbers),
            other_dates=left(self.other_dates),
            categories=left(self.categories),
            places=left(self.places),
            ignored=self.ignored | reasons,
        )
