"""Spatially varying coefficients as Gaussian processes: the Prague model and its next generation."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.models.base import WARNINGS, Exhibits, Names
from lotwise.models.varying.family import Mapped, Regressand, Varying, saved_with
from lotwise.models.varying.maps import Z_90
from lotwise.numerics.spatial import nuts
from lotwise.numerics.spatial.fields import Rows, Shape, likelihood_of
from lotwise.numerics.spatial.hyperparameters import Posterior, typical_length
from lotwise.numerics.spatial.patches import Atlas, Predictive, Process, Solved, atlas_of, solve

PATCHES = {"fast": 200, "standard": 500, "best": 2000}
MOST_BLOCKS = {"fast": 60, "standard": 600, "best": 2000}
"""That the likelihood takes in. Further ones would only sharpen hyperparameters that are already sharp."""
SLOPE_SCALE = 1 / 3
"""A slope's amplitude has this share of the intercept's prior scale."""
BROAD, FINE = 2.0, 0.1
"""With a street level, the medians of the length-scales' priors, against the typical length."""
ROWS_FOR_DRAWS = 3000
"""Maps mix this over the count of sales in draws of the hyperparameters. Many sales make all draws alike."""
MOST_MIXED_DRAWS = 10
NEARLY_NORMAL = 3000
"""From this many sales, the posterior is close enough to Laplace's for long steps."""
MOST_R_HAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400


@dataclass(frozen=True)
class Fields:
    predictive: Predictive
    owner: Ints

    def predict(self, points: Floats, x: Floats) -> Floats:
        return self.predictive.predict(points, x)

    def deviation(self, points: Floats, x: Floats, owners: Ints) -> Floats:
        def is_own(near: Ints) -> Flags:
            return (self.owner[near][:, :, None] == owners[:, None, :]).any(axis=2)

        return self.predictive.deviation(points, x, is_own)


class Candidate(NamedTuple):
    """One choice of the terms that vary."""

    columns: Ints
    fields: Ints
    """The column of each field: those that are mapped, then those at street level."""
    rows: Rows
    posterior: Posterior
    mode: Floats

    def solved(self, theta: Floats, atlas: Atlas, owner: Ints, sites: Floats) -> tuple[Process, Solved]:
        likelihood, theta = self.posterior.likelihood, self.posterior.for_each_field(theta)
        process = Process(likelihood.shape, theta, *likelihood(theta)[2:])
        return process, solve(process, self.rows, atlas, owner, sites, self.columns)


class Svc(Varying):
    saved_types = saved_with(Fields)

    vary: Names | None = None
    kernel: Shape = "rbf"
    street_level: bool = True
    """Each varying term also gets a short-range field, which the maps leave out."""
    choose: bool = False
    """Keep only the slopes whose varying improves the leave-one-out score."""
    inference: Literal["laplace", "nuts"] = "laplace"
    chains: int = Field(4, ge=2, le=64)
    draws: int = Field(350, ge=10, le=100_000)
    neighbours: int | None = Field(None, ge=4, le=500)

    def learn(self, given: Regressand) -> Mapped:
        training, terms = given.training, given.terms
        area = () if training.layout.area is None else (training.layout.names[training.layout.area],)
        default = area if set(area) <= set(terms.labels) else ()
        atlas = atlas_of(given.points, PATCHES[training.effort])
        best = self._candidate(given, terms.named(default if self.vary is None else self.vary))
        tables: Exhibits = {}
        if self.choose:
            best, tables = self._chosen(given, best, atlas)
        theta, mixed = best.mode, [best.mode]
        if not training.is_rehearsal:
            theta, draws, inferred = self._inferred(given, best)
            count = min(MOST_MIXED_DRAWS, ROWS_FOR_DRAWS // len(given.y))
            mixed = list(draws[np.linspace(0, len(draws) - 1, count).astype(int)]) if count > 3 else [theta]
            tables = inferred | tables
        is_mixed = len(mixed) > 1
        process, solved = best.solved(theta, atlas, training.owner, given.sites[: 0 if is_mixed else None])
        each = (
            [best.solved(one, atlas, training.owner, given.sites) for one in mixed]
            if is_mixed
            else [(process, solved)]
        )
        on_map = _mixture([s.means for _, s in each], [s.variances for _, s in each])
        overall = _mixture([p.coefficients for p, _ in each], [np.diag(p.covariance) for p, _ in each])
        surface = Fields(Predictive(process, atlas, best.fields, best.rows.z, solved.weights), training.owner)
        tables = {"leave-one-out": _loo_table(given.y, solved)} | tables
        return Mapped(surface, solved.fitted, solved.held_out, best.columns, *on_map, overall, tables)

    def _candidate(self, given: Regressand, columns: Ints) -> Candidate:
        x, y = given.x, given.y
        fields = np.tile(columns, 1 + self.street_level)
        rows = Rows(given.points, x, x[:, fields], y)
        scale = max(float(np.std(y - x @ np.linalg.lstsq(x.T @ x, x.T @ y)[0])), 0.01)
        lengths = np.r_[np.full(len(columns), BROAD), FINE] if self.street_level else np.ones(len(columns))
        posterior = Posterior(
            likelihood_of(
                rows, self.kernel, self.neighbours, given.training.seed, MOST_BLOCKS[given.training.effort]
            ),
            scale * np.r_[1, np.where(fields == 0, 1, SLOPE_SCALE)],
            lengths * typical_length(given.points),
        )
        return Candidate(columns, fields, rows, posterior, posterior.mode())

    def _chosen(self, given: Regressand, whole: Candidate, atlas: Atlas) -> tuple[Candidate, Exhibits]:
        def densities(candidate: Candidate) -> Floats:
            return _log_densities(
                given.y, candidate.solved(candidate.mode, atlas, given.training.owner, given.sites[:0])[1]
            )

        with_all, slopes = densities(whole), whole.columns[1:]
        gains = [
            with_all - densities(self._candidate(given, whole.columns[whole.columns != slope]))
            for slope in slopes
        ]
        is_kept = np.array([gain.sum() > 0 for gain in gains], bool)
        table: dict[str, list[Any]] = {
            "term": [given.terms.labels[slope] for slope in slopes],
            "elpd gain": [float(gain.sum()) for gain in gains],
            "std_error": [float(gain.std() * np.sqrt(len(gain))) for gain in gains],
            "varies": is_kept.tolist(),
        }
        return whole if is_kept.all() else self._candidate(given, np.r_[0, slopes[is_kept]]), {
            "slopes": table
        }

    def _inferred(self, given: Regressand, best: Candidate) -> tuple[Floats, Floats, Exhibits]:
        """The hyperparameters that values use, draws of them, and their tables."""
        seed, labels = given.training.seed, [given.terms.labels[column] for column in best.columns]
        names = ["noise", *(f"amplitude of {label}" for label in labels)]
        names += [f"street-level amplitude of {label}" for label in labels] * self.street_level
        names += [f"length-scale of {label}, km" for label in labels] + [
            "street-level length-scale, km"
        ] * self.street_level
        factor = best.posterior.laplace_factor(best.mode)
        if self.inference == "laplace":
            half = np.random.default_rng(seed).standard_normal((MOST_MIXED_DRAWS // 2, len(names))) @ factor.T
            reach = Z_90 * np.linalg.norm(factor, axis=1)
            table = _hyper_table(names, best.mode, best.mode - reach, best.mode + reach)
            return best.mode, best.mode + np.r_[half, -half[::-1]], {"hyperparameters": table}
        chains = nuts.sample(
            best.posterior, best.mode, factor, self.chains, self.draws, seed, len(given.y) >= NEARLY_NORMAL
        )
        flat, checks = chains.draws.reshape(-1, len(names)), nuts.diagnose(chains.draws)
        table = _hyper_table(names, *np.quantile(flat, [0.5, 0.05, 0.95], axis=0))
        chain, draw = np.indices(chains.diverging.shape).reshape(2, -1).tolist()
        draws: dict[str, list[Any]] = {
            "chain": chain,
            "draw": draw,
            "diverging": chains.diverging.ravel().tolist(),
        }
        return (
            np.median(flat, axis=0),
            flat,
            {
                "hyperparameters": table
                | {name: np.nan_to_num(each).tolist() for name, each in checks._asdict().items()},
                **_verdict(chains, checks),
                "draws": draws | dict(zip(names, np.exp(flat).T.tolist(), strict=True)),
            },
        )


def _mixture(means: list[Floats], variances: list[Floats]) -> tuple[Floats, Floats]:
    return np.mean(means, axis=0), np.sqrt(np.mean(variances, axis=0).clip(0) + np.var(means, axis=0))


def _log_densities(y: Floats, solved: Solved) -> Floats:
    return -0.5 * (
        np.log(2 * np.pi * solved.held_out_variance) + (y - solved.held_out) ** 2 / solved.held_out_variance
    )


def _loo_table(y: Floats, solved: Solved) -> dict[str, list[Any]]:
    densities, squares = _log_densities(y, solved), (y - solved.held_out) ** 2
    return {
        "sales": [len(y)],
        "elpd": [float(densities.sum())],
        "std_error": [float(densities.std() * np.sqrt(len(y)))],
        "log rmse": [float(np.sqrt(squares.mean()))],
        "in 90% predictive interval, %": [
            float(100 * np.mean(squares <= Z_90**2 * solved.held_out_variance))
        ],
    }


def _hyper_table(names: list[str], *logs: Floats) -> dict[str, list[Any]]:
    return {"parameter": names} | dict(zip(("estimate", "low", "high"), np.exp(logs).tolist(), strict=True))


def _verdict(chains: nuts.Chains, checks: nuts.Diagnostics) -> Exhibits:
    r_hat, effective, divergences = checks.r_hat.max(), checks.ess_bulk.min(), int(chains.diverging.sum())
    faults = {
        f"R-hat reaches {r_hat:.3f}": not r_hat < MOST_R_HAT,
        f"only {effective:.0f} draws are effective": not effective >= FEWEST_EFFECTIVE_DRAWS,
        f"{divergences} draws diverged": divergences > 0,
    }
    failure = "; ".join(fault for fault, holds in faults.items() if holds)
    sampler: dict[str, list[Any]] = {
        "chains": [len(chains.draws)],
        "draws": [chains.diverging.size],
        "divergences": [divergences],
        "verdict": [f"failed: {failure}" if failure else "passed"],
    }
    warning = f"NUTS failed its checks: {failure}. Raise --param draws, or let fewer slopes vary."
    return {"sampler": sampler} | ({WARNINGS: {"warning": [warning]}} if failure else {})
