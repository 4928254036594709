"""Published test problems with constraints or integers, each with its best known value.

The "g" problems are those of the CEC 2006 competition. Each limit is met at 0 or below.
"""

import numpy as np
from scipy.optimize import NonlinearConstraint


def _problem(fun, bounds, best, limits=None, equalities=None, integrality=None):
    constraints = [NonlinearConstraint(limits, -np.inf, 0)] if limits else []
    constraints += [NonlinearConstraint(equalities, 0, 0)] if equalities else []
    options = {"constraints": constraints, "integrality": integrality}
    return {"fun": fun, "bounds": bounds, **options}, best


def _g01_limits(x):
    first, second, late = x[[0, 0, 1]], x[[1, 2, 2]], x[9:12]
    pairs = 2 * (first + second) + late[[0, 0, 1]] + late[[1, 2, 2]] - 10
    return [*pairs, *(late - 8 * x[:3]), *(late - 2 * x[3:9:2] - x[4:9:2])]


def _g09(x):
    a, b, c, d, e, f, g = x
    squares = (a - 10) ** 2 + 5 * (b - 12) ** 2 + 3 * (d - 11) ** 2 + 7 * f**2
    return squares + c**4 + 10 * e**6 + g**4 - 4 * f * g - 10 * f - 8 * g


def _g09_limits(x):
    a, b, c, d, e, f, g = x
    return [
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    ]


def _g10_limits(x):
    a, b, c, d, e, f, g, h = x
    return [
        0.0025 * (d + f) - 1,
        0.0025 * (e + g - d) - 1,
        0.01 * (h - e) - 1,
        833.33252 * d + 100 * a - a * f - 83333.333,
        1250 * (e - d) + b * d - b * g,
        1250000 + c * e - c * h - 2500 * e,
    ]


def _vessel(x):
    shell, head, radius, length = x * [0.0625, 0.0625, 1, 1]
    welds = shell**2 * (3.1661 * length + 19.84 * radius)
    return 0.6224 * shell * radius * length + 1.7781 * head * radius**2 + welds


def _vessel_limits(x):
    shell, head, radius, length = x * [0.0625, 0.0625, 1, 1]
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return [0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume]


PROBLEMS = {
    "g01": _problem(
        lambda x: 5 * (x[:4] - x[:4] ** 2).sum() - x[4:].sum(),
        [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)],
        -15,
        _g01_limits,
    ),
    "g06": _problem(
        lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3,
        [(13, 100), (0, 100)],
        -6961.813876,
        lambda x: [100 - ((x - 5) ** 2).sum(), ((x - [6, 5]) ** 2).sum() - 82.81],
    ),
    "g09": _problem(_g09, [(-10, 10)] * 7, 680.630057, _g09_limits),
    "g10": _problem(
        lambda x: x[:3].sum(),
        [(100, 10_000)] + [(1000, 10_000)] * 2 + [(10, 1000)] * 5,
        7049.248021,
        _g10_limits,
    ),
    "g13": _problem(
        lambda x: np.exp(x.prod()),
        [(-2.3, 2.3)] * 2 + [(-3.2, 3.2)] * 3,
        0.0539498,
        equalities=lambda x: [x @ x - 10, x[1] * x[2] - 5 * x[3] * x[4], (x[:2] ** 3).sum() + 1],
    ),
    "pressure vessel": _problem(
        _vessel,
        [(1, 99)] * 2 + [(10, 200)] * 2,
        6059.714335,
        _vessel_limits,
        integrality=[True, True, False, False],
    ),
}
