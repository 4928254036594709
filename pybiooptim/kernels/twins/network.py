"""Numba twins of the network kernels.

`layout` is (hidden activation, output activation, inputs, each layer's units...). `weights` has
one network per row: layer after layer, unit after unit, a unit's input weights and then its bias.
A Gaussian unit has a row of `centers` and one weight, its width; otherwise `centers` is (0, 0).
`weight` holds the rows' weights, or is empty. An error is a weighted sum of squares.

The two trainers take up to `steps[n]` accepted steps with network n, and stop early at an error of
`goal`, or when half the gradient is no longer than `least_gradient`. They return the weights after
each step (the last repeated to fill), the errors (NaN where no step was taken), the passes over
the data that each step took, a status, and then their own state.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import layers, marquardt, require_shape, row_blocks

RUNNING, GOAL, GRADIENT, STALLED, DIVERGED = range(5)
Block = tuple[Floats, Floats, Floats]


def _check(layout: Integers, centers: Floats, weights: Floats, x: Floats) -> None:
    require_shape(layout, "layout", None)
    hidden, output, *sizes = list(map(int, layout)) + [0] * (4 - len(layout))
    radial = hidden == layers.GAUSSIAN
    if not (0 <= hidden <= 4 and 0 <= output < 4 and min(sizes) > 0) or (
        radial and len(sizes) != 3
    ):
        raise ValueError("layout does not describe a network")
    require_shape(centers, "centers", *((sizes[1], sizes[0]) if radial else (0, 0)))
    count = sum((a + 1) * b for a, b in pairwise(sizes))
    require_shape(weights, "weights", None, count - radial * centers.size)
    require_shape(x, "x", None, sizes[0])


class _Problem:
    """The arguments that every kernel but `predict` starts with."""

    def __init__(
        self,
        layout: Integers,
        centers: Floats,
        weights: Floats,
        x: Floats,
        y: Floats,
        weight: Floats,
    ) -> None:
        _check(layout, centers, weights, x)
        require_shape(y, "y", len(x), layout[-1])
        require_shape(weight, "weight", len(x) if weight.size else 0)
        if not len(x):
            raise ValueError("x has no rows")
        self.layout, self.centers, self.x, self.y, self.weight = layout, centers, x, y, weight
        self.size = weights.shape[1]
        self.whole = [self._block(slice(None))] if y.size < max(self.size, 1024) else None

    def _block(self, rows: slice) -> Block:
        y = self.y[rows]
        weight = self.weight[rows] if self.weight.size else np.ones(len(y))
        return layers.first_lines(self.centers, self.x[rows]), y, weight

    def blocks(self) -> Iterable[Block]:
        return self.whole or map(self._block, row_blocks(len(self.x), 256))

    def errors(self, population: Floats) -> Floats:
        out = np.zeros(len(population))
        for block in self.blocks():
            for some in row_blocks(len(population), self.size):
                layers.add_errors(self.layout, population[some], *block, out[some])
        return out

    def downhill(self, weights: Floats) -> tuple[float, Floats]:
        out = np.zeros(self.size)
        return sum(layers.add_downhill(self.layout, weights, *b, out) for b in self.blocks()), out

    def error(self, weights: Floats) -> float:
        total = 0.0
        for block in self.blocks():
            total += layers.error(self.layout, weights, *block)
        return total

    def linearize(self, weights: Floats) -> tuple[Floats, Floats, Callable[..., None]]:
        """The smaller of JᵀJ and JJᵀ, then Jᵀe, and the function that solves for a step."""
        if self.whole and self.y.size < self.size:
            stack = layers.linearize(self.layout, weights, *self.whole[0])
            matrix, downhill = np.empty((self.y.size, self.y.size)), np.empty(self.size)
            marquardt.products(stack, matrix, downhill)
            return matrix, downhill, partial(marquardt.by_rows, matrix, stack)
        products = np.zeros((self.size + 1, self.size + 1))
        for block in self.blocks():
            stack = layers.linearize(self.layout, weights, *block)
            products += stack @ stack.T
        matrix, downhill = products[:-1, :-1].copy(), products[-1, :-1]
        return matrix, downhill, partial(marquardt.by_weights, matrix, downhill)


def predict(
    layout: Integers, centers: Floats, weights: Floats, x: Floats,
    x_offset: Floats, x_gain: Floats, y_offset: Floats, y_scale: Floats,
) -> Floats:  # fmt: skip
    """The networks' mean output at (x - x_offset) * x_gain, times y_scale, plus y_offset.

    A row of `x` that is not finite gives NaN.
    """
    _check(layout, centers, weights, x)
    require_shape(x_offset, "x_offset", layout[2])
    require_shape(x_gain, "x_gain", layout[2])
    require_shape(y_offset, "y_offset", layout[-1])
    require_shape(y_scale, "y_scale", layout[-1])
    if not len(weights):
        raise ValueError("weights holds no network")
    out = np.zeros((len(x), layout[-1]))
    weights = np.ascontiguousarray(weights)
    for rows in row_blocks(len(x), 128):
        layers.add_outputs(layout, centers, weights, x[rows], x_offset, x_gain, out[rows])
    out *= y_scale / len(weights)
    out += y_offset
    return out


def errors(
    layout: Integers, centers: Floats, weights: Floats, x: Floats, y: Floats, weight: Floats
) -> Floats:
    """Each network's error."""
    return _Problem(layout, centers, weights, x, y, weight).errors(np.ascontiguousarray(weights))


def gradients(
    layout: Integers, centers: Floats, weights: Floats, x: Floats, y: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """Each network's error, and its gradient."""
    problem = _Problem(layout, centers, weights, x, y, weight)
    found = [problem.downhill(own.copy()) for own in weights]
    slopes = np.reshape([-2 * downhill for _, downhill in found], weights.shape)
    return np.array([error for error, _ in found]), slopes


# A trainer yields (weights, error, passes, status) for each step, with NaN for a step not taken.
Steps = Iterator[tuple[Floats, float, int, int]]


def _record(
    trainers: list[Steps], weights: Floats, steps: Integers, goal: float
) -> tuple[Floats, Floats, Floats, Integers]:
    require_shape(steps, "steps", len(weights))
    path = np.repeat(weights[:, None], steps.max(initial=0), axis=1)
    reached, passes = np.full(path.shape[:2], np.nan), np.zeros(path.shape[:2])
    status = np.zeros(len(weights), dtype=np.int64)
    with np.errstate(all="ignore"):
        for n, (trainer, count) in enumerate(zip(trainers, steps.tolist(), strict=True)):
            for step in range(count):
                path[n, step], error, passes[n, step], ending = next(trainer)
                reached[n, step] = error
                if ending or error <= goal or step + 1 == count:
                    path[n, step:], status[n] = path[n, step], GOAL if error <= goal else ending
                    break
    return path, reached, passes, status


def descend(
    layout: Integers, centers: Floats, weights: Floats, x: Floats, y: Floats, weight: Floats,
    steps: Integers, goal: float, least_gradient: float,
    velocity: Floats, rate: Floats, momentum: float, adaptive: bool,
) -> tuple[Floats, Floats, Floats, Integers, Floats, Floats]:  # fmt: skip
    """Gradient descent on half the error, with MATLAB's traingdx rule if `adaptive`.

    Its state is the velocity and the rate.
    """
    problem = _Problem(layout, centers, weights, x, y, weight)
    require_shape(velocity, "velocity", *weights.shape)
    require_shape(rate, "rate", len(weights))
    velocity, rate = velocity.copy(), rate.copy()

    def train(n: int, current: Floats) -> Steps:
        (error, downhill), passes = problem.downhill(current), 0
        while not np.sqrt(downhill @ downhill) <= least_gradient:
            velocity[n] = momentum * velocity[n] + (1 - momentum) * rate[n] * downhill
            trial, passes = current + velocity[n], passes + 1
            reached, slope = problem.downhill(trial)
            if adaptive and not reached <= 1.04 * error:
                velocity[n], rate[n] = 0.0, rate[n] * 0.7
                if not 1e-30 < rate[n] < np.inf:
                    yield current, np.nan, passes, STALLED
            elif not np.isfinite(reached):
                yield current, np.nan, passes, DIVERGED
            else:
                rate[n] = min(rate[n] * 1.05, 1e30) if adaptive and reached < error else rate[n]
                yield trial, reached, passes, RUNNING
                current, error, downhill, passes = trial, reached, slope, 0
        yield current, np.nan, passes, GRADIENT

    trainers = [train(n, start.copy()) for n, start in enumerate(weights)]
    return *_record(trainers, weights, steps, goal), velocity, rate


def _step(
    problem: _Problem, current: Floats, error: float, least_gradient: float,
    decay: float, damping: Floats, effective: Floats,
) -> tuple[Floats, float, int, int]:  # fmt: skip
    """One network's next step. `damping` and `effective` are views of its one value."""
    matrix, downhill, solve = problem.linearize(current)
    if decay > 0:
        downhill = downhill - decay * current
        factor, failed = lapack.dpotrf(matrix + decay * np.eye(len(matrix)))
        if not failed:
            effective[0] = len(matrix) - decay * np.sum(lapack.dtrtri(factor)[0] ** 2)
    if downhill.dot(downhill) ** 0.5 <= least_gradient:
        return current, np.nan, 1, GRADIENT
    tried, passes, trial = max(damping.item(), 1e-20), 1, np.empty(len(current))
    objective = error + (decay and decay * current.dot(current))
    while tried <= 1e10:
        solve(current, decay, tried, trial)
        if not math.isnan(trial[0]):
            reached, passes = problem.error(trial), passes + 1
            if reached + (decay and decay * trial.dot(trial)) < objective:
                damping[0] = tried / 10
                return trial, reached, passes, RUNNING
        tried *= 10
    damping[0] = tried
    return current, np.nan, passes, STALLED


def levenberg_marquardt(
    layout: Integers, centers: Floats, weights: Floats, x: Floats, y: Floats, weight: Floats,
    steps: Integers, goal: float, least_gradient: float,
    errors: Floats, damping: Floats, decay: Floats,
) -> tuple[Floats, Floats, Floats, Integers, Floats, Floats]:  # fmt: skip
    """MATLAB's trainlm on error + decay * ‖weights‖², from weights whose `errors` are given.

    Its state is the damping and, where there is decay, the effective number of parameters at the
    start of the last step.
    """
    problem = _Problem(layout, centers, weights, x, y, weight)
    if len(centers):
        raise ValueError("Levenberg-Marquardt does not train Gaussian units")
    for name, array in (("errors", errors), ("damping", damping), ("decay", decay)):
        require_shape(array, name, len(weights))
    damping, effective = damping.copy(), np.full(len(weights), np.nan)

    def train(n: int, current: Floats) -> Steps:
        error, state = float(errors[n]), (float(decay[n]), damping[n : n + 1], effective[n : n + 1])
        while True:
            current, error, passes, status = _step(problem, current, error, least_gradient, *state)
            yield current, error, passes, status

    trainers = [train(n, start.copy()) for n, start in enumerate(weights)]
    return *_record(trainers, weights, steps, goal), damping, effective
