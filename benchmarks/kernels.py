"""Our compiled loops beside the usual way to do the same sums, on one core, in one run."""

import warnings

import lightgbm
import numpy as np
from sklearn.covariance import MinCovDet
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits
from timing import spent

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import using_cores
from lotwise.numerics.binning import binned
from lotwise.numerics.boosting import Binned, Growth
from lotwise.numerics.cart import BINS, bagged
from lotwise.numerics.kriging import PARTS, WIDTH, Kernel, krige
from lotwise.numerics.mcd import robust_distances
from lotwise.numerics.network import fit_network
from lotwise.numerics.trees import from_lightgbm

ROWS, NEIGHBOURS = 20_000, 30


def krige_with_numpy(kernel: Kernel, points: Floats, neighbours: Ints) -> Floats:
    """Batched matrix products and LAPACK."""
    solved = []
    for rows in np.array_split(np.arange(ROWS), ROWS // 200):
        local = points[np.column_stack([neighbours[rows], rows])].astype(float)
        joint = kernel.nugget * np.eye(NEIGHBOURS + 1)
        for variance, weights in zip(kernel.variances, kernel.weights, strict=True):
            products = (local * weights) @ local.mT
            lengths = products.diagonal(axis1=1, axis2=2)
            squares = (lengths[:, :, None] + lengths[:, None, :] - 2 * products).clip(0)
            joint = joint + variance * np.exp(-np.sqrt(squares))
        solved.append(np.linalg.solve(joint[:, :-1, :-1], joint[:, :-1, -1:])[..., 0])
    return np.concatenate(solved)


def main() -> None:
    random = np.random.default_rng(0)
    points = random.normal(size=(ROWS, WIDTH)).astype(np.float32)
    weights = random.lognormal(-4, 1, (PARTS, WIDTH))
    kernel = Kernel(np.ones(PARTS), weights, np.full(WIDTH, 1e30), 0.3, np.zeros((2, WIDTH)))
    candidates = ((np.arange(ROWS)[:, None] + np.arange(1, NEIGHBOURS + 1)) % ROWS).astype(np.int32)
    kriged = krige(kernel, points, points, candidates, NEIGHBOURS)
    np.testing.assert_allclose(kriged.weights, krige_with_numpy(kernel, points, kriged.neighbours), atol=1e-4)

    target = np.sin(points[:, :8] * points[:, 8:16]).sum(axis=1) + random.normal(size=ROWS)
    params = {"verbose": -1, "use_missing": False, "extra_trees": True}
    booster = lightgbm.train(params, lightgbm.Dataset(points, target), 300)
    trees = from_lightgbm(booster.model_to_string())
    np.testing.assert_allclose(trees.predict(points), booster.predict(points), atol=1e-5)

    races = {
        "Kriging, against batched NumPy": (
            lambda: krige(kernel, points, points, candidates, NEIGHBOURS),
            lambda: krige_with_numpy(kernel, points, kriged.neighbours),
        ),
        "Walking trees, against LightGBM": (
            lambda: trees.predict(points),
            lambda: booster.predict(points, num_threads=1),
        ),
    }
    growth, is_held_out = Growth(200, 0.1, 31, 8, 20, ROWS // 2, 1.0, 1.0, 200), np.arange(ROWS) % 4 == 0
    alike = {
        "objective": "huber",
        "alpha": 1.0,
        "max_depth": 8,
        "bagging_fraction": 2 / 3,
        "bagging_freq": 1,
        "max_bin": 127,
    }
    sides = [
        lightgbm.Dataset(points[rows], target[rows], free_raw_data=False)
        for rows in (~is_held_out, is_held_out)
    ]
    races["Boosting random trees, against LightGBM"] = (
        lambda: Binned(points).boost(target, is_held_out, growth, 0),
        lambda: lightgbm.train(params | alike | {"num_threads": 1}, sides[0], 200, valid_sets=sides[1:]),
    )
    few, their_target = points[:5000, :16].astype(float), target[:5000]
    forest = RandomForestRegressor(20, max_features=8)
    network = MLPRegressor(hidden_layer_sizes=(128, 64, 32, 16), batch_size=64, max_iter=10)
    races |= {
        "Growing a forest, against scikit-learn": (
            lambda: bagged(few, *binned(few, BINS), their_target, np.arange(5000), range(20), 1, 8, 5000),
            lambda: forest.fit(few, their_target),
        ),
        "Training the network, against scikit-learn": (
            lambda: fit_network(
                few, their_target, np.arange(5000) < 64, (128, 64, 32, 16), 64, 10, 10, 0.001, 0
            ),
            lambda: network.fit(few, their_target),
        ),
        "Robust distances, against scikit-learn": (
            lambda: robust_distances(few[:, :4]),
            lambda: MinCovDet().fit(few[:, :4]),
        ),
    }
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1), using_cores(1):
        for name, race in races.items():
            ours, usual = (min(spent(work).wall for _ in range(3)) for work in race)
            print(f"{name}: {ours:.2f} s and {usual:.2f} s, {usual / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
