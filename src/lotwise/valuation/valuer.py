"""A fitted model, ready to value properties."""

import datetime
import warnings
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError, LotwiseWarning
from lotwise.core.files import PathLike
from lotwise.core.problems import Problem
from lotwise.core.roles import Roles
from lotwise.core.settings import RollSettings, ValueSettings, checked
from lotwise.core.threads import blocks, thread_map, using_cores
from lotwise.data.reading.sources import Source, read_table
from lotwise.features.homes import Homes, date_at
from lotwise.intake.properties import Roll, labelled, read_properties
from lotwise.intake.recipe import Recipe
from lotwise.models.base import exhibits_of
from lotwise.run.tasks import running
from lotwise.valuation import model_file
from lotwise.valuation.estimator import Appraised, Estimator
from lotwise.valuation.explanation import Explanation, explanation
from lotwise.valuation.grids import grid_lines
from lotwise.valuation.ranges import Calibration, grades
from lotwise.valuation.resales import Carryover
from lotwise.valuation.scope import Scope, column_faults, judge

SHOWN = 6
FELL_BACK = "no comparables, so the median of matching sales"
NOT_POSITIVE = "no value: the model gives zero or less"


@dataclass(frozen=True)
class Update:
    input_name: str
    input_sha256: str
    rows_read: int
    rows_kept: int
    excluded: dict[str, list[int]]


@dataclass(frozen=True)
class Provenance:
    lotwise_version: str
    input_name: str
    input_sha256: str
    rows_read: int
    rows_kept: int
    excluded: dict[str, list[int]]
    """Reason to row numbers, counted from 1."""
    problems: tuple[Problem, ...]
    settings: dict[str, Any]
    updates: tuple[Update, ...]

    @property
    def sales(self) -> int:
        return self.rows_kept + sum(update.rows_kept for update in self.updates)


@dataclass(frozen=True, repr=False, eq=False)
class Valuer:
    """Made by `lotwise.fit` or `lotwise.load`. It never changes, so threads can share one."""

    provenance: Provenance
    recipe: Recipe
    estimator: Estimator
    calibration: Calibration
    carryover: Carryover
    scope: Scope
    rows: Ints
    """Each sale's row in the file that it came from."""

    def __repr__(self) -> str:
        return f"<Valuer: {self.provenance.settings['model']}, {self.provenance.sales:,} sales>"

    @property
    def roles(self) -> Roles:
        return self.estimator.market.encoder.roles

    @property
    def last_sale(self) -> datetime.date | None:
        return date_at(self.estimator.fitted.trend.times[-1]) if self.roles.date else None

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """What the family shows of itself: coefficients, rules, terms, tuning, loss or choices."""
        return {
            title: pl.DataFrame(columns, strict=False)
            for title, columns in exhibits_of(self.estimator.fitted).items()
        }

    def warm_up(self) -> None:
        """Build now what the first value would have to wait for."""
        market = self.estimator.market
        home = market.register.homes[:1]
        for name in (None, "any"):
            market.register.owners_of(pl.Series([name], dtype=pl.String), home)
        self.estimator.estimate(market.donors.filled(home, 1), market.register.owner[:1, None])

    def save(self, path: PathLike) -> None:
        model_file.write(path, self.provenance.settings["model"], self)

    def value(self, properties: Source, **settings: Any) -> pl.DataFrame:
        """One row for each property, in order. Settings are those of `lotwise value`."""
        chosen = checked(ValueSettings, settings)
        with running(chosen):
            return self.value_roll(self.read(properties, chosen), chosen)

    def comparables(self, properties: Source, count: int = SHOWN, **settings: Any) -> pl.DataFrame:
        """For each property, its `count` weightiest comparables and the lines that add up to its value."""
        chosen = checked(RollSettings, settings | {"comparables": count})
        with running(chosen):
            roll = self.read(properties, chosen)
            return self.grid(roll, self.value_roll(roll, chosen), chosen, count).drop("sale")

    def explain(self, properties: Source, property: object = None, **settings: Any) -> Explanation:
        """Of the property with this id or, without ids, this row number. A single row needs neither."""
        chosen = checked(RollSettings, settings)
        roll = self.read(properties, chosen).only(property)
        values = self.value_roll(roll, chosen)
        grid = self.grid(roll, values, chosen, chosen.comparables or SHOWN)
        return explanation(self.estimator.market, roll.spread(roll.frame), values, grid, chosen.level)

    def read(self, properties: Source, settings: ValueSettings, labels: pl.Series | None = None) -> Roll:
        """A later piece of a roll takes the kind of `labels` that the first had."""
        table = read_table(properties, settings.encoding)
        roll = read_properties(table, self.roles, self.recipe, settings, with_dates=settings.as_of is None)
        return (
            roll
            if labels is None
            else replace(roll, labels=roll.labels.cast(labels.dtype, strict=False).alias(labels.name))
        )

    def grid(self, roll: Roll, values: pl.DataFrame, settings: ValueSettings, count: int) -> pl.DataFrame:
        """A property without a value has no lines. `sale` is a comparable's place among the model's sales."""
        is_valued = values["value"].is_not_null()
        frame = self.dated(roll.frame.filter(is_valued.filter(roll.faults.is_null())), settings.as_of)
        homes, owners = self.estimator.market.identify(frame)
        # With no subject, one of the sales stands in to give the table its columns.
        homes, owners = (
            (homes, owners) if len(homes) else (self.estimator.market.register.homes[:1], np.full((1, 1), -1))
        )

        def lines(block: slice) -> pl.DataFrame:
            some = homes[block], owners[block]
            blind = self.estimator.estimate(*some)
            final = self._with_own_sales(*some, blind, settings)
            found = grid_lines(self.estimator, *some, blind.log_value, final.log_value, count)
            return found.with_columns(pl.col("subject") + block.start)

        grid = pl.concat(thread_map(lines, blocks(len(homes), 512))).filter(pl.col("subject") < frame.height)
        labels = values.to_series().filter(is_valued).gather(grid["subject"])
        grid = grid.select(
            "line", "rank", self._names_of(grid["sale"]), pl.exclude("subject", "line", "rank")
        )
        return labelled(grid, labels)

    def _names_of(self, sales: pl.Series) -> pl.Series:
        """A sale's id, or else its row."""
        ids, source = self.estimator.market.register.ids, self.provenance
        files = ["", *(f" of {update.input_name}" for update in source.updates)]
        ends = np.cumsum([source.rows_kept, *(update.rows_kept for update in source.updates)]).tolist()
        distinct = sales.unique().drop_nulls()
        names = [ids[sale] or f"row {self.rows[sale]}{files[bisect_right(ends, sale)]}" for sale in distinct]
        return sales.replace_strict(
            distinct, pl.Series(names, dtype=pl.String), default=None, return_dtype=pl.String
        ).alias("comparable")

    def value_roll(self, roll: Roll, settings: ValueSettings) -> pl.DataFrame:
        values = roll.spread(self.value_checked(roll.frame, settings, roll.name))
        return labelled(values, roll.labels).with_columns(
            pl.col("status").fill_null("no value: " + roll.faults)
        )

    def value_checked(
        self,
        frame: pl.DataFrame,
        settings: ValueSettings,
        name: str | None,
        known_as: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """Value rows that already have the model's columns and types. Warnings, if wanted, call them `name`.

        `known_as` has the rows as they were before a change, which is how their own sales are found.
        """
        frame = self.dated(frame, settings.as_of)
        market = self.estimator.market
        with using_cores(settings.jobs):
            homes, owners = market.identify(frame)
            owners = owners if known_as is None else market.identify(self.dated(known_as, settings.as_of))[1]
            for fault in column_faults(market, homes) if name else ():
                warnings.warn(f"In {name}, {fault}", LotwiseWarning, stacklevel=3)
            verdicts = judge(self.scope, market, homes)
            valued = ~verdicts.refused
            figures = np.full((4, frame.height), np.nan)
            some = homes[valued], owners[valued]
            appraised = self._with_own_sales(*some, self.estimator.estimate(*some), settings)
            figures[:, valued] = self._figures(appraised, homes.time[valued], settings.level)
        for row in np.flatnonzero(valued)[appraised.fell_back]:
            before = verdicts.status[row]
            verdicts.status[row] = f"flagged: {FELL_BACK}" if before == "ok" else f"{before}; {FELL_BACK}"
        for row in np.flatnonzero(valued & np.isnan(figures[0])):
            verdicts.status[row], figures[3, row], valued[row] = NOT_POSITIVE, np.nan, False
        money = pl.Series(figures[:3].ravel(), nan_to_null=True).round_sig_figs(7)
        columns = {
            name: money.slice(at * frame.height, frame.height)
            for at, name in enumerate(("value", "low", "high"))
        }
        columns["fsd"] = pl.Series(figures[3], nan_to_null=True)
        columns["confidence"] = grades(np.where(verdicts.unsupported & valued, np.inf, figures[3]))
        columns["status"] = pl.Series(verdicts.status, dtype=pl.String)
        if self.roles.date:
            columns["as_of"] = frame[self.roles.date]
        return pl.DataFrame(columns)

    def estimates(self, frame: pl.DataFrame, settings: ValueSettings, in_sample: bool = False) -> pl.Series:
        """The model's raw output for each row that has a place, whether or not that is fit to be a value.

        `in_sample` lets a sale's own price count, as training errors in the literature do.
        """
        homes, owners = self.estimator.market.identify(self.dated(frame, settings.as_of))
        placed = ~np.isnan(homes.position[:, 0]) | (self.estimator.market.donors.known_place(homes) >= 0)
        amounts = np.full(len(homes), np.nan)
        amounts[placed] = self.estimator.amounts(
            homes[placed], np.full_like(owners[placed, :1], -1) if in_sample else owners[placed]
        )
        return pl.Series("estimate", amounts, nan_to_null=True).round_sig_figs(7)

    def _with_own_sales(
        self, homes: Homes, owners: Ints, blind: Appraised, settings: ValueSettings
    ) -> Appraised:
        return (
            self.carryover.applied(self.estimator, homes, owners, blind) if settings.use_own_sales else blind
        )

    def _figures(self, appraised: Appraised, time: Floats, level: float) -> list[Floats]:
        """Value, low, high and FSD."""
        ahead = time - self.estimator.fitted.trend.times[-1]
        half = self.calibration.half_width(appraised, ahead, level)
        money = [np.exp(appraised.log_value + side * half) for side in (0, -1, 1)]
        return [*money, self.calibration.fsd(appraised, ahead).round(4)]

    def dated(self, frame: pl.DataFrame, as_of: datetime.date | None) -> pl.DataFrame:
        if self.roles.date:
            if not as_of and not frame[self.roles.date].has_nulls():
                return frame
            own = pl.lit(as_of) if as_of else frame[self.roles.date].fill_null(self.last_sale)
            return frame.with_columns(own.alias(self.roles.date))
        refuse_as_of_without_dates(self.roles, as_of)
        return frame


def refuse_as_of_without_dates(roles: Roles, as_of: datetime.date | None) -> None:
    if as_of and not roles.date:
        raise LotwiseError(
            "The sales have no dates, so values cannot be moved to --as-of. Leave it out, or fit with --date."
        )


def load(path: PathLike) -> Valuer:
    """Open a model file."""
    return model_file.read(path, Valuer)
