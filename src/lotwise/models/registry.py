"""Model families by name. A family is imported only when it is used."""

from pkgutil import resolve_name

from lotwise.core.errors import LotwiseError, suggestion
from lotwise.models.base import Family

FAMILIES = {
    "comparables": "lotwise.models.comparables.family:Comparables",
}


def family_named(name: str) -> type[Family]:
    if name not in FAMILIES:
        raise LotwiseError(f"There is no model named {name!r}. {suggestion(name, list(FAMILIES))}")
    family: type[Family] = resolve_name(FAMILIES[name])
    return family
