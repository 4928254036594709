"""`minimize` against its peers: 30 variables and 50,000 evaluations of a cheap objective."""

import timeit

import numpy as np
import pytest

import pybiooptim as pbo
from benchmarks import peer_optimizers as peers

VARIABLES, EVALUATIONS = 30, 50_000
BOUNDS = [(peers.LOWER, peers.UPPER)] * VARIABLES
CENTRE = np.linspace(-2, 3, VARIABLES)
# A value this near the optimum, 0, counts as solved.
SOLVED = 1e-8
# Populations that suit the peers on the BBOB functions.
RIVALS = {
    "ga": {"pygmo sga": "pygmo sga 20"},
    "pso": {"pygmo pso": "pygmo pso 20"},
    "cuckoo": {"NiaPy cuckoo search": "niapy CuckooSearch 25"},
}


def sphere(x):
    offset = x - CENTRE
    return offset @ offset


def spheres(points):
    offsets = points - CENTRE
    return np.vecdot(offsets, offsets)


def ours(method, fun, batched):
    result = pbo.minimize(fun, BOUNDS, method, max_evals=EVALUATIONS, batched=batched, rng=0)
    assert result.nfev == EVALUATIONS
    return result.fun


def theirs(peer, fun):
    pytest.importorskip(peer.split()[0].removeprefix("batched_"))
    return lambda: peers.solver(peer)(fun, VARIABLES, EVALUATIONS, 0)


def assert_as_good(results):
    assert results["ours"] <= max(SOLVED, min(results.values())), results


@pytest.mark.parametrize("method", RIVALS)
def test_batched(race, method):
    rivals = {name: theirs(peer, sphere) for name, peer in RIVALS[method].items()}
    floors, goals = dict.fromkeys(rivals, 3), dict.fromkeys(rivals, 8)
    if method == "pso":
        # With as large a swarm as ours, since small batches would slow it down.
        size = len(pbo.PSO().start(BOUNDS, max_evals=EVALUATIONS).ask())
        rivals["pygmo pso_gen, batched"] = theirs(f"batched_pygmo pso_gen {size}", spheres)
    name = f"minimize, {method}, batched"
    assert_as_good(race(name, lambda: ours(method, spheres, True), rivals, floors, goals).results)


@pytest.mark.parametrize("method", ["ga", "pso"])
def test_time_outside_a_plain_objective(race, benchmark, method):
    rivals = {name: theirs(peer, sphere) for name, peer in RIVALS[method].items()}
    name = f"minimize, {method}, time outside a plain objective"
    outcome = race(name, lambda: ours(method, sphere, False), rivals, floor=1.5, goal=3)
    assert_as_good(outcome.results)
    if not benchmark.disabled:
        calls = timeit.Timer("sphere(x)", globals={"sphere": sphere, "x": np.zeros(VARIABLES)})
        inside = min(calls.repeat(7, EVALUATIONS))
        for side in outcome.seconds:
            outcome.seconds[side] -= inside


def replayed(solve, fun):
    """`solve` with the values of an earlier, identical run, so that the objective costs nothing."""
    values = []
    solve(lambda x: values.append(fun(x)) or values[-1])

    def again():
        following = iter(values).__next__
        return solve(lambda x: following())

    return again


@pytest.mark.parametrize(("variables", "evaluations"), [(10, 10_000), (30, 50_000), (100, 20_000)])
@pytest.mark.parametrize("method", ["cma", "auto"])
def test_time_outside_a_batched_objective(race, method, variables, evaluations):
    pytest.importorskip("pygmo")
    centre, bounds = np.linspace(-2, 3, variables), BOUNDS[:1] * variables
    size = len(pbo.CMAES().start(bounds).ask())

    def distance(x):
        return np.vecdot(x - centre, x - centre)

    def solve(fun):
        return pbo.minimize(fun, bounds, method, max_evals=evaluations, batched=True, rng=0).fun

    def rival(adapter):
        return lambda fun: adapter("cmaes", size, fun, variables, evaluations, 0, ftol=0, xtol=0)

    name = f"minimize, {method}, {variables} variables, time outside a batched objective"
    rivals = {
        "pygmo cmaes": replayed(rival(peers.with_pygmo), lambda x: float(distance(x))),
        "pygmo cmaes, batched": replayed(rival(peers.with_batched_pygmo), distance),
    }
    assert_as_good(race(name, replayed(solve, distance), rivals, floor=2, goal=5).results)
