"""Changes to properties' attributes, and to the places around them."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, quoted, suggestion
from lotwise.core.names import matching
from lotwise.core.problems import Problem, act_on
from lotwise.core.settings import FeatureSettings, WhatIfSettings, checked
from lotwise.data.conditions import rows_where
from lotwise.data.parsing.text import keys
from lotwise.data.reading.table import Table
from lotwise.features.derived import Feature
from lotwise.intake.places import declared_feature
from lotwise.intake.properties import Roll
from lotwise.intake.typist import Typist
from lotwise.numerics import sphere
from lotwise.valuation.valuer import Valuer

SAME_PLACE_KM = 0.1
_NUMBER = r"[0-9]*\.?[0-9]+"


@dataclass(frozen=True)
class Scenario:
    altered: pl.DataFrame
    """The roll with its attributes changed."""
    moved: pl.DataFrame
    """And with the places changed too."""
    unused: list[str]
    """Why each change that the model has no use for was skipped."""


def scenario(valuer: Valuer, table: Table, roll: Roll, settings: WhatIfSettings) -> Scenario:
    frame, unused, features = roll.frame, [], valuer.recipe.features
    for written in settings.set:
        try:
            column = _changed(written, valuer, table, replace(roll, frame=frame), settings)
        except _UnusedError as reason:
            unused.append(str(reason))
            continue
        frame = _refreshed(frame.with_columns(column), valuer, features, {column.name})
    altered = frame
    for is_added, changes in ((False, settings.remove_places), (True, settings.add_places)):
        for name, places in changes.items():
            try:
                after = _with_places(features, name, places, is_added, settings)
            except _UnusedError as reason:
                unused.append(str(reason))
                continue
            stale = {new.name for old, new in zip(features, after, strict=True) if old is not new}
            features = after
            frame = _refreshed(frame, valuer, features, stale, is_stale=True)
    return Scenario(altered, frame, unused)


class _UnusedError(LotwiseError):
    pass


def _refreshed(
    frame: pl.DataFrame,
    valuer: Valuer,
    features: tuple[Feature, ...],
    changed: set[str],
    is_stale: bool = False,
) -> pl.DataFrame:
    """Features that are made from a changed column follow it."""
    for feature in features:
        if changed & set(feature.inputs) or (is_stale and feature.name in changed):
            frame = frame.with_columns(feature.column(frame, valuer.roles.coordinates))
            changed = changed | {feature.name}
    return frame


def _changed(written: str, valuer: Valuer, table: Table, roll: Roll, settings: WhatIfSettings) -> pl.Series:
    change, rows = rows_where(written, table, settings, "--set")
    roles, frame = valuer.roles, roll.frame
    names = [*roles.attributes, *(name for feature in valuer.recipe.features for name in feature.inputs)]
    splits = [
        (change[: s.start()].strip(), s[0], change[s.end() :].strip())
        for s in re.finditer(r"[-+*/]?=|[-+*/]", change)
    ]
    if not splits:
        raise LotwiseError(
            f"--set takes a change such as 'bedrooms+1', 'area*1.1' or 'lift=yes', not {written!r}."
        )
    known = [(found, sign[0], cell) for name, sign, cell in splits if (found := matching(name, names))]
    if not known:
        raise _UnusedError(
            f"--set {written!r}: the model has no attribute {splits[0][0]!r}. "
            f"{suggestion(splits[0][0], names)}"
        )
    name, sign, cell = known[-1]
    column = frame[name]
    if sign == "=":
        typist = Typist(
            pl.DataFrame({name: [cell.strip("'\"")]}), pl.Series([1]), "--set", settings, valuer.recipe
        )
        new = typist.category(name) if column.dtype == pl.String else typist.attribute(name, roles)
        encoder = valuer.estimator.market.encoder
        at = roles.attributes.index(name) if name in roles.categories else None
        if at is not None and keys(new)[0] not in encoder.levels[at]:
            raise LotwiseError(
                f"--set {written!r}: no sale has that {name}. They have {quoted(encoder.layout.labels[at])}."
            )
        if new[0] is None:
            raise LotwiseError(f"--set {written!r}: {cell!r} is not a usable value for {name!r}.")
    elif (
        column.dtype != pl.Float64
        or not re.fullmatch(_NUMBER + "%?" * (sign in "+-"), cell)
        or (sign == "/" and not float(cell))
    ):
        raise LotwiseError(
            f"--set {written!r}: {sign} needs a column of numbers, then a plain number such as 1.5."
        )
    else:
        amount = float(cell.rstrip("%"))
        step = column * amount / 100 if cell.endswith("%") else amount
        new = {
            "+": lambda: column + step,
            "-": lambda: column - step,
            "*": lambda: column * amount,
            "/": lambda: column / amount,
        }[sign]()
    if name == roles.area:
        new = new.clip(lower_bound=1e-9)  # which the valuer refuses, with its reason
    return pl.select(
        pl.when(rows.filter(roll.faults.is_null())).then(new).otherwise(column).alias(name)
    ).to_series()


def _with_places(
    features: tuple[Feature, ...],
    name: str,
    places: object,
    is_added: bool,
    settings: WhatIfSettings,
) -> tuple[Feature, ...]:
    """Every feature that was made from the same places changes with them."""
    usable = {feature.name: feature for feature in features if feature.kind in ("nearest", "count")}
    if (found := matching(name, list(usable))) is None:
        hint = suggestion(name, list(usable)) if usable else "Fit it with a `nearest` or `count` feature."
        raise _UnusedError(f"The model has no feature of places named {name!r}. {hint}")
    if isinstance(places, str) and (
        pair := re.fullmatch(rf"\s*(-?{_NUMBER})\s*,\s*(-?{_NUMBER})\s*", places)
    ):
        places = pl.DataFrame({"lat": [float(pair[1])], "lon": [float(pair[2])]})

    def changed(old: Feature) -> Feature:
        problems: list[Problem] = []
        declared = checked(FeatureSettings, {"nearest": places, "take": old.take if is_added else None})
        new = declared_feature(old.name, declared, [], settings, problems)
        act_on(problems)
        gaps, nearest = old.point_tree.query(sphere.on_globe(*new.points.T))
        if not is_added and (gaps > SAME_PLACE_KM).any():
            raise LotwiseError(
                f"Cannot remove a place of {name!r} at {new.points[gaps.argmax()].tolist()}: "
                f"the nearest that the model has is {gaps.max():.2f} km from it."
            )
        kept = np.delete(np.arange(len(old.points)), nearest[gaps <= SAME_PLACE_KM])
        added = slice(None if is_added else 0)
        if not is_added and not len(kept):
            raise LotwiseError(f"That would remove every place of {name!r}.")
        if is_added and old.is_text != new.is_text:
            raise LotwiseError(
                f"Column {old.take!r} of the added places must hold {'text' if old.is_text else 'numbers'}."
            )
        return replace(
            old,
            points=np.r_[old.points[kept], new.points[added]],
            taken_numbers=np.r_[old.taken_numbers[kept if len(old.taken_numbers) else []], new.taken_numbers],
            taken_text=(*(old.taken_text[at] for at in kept if old.taken_text), *new.taken_text),
        )

    return tuple(
        changed(each) if each.name in usable and np.array_equal(each.points, usable[found].points) else each
        for each in features
    )
