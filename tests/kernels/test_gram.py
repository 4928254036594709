"""The kernel-machine kernels against NumPy, on both back ends and every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.kernels.covariances import AMPLITUDES, SIZES, TERMS, points, reference


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("rows", [0, 1, 35])
def test_matrix_and_prediction(implementation, count, rows):
    rng = np.random.default_rng(1)
    support, x = points(count), rng.normal(size=(rows, 4))
    columns, offset, gain = rng.integers(4, size=9), rng.normal(size=9), rng.normal(size=9)
    query = np.ascontiguousarray(((x[:, columns] - offset) * gain).T)
    expected = reference(query, support)
    got = implementation.gram.matrix(support, TERMS, AMPLITUDES, query)
    assert_allclose(got, expected, rtol=1e-13, atol=1e-14)
    coefficients, intercepts = rng.normal(size=(2, count)), np.array([1.0, -2.0])
    got = implementation.gram.predict(
        support, TERMS, AMPLITUDES, x, columns, offset, gain, coefficients, intercepts
    )
    assert_allclose(got, expected @ coefficients.T + intercepts, atol=1e-11)


def test_exp_is_accurate_over_its_whole_range(implementation):
    distances = np.concatenate([np.linspace(0, 199, 5001), np.logspace(-18, 0, 100), [1e30]])
    terms, origin = np.array([[2, 1, 1]]), np.zeros((1, 1))
    got = implementation.gram.matrix(distances[None], terms, np.ones(1), origin)
    assert_allclose(got[0], np.exp(-distances), rtol=1e-15)


@pytest.mark.parametrize("count", SIZES)
def test_solve(implementation, count):
    rng = np.random.default_rng(2)
    support, noise, sides = points(count), rng.uniform(0.1, 1, count), rng.normal(size=(3, count))
    system = reference(support, support) + np.diag(noise)
    solved, log_determinant, inverse = implementation.gram.solve(
        support, TERMS, AMPLITUDES, noise, sides, True
    )
    assert_allclose(solved, np.linalg.solve(system, sides.T).T, atol=1e-11)
    assert_allclose(inverse, np.linalg.inv(system), atol=1e-11)
    assert log_determinant == pytest.approx(np.linalg.slogdet(system)[1])


@pytest.mark.parametrize("bad", [-1e3, np.nan, np.inf])
def test_a_matrix_that_is_not_positive_definite_is_reported(implementation, bad):
    noise = np.append(np.ones(129), bad)
    result = implementation.gram.solve(points(130), TERMS, AMPLITUDES, noise, noise[None], True)
    assert np.isnan(result[1])


@pytest.mark.parametrize("count", [1, 5, 24, 47])
def test_gradient_matches_finite_differences(implementation, count):
    rng = np.random.default_rng(3)
    support, vectors = points(count), rng.normal(size=(2, count))
    inverse = rng.normal(size=(count, count))
    inverse += inverse.T

    def total(logs):
        moved = support * np.exp(logs[:9, None])
        kernel = reference(moved, moved, AMPLITUDES * np.exp(logs[9:]))
        return np.sum((vectors.T @ vectors - inverse) * kernel)

    expected = [(total(step) - total(-step)) / 2e-6 for step in 1e-6 * np.eye(14)]
    got = implementation.gram.gradient(support, TERMS, AMPLITUDES, inverse, vectors)
    assert_allclose(got, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_row_that_is_not_finite_is_predicted_as_nan(implementation, bad):
    x, term, one = np.ones((40, 2)), np.array([[0, 1, 1]]), np.ones(1)
    x[[0, 39], [0, 1]] = bad
    got = implementation.gram.predict(
        np.ones((1, 5)), term, one, x, np.array([0]), one, one, np.ones((1, 5)), one
    )
    assert np.flatnonzero(np.isnan(got)).tolist() == [0, 39]
