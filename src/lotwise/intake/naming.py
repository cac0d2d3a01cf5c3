"""Finding the columns of the single roles, by name and else by value."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lotwise.core.errors import quoted
from lotwise.core.problems import Problem
from lotwise.data.coordinates import is_pair, split_pair
from lotwise.data.parsing.dates import dates, looks_like_dates, months
from lotwise.data.parsing.numbers import numbers
from lotwise.data.parsing.text import is_plain, text
from lotwise.data.parsing.units import quantity
from lotwise.data.reading.table import Table
from lotwise.data.vocabulary import NOT_SALE_DATES, ROLE_NAMES, is_named
from lotwise.intake.kinds import sample_of

_NEEDS_REAL_DATES = r"(sale)?month|period[oe]?|quarter|sold|listed|data"


@dataclass
class Finder:
    """Gives each column at most one role. `found` starts with the roles that the user named."""

    table: Table
    free: list[str]
    found: dict[str, str] = field(default_factory=dict)
    preferred: tuple[str, ...] = ()
    """Where columns tie, these win: the sales' own over those that were joined."""
    problems: list[Problem] = field(default_factory=list)

    def by_name(self, role: str, *patterns: str) -> str | None:
        for pattern in patterns or ROLE_NAMES[role]:
            if role not in self.found and not self.is_disputed(role):
                self._settle(
                    role, [n for n in self.free if is_named(n, pattern) and _suits(role, self.table.frame[n])]
                )
        return self.found.get(role)

    def is_disputed(self, role: str) -> bool:
        return any(problem.kind == f"no {role}" for problem in self.problems)

    def price(self) -> None:
        if not self.by_name("price") and not self.is_disputed("price"):
            self._by_value(
                "price", [c.name for c in self._text_columns() if numbers(sample_of(c)).currency], True
            )
        if "price" not in self.found and not self.is_disputed("price"):
            self._stop(
                "price",
                f"No column of {self.table.name} looks like the price. Name it with --price. "
                f"The columns are {quoted(self.table.frame.columns, 30)}.",
            )

    def area(self) -> None:
        if not self.by_name("area"):
            measured = [c for c in self._text_columns() if quantity(numbers(sample_of(c)).unit) == "area"]
            self._by_value(
                "area",
                [c.name for c in measured if not is_named(c.name, r".*(lot|land|terr|garden|pozem).*")],
            )

    def date(self) -> None:
        """One column, or else a year and a month."""
        if not self.by_name("date"):
            has_month = self.by_name("month")
            self.by_name("date", *ROLE_NAMES["year"][: 2 if has_month else 1])
        if "date" not in self.found:
            frame = self.table.frame
            full = [
                n
                for n in self.free
                if frame[n].null_count() < 0.1 * frame.height and not is_named(n, NOT_SALE_DATES)
            ]
            self._by_value("date", [n for n in full if looks_like_dates(frame[n]) and _are_recent(frame[n])])
        if "date" in self.found and holds_years(self.table.frame[self.found["date"]]):
            if self.by_name("month"):
                self.by_name("day")
        elif "month" in self.found:
            self.free.append(self.found.pop("month"))

    def coordinates(self, has_crs: bool) -> None:
        """Afterwards `lat` and `lon` are what runs north and east, in whatever unit. A pair is both."""
        forms = [("lat", "lon"), ("y", "x")]
        named = [form for form in forms if self.found.keys() & set(form)]
        for north, east in named or (forms[::-1] if has_crs else forms):
            ends = {role: name for role in (north, east) if (name := self.by_name(role))}
            if len(ends) == 1 and is_pair(self.table.frame[next(iter(ends.values()))]):
                ends = dict.fromkeys((north, east), next(iter(ends.values())))
            for role in (north, east):
                self.found.pop(role, None)
            if len(ends) == 2:
                self.found |= {"lat": ends[north], "lon": ends[east]}
                return
            for have, name in ends.items():
                lack = east if have == north else north
                self.free.append(name)
                if (named or north == "lat") and not self.is_disputed(lack):
                    self._stop(
                        lack,
                        f"{self.table.name} has {name!r} for --{have}, but nothing for --{lack}. "
                        f"Name that column, or add --ignore {name}.",
                    )
        if not any(map(self.is_disputed, ("lat", "lon", "x", "y"))):
            self._unnamed_coordinates()

    def _unnamed_coordinates(self) -> None:
        frame = self.table.frame
        if pairs := [name for name in self.free if is_pair(frame[name])]:
            finest = max(sorted(pairs), key=lambda name: split_pair(sample_of(frame[name]))[0].n_unique())
            self._settle("lat", [finest])
            self.found["lon"] = finest
            return
        angles = {name: size for name in self.free if (size := _angle(frame[name])) is not None}
        if len(angles) == 2 and min(angles.values()) <= 90:
            for role, name in zip(("lat", "lon"), sorted(angles, key=lambda n: angles[n] > 90), strict=True):
                self._by_value(role, [name])

    def _text_columns(self) -> list[pl.Series]:
        return [self.table.frame[name] for name in self.free if self.table.frame[name].dtype == pl.String]

    def _by_value(self, role: str, names: list[str], is_required: bool = False) -> None:
        if not self.is_disputed(role) and (is_required or len(names) == 1):
            self._settle(role, names)
            if len(names) == 1:
                message = (
                    f"Took {names[0]!r} for --{role} from its values. "
                    "If that is wrong, name another or add --ignore for it."
                )
                self.problems.append(Problem("note", "role from values", message, names[0]))

    def _settle(self, role: str, names: list[str]) -> None:
        names = [name for name in names if name in self.preferred] or names
        if len(names) > 1 and role not in ("deed", "built", "day"):
            self._stop(
                role,
                f"In {self.table.name}, each of {quoted(names)} could be the {role}. Choose with --{role}, "
                "and add --ignore for any that would not be known for an unsold property.",
            )
        elif names:
            self.found[role] = min(names)
            self.free.remove(min(names))

    def _stop(self, role: str, message: str) -> None:
        self.problems.append(Problem("stop", f"no {role}", message))


def holds_years(column: pl.Series) -> bool:
    cells = text(sample_of(column))
    return cells.str.contains(r"^[12][0-9]{3}([.,]0+)?$").sum() > 0.8 * len(cells)


def _suits(role: str, column: pl.Series) -> bool:
    """Rule out namesakes: an "area" that is a district, a "month" from 1 to 12, a "rent" of yes or no."""
    if role in ("lat", "lon", "id"):
        return is_plain(column)
    if role == "deed":
        return is_plain(column) and column.drop_nulls().is_duplicated().any()
    sample = sample_of(column)
    if role == "month":
        return months(sample).count() > 0.8 * len(sample)
    if text(sample).str.contains("[0-9]").sum() <= len(sample) / 2:
        return False
    if role == "date":
        needs_proof = is_named(column.name, _NEEDS_REAL_DATES, ROLE_NAMES["year"][1])
        return not needs_proof or dates(sample).values.count() > len(sample) / 2
    values = numbers(sample).values.drop_nulls()
    if role == "built":
        return values.is_between(1000, 2200).sum() > len(sample) / 2
    if role == "day":
        return values.is_between(1, 31).all()
    if role == "area" and is_named(column.name, "area|size"):
        return values.n_unique() > min(40, len(sample) / 4)
    return role not in ("x", "y") or len(values) > len(sample) / 2


def _are_recent(column: pl.Series) -> bool:
    """Sales span years. Building dates span generations."""
    years = dates(sample_of(column)).values.dt.year().drop_nulls().to_numpy()
    return len(years) > 0 and np.ptp(np.quantile(years, [0.05, 0.95])) <= 25


def _angle(column: pl.Series) -> float | None:
    """The column's size, if it looks like degrees: many decimals, and a narrow range away from zero."""
    if not (column.dtype.is_float() or column.dtype == pl.String) or column.null_count() > 0.1 * len(column):
        return None
    values = numbers(sample_of(column)[:300]).values.drop_nulls().to_numpy()
    if len(values) < 15 or np.mean(np.abs(values.round(3) - values) > 1e-9) < 0.7:
        return None
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return abs(middle) if 1 < abs(middle) <= 180 and high - low < min(0.08 * abs(middle), 1.5) else None
