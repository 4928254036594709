import numpy as np
import pytest
from scipy import stats

import pybiooptim as pbo
from pybiooptim.optimizers import CMAES, minimize


def ellipsoid(size, rotated=True):
    """Its axes differ by a factor of 1,000, and its minimum is 0 at (1, ..., 1)."""
    turn = stats.ortho_group.rvs(size, random_state=0) if rotated else np.eye(size)
    return lambda x: (((x - 1) @ turn * np.logspace(0, 3, size)) ** 2).sum(axis=-1)


def test_a_rotated_ellipsoid_takes_about_as_long_as_in_pycma(backend):
    # pycma 4 needs 4,000 to 4,500 evaluations for this.
    result = minimize(ellipsoid(10), [(-5, 5)] * 10, "cma", target=1e-8, batched=True, rng=0)
    assert result.success
    assert result.nfev < 5500


def test_variances_alone_learn_the_axes_sooner_and_nothing_else():
    def evaluations(rotated, diagonal):
        fun, method = ellipsoid(20, rotated), CMAES(diagonal=diagonal)
        return minimize(fun, [(-5, 5)] * 20, method, target=1e-8, batched=True, rng=0).nfev

    assert evaluations(False, True) < 0.6 * evaluations(False, False)
    assert evaluations(True, False) < evaluations(True, True) == 20_000


def test_thousands_of_variables_need_no_matrix_and_a_huge_one_is_refused():
    bounds = [(-5, 5)] * 20_000
    assert minimize(lambda x: x @ x, bounds, "cma", max_evals=100).nfev == 100
    with pytest.raises(ValueError, match="diagonal=True"):
        CMAES(diagonal=False).start(bounds)


@pytest.mark.parametrize(("growth", "sizes"), [(2, [6, 12, 24]), (1.5, [6, 9, 14]), (1, [6])])
def test_restarts_grow_the_population(growth, sizes):
    search, seen = CMAES(6, population_growth=growth).start([(-1, 1)] * 2, rng=0), set()
    while not search.done:
        points = search.ask()
        search.tell(1 + (points**2).sum(axis=1))
        seen.add(len(points) if not search.done else 6)
    assert sorted(seen)[:3] == sizes


def test_the_first_distribution_lies_around_x0():
    search = CMAES(2000, step_size=0.01).start([(0, 100), (7, 7), (0, 1)], x0=[80, 7, 0.3], rng=0)
    search.tell(search.ask()[:, 0])
    assert search.ask().mean(axis=0) == pytest.approx([80, 7, 0.3], rel=0.01)
    assert search.ask().std(axis=0) == pytest.approx([1, 0, 0.01], rel=0.1)


@pytest.mark.parametrize("method", ["cma", "auto"])
def test_an_optimum_in_a_corner_among_integers(method):
    wish, integers = np.array([9, -9, 1.5, 2.2, -3.8, 9]), np.arange(6) > 2
    options = {"integrality": integers, "max_evals": 3000, "rng": 0}
    result = minimize(lambda x: ((x - wish) ** 2).sum(), [(-5, 5)] * 6, method, **options)
    assert result.x == pytest.approx([5, -5, 1.5, 2, -4, 5], abs=1e-6)


@pytest.mark.parametrize("kind", [pbo.BPRegressor, pbo.RBFRegressor])
def test_it_finds_a_regressor_s_starting_weights(kind):
    x = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    y = x[:, 0] + x[:, 1] ** 2
    short, long = (
        kind(search=CMAES(n_generations=count), max_iter=0, random_state=0).fit(x, y).score(x, y)
        for count in (0, 150)
    )
    assert long > 0.8
    assert long >= short
