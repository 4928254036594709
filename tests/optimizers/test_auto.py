"""The default method, on the kinds of objective that each of its parts is there for."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import LinearConstraint, linprog, rosen

from benchmarks.designs import PROBLEMS
from pybiooptim.optimizers import GA, loop, minimize

BOUNDS = [(-5, 5)] * 8
CENTRE = np.linspace(-3, 2, 8)
TURN = stats.ortho_group.rvs(8, random_state=0)


def sphere(x):
    return ((x - CENTRE) ** 2).sum(axis=-1)


def ripples(z):
    return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=-1)


@pytest.mark.parametrize(
    ("fun", "evaluations"),
    [
        (sphere, 250),
        (lambda x: (((x - CENTRE) @ TURN * np.logspace(0, 4, 8)) ** 2).sum(axis=1), 1000),
        (lambda x: rosen(x.T), 4000),
        (lambda x: ripples(x - CENTRE), 3000),
        (lambda x: np.abs((x - CENTRE) @ TURN).max(axis=1), 10_000),
        (lambda x: np.floor(sphere(x) * 100), 10_000),
    ],
    ids=["round", "narrow", "curved", "separable", "kinked", "stepped"],
)
def test_each_kind_of_objective_is_solved(backend, fun, evaluations):
    assert minimize(fun, BOUNDS, target=1e-7, batched=True, rng=0).nfev < evaluations


def test_noise_does_not_stop_the_search():
    noise = np.random.default_rng(0)
    result = minimize(lambda x: sphere(x) + noise.normal(0, 0.1), BOUNDS, rng=0)
    assert sphere(result.x) < 0.2
    assert not result.agreed


@pytest.mark.parametrize("lower", [0, 1e-9])
def test_a_rate_far_below_its_upper_bound(lower):
    hours = np.linspace(0, 3e4, 20)

    def squares(x):
        return ((x[0] * np.exp(-x[1] * hours) - 7 * np.exp(-1e-4 * hours)) ** 2).sum()

    result = minimize(squares, [(0, 100), (lower, 1e3)], rng=0)
    assert result.x == pytest.approx([7, 1e-4], rel=1e-5)


@pytest.mark.parametrize("name", ["g06", "g09", "g10", "g13", "pressure vessel"])
def test_published_constrained_optima(name):
    problem, best = PROBLEMS[name]
    result = minimize(**problem, max_evals=10_000 if name == "pressure vessel" else 3000, rng=0)
    assert result.success
    assert result.fun == pytest.approx(best, rel=1e-5)


def test_a_linear_programme_ends_on_its_vertex():
    rng = np.random.default_rng(0)
    cost, rows = rng.normal(size=8), rng.normal(size=(12, 8))
    limits = LinearConstraint(rows, ub=1)
    result = minimize(lambda x: cost @ x, BOUNDS, constraints=limits, max_evals=1000, rng=0)
    assert (rows @ result.x <= 1).all()
    assert result.x == pytest.approx(linprog(cost, rows, np.ones(12), bounds=BOUNDS).x, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "cma", "pso"])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e7, 1), (0, 1e-20)])
def test_starts_agree_on_one_valley_and_not_among_many(method, offset, scale):
    def run(fun):
        changed = lambda x: offset + scale * fun(x)  # noqa: E731
        return minimize(changed, BOUNDS, method, max_evals=30_000, batched=True, rng=0)

    easy, hard = (
        run(lambda x: 1 + sphere(x)),
        run(lambda x: np.sin(99 * x @ TURN + x * x).sum(axis=1) + sphere(x)),
    )
    assert easy.agreed is True
    assert f"{easy.n_agreed} of {easy.n_starts} independent starts" in easy.message
    assert (hard.agreed, hard.n_agreed) == (False, 1)
    assert "No second start" in hard.message


def test_one_start_or_infeasible_ones_confirm_nothing():
    alone = minimize(sphere, BOUNDS, GA(restart=False), batched=True, rng=0)
    assert (alone.agreed, alone.n_starts) == (False, 1)
    never = LinearConstraint(np.ones(8), lb=99)
    failed = minimize(sphere, BOUNDS, constraints=never, max_evals=2000, rng=0)
    assert (failed.agreed, failed.n_agreed) == (False, 0)


def test_a_time_limit_alone_outlasts_the_usual_evaluations(monkeypatch):
    seen = []
    monkeypatch.setattr(loop, "monotonic", lambda: len(seen))
    result = minimize(lambda x: seen.append(0) or sphere(x), BOUNDS, max_time=12_345, rng=0)
    assert result.nfev == 12_345


def test_the_objective_keeps_the_caller_s_floating_point_settings():
    def late_mistake(x):
        return sphere(x) + np.log(np.float64(sphere(x) > 1e-3))

    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        minimize(late_mistake, BOUNDS, rng=0)


@pytest.mark.parametrize("bounds", [[(1, 1)], [(-1e300, 1e300)] * 2, [(0, 5e-324), (1, 1 + 1e-15)]])
@pytest.mark.parametrize("method", ["auto", "cma"])
def test_extreme_boxes(bounds, method):
    def fun(x):
        assert all(low <= value <= high for value, (low, high) in zip(x, bounds, strict=True))
        return np.abs(x).max()

    assert minimize(fun, bounds, method, max_evals=3000, rng=0).success


def test_a_search_can_be_another_s_objective():
    def inner(x):
        return minimize(lambda y: (y[0] - x[0]) ** 2 + x[0] ** 2, [(1, 2)], max_evals=60, rng=0).fun

    assert minimize(inner, [(-3, 3)], max_evals=60, rng=0).x == pytest.approx([0.5], abs=1e-3)
