"""Feed-forward networks trained by backpropagation."""

from collections.abc import Callable, Sequence

import numpy as np

from pybiooptim._parameters import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    make_rng,
    refuse,
)
from pybiooptim._progress import in_stages
from pybiooptim._types import Seed
from pybiooptim.optimizers import Optimizer, resolve
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import ACTIVATIONS, Network, count_weights, nguyen_widrow
from pybiooptim.regressors.network_regressor import (
    DenseRegressor,
    Start,
    check_training_settings,
    search_start,
)
from pybiooptim.regressors.solvers import (
    BayesianRegularization,
    GradientDescent,
    LimitedMemoryBFGS,
    Marquardt,
    Solver,
)
from pybiooptim.regressors.training import Stopping, Training, hold_out

_USUAL_MEMBERS = 10
_MOST_SPLITS = 5
_WORST_MEMBER = 3.0
_SECOND_ORDER: dict[str, Callable[[Network, Rows, int], Solver]] = {
    "lm": Marquardt,
    "bayes": BayesianRegularization,
    "lbfgs": LimitedMemoryBFGS,
}
# Below this many weights or residuals, Levenberg-Marquardt is slower too, but more accurate.
_MOST_UNKNOWNS_FOR_LM = 700


class BPRegressor(DenseRegressor):
    """A feed-forward (backpropagation) neural network, by default an average of ten.

    An optimiser such as a genetic algorithm can choose each network's starting weights.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default (8, 6)
        The number of units in each hidden layer.
    activation : {"tanh", "logistic", "relu", "identity"}, default "tanh"
        The transfer function of the hidden units.
    output_activation : {"tanh", "logistic", "relu", "identity"}, default "identity"
        The transfer function of the output.
    solver : {"auto", "lm", "bayes", "adaptive", "gd", "lbfgs"}, default "auto"
        The training rule. "lm" is Levenberg-Marquardt (MATLAB's trainlm). "bayes" adds Bayesian
        regularisation (trainbr), and holds no rows out. "adaptive" is gradient descent with
        momentum and an adaptive rate (traingdx), and "gd" is plain gradient descent (traingd).
        "auto" is "lm", or limited-memory BFGS, "lbfgs", with over 700 weights and over 700 rows.
    search : Optimizer, str or None, default None
        An optimiser or its name, which finds each network's starting weights. It gets 3,000
        evaluations unless it has `n_generations`.
    init : {"nguyen-widrow", "uniform"}, default "nguyen-widrow"
        How the starting weights are drawn when there is no search.
    weight_range : float, default 1.0
        A search and a uniform start keep every weight within plus or minus this.
    max_iter : int, default 1000
        The most accepted training steps. 0 means search only.
    goal : float, default 0.0
        Stop at this training mean squared error, in the target's units.
    n_restarts : int, default 10
        How many networks to train.
    n_members : int or None, default None
        How many of the best to average. They are ranked by validation error if rows are held out,
        else by training error. None is up to 10, less any whose error is over three times their
        median.
    validation_fraction : float, default 0.15
        The share of rows held out for early stopping; 0 turns it off, as do fewer than 10 rows or
        a single group. If every network is a member, they hold out different rows, except with
        "lbfgs".
    patience : int, default 6
        Stop after this many steps with no new least validation error, and return to that one.
    min_iter : int, default 0
        Early stopping never returns to a step before this one.
    learning_rate : float, default 0.01
        The step size of "gd", and the first one of "adaptive".
    momentum : float or None, default None
        The share of the last step that those two keep. None is 0 for "gd" and 0.9 for "adaptive".
    feature_range : (float, float), default (-1.0, 1.0)
        Inputs are scaled to this range, and so are targets if the output is "identity".
    random_state : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Attributes
    ----------
    coefs_ : list of ndarray
        Each layer's weights, of shape (networks, inputs, units).
    intercepts_ : list of ndarray
        Each layer's biases, of shape (networks, units).
    x_offset_, x_gain_, y_offset_, y_scale_ : ndarray
        The scaling. The model sees ``(X - x_offset_) * x_gain_``, and its output is multiplied by
        ``y_scale_`` and added to ``y_offset_``.
    loss_curve_, validation_curve_, search_curve_ : ndarray
        The best network's mean squared error after each step, on the training and the validation
        rows, and after each generation of its search.
    loss_passes_, search_passes_ : ndarray
        Its passes over the data at each point of those curves.
    n_iter_ : int
        Its accepted steps.
    stop_reason_ : str
        Why it stopped: "goal", "max_iter", "validation", "gradient", "stalled" (no step lowers the
        error) or "converged".
    n_passes_ : int
        The passes of all networks and searches together.
    n_effective_parameters_ : float
        With "bayes", how many of the best network's weights the data determine.

    Examples
    --------
    >>> import numpy as np
    >>> import pybiooptim as pbo
    >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1]
    >>> model = pbo.BPRegressor(6, search=pbo.GA(20, 10), random_state=0).fit(X, y)
    >>> model.predict([[1.0, 1.0]]).round(1)
    array([2.])
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (8, 6),
        activation: str = "tanh",
        *,
        output_activation: str = "identity",
        solver: str = "auto",
        search: Optimizer | str | None = None,
        init: str = "nguyen-widrow",
        weight_range: float = 1.0,
        max_iter: int = 1000,
        goal: float = 0.0,
        n_restarts: int = 10,
        n_members: int | None = None,
        validation_fraction: float = 0.15,
        patience: int = 6,
        min_iter: int = 0,
        learning_rate: float = 0.01,
        momentum: float | None = None,
        feature_range: tuple[float, float] = (-1.0, 1.0),
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.output_activation = output_activation
        self.solver = solver
        self.search = search
        self.init = init
        self.weight_range = weight_range
        self.max_iter = max_iter
        self.goal = goal
        self.n_restarts = n_restarts
        self.n_members = n_members
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.min_iter = min_iter
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.feature_range = feature_range
        self.random_state = random_state

    def _check_settings(self) -> None:
        for size in self._hidden_sizes():
            check_integer("hidden_layer_sizes", size, 1)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("output_activation", self.output_activation, ACTIVATIONS)
        check_choice("solver", self.solver, ("auto", "lm", "bayes", "adaptive", "gd", "lbfgs"))
        check_choice("init", self.init, ("nguyen-widrow", "uniform"))
        check_integer("n_restarts", self.n_restarts, 1)
        if self.n_members is not None:
            check_integer("n_members", self.n_members, 1)
            if self.n_members > self.n_restarts:
                refuse("n_members", self.n_members, f"at most n_restarts, {self.n_restarts}")
        check_number("validation_fraction", self.validation_fraction, 0, 1, "[)")
        check_integer("patience", self.patience, 1)
        check_integer("min_iter", self.min_iter, 0)
        if self.momentum is not None:
            check_number("momentum", self.momentum, 0, 1, "[)")
        if np.shape(self.feature_range) != (2,):
            refuse("feature_range", self.feature_range, "a pair (low, high)")
        check_number("feature_range[0]", self.feature_range[0], -1e6, 1e6)
        check_number("feature_range[1]", self.feature_range[1], self.feature_range[0], 1e6, "(]")
        check_training_settings(self)

    def _hidden_sizes(self) -> list[int]:
        return np.atleast_1d(np.asarray(self.hidden_layer_sizes, dtype=object)).tolist()

    def _fit(self, rows: Rows) -> None:
        rng = make_rng(self.random_state)
        rows = self._prepare(rows, self.feature_range, self.output_activation)
        sizes = [rows.x.shape[1], *self._hidden_sizes(), rows.y.shape[1]]
        self._check_size(sizes)
        network = Network.dense(sizes, self.activation, self.output_activation)
        members = self.n_members or min(self.n_restarts, _USUAL_MEMBERS)
        solver = _suited_solver(network, rows) if self.solver == "auto" else self.solver
        fraction = 0.0 if self.solver == "bayes" else self.validation_fraction
        # Ranking needs one validation set. Without ranking, several let every row be learned.
        # With as many rows as L-BFGS gets, it matters more that all networks share each pass.
        is_split = fraction and members == self.n_restarts and solver != "lbfgs"
        splits = min(max(members // 2, 1), _MOST_SPLITS) if is_split else 1
        runs = [
            self._train(solver, network, *hold_out(rows, fraction, rng), len(share), rng)
            for share in in_stages("group", np.array_split(np.arange(self.n_restarts), splits))
        ]
        scores = np.concatenate([training.scores for training, _ in runs])
        self._refuse_divergence(scores.min(), self.learning_rate)
        weights = np.concatenate([training.best for training, _ in runs])
        ranked = np.argsort(scores, kind="stable")[: min(members, np.isfinite(scores).sum())]
        if self.n_members is None and len(ranked) > 2:
            # One network that stopped far too early would spoil the whole average.
            errors = network.errors(weights[ranked], rows)
            ranked = ranked[errors <= _WORST_MEMBER * np.median(errors)]
        self._adopt(network, weights[ranked])
        self._record_runs(runs, ranked[0])

    def _record_runs(self, runs: list[tuple[Training, list[Start]]], best: int) -> None:
        networks = [(t, n, start) for t, starts in runs for n, start in enumerate(starts)]
        training, n, start = networks[best]
        self._record_curves(training, n, start)
        self.n_passes_ = int(sum(t.passes[k] + its.cost for t, k, its in networks))
        if isinstance(training.solver, BayesianRegularization):
            self.n_effective_parameters_ = float(training.solver.effective[n])

    def _check_size(self, sizes: list[int]) -> None:
        weights = count_weights(sizes)
        check_memory(
            f"Training {self.n_restarts:,} networks of {weights:,} weights",
            6 * self.n_restarts * weights + 500 * sum(sizes),
            "Lower n_restarts or hidden_layer_sizes.",
        )

    def _train(
        self,
        name: str,
        network: Network,
        rows: Rows,
        held: Rows | None,
        count: int,
        rng: np.random.Generator,
    ) -> tuple[Training, list[Start]]:
        solver = self._solver(name, network, rows, count)
        if self.search is not None:
            bounds = np.tile([-self.weight_range, self.weight_range], (network.n_weights, 1))
            optimizer = resolve(self.search, "search")
            starts = [search_start(optimizer, network, rows, bounds, rng) for _ in range(count)]
            weights = np.array([start.weights for start in starts])
        else:
            starts = [Start()] * count
            if self.init == "uniform":
                weights = rng.uniform(-1, 1, (count, network.n_weights)) * self.weight_range
            else:
                weights = nguyen_widrow(network, count, self.feature_range, rng)
        stopping = Stopping(
            self.max_iter, self._scaled_goal(self.goal), self.patience, self.min_iter
        )
        return Training(network, weights, solver, rows, held, stopping), starts

    def _solver(self, name: str, network: Network, rows: Rows, count: int) -> Solver:
        if name in _SECOND_ORDER:
            return _SECOND_ORDER[name](network, rows, count)
        return GradientDescent(
            network, rows, count, self.learning_rate, name == "adaptive", self.momentum
        )


def _suited_solver(network: Network, rows: Rows) -> str:
    return "lm" if min(network.n_weights, rows.y.size) <= _MOST_UNKNOWNS_FOR_LM else "lbfgs"
