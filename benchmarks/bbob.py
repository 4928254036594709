"""The 24 BBOB functions, scored by precision targets, and one adapter per peer.

As a script it prints one peer's score: `python bbob.py PEER VARIABLES EVALUATIONS INSTANCE...`.
That is how mealpy, which needs an environment of its own, is run.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial

import ioh
import numpy as np

LOWER, UPPER = -5.0, 5.0
# COCO's 51 targets for the distance from the optimal value.
TARGETS = np.logspace(2, -8, 51)
MEALPY_PYTHON = os.environ.get("PYBIOOPTIM_MEALPY_PYTHON")


class BudgetSpent(Exception):
    pass


def targets_reached(solve, variables, evaluations, instances):
    """Targets reached per function (rows) and instance, by `solve(fun, variables, evals, seed)`."""
    reached = np.zeros((24, len(instances)), int)
    for row, column in np.ndindex(reached.shape):
        problem = ioh.get_problem(row + 1, instances[column], variables)

        def fun(x, problem=problem):
            if problem.state.evaluations + (len(x) if x.ndim == 2 else 1) > evaluations:
                raise BudgetSpent
            return problem(x.tolist())

        with suppress(BudgetSpent):
            solve(fun, variables, evaluations, 100 * instances[column] + row)
        reached[row, column] = np.sum(problem.state.current_best.y - problem.optimum.y <= TARGETS)
    return reached


def ours(method, fun, variables, evaluations, seed):
    import pybiooptim as pbo

    bounds = [(LOWER, UPPER)] * variables
    pbo.minimize(fun, bounds, method, max_evals=evaluations, batched=True, rng=seed)


def with_pygmo(name, size, fun, variables, evaluations, seed):
    import pygmo

    class Problem:
        def fitness(self, x):
            return [fun(x)]

        def get_bounds(self):
            return [LOWER] * variables, [UPPER] * variables

    algorithm = pygmo.algorithm(getattr(pygmo, name)(gen=evaluations // size - 1, seed=seed))
    algorithm.evolve(pygmo.population(Problem(), size, seed=seed))


def with_niapy(name, size, fun, variables, evaluations, seed):
    from niapy.algorithms import basic
    from niapy.problems import Problem
    from niapy.task import Task

    class Wrapped(Problem):
        def _evaluate(self, x):
            return fun(x)

    task = Task(problem=Wrapped(variables, LOWER, UPPER), max_evals=evaluations)
    return getattr(basic, name)(population_size=size, seed=seed).run(task)[1]


def with_mealpy(name, size, fun, variables, evaluations, seed):
    import mealpy

    bounds = mealpy.FloatVar([LOWER] * variables, [UPPER] * variables)
    family = next(m for m in (mealpy.GA, mealpy.PSO, mealpy.CSA) if hasattr(m, name))
    model = getattr(family, name)(epoch=evaluations // size, pop_size=size)
    model.solve({"obj_func": fun, "bounds": bounds, "minmax": "min", "log_to": None}, seed=seed)


def with_scipy(name, size, fun, variables, evaluations, seed):
    from scipy import optimize

    bounds = [(LOWER, UPPER)] * variables
    options = {"maxiter": evaluations, "tol": 0, "polish": False}
    getattr(optimize, name)(fun, bounds, popsize=max(1, size // variables), seed=seed, **options)


def with_cma(name, size, fun, variables, evaluations, seed):
    """IPOP-CMA-ES: each restart doubles the population."""
    import cma

    start = partial(np.random.default_rng(seed).uniform, LOWER + 1, UPPER - 1, variables)
    options = {"bounds": [LOWER, UPPER], "popsize": size, "seed": seed, "verbose": -9}
    getattr(cma, name)(fun, start, 2.0, {**options, "verb_log": 0}, restarts=9)


def peer_targets(peer, variables, evaluations, instances):
    """`targets_reached` for a peer written as "library algorithm population"."""
    library, name, size = peer.split()
    if library == "mealpy" and __name__ != "__main__":
        command = [MEALPY_PYTHON, __file__, peer, *map(str, [variables, evaluations, *instances])]
        return np.array(json.loads(subprocess.check_output(command)))
    solve = partial(globals()[f"with_{library}"], name, int(size))
    return targets_reached(solve, variables, evaluations, instances)


if __name__ == "__main__":
    variables, evaluations, *instances = map(int, sys.argv[2:])
    print(json.dumps(peer_targets(sys.argv[1], variables, evaluations, instances).tolist()))
