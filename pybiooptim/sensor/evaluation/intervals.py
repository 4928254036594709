"""Intervals: an expected spread for each row, times a quantile of recent held-out errors."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.models.model import Prediction

# Until errors show otherwise, the Gaussian process's own deviation carries the spread.
_PRIOR_SHARES = np.log([1.0, 0.1, 0.1, 0.1])
_PRIOR_SPREADS = np.array([0.7, 2.0, 2.0, 2.0])
_POWER_SPREAD = 0.25


def errors_needed(coverage: float) -> int:
    """The fewest held-out errors whose largest bounds a new one with this probability."""
    return max(math.ceil(coverage / (1 - coverage) - 1e-9), 1)


@dataclass(frozen=True)
class Spread:
    """The root of a weighted sum of squares: deviation, disagreement, height above `base`, 1."""

    weights: Floats
    base: float
    # In a batch with no recent lab value, errors are this many times as large, and at least this.
    unaided: float = 1.0
    least_unaided: float = 0.0
    power: float = 1.0  # of the height: a skewed target's errors grow faster than its level

    def apply(self, predicted: Prediction) -> Floats:
        return np.sqrt(_squares(predicted, self.base) ** [1, 1, self.power, 1] @ self.weights)

    def without_labs(self, spread: Floats) -> Floats:
        return np.maximum(self.unaided * spread, self.least_unaided)


def _squares(predicted: Prediction, base: float) -> Floats:
    height = np.maximum(predicted.value - base, 0)
    signs = (predicted.deviation, predicted.disagreement, height, np.full_like(height, 1.0))
    return np.column_stack(signs) ** 2


def fit_spread(predicted: Prediction, y: Floats) -> Spread:
    """The spread under which held-out errors are likeliest, with tails that forgive outliers."""
    errors = np.abs(y - predicted.value)
    base = float(predicted.value.min())
    size = float(np.median(errors) or errors.mean() or 1e-9 * abs(base) or 1e-9)
    squares = _squares(predicted, base)
    typical = np.median(squares, axis=0)
    gains = np.divide(1.0, typical, out=np.zeros(4), where=typical > 0)
    squares, errors = squares * gains, (errors / size) ** 2
    log_height = np.log(np.maximum(squares[:, 2], 1e-300))

    def loss(logs: Floats) -> tuple[float, Floats]:
        # Student's t with 4 degrees of freedom. After the shares: a scale on all, and the power.
        parts = squares ** [1, 1, logs[5], 1] * np.exp(logs[:4] + logs[4])
        variance = parts.sum(axis=1)
        ratio = errors / (4 * variance)
        pulls = (0.5 - 2.5 * ratio / (1 + ratio)) / variance
        slopes, bent = pulls @ parts, (logs[5] - 1) / _POWER_SPREAD
        away = (logs[:4] - _PRIOR_SHARES) / _PRIOR_SPREADS
        value = np.sum(0.5 * np.log(variance) + 2.5 * np.log1p(ratio)) + (away @ away + bent**2) / 2
        by_power = pulls @ (parts[:, 2] * log_height) + bent / _POWER_SPREAD
        return value, np.r_[slopes + away / _PRIOR_SPREADS, slopes.sum(), by_power]

    start = np.r_[_PRIOR_SHARES, 0.0, 1.0]
    bounds = [(-1, 1), (-8, 2), (-8, 2), (-8, 2), (-12, 12), (1, 1.5)]
    logs = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = np.exp(logs[:4] + logs[4]) * gains ** [1, 1, logs[5], 1] * size**2
    return Spread(weights, base, power=float(logs[5]))


def conformal_quantile(errors: Floats, coverage: float) -> float:
    """The split-conformal quantile of the errors that are not NaN; infinite if they are too few."""
    errors = errors[~np.isnan(errors)]
    rank = math.ceil(coverage * (len(errors) + 1) - 1e-9)
    return float(np.partition(errors, rank - 1)[rank - 1]) if rank <= len(errors) else np.inf


def recent_quantiles(errors: Floats, known: Integers, recent: int, coverage: float) -> Floats:
    """For each count in `known`, the quantile of the last `recent` of that many errors."""
    return np.array([conformal_quantile(errors[max(n - recent, 0) : n], coverage) for n in known])
