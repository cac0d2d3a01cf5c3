import math

import lightgbm
import numpy as np
import pytest
from scipy import stats
from scipy.stats import chi2
from sklearn.covariance import MinCovDet
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import haversine_distances

from lotwise.numerics import sphere
from lotwise.numerics.conformal import conformal_quantile
from lotwise.numerics.mcd import robust_distances
from lotwise.numerics.ridge import fold_moments, held_out_loss, ridge_without_each
from lotwise.numerics.scores import fit_scorer
from lotwise.numerics.trees import from_lightgbm


@pytest.mark.parametrize("least_in_leaf", [5, 10_000])
def test_tree_arrays_predict_as_lightgbm_does(least_in_leaf):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(1500, 6)).astype(np.float32)
    inputs[:, 0] = inputs[:, 0].round()
    target = 3 + inputs[:, 0] * inputs[:, 1] + np.sin(inputs[:, 2])
    params = {
        "verbose": -1,
        "use_missing": False,
        "min_data_in_leaf": least_in_leaf,
        "feature_pre_filter": False,
    }
    booster = lightgbm.train(params, lightgbm.Dataset(inputs[:1000], target[:1000]), 40)
    trees = from_lightgbm(booster.model_to_string())
    on_thresholds = np.repeat(trees.thresholds[np.abs(trees.thresholds) > 1e-9][:200, None], 6, axis=1)
    rows = np.vstack([inputs, on_thresholds, np.nextafter(on_thresholds, np.float32(9))])
    np.testing.assert_allclose(trees.predict(rows), booster.predict(rows), atol=1e-5)


def test_ridge_without_each_fold_equals_refitting():
    random = np.random.default_rng(0)
    design, target, weights = random.normal(size=(90, 5)), random.normal(size=90), random.uniform(0.5, 2, 90)
    fold = np.arange(90) % 3
    moments, penalty = fold_moments(design, target, weights, fold, 3), 2 * np.eye(5)
    loss = 0
    for k, coefficients in enumerate(ridge_without_each(moments, penalty)):
        rest = fold != k
        oracle = Ridge(2, fit_intercept=False).fit(design[rest], target[rest], weights[rest])
        np.testing.assert_allclose(coefficients, oracle.coef_, atol=1e-6)
        loss += (weights * (target - oracle.predict(design)) ** 2)[~rest].sum()
    assert held_out_loss(moments, penalty) == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize(("count", "level"), [(19, 0.95), (29, 0.9), (9, 0.5), (99, 0.8)])
def test_a_conformal_bound_covers_exactly_its_level(count, level):
    scores = np.random.default_rng(count).random(count + 1)
    covered = [scores[new] <= conformal_quantile(np.delete(scores, new), level) for new in range(count + 1)]
    assert np.mean(covered) == pytest.approx(level)


def test_too_few_scores_give_no_bound():
    assert conformal_quantile(np.ones(18), 0.95) == math.inf


@pytest.mark.parametrize(("lat", "lon"), [(47, -122), (-17, 180), (89.5, 0), (0, 0)])
def test_distances_are_great_circle_distances(lat, lon):
    random = np.random.default_rng(0)
    lats, lons = lat + random.uniform(-0.4, 0.4, 30), (lon + random.uniform(-1, 1, 30) + 180) % 360 - 180
    points = sphere.positions(lats, lons, sphere.local_axes(lats, lons))
    expected = sphere.EARTH_RADIUS_KM * haversine_distances(np.radians(np.column_stack([lats, lons])))
    np.testing.assert_allclose(
        np.linalg.norm(points[:, None] - points, axis=2), expected, rtol=1e-4, atol=1e-6
    )
    assert np.abs(points).max() < 200


@pytest.mark.parametrize("distinct", [5, 100_000])
def test_scores_are_normal_quantiles_of_mid_ranks(distinct):
    column = np.random.default_rng(0).integers(distinct, size=2000).astype(float) ** 2
    expected = stats.norm.ppf(stats.rankdata(column) / 2001)
    np.testing.assert_allclose(fit_scorer(np.r_[column, np.nan])(column), expected, atol=0.03)


@pytest.mark.parametrize("rows", [300, 3000])
def test_robust_distances_agree_with_scikit_learn(rows):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 4)) @ random.normal(size=(4, 4))
    x[: rows // 5] += 6 + random.normal(size=(rows // 5, 4))
    ours, theirs = robust_distances(x), MinCovDet(random_state=0).fit(x).mahalanobis(x)
    assert np.median(np.abs(ours / theirs - 1)) < 0.03
    assert np.mean(robust_distances(random.normal(size=(20_000, 3))) > chi2.ppf(0.975, 3)) == pytest.approx(
        0.025, abs=0.004
    )
