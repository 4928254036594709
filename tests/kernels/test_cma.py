"""The kernels of CMA-ES and BFGS against their textbook formulas, and against bad input."""

from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

from pybiooptim.kernels.twins import cma as twin
from pybiooptim.optimizers.distribution import unfold, weights_and_rates
from tests.kernels.test_bad_arguments import extreme, misshapen


def state(size, count, diagonal=False):
    rng = np.random.default_rng(size)
    vectors = rng.normal(size=(5, size)) * [[1], [0], [0.5], [0.5], [0]]
    vectors[1] = rng.uniform(0.5, 2, size)
    correlations = np.atleast_2d(np.corrcoef(rng.normal(size=(size, 3 * size))))
    box = np.outer([-1e3, 1e3], np.ones(size))
    return vectors, np.eye(0) if diagonal else correlations, np.zeros((2, count, size)), box


@pytest.mark.parametrize("size", [1, 5, 24, 31, 130])
def test_points_are_normals_times_the_cholesky_factor(implementation, size):
    vectors, correlations, draws, box = state(size, 11)
    points = implementation.cma.sample(vectors, np.triu(correlations), draws, box, 7)
    steps = draws[0] @ np.linalg.cholesky(correlations).T
    assert points == pytest.approx(vectors[0] + vectors[1] * steps, abs=1e-10)
    assert points == pytest.approx(twin.sample(*state(size, 11), 7), abs=1e-10)


def test_draws_are_independent_standard_normals(implementation):
    vectors, correlations, draws, box = state(4, 5000, diagonal=True)
    implementation.cma.sample(vectors, correlations, draws, box, 1)
    assert stats.kstest(draws[1].ravel(), "norm").pvalue > 1e-3
    assert np.corrcoef(np.hstack(np.split(draws[1], 2)).T) == pytest.approx(np.eye(8), abs=0.08)


def test_singular_correlations_are_still_sampled(implementation):
    vectors, _, draws, box = state(3, 50)
    implementation.cma.sample(
        vectors, np.full((3, 3), 1 + 1e-12) - 1e-12 * np.eye(3), draws, box, 1
    )
    assert draws[1] == pytest.approx(draws[0, :, :1].repeat(3, axis=1), abs=1e-4)


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize(("n", "path"), [(1, 0), (6, 0), (6, 9), (29, 0)])
def test_an_update_follows_the_formulas_on_the_whole_covariance(implementation, n, path, diagonal):
    vectors, correlations, draws, box = state(n, 13, diagonal)
    vectors[2] += path
    points = implementation.cma.sample(vectors, correlations, draws, box, 3)
    mean, deviations, p_s, p_c, _ = vectors.copy()
    old = np.outer(deviations, deviations) * (np.eye(n) if diagonal else correlations)
    w, rates = weights_and_rates(n, 13, diagonal)
    scores = np.column_stack([np.arange(13) % 3 == 0, points[:, 0]])
    implementation.cma.adapt(vectors, correlations, draws, scores, w, rates, box)

    mu, c_s, damped, c_c, c_1, c_mu = rates
    y = (points - mean)[sorted(range(13), key=lambda i: tuple(scores[i]))]
    z = np.linalg.solve(np.linalg.cholesky(old), y.T).T
    p_s = (1 - c_s) * p_s + np.sqrt(c_s * (2 - c_s) * mu) * w[:6] @ z[:6]
    length = np.linalg.norm(p_s) / stats.chi(n).mean()
    h = length < 1.4 + 2 / (n + 1)
    assert n == 1 or h == (not path)
    p_c = (1 - c_c) * p_c * deviations + h * np.sqrt(c_c * (2 - c_c) * mu) * w[:6] @ y[:6]
    active = np.where(w < 0, w * n / (z * z).sum(axis=1), w)
    new = (1 + c_1 * (1 - h) * c_c * (2 - c_c) - c_1 - c_mu * w.sum()) * old
    new += c_1 * np.outer(p_c, p_c) + c_mu * (y.T * active) @ y
    spreads = np.sqrt(new.diagonal())
    assert vectors[0] == pytest.approx(mean + w[:6] @ y[:6])
    assert vectors[1] == pytest.approx(spreads * np.exp(min(1, damped * (length - 1))), rel=2e-3)
    assert vectors[2:4] == pytest.approx(np.array([p_s, p_c / spreads]))
    if not diagonal:
        assert np.triu(correlations) == pytest.approx(np.triu(new / np.outer(spreads, spreads)))


def test_folding_is_smooth_reaches_the_bounds_and_leaves_the_inside_alone(implementation):
    box, places = np.array([[2.0], [4.0]]), np.linspace(-9, 9, 180_001)
    folded = implementation.descent.probe(np.zeros((1, 1)), places, np.ones((1, 1)), box)[:, 0]
    assert (folded.min(), folded.max()) == pytest.approx((2, 4), abs=1e-12)
    assert np.abs(np.diff(folded, 2)).max() < 1e-6
    inside = (places > 2.01) & (places < 3.99)
    assert np.array_equal(folded[inside], places[inside])
    margins = (places > 1.99) & (places < 4.01)
    assert unfold(folded[margins], box) == pytest.approx(places[margins], abs=1e-8)


def test_a_turn_is_the_bfgs_update_of_the_inverse_hessian(implementation):
    rng = np.random.default_rng(0)
    directions, (s, before) = rng.normal(size=(9, 9)), rng.normal(size=(2, 9))
    y = s * rng.uniform(1, 3, 9)
    left = np.eye(9) - np.outer(s, y) / (s @ y)
    inverse = left @ directions.T @ directions @ left.T + np.outer(s, s) / (s @ y)
    slopes, step = directions @ (before + y), np.linalg.solve(directions.T, s)
    move = implementation.descent.turn(directions, slopes, step, directions @ before)
    assert directions.T @ directions == pytest.approx(inverse)
    assert slopes == pytest.approx(directions @ (before + y))
    assert move[0] == pytest.approx(-inverse @ (before + y))
    kept = directions.copy()
    implementation.descent.turn(directions, slopes, step, slopes + step)
    assert np.array_equal(directions, kept)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wrong_shapes_and_wild_values_raise_or_return(implementation):
    *distribution, box = state(3, 6)
    distribution[2] += 1
    cma, descent = implementation.cma, implementation.descent
    for kernel, arguments in [
        (lambda *arrays: cma.sample(*arrays, 0), [*distribution, box]),
        (cma.adapt, [*distribution, np.ones((6, 2)), *weights_and_rates(3, 6, False), box]),
        (descent.probe, [np.ones((1, 3)), np.ones(2), np.ones((4, 3)), box]),
        (descent.turn, [np.ones((2, 3)), *np.arange(6.0).reshape(3, 2)[::-1]]),
    ]:
        for place, argument in enumerate(arguments):
            for variant in [*misshapen(argument), *extreme(argument)]:
                given = [a.copy() for a in (*arguments[:place], variant, *arguments[place + 1 :])]
                too_deep = variant.ndim > argument.ndim
                with pytest.raises(ValueError, match="shape") if too_deep else suppress(ValueError):
                    kernel(*given)
