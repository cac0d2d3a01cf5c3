"""NumPyro's NUTS on a density that NumPy works out, and ArviZ's diagnostics of the draws."""

import warnings
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np

from lotwise.core.arrays import Flags, Floats
from lotwise.core.extras import optional


class Chains(NamedTuple):
    draws: Floats
    """By chain, draw and parameter."""
    diverging: Flags


class Diagnostics(NamedTuple):
    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats


def arviz() -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return optional("arviz", "bayes", "NUTS")


def sample(
    density: Callable[[Floats], tuple[float, Floats]],
    mode: Floats,
    factor: Floats,
    chains: int,
    draws: int,
    seed: int,
    is_nearly_normal: bool = False,
) -> Chains:
    """Runs where the Laplace approximation is standard normal, so only the step size needs tuning."""
    infer, jax = (optional(name, "bayes", "NUTS") for name in ("numpyro.infer", "jax"))
    context = copy_context()
    acceptance, warm_up = (0.75, 30) if is_nearly_normal else (0.93, 100)

    def on_host(white: Floats) -> Floats:
        try:
            quiet = np.errstate(all="ignore")(density)
            value, gradient = context.run(quiet, mode + factor @ np.asarray(white).view(np.float64))
            both = -np.r_[value, gradient @ factor]
        except np.linalg.LinAlgError:  # a step far out, which NUTS counts as a divergence
            both = np.r_[np.inf, np.zeros(len(mode))]
        return both.view(np.uint32)

    def forward(white: Any) -> tuple[Any, Any]:
        # Floats cross as their bits: JAX's own thread does not see the 64-bit setting, and would round them.
        bits = jax.lax.bitcast_convert_type(white, np.uint32).ravel()
        both = jax.pure_callback(on_host, jax.ShapeDtypeStruct((2 * len(mode) + 2,), np.uint32), bits)
        both = jax.lax.bitcast_convert_type(both.reshape(-1, 2), np.float64)
        return both[0], both[1:]

    potential = jax.custom_vjp(lambda white: forward(white)[0])
    potential.defvjp(forward, lambda gradient, weight: (weight * gradient,))
    with jax.enable_x64():
        kernel = infer.NUTS(
            potential_fn=potential,
            step_size=0.8,
            target_accept_prob=acceptance,
            adapt_mass_matrix=False,
            max_tree_depth=6,
        )
        mcmc = infer.MCMC(
            kernel,
            num_warmup=warm_up,
            num_samples=draws,
            num_chains=chains,
            chain_method="sequential",
            progress_bar=False,
        )
        starts = 1.5 * np.random.default_rng(seed).standard_normal((chains, len(mode)))
        mcmc.run(jax.random.PRNGKey(seed), init_params=jax.numpy.asarray(starts))
        white, diverging = mcmc.get_samples(True), mcmc.get_extra_fields(True)["diverging"]
    return Chains(mode + np.asarray(white) @ factor.T, np.asarray(diverging))


def diagnose(draws: Floats) -> Diagnostics:
    """The rank-normalised figures of Vehtari et al. (2021)."""
    library, each = arviz(), np.moveaxis(draws, 2, 0)
    return Diagnostics(
        np.array([library.rhat(one) for one in each]),
        *(np.array([library.ess(one, method=method) for one in each]) for method in ("bulk", "tail")),
    )
