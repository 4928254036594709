"""Each lab value's surprise, given those before it: where outliers and censoring come in."""

import numpy as np
import scipy

from pybiooptim import kernels
from pybiooptim._types import Floats


def expected_between(low: Floats | float, high: Floats | float) -> Floats:
    """The mean of a standard normal value that is known to lie between the bounds."""
    # Mirrored into the lower tail, where the logarithms keep their digits.
    side = np.where(low + high > 0, -1.0, 1.0)
    near, far = np.maximum(side * low, side * high), np.minimum(side * low, side * high)
    log_near = scipy.special.log_ndtr(near)
    mass = -np.expm1(scipy.special.log_ndtr(far) - log_near)
    drop = np.exp(-(near**2) / 2 - log_near) * np.expm1((near**2 - far**2) / 2) / np.sqrt(2 * np.pi)
    return side * np.clip(drop / np.maximum(mass, 1e-300), far, near)


def range_variance(margin: Floats) -> Floats:
    """The noise of a value that is only known within a margin, as of a uniform distribution."""
    return margin**2 / 3


def whiten(factor: Floats, y: Floats, margin: Floats, limit: float) -> tuple[Floats, Floats]:
    """L⁻¹y, each value's surprise in standard deviations, and the values as they were counted.

    The further a value is beyond `limit` deviations, the less it counts. A second surprise in the
    same direction confirms the first, so a real step is followed one lab value late. A value with
    a margin counts as what is expected within it, so it surprises only those who expected more.
    """
    whitened, trusted, last = np.zeros(len(y)), y.copy(), (-2, 0.0)
    limits, place = np.where(margin > 0, -1.0, limit), -1
    while (place := kernels.process.substitute(factor, y, limits, whitened, place + 1)) < len(y):
        value, deviation = whitened[place], factor[place, place]
        if margin[place] > 0:
            value = _censored_surprise(value, deviation, margin[place])
        if abs(value) > limit:
            confirmed = last[0] == place - 1 and last[1] * value > 0
            allowed = max(limit**2 / abs(value), abs(last[1]) if confirmed else 0.0)
            last, value = (place, value), min(max(value, -allowed), allowed)
        trusted[place] -= (whitened[place] - value) * deviation
        whitened[place] = value
    return whitened, trusted


def _censored_surprise(middle: float, deviation: float, margin: float) -> float:
    """The one that moves the mean as Bayes' rule would. `deviation` has the range's noise in it."""
    own = np.sqrt(np.maximum(deviation**2 - range_variance(np.array(margin)), 1e-6 * deviation**2))
    low, high = (middle * deviation - margin) / own, (middle * deviation + margin) / own
    return float(expected_between(low, high) * deviation / own)
