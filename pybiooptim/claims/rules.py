"""How a claim is judged.

Every claim becomes a ratio that it says is below a limit, which is 1 unless stated.
Each such test gets a verdict, and the claim gets one from its deciding tests.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.comparison.statistics import Reuse, corrected_mean

HOLDS = "holds"
SMALLER = "holds, but by less"
PARTLY = "holds in part"
MIXED = "mixed"
UNCLEAR = "no clear difference"
CONTRADICTED = "does not hold"
NOT_TESTABLE = "not testable"
NOT_MEASURED = "not measured"  # CPU time, in a run that was asked to leave it out

_RESAMPLES = 4000


@dataclass(frozen=True)
class Ratio:
    """A ratio and its 95 % interval."""

    value: float
    low: float
    high: float


def verdict(ratio: Ratio, paper: float | None = None, limit: float = 1.0) -> str:
    """A test holds if its interval is all below the limit, and reaches any ratio of the paper's."""
    if not ratio.high < limit:
        return CONTRADICTED if ratio.low > limit else UNCLEAR
    return HOLDS if paper is None or ratio.low <= paper else SMALLER


def overall(verdicts: Iterable[str]) -> str:
    """A claim's verdict, from those of its deciding tests."""
    found = set(verdicts) - {NOT_MEASURED}
    if found & {HOLDS, SMALLER} and found & {UNCLEAR, CONTRADICTED}:
        return MIXED if CONTRADICTED in found else PARTLY
    order = (CONTRADICTED, UNCLEAR, SMALLER, HOLDS, NOT_TESTABLE)
    return next((verdict for verdict in order if verdict in found), NOT_MEASURED)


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
