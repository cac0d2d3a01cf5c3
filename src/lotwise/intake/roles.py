"""Every column's role: as the flags say, or else as its name and values suggest."""

from dataclasses import dataclass

import polars as pl

from lotwise.core.errors import counted
from lotwise.core.names import matching
from lotwise.core.problems import Problem
from lotwise.core.roles import SINGLE_ROLES, Roles
from lotwise.core.settings import SalesSettings
from lotwise.core.threads import thread_map
from lotwise.data.coordinates import is_pair
from lotwise.data.parsing.damage import lost_digits
from lotwise.data.reading.geo import SHAPE_COLUMN
from lotwise.data.reading.table import FILE_COLUMN, Table
from lotwise.data.vocabulary import names_a_coordinate
from lotwise.intake.kinds import KINDS, kind_of, reason_to_skip
from lotwise.intake.naming import Finder
from lotwise.intake.recipe import NO_PRICE

_LISTS = ("category", "place", "ignore", "use")
_COMPATIBLE = ({"lat", "lon"}, {"x", "y"}, {"category", "place"}, {"category", "by"}, {"place", "by"})


@dataclass(frozen=True)
class Inferred:
    roles: Roles
    """`lat` and `lon` are still the columns as written."""
    date_parts: tuple[str, ...]
    problems: list[Problem]


def infer_roles(table: Table, settings: SalesSettings, own_columns: tuple[str, ...]) -> Inferred:
    frame = table.frame
    by = settings.by and (matching(settings.by, frame.columns) or settings.by)
    singles, lists, problems = _flagged(table, settings)
    ignored = dict.fromkeys(lists["ignore"], "asked for")
    taken = {*singles.values(), *(name for names in lists.values() for name in names)}
    for column in frame:
        reason = "the file of each row" if column.name == FILE_COLUMN else reason_to_skip(column)
        if column.name not in taken and reason:
            ignored[column.name] = reason
    finder = Finder(
        table,
        [n for n in frame.columns if n not in taken and n not in ignored],
        singles,
        own_columns,
        problems,
    )
    finder.price()
    finder.coordinates(bool(settings.crs))
    finder.date()
    finder.area()
    for role in ("id", "deed", "built"):
        finder.by_name(role)
    found = finder.found
    if settings.month and "date" in found and "month" not in found:
        problems.append(
            Problem(
                "stop", "flags", f"--month needs a --date column of years, which {found['date']!r} is not."
            )
        )

    def kind(column: pl.Series) -> str:
        name, is_wanted = column.name, column.name in lists["use"]
        if name in (found.get("area"), found.get("built")):
            return "number"
        if name in lists["place"]:
            return "place"
        if name in lists["category"]:
            return "place" if kind_of(column) == "place" else "category"
        if (
            "lat" in found
            and not is_wanted
            and (name == SHAPE_COLUMN or names_a_coordinate(name) or is_pair(column))
        ):
            return "another form of the coordinates"
        return kind_of(column, is_wanted)

    roled = {name for role, name in found.items() if role not in ("area", "built")}
    others = [column for column in frame if column.name not in roled and column.name not in ignored]
    kinds: dict[str, list[str]] = {each: [] for each in KINDS}
    for column, its_kind in zip(others, thread_map(kind, others), strict=True):
        if its_kind in kinds:
            kinds[its_kind].append(column.name)
        else:
            ignored[column.name] = its_kind
    roles = Roles(
        **{"price": NO_PRICE} | {role: name for role, name in found.items() if role in SINGLE_ROLES},
        numbers=tuple(kinds["number"]),
        other_dates=tuple(kinds["date"]),
        categories=tuple(kinds["category"] + kinds["place"]),
        places=tuple(kinds["place"]),
        ignored=ignored,
        segment=by,
    )
    return Inferred(roles, tuple(found[part] for part in ("month", "day") if part in found), problems)


def _flagged(
    table: Table, settings: SalesSettings
) -> tuple[dict[str, str], dict[str, list[str]], list[Problem]]:
    """The columns that the flags name, as the table spells them."""
    asked = [
        (flag, name)
        for flag in (*SINGLE_ROLES, "x", "y", "month")
        if (name := getattr(settings, flag)) is not None
    ]
    asked += [
        (flag, name) for flag in _LISTS for name in getattr(settings, flag) if name not in settings.features
    ]
    asked += [("by", settings.by)] if settings.by and settings.by not in settings.features else []
    singles: dict[str, str] = {}
    lists: dict[str, list[str]] = {flag: [] for flag in _LISTS}
    seen: dict[str, str] = {}
    problems = []
    for flag, written in asked:
        name = matching(written, table.frame.columns)
        if name is None:
            problems.append(Problem("stop", f"no {flag}", table.lacks(written, f"--{flag}")))
            continue
        both = {seen.setdefault(name, flag), flag}
        if len(both) > 1 and both not in _COMPATIBLE and (both == {"use", "ignore"} or flag != "use"):
            message = f"Column {name!r} is given to both --{seen[name]} and --{flag}. Choose one."
            problems.append(Problem("stop", "flags", message, name))
        elif flag in (*lists, "by"):
            lists.get(flag, lists["category"]).append(name)
        else:
            singles[flag] = name
    if singles.keys() & {"lat", "lon"} and singles.keys() & {"x", "y"}:
        problems.append(Problem("stop", "flags", "Give --lat and --lon, or --x and --y, but not both."))
    return singles, lists, problems


def doubt_about_id(sales: pl.DataFrame, roles: Roles, is_flagged: bool) -> Problem | None:
    """Different homes under one id would be kept from each other's comparables, and taken for relistings."""
    if not roles.id:
        return None
    ids = sales[roles.id]
    if count := int(lost_digits(ids.filter(ids.str.contains("+", literal=True))).sum()):
        message = (
            f"A spreadsheet cut the digits of {counted(count, 'id')} in {roles.id!r}, as in "
            f"{ids.filter(lost_digits(ids))[0]}. The column is left out. Export the file again to use it."
        )
        return Problem("warning", "spreadsheet damage", message, roles.id)
    if is_flagged or not roles.area:
        return None
    homes = pl.DataFrame({"id": ids.hash().set(ids.is_null(), None), "area": sales[roles.area]}).drop_nulls()
    repeated = homes.filter(pl.col("id").is_duplicated())
    differing = repeated.filter((pl.col("area").max() > 1.25 * pl.col("area").min()).over("id")).height
    if differing <= max(repeated.height / 2, homes.height / 5):
        return None
    message = (
        f"Homes of different sizes share an id in {roles.id!r}, so it is not taken for the id. "
        "--id overrules that."
    )
    return Problem("note", "not an id", message, roles.id)
