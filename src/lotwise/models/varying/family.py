"""What svc, gwr and mgwr share: the terms, the sites that are mapped, and the tables."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import DeclinedError
from lotwise.features.homes import Homes
from lotwise.market.trend import Trend
from lotwise.models.base import Estimates, Exhibits, Family, Fitted, Training
from lotwise.models.spread import Spread, fit_spread
from lotwise.models.tabular.family import LOG_SLACK, OwnSales, hedonic_trend
from lotwise.models.varying.maps import CoefficientMap, global_table, sites_among
from lotwise.models.varying.terms import Terms, fit_terms


class Surface(Protocol):
    """A frozen dataclass, like `Fitted`."""

    def predict(self, points: Floats, x: Floats, /) -> Floats: ...


@runtime_checkable
class Bayesian(Protocol):
    def deviation(self, points: Floats, x: Floats, owners: Ints, /) -> Floats: ...


@dataclass(frozen=True)
class Regressand:
    training: Training
    terms: Terms
    x: Floats
    y: Floats
    """Log price at the last sale's date, about its mean."""
    sites: Floats

    @property
    def points(self) -> Floats:
        return self.training.homes.position


class Mapped(NamedTuple):
    surface: Surface
    fitted: Floats
    held_out: Floats
    """Each sale's estimate with and without its property's prices."""
    columns: Ints
    """The terms that vary, the intercept first."""
    means: Floats
    deviations: Floats
    """Of each of them at each site."""
    overall: tuple[Floats, Floats]
    """Every term's coefficient for the whole market, and its standard error."""
    exhibits: Exhibits


@dataclass(frozen=True)
class FittedVarying:
    terms: Terms
    trend: Trend
    centre: float
    bounds: Floats
    surface: Surface
    own: OwnSales
    spread: Spread
    map: CoefficientMap
    tables: Exhibits

    @cached_property
    def exhibits(self) -> Exhibits:
        return self.tables | {"coefficient grid": self.map.table(self.terms, self.centre)}

    def predict(self, homes: Homes, owners: Ints) -> Estimates:
        x = self.terms.matrix(homes)
        level = self.own.removed(self.surface.predict(homes.position, x), owners).clip(*self.bounds)
        is_bayesian = isinstance(self.surface, Bayesian)
        spread = self.surface.deviation(homes.position, x, owners) if is_bayesian else self.spread(level)  # type: ignore[attr-defined]
        return Estimates(self.centre + level + self.trend.level(homes.time), spread)


class Varying(Family):
    log_area: bool = True
    cells: int = Field(4000, ge=0, le=250_000)
    """About how many cells the maps have."""

    @abstractmethod
    def learn(self, given: Regressand) -> Mapped: ...

    def fit(self, training: Training) -> FittedVarying:
        homes, layout = training.homes, training.layout
        if not layout.has_coordinates:
            raise DeclinedError("Coefficients can vary over the map only where the sales have coordinates")
        trend = hedonic_trend(training)
        log_price = training.log_price - trend.level(homes.time)
        centre = float(log_price.mean())
        y = log_price - centre
        terms, x = fit_terms(training, log_price, self.log_area)
        sites, side = sites_among(homes.position, 0 if training.is_rehearsal else self.cells)
        found = self.learn(Regressand(training, terms, x, y, sites))
        order = np.argsort(training.owner, kind="stable")
        bounds = np.array([y.min() - LOG_SLACK, y.max() + LOG_SLACK])
        return FittedVarying(
            terms,
            trend,
            centre,
            bounds,
            found.surface,
            OwnSales(training.owner[order], found.fitted[order], (found.fitted - found.held_out)[order]),
            fit_spread(found.held_out.clip(*bounds), y),
            CoefficientMap(sites, side, layout.axes, found.columns, found.means, found.deviations),
            {"global coefficients": global_table(terms, found.columns, *found.overall)} | found.exhibits,
        )


def saved_with(surface: type[Surface]) -> dict[object, type]:
    return {Fitted: FittedVarying, Surface: surface}
