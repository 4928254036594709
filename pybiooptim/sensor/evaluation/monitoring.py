"""Monitoring: each lab value is held against the interval that was promised for it."""

from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs, distinct, running_counts
from pybiooptim.sensor.evaluation.intervals import recent_quantiles


@dataclass(frozen=True)
class Monitor:
    """Every method answers for rows that each know the first `known` of the lab values."""

    coverage: float
    quantile: float  # of the errors in validation, in units of the expected spread
    usual_error: float  # few errors in validation were larger, in the target's units
    memory: int  # how many of the latest errors set the interval
    # So that it widens soon, it also holds its share of this many, or allows this many misses.
    short_memory: int = 29
    misses: int = 3
    # A CUSUM weighs "the intervals hold their share" against "they hold this much of that".
    failing: float = 0.65
    size_weight: float = 2.0  # a miss counts this much more for each factor of e that it is out
    caution: float = 2.5  # from here on, intervals reach as far as the latest errors did
    alarm: float = 6.0
    ceiling: float = 6.7  # so that two hits end an alarm, however long it has lasted
    # The median of this many errors shows whether they have grown since the fit.
    typical_of: int = 12
    far_above: float = 3.0
    mean_of: int = 50

    def quantiles(self, errors: Floats, monitored: Booleans, known: Integers) -> Floats:
        """What the expected spread is multiplied by: enough for the long run and for the short."""
        counts, place = distinct(known)
        long_run = recent_quantiles(errors, counts, self.memory, self.coverage)
        size = max(round(self.misses / (1 - self.coverage)) - 1, self.short_memory)
        latest = _latest(np.where(monitored, errors, np.nan), counts, min(size, self.memory))
        short_run = np.sort(np.nan_to_num(latest), axis=1)[
            :, -min(round((size + 1) * (1 - self.coverage)), size)
        ]
        return np.maximum(np.where(np.isinf(long_run), self.quantile, long_run), short_run)[place]

    def missing(self, labs: Labs, known: Integers) -> Booleans:
        """Whether the latest lab values have missed their intervals too often, or too far."""
        return self._evidence(labs, known) >= self.alarm

    def _evidence(self, labs: Labs, known: Integers) -> Floats:
        monitored = labs.monitored
        with np.errstate(divide="ignore", invalid="ignore"):
            out = labs.distance[monitored] / labs.width[monitored]
        miss = np.log((1 - self.failing * self.coverage) / (1 - self.coverage))
        # A narrow interval is often missed by a multiple, so size is judged as for one of 90 %.
        # SciPy's `ndtri` would have every command that runs a saved sensor import it.
        narrow = min(NormalDist().inv_cdf((1 + self.coverage) / 2) / NormalDist().inv_cdf(0.95), 1)
        size = self.size_weight * np.log(np.fmax(out * narrow, 1))
        # A hit shows nothing if its interval was far wider than the fit's errors called for.
        telling = labs.width[monitored] <= self.far_above**2 * self.usual_error
        evidence = np.where(out > 1, miss + size, np.log(self.failing) * telling)
        top = self.ceiling
        sums = accumulate(evidence.tolist(), lambda a, b: min(max(a + b, 0.0), top), initial=0.0)
        return np.fromiter(sums, float)[running_counts(monitored)[known]]

    def cautious_quantiles(self, labs: Labs, known: Integers) -> Floats:
        """The largest of the latest errors while misses are mounting, and otherwise 0."""
        errors = np.where(labs.monitored, np.abs(labs.error), np.nan)
        worst = np.nan_to_num(_latest(errors, known, self.misses)).max(axis=1)
        return worst * (self._evidence(labs, known) >= self.caution)

    def growth(self, labs: Labs, known: Integers) -> Floats:
        """The typical recent error, over one that was large for the fit."""
        return self._typical_error(labs, known) / self.usual_error

    def has_lost_track(self, labs: Labs, known: Integers) -> Booleans:
        """Whether errors are far above the fit's, or above them and no better than the mean's.

        Intervals that are wide enough hold even then, but such a prediction tells nothing.
        """
        counts, place = distinct(known)
        growth = self.growth(labs, counts)
        lost = growth > self.far_above
        if len(doubtful := np.flatnonzero((growth > 1) & ~lost)):
            errors = self._typical_error(labs, counts[doubtful])
            values = _latest(labs.y, counts[doubtful], self.mean_of)
            scatter = np.abs(values - np.nanmedian(values, axis=1, keepdims=True))
            lost[doubtful] = errors >= np.nanmedian(scatter, axis=1)
        return lost[place]

    def _typical_error(self, labs: Labs, known: Integers) -> Floats:
        errors = np.where(np.isnan(labs.error), np.nan, labs.distance)
        return np.median(np.nan_to_num(_latest(errors, known, self.typical_of)), axis=1)


def usual_error(y: Floats, predicted: Floats) -> float:
    """Never 0, or the rounding of a constant target would count as growth."""
    return max(
        float(np.quantile(np.abs(y - predicted), 0.9)), 1e-6 * float(np.abs(y).max()), 1e-300
    )


def _latest(values: Floats, known: Integers, size: int) -> Floats:
    """For each count, the last `size` values among that many that are not NaN; padded with NaN."""
    present = ~np.isnan(values)
    padded = np.concatenate([np.full(size, np.nan), values[present]])
    return padded[running_counts(present)[known][:, None] + np.arange(size)]
