"""The growing Gaussian process against NumPy, on both back ends and every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernels.covariances import AMPLITUDES, SIZES, TERMS, points, reference

BIAS = 0.7


def problem(size):
    """The prior as the kernels take it, the noise, the whole matrix, and some values."""
    rng, support = np.random.default_rng(3), points(size)
    noise = rng.uniform(0.1, 1, size)
    matrix = reference(support, support) + BIAS + np.diag(noise)
    return (support, TERMS, AMPLITUDES, BIAS), noise, matrix, rng.normal(size=size)


def grown(kernels, size, ends):
    (support, *rest), noise, _, _ = problem(size)
    factor = np.zeros((size + 3, size + 5))
    for done, end in zip([0, *ends], ends, strict=False):
        own = np.ascontiguousarray(support[:, :end])
        assert kernels.process.extend(own, *rest, noise[:end], factor, done)
    return factor


@pytest.mark.parametrize("size", SIZES)
def test_the_factor_is_choleskys(implementation, size):
    expected = np.pad(np.linalg.cholesky(problem(size)[2]), ((0, 3), (0, 5)))
    assert_allclose(grown(implementation, size, [size]), expected, atol=1e-12)


@pytest.mark.parametrize("ends", [range(1, 291), [5, 7, 100, 101, 133, 290]], ids=["ones", "some"])
def test_how_the_rows_came_changes_no_bit(implementation, ends):
    assert_array_equal(grown(implementation, 290, ends), grown(implementation, 290, [290]))


@pytest.mark.parametrize("noise", [-50.0, np.nan, np.inf])
def test_a_matrix_with_no_factor_is_reported(implementation, noise):
    prior, noises, _, _ = problem(47)
    noises[30] = noise
    assert not implementation.process.extend(*prior, noises, np.zeros((47, 47)), 0)


def test_substitution_stops_at_each_large_entry(implementation):
    _, _, matrix, y = problem(121)
    factor = np.linalg.cholesky(matrix)
    expected, out, stops = np.linalg.solve(factor, y), np.zeros(121), [-1]
    while stops[-1] < 121:
        stops.append(implementation.process.substitute(factor, y, np.ones(121), out, stops[-1] + 1))
    assert_allclose(out, expected, atol=1e-12)
    assert stops[1:-1] == np.flatnonzero(np.abs(expected) > 1).tolist() != []


@pytest.mark.parametrize("size", [0, *SIZES])
@pytest.mark.parametrize("rows", [0, 1, 3, 4, 61])
def test_each_point_uses_only_the_values_that_it_knows(implementation, size, rows):
    prior, _, matrix, y = problem(size)
    factor, query = np.linalg.cholesky(matrix), points(rows, seed=1)
    whitened, across = np.linalg.solve(factor, y), reference(query, prior[0]) + BIAS
    known = np.random.default_rng(4).integers(size + 1, size=rows)
    weights = np.zeros((rows, size))
    for own, line, count in zip(weights, across, known, strict=True):
        own[:count] = np.linalg.solve(matrix[:count, :count], line[:count])

    process = implementation.process
    mean, explained = process.infer(*prior, factor, whitened, query, known)
    assert_allclose(mean, weights @ y, atol=1e-10)
    assert_allclose(explained, (weights * across).sum(axis=1), atol=1e-10)
    counts, line = np.unique(known, return_inverse=True)
    coefficients = process.coefficients(factor, whitened, counts)
    assert_allclose(process.means(*prior, coefficients, query, line), weights @ y, atol=1e-10)
