"""Finding each column's role from its name and its values."""

import re

import polars as pl

from lotwise.core.errors import LotwiseError, quoted, suggestion
from lotwise.core.roles import SINGLE_ROLES, Roles
from lotwise.core.settings import FitSettings
from lotwise.data import parsing
from lotwise.data.reading import Table

_UNIT = r"(sqft|sf|squarefeet|squarefootage|sqm|m2|squaremeters|squaremetres)"
_MONEY = r"(usd|gbp|eur|cad|aud|dollars|pcm|pw|permonth|perweek)?"
_NUMBER = r"(id|number|num|no|key|ref)"

# Patterns for a whole name, once it is lower case letters and digits. Earlier patterns win.
ROLE_NAMES = {
    "price": (
        r"(((last)?(sales?|sold)|selling|close|closing|purchase|transaction|house|home|property|list|listing"
        rf"|asking|rental|rent|total)?price(paid)?|(monthly|weekly|asking)?rent|sales?(amount|amt)){_MONEY}",
        r"(median)?(house|home|property|market)?value|amount|consideration",
    ),
    "lat": (r"(geo|gps|property|location)?(lat|latitude)(deg|dd|wgs84)?",),
    "lon": (r"(geo|gps|property|location)?(lon|long|lng|longitude)(deg|dd|wgs84)?",),
    "date": (
        r"(last)?(sales?|sold|s|close|closing|transaction|transfer|deed|contract)(date|dt)"
        r"|date(of)?(sale|sold|transfer)|sold(on|at)?",
        r"date",
        r"(list|listing|listed)date|datelisted|listed(on|at)?",
        r"period|(snapshot|sale)(month|date)|yearmonth|month",
        r"(sale|sold)(year|yr)|(year|yr)(of)?(sold|sale)",
    ),
    "id": (
        rf"(parcel|property|asset|home|house|account){_NUMBER}|parcel|parid|pinx?|pid|apn|uprn|folio",
        r"id",
        rf"(listing|mls){_NUMBER}",
    ),
    "area": (
        rf"{_UNIT}(living|finished)(area)?|(gr|gross|total)?(liv|living)(area|space)?{_UNIT}?|tla|gla",
        rf"(total|tot)?(floor|finished|constructed|built|building|bldg|usable|interior|house)(area|size)?{_UNIT}"
        r"|(total)?(floor|finished|constructed|built|building|bldg|usable|interior|house)(area|size)",
        rf"(total|tot|area|size)?{_UNIT}",
        r"area|size|surface",
    ),
}
PLACE_NAMES = (
    r"(zip|post|postal|out|area)code|zip5?|(neighbou?rhood|nbhd|district|municipality|city|town|township"
    r"|village|suburb|borough|county|region|province|state|locality|location|ward|subdivision"
    r"|(census)?tract)(name|code|id)?"
)
ROW_NUMBER_NAMES = r"(unnamed[0-9]*|index|indexlevel0|row(id|number|num)?)?"
IDENTIFIER_ENDING = r"(?i:(^|[^a-z])(id|no|number|key|ref))$|[a-z](Id|ID)$"


def infer_roles(table: Table, settings: FitSettings) -> Roles:
    frame = table.frame
    singles = {role: column for role in SINGLE_ROLES if (column := getattr(settings, role)) is not None}
    _check_flags(table, singles, settings)
    ignored = dict.fromkeys(settings.ignore, "asked for")
    taken = {*singles.values(), *settings.category, *settings.place, *ignored}
    for column in frame:
        if column.name not in taken and (reason := _reason_to_skip(column)):
            ignored[column.name] = reason
    for role in SINGLE_ROLES:
        free = [name for name in frame.columns if name not in {*taken, *ignored, *singles.values()}]
        if role not in singles and (found := _find(role, free, table)):
            singles[role] = found
    if "price" not in singles:
        raise LotwiseError(
            f"No column of {table.name} looks like the price. Name it with --price. "
            f"The columns are {quoted(frame.columns, 30)}."
        )
    if ("lat" in singles) != ("lon" in singles):
        have, lack = ("lat", "lon") if "lat" in singles else ("lon", "lat")
        raise LotwiseError(
            f"{table.name} has {singles[have]!r} for --{have}, but nothing for --{lack}. "
            f"Name that column, or add --ignore {singles[have]}."
        )

    kinds: dict[str, list[str]] = {"number": [], "date": [], "category": [], "place": []}
    for column in frame.drop(*ignored, *(name for role, name in singles.items() if role != "area")):
        if column.name == singles.get("area"):
            kind = "number"
        elif column.name in settings.place or re.fullmatch(PLACE_NAMES, _plain(column.name)):
            kind = "place"
        else:
            kind = "category" if column.name in settings.category else _kind(column)
        if kind in kinds:
            kinds[kind].append(column.name)
        else:
            ignored[column.name] = kind
    return Roles(
        **singles,
        numbers=tuple(kinds["number"]),
        other_dates=tuple(kinds["date"]),
        categories=tuple(kinds["category"] + kinds["place"]),
        places=tuple(kinds["place"]),
        ignored=ignored,
    )


def _plain(name: str) -> str:
    return re.sub(r"[^\w]|_", "", name.lower().replace("²", "2"))


def _check_flags(table: Table, singles: dict[str, str], settings: FitSettings) -> None:
    flagged = list(singles.items())
    flagged += [(flag, name) for flag in ("category", "place", "ignore") for name in getattr(settings, flag)]
    seen: dict[str, str] = {}
    problems = []
    for flag, name in flagged:
        if name not in table.frame.columns:
            hint = suggestion(name, table.frame.columns)
            problems.append(f"--{flag}: {table.name} has no column {name!r}. {hint}")
        elif seen.setdefault(name, flag) != flag and {seen[name], flag} != {"category", "place"}:
            problems.append(f"Column {name!r} is given to both --{seen[name]} and --{flag}. Choose one.")
    if problems:
        raise LotwiseError("\n".join(problems))


def _reason_to_skip(column: pl.Series) -> str | None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return "neither numbers nor text"
    if not parsing.is_filled(column).any():
        return "wholly blank"
    return "row numbers" if re.fullmatch(ROW_NUMBER_NAMES, _plain(column.name)) else None


def _find(role: str, names: list[str], table: Table) -> str | None:
    for pattern in ROLE_NAMES[role]:
        found = [n for n in names if re.fullmatch(pattern, _plain(n)) and _suits(role, table.frame[n])]
        if len(found) > 1:
            raise LotwiseError(
                f"In {table.name}, each of {quoted(found)} could be the {role}. Choose with --{role}, "
                "and add --ignore for any that would not be known for an unsold property."
            )
        if found:
            return found[0]
    return None


def _suits(role: str, column: pl.Series) -> bool:
    """Rule out namesakes: an "area" that is a district, a "month" from 1 to 12, a "rent" of yes or no."""
    if role in ("lat", "lon", "id"):
        return True
    cells = parsing.text(column).drop_nulls()
    if cells.str.contains("[0-9]").sum() <= len(cells) / 2:
        return False
    if role == "date":
        return _plain(column.name) not in ("month", "salemonth", "period", "sold", "listed") or (
            parsing.dates(column).count() > len(cells) / 2
        )
    if role == "area" and _plain(column.name) in ("area", "size"):
        return parsing.numbers(column).n_unique() > min(40, len(cells) / 4)
    return True


def _kind(column: pl.Series) -> str:
    """ "number", "date", "category", or the reason why the column is no attribute."""
    if parsing.looks_like_dates(column):
        return "date"
    filled, distinct = int(parsing.is_filled(column).sum()), column.n_unique()
    mostly_unique = distinct > max(15, 0.8 * filled)
    named_as_id = re.search(IDENTIFIER_ENDING, column.name) or any(
        re.fullmatch(pattern, _plain(column.name)) for pattern in ROLE_NAMES["id"]
    )
    if mostly_unique and named_as_id:
        return "an identifier"
    readable = parsing.numbers(column).count()
    if readable == filled or (readable > filled / 2 and distinct > 20):
        return "number"
    return "text that differs on nearly every row" if mostly_unique else "category"
