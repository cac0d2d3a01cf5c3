"""The booster, against plain arithmetic and LightGBM."""

import lightgbm
import numpy as np
import pytest

from lotwise.numerics.boosting import Binned, Growth


def problem(seed, count=3000, width=7):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, width)).astype(np.float32)
    x[:, 2] = x[:, 2].round()
    y = np.sin(2 * x[:, 0]) + x[:, 1] * (x[:, 2] > 0) + 0.3 * random.standard_t(4, count)
    return x, y, np.arange(count) % 4 == 0


@pytest.mark.parametrize(("seed", "count", "width"), [(0, 300, 3), (1, 3001, 33), (2, 9000, 300)])
def test_a_trees_leaves_are_the_shrunken_means_of_their_clipped_errors(seed, count, width):
    x, y, held = problem(seed, count, width)
    trees, estimates = Binned(x).boost(y, held, Growth(1, 0.5, 12, 5, 15, count, 1.0, 1.5, 5), seed)
    values, leaf, sizes = np.unique(trees.predict(x[~held]), return_inverse=True, return_counts=True)
    assert 4 < len(values) <= 12
    assert sizes.min() >= 15
    assert values == pytest.approx(0.5 * np.bincount(leaf, y[~held].clip(-1.5, 1.5)) / (sizes + 5), abs=2e-3)
    assert estimates == pytest.approx(trees.predict(x[held]), abs=1e-5)


def test_it_learns_as_well_as_lightgbm_and_stops_at_its_best():
    (x, y, held), (new, truth, _) = problem(3), problem(4)
    trees, estimates = Binned(x).boost(y, held, Growth(2000, 0.1, 31, 6, 10, 1500, 1.0, 1.0, 30), 0)
    params = {"objective": "huber", "alpha": 1.0, "extra_trees": True, "verbose": -1, "num_threads": 1}
    theirs = lightgbm.train(params, lightgbm.Dataset(x[~held], y[~held]), 200).predict(new)
    assert np.abs(trees.predict(new) - truth).mean() < 1.03 * np.abs(theirs - truth).mean()
    assert 20 < len(trees.roots) < 1000
    assert estimates == pytest.approx(trees.predict(x[held]), abs=1e-4)
