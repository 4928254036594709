"""metaperceptron and evorbf, run in an interpreter of their own because they pin an old NumPy.

As a script it loads a problem, and fits once for each line on its standard input.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np


def metaperceptron(seed):
    from metaperceptron import MhaMlpRegressor

    return MhaMlpRegressor(
        (14,),
        "Tanh",
        None,
        optim="BaseGA",
        optim_params={"epoch": 30, "pop_size": 40},
        seed=seed,
        verbose=False,
        lb=-1.0,
        ub=1.0,
    )


def evorbf(seed):
    from evorbf import NiaRbfRegressor

    return NiaRbfRegressor(
        9,
        obj_name="MSE",
        optim="BaseGA",
        optim_params={"epoch": 200, "pop_size": 30},
        seed=seed,
        verbose=False,
    )


@contextmanager
def remote_fit(name, x, y, folder):
    """A function that fits the peer and returns its training mean squared error."""
    import pytest

    python = os.environ.get("PYBIOOPTIM_MEALPY_PYTHON")
    if not python:
        pytest.skip("set PYBIOOPTIM_MEALPY_PYTHON to an interpreter with metaperceptron and evorbf")
    np.savez(folder / "problem.npz", x=x, y=y)
    command = [python, __file__, name, folder / "problem.npz"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def fit():
            print(file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        yield fit


if __name__ == "__main__":
    make, problem = (
        {"metaperceptron": metaperceptron, "evorbf": evorbf}[sys.argv[1]],
        dict(np.load(sys.argv[2])),
    )
    for _ in sys.stdin:
        predicted = make(0).fit(problem["x"], problem["y"]).predict(problem["x"])
        print(np.mean((np.ravel(predicted) - problem["y"]) ** 2), flush=True)
