"""Adding the declared features to the typed sales."""

from dataclasses import replace

import polars as pl

from lotwise.core.errors import LotwiseError, counted, suggestion
from lotwise.core.names import matching
from lotwise.core.problems import Level, Problem
from lotwise.core.roles import Roles
from lotwise.core.settings import SalesSettings
from lotwise.data.parsing.text import text
from lotwise.data.vocabulary import ADDRESS_NAMES, is_named
from lotwise.features.derived import Feature
from lotwise.intake.kinds import kind_of
from lotwise.intake.places import declared_feature
from lotwise.intake.typist import Typist


def with_features(
    frame: pl.DataFrame, roles: Roles, typist: Typist, settings: SalesSettings
) -> tuple[pl.DataFrame, Roles, tuple[Feature, ...]]:
    features = []
    for name in _addresses(typist.frame, roles):
        frame = frame.with_columns(text(typist.frame[name]))
        features.append(Feature(f"{name} (last part)", "last_part", (name,)))
        frame, roles = _added(features[-1], frame, roles, settings)
    for name, declared in settings.features.items():
        known = list(dict.fromkeys(typist.frame.columns + frame.columns))
        try:
            if matching(name, known):
                raise LotwiseError(f"Feature {name!r} has the name of a column. Give it another.")
            feature = declared_feature(name, declared, known, settings, typist.problems)
            frame = frame.with_columns(
                _input(each, feature, frame, roles, typist) for each in set(feature.inputs)
            )
            if not feature.inputs and not roles.coordinates:
                raise LotwiseError(f"Feature {name!r} needs coordinates, and {typist.name} has none.")
        except LotwiseError as error:
            typist.problems.append(Problem("stop", "feature", str(error), name))
            continue
        features.append(feature)
        frame, roles = _added(feature, frame, roles, settings)
        if blank := frame[name].null_count():
            level: Level = "warning" if blank == frame.height else "note"
            typist.problems.append(
                Problem(level, "feature", f"Feature {name!r} is blank in {counted(blank, 'row')}.", name)
            )
    return frame, roles, tuple(features)


def _addresses(raw: pl.DataFrame, roles: Roles) -> list[str]:
    """Without coordinates, "High Street, Leeds" says more by its town, which other sales share."""
    if roles.coordinates:
        return []
    unasked = [
        name
        for name in raw.columns
        if is_named(name, ADDRESS_NAMES) and roles.ignored.get(name) != "asked for"
    ]
    columns = [text(raw[name]) for name in dict.fromkeys([*roles.places, *unasked])]
    return [c.name for c in columns if c.str.contains(r",\s*\S*\p{L}").sum() > raw.height / 2]


def _input(name: str, feature: Feature, frame: pl.DataFrame, roles: Roles, typist: Typist) -> pl.Series:
    """An ignored column may still feed a feature."""
    if name == roles.price:
        raise LotwiseError(f"Feature {feature.name!r} uses the price, which an unsold property lacks.")
    if name in frame.columns and frame[name].dtype == pl.Float64:
        return frame[name]
    if name not in typist.frame.columns and name not in frame.columns:
        raise LotwiseError(
            f"Feature {feature.name!r}: there is no column {name!r}. {suggestion(name, typist.frame.columns)}"
        )
    if name in frame.columns or kind_of(typist.frame[name], is_wanted=True) != "number":
        raise LotwiseError(
            f"Feature {feature.name!r} needs numbers, and {name!r} is not a column of numbers."
        )
    return typist.number(name, is_needed=True)


def _added(
    feature: Feature, frame: pl.DataFrame, roles: Roles, settings: SalesSettings
) -> tuple[pl.DataFrame, Roles]:
    name = feature.name
    frame = frame.with_columns(feature.column(frame, roles.coordinates))
    if name in settings.ignore:
        return frame, roles.without({name: "asked for"})
    if not feature.is_text:
        return frame, replace(roles, numbers=(*roles.numbers, name))
    is_place = feature.kind in ("polygon", "last_part") or name in settings.place
    return frame, replace(
        roles, categories=(*roles.categories, name), places=roles.places + (name,) * is_place
    )
