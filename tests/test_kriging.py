from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from lotwise.numerics.kernel_learning import Lesson, learn_kernel
from lotwise.numerics.kriging import DEGREES_OF_FREEDOM, PARTS, WIDTH, Kernel, krige, loss_gradient


def random_case(seed, count=45):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, WIDTH)).astype(np.float32)
    points[:, 5] = random.integers(3, size=count)
    points[1] = points[0]
    kernel = Kernel(
        variances=random.uniform(0.2, 1, PARTS),
        weights=random.lognormal(-4.5, 1.5, (PARTS, WIDTH)),
        caps=np.where(np.arange(WIDTH) == 5, 1, 1e30),
        nugget=0.2,
        slopes=random.normal(0, 0.04, (2, WIDTH)),
    )
    return kernel, points, random.standard_t(4, count)


def dense_covariance(kernel, points):
    points = points.astype(float)
    squares = np.minimum((points[:, None] - points) ** 2, kernel.caps)
    signal = np.exp(-np.sqrt(squares @ kernel.weights.T)) @ kernel.variances
    scale, noise = np.exp(kernel.slopes @ points.T)
    return np.outer(scale, scale) * signal + np.diag(kernel.nugget * noise)


def dense_loss(kernel, points, residuals):
    """Leave-one-out, from the inverse of the whole matrix."""
    precision = np.linalg.inv(dense_covariance(kernel, points))
    variance = 1 / np.diag(precision)
    errors = precision @ residuals * variance
    density = stats.t(DEGREES_OF_FREEDOM)
    return -(density.logpdf(errors / np.sqrt(variance)) - density.logpdf(0) - np.log(variance) / 2).sum()


def all_others(count):
    return np.array([np.delete(np.arange(count), row) for row in range(count)], np.int32)


@pytest.mark.parametrize(("seed", "count"), [(0, 6), (1, 12), (2, 45), (3, 46), (4, 130)])
def test_with_every_sale_as_a_neighbour_kriging_is_a_dense_gaussian_process(seed, count):
    kernel, points, residuals = random_case(seed, count)
    sold = count - 4
    candidates = np.tile(np.arange(sold, dtype=np.int32), (4, 1))
    kriged = krige(kernel, points[sold:], points[:sold], candidates, sold)

    covariance = dense_covariance(kernel, points)
    weights = np.linalg.solve(covariance[:sold, :sold], covariance[:sold, sold:]).T
    variance = np.diag(covariance[sold:, sold:] - weights @ covariance[:sold, sold:])
    means = (kriged.weights * residuals[kriged.neighbours]).sum(axis=1)
    np.testing.assert_allclose(means, weights @ residuals[:sold], atol=2e-5)
    np.testing.assert_allclose(kriged.variance, variance, rtol=2e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_equals_finite_differences(seed):
    kernel, points, residuals = random_case(seed, 20)
    gradient = loss_gradient(kernel, np.arange(20), points, residuals, all_others(20), 19)
    assert gradient.loss == pytest.approx(dense_loss(kernel, points, residuals), rel=1e-5)

    for name in ("variances", "weights", "nugget", "slopes"):
        start = np.asarray(getattr(kernel, name))
        numeric = np.empty(start.shape)
        for index in np.ndindex(start.shape):
            step = np.zeros(start.shape)
            step[index] = 1e-5
            moves = [start + s if name == "slopes" else start * np.exp(s) for s in (step, -step)]
            up, down = (dense_loss(replace(kernel, **{name: move}), points, residuals) for move in moves)
            numeric[index] = (up - down) / 2e-5
        np.testing.assert_allclose(getattr(gradient, name), numeric, rtol=1e-3, atol=1e-4, err_msg=name)


def test_the_most_similar_candidates_are_kept_in_order():
    kernel, points, _ = random_case(0, 60)
    kernel = replace(kernel, slopes=np.zeros((2, WIDTH)))
    candidates = np.arange(2, 59, dtype=np.int32)
    kriged = krige(kernel, points[59:], points, candidates[None], 10)
    likeness = dense_covariance(kernel, points)[59, candidates]
    assert kriged.neighbours[0].tolist() == candidates[np.argsort(-likeness)[:10]].tolist()


def test_missing_candidates_get_no_weight():
    kernel, points, _ = random_case(0)
    kriged = krige(kernel, points[8:10], points, np.array([[3, -1, -1], [-1, -1, -1]], np.int32), 2)
    assert kriged.neighbours.tolist() == [[3, -1], [-1, -1]]
    assert (kriged.weights != 0).tolist() == [[True, False], [False, False]]
    assert kriged.variance[1] == pytest.approx(dense_covariance(kernel, points)[9, 9], rel=1e-5)


def test_learning_finds_the_input_that_matters():
    random = np.random.default_rng(0)
    points = np.zeros((200, WIDTH), np.float32)
    points[:, :4] = random.normal(size=(200, 4))
    residuals = np.sin(2 * points[:, 2]) + random.normal(0, 0.1, 200)
    start = Kernel(
        np.full(PARTS, 0.1), np.ones((PARTS, WIDTH)), np.full(WIDTH, 1e30), 0.1, np.zeros((2, WIDTH))
    )
    lesson = Lesson(points, np.arange(200), all_others(200), 0, np.zeros(WIDTH, bool), start)
    learned = learn_kernel(lesson, start, residuals, 80, 0.15, random)
    importance = learned.variances @ learned.weights
    assert importance[2] > 10 * importance[[0, 1, 3]].max()
