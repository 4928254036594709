"""Numba twins of the kernels of a Gaussian process whose factor grows a row at a time.

`support`, `terms` and `amplitudes` are as in `gram`, and `bias` is added to every covariance.
`factor` holds the Cholesky factor L in its top left corner, and zeros above the diagonal.
`whitened` is L⁻¹y. `points` is (features, rows).
"""

import numpy as np
from scipy.linalg import lapack

from pybiooptim._blas import quiet_blas
from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import gram, jit, require_shape

_BLOCK, _ROWS_AT_ONCE = 64, 1024


def _check_factor(factor: Floats, rows: int) -> None:
    require_shape(factor, "factor", None, None)
    if min(factor.shape) < rows:
        raise ValueError("factor is too small")


def _check_within(values: Integers | int, most: int, message: str) -> None:
    if np.any((values < 0) | (values > most)):
        raise ValueError(message)


def _solved(factor: Floats, sides: Floats, transposed: bool = False) -> Floats:
    """Solves each line of `sides` with as much of the factor, which LAPACK reads without a copy."""
    if not sides.size:
        return sides
    return lapack.dtrtrs(factor[: sides.shape[1]].T, sides.T, trans=not transposed)[0].T


@quiet_blas()
def extend(
    support: Floats, terms: Integers, amplitudes: Floats, bias: float,
    noise: Floats, factor: Floats, done: int,
) -> bool:  # fmt: skip
    """Add the rows from `done` on to the factor of K + diag(noise), in place.

    Its bits do not depend on how many rows came at a time. False if there is no factor.
    """
    _, size = gram.check(support, terms, amplitudes)
    _check_factor(factor, size)
    require_shape(noise, "noise", size)
    _check_within(done, size, "done lies outside the support")
    for start in range(done - done % _BLOCK, size, _BLOCK):
        block = slice(start, min(start + _BLOCK, size))
        earlier = np.ascontiguousarray(support[:, : block.stop])
        kernel = gram.matrix(earlier, terms, amplitudes, support[:, block]) + bias
        side = _solved(factor, kernel[:, :start])
        corner = kernel[:, start:] - side @ side.T + np.diag(noise[block])
        corner, failed = lapack.dpotrf(corner, lower=True)
        if failed or not np.isfinite(corner).all():
            return False
        factor[block, :start], factor[block, block] = side, corner
    return True


@jit
def _substitute(factor: Floats, y: Floats, limits: Floats, out: Floats, start: int) -> int:
    for row in range(start, len(y)):
        out[row] = (y[row] - np.dot(factor[row, :row], out[:row])) / factor[row, row]
        if abs(out[row]) > limits[row]:
            return row
    return len(y)


def substitute(factor: Floats, y: Floats, limits: Floats, out: Floats, start: int) -> int:
    """Fill `out` with L⁻¹y from `start` on, up to the first entry that is larger than its limit.

    Returns that entry's place, or the length of `y`.
    """
    require_shape(y, "y", None)
    require_shape(limits, "limits", len(y))
    require_shape(out, "out", len(y))
    _check_within(start, len(y), "start lies outside y")
    _check_factor(factor, len(y))
    return _substitute(np.ascontiguousarray(factor), y, limits, out, start)


def infer(
    support: Floats, terms: Integers, amplitudes: Floats, bias: float,
    factor: Floats, whitened: Floats, points: Floats, known: Integers,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The mean at each point from the first `known` values, and the variance that they explain."""
    features, size = gram.check(support, terms, amplitudes)
    require_shape(whitened, "whitened", size)
    require_shape(points, "points", features, None)
    require_shape(known, "known", points.shape[1])
    _check_within(known, size, "known lies outside the support")
    _check_factor(factor, size)
    mean, explained = np.zeros((2, len(known)))
    for start in range(0, len(known), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        kernel = gram.matrix(support, terms, amplitudes, points[:, block])
        weights = _solved(factor, kernel[:, : (used := known[block].max())] + bias)
        weights *= np.arange(used) < known[block, None]
        mean[block] = weights @ whitened[:used]
        explained[block] = np.einsum("ij,ij->i", weights, weights)
    return mean, explained


def coefficients(factor: Floats, whitened: Floats, counts: Integers) -> Floats:
    """(counts, values): the weights of the values' kernels when only that many are known."""
    require_shape(whitened, "whitened", None)
    require_shape(counts, "counts", None)
    _check_within(counts, len(whitened), "counts lies outside whitened")
    _check_factor(factor, len(whitened))
    return _solved(factor, whitened * (np.arange(len(whitened)) < counts[:, None]), True)


def means(
    support: Floats, terms: Integers, amplitudes: Floats, bias: float,
    coefficients: Floats, points: Floats, line: Integers,
) -> Floats:  # fmt: skip
    """The mean at each point, under its own `line` of the coefficients."""
    features, size = gram.check(support, terms, amplitudes)
    require_shape(coefficients, "coefficients", None, size)
    require_shape(points, "points", features, None)
    require_shape(line, "line", points.shape[1])
    _check_within(line, len(coefficients) - 1, "line lies outside coefficients")
    out = np.empty(len(line))
    for start in range(0, len(line), _BLOCK):
        block = slice(start, start + _BLOCK)
        kernel = gram.matrix(support, terms, amplitudes, points[:, block]) + bias
        out[block] = np.einsum("ij,ij->i", kernel, coefficients[line[block]])
    return out
