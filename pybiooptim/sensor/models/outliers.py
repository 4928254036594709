"""Outliers among the fitted lab values: a slipped decimal point must not set a scale."""

from dataclasses import replace

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.system import solve
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.models.tuning import Recipe, tune_process

_ROWS_AT_ONCE = 1000
_TUNED = 250
_FEWEST = 12


def is_outlier(errors: Floats, y: Floats) -> Booleans:
    """Errors far beyond the usual ones, and larger than the target's own spread."""
    usual, (low, high) = np.median(np.abs(errors)), np.quantile(y, [0.1, 0.9])
    return np.abs(errors) > max(12 * usual, 0.6 * (high - low))


def replace_outliers(labs: Examples, columns: Integers, step: float, timed: bool) -> Floats:
    """The lab values, each outlier replaced by what the others say of its row."""
    if len(labs) < _FEWEST:
        return labs.y
    recipe = Recipe("pilot", bend="tails", drifts=(10,) if timed else (), trials=12)
    fenced = replace(labs, y=np.clip(labs.y, *fences(labs.y, 0.25)))
    every = np.arange(len(labs))
    sample = every[-_TUNED:] if timed else every[:: -(-len(labs) // _TUNED)]
    pilot, _ = tune_process(recipe, fenced, columns, step, sample)
    y = labs.y.copy()
    for part in np.array_split(every, -(-len(y) // _ROWS_AT_ONCE)):
        points, values = pilot.design.apply(labs.take(part)), y[part]
        noise = np.full(len(part), pilot.noise)
        solution = solve(pilot.covariance, points, values[:, None], noise, invert=True)
        ones = solution.ones
        inverse = solution.inverse - np.outer(ones, ones) / ones.sum()
        outliers = _find_outliers(inverse, solution.coefficients[:, 0], values)
        # Leaving all the outliers out at once, so that none vouches for another.
        y[part[outliers]] -= np.linalg.solve(
            inverse[np.ix_(outliers, outliers)], solution.coefficients[outliers, 0]
        )
    return np.clip(y, labs.y.min(), labs.y.max())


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
