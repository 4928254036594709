"""Paired tests for scores from overlapping splits."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pybiooptim._types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Reuse:
    """How far the scores of different seeds rest on the same rows."""

    labels: Integers  # the same for seeds that test on the same rows
    overlap: float  # test rows per training row, or 0 if each seed has a table of its own
    units: int  # the batches, or else the rows, that there are to test on


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95 % interval, and the two-sided p-value of its being 0."""

    mean: float
    low: float
    high: float
    p_value: float


def corrected_mean(values: Floats, reuse: Reuse) -> Estimate:
    """Estimate the mean of one value for each seed, by Nadeau and Bengio's corrected t-test.

    The splits reuse the same rows, so more seeds cannot shrink the uncertainty to nothing: the
    variance of the mean is `s² (1 / splits + test rows / training rows)`. Seeds that share a split
    count once, and there are never more degrees of freedom than the batches allow.
    """
    if not np.isfinite(values).all():
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    labels = reuse.labels
    by_split = np.bincount(labels, values) / np.bincount(labels)
    mean, freedom = float(by_split.mean()), min(len(by_split), reuse.units) - 1
    if freedom < 1:
        return Estimate(mean, np.nan, np.nan, np.nan)
    error = float(np.sqrt(by_split.var(ddof=1) * (1 / len(by_split) + reuse.overlap)))
    margin = float(stats.t.ppf(0.975, freedom)) * error
    p_value = 2 * stats.t.sf(abs(mean) / error, freedom) if error else mean == 0
    return Estimate(mean, mean - margin, mean + margin, float(p_value))


def holm(p_values: Floats) -> Floats:
    """Holm's correction for making several tests. A test that could not be made stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
