"""What a model remembers of how its sales were read, so that properties are read the same way."""

from dataclasses import dataclass, field

from lotwise.core.roles import Roles
from lotwise.data.joins import Lookup
from lotwise.features.derived import Feature

NO_PRICE = "(no price)"
"""Stands in for the price, so that the other columns can still be checked."""
YES_NO_UNIT = "yes or no"


@dataclass(frozen=True)
class Locator:
    """The columns that run north and east. For a pair in one column, they are the same."""

    north: str
    east: str
    crs: str | None = None
    """None for degrees."""

    @property
    def names(self) -> tuple[str, str]:
        """Of latitude and longitude in the typed table."""
        if self.crs is None and self.north != self.east:
            return self.north, self.east
        return f"{self.north} (lat)", f"{self.east} (lon)"


@dataclass(frozen=True)
class Recipe:
    locator: Locator | None = None
    date_parts: tuple[str, ...] = ()
    """The month's column and the day's, where the date's column holds years."""
    date_order: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    typical: dict[str, float] = field(default_factory=dict)
    """The median size of each number."""
    assumed: dict[str, str] = field(default_factory=dict)
    """What `--only` fixed a column at. Properties may leave such a column out."""
    lookups: tuple[Lookup, ...] = ()
    features: tuple[Feature, ...] = ()

    def named_roles(self, roles: Roles) -> dict[str, str]:
        """Each single role's column, as the user's table calls it."""
        named = {role: name for role, name in roles.singles().items() if name != NO_PRICE}
        if self.locator:
            named |= {"lat": self.locator.north, "lon": self.locator.east}
            if self.locator.crs:
                named = {{"lat": "y", "lon": "x"}.get(role, role): name for role, name in named.items()}
        return named | dict(zip(("month", "day"), self.date_parts, strict=False))
