"""Numba twins of the kernel-machine kernels.

Every function starts with the same three arguments. `support` is (features, points). `terms` has
a row (kind, number of features, degree) for each term of the kernel's sum, and the terms take
consecutive features. `amplitudes` multiplies them.
"""

import numpy as np
from scipy.linalg import lapack

from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import jit, nearest_power_of_two, require_shape, row_blocks

RBF, MATERN, EXPONENTIAL, LINEAR, POLY = range(5)


@jit
def _decay(s: Floats) -> Floats:
    """exp(-s) as 2^-k times a Padé approximant. Unlike libm's exp, it vectorises."""
    out = np.empty(len(s))
    for j in range(len(s)):
        k, power = nearest_power_of_two(-s[j] * 1.4426950408889634)
        r = (-s[j] - k * 6.93147180369123816490e-01) - k * 1.90821492927058770002e-10
        even = ((r * r + 840) * (r * r) + 75600) * (r * r) + 665280
        odd = ((42 * (r * r) + 10080) * (r * r) + 332640) * r
        value = (even + odd) / (even - odd) * power
        out[j] = 0.0 if s[j] >= 200 else value
    return out


@jit
def _profile(kind: int, degree: int, s: Floats) -> tuple[Floats, Floats]:
    """A term's values and slopes at the squared distances or dot products `s`."""
    if kind == POLY:
        return (1 + s) ** degree, degree * (1 + s) ** (degree - 1)
    if kind == LINEAR:
        return s, np.ones_like(s)
    r = s if kind == RBF else np.sqrt(3 * s if kind == MATERN else s)
    decay = _decay(r)
    if kind == MATERN:
        return (1 + r) * decay, -1.5 * decay
    return decay, -decay if kind == RBF else -0.5 * decay / np.maximum(r, 1e-100)


@jit
def _shares(kind: int, line: Floats, value: float, out: Floats) -> None:
    """Add one feature's share of the squared distances or dot products to `out`."""
    for j in range(len(line)):
        out[j] += (line[j] - value) ** 2 if kind <= EXPONENTIAL else line[j] * value


@jit
def _fill(
    support: Floats, terms: Integers, amplitudes: Floats, points: Floats, out: Floats
) -> None:
    s = np.empty(support.shape[1])
    for i in range(points.shape[1]):
        row, first = out[i], 0
        row[:] = 0.0
        for t in range(len(terms)):
            kind, width, degree = terms[t]
            s[:] = 0.0
            for f in range(first, first + width):
                _shares(kind, support[f], points[f, i], s)
            values, amplitude = _profile(kind, degree, s)[0], amplitudes[t]
            for j in range(len(s)):
                row[j] += amplitude * values[j]
            first += width


@jit
def _add_gradient(
    support: Floats, terms: Integers, amplitudes: Floats, start: int, weights: Floats, out: Floats
) -> None:
    features, count = support.shape
    for i in range(len(weights)):
        first = 0
        for t in range(len(terms)):
            kind, width, degree = terms[t]
            shares = np.zeros((width, count))
            for f in range(width):
                _shares(kind, support[first + f], support[first + f, start + i], shares[f])
            values, slopes = _profile(kind, degree, shares.sum(axis=0))
            out[features + t] += amplitudes[t] * np.sum(weights[i] * values)
            out[first : first + width] += 2 * amplitudes[t] * (shares @ (weights[i] * slopes))
            first += width


def check(support: Floats, terms: Integers, amplitudes: Floats) -> tuple[int, int]:
    """The numbers of features and of support points."""
    require_shape(support, "support", None, None)
    require_shape(terms, "terms", None, 3)
    require_shape(amplitudes, "amplitudes", len(terms))
    within = (terms >= [0, 0, 1]) & (terms <= [POLY, len(support), 64])
    if not within.all() or terms[:, 1].sum() != len(support):
        raise ValueError("terms does not describe a kernel on these features")
    return support.shape[0], support.shape[1]


def matrix(support: Floats, terms: Integers, amplitudes: Floats, points: Floats) -> Floats:
    """The kernel between `points` (features, rows) and the support: (rows, support points)."""
    features, count = check(support, terms, amplitudes)
    require_shape(points, "points", features, None)
    out = np.empty((points.shape[1], count))
    for rows in row_blocks(*out.shape):
        _fill(support, terms, amplitudes, np.ascontiguousarray(points[:, rows]), out[rows])
    return out


def predict(
    support: Floats,
    terms: Integers,
    amplitudes: Floats,
    x: Floats,
    columns: Integers,
    offset: Floats,
    gain: Floats,
    coefficients: Floats,
    intercepts: Floats,
) -> Floats:
    """kernel((x[:, columns] - offset) * gain, support) @ coefficients.T + intercepts.

    A row of `x` that is not finite gives NaN.
    """
    features, count = check(support, terms, amplitudes)
    require_shape(x, "x", None, None)
    for name, array in (("columns", columns), ("offset", offset), ("gain", gain)):
        require_shape(array, name, features)
    require_shape(coefficients, "coefficients", None, count)
    require_shape(intercepts, "intercepts", len(coefficients))
    if ((columns < 0) | (columns >= x.shape[1])).any():
        raise ValueError("columns lies outside x")
    out = np.empty((len(x), len(intercepts)))
    room = np.empty((min(len(x), next(row_blocks(1, count)).stop), count))
    for rows in row_blocks(len(x), count):
        finite = np.isfinite(x[rows]).all(axis=1, keepdims=True)
        points = (np.where(finite, x[rows][:, columns], 0.0) - offset) * gain
        _fill(support, terms, amplitudes, np.ascontiguousarray(points.T), room[: len(points)])
        out[rows] = np.where(finite, room[: len(points)] @ coefficients.T + intercepts, np.nan)
    return out


def solve(
    support: Floats,
    terms: Integers,
    amplitudes: Floats,
    noise: Floats,
    right_sides: Floats,
    invert: bool,
) -> tuple[Floats, float, Floats]:
    """Solve (K + diag(noise)) s = r for each row r of `right_sides`, by Cholesky.

    Returns the solutions, the log-determinant and, if `invert`, the inverse. If the matrix is not
    positive definite the log-determinant is NaN and the rest means nothing.
    """
    _, count = check(support, terms, amplitudes)
    require_shape(noise, "noise", count)
    require_shape(right_sides, "right_sides", None, count)
    system = matrix(support, terms, amplitudes, support)
    system.flat[:: count + 1] += noise
    factor, failed = lapack.dpotrf(system.T, overwrite_a=True)
    if failed or not count or not np.isfinite(factor.diagonal()).all():
        return right_sides, np.nan, np.empty((0, 0))
    solutions = lapack.dpotrs(factor, right_sides.T)[0].T
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    if not invert:
        return solutions, log_determinant, np.empty((0, 0))
    upper = lapack.dpotri(factor, overwrite_c=True)[0]
    return solutions, log_determinant, np.ascontiguousarray(upper + np.triu(upper, 1).T)


def gradient(
    support: Floats, terms: Integers, amplitudes: Floats, inverse: Floats, vectors: Floats
) -> Floats:
    """Differentiate sum((vectors.T @ vectors - inverse) * K), with `inverse` symmetric.

    First by the logarithm of a factor on each feature, then by that of each amplitude.
    """
    features, count = check(support, terms, amplitudes)
    require_shape(inverse, "inverse", count, count)
    require_shape(vectors, "vectors", None, count)
    out = np.zeros(features + len(terms))
    for rows in row_blocks(count, count):
        weights = vectors[:, rows].T @ vectors - inverse[rows]
        _add_gradient(support, terms, amplitudes, rows.start, weights, out)
    return out
