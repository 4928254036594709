"""One adapter per rival optimiser. Each searches the same box and returns its best value."""

from functools import partial

import numpy as np

LOWER, UPPER = -5.0, 5.0


def solver(peer):
    """`solve(fun, variables, evaluations, seed)` for "library algorithm population"."""
    library, name, size = peer.split()
    return partial(globals()[f"with_{library}"], name, int(size))


def _pygmo_problem(fun, variables):
    class Problem:
        def fitness(self, x):
            return [fun(x)]

        def get_bounds(self):
            return [LOWER] * variables, [UPPER] * variables

    return Problem


def with_pygmo(name, size, fun, variables, evaluations, seed, **options):
    import pygmo

    problem = _pygmo_problem(fun, variables)()
    algorithm = pygmo.algorithm(
        getattr(pygmo, name)(gen=evaluations // size - 1, seed=seed, **options)
    )
    return algorithm.evolve(pygmo.population(problem, size, seed=seed)).champion_f[0]


def with_batched_pygmo(name, size, fun, variables, evaluations, seed, **options):
    import pygmo

    class Problem(_pygmo_problem(fun, variables)):
        def batch_fitness(self, flat):
            return fun(flat.reshape(-1, variables))

    method = getattr(pygmo, name)(evaluations // size - 1, seed=seed, **options)
    evaluator = pygmo.member_bfe()
    method.set_bfe(pygmo.bfe(evaluator))
    population = pygmo.population(Problem(), size, b=evaluator, seed=seed)
    return pygmo.algorithm(method).evolve(population).champion_f[0]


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
    # The roulette selection of its GAs can loop without end.
    options = {"selection": "tournament"} if family is mealpy.GA else {}
    model = getattr(family, name)(epoch=evaluations // size, pop_size=size, **options)
    problem = {"obj_func": fun, "bounds": bounds, "minmax": "min", "log_to": None}
    return model.solve(problem, seed=seed).target.fitness


def with_scipy(name, size, fun, variables, evaluations, seed):
    from scipy import optimize

    bounds = [(LOWER, UPPER)] * variables
    options = {"maxiter": evaluations, "tol": 0, "polish": False}
    return getattr(optimize, name)(fun, bounds, popsize=size // variables, seed=seed, **options).fun


def with_cma(name, size, fun, variables, evaluations, seed):
    """IPOP-CMA-ES: each restart doubles the population."""
    import cma

    start = partial(np.random.default_rng(seed).uniform, LOWER + 1, UPPER - 1, variables)
    options = {"bounds": [LOWER, UPPER], "popsize": size, "seed": seed, "verbose": -9}
    return fun(getattr(cma, name)(fun, start, 2.0, {**options, "verb_log": 0}, restarts=9)[0])
