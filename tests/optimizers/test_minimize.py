import _thread
import itertools
import signal
import threading

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, rosen

from pybiooptim.optimizers import GA, OPTIMIZERS, PSO, loop, minimize, resolve
from tests.processes import run_python

BOUNDS = [(-5, 5)] * 2


def sphere(x):
    return (x * x).sum(axis=-1)


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
@pytest.mark.parametrize(
    ("fun", "variables", "good"),
    [(sphere, 10, 1e-6), (sphere, 30, 1e-2), (rastrigin, 2, 1e-6), (lambda x: rosen(x.T), 2, 1e-2)],
)
def test_answers_are_good(backend, method, fun, variables, good):
    bounds = [(-3, 7)] * variables
    results = [minimize(fun, bounds, method, batched=True, rng=seed) for seed in range(3)]
    assert np.median([result.fun for result in results]) < good


@pytest.mark.parametrize("method", OPTIMIZERS)
def test_generations_are_counted_after_the_first_population(method):
    optimizer = resolve(method).set_params(population_size=200, n_generations=60)
    result = minimize(sphere, BOUNDS, optimizer, batched=True, rng=0)
    assert isinstance(result, OptimizeResult)
    assert (result.nit, len(result.history.fun), result.history.nfev[0]) == (60, 61, 200)
    assert result.nfev > 12_000
    assert minimize(sphere, BOUNDS, optimizer.set_params(n_generations=0)).nfev == 200


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_the_starting_point_is_evaluated_first_and_as_given(method):
    result = minimize(sphere, BOUNDS, method, x0=[0.1, np.pi], max_evals=1)
    assert result.x.tolist() == [0.1, np.pi]


def test_bounds_objects_arguments_and_integers():
    result = minimize(
        lambda x, centre: sphere(x - centre),
        Bounds(-4.5, 4.5),
        x0=[[0, 0, 0], [1, 1, 1]],
        args=np.array([1.3, 1.3, 9]),
        integrality=[False, True, True],
        max_evals=3e3,
        rng=0,
    )
    assert result.x == pytest.approx([1.3, 1, 4], abs=1e-5)


def test_all_integers_are_equally_likely_at_the_start():
    points = GA(population_size=9000).start([(0, 2)], integrality=True, rng=0).ask()
    assert np.bincount(points[:, 0].astype(int)) == pytest.approx([3000] * 3, rel=0.05)


@pytest.mark.parametrize(
    ("constraints", "optimum"),
    [
        (LinearConstraint([1, 1], lb=2), [1, 1]),
        (LinearConstraint(sparse.eye_array(2), [1, -9], [9, -2]), [1, -2]),
        (NonlinearConstraint(lambda x: [x[0] * x[1], x[0]], [4, 0], np.inf), [2, 2]),
        ({"type": "ineq", "fun": lambda x, least: x[1] - least, "args": (3,)}, [0, 3]),
        ([Bounds([1, -9], [9, 9]), LinearConstraint([0, 1], ub=-1)], [1, -1]),
        (LinearConstraint([1, 1], 2, 2), [1, 1]),
        ({"type": "eq", "fun": lambda x: x[0] * x[0] + 1 - x[1]}, [0, 1]),
        (NonlinearConstraint(lambda x: np.nan if x[0] < 1 else np.inf, 0, np.inf), [1, 0]),
    ],
)
def test_constraints_of_every_kind(constraints, optimum):
    result = minimize(sphere, BOUNDS, constraints=constraints, batched=True, rng=0)
    assert (result.success, result.constr_violation) == (True, 0)
    assert result.x == pytest.approx(optimum, abs=0.01)


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_equalities_are_followed_to_the_optimum(method):
    options = {"method": method, "batched": True, "max_evals": 3000, "rng": 0}
    wish, shares = np.array([0.9, 0.5, 0.2, -0.3, 0.1]), LinearConstraint(np.ones(5), 1, 1)
    mixture = minimize(lambda x: sphere(x - wish), [(0, 1)] * 5, constraints=shares, **options)
    assert mixture.x == pytest.approx([0.7, 0.3, 0, 0, 0], abs=0.01)
    shell = NonlinearConstraint(lambda x: [x @ x, x[3]], [13, -np.inf], [13, 1])
    options |= {"constraints": shell, "integrality": [0, 0, 0, 1]}
    result = minimize(lambda x: -x.sum(axis=1), [(-5, 5)] * 4, **options)
    assert result.success
    assert result.x == pytest.approx([2, 2, 2, 1], abs=0.02)


@pytest.mark.parametrize("equality", [lambda x: x @ x + 1, lambda x: 1, lambda x: np.inf])
def test_an_equality_that_cannot_be_met_is_a_failure(equality):
    never = {"type": "eq", "fun": equality}
    assert not minimize(sphere, BOUNDS, constraints=never, max_evals=200, rng=0).success


def test_an_impossible_constraint_gives_the_nearest_point_and_a_failure():
    result = minimize(sphere, BOUNDS, constraints=LinearConstraint([1, 0], lb=7), target=99, rng=0)
    assert not result.success
    assert "feasible" in result.message
    assert result.constr_violation == pytest.approx(2)


def test_a_target_stops_the_run_at_the_first_value_that_meets_it():
    values = []
    result = minimize(lambda x: values.append(sphere(x)) or values[-1], BOUNDS, target=0.01, rng=0)
    assert result.success
    assert result.fun == values[-1] <= 0.01 < min(values[:-1])
    assert minimize(sphere, BOUNDS, target=0.01, batched=True, rng=0).nfev < 1000
    missed = minimize(sphere, BOUNDS, target=-1, max_evals=50)
    assert not missed.success
    assert "not reached" in missed.message


@pytest.mark.parametrize(("batched", "calls", "nfev"), [(False, 25, 25), (True, 1500, 15_000)])
def test_a_time_limit_is_checked_after_each_call(monkeypatch, batched, calls, nfev):
    clock = [0]

    def one_second(x):
        clock[0] += 1
        return sphere(x)

    monkeypatch.setattr(loop, "monotonic", lambda: clock[0])
    result = minimize(one_second, BOUNDS, PSO(10), max_time=calls, batched=batched, rng=0)
    assert (result.nfev, result.success) == (nfev, True)
    assert "time" in result.message


def test_a_callback_sees_each_generation_and_can_stop_the_run():
    seen = []

    def callback(intermediate_result):
        seen.append(intermediate_result.fun)
        assert sphere(intermediate_result.x) == intermediate_result.fun
        if intermediate_result.nit == 3:
            raise StopIteration

    result = minimize(sphere, BOUNDS, "cuckoo", callback=callback, rng=0)
    assert (result.nit, result.success, seen) == (3, False, result.history.fun.tolist())
    assert "callback" in result.message


def test_the_progress_bar_of_a_search_with_no_generations_is_full(capsys):
    assert minimize(sphere, BOUNDS, GA(10, n_generations=0), progress=True).nfev == 10
    assert "100%" in capsys.readouterr().err


def test_the_progress_bar_is_on_standard_error_and_only_on_request(capsys):
    minimize(sphere, BOUNDS, max_evals=200)
    assert capsys.readouterr() == ("", "")
    minimize(sphere, BOUNDS, max_evals=200, progress=True)
    shown = capsys.readouterr()
    assert not shown.out
    assert "100%" in shown.err


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_ctrl_c_stops_a_run_within_a_batch_and_leaves_the_optimiser_usable(backend, method):
    optimizer, calls = method if method == "auto" else resolve(method), itertools.count()
    before = minimize(sphere, BOUNDS, optimizer, max_evals=300, rng=0)

    def interrupted(points):
        if next(calls) == 5:
            keyboard = threading.Thread(target=_thread.interrupt_main)
            keyboard.start()
            keyboard.join()
        return sphere(points)

    with pytest.raises(KeyboardInterrupt):
        minimize(interrupted, BOUNDS, optimizer, max_evals=10**6, batched=True)
    assert next(calls) <= 7
    assert minimize(sphere, BOUNDS, optimizer, max_evals=300, rng=0).fun == before.fun


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_a_signal_inside_any_kernel_arrives_as_ctrl_c(backend, method):
    optimizer = method if method == "auto" else resolve(method).set_params(population_size=300)
    minimize(sphere, BOUNDS, optimizer, max_evals=1000, batched=True)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(25):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
                minimize(sphere, BOUNDS, optimizer, max_evals=10**7, batched=True)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"method": "GA "}, "method='GA '.*'auto'.*'adaptive-ga'"),
        ({"method": GA}, r"such as GA\(\)"),
        ({"method": GA(10**9)}, "GiB.*population_size"),
        ({"bounds": [0, 1]}, "pair per variable"),
        ({"bounds": []}, "pair per variable"),
        ({"bounds": [(0, 1), (0,)]}, "pair per variable"),
        ({"max_evals": 0}, "max_evals=0"),
        ({"max_evals": 2.5}, "max_evals=2.5"),
        ({"max_time": 0}, "max_time=0"),
        ({"target": np.nan}, "target=nan"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"rng": -1}, "rng=-1"),
        ({"batched": "no"}, "batched='no'"),
        ({"callback": 3}, "callback=3"),
        ({"x0": [0, 6]}, "variable 1 do not contain x0"),
        ({"x0": [0, np.nan]}, "variable 1 do not contain x0"),
        ({"x0": [0]}, "2 variables"),
        ({"x0": np.zeros((3, 2)), "method": GA(2)}, "3 rows"),
        ({"integrality": [True] * 3}, "integrality"),
        ({"integrality": True, "bounds": [(0.2, 0.8)]}, "no integer"),
        ({"constraints": sphere}, "constraints="),
        ({"constraints": LinearConstraint([1, 1, 1], 0)}, "3 columns"),
        ({"constraints": NonlinearConstraint(sphere, 1, 0)}, "reversed"),
        ({"constraints": NonlinearConstraint(sphere, [0, 0], 1)}, "2 limits"),
        ({"constraints": NonlinearConstraint(lambda x: None, 0, 1)}, "real numbers"),
        ({"constraints": NonlinearConstraint(sphere, 0, 1, keep_feasible=True)}, "keep_feasible"),
        ({"fun": None}, "fun=None"),
        ({"fun": lambda x: None}, "one real number.*None"),
        ({"fun": lambda x: "1"}, "one real number"),
        ({"fun": lambda x: 1j}, "one real number"),
        ({"fun": lambda x: x}, r"one real number.*\(2,\)"),
        ({"fun": lambda x: sphere(x.T), "batched": True}, r"one real number.*\(2,\)"),
    ],
)
def test_bad_arguments_are_named(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        minimize(**{"fun": sphere, "bounds": BOUNDS, **options})


def test_minimize_does_not_load_scikit_learn_or_pandas():
    script = (
        "import sys, pybiooptim; pybiooptim.minimize(sum, [(0, 1)], max_evals=99);"
        "print({'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert run_python(script).stdout.strip() == "set()"
