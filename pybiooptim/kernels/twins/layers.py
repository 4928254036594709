"""The compiled loops under the network twins. Each takes one block of rows.

Values are held as (lines, rows), so that the inner loops run along the rows and vectorise. What
Python calls returns one array at most: Numba turns a Ctrl-C among several into a SystemError.
"""

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import jit, nearest_power_of_two

IDENTITY, TANH, LOGISTIC, RELU, GAUSSIAN = range(5)


@jit
def _tanh(z: float) -> float:
    """From e^2z as 2^k times a Padé approximant. Unlike libm's tanh, it vectorises."""
    z = 20.0 if z > 20 else -20.0 if z < -20 else z
    k, power = nearest_power_of_two(z * 2.8853900817779268)
    r = z - k * 0.34657359027997264
    odd, even = r * (945 + (r * r) * (105 + r * r)), 945 + (r * r) * (420 + 15 * (r * r))
    shared = (power / 2 - 0.5) * (even + odd)
    return (shared + odd) / (shared + even)


@jit
def _activate(activation: int, z: Floats) -> None:
    if activation == TANH:
        for i in range(len(z)):
            z[i] = _tanh(z[i])
    elif activation == LOGISTIC:
        for i in range(len(z)):
            z[i] = 0.5 + 0.5 * _tanh(0.5 * z[i])
    elif activation == RELU:
        z[:] = np.maximum(z, 0.0)


@jit
def _slope(activation: int, a: Floats) -> Floats:
    if activation == TANH:
        return 1 - a * a
    if activation == LOGISTIC:
        return a - a * a
    if activation == RELU:
        return (a > 0).astype(np.float64)
    return a if activation == GAUSSIAN else np.ones_like(a)


@jit
def first_lines(centers: Floats, x: Floats) -> Floats:
    """The inputs or, for Gaussian units, their squared distances to the centres; then ones."""
    lines = np.empty(((len(centers) or x.shape[1]) + 1, len(x)))
    lines[-1] = 1.0
    for line in range(len(lines) - 1):
        own = lines[line]
        for row in range(len(x)):
            own[row] = 0.0 if len(centers) else x[row, line]
        for i in range(centers.shape[1]):
            for row in range(len(x)):
                own[row] += (x[row, i] - centers[line, i]) ** 2
    return lines


@jit
def _forward(layout: Integers, weights: Floats, lines: Floats) -> list[Floats]:
    """The lines that feed each layer, and last the outputs; each followed by a line of ones."""
    values, first = [lines], 0
    for i in range(3, len(layout)):
        units, activation = layout[i], layout[0 if i + 1 < len(layout) else 1]
        out = np.empty((units + 1, lines.shape[1]))
        out[units] = 1.0
        if activation == GAUSSIAN:
            for unit in range(units):
                out[unit] = np.exp(lines[unit] * (-0.5 / weights[unit] ** 2))
            first = units
        else:
            size = units * len(values[-1])
            np.dot(weights[first : first + size].reshape(units, -1), values[-1], out[:units])
            _activate(activation, out[:units].reshape(-1))
            first += size
        values.append(out)
    return values


@jit
def _backward(layout: Integers, weights: Floats, values: list[Floats], top: Floats) -> list[Floats]:
    """From derivatives by the outputs to those by each layer's sums, first layer first."""
    deltas, last = [top * _slope(layout[1], values[-1][:-1])], len(weights)
    for i in range(len(values) - 2, 0, -1):
        size = len(deltas[0]) * len(values[i])
        pulled = weights[last - size : last].reshape(len(deltas[0]), -1).T @ deltas[0]
        deltas.insert(0, pulled[:-1] * _slope(layout[0], values[i][:-1]))
        last -= size
    return deltas


@jit
def add_outputs(
    layout: Integers,
    centers: Floats,
    population: Floats,
    x: Floats,
    offset: Floats,
    gain: Floats,
    out: Floats,
) -> None:
    """Add every network's outputs at (x - offset) * gain. A row that is not finite gets NaN."""
    scaled, flags = np.empty(x.shape), np.zeros(len(x))
    for row in range(len(x)):
        flag = 0.0
        for i in range(x.shape[1]):
            scaled[row, i] = (x[row, i] - offset[i]) * gain[i]
            flag += 0.0 * x[row, i]
        flags[row] = flag
    lines = first_lines(centers, scaled)
    for n in range(len(population)):
        outputs = _forward(layout, population[n], lines)[-1]
        for o in range(out.shape[1]):
            for row in range(len(x)):
                out[row, o] += outputs[o, row] + flags[row]


@jit
def error(layout: Integers, weights: Floats, lines: Floats, y: Floats, weight: Floats) -> float:
    outputs, total = _forward(layout, weights, lines)[-1], 0.0
    for o in range(y.shape[1]):
        for row in range(len(y)):
            total += weight[row] * (y[row, o] - outputs[o, row]) ** 2
    return total


@jit
def add_errors(
    layout: Integers, population: Floats, lines: Floats, y: Floats, weight: Floats, out: Floats
) -> None:
    for n in range(len(population)):
        out[n] += error(layout, population[n], lines, y, weight)


@jit
def add_downhill(
    layout: Integers, weights: Floats, lines: Floats, y: Floats, weight: Floats, out: Floats
) -> float:
    """Add minus half the gradient of the sum of squares to `out`, and return that sum."""
    values = _forward(layout, weights, lines)
    residuals = np.ascontiguousarray(y.T) - values[-1][:-1]
    first = 0
    for i, delta in enumerate(_backward(layout, weights, values, residuals * weight)):
        if i == 0 and layout[0] == GAUSSIAN:
            part = (delta * lines[:-1]).sum(axis=1) / weights[: len(delta)] ** 3
        else:
            part = (delta @ values[i].T).reshape(-1)
        out[first : first + len(part)] += part
        first += len(part)
    return (residuals**2 * weight).sum()


@jit
def linearize(
    layout: Integers, weights: Floats, lines: Floats, y: Floats, weight: Floats
) -> Floats:
    """The transposed Jacobian of the outputs, then a line of residuals; times the root weights."""
    values, root, (rows, outputs) = _forward(layout, weights, lines), np.sqrt(weight), y.shape
    jacobian = np.empty((len(weights) + 1, outputs, rows))
    for o in range(outputs):
        top, k = np.zeros((outputs, rows)), 0
        top[o] = root
        for i, delta in enumerate(_backward(layout, weights, values, top)):
            feeding = values[i]
            for unit in range(len(delta)):
                for line in range(len(feeding)):
                    for row in range(rows):
                        jacobian[k, o, row] = delta[unit, row] * feeding[line, row]
                    k += 1
    jacobian[-1] = (y.T - values[-1][:-1]) * root
    return jacobian.reshape(len(jacobian), -1)
