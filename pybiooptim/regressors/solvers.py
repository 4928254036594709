"""The training rules. Each keeps its state for a population, and moves some of it a few steps."""

from typing import NamedTuple, Protocol

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_memory
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import Network
from pybiooptim.regressors.scaling import reciprocal

# The first five are the kernels' statuses.
STOP_REASONS = (
    "max_iter", "goal", "gradient", "stalled", "diverged", "validation", "converged",
)  # fmt: skip
RUNNING, GOAL, GRADIENT, STALLED, DIVERGED, VALIDATION, CONVERGED = range(7)
# MATLAB's least gradient of the mean squared error.
_LEAST_GRADIENT = 1e-7


class Steps(NamedTuple):
    """What a training kernel returns, less its own state."""

    path: Floats
    errors: Floats
    passes: Floats
    status: Integers


class Solver(Protocol):
    # Steps per kernel call, and whether a step past the end of training is too dear to risk.
    stride: int
    costly: bool

    def advance(
        self, active: Integers, weights: Floats, errors: Floats, steps: Integers, goal: float
    ) -> Steps: ...


class GradientDescent:
    """Full-batch gradient descent on the mean squared error."""

    stride, costly = 128, False

    def __init__(
        self,
        network: Network,
        rows: Rows,
        count: int,
        rate: float,
        adaptive: bool,
        momentum: float | None = None,
    ) -> None:
        self.network, self.rows, self.adaptive = network, rows, adaptive
        self.momentum = 0.9 * adaptive if momentum is None else float(momentum)
        self.velocity = np.zeros((count, network.n_weights))
        # The kernel descends half the sum of squares.
        self.rate = np.full(count, 2.0 * rate / rows.total)

    def advance(
        self, active: Integers, weights: Floats, errors: Floats, steps: Integers, goal: float
    ) -> Steps:
        result = kernels.network.descend(
            *self.network.on(weights, self.rows),
            steps,
            goal,
            _LEAST_GRADIENT * self.rows.total / 2,
            self.velocity[active],
            self.rate[active],
            self.momentum,
            self.adaptive,
        )
        self.velocity[active], self.rate[active] = result[4:]
        return Steps(*result[:4])


class LimitedMemoryBFGS:
    """Limited-memory BFGS (Nocedal, 1980), with a backtracking search along each direction.

    A step costs rows * weights where Levenberg-Marquardt's costs rows * weights², and achieves
    less. So that `patience` and `max_iter` mean about the same, one step is six of its own.
    """

    stride, costly = 1, True
    memory, iterations, halvings = 10, 6, 30

    def __init__(self, network: Network, rows: Rows, count: int) -> None:
        check_memory(
            f"L-BFGS with {count:,} networks of {network.n_weights:,} weights",
            4 * self.memory * count * network.n_weights,
            'Use smaller hidden_layer_sizes, or solver="adaptive".',
        )
        self.network, self.rows = network, rows
        self.gradient = np.full((count, network.n_weights), np.nan)
        # The latest moves and the changes of the gradient along them, oldest first.
        self.moves, self.changes = np.zeros((2, count, self.memory, network.n_weights))

    def advance(
        self, active: Integers, weights: Floats, errors: Floats, steps: Integers, goal: float
    ) -> Steps:
        weights, reached, passes = weights.copy(), errors.copy(), np.zeros(len(active))
        if np.isnan(self.gradient[active, 0]).any():
            self.gradient[active], passes[:] = self._evaluate(weights)[1], 1
        for _ in range(self.iterations):
            self._iterate(active, weights, reached, passes)
        is_flat = np.linalg.norm(self.gradient[active], axis=1) <= _LEAST_GRADIENT * self.rows.total
        has_moved = reached < errors
        status = np.select(
            [reached <= goal, is_flat, ~has_moved], [GOAL, GRADIENT, STALLED], RUNNING
        )
        reached = np.where(has_moved, reached, np.nan)
        return Steps(weights[:, None], reached[:, None], passes[:, None], status)

    def _evaluate(self, weights: Floats) -> tuple[Floats, Floats]:
        return kernels.network.gradients(*self.network.on(weights, self.rows))

    def _iterate(self, active: Integers, weights: Floats, errors: Floats, passes: Floats) -> None:
        """Move each network in place, unless no step along its direction lowers its error."""
        moves, trying = self._directions(active), np.arange(len(active))
        for _ in range(self.halvings):
            own = active[trying]
            reached, gradient = self._evaluate(weights[trying] + moves[trying])
            passes[trying] += 1
            promised = np.vecdot(moves[trying], self.gradient[own])
            for k in np.flatnonzero(falls := reached <= errors[trying] + 1e-4 * promised):
                self._remember(own[k], moves[trying[k]], gradient[k])
                weights[trying[k]] += moves[trying[k]]
                errors[trying[k]] = reached[k]
            if not len(trying := trying[~falls]):
                return
            moves[trying] /= 2

    def _remember(self, n: int, move: Floats, gradient: Floats) -> None:
        change, self.gradient[n] = gradient - self.gradient[n], gradient
        # Where the error curves downwards, the pair would make the next direction lead uphill.
        if move @ change > 1e-10 * np.linalg.norm(move) * np.linalg.norm(change):
            for kept, newest in ((self.moves[n], move), (self.changes[n], change)):
                kept[:-1], kept[-1] = kept[1:], newest

    def _directions(self, active: Integers) -> Floats:
        """The two-loop recursion. With nothing remembered yet, a short step straight downhill."""
        moves, changes, direction = self.moves[active], self.changes[active], -self.gradient[active]
        inverses = reciprocal(np.vecdot(moves, changes))
        first = 0.3 * reciprocal(np.linalg.norm(direction, axis=1))
        shares = np.empty_like(inverses)
        for k in reversed(range(self.memory)):
            shares[:, k] = inverses[:, k] * np.vecdot(moves[:, k], direction)
            direction -= shares[:, k, None] * changes[:, k]
        scale = reciprocal(inverses[:, -1] * np.vecdot(changes[:, -1], changes[:, -1]))
        direction *= np.where(scale > 0, scale, first)[:, None]
        for k in range(self.memory):
            back = inverses[:, k] * np.vecdot(changes[:, k], direction)
            direction += (shares[:, k] - back)[:, None] * moves[:, k]
        return direction


class Marquardt:
    """Levenberg-Marquardt."""

    stride, costly, first_damping, first_decay = 32, True, 1e-3, 0.0

    def __init__(self, network: Network, rows: Rows, count: int) -> None:
        check_memory(
            f"Levenberg-Marquardt with {network.n_weights:,} weights and {len(rows):,} rows",
            2.5 * min(network.n_weights, rows.y.size) ** 2,
            'Use smaller hidden_layer_sizes, or solver="lbfgs".',
        )
        self.network, self.rows = network, rows
        self.damping = np.full(count, self.first_damping)
        self.decay = np.full(count, self.first_decay)
        self.effective = np.full(count, np.nan)

    def advance(
        self, active: Integers, weights: Floats, errors: Floats, steps: Integers, goal: float
    ) -> Steps:
        result = kernels.network.levenberg_marquardt(
            *self.network.on(weights, self.rows),
            steps,
            goal,
            _LEAST_GRADIENT * self.rows.total / 2,
            errors,
            self.damping[active],
            self.decay[active],
        )
        self.damping[active], self.effective[active] = result[4:]
        return Steps(*result[:4])


class BayesianRegularization(Marquardt):
    """Levenberg-Marquardt with weight decay re-estimated at each step (Foresee and Hagan, 1997)."""

    stride, first_damping, first_decay = 1, 5e-3, 0.03
    # Until the network has found the signal, a re-estimate takes it all for noise, and the decay
    # then flattens the network for good.
    plain_steps = 10

    def __init__(self, network: Network, rows: Rows, count: int) -> None:
        super().__init__(network, rows, count)
        self.steps, self.quiet_steps = np.zeros((2, count), dtype=np.int64)

    def advance(
        self, active: Integers, weights: Floats, errors: Floats, steps: Integers, goal: float
    ) -> Steps:
        taken = super().advance(active, weights, errors, steps, goal)
        reached, before = taken.errors[:, 0], self.decay[active]
        effective = np.maximum(self.effective[active], 1e-3)
        size = np.maximum((taken.path[:, 0] ** 2).sum(axis=1), 1e-30)
        decay = effective / size * reached / np.maximum(self.rows.y.size - effective, 1.0)
        self.steps[active] += 1
        waits = self.steps[active] < self.plain_steps
        self.decay[active] = np.where(waits | np.isnan(decay), before, np.clip(decay, 1e-9, 1e9))
        # The objective moves with the decay, so steps are accepted long after they stop mattering.
        quiet = ~waits & (np.abs(reached - errors) < 1e-4 * errors)
        self.quiet_steps[active] = (self.quiet_steps[active] + 1) * quiet
        taken.status[(self.quiet_steps[active] >= 6) & (taken.status == RUNNING)] = CONVERGED
        return taken
