"""Numba twins of a step of BFGS. `directions` are the rows of a factor of the inverse Hessian."""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit, require_shape
from pybiooptim.kernels.twins.operators import _clip

_MARGIN = 0.005


def probe(origin: Floats, lengths: Floats, directions: Floats, box: Floats) -> Floats:
    """The row `origin` plus each length times each direction, folded into the box.

    Folding mirrors the box about a margin of 0.5 % outside each bound. From there to as far
    inside, a parabola leads to the bound, so an optimum on a bound becomes a smooth one, and a
    search needs no bounds. The rest of the box stays as it is.
    """
    require_shape(box, "box", 2, None)
    require_shape(origin, "origin", 1, box.shape[1])
    require_shape(lengths, "lengths", None)
    require_shape(directions, "directions", None, box.shape[1])
    return _fold((origin + lengths[:, None, None] * directions).reshape(-1, box.shape[1]), box)


@jit
def _fold(points: Floats, box: Floats) -> Floats:
    folded = np.empty(points.shape)
    for i, j in np.ndindex(points.shape):
        x, lower, upper = float(points[i, j]), float(box[0, j]), float(box[1, j])
        margin = _MARGIN * (upper - lower)
        start, end = lower - margin, upper + margin
        if x < start or x > end:
            x = end - abs((x - start) % (2 * (end - start)) - (end - start))
        if x < lower + margin:
            x = lower + (x - start) * ((x - start) / (4 * margin))
        elif x > upper - margin:
            x = upper - (end - x) * ((end - x) / (4 * margin))
        folded[i, j] = _clip(x, lower, upper)
    return folded


def turn(directions: Floats, slopes: Floats, step: Floats, earlier: Floats) -> Floats:
    """Update `directions` and the `slopes` along them in place, and return the next move as a row.

    `step` led here from where the slopes were `earlier`; both are in units of the directions. A
    step along which the slope did not rise changes nothing.
    """
    require_shape(directions, "directions", None, None)
    for name, vector in {"slopes": slopes, "step": step, "earlier": earlier}.items():
        require_shape(vector, name, len(directions))
    change = slopes - earlier
    curvature, length = step @ change, step @ step
    if 1e-8 * length < curvature < np.inf:
        shares = step / (np.sqrt(curvature) * np.sqrt(length)) - change / curvature
        directions += np.outer(shares, step @ directions)
        slopes += shares * (step @ slopes)
    return -slopes[None] @ directions
