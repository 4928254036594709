"""The network kernels against plain NumPy, on both back ends and every instruction set."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ACTIVATIONS = [lambda z: z, np.tanh, lambda z: 1 / (1 + np.exp(-z)), lambda z: z * (z.real > 0)]
DENSE = [
    ([1, 0, 1, 1, 1], 1),
    ([1, 0, 7, 6, 1], 47),
    ([1, 2, 3, 5, 1], 401),
    ([2, 0, 5, 9, 4, 3], 13),
    ([3, 0, 2, 5, 3, 2], 130),
    ([0, 1, 9, 2], 25),
    ([1, 0, 17, 13, 1], 150),
    ([1, 0, 8, 14, 1], 700),
]
RADIAL = [([4, 0, 1, 1, 1], 1), ([4, 0, 5, 7, 2], 251)]


class Case:
    def __init__(self, layout, rows, networks=3):
        rng = np.random.default_rng(rows)
        self.layout, sizes = np.array(layout), layout[2:]
        self.centers = rng.normal(size=(sizes[1], sizes[0]) if layout[0] == 4 else (0, 0))
        count = sum((a + 1) * b for a, b in pairwise(sizes)) - self.centers.size
        self.weights = rng.normal(scale=0.5, size=(networks, count))
        self.weights[:, : len(self.centers)] += 2
        self.x, self.y = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
        self.weight = rng.uniform(0.5, 2, rows) if rows % 2 else np.empty(0)
        self.root = np.sqrt(self.weight)[:, None] if rows % 2 else 1.0
        self.arguments = self.layout, self.centers, self.weights, self.x, self.y, self.weight

    def forward(self, weights, x):
        hidden, output, *sizes = self.layout
        if hidden == 4:
            widths, weights = np.split(weights, [sizes[1]])
            x = np.exp(-((x[:, None] - self.centers) ** 2).sum(axis=2) / (2 * widths**2))
            sizes = sizes[1:]
        for inputs, units in pairwise(sizes):
            layer, weights = np.split(weights, [(inputs + 1) * units])
            layer = layer.reshape(units, -1)
            x = ACTIVATIONS[hidden if len(weights) else output](x @ layer[:, :-1].T + layer[:, -1])
        return x

    def residuals(self, weights):
        return ((self.y - self.forward(weights, self.x)) * self.root).ravel()

    def error(self, weights):
        return np.sum(self.residuals(weights) ** 2)

    def jacobian(self, weights):
        """Finite differences along the imaginary axis, which lose no digits."""
        moves = 1e-20j * np.eye(len(weights))
        return np.array([-self.residuals(weights + move).imag * 1e20 for move in moves]).T


@pytest.mark.parametrize(("layout", "rows"), DENSE + RADIAL)
def test_prediction_errors_and_gradients(implementation, layout, rows):
    case, network = Case(layout, rows), implementation.network
    offset, gain = np.linspace(-1, 1, layout[2]), np.linspace(0.5, 2, layout[2])
    shift, scale = np.full(layout[-1], 3.0), np.full(layout[-1], 2.0)
    mean = np.mean([case.forward(w, (case.x - offset) * gain) for w in case.weights], axis=0)
    got = network.predict(*case.arguments[:4], offset, gain, shift, scale)
    assert_allclose(got, mean * 2 + 3, atol=1e-13)
    assert_allclose(
        network.errors(*case.arguments), list(map(case.error, case.weights)), rtol=1e-13
    )
    expected = [-2 * case.residuals(w) @ case.jacobian(w) for w in case.weights]
    errors, gradients = network.gradients(*case.arguments)
    assert_allclose(errors, list(map(case.error, case.weights)), rtol=1e-13)
    assert_allclose(gradients, expected, atol=1e-10)


def test_tanh_is_accurate_near_zero_and_far_from_it_and_keeps_nan(implementation):
    x = np.concatenate([np.logspace(-300, 300, 601), np.linspace(0, 25, 20001), [np.nan]])
    x = np.concatenate([x, -x])[:, None]
    zero, one, unit = np.zeros(1), np.ones(1), np.array([[1.0, 0.0]])
    got = implementation.network.predict(
        np.array([0, 1, 1, 1]), np.empty((0, 0)), unit, x, zero, one, zero, one
    )
    assert_allclose(got, np.tanh(x), rtol=3e-15)


@pytest.mark.parametrize(("layout", "rows"), DENSE)
def test_a_marquardt_step_is_the_direct_solve(implementation, layout, rows):
    case = Case(layout, rows)
    errors, decay = np.array(list(map(case.error, case.weights))), np.array([0.0, 0.0, 0.3])
    start = np.array([1e-3, 10.0, 1.0])
    path, reached, passes, status, damping, effective = implementation.network.levenberg_marquardt(
        *case.arguments, np.ones(3, dtype=np.int64), 0.0, 0.0, errors, start, decay
    )
    assert_array_equal(status, 0)
    for n, w in enumerate(case.weights):
        jacobian, identity = case.jacobian(w), np.eye(len(w))
        normal, downhill = jacobian.T @ jacobian, case.residuals(w) @ jacobian - decay[n] * w
        trials = [
            w + np.linalg.solve(normal + (start[n] * 10.0**k + decay[n]) * identity, downhill)
            for k in range(8)
        ]
        objective = [case.error(t) + decay[n] * t @ t for t in [w, *trials]]
        first = np.argmax(np.array(objective[1:]) < objective[0])
        assert_allclose(path[n, 0], trials[first], atol=1e-8)
        assert reached[n, 0] == pytest.approx(case.error(trials[first]))
        assert passes[n, 0] == first + 2
        assert damping[n] == pytest.approx(start[n] * 10.0 ** (first - 1))
    spectrum = np.linalg.eigvalsh(normal)
    assert effective[2] == pytest.approx(np.sum(spectrum / (spectrum + 0.3)))


def traingdx(case, weights, rate, momentum, adaptive, steps):
    velocity = 0.0
    while steps:
        downhill = case.residuals(weights) @ case.jacobian(weights)
        velocity = momentum * velocity + (1 - momentum) * rate * downhill
        ratio = case.error(weights + velocity) / case.error(weights)
        if adaptive and ratio > 1.04:
            velocity, rate = 0.0, rate * 0.7
        else:
            weights, steps = weights + velocity, steps - 1
            rate *= 1.05 if adaptive and ratio < 1 else 1
    return weights, rate


@pytest.mark.parametrize(("layout", "rows"), [DENSE[1], RADIAL[1]])
@pytest.mark.parametrize(("rate", "adaptive"), [(1e-3, False), (3.0, True)])
def test_descent_follows_its_rule(implementation, layout, rows, rate, adaptive):
    case, steps = Case(layout, rows, networks=2), np.array([3, 8])
    path, reached, passes, _, _, rates = implementation.network.descend(
        *case.arguments, steps, 0.0, 0.0, 0 * case.weights, np.full(2, rate), 0.9, adaptive
    )
    assert_array_equal(np.isfinite(reached).sum(axis=1), steps)
    assert (passes.sum() > steps.sum()) == adaptive
    for n in range(2):
        weights, last_rate = traingdx(case, case.weights[n], rate, 0.9, adaptive, steps[n])
        assert_allclose(path[n, -1], weights, atol=1e-10)
        assert rates[n] == pytest.approx(last_rate)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("activation", [1, 3])
def test_a_row_that_is_not_finite_is_predicted_as_nan(implementation, activation, bad):
    x, weights = np.ones((300, 3)), np.ones((2, 26))
    x[[0, 131, 299], [0, 1, 2]] = bad
    scaling = np.zeros(3), np.array([1.0, 0, 1]), np.zeros(2), np.array([1.0, 0])
    layout = np.array([activation, 0, 3, 4, 2])
    got = implementation.network.predict(layout, np.empty((0, 0)), weights, x, *scaling)
    assert np.isnan(got).sum() == np.isnan(got[[0, 131, 299]]).sum() == 6
