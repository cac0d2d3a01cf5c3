"""Each learner's maths against an independent library or a slow, obvious twin."""

from itertools import pairwise, product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.optimize import minimize
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from lotwise.models.stack import blend_weights
from lotwise.numerics import mars
from lotwise.numerics.binning import binned
from lotwise.numerics.cart import bagged, grow
from lotwise.numerics.glm import least_squares, quasi_poisson
from lotwise.numerics.matching import matched_means
from lotwise.numerics.model_tree import _node_models
from lotwise.numerics.network import Network, fit_network, gradient
from lotwise.numerics.rules import fit_rules
from lotwise.numerics.svr import KernelMap, fit_svr


def problem(seed, rows=300, columns=4, noise=0.1):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).astype(np.float32).astype(float)
    return x, np.sin(x[:, 0]) + np.maximum(x[:, 1], 0) * x[:, 2] + noise * random.normal(size=rows)


@pytest.mark.parametrize("seed", range(3))
def test_regressions_match_statsmodels_and_pass_over_a_repeated_column(seed):
    x, y = problem(seed)
    x, y = np.column_stack([np.ones(len(y)), x, x[:, 0] > 1]), 1000 * np.exp(0.4 * y)
    repeated = sparse.csr_array(np.column_stack([x, x[:, 1] - x[:, 2]]))
    oracles = {
        least_squares: sm.OLS(y, x).fit(),
        quasi_poisson: sm.GLM(y, x, sm.families.Poisson()).fit(scale="X2", tol=1e-12),
    }
    for solve, oracle in oracles.items():
        fit = solve(repeated, y)
        assert fit.estimable.tolist() == [True] * 6 + [False]
        np.testing.assert_allclose(fit.coefficients[:-1], oracle.params, rtol=1e-7)
        np.testing.assert_allclose(np.sqrt(np.diag(fit.covariance))[:-1], oracle.bse, rtol=1e-7)


@pytest.mark.parametrize(("seed", "leaf"), [(0, 4), (1, 7), (2, 20)])
def test_a_tree_matches_scikit_learn(seed, leaf):
    x, y = problem(seed)
    x[:, 3] = x[:, 3].round()
    weights = np.random.default_rng(seed).integers(1, 4, len(y)).astype(float)
    ours = grow(*binned(x, 1024), y, weights, leaf, 4, seed).tree.predict(x)
    np.testing.assert_allclose(
        ours, DecisionTreeRegressor(min_samples_leaf=leaf).fit(x, y, weights).predict(x), atol=1e-5
    )


def test_out_of_bag_estimates_never_see_their_own_group():
    x, y = problem(0)
    group = np.arange(len(y)) // 2
    before, after = (
        bagged(x, *binned(x, 256), target, group, range(30), 1, 2, 150)
        for target in (y, y + 50 * (group == 7))
    )
    np.testing.assert_allclose(after.total[group == 7], before.total[group == 7], atol=1e-4)
    assert before.votes.mean() == pytest.approx(30 / np.e, rel=0.05)


def rss(basis, y):
    return np.sum((y - basis @ np.linalg.lstsq(basis, y)[0]) ** 2)


@pytest.mark.parametrize(("seed", "degree"), [(0, 1), (1, 2), (2, 2)])
def test_the_mars_passes_match_brute_force(seed, degree):
    x, y = problem(seed, rows=150, columns=3)
    terms, basis = mars.forward_pass(x, y, degree, 9)
    knots, slow = mars.candidate_knots(x), [(np.ones(len(y)), ())]
    while len(slow) + 2 <= 9:
        tries = []
        for (parent, used), j, at in product(slow, range(3), range(knots.shape[1])):
            t, span, inside = knots[j, at], mars.endspan(3) * (1 + bool(used)), x[parent > 0, j]
            if (
                len(used) < degree
                and j not in used
                and (inside > t).sum() >= span
                and (at == 0 or (inside < t).sum() >= span)
            ):
                pair = [(parent * np.maximum(sign * (x[:, j] - t), 0), (*used, j)) for sign in (1, -1)]
                tries.append((rss(np.column_stack([term for term, _ in slow + pair]), y), pair))
        for term in min(tries, key=lambda each: each[0])[1]:
            slow += [term] * int(
                np.linalg.matrix_rank(np.column_stack([t for t, _ in [*slow, term]])) > len(slow)
            )
    assert rss(basis.T, y) == pytest.approx(rss(np.column_stack([term for term, _ in slow]), y), rel=1e-8)

    path = [list(range(len(terms)))]
    while len(path[-1]) > 1:
        path.append(
            min(
                ([k for k in path[-1] if k != out] for out in path[-1][1:]),
                key=lambda kept: rss(basis[kept].T, y),
            )
        )
    best = min(
        path,
        key=lambda kept: rss(basis[kept].T, y) / (1 - (len(kept) + 3 * (len(kept) - 1) / 2) / len(y)) ** 2,
    )
    kept, coefficients = mars.backward_pass(basis, y, 3.0)
    assert kept.tolist() == best
    np.testing.assert_allclose(coefficients, np.linalg.lstsq(basis[best].T, y)[0], rtol=1e-6)


def test_a_node_model_is_least_squares_on_the_terms_that_matter():
    x, _ = problem(0, rows=2000)
    y = 3 + 2 * x[:, 0] - x[:, 2] + 0.5 * x[:, 3] + np.random.default_rng(5).normal(size=len(x))
    rows = np.column_stack([x, np.ones(len(y)), y])
    models, _ = _node_models((rows.T @ rows)[None], np.array([True, True, True, False]))
    assert models[0, [1, 3]].tolist() == [0, 0]
    np.testing.assert_allclose(models[0, [0, 2, 4]], np.linalg.lstsq(rows[:, [0, 2, 4]], y)[0], atol=1e-3)


def test_rules_recover_two_planes_and_predict_as_they_read():
    x, _ = problem(0, rows=3000)
    y = np.where(x[:, 0] > 0.5, 4 + x[:, 1], -2 * x[:, 2])
    rules = fit_rules(x[:2500], y[:2500], 3, 20)
    assert np.median(np.abs(rules.predict(x[2500:]) - y[2500:])) < 0.05
    covers = ((x[:, None] > rules.lower) & (x[:, None] <= rules.upper)).all(axis=2)
    outputs = np.clip(x @ rules.coefficients[:, :-1].T + rules.coefficients[:, -1], *rules.bounds.T)
    members = [np.ma.array(outputs, mask=~covers | (rules.member != m)).mean(axis=1) for m in range(3)]
    np.testing.assert_allclose(rules.predict(x), np.ma.array(members).mean(axis=0), atol=1e-9)
    assert covers[:2500].sum(axis=0).tolist() == rules.cases.tolist()
    assert np.bincount(rules.member).max() <= 20


@pytest.mark.parametrize("kind", ["linear", "poly", "rbf"])
def test_svr_matches_libsvm_on_all_rows_and_on_each_fold(kind):
    x, y = problem(0, rows=200)
    kernel, fold = KernelMap(kind, 0.2, 3, x), np.arange(len(y)) % 2
    weights, held_out = fit_svr(kernel, x, y, fold, np.array([2.0]), 0.1, 5000)
    oracle = SVR(kernel=kind, gamma=0.2, coef0=1, C=2, epsilon=0.1, tol=1e-6)
    np.testing.assert_allclose(
        kernel.similarities(x) @ weights[0, :-1] + weights[0, -1], oracle.fit(x, y).predict(x), atol=5e-3
    )
    np.testing.assert_allclose(
        held_out[0, fold == 0], oracle.fit(x[fold == 1], y[fold == 1]).predict(x[fold == 0]), atol=2e-2
    )


def test_the_networks_gradient_matches_finite_differences():
    x, y = (part.astype(np.float32) for part in problem(0, rows=16))
    sizes = np.array([4, 6, 3, 1])
    weights = (
        np.random.default_rng(1).normal(size=sum((a + 1) * b for a, b in pairwise(sizes))).astype(np.float32)
    )
    slope = np.zeros_like(weights)
    total = gradient(x, y, sizes, weights, slope)

    def loss(at):
        return np.mean((Network(sizes, at, at).predict(x.astype(float)) - y) ** 2)

    assert total == pytest.approx(16 * loss(weights.astype(float)), rel=1e-5)
    steps = 1e-6 * np.eye(len(weights))
    np.testing.assert_allclose(
        slope, [(loss(weights + h) - loss(weights - h)) / 2e-6 for h in steps], atol=1e-3
    )


def test_the_network_keeps_its_best_epoch():
    x, y = problem(0, noise=0.5)
    validates = np.arange(len(y)) % 4 == 0
    network = fit_network(x, y, validates, (32, 16), 8, 300, 5, 0.003, 0)
    assert network.losses[:, 1].argmin() == len(network.losses) - 6
    assert np.mean((network.predict(x) - y)[validates] ** 2) == pytest.approx(
        network.losses[:, 1].min(), rel=1e-4
    )


@pytest.mark.parametrize("radius", [0.3, 3.0])
def test_the_practitioners_rule_matches_brute_force(radius):
    random = np.random.default_rng(0)
    position, group = (
        random.normal(size=(1500, 3)).round(1) * [1, 1, 0],
        np.sort(random.integers(3, size=1500)),
    )
    position = position[np.lexsort((position[:, 0], group))]
    time, rent, owner = (
        random.random(1500),
        random.lognormal(0, 1, 1500).round(1),
        random.integers(900, size=1500, dtype=np.int32),
    )
    starts, since = np.searchsorted(group, range(4)), time - 0.5
    ours = matched_means(
        position,
        group,
        since,
        owner[:, None].copy(),
        position,
        position[:, 0].copy(),
        time,
        owner,
        rent,
        starts,
        0.5,
        radius + 1e-6,
    )
    for i in range(0, 1500, 7):
        km = np.linalg.norm(position - position[i], axis=1)
        matches = (
            (group == group[i])
            & (km <= radius + 1e-6)
            & (time >= since[i])
            & (time <= time[i])
            & (owner != owner[i])
        )
        if matches.sum() > 100:
            low, high = np.quantile(rent[matches], [0.25, 0.75])
            matches &= (rent >= low - 1.5 * (high - low)) & (rent <= high + 1.5 * (high - low))
        expected = (
            np.average(rent[matches], weights=1 / np.maximum(km[matches], 0.01)) if matches.any() else np.nan
        )
        assert ours[i] == pytest.approx(expected, nan_ok=True)


def test_blend_weights_match_a_general_optimiser():
    misses = np.random.default_rng(0).normal(size=(500, 3)) * [1, 1.5, 2]
    misses = np.column_stack([misses, 2 * misses[:, 0] + 0.1])
    sums_to_one = {"type": "eq", "fun": lambda w: w.sum() - 1}
    oracle = minimize(
        lambda w: np.mean((misses @ w) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints=sums_to_one,
        tol=1e-12,
    )
    np.testing.assert_allclose(blend_weights(misses), oracle.x, atol=1e-4)
