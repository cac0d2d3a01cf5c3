"""What each column of a table is for."""

from dataclasses import dataclass, field

SINGLE_ROLES = ("price", "lat", "lon", "date", "id", "area")


@dataclass(frozen=True)
class Roles:
    price: str
    lat: str | None = None
    lon: str | None = None
    date: str | None = None
    id: str | None = None
    area: str | None = None
    numbers: tuple[str, ...] = ()
    """Numeric attributes, the area among them."""
    other_dates: tuple[str, ...] = ()
    """Attributes that are dates, such as the day a house was finished."""
    categories: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    """The categories that say where a property is."""
    ignored: dict[str, str] = field(default_factory=dict)
    """Column to reason."""

    @property
    def attributes(self) -> tuple[str, ...]:
        # Sorted, so that the order of a file's columns changes no value.
        return tuple(sorted(self.numbers + self.other_dates + self.categories))

    @property
    def coordinates(self) -> tuple[str, ...]:
        return (self.lat, self.lon) if self.lat and self.lon else ()

    def singles(self) -> dict[str, str]:
        return {role: column for role in SINGLE_ROLES if (column := getattr(self, role))}
