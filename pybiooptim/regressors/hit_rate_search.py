"""The oxidation-ditch paper's search over network size, activation, training goal and starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from pybiooptim import kernels
from pybiooptim._parameters import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    make_rng,
    refuse,
)
from pybiooptim._types import Floats, Integers, Seed
from pybiooptim.measures import hit_rate
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import ACTIVATIONS, Network, count_weights, nguyen_widrow
from pybiooptim.regressors.network_regressor import DenseRegressor, Start
from pybiooptim.regressors.solvers import GOAL, Marquardt
from pybiooptim.regressors.training import Stopping, Training, hold_out

_INPUT_RANGE = (-1.0, 1.0)


@dataclass(frozen=True)
class _Job:
    """What every setting shares. It is sent to joblib's workers."""

    rows: Rows
    held: Rows
    y_offset: Floats
    y_scale: Floats
    restarts: int
    max_iter: int
    tolerance: float

    def network(self, nodes: int, activation: str) -> Network:
        sizes = [self.rows.x.shape[1], nodes, self.rows.y.shape[1]]
        return Network.dense(sizes, activation, "logistic")

    def train(self, network: Network, starts: Floats, goal: float) -> Training:
        mean = np.average(self.rows.y, axis=0, weights=self.rows.weight)
        variance = np.average(((self.rows.y - mean) ** 2).mean(axis=1), weights=self.rows.weight)
        solver = Marquardt(network, self.rows, len(starts))
        stopping = Stopping(self.max_iter, float(goal * variance))
        return Training(network, starts, solver, self.rows, None, stopping)

    def hit_rate(self, network: Network, weights: Floats) -> Floats:
        """Each network's, on the validation rows and in the target's own units."""
        x = self.held.x
        scaling = np.zeros(x.shape[1]), np.ones(x.shape[1]), self.y_offset, self.y_scale
        predicted = [
            kernels.network.predict(network.layout, network.centers, one, x, *scaling).ravel()
            for one in weights[:, None]
        ]
        measured = (self.held.y * self.y_scale + self.y_offset).ravel()
        return hit_rate(measured, np.array(predicted), self.tolerance)

    def run(
        self, nodes: int, activation: str, goal: float, seed: int
    ) -> tuple[dict[str, Any], Floats]:
        """Every restart's results for one setting, and the start of the best."""
        network = self.network(nodes, activation)
        starts = nguyen_widrow(network, self.restarts, _INPUT_RANGE, np.random.default_rng(seed))
        training = self.train(network, starts, goal)
        results = {
            "nodes": np.full(self.restarts, nodes),
            "activation": np.full(self.restarts, activation),
            "goal": np.full(self.restarts, goal),
            "iterations": training.iterations,
            "passes": training.passes.astype(np.int64),
            "reached_goal": training.status == GOAL,
            "hit_rate": self.hit_rate(network, training.best),
            "validation_error": network.errors(training.best, self.held) / self.held.total,
        }
        return results, starts[_ranking(results)[0]]


def _ranking(results: dict[str, Any]) -> Integers:
    return np.lexsort((results["validation_error"], -results["hit_rate"]))


class HitRateSearch(DenseRegressor):
    """Trains many small networks, and keeps the one that is most often within a tolerance.

    It tries every combination of `nodes`, `activations` and `goals`. Each network has one hidden
    layer and a logistic output, with the target scaled to [0.1, 0.9], and is trained by
    Levenberg-Marquardt. The defaults are the oxidation-ditch paper's 72,000 trainings, meant for
    under a hundred rows; ``n_restarts=None`` suits any size.

    Parameters
    ----------
    nodes : sequence of int, default (4, 6, 8, 10, 12, 14)
        The sizes of the hidden layer to try.
    activations : sequence of str, default ("tanh", "logistic")
        The transfer functions of the hidden layer to try.
    goals : sequence of float, default (0.02, 0.04, 0.07, 0.12, 0.22, 0.4)
        The training errors to stop at, as shares of the target's total sum of squares.
    n_restarts : int or None, default 1000
        Random starts per combination. None is 2,000 divided by the number of rows, from 1 to 50.
    tolerance : float, default 0.2
        A hit is within this share of the measured value. Ties go to the least squared error.
    validation_fraction : float, default 0.3
        The share of rows that pick the winner. With under 10 rows, or one group, the training rows
        do.
    max_iter : int, default 1000
        The most steps of one training.
    n_jobs : int or None, default None
        joblib workers, which share out the combinations.
    random_state : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Attributes
    ----------
    best_params_ : dict
        The winner's nodes, activation and goal.
    results_ : dict of ndarray
        Columns with a row for each training: nodes, activation, goal, iterations, passes,
        reached_goal, hit_rate and validation_error. The winner's hit rate chose it, so it is no
        estimate of the hit rate on new rows.
    search_curve_ : ndarray
        The leader's validation mean squared error after each combination.
    coefs_ : list of ndarray
        Each layer's weights, of shape (networks, inputs, units).
    intercepts_ : list of ndarray
        Each layer's biases, of shape (networks, units).

    Notes
    -----
    The scaling and the other curves are as for `BPRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> import pybiooptim as pbo
    >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1]
    >>> model = pbo.HitRateSearch(nodes=[4, 6], n_restarts=5, random_state=0).fit(X, y)
    >>> sorted(model.best_params_)
    ['activation', 'goal', 'nodes']
    """

    def __init__(
        self,
        nodes: Sequence[int] = (4, 6, 8, 10, 12, 14),
        activations: Sequence[str] = ("tanh", "logistic"),
        goals: Sequence[float] = (0.02, 0.04, 0.07, 0.12, 0.22, 0.4),
        *,
        n_restarts: int | None = 1000,
        tolerance: float = 0.2,
        validation_fraction: float = 0.3,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.nodes = nodes
        self.activations = activations
        self.goals = goals
        self.n_restarts = n_restarts
        self.tolerance = tolerance
        self.validation_fraction = validation_fraction
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_settings(self) -> None:
        for name in ("nodes", "activations", "goals"):
            if np.ndim(getattr(self, name)) != 1 or not len(getattr(self, name)):
                refuse(name, getattr(self, name), "a list with at least one value")
        for nodes, activation, goal in product(self.nodes, self.activations, self.goals):
            check_integer("nodes", nodes, 1)
            check_choice("activations", activation, ACTIVATIONS)
            check_number("goals", goal, 0, 1)
        if self.n_restarts is not None:
            check_integer("n_restarts", self.n_restarts, 1)
        check_number("tolerance", self.tolerance, 0)
        check_number("validation_fraction", self.validation_fraction, 0, 1, "()")
        check_integer("max_iter", self.max_iter, 0)

    def _fit(self, rows: Rows) -> None:
        rng = make_rng(self.random_state)
        restarts = self.n_restarts or max(2000 // max(len(rows), 40), 1)
        rows, held = hold_out(
            self._prepare(rows, _INPUT_RANGE, "logistic"), self.validation_fraction, rng
        )
        largest = count_weights([rows.x.shape[1], max(self.nodes), rows.y.shape[1]])
        doubles = restarts * (6 * largest + 3 * (held or rows).y.size)
        check_memory(f"A search with {restarts:,} restarts", doubles, "Lower n_restarts or nodes.")
        job = _Job(
            rows,
            held or rows,
            self.y_offset_,
            self.y_scale_,
            restarts,
            self.max_iter,
            self.tolerance,
        )
        settings = list(product(self.nodes, self.activations, self.goals))
        found = Parallel(self.n_jobs)(
            delayed(job.run)(*setting, int(rng.integers(2**63))) for setting in settings
        )
        results = {name: np.concatenate([part[name] for part, _ in found]) for name in found[0][0]}
        best = _ranking(results)[0] // restarts
        nodes, activation, goal = settings[best]
        # Training the winner again costs less than sending every curve back from the workers.
        network = job.network(nodes, activation)
        training = job.train(network, found[best][1][None], goal)
        self._adopt(network, training.best)
        self._record_curves(training, 0, self._leaders(results, restarts))
        self.n_passes_ = int(results["passes"].sum() + training.passes[0])
        self.best_params_ = {
            "nodes": int(nodes),
            "activation": str(activation),
            "goal": float(goal),
        }
        self.results_ = {
            **results,
            "validation_error": results["validation_error"] * self._squared_unit(),
        }

    @staticmethod
    def _leaders(results: dict[str, Any], restarts: int) -> Start:
        order = _ranking(results)
        leaders = order[np.minimum.accumulate(np.argsort(order))]
        ends = slice(restarts - 1, None, restarts)
        return Start(
            curve=results["validation_error"][leaders[ends]],
            passes=np.cumsum(results["passes"])[ends],
        )
