"""Fitted lab values that the others must speak for: outliers, and results beyond a limit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.system import solve
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.models.tuning import Recipe, tune_process
from pybiooptim.sensor.models.whitening import expected_between

_ROWS_AT_ONCE = 1000
_TUNED = 250
_FEWEST = 12
_ROUNDS, _SWEEPS = 2, 30


def is_outlier(errors: Floats, y: Floats) -> Booleans:
    """Errors far beyond the usual ones, and larger than the target's own spread."""
    usual, (low, high) = np.median(np.abs(errors)), np.quantile(y, [0.1, 0.9])
    return np.abs(errors) > max(12 * usual, 0.6 * (high - low))


def replace_outliers(labs: Examples, columns: Integers, step: float, timed: bool) -> Floats:
    """The lab values, each outlier replaced by what the others say of its row."""
    if len(labs) < _FEWEST:
        return labs.y
    fenced = replace(labs, y=np.clip(labs.y, *fences(labs.y, 0.25)))
    y = labs.y.copy()
    for part, inverse, _ in _precisions(fenced, columns, step, timed):
        coefficients = inverse @ y[part]
        outliers = _find_outliers(inverse, coefficients, y[part])
        # Leaving all the outliers out at once, so that none vouches for another.
        y[part[outliers]] -= np.linalg.solve(
            inverse[np.ix_(outliers, outliers)], coefficients[outliers]
        )
    return np.clip(y, labs.y.min(), labs.y.max())


def fill_censored(labs: Examples, columns: Integers, step: float, timed: bool) -> Floats:
    """The lab values, each result beyond a limit replaced by what is expected of it there.

    This is expectation-maximisation. It starts from the limits, where the values have no step.
    """
    if len(labs) < _FEWEST or not labs.censored.any():
        return labs.y
    low, high = labs.ends
    limits = np.where(labs.above, low, high)
    y = np.clip(limits, *fences(limits, 1.0))
    for _ in range(_ROUNDS):
        for part, inverse, scale in _precisions(replace(labs, y=y.copy()), columns, step, timed):
            own = np.flatnonzero(labs.censored[part])
            rows, pulls, precision = part[own], inverse[own], inverse.diagonal()[own]
            deviation = scale / np.sqrt(precision)
            # The start is what the measured values alone say, so that the limits anchor nothing.
            alone = np.linalg.lstsq(pulls[:, own], pulls @ y[part])[0]
            y[rows] = np.clip(y[rows] - alone, low[rows], high[rows])
            for _ in range(_SWEEPS):
                mean = y[rows] - pulls @ y[part] / precision
                inside = expected_between(*((end[rows] - mean) / deviation for end in (low, high)))
                y[rows] += (mean + deviation * inside - y[rows]) / 2  # damped, as all move at once
    return np.where(labs.censored, y, labs.y)


def _precisions(
    labs: Examples, columns: Integers, step: float, timed: bool
) -> Iterator[tuple[Integers, Floats, float]]:
    """Some rows, the inverse of their covariance under a quick model, and the unit of that."""
    recipe = Recipe("pilot", bend="tails", drifts=(10,) if timed else (), trials=12)
    every = np.arange(len(labs))
    sample = every[-_TUNED:] if timed else every[:: -(-len(labs) // _TUNED)]
    pilot, _ = tune_process(recipe, labs, columns, step, sample)
    for part in np.array_split(every, -(-len(labs) // _ROWS_AT_ONCE)):
        points, noise = pilot.design.apply(labs.take(part)), np.full(len(part), pilot.noise)
        solution = solve(pilot.covariance, points, labs.y[part, None], noise, invert=True)
        ones = solution.ones
        yield part, solution.inverse - np.outer(ones, ones) / ones.sum(), pilot.target.scale


def _find_outliers(inverse: Floats, coefficients: Floats, y: Floats) -> list[int]:
    """Drop the worst row and look again, since an outlier makes its neighbours look like more."""
    outliers: list[int] = []
    kept = np.arange(len(y))
    while len(outliers) < max(1, len(y) // 20):
        precision = inverse.diagonal()[kept]
        surprise = np.abs(coefficients[kept]) / np.sqrt(precision)
        # A row far from the others is hard to predict, which does not make its value an outlier.
        doubted = is_outlier(surprise / np.sqrt(np.median(precision)), y)
        errors = coefficients[kept] / precision
        # Nor does the larger scatter of rows that are expected to be extreme.
        extremity = np.abs(y[kept] - errors - np.median(y))
        doubted &= is_outlier(errors, y) & (np.abs(errors) > 0.75 * extremity)
        if not doubted.any():
            break
        worst = kept[np.argmax(surprise * doubted)]
        pull = inverse[worst] / inverse[worst, worst]
        coefficients = coefficients - pull * coefficients[worst]
        inverse = inverse - np.outer(pull, inverse[worst])
        outliers.append(int(worst))
        kept = kept[kept != worst]
    return outliers
