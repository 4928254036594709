"""The compiled solve under the Levenberg-Marquardt twin."""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit


@jit
def _solve(matrix: Floats, shift: float, side: Floats) -> Floats:
    """By Cholesky. NaN if the shifted matrix is not positive definite."""
    size, shifted, out = len(side), matrix.copy(), side.copy()
    for i in range(size):
        shifted[i, i] += shift
    try:
        lower = np.linalg.cholesky(shifted)
    except Exception:
        return out * np.nan
    for i in range(size):
        value = out[i]
        for j in range(i):
            value -= lower[i, j] * out[j]
        out[i] = value / lower[i, i]
    for i in range(size - 1, -1, -1):
        value = out[i] = out[i] / lower[i, i]
        for j in range(i):
            out[j] -= lower[i, j] * value
    return out


@jit
def by_weights(
    matrix: Floats, downhill: Floats, weights: Floats, decay: float, damping: float
) -> Floats:
    """The weights after a step, from JᵀJ and Jᵀe."""
    return weights + _solve(matrix, decay + damping, downhill - decay * weights)


@jit
def row_products(stack: Floats) -> Floats:
    """JJᵀ. At these sizes NumPy's symmetric product takes twice as long as this general one."""
    return stack[:-1].T @ stack[:-1]


@jit
def by_rows(matrix: Floats, stack: Floats, weights: Floats, decay: float, damping: float) -> Floats:
    """The same from JJᵀ, and from Jᵀ stacked on e."""
    shrink = weights * (decay / (decay + damping))
    side = stack[-1] + shrink @ stack[:-1] if decay else stack[-1]
    return weights - shrink + stack[:-1] @ _solve(matrix, decay + damping, side)
