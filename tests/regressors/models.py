"""A quick instance of every kind of regressor, and data for them."""

from itertools import product

import numpy as np
import pytest

import pybiooptim as pbo

MODELS = {
    "bp": lambda: pbo.BPRegressor(4, n_restarts=2, max_iter=30, random_state=0),
    "bp-bayes": lambda: pbo.BPRegressor(
        4, solver="bayes", n_restarts=1, max_iter=30, random_state=0
    ),
    "bp-search": lambda: pbo.BPRegressor(
        (4, 3),
        solver="adaptive",
        search=pbo.GA(10, 3),
        n_restarts=1,
        max_iter=200,
        validation_fraction=0,
        random_state=0,
    ),
    "ls-svm": lambda: pbo.LSSVMRegressor(),
    "ls-svm-coordinate": lambda: pbo.preset("ls-svm"),
    "ls-svm-nystrom": lambda: pbo.LSSVMRegressor(solver="nystrom", n_landmarks=40),
    "rbf": lambda: pbo.RBFRegressor(random_state=0),
    "rbf-search": lambda: pbo.RBFRegressor(12, search=pbo.PSO(10, 3), random_state=0),
    "hit-rate": lambda: pbo.HitRateSearch(
        [3], ["tanh"], [0.01, 0.1], n_restarts=3, max_iter=20, random_state=0
    ),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def smooth_data(rows=80, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    return x, 5 + np.sin(x[:, 0]) + 0.5 * x[:, 1] + noise * rng.normal(size=rows)


def box_behnken(factors, centre_runs):
    grid = np.array(list(product([-1.0, 0.0, 1.0], repeat=factors)))
    return np.vstack([grid[np.abs(grid).sum(axis=1) == 2], np.zeros((centre_runs, factors))])
