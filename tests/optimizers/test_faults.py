"""Faults that users have hit in other libraries, on every optimiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

from pybiooptim.optimizers import OPTIMIZERS, CuckooSearch, minimize, resolve
from pybiooptim.optimizers.papers import paper_optimizer

BOUNDS = [(-5, 5)] * 3
PAPERS = ["ga-bp", "cga-bp", "cs-bp", "ga-rbf", "pso-rbf"]


@pytest.fixture(params=["auto", *OPTIMIZERS])
def method(request):
    return request.param


def sphere(x):
    return float(((x - 1) ** 2).sum())


class Recorder:
    def __init__(self, fun):
        self.fun, self.points, self.values = fun, [], []

    def __call__(self, x):
        self.points.append(x.copy())
        self.values.append(self.fun(x))
        return self.values[-1]


def stop_after(evaluations):
    return lambda intermediate_result: intermediate_result.nfev >= evaluations


@st.composite
def variables(draw):
    is_integer = draw(st.booleans())
    numbers = st.integers(-50, 50) if is_integer else st.floats(-1e12, 1e12)
    return sorted([draw(numbers), draw(numbers)]), is_integer


@pytest.mark.parametrize("name", ["auto", *OPTIMIZERS, *PAPERS])
@given(
    space=st.lists(variables(), min_size=1, max_size=5),
    size=st.integers(2, 25),
    max_evals=st.integers(1, 300),
    stop=st.sampled_from([{}, {"target": 0.2}, {"callback": stop_after(60)}]),
    holes=st.sampled_from([None, np.nan, np.inf]),
    seed=st.integers(0, 2**64),
)
def test_invariants_of_any_run(backend, name, space, size, max_evals, stop, holes, seed):
    def rugged(x):
        value = float(np.sin(x).sum())
        return holes if holes and np.cos(7 * x[0]) > 0 else value

    optimizer = name
    if name != "auto":
        optimizer = paper_optimizer(name) if name in PAPERS else resolve(name)
        optimizer.set_params(population_size=size, n_generations=None)
    (bounds, integers), seen = map(np.array, zip(*space, strict=True)), Recorder(rugged)
    options = {"max_evals": max_evals, "integrality": integers, "rng": seed, **stop}
    result = minimize(seen, bounds, optimizer, **options)

    points, least = np.array(seen.points), np.fmin.accumulate(seen.values)
    assert result.nfev == len(points) == result.history.nfev[-1] <= max_evals
    assert stop or result.nfev == max_evals
    assert ((bounds[:, 0] <= points) & (points <= bounds[:, 1])).all()
    assert not (points[:, integers] % 1).any()
    np.testing.assert_equal([result.fun, rugged(result.x)], [least[-1]] * 2)
    np.testing.assert_equal(result.history.fun, least[result.history.nfev - 1])
    assert (np.diff(result.history.nfev) > 0).all()


@pytest.mark.parametrize("value", [1.0, 0.0, -1.0])
@pytest.mark.parametrize("name", ["auto", *OPTIMIZERS, *PAPERS])
def test_a_constant_objective_ends_normally(name, value):
    optimizer = paper_optimizer(name) if name in PAPERS else name
    result = minimize(lambda x: value, BOUNDS, optimizer, max_evals=1000, rng=0)
    assert (result.success, result.fun, result.nfev) == (True, value, 1000)


@pytest.mark.parametrize("change", [lambda f: f - 100, lambda f: f * 1e-30, lambda f: f * 1e30])
def test_the_objective_s_offset_and_scale_do_not_matter(method, change):
    plain = minimize(sphere, BOUNDS, method, max_evals=500, rng=0)
    changed = minimize(lambda x: change(sphere(x)), BOUNDS, method, max_evals=500, rng=0)
    # Only "auto" uses the values themselves, beside their order.
    assert changed.x == pytest.approx(plain.x, rel=0, abs=1e-6 * (method == "auto"))
    longer = minimize(lambda x: change(sphere(x)), BOUNDS, method, max_evals=5000, rng=0)
    assert sphere(longer.x) < 1e-10


def test_nan_on_half_the_box_is_avoided(method):
    result = minimize(lambda x: np.nan if x[0] < 0 else sphere(x), BOUNDS, method, rng=0)
    assert result.success
    assert result.fun < 1e-8


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_no_finite_value_is_a_failure_with_its_reason(method, value):
    result = minimize(lambda x: value, BOUNDS, method, max_evals=500, rng=0)
    assert not result.success
    assert "finite" in result.message


@pytest.mark.parametrize("error", [KeyError, StopIteration, KeyboardInterrupt])
@pytest.mark.parametrize("batched", [False, True])
def test_the_objective_s_exception_propagates(method, error, batched):
    def broken(x):
        raise error

    with pytest.raises(error):
        minimize(broken, BOUNDS, method, batched=batched)


@pytest.mark.parametrize("batched", [False, True])
def test_functions_that_edit_their_arguments_do_no_harm(method, batched):
    def vandal(x):
        value = ((x - 1) ** 2).sum(axis=-1)
        x[:] = np.nan
        return value

    options = {"max_evals": 400, "rng": 0}
    loose = NonlinearConstraint(vandal, 0, np.inf)
    vandals = {"constraints": loose, "callback": lambda result: vandal(result.x)}
    result = minimize(vandal, BOUNDS, method, batched=batched, **vandals, **options)
    assert np.array_equal(result.x, minimize(sphere, BOUNDS, method, **options).x)


def test_an_objective_may_reuse_the_array_that_it_returns():
    out = np.empty(1)

    def reusing(x):
        out[0] = sphere(x)
        return out

    results = [minimize(fun, BOUNDS, max_evals=300, rng=0) for fun in (reusing, sphere)]
    assert np.array_equal(results[0].x, results[1].x)


def test_equal_bounds_fix_a_variable(backend, method):
    seen = Recorder(sphere)
    minimize(seen, [(2, 2), (-5, 5), (0.1, 0.1)], method, max_evals=1000, rng=0)
    assert {(x[0], x[2]) for x in seen.points} == {(2, 0.1)}


@pytest.mark.parametrize(
    ("pair", "cause"),
    [((1, 0), "reversed"), ((0, np.inf), "finite"), ((None, 1), "finite"), ((0, 1e308), "within")],
)
def test_bad_bounds_are_refused(pair, cause):
    with pytest.raises(ValueError, match=f"variable 1 .*{cause}"):
        minimize(sphere, [(0, 1), pair])


@pytest.mark.parametrize(("sign", "end"), [(1, 0), (-1, 1363)])
def test_an_integer_index_reaches_both_ends_and_no_further(method, sign, end):
    table = {index: sign * index for index in range(1364)}
    result = minimize(lambda x: table[x[0]], [(0, 1363)], method, integrality=[True], rng=0)
    assert result.x[0] == end


def test_a_steep_objective_does_not_outweigh_a_constraint(method):
    at_least_one = NonlinearConstraint(lambda x: x[0], 1, np.inf)
    options = {"constraints": at_least_one, "max_evals": 2000, "rng": 0}
    result = minimize(lambda x: 1e9 * x[0], [(-10, 10)], method, **options)
    assert result.success
    assert 1 <= result.x[0] < 1.0001


@pytest.mark.parametrize("method", OPTIMIZERS)
def test_an_odd_population_and_one_variable(method):
    optimizer = resolve(method).set_params(population_size=21)
    assert minimize(sphere, [(-5, 5)], optimizer, max_evals=2000, rng=0).fun < 1e-10


def test_numpy_s_global_generator_is_untouched(method):
    before = np.random.get_state()  # noqa: NPY002
    first, second = (minimize(sphere, BOUNDS, method, max_evals=100).fun for _ in range(2))
    assert first != second
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_with_pa_one_discovery_moves_nothing(backend):
    search = CuckooSearch(pa=1).start(BOUNDS, rng=0)
    for _ in range(2):
        search.tell([sphere(x) for x in search.ask()])
    assert np.array_equal(search.ask(), search.points)
