"""The 24 BBOB functions, scored by precision targets.

`python -m benchmarks.bbob PEER VARIABLES EVALUATIONS INSTANCE...` prints one peer's score.
That is how mealpy, which needs an environment of its own, is run.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.peer_optimizers import LOWER, UPPER, solver

# COCO's 51 targets for the distance from the optimal value.
TARGETS = np.logspace(2, -8, 51)
MEALPY_PYTHON = os.environ.get("PYBIOOPTIM_MEALPY_PYTHON")


class BudgetSpent(Exception):
    pass


def targets_reached(solve, variables, evaluations, instances):
    """Targets reached per function (rows) and instance, by `solve(fun, variables, evals, seed)`."""
    import ioh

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


def peer_targets(peer, variables, evaluations, instances):
    """`targets_reached` for a peer written as "library algorithm population"."""
    if peer.startswith("mealpy") and __name__ != "__main__":
        command = [MEALPY_PYTHON, "-m", __name__, peer, variables, evaluations, *instances]
        printed = subprocess.check_output(list(map(str, command)), cwd=Path(__file__).parents[1])
        return np.array(json.loads(printed))
    return targets_reached(solver(peer), variables, evaluations, instances)


if __name__ == "__main__":
    variables, evaluations, *instances = map(int, sys.argv[2:])
    print(json.dumps(peer_targets(sys.argv[1], variables, evaluations, instances).tolist()))
