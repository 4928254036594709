"""Gaussian radial-basis-function networks."""

from operator import attrgetter

import numpy as np

from pybiooptim._parameters import check_choice, check_integer, check_memory, check_number, make_rng
from pybiooptim._types import Floats, Seed
from pybiooptim.optimizers import Optimizer, resolve
from pybiooptim.regressors import centers as basis
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import Network
from pybiooptim.regressors.network_regressor import (
    NetworkRegressor,
    Start,
    check_training_settings,
    search_start,
)
from pybiooptim.regressors.solvers import GradientDescent
from pybiooptim.regressors.training import Stopping, Training

# A search keeps each width within this factor of the starting one. Before a solve it needs less
# room, since cross-validation then widens them all.
_WIDTH_FACTOR, _WIDTH_FACTOR_BEFORE_SOLVING = 5.0, 2.0
_COUNTS = (4, 8, 16, 32, 64, 128, 256)
_FOLDS = 5


class RBFRegressor(NetworkRegressor):
    """A radial-basis-function network: a weighted sum of Gaussians on k-means centres.

    Each Gaussian is exp(-‖x - centre‖² / (2 width²)). Inputs and targets are scaled to [0, 1].

    Parameters
    ----------
    n_centers : int or None, default None
        The number of Gaussians. None chooses it: by cross-validation if the weights are solved
        for, and otherwise at the elbow of the clustering loss. There are never more centres than
        distinct rows.
    solver : {"lstsq", "adaptive", "gd"}, default "lstsq"
        "lstsq" solves for the output weights, with a ridge penalty and a common factor on the
        widths chosen by cross-validation. The others train widths and weights by gradient descent.
    search : Optimizer, str or None, default None
        An optimiser or its name, which searches widths and output weights before the solver. It
        gets 3,000 evaluations unless it has `n_generations`. "lstsq" keeps the proportions of the
        widths that it finds.
    weight_range : float, default 1.0
        A search and a random start keep the output weights within plus or minus this.
    penalty : float, default 1e-4
        A search minimises the mean squared error plus this times the mean squared output weight.
    max_iter : int, default 1000
        The most accepted steps. 0 means search only, whatever the solver.
    goal : float, default 0.0
        Gradient descent stops at this training mean squared error, in the target's units.
    learning_rate : float, default 0.01
        The step size of "gd", and the first one of "adaptive".
    random_state : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Attributes
    ----------
    centers_ : ndarray of shape (centres, inputs)
        The centres, on the scaled inputs.
    widths_ : ndarray of shape (centres,)
        Their widths.
    coef_ : ndarray of shape (centres, outputs)
        The output weights, for the scaled targets.
    intercept_ : ndarray of shape (outputs,)
        The bias of each output.

    Notes
    -----
    The scaling and the curves are as for `BPRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> import pybiooptim as pbo
    >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1]
    >>> model = pbo.RBFRegressor(random_state=0).fit(X, y)
    >>> model.predict([[1.0, 1.0]]).round(1)
    array([2.])
    """

    def __init__(
        self,
        n_centers: int | None = None,
        *,
        solver: str = "lstsq",
        search: Optimizer | str | None = None,
        weight_range: float = 1.0,
        penalty: float = 1e-4,
        max_iter: int = 1000,
        goal: float = 0.0,
        learning_rate: float = 0.01,
        random_state: Seed = None,
    ) -> None:
        self.n_centers = n_centers
        self.solver = solver
        self.search = search
        self.weight_range = weight_range
        self.penalty = penalty
        self.max_iter = max_iter
        self.goal = goal
        self.learning_rate = learning_rate
        self.random_state = random_state

    @property
    def centers_(self) -> Floats:
        return self.network_.centers

    @property
    def widths_(self) -> Floats:
        return np.abs(self.weights_[0, : len(self.centers_)])

    @property
    def coef_(self) -> Floats:
        return self._output_layer()[:, :-1].T

    @property
    def intercept_(self) -> Floats:
        return self._output_layer()[:, -1]

    def _output_layer(self) -> Floats:
        return self.weights_[0, len(self.centers_) :].reshape(len(self.y_scale_), -1)

    def _check_settings(self) -> None:
        if self.n_centers is not None:
            check_integer("n_centers", self.n_centers, 1)
        check_choice("solver", self.solver, ("lstsq", "adaptive", "gd"))
        check_number("penalty", self.penalty, 0)
        check_training_settings(self)

    def _fit(self, rows: Rows) -> None:
        rng = make_rng(self.random_state)
        rows = self._prepare(rows, (0.0, 1.0))
        most = min(self.n_centers or 1, len(rows))
        check_memory(f"An RBF network of {most:,} centres", 10 * most**2, "Lower n_centers.")
        some = basis.sample(rows, most, rng)
        if self.solver == "lstsq" and self.max_iter > 0:
            self._solve(rows, some, rng)
            return
        centers = basis.k_means(some, most, rng)[0] if self.n_centers else basis.at_elbow(some, rng)
        network = Network.radial(centers, rows.y.shape[1])
        start = self._start(network, rows, _WIDTH_FACTOR, rng)
        self._descend(network, start.weights, rows, start, self.max_iter)

    def _solve(self, rows: Rows, some: Rows, rng: np.random.Generator) -> None:
        """Choose the centres, search for their widths if asked to, and solve for the weights."""
        options, folds = self._center_options(some, rng), some.folds(_FOLDS, rng)
        tried: list[basis.Basis] = []

        def best_of(candidates: list[tuple[Floats, Floats]]) -> basis.Basis:
            found = [b for pair in candidates for b in basis.cross_validate(some, folds, *pair)]
            tried.extend(found)
            return min(found, key=attrgetter("error"))

        start, candidates = Start(), [(centers, basis.first_widths(centers)) for centers in options]
        if self.search is not None:
            centers = best_of(candidates).centers if len(options) > 1 else options[0]
            network = Network.radial(centers, rows.y.shape[1])
            start = self._start(network, rows, _WIDTH_FACTOR_BEFORE_SOLVING, rng)
            candidates = [(centers, start.weights[: len(centers)])]
        best = best_of(candidates)
        network = Network.radial(best.centers, rows.y.shape[1])
        self._descend(network, basis.least_squares(rows, best), rows, start, 0)
        self.loss_passes_ += len(tried)
        self.n_passes_ += len(tried)
        self.n_iter_, self.stop_reason_ = 1, "solved"

    def _center_options(self, rows: Rows, rng: np.random.Generator) -> list[Floats]:
        usual = [count for count in _COUNTS if count <= len(rows) / 2] or [len(rows)]
        counts = [self.n_centers] if self.n_centers else usual
        return [basis.k_means(rows, count, rng)[0] for count in counts]

    def _start(self, network: Network, rows: Rows, room: float, rng: np.random.Generator) -> Start:
        widths = basis.first_widths(network.centers)
        count, rest = len(widths), network.n_weights - len(widths)
        if self.search is None:
            return Start(np.append(widths, rng.uniform(-1, 1, rest) * self.weight_range))
        bounds = np.vstack(
            [np.outer(widths, [1 / room, room]), np.tile([-1, 1], (rest, 1)) * self.weight_range]
        )
        factors = np.append(np.zeros(count), np.full(rest, self.penalty / rest))
        optimizer = resolve(self.search, "search")
        return search_start(optimizer, network, rows, bounds, rng, lambda w: w**2 @ factors)

    def _descend(
        self, network: Network, weights: Floats, rows: Rows, start: Start, steps: int
    ) -> None:
        solver = GradientDescent(network, rows, 1, self.learning_rate, self.solver == "adaptive")
        stopping = Stopping(steps, self._scaled_goal(self.goal))
        training = Training(network, weights[None], solver, rows, None, stopping)
        self._refuse_divergence(training.scores[0], self.learning_rate)
        self.network_, self.weights_ = network, training.best
        self._record_curves(training, 0, start)
        self.n_passes_ = int(training.passes[0]) + start.cost
