"""The compiled solve under the Levenberg-Marquardt twin."""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit

# Up to this size the loops below take half as long as a call of LAPACK.
_SMALL = 96


@jit
def _eliminate(upper: Floats) -> None:
    """Cholesky's U in place. Whole vectors of 16 are worked on, and four earlier rows at a time."""
    for i in range(len(upper)):
        start = i // 16 * 16
        row, above = upper[i, start:], upper[:i, i]
        for k in range(0, i - 3, 4):
            a, b, c, d = (
                upper[k, start:],
                upper[k + 1, start:],
                upper[k + 2, start:],
                upper[k + 3, start:],
            )
            p, q, r, s = above[k], above[k + 1], above[k + 2], above[k + 3]
            for j in range(len(row)):
                row[j] = row[j] - p * a[j] - q * b[j] - r * c[j] - s * d[j]
        for k in range(i - i % 4, i):
            a, p = upper[k, start:], above[k]
            for j in range(len(row)):
                row[j] -= p * a[j]
        scale = 1 / np.sqrt(upper[i, i]) if upper[i, i] > 0 else np.nan
        for j in range(len(row)):
            row[j] *= scale


@jit
def _solve(matrix: Floats, shift: float, side: Floats) -> Floats:
    """By Cholesky. NaN if the shifted matrix is not positive definite."""
    # As a further column of the matrix, the right side is solved forwards on the way.
    size = len(side)
    upper = np.zeros((size, size // 16 * 16 + 16))
    for i in range(size):
        to, given = upper[i], matrix[i]
        for j in range(size):
            to[j] = given[j]
        upper[i, i] += shift
        upper[i, size] = side[i]
    if size <= _SMALL:
        _eliminate(upper)
    else:
        try:
            upper[:, :size] = np.linalg.cholesky(upper[:, :size]).T
        except Exception:
            return side * np.nan
        for i in range(size):
            upper[i, size] /= upper[i, i]
            upper[i + 1 :, size] -= upper[i, i + 1 : size] * upper[i, size]
    out = upper[:, size].copy()
    for i in range(size - 1, -1, -1):
        value, column = out[i] / upper[i, i], upper[:i, i]
        out[i] = value
        for j in range(len(column)):
            out[j] -= column[j] * value
    return out


@jit
def products(stack: Floats, matrix: Floats, downhill: Floats) -> None:
    """Write JJᵀ and Jᵀe, from Jᵀ stacked on e."""
    # At these sizes the symmetric product takes twice as long as this general one.
    np.dot(stack[:-1].T, stack[:-1], matrix)
    np.dot(stack[:-1], stack[-1], downhill)


@jit
def by_weights(
    matrix: Floats, downhill: Floats, weights: Floats, decay: float, damping: float, out: Floats
) -> None:
    """Write the weights after a step, from JᵀJ and Jᵀe."""
    np.add(weights, _solve(matrix, decay + damping, downhill - decay * weights), out)


@jit
def by_rows(
    matrix: Floats, stack: Floats, weights: Floats, decay: float, damping: float, out: Floats
) -> None:
    """The same from JJᵀ, and from Jᵀ stacked on e."""
    shrink = decay / (decay + damping)
    side = stack[-1] + shrink * (weights @ stack[:-1]) if decay else stack[-1]
    np.dot(stack[:-1], _solve(matrix, decay + damping, side), out)
    for i in range(len(out)):
        out[i] += weights[i] - shrink * weights[i]
