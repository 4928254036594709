"""How a claim is judged. These rules were fixed before any claim was run.

Every claim becomes a ratio that it says is below a limit, which is 1 unless stated.
"""

from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.comparison.statistics import Reuse, corrected_mean

REPRODUCED = "reproduced"
SMALLER = "same direction but smaller"
NOT_REPRODUCED = "not reproduced"
NOT_TESTABLE = "not testable"
NOT_MEASURED = "not measured"  # wall time, in a run that was asked to leave it out

_RESAMPLES = 4000


@dataclass(frozen=True)
class Ratio:
    """A ratio and its 95 % interval."""

    value: float
    low: float
    high: float


def verdict(ratio: Ratio, paper: float | None = None, limit: float = 1.0) -> str:
    """Reproduced: the interval is all below the limit, and reaches the paper's ratio if any."""
    if not ratio.high < limit:
        return NOT_REPRODUCED
    return REPRODUCED if paper is None or ratio.low <= paper else SMALLER


def geometric_mean(ratios: Floats, reuse: Reuse) -> Ratio:
    """The typical ratio over the seeds, with the interval that `compare` uses."""
    found = corrected_mean(np.log(ratios), reuse)
    return Ratio(*np.exp([found.mean, found.low, found.high]).tolist())


def common_error(lowest_errors: Floats) -> float:
    """The training error that three quarters of the baseline's runs reach."""
    return float(np.quantile(lowest_errors, 0.75, method="higher"))


def first_reach(curve: Floats, level: float) -> int | None:
    """The first position at which the curve is at or below the level."""
    reached = np.flatnonzero(curve <= level)
    return int(reached[0]) if len(reached) else None


def ratio_of_medians(costs: Floats, baseline: Floats) -> Ratio:
    """For costs that are infinite where a run never got there. Pairs are resampled together."""
    picks = _resamples(len(costs))
    return _bootstrap(np.median(costs[picks], axis=1), np.median(baseline[picks], axis=1))


def ratio_of_spreads(errors: Floats, baseline: Floats) -> Ratio:
    """The ratio of two standard deviations over the seeds."""
    picks = _resamples(len(errors))
    return _bootstrap(errors[picks].std(axis=1), baseline[picks].std(axis=1))


def _resamples(count: int) -> np.ndarray:
    """The sample itself, then its resamples."""
    drawn = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    return np.vstack([np.arange(count), drawn])


def _bootstrap(above: Floats, below: Floats) -> Ratio:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(above == below, 1.0, above / below)
    low, high = np.quantile(ratios[1:], [0.025, 0.975], method="nearest")
    return Ratio(float(ratios[0]), float(low), float(high))
