"""The covariance of least-squares estimates, from the residuals' slopes at the fit."""

from collections.abc import Callable

import numpy as np

from pybiooptim._types import Floats

# Calls of the residuals for each parameter, at most.
JACOBIAN_CALLS = 6
# Slopes are good to about 1e-10, so a combination of parameters weaker than this has no effect.
_WEAKEST = 1e-8


def jacobian(fun: Callable[[Floats], Floats], x: Floats, errors: Floats, box: Floats) -> Floats:
    """Second-order differences within the box, where `errors` is `fun(x)`."""
    return np.column_stack([_slope(fun, x, errors, j, *box[:, j]) for j in range(len(x))])


def _slope(
    fun: Callable[[Floats], Floats], x: Floats, errors: Floats, j: int, lower: float, upper: float
) -> Floats:
    def change(step: float) -> Floats:
        moved = x.copy()
        moved[j] = min(max(x[j] + step, lower), upper)
        return fun(moved) - errors

    step, slope = 1e-5 * abs(x[j]) or 1e-9 * (upper - lower), np.zeros(len(errors))
    for _ in range(JACOBIAN_CALLS // 2):
        step = min(step, (upper - lower) / 4)
        if lower <= x[j] - step and x[j] + step <= upper:
            slope = (change(step) - change(-step)) / (2 * step)
        else:
            inward = step if x[j] - step < lower else -step
            slope = (4 * change(inward) - change(2 * inward)) / (2 * inward)
        # A parameter near zero says nothing of the step that it takes to move the residuals.
        effect, wanted = step * np.linalg.norm(slope), 1e-5 * np.linalg.norm(errors)
        if not effect < wanted / 100:
            break
        step = step * wanted / effect if effect else max(1e6 * step, 1e-9 * (upper - lower))
    return slope


def covariance(slopes: Floats, squares: float) -> Floats:
    """s² (J'J)⁻¹, with infinite variances for the parameters that J does not determine."""
    rows, count = slopes.shape
    lengths = np.linalg.norm(slopes, axis=0)
    usable = (lengths > 0) & (lengths < np.inf)
    lengths = np.where(usable, lengths, 1)
    _, strengths, axes = np.linalg.svd(np.where(usable, slopes / lengths, 0), full_matrices=False)
    strong = strengths > _WEAKEST * strengths[0]
    roots = axes[strong] / strengths[strong, None] / lengths
    matrix = roots.T @ roots * (squares / (rows - strong.sum()) if rows > count else np.nan)
    unknown = np.flatnonzero((axes[strong] ** 2).sum(axis=0) < 1 - 1e-8)
    matrix[unknown] = matrix[:, unknown] = np.nan
    matrix[unknown, unknown] = np.inf
    return matrix
