"""svc, gwr and mgwr beside the latent-field sampler, GPBoost and the mgwr package, in one run.

Needs the `bayes` extra, gpboost and mgwr. FILE is the prague market.
"""

import argparse
import tempfile
import time
import warnings

import numpy as np
import polars as pl
from timing import run_command, spent

import lotwise
from lotwise.core.arrays import Floats
from lotwise.numerics import sphere
from lotwise.numerics.spatial.gwr import WeightedRegression
from lotwise.numerics.spatial.mgwr import Backfitter
from lotwise.numerics.spatial.windows import Survey, Window

NUMBERS = ["area", "lift", "loggia", "balcony", "terrace", "parking"]
LATENT_DRAWS = 3


def arrays(rows: pl.DataFrame, columns: list[str]) -> tuple[Floats, Floats, Floats]:
    """Points on a flat map, an intercept and standardised columns with the area logged, and log prices."""
    lat, lon = rows["latitude"].to_numpy(), rows["longitude"].to_numpy()
    points = sphere.positions(lat, lon, sphere.local_axes(lat, lon)) * [1, 1, 0]
    chosen = rows.with_columns(pl.col("area").log()).select(columns)
    x = chosen.to_dummies([c.name for c in chosen if c.dtype == pl.String], drop_first=True).to_numpy()
    return (
        points,
        np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)]),
        np.log(rows["price"].to_numpy()),
    )


def against_latent_fields(rows: pl.DataFrame) -> None:
    """The latent form takes too long to judge its draws, so each is counted as fully effective."""
    import jax
    import numpyro
    from numpyro import distributions, infer

    rows = rows.filter(~pl.col("test")).sample(500, seed=0).select("price", "latitude", "longitude", *NUMBERS)
    start = time.perf_counter()
    valuer = lotwise.fit(rows, model="svc", param={"inference": "nuts", "street_level": False})
    ours = valuer.tables["hyperparameters"]["ess_bulk"].min() / (time.perf_counter() - start)

    numpyro.enable_x64()
    points, x, y = arrays(rows, NUMBERS)
    squares = ((points[:, None] - points) ** 2).sum(axis=2)

    def model() -> None:
        mean = x @ numpyro.sample("b", distributions.Normal(np.zeros(x.shape[1]), 1))
        for j, scale in enumerate((0.25, 0.08)):
            amplitude = numpyro.sample(f"amplitude {j}", distributions.HalfNormal(scale))
            length = numpyro.sample(f"length {j}", distributions.LogNormal(0.5, 1.5))
            factor = jax.numpy.linalg.cholesky(
                jax.numpy.exp(jax.numpy.maximum(-squares / (2 * length**2), -40)) + 1e-6 * np.eye(len(y))
            )
            mean += amplitude * x[:, j] * (factor @ numpyro.sample(f"z {j}", distributions.Normal(0 * y, 1)))
        noise = numpyro.sample("noise", distributions.HalfNormal(0.25))
        numpyro.sample("y", distributions.Normal(mean, noise), obs=y - y.mean())

    kernel = infer.NUTS(model, init_strategy=infer.init_to_median, max_tree_depth=(6, 10))
    mcmc = infer.MCMC(kernel, num_warmup=25, num_samples=LATENT_DRAWS, progress_bar=False)
    mcmc.warmup(jax.random.PRNGKey(0))
    state, step = mcmc.post_warmup_state, jax.jit(lambda state: kernel.sample(state, (), {}))
    step = step.lower(state).compile()
    start, gradients = time.perf_counter(), 0
    for _ in range(LATENT_DRAWS):
        state = step(state)
        gradients += int(state.num_steps)
    seconds = time.perf_counter() - start
    theirs = LATENT_DRAWS / seconds
    print(
        f"NUTS at 500 rows: {ours:.1f} effective draws a second with all set-up, "
        f"latent form at most {theirs:.3f}"
    )
    print(
        f"  ({gradients / LATENT_DRAWS:.0f} gradients a draw, {seconds / gradients:.3f} s each): "
        f"{ours / theirs:.0f} times"
    )


def against_gpboost(rows: pl.DataFrame) -> None:
    import gpboost

    test = rows["test"].to_numpy()
    points, x, y = arrays(rows, [*NUMBERS, "disposition", "ownership", "building", "condition"])
    estimates = {}

    def ours() -> None:
        valuer = lotwise.fit(rows.filter(~test).drop("test"), model="svc")
        estimates["svc"] = valuer.value(rows.filter(test))["value"].log().to_numpy()

    def theirs(kernel: str) -> None:
        model = gpboost.GPModel(
            gp_coords=points[~test, :2],
            gp_rand_coef_data=x[~test, 1:2],
            cov_function=kernel,
            gp_approx="vecchia",
        )
        model.fit(y[~test], X=x[~test])
        estimates[kernel] = model.predict(
            gp_coords_pred=points[test, :2], gp_rand_coef_data_pred=x[test, 1:2], X_pred=x[test]
        )["mu"]

    for name, work in {
        "svc": ours,
        "matern": lambda: theirs("matern"),
        "exponential": lambda: theirs("exponential"),
    }.items():
        clock = spent(work)
        error = np.sqrt(np.mean((estimates[name] - y[test]) ** 2))
        print(
            f"{name if name == 'svc' else 'GPBoost, ' + name}: log RMSE {error:.4f}, {clock.wall:.1f} s, "
            f"{clock.cpu:.1f} CPU s"
        )


def against_gwr(rows: pl.DataFrame) -> None:
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    points, x, y = arrays(rows.filter(~pl.col("test")), NUMBERS)
    found = {}

    def ours() -> None:
        model = WeightedRegression(Window("bisquare", True, 0), 0.0, points, x, y).searched("aicc")[0]
        model.local(Survey(points, points), x, with_variances=True)
        found["ours"] = model.window.bandwidth

    def theirs() -> None:
        # Under 200 neighbours, the package meets singular matrices where listings share a spot.
        found["theirs"] = Sel_BW(points[:, :2], y[:, None], x[:, 1:], n_jobs=1).search(bw_min=200)
        found["fit"] = GWR(points[:, :2], y[:, None], x[:, 1:], found["theirs"], n_jobs=1).fit()

    own, other = spent(ours), spent(theirs)
    same = WeightedRegression(Window("bisquare", True, found["theirs"]), 0.0, points, x, y)
    gap = np.abs(same.local(Survey(points, points)).coefficients - found["fit"].params).max()
    print(
        f"gwr: {own.cpu:.1f} and {other.cpu:.1f} CPU s, {other.cpu / own.cpu:.0f} times; bandwidths "
        f"{found['ours']:.0f}"
    )
    print(f"  and {found['theirs']:.0f}; at theirs, the coefficients differ by at most {gap:.1e}")


def against_mgwr(rows: pl.DataFrame) -> None:
    from mgwr.gwr import MGWR
    from mgwr.sel_bw import Sel_BW

    sample = (
        rows.filter(~pl.col("test"))
        .unique(["latitude", "longitude"], maintain_order=True)
        .sample(500, seed=0)
    )
    points, x, y = arrays(sample, ["area", "lift", "parking"])
    y, found = (y - y.mean())[:, None], {}

    def ours() -> None:
        fitter = Backfitter(points, x, np.arange(x.shape[1]), 0.0)
        fit = fitter.fit(y, [Window("bisquare", True, 0)] * x.shape[1], "aicc")
        fitter.probe(fit, 0)
        found["ours"] = [int(window.bandwidth) for window in fit.windows]

    def theirs() -> None:
        selector = Sel_BW(points[:, :2], y, x[:, 1:], multi=True, n_jobs=1)
        found["theirs"] = selector.search().astype(int).tolist()
        MGWR(points[:, :2], y, x[:, 1:], selector, n_jobs=1).fit()

    own, other = spent(ours), spent(theirs)
    print(
        f"mgwr on 500 rows: {own.cpu:.2f} and {other.cpu:.1f} CPU s, {other.cpu / own.cpu:.0f} times; "
        f"bandwidths {found}"
    )


def at_scale(_: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lotwise.simulate(rows=100_000, out=f"{folder}/sales.parquet", seed=5)
        for model in ("gwr", "svc", "mgwr"):
            clock = run_command(
                "fit", f"{folder}/sales.parquet", "--model", model, "--out", f"{folder}/model"
            )
            print(f"fit --model {model} on 100,000 sales: {clock}")


def main() -> None:
    parts = {
        "scale": at_scale,
        "gwr": against_gwr,
        "mgwr": against_mgwr,
        "gpboost": against_gpboost,
        "nuts": against_latent_fields,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    lotwise.fit(lotwise.simulate(rows=200, municipalities=1).sales, model="gwr")  # loads the compiled loops
    for part in options.parts:
        parts[part](pl.read_parquet(options.file))


if __name__ == "__main__":
    main()
