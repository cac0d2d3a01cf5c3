"""Model families by name. A family is imported only when it is used."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from lotwise.core.errors import LotwiseError, suggestion
from lotwise.core.settings import FitSettings, checked
from lotwise.models.base import Family, Member, Training
from lotwise.run.folder import Keeping
from lotwise.run.tasks import task_map

FAMILIES = {
    "comparables": "comparables.family:Comparables",
    "practitioner": "practitioner:Practitioner",
    "linear": "linear:Linear",
    "glm": "linear:Glm",
    "tree": "forests:Tree",
    "bagging": "forests:Bagging",
    "forest": "forests:Forest",
    "boosting": "boosting:Boosting",
    "cubist": "cubist:Cubist",
    "mars": "mars:Mars",
    "svr-linear": "svr:LinearSvr",
    "svr-poly": "svr:PolynomialSvr",
    "svr-rbf": "svr:RadialSvr",
    "network": "network:NeuralNetwork",
    "svc": "varying.svc:Svc",
    "gwr": "varying.weighted:Gwr",
    "mgwr": "varying.weighted:Mgwr",
    "stack": "stack:Stack",
    "auto": "auto:Auto",
}
BY_SEGMENT = "auto"
"""The family that serves `--by` for all the others."""


def family_named(name: str) -> type[Family]:
    if name not in FAMILIES:
        raise LotwiseError(f"There is no model named {name!r}. {suggestion(name, list(FAMILIES))}")
    family: type[Family] = resolve_name(f"lotwise.models.{FAMILIES[name]}")
    return family


def configured(name: str, param: dict[str, Any]) -> Family:
    """`cubist.rules` is for that family alone, and `rules` for each family that has it."""
    kind = family_named(name)
    shared = {key: setting for key, setting in param.items() if key in kind.model_fields}
    own = {
        key.removeprefix(f"{name}."): setting for key, setting in param.items() if key.startswith(f"{name}.")
    }
    return checked(kind, shared | own)


def check_params(names: Sequence[str], param: dict[str, Any]) -> None:
    """Every key must reach some family that is fitted."""
    names = list(dict.fromkeys(names))
    for name in list(names):
        for member in configured(name, param).members():
            if configured(member, param).members():
                raise LotwiseError(f"{name} cannot hold {member}, which holds other models itself.")
            names.append(member)
    known = [
        prefix + key
        for name in names
        for key in family_named(name).model_fields
        for prefix in ("", f"{name}.")
    ]
    if unknown := [key for key in param if key not in known]:
        hint = suggestion(unknown[0], list(dict.fromkeys(known))) if known else "There are none."
        raise LotwiseError(f"Unknown setting {unknown[0]!r} for {', '.join(dict.fromkeys(names))}. {hint}")


def top_family(settings: FitSettings) -> str:
    return BY_SEGMENT if settings.by else settings.model


def saved_types(name: str) -> dict[Any, type]:
    return family_named(name).saved_types


def fit_member(name: str, training: Training) -> Member:
    """One task, unless the family holds others and so hands out tasks itself."""
    if configured(name, training.settings.param).members():
        return _fit(name, training)
    return task_map(_fit, [(name, training)], [len(training.owner)], Keeping(Member, saved_types))[0]


def _fit(name: str, training: Training) -> Member:
    return Member(name, configured(name, training.settings.param).fit(training))
