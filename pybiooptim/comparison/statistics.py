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
class MeanEstimate:
    """A mean, its 95 % interval, and the two-sided p-value of its being 0."""

    mean: float
    low: float
    high: float
    p_value: float


def corrected_mean(values: Floats, reuse: Reuse) -> MeanEstimate:
    """Estimate the mean of one value for each fit, by Nadeau and Bengio's corrected t-test.

    The splits reuse the same rows, so more seeds cannot shrink the uncertainty to nothing: the
    variance of the mean is `s² (1 / splits + test rows / training rows)`. Fits that share a split
    count once, and there are never more degrees of freedom than the batches allow.
    """
    if not np.isfinite(values).all():
        return MeanEstimate(np.nan, np.nan, np.nan, np.nan)
    labels = reuse.labels
    by_split = np.bincount(labels, values) / np.bincount(labels)
    mean, freedom = float(values.mean()), min(len(by_split), reuse.units) - 1
    if freedom < 1:
        return MeanEstimate(mean, np.nan, np.nan, np.nan)
    error = float(np.sqrt(by_split.var(ddof=1) * (1 / len(by_split) + reuse.overlap)))
    margin = float(stats.t.ppf(0.975, freedom)) * error
    p_value = 2 * stats.t.sf(abs(mean) / error, freedom) if error else mean == 0
    return MeanEstimate(mean, mean - margin, mean + margin, float(p_value))


def pseudo_values(whole: Floats, without_each: Floats) -> Floats:
    """Each part's share in a pooled measure, from that measure with and without the part.

    These are the jackknife's pseudo-values, moved so that their mean is `whole`. Their spread
    gives its standard error. If the measure is a mean over equal parts, they are the parts' own.
    """
    return whole + (len(without_each) - 1) * (without_each.mean(axis=0) - without_each)


def holm(p_values: Floats) -> Floats:
    """Holm's correction for making several tests. A test that could not be made stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
