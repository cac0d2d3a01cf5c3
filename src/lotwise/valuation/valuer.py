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
from lotwise.core.roles import Roles
from lotwise.core.settings import ValueSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.columns import typed_properties
from lotwise.data.reading import Source, read_table
from lotwise.features.homes import Homes, date_at
from lotwise.valuation import model_file
from lotwise.valuation.estimator import Estimator
from lotwise.valuation.ranges import Calibration, grades
from lotwise.valuation.resales import Carryover
from lotwise.valuation.scope import Scope, column_faults, judge


@dataclass(frozen=True)
class Provenance:
    lotwise_version: str
    input_name: str
    input_sha256: str
    rows_read: int
    rows_kept: int
    excluded: dict[str, list[int]]
    """Reason to row numbers, counted from 1."""
    settings: dict[str, Any]

    def exclusions(self) -> pl.DataFrame:
        pairs = sorted((row, reason) for reason, rows in self.excluded.items() for row in rows)
        return pl.DataFrame(pairs, {"row": pl.Int64, "reason": pl.String}, orient="row")


@dataclass(frozen=True, repr=False, eq=False)
class Valuer:
    """Made by `lotwise.fit` or `lotwise.load`. It never changes, so threads can share one."""

    provenance: Provenance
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

    def save(self, path: PathLike) -> None:
        model_file.write(path, self.provenance.settings["model"], self)

    def value(self, properties: Source, **settings: Any) -> pl.DataFrame:
        """One row for each property, in order. Settings: `level`, `as_of`, `use_own_sales`, `jobs`."""
        chosen = checked(ValueSettings, settings)
        table = read_table(properties)
        frame = typed_properties(table, self.roles, with_dates=chosen.as_of is None)
        return self.value_checked(frame, chosen, table.name)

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
            figures[:, valued] = self._figures(homes[valued], owners[valued], settings)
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
        labels = self._labels(frame)
        return pl.DataFrame({"id" if labels.name in columns else labels.name: labels} | columns)

    def _figures(self, homes: Homes, owners: Ints, settings: ValueSettings) -> list[Floats]:
        """Value, low, high and FSD."""
        appraised = self.estimator.estimate(homes, owners)
        if settings.use_own_sales:
            appraised = self.carryover.applied(self.estimator, homes, owners, appraised)
        ahead = homes.time - self.estimator.fitted.trend.times[-1]
        half = self.calibration.half_width(appraised, ahead, settings.level)
        money = [np.exp(appraised.log_value + side * half) for side in (0, -1, 1)]
        return [*money, self.calibration.fsd(appraised, ahead).round(4)]

    def _dated(self, frame: pl.DataFrame, as_of: datetime.date | None) -> pl.DataFrame:
        if self.roles.date:
            own = pl.lit(as_of) if as_of else frame[self.roles.date].fill_null(self.last_sale)
            return frame.with_columns(own.alias(self.roles.date))
        refuse_as_of_without_dates(self.roles, as_of)
        return frame

    def _labels(self, frame: pl.DataFrame) -> pl.Series:
        name = self.roles.id
        if name is None or (frame.height and frame[name].null_count() == frame.height):
            return pl.int_range(1, frame.height + 1, eager=True).alias("row")
        return frame[name]


def refuse_as_of_without_dates(roles: Roles, as_of: datetime.date | None) -> None:
    if as_of and not roles.date:
        raise LotwiseError(
            "The sales have no dates, so values cannot be moved to --as-of. Leave it out, or fit with --date."
        )


def load(path: PathLike) -> Valuer:
    """Open a model file."""
    return model_file.read(path, Valuer)
