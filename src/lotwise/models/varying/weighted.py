"""Geographically weighted regression, with one bandwidth or one for each term."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import DeclinedError, LotwiseError
from lotwise.models.base import CommaList, Exhibits, Names, Training
from lotwise.models.varying.family import FittedVarying, Mapped, Regressand, Varying, saved_with
from lotwise.numerics.spatial.gwr import WeightedRegression
from lotwise.numerics.spatial.mgwr import Backfitter, Multiscale
from lotwise.numerics.spatial.windows import Criterion, Curve, Decay, Survey, Window, score

MOST_MULTISCALE_SLOPES = 5


class Weighted(Varying):
    kernel: Decay = "bisquare"
    adaptive: bool = True
    criterion: Criterion = "aicc"
    ridge: float = Field(1.0, ge=0)

    most_sales: ClassVar[tuple[int, int]]
    """With an adaptive bisquare, and with any other kernel, whose cost grows with the square of the sales."""

    def fit(self, training: Training) -> FittedVarying:
        is_compact = self.adaptive and self.kernel == "bisquare"
        if len(training.owner) > (most := self.most_sales[not is_compact]):
            fix = "Use --model svc" if is_compact else "Use the adaptive bisquare kernel"
            raise DeclinedError(
                f"{len(training.owner):,} sales are past the limit of {most:,} for these settings. "
                f"{fix}, or fewer sales"
            )
        return super().fit(training)

    def window(self, bandwidth: float) -> Window:
        if self.adaptive and bandwidth and (bandwidth < 2 or bandwidth % 1):
            raise LotwiseError(
                f"An adaptive bandwidth is a count of two or more sales, not {bandwidth:g}. "
                "For kilometres, add --param adaptive=false."
            )
        return Window(self.kernel, self.adaptive, bandwidth)

    def bandwidths(self, names: list[str], windows: list[Window], curves: list[Curve]) -> Exhibits:
        unit = "neighbours" if self.adaptive else "km"
        tables: Exhibits = {"bandwidths": {"term": names, unit: [window.bandwidth for window in windows]}}
        tried: list[tuple[Any, ...]] = [
            (name, bandwidth, curve[bandwidth], bandwidth == window.bandwidth)
            for name, window, curve in zip(names, windows, curves, strict=False)
            for bandwidth in sorted(curve)
            if np.isfinite(curve[bandwidth])
        ]
        if tried:
            columns = map(list, zip(*tried, strict=True))
            tables["bandwidth curve"] = dict(
                zip(("term", unit, self.criterion, "chosen"), columns, strict=True)
            )
        return tables


class Gwr(Weighted):
    saved_types = saved_with(WeightedRegression)
    most_sales = (1_000_000, 100_000)

    bandwidth: float | None = Field(None, gt=0)

    def learn(self, given: Regressand) -> Mapped:
        points, x, y, owner = given.points, given.x, given.y, given.training.owner
        model, curves = WeightedRegression(self.window(self.bandwidth or 0), self.ridge, points, x, y), []
        if not self.bandwidth:
            model, curve = model.searched(self.criterion)
            curves = [curve]
        local = model.local(Survey(points, points), x)
        fitted = (local.coefficients * x).sum(axis=1)
        held_out = y - (y - fitted) / np.maximum(1 - local.leverages, 1e-9)
        resold = np.flatnonzero(np.bincount(owner)[owner] > 1)
        blind = model.local(Survey(points[resold], points), groups=(owner[resold], owner))
        held_out[resold] = (blind.coefficients * x[resold]).sum(axis=1)
        trace = float(local.leverages.sum())
        noise = np.sqrt(((y - fitted) ** 2).sum() / max(len(y) - trace, 1))
        on_map = model.local(Survey(given.sites, points), with_variances=True)
        aicc = score("aicc", y - fitted, local.leverages, len(y))
        fit: dict[str, list[Any]] = _fit(y, held_out, noise) | {
            "effective parameters": [trace],
            "aicc": [aicc if aicc < np.inf else None],
        }
        return Mapped(
            model,
            fitted,
            held_out,
            np.arange(x.shape[1]),
            on_map.coefficients,
            noise * np.sqrt(on_map.variances.clip(0)),
            _least_squares(x, y),
            {"fit": fit} | self.bandwidths(["all"], [model.window], curves),
        )


class Mgwr(Weighted):
    saved_types = saved_with(Multiscale)
    most_sales = (250_000, 20_000)

    vary: Names | None = None
    bandwidth: Annotated[tuple[Annotated[float, Field(gt=0)], ...], CommaList] = ()
    """Of the intercept, then of each slope."""

    def learn(self, given: Regressand) -> Mapped:
        x, y = given.x, given.y
        overall, errors = _least_squares(x, y)
        columns = _strongest(given, overall) if self.vary is None else given.terms.named(self.vary)
        names = [given.terms.labels[column] for column in columns]
        if self.bandwidth and len(self.bandwidth) != len(columns):
            raise LotwiseError(f"Give a bandwidth for each of {', '.join(names)}, or none.")
        windows = [self.window(each) for each in self.bandwidth or [0.0] * len(columns)]
        fitter = Backfitter(given.points, x, columns, self.ridge)
        fit = fitter.fit(y[:, None], windows, None if self.bandwidth else self.criterion)
        fitted = y - fit.residuals[:, 0]
        held_out = fitted - fitter.own_pull(fit, given.training.owner)
        means, deviations = np.zeros((2, len(given.sites), len(columns)))
        noise, others = float(fit.residuals.std()), np.delete(np.arange(len(overall)), columns)
        overall[others] = fit.model.fixed[others, 0]
        if len(given.sites):
            probed, noise = fitter.probe(fit, given.training.seed)
            errors[others] = noise * _root_mean_square(probed.fixed[others])
            for at, (term, probe) in enumerate(zip(fit.model.terms, probed.terms, strict=True)):
                means[:, at] = term.at(given.sites)[:, 0]
                deviations[:, at] = noise * _root_mean_square(probe.at(given.sites))
        tables = {"fit": _fit(y, held_out, noise)} | self.bandwidths(names, fit.windows, fit.curves)
        return Mapped(fit.model, fitted, held_out, columns, means, deviations, (overall, errors), tables)


def _strongest(given: Regressand, coefficients: Floats) -> Ints:
    """The intercept, and the numbers that move the price most."""
    numbers = np.flatnonzero(given.terms.is_number)
    order = np.argsort(-np.abs(coefficients[numbers]), kind="stable")
    return np.r_[0, np.sort(numbers[order[:MOST_MULTISCALE_SLOPES]])]


def _least_squares(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    inverse = np.linalg.pinv(x.T @ x, 1e-10, hermitian=True)
    coefficients = inverse @ (x.T @ y)
    variance = ((y - x @ coefficients) ** 2).sum() / (len(y) - x.shape[1])
    return coefficients, np.sqrt(variance * np.diag(inverse).clip(0))


def _root_mean_square(draws: Floats) -> Floats:
    return np.sqrt(np.mean(draws**2, axis=1))


def _fit(y: Floats, held_out: Floats, noise: float) -> dict[str, list[Any]]:
    return {
        "sales": [len(y)],
        "noise": [float(noise)],
        "loo log rmse": [float(np.sqrt(np.mean((y - held_out) ** 2)))],
    }
