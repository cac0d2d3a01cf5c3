"""A fitted model, ready to value properties."""

import datetime
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lotwise.core.errors import LotwiseError, LotwiseWarning, quoted
from lotwise.core.files import PathLike
from lotwise.core.roles import Roles
from lotwise.core.settings import ValueSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.columns import typed_properties
from lotwise.data.reading import Source, read_table
from lotwise.features.homes import date_at
from lotwise.valuation import model_file
from lotwise.valuation.estimator import Estimator
from lotwise.valuation.ranges import GRADES, Calibration, grades
from lotwise.valuation.resales import Carryover
from lotwise.valuation.scope import Scope, judge

VALUE_COLUMNS = ("value", "low", "high", "fsd", "confidence", "status", "as_of")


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
        self.warn_of_unknown_columns(frame, table.name)
        return self.value_checked(frame, chosen)

    def value_checked(self, frame: pl.DataFrame, settings: ValueSettings) -> pl.DataFrame:
        """Value rows that already have the model's columns and types."""
        frame = self._dated(frame, settings.as_of)
        market = self.estimator.market
        with using_cores(settings.jobs):
            homes, owners = market.identify(frame)
            verdicts = judge(self.scope, market, homes)
            homes, owners = homes[~verdicts.refused], owners[~verdicts.refused]
            appraised = self.estimator.estimate(homes, owners)
            if settings.use_own_sales:
                appraised = self.carryover.applied(self.estimator, homes, owners, appraised)
        ahead = homes.time - self.estimator.fitted.trend.times[-1]
        half = self.calibration.half_width(appraised, ahead, settings.level)
        figures = np.full((4, frame.height), np.nan)
        figures[:3, ~verdicts.refused] = np.exp([appraised.log_value + side * half for side in (0, -1, 1)])
        figures[3, ~verdicts.refused] = fsd = self.calibration.fsd(appraised, ahead).round(4)
        grade = np.full(frame.height, np.nan)
        grade[~verdicts.refused] = np.where(
            verdicts.unsupported[~verdicts.refused], len(GRADES) - 1, grades(fsd)
        )
        columns = [
            self._labels(frame),
            *(
                pl.Series(n, money).fill_nan(None).round_sig_figs(7)
                for n, money in zip(VALUE_COLUMNS, figures[:3], strict=False)
            ),
            pl.Series("fsd", figures[3], nan_to_null=True),
            pl.Series("confidence", list(GRADES)).gather(pl.Series(grade, nan_to_null=True).cast(pl.UInt32)),
            pl.Series("status", verdicts.status, pl.String),
        ]
        return pl.DataFrame(columns + ([frame[self.roles.date].alias("as_of")] if self.roles.date else []))

    def warn_of_unknown_columns(self, frame: pl.DataFrame, name: str) -> None:
        market = self.estimator.market
        unknown = market.donors.unknown(market.encoder.encode(frame)).all(axis=0)
        names = np.array(market.encoder.layout.names, object)
        blank = np.array([frame[column].null_count() == frame.height for column in names], bool)
        stand_in = "Similar sales nearby stand in, and the ranges allow for that."
        for columns, fault in (
            (unknown & blank, f"wholly blank. {stand_in}"),
            (unknown & ~blank, f"unlike any sale's. {stand_in}"),
            (
                ~unknown & blank,
                "wholly blank. Some sales had such blanks, and these rows are valued like those.",
            ),
        ):
            if frame.height and columns.any():
                message = (
                    f"In {name}, {quoted(names[columns])} {'is' if columns.sum() == 1 else 'are'} {fault}"
                )
                warnings.warn(message, LotwiseWarning, stacklevel=3)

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
        return frame[name].alias("id" if name in VALUE_COLUMNS else name)


def refuse_as_of_without_dates(roles: Roles, as_of: datetime.date | None) -> None:
    if as_of and not roles.date:
        raise LotwiseError(
            "The sales have no dates, so values cannot be moved to --as-of. Leave it out, or fit with --date."
        )


def load(path: PathLike) -> Valuer:
    """Open a model file."""
    return model_file.read(path, Valuer)
