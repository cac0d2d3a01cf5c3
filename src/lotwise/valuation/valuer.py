"""A fitted model, ready to value properties."""

import datetime
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError, LotwiseWarning
from lotwise.core.files import PathLike
from lotwise.core.problems import Problem
from lotwise.core.roles import Roles
from lotwise.core.settings import ValueSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.reading.sources import Source, read_table
from lotwise.features.homes import Homes, date_at
from lotwise.intake.properties import Roll, read_properties
from lotwise.intake.recipe import Recipe
from lotwise.models.base import exhibits_of
from lotwise.valuation import model_file
from lotwise.valuation.estimator import Appraised, Estimator
from lotwise.valuation.ranges import Calibration, grades
from lotwise.valuation.resales import Carryover
from lotwise.valuation.scope import Scope, column_faults, judge

FELL_BACK = "no comparables, so the median of matching sales"
NOT_POSITIVE = "no value: the model gives zero or less"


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


@dataclass(frozen=True, repr=False, eq=False)
class Valuer:
    """Made by `lotwise.fit` or `lotwise.load`. It never changes, so threads can share one."""

    provenance: Provenance
    recipe: Recipe
    estimator: Estimator
    calibration: Calibration
    carryover: Carryover
    scope: Scope

    def __repr__(self) -> str:
        return f"<Valuer: {self.provenance.settings['model']}, {self.provenance.rows_kept:,} sales>"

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

    def save(self, path: PathLike) -> None:
        model_file.write(path, self.provenance.settings["model"], self)

    def value(self, properties: Source, **settings: Any) -> pl.DataFrame:
        """One row for each property, in order. Settings are those of `lotwise value`."""
        chosen = checked(ValueSettings, settings)
        return self.value_roll(self.read(properties, chosen), chosen)

    def read(self, properties: Source, settings: ValueSettings) -> Roll:
        table = read_table(properties, settings.encoding)
        return read_properties(table, self.roles, self.recipe, settings, with_dates=settings.as_of is None)

    def value_roll(self, roll: Roll, settings: ValueSettings) -> pl.DataFrame:
        values = roll.spread(self.value_checked(roll.frame, settings, roll.name))
        labels = roll.labels.alias("id") if roll.labels.name in values.columns else roll.labels
        return values.select(labels, pl.all()).with_columns(
            pl.col("status").fill_null("no value: " + roll.faults)
        )

    def value_checked(self, frame: pl.DataFrame, settings: ValueSettings, name: str) -> pl.DataFrame:
        """Value rows that already have the model's columns and types. Warnings call them `name`."""
        frame = self._dated(frame, settings.as_of)
        market = self.estimator.market
        with using_cores(settings.jobs):
            homes, owners = market.identify(frame)
            for fault in column_faults(market, homes):
                warnings.warn(f"In {name}, {fault}", LotwiseWarning, stacklevel=3)
            verdicts = judge(self.scope, market, homes)
            valued = ~verdicts.refused
            figures = np.full((4, frame.height), np.nan)
            appraised = self._appraised(homes[valued], owners[valued], settings)
            figures[:, valued] = self._figures(appraised, homes.time[valued], settings.level)
        for row in np.flatnonzero(valued)[appraised.fell_back]:
            before = verdicts.status[row]
            verdicts.status[row] = f"flagged: {FELL_BACK}" if before == "ok" else f"{before}; {FELL_BACK}"
        for row in np.flatnonzero(valued & np.isnan(figures[0])):
            verdicts.status[row], figures[3, row], valued[row] = NOT_POSITIVE, np.nan, False
        value, low, high, fsd = (pl.Series(column, nan_to_null=True) for column in figures)
        columns = {
            "value": value.round_sig_figs(7),
            "low": low.round_sig_figs(7),
            "high": high.round_sig_figs(7),
            "fsd": fsd,
            "confidence": grades(np.where(verdicts.unsupported & valued, np.inf, figures[3])),
            "status": pl.Series(verdicts.status, dtype=pl.String),
        }
        if self.roles.date:
            columns["as_of"] = frame[self.roles.date]
        return pl.DataFrame(columns)

    def estimates(self, frame: pl.DataFrame, settings: ValueSettings, in_sample: bool = False) -> pl.Series:
        """The model's raw output for each row that has a place, whether or not that is fit to be a value.

        `in_sample` lets a sale's own price count, as training errors in the literature do.
        """
        homes, owners = self.estimator.market.identify(self._dated(frame, settings.as_of))
        placed = ~np.isnan(homes.position[:, 0]) | (self.estimator.market.donors.known_place(homes) >= 0)
        amounts = np.full(len(homes), np.nan)
        amounts[placed] = self.estimator.amounts(
            homes[placed], np.full_like(owners[placed, :1], -1) if in_sample else owners[placed]
        )
        return pl.Series("estimate", amounts, nan_to_null=True).round_sig_figs(7)

    def _appraised(self, homes: Homes, owners: Ints, settings: ValueSettings) -> Appraised:
        appraised = self.estimator.estimate(homes, owners)
        return (
            self.carryover.applied(self.estimator, homes, owners, appraised)
            if settings.use_own_sales
            else appraised
        )

    def _figures(self, appraised: Appraised, time: Floats, level: float) -> list[Floats]:
        """Value, low, high and FSD."""
        ahead = time - self.estimator.fitted.trend.times[-1]
        half = self.calibration.half_width(appraised, ahead, level)
        money = [np.exp(appraised.log_value + side * half) for side in (0, -1, 1)]
        return [*money, self.calibration.fsd(appraised, ahead).round(4)]

    def _dated(self, frame: pl.DataFrame, as_of: datetime.date | None) -> pl.DataFrame:
        if self.roles.date:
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
