"""svc, gwr and mgwr: against dense algebra, the mgwr package, and surfaces that are known."""

import json
import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

import lotwise
from lotwise.numerics.spatial import nuts
from lotwise.numerics.spatial.fields import COEFFICIENT_PRECISION, Rows, likelihood_of
from lotwise.numerics.spatial.gwr import WeightedRegression
from lotwise.numerics.spatial.hyperparameters import Posterior
from lotwise.numerics.spatial.mgwr import Backfitter
from lotwise.numerics.spatial.patches import Process, atlas_of, solve
from lotwise.numerics.spatial.windows import Survey, Window

THETA = np.log([0.12, 0.2, 0.08, 1.5, 2.5])
KERNELS = {"rbf": RBF} | {f"matern{k}2": lambda length, k=k: Matern(length, nu=k / 2) for k in (1, 3, 5)}
KM_A_DEGREE = 111.195


def random_field(random, length):
    """A draw from an RBF process of variance one, by random Fourier features."""
    waves, phases = random.normal(size=(2, 400)) / length, random.uniform(0, 2 * np.pi, 400)
    return lambda points: np.cos(points[:, :2] @ waves + phases).sum(axis=1) / np.sqrt(200)


def drawn(count, seed):
    random = np.random.default_rng(seed)
    points = np.column_stack([random.uniform(-5, 5, (count, 2)), np.zeros(count)])
    x = np.column_stack([np.ones(count), random.normal(size=(count, 2))])
    level, slope = random_field(random, 1.5), random_field(random, 2.5)
    y = (
        0.2 * level(points)
        + (0.3 + 0.08 * slope(points)) * x[:, 1]
        + 0.1 * x[:, 2]
        + random.normal(0, 0.12, count)
    )
    return SimpleNamespace(rows=Rows(points, x, x[:, :2], y), level=level, slope=slope)


def as_sales(rows):
    return pl.DataFrame(
        {
            "price": 3e5 * np.exp(rows.y),
            "lat": rows.points[:, 1] / KM_A_DEGREE,
            "lon": 30 + rows.points[:, 0] / KM_A_DEGREE,
            "area": 80 + 10 * rows.x[:, 1],
            "view": rows.x[:, 2],
        }
    )


def dense(rows, theta, shape="rbf"):
    noise, first, second, *lengths = np.exp(theta)
    fields = first**2 * KERNELS[shape](lengths[0])(rows.points)
    fields += second**2 * KERNELS[shape](lengths[1])(rows.points) * np.outer(rows.x[:, 1], rows.x[:, 1])
    return fields + rows.x @ rows.x.T / COEFFICIENT_PRECISION + noise**2 * np.eye(len(rows.y))


@pytest.mark.parametrize("shape", KERNELS)
def test_on_300_rows_the_likelihood_is_the_dense_one(shape):
    rows = drawn(300, 0).rows
    exact = multivariate_normal(cov=dense(rows, THETA, shape)).logpdf(rows.y)
    for neighbours, slack in ((None, 1e-6), (300, 1e-6), (24, 5)):
        found = likelihood_of(rows, shape, neighbours, 0)(THETA).log_likelihood
        assert found == pytest.approx(exact, abs=slack)


@pytest.mark.parametrize("shape", KERNELS)
def test_the_gradient_is_that_of_the_density(shape):
    rows = drawn(150, 1).rows
    rows = Rows(rows.points, rows.x, rows.x[:, [0, 1, 0, 1]], rows.y)
    posterior = Posterior(likelihood_of(rows, shape, 20, 0), np.full(5, 0.2), np.array([2.0, 2.0, 0.1]))
    theta = np.log([0.12, 0.2, 0.08, 0.05, 0.03, 1.5, 2.5, 0.3])
    assert posterior(theta)[1] == pytest.approx(
        approx_fprime(theta, lambda t: posterior(t)[0], 1e-6), abs=1e-3
    )


@pytest.mark.parametrize(("patch", "slack"), [(800, 1e-7), (200, 0.02)])
def test_on_300_rows_surfaces_and_held_out_values_are_the_dense_posteriors(patch, slack):
    rows, sites = drawn(300, 2).rows, drawn(40, 3).rows.points
    group = np.r_[0, 0, np.arange(2, 300)]
    process = Process("rbf", THETA, *likelihood_of(rows, "rbf", None, 0)(THETA)[2:])
    solved = solve(process, rows, atlas_of(rows.points, patch), group, sites, np.arange(2))
    matrix = dense(rows, THETA)
    for j in (0, 1):
        sill, length = np.exp(2 * THETA[1 + j]), np.exp(THETA[3 + j])
        linked = (sill * RBF(length)(sites, rows.points) + 1 / COEFFICIENT_PRECISION) * rows.x[:, j]
        variance = (
            sill + 1 / COEFFICIENT_PRECISION - (linked * np.linalg.solve(matrix, linked.T).T).sum(axis=1)
        )
        assert solved.means[:, j] == pytest.approx(linked @ np.linalg.solve(matrix, rows.y), abs=slack)
        assert np.sqrt(solved.variances[:, j]) == pytest.approx(np.sqrt(variance), abs=slack)
    for row in (0, 7, 150):
        rest = group != group[row]
        weights = np.linalg.solve(matrix[rest][:, rest], matrix[row, rest])
        assert solved.held_out[row] == pytest.approx(weights @ rows.y[rest], abs=slack)
        assert solved.held_out_variance[row] == pytest.approx(
            matrix[row, row] - weights @ matrix[row, rest], abs=slack
        )


def bands(model, count, seed, **param):
    """For the area's slope and for the location: the errors of the map, and its standard errors."""
    truth = drawn(count, seed)
    sales = as_sales(truth.rows)
    grid = lotwise.fit(sales, model=model, param={"log_area": False, "cells": 300} | param).tables[
        "coefficient grid"
    ]
    slope, place = grid.filter(term="area"), grid.filter(term="location")
    points = KM_A_DEGREE * (slope["lon", "lat"].to_numpy() - [30, 0])
    inside = np.abs(points).max(axis=1) < 5
    true_slope, mean = 0.3 + 0.08 * truth.slope(points), truth.rows.x.mean(axis=0)
    true_level = np.log(3e5) + 0.2 * truth.level(points) + true_slope * mean[1] + 0.1 * mean[2]
    errors = [10 * np.log1p(slope["percent"] / 100) - true_slope, np.log(place["money"]) - true_level]
    deviations = [slope["percent_se"] / (10 + slope["percent"] / 10), place["money_se"] / place["money"]]
    return np.array(errors)[:, inside], np.array(deviations)[:, inside]


@pytest.mark.parametrize(("count", "markets"), [(300, 8), (1500, 4)])
def test_svc_recovers_true_surfaces_and_its_bands_cover_them(count, markets):
    errors, deviations = (
        np.hstack(each) for each in zip(*(bands("svc", count, s) for s in range(markets)), strict=True)
    )
    assert (np.sqrt(np.mean(errors**2, axis=1)) < np.array([0.5 * 0.08, 0.3 * 0.2])).all()
    assert np.mean(np.abs(errors) <= 1.645 * deviations, axis=1) == pytest.approx([0.9, 0.9], abs=0.05)


@pytest.mark.parametrize(("model", "count"), [("gwr", 1500), ("mgwr", 2500)])
def test_weighted_regressions_recover_true_surfaces(model, count):
    errors, deviations = bands(model, count, 0)
    assert (np.sqrt(np.mean(errors**2, axis=1)) < np.array([0.5 * 0.08, 0.3 * 0.2])).all()
    assert np.mean(np.abs(errors) <= 1.645 * deviations) > 0.7


def test_leave_one_out_scores_pick_the_slope_that_varies():
    tables = lotwise.fit(
        as_sales(drawn(700, 0).rows), model="svc", param={"vary": "area,view", "choose": True}
    ).tables
    area, view = tables["slopes"].to_dicts()
    assert area["elpd gain"] > 2 * area["std_error"]
    assert view["elpd gain"] < 2 * view["std_error"]
    assert tables["leave-one-out"]["in 90% predictive interval, %"][0] == pytest.approx(90, abs=3)
    overall = tables["global coefficients"].row(1, named=True)
    assert overall["low"] - 1 < 100 * np.expm1(0.1) < overall["high"] + 1


@pytest.mark.parametrize(("model", "param"), [("svc", {}), ("gwr", {"adaptive": False})])
def test_far_from_the_sales_a_value_returns_to_the_global_regression(model, param):
    sales = as_sales(drawn(400, 4).rows)
    valuer = lotwise.fit(sales, model=model, param=param)
    subjects = pl.DataFrame({"lat": [0.0, 0.22, -0.22], "lon": 30.0, "area": 80.0, "view": 0.0})
    inside, north, south = valuer.value(subjects).to_dicts()
    assert north["value"] == pytest.approx(south["value"], rel=0.005)
    assert north["value"] == pytest.approx(sales["price"].median(), rel=0.15)
    assert north["status"].startswith("flagged: the nearest sales are")
    assert model == "gwr" or north["fsd"] > 1.3 * inside["fsd"]


@pytest.mark.parametrize("model", ["svc", "gwr", "mgwr"])
@pytest.mark.parametrize("spots", [1, 3])
def test_repeated_coordinates_and_locally_constant_columns(model, spots):
    sales = as_sales(drawn(400, 5).rows).with_columns(lat=50 + pl.int_range(400) % spots / 50, lon=14.0)
    sales = sales.with_columns(lift=(pl.col("lat") > 50).cast(int))
    valuer = lotwise.fit(sales, model=model)
    assert (valuer.value(sales)["value"] / sales["price"]).log().std() < 0.26
    assert np.isfinite(valuer.tables["coefficient grid"].drop("term").to_numpy()).all()


def test_nuts_draws_from_the_density_that_it_is_given():
    def gamma_logs(theta):
        return float((3 * theta - np.exp(theta)).sum()), 3 - np.exp(theta)

    chains = nuts.sample(gamma_logs, np.log([3.0, 3.0]), np.eye(2) / np.sqrt(3), 2, 1500, 0)
    assert np.exp(chains.draws).mean() == pytest.approx(3, abs=0.15)
    assert np.exp(chains.draws).var() == pytest.approx(3, abs=0.45)
    assert nuts.diagnose(chains.draws).r_hat.max() < 1.01
    assert nuts.diagnose(chains.draws + np.arange(2)[:, None, None]).r_hat.min() > 1.1


def test_a_short_nuts_run_is_flagged_and_arviz_opens_its_draws(cli):
    as_sales(drawn(100, 6).rows).write_csv("sales.csv")
    params = "--param inference=nuts --param chains=2 --param draws=30 --param street_level=false"
    assert (
        "NUTS failed its checks"
        in cli("fit", "sales.csv", "--model", "svc", "--out", "m", *params.split()).err
    )
    assert "failed: " in cli("describe", "m", "--out", "tables").out
    opened = nuts.arviz().from_netcdf("tables/draws.nc")
    assert (
        opened.posterior["noise"].to_numpy().ravel().tolist()
        == pl.read_csv("tables/draws.csv")["noise"].to_list()
    )
    assert opened.sample_stats["diverging"].shape == (2, 30)


@pytest.fixture(scope="module")
def package():
    with warnings.catch_warnings(action="ignore"):
        from mgwr.gwr import GWR
        from mgwr.sel_bw import Sel_BW
    return SimpleNamespace(GWR=GWR, Sel_BW=Sel_BW)


@pytest.mark.parametrize("decay", ["bisquare", "gaussian", "exponential"])
@pytest.mark.parametrize(("is_adaptive", "bandwidth"), [(True, 40), (False, 2.2)])
def test_gwr_matches_the_mgwr_package(package, decay, is_adaptive, bandwidth):
    rows = drawn(400, 7).rows
    theirs = package.GWR(
        rows.points[:, :2],
        rows.y[:, None],
        rows.x[:, 1:],
        bandwidth,
        kernel=decay,
        fixed=not is_adaptive,
        n_jobs=1,
    ).fit()
    model = WeightedRegression(Window(decay, is_adaptive, bandwidth), 0.0, rows.points, rows.x, rows.y)
    ours = model.local(Survey(rows.points, rows.points), rows.x, with_variances=True)
    assert ours.coefficients == pytest.approx(theirs.params, abs=1e-6)
    assert ours.leverages == pytest.approx(theirs.influ.ravel(), abs=1e-6)
    assert np.sqrt(ours.variances * theirs.sigma2) == pytest.approx(theirs.bse, abs=1e-6)


@pytest.mark.parametrize("criterion", ["aicc", "loo"])
def test_the_search_comes_close_to_the_best_of_all_bandwidths(package, criterion):
    rows = drawn(250, 8).rows
    model = WeightedRegression(Window("bisquare", True, 0), 0.0, rows.points, rows.x, rows.y)
    best, curve = model.searched(criterion)
    chosen = best.window.bandwidth
    theirs = package.GWR(rows.points[:, :2], rows.y[:, None], rows.x[:, 1:], chosen, n_jobs=1).fit()
    expected = (
        theirs.aicc
        if criterion == "aicc"
        else np.mean((theirs.resid_response / (1 - theirs.influ.ravel())) ** 2)
    )
    assert curve[chosen] == pytest.approx(expected, rel=1e-6)
    assert curve[chosen] == pytest.approx(min(curve[float(k)] for k in range(46, 250, 3)), rel=0.01)


def test_mgwr_matches_the_packages_bandwidths_and_the_exact_standard_errors(package):
    rows = drawn(150, 9).rows
    theirs = package.Sel_BW(rows.points[:, :2], rows.y[:, None], rows.x[:, 1:], multi=True, n_jobs=1)
    bandwidths = theirs.search()
    fitter = Backfitter(rows.points, rows.x, np.arange(3), 0.0)
    fit = fitter.fit(rows.y[:, None], [Window("bisquare", True, 0)] * 3, "aicc")
    assert [window.bandwidth for window in fit.windows] == bandwidths.tolist()
    assert np.hstack([term.at(rows.points) for term in fit.model.terms]) == pytest.approx(
        theirs.params, abs=1e-3
    )
    exact, probed = fitter.fit(np.eye(150), fit.windows, None).model, fitter.probe(fit, 0)[0]
    for one, other in zip(exact.terms, probed.terms, strict=True):
        ratios = np.mean(other.at(rows.points) ** 2, axis=1) / np.sum(one.at(rows.points) ** 2, axis=1)
        assert np.sqrt(np.median(ratios)) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_tiled_sums_equal_the_full_matrix(seed):
    random = np.random.default_rng(seed)
    sources, subjects = (random.standard_t(2, (count, 3)).round(1) for count in (900, 400))
    values, count = random.normal(size=(900, 2)), int(random.integers(2, 900))
    distances = cdist(subjects, sources)
    radii = np.maximum(1.0000001 * np.sort(distances)[:, [count - 1]], 1e-3)
    expected = (1 - (distances / radii) ** 2).clip(0) ** 2 @ values
    assert Survey(subjects, sources).sums(Window("bisquare", True, count), values) == pytest.approx(expected)


def test_the_grid_is_masked_and_exports_in_each_format(cli):
    sales = as_sales(drawn(600, 10).rows).filter((pl.col("lat") < 0) | (pl.col("lon") < 30))
    lotwise.fit(sales, out="model", model="gwr", param={"cells": 500})
    for kind in ("csv", "parquet", "geojson"):
        assert cli("describe", "model", "--out", "maps", "--format", kind).code == 0
    grid = pl.read_parquet("maps/coefficient-grid.parquet")
    assert grid.equals(pl.read_csv("maps/coefficient-grid.csv"))
    with open("maps/coefficient-grid.geojson") as file:
        assert json.load(file)["features"][3]["geometry"]["coordinates"] == [grid["lon"][3], grid["lat"][3]]
    assert grid.filter(pl.col("lat") > 0.012, pl.col("lon") > 30.012).is_empty()
    assert grid.filter(term="area")["money"].median() == pytest.approx(
        0.03 * sales["price"].median(), rel=0.2
    )


@pytest.mark.parametrize(
    ("model", "param", "words"),
    [
        ("svc", {"vary": "aera"}, "Did you mean 'area'"),
        ("gwr", {"bandwidth": 1.5}, "adaptive=false"),
        ("mgwr", {"bandwidth": "50,60"}, "a bandwidth for each of location, area, view"),
    ],
)
def test_mistakes_name_the_fix(model, param, words):
    with pytest.raises(lotwise.LotwiseError, match=words):
        lotwise.fit(as_sales(drawn(60, 0).rows), model=model, param=param)


def test_a_size_past_the_limit_is_refused_before_any_search():
    with pytest.raises(lotwise.LotwiseError, match="past the limit of 20,000"):
        lotwise.fit(as_sales(drawn(20_100, 0).rows), model="mgwr", param={"kernel": "gaussian"})
