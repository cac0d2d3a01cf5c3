"""The screens in their order, and running them. A row gets the first reason that applies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Ints
from lotwise.core.errors import LotwiseError, suggestion
from lotwise.core.roles import Roles
from lotwise.core.settings import SalesSettings
from lotwise.features.identity import in_canonical_order
from lotwise.screening import outliers, repeats, rules
from lotwise.screening.leaks import find_leaks
from lotwise.screening.markets import MIXED, UNIT_CHANGE
from lotwise.screening.records import records_of
from lotwise.screening.rules import Findings


@dataclass(frozen=True)
class Screen:
    name: str
    find: Callable[..., Findings]
    is_statistical: bool = False
    """Its rows may be true sales. It is off unless asked for, and ranges still answer for its rows."""
    lists_suspects: bool = True


ON_CELLS = (
    Screen("impossible-price", rules.impossible_prices),
    Screen("stray-date", rules.stray_dates),
    Screen("stray-coordinates", rules.stray_coordinates),
)
ON_REPEATS = (
    Screen("shared-price", repeats.parts_of_sales),
    Screen("duplicate", repeats.duplicates),
    Screen("relisting", repeats.relistings),
)
ON_PRICES = (
    Screen("shared-price", repeats.hidden_portfolios),
    Screen("newer-building", outliers.newer_buildings),
    Screen("odd-price", outliers.odd_prices, is_statistical=True),
    Screen("mahalanobis", outliers.mahalanobis, is_statistical=True, lists_suspects=False),
)
NAMES = tuple(dict.fromkeys(screen.name for screen in ON_CELLS + ON_REPEATS + ON_PRICES))


@dataclass(frozen=True)
class Finding:
    reason: str
    screen: Screen | None
    """None where a model could not use the rows at all."""
    rows: Ints
    is_excluded: bool


@dataclass(frozen=True)
class Screened:
    """Rows are positions in the sales."""

    kept: Ints
    """In canonical order."""
    odd: Ints
    """Those that a statistical screen set aside, in canonical order."""
    findings: tuple[Finding, ...]
    leaks: dict[str, str]


def check_screen_names(settings: SalesSettings) -> None:
    for flag, known in (("screen", NAMES), ("keep", (*NAMES, MIXED, UNIT_CHANGE))):
        for name in getattr(settings, flag):
            if name not in known:
                raise LotwiseError(f"--{flag} cannot be {name!r}. {suggestion(name, known)}")
    if both := set(settings.screen) & set(settings.keep):
        raise LotwiseError(f"{both.pop()!r} is given to both --screen and --keep. Choose one.")


def screen_sales(
    sales: pl.DataFrame,
    roles: Roles,
    settings: SalesSettings,
    spared: Flags,
    made_from: dict[str, tuple[str, ...]],
    with_suspects: bool = False,
) -> Screened:
    """`spared` rows are the user's overrulings, and `made_from` gives each feature's inputs.

    `with_suspects` also runs the screens that are off, to list what they would exclude.
    """
    findings: list[Finding] = []

    def apply(screen: Screen | None, found: Findings, rows: Ints, left: Flags) -> None:
        is_on = screen is None or _is_on(screen, settings)
        for reason, flags in found.items():
            flags = flags & left & ~(spared[rows] & (screen is not None))
            if flags.any():
                findings.append(Finding(reason, screen, rows[flags], is_on))
            left &= ~(flags & is_on)

    def run(screens: Sequence[Screen], rows: Ints, *given: Any) -> Flags:
        left = np.ones(len(rows), bool)
        for screen in screens:
            if left.any() and (_is_on(screen, settings) or (with_suspects and screen.lists_suspects)):
                apply(screen, screen.find(*given), rows, left)
        return left

    rows = in_canonical_order(sales, roles).to_numpy().astype(np.int64)
    ruled = sales.select(list(roles.singles().values()))
    usable = np.ones(len(rows), bool)
    apply(None, rules.unusable(ruled[rows], roles), rows, usable)
    rows = rows[usable]
    rows = rows[run(ON_CELLS, rows, ruled[rows], roles)]
    if not len(rows):
        return Screened(rows, rows, tuple(findings), {})

    leaks = find_leaks(sales, rows, roles, settings.use)
    for name, inputs in made_from.items():
        if name not in settings.use and (leaking := sorted(leaks.keys() & set(inputs))):
            leaks[name] = f"leaks the price: it is made from {leaking[0]!r}"
    records = records_of(sales[rows], roles.without(leaks))
    # Each sees only what the last one left, or two of them could each drop another copy of a sale.
    for screen in ON_REPEATS:
        if not (left := run([screen], rows, records)).all():
            rows, records = rows[left], records[np.flatnonzero(left)]
    left = run(ON_PRICES, rows, records)
    statistical = [f.rows for f in findings if f.is_excluded and f.screen and f.screen.is_statistical]
    odd = rows[np.isin(rows, np.concatenate([rows[:0], *statistical]))]
    return Screened(rows[left], odd, tuple(findings), leaks)


def _is_on(screen: Screen, settings: SalesSettings) -> bool:
    return screen.name in settings.screen or (not screen.is_statistical and screen.name not in settings.keep)
