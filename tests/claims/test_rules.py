import numpy as np
import pytest
from scipy import stats

from pybiooptim.claims import rules
from pybiooptim.claims.rules import Ratio
from pybiooptim.comparison.statistics import Reuse


@pytest.mark.parametrize(
    ("interval", "paper", "expected"),
    [
        ((0.4, 0.6), None, rules.HOLDS),
        ((0.4, 0.6), 0.5, rules.HOLDS),
        ((0.1, 0.2), 0.5, rules.HOLDS),
        ((0.6, 0.9), 0.5, rules.SMALLER),
        ((0.4, 1.0), 0.5, rules.UNCLEAR),
        ((2.0, np.inf), None, rules.CONTRADICTED),
        ((np.nan, np.nan), None, rules.UNCLEAR),
    ],
)
def test_verdicts(interval, paper, expected):
    assert rules.verdict(Ratio(interval[0], *interval), paper) == expected


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([rules.HOLDS, rules.NOT_MEASURED], rules.HOLDS),
        ([rules.HOLDS, rules.SMALLER], rules.SMALLER),
        ([rules.HOLDS, rules.UNCLEAR], rules.PARTLY),
        ([rules.SMALLER, rules.CONTRADICTED], rules.MIXED),
        ([rules.UNCLEAR, rules.CONTRADICTED], rules.CONTRADICTED),
        ([rules.UNCLEAR], rules.UNCLEAR),
        ([rules.NOT_TESTABLE], rules.NOT_TESTABLE),
    ],
)
def test_a_claims_verdict(verdicts, expected):
    assert rules.overall(verdicts) == expected


def test_independent_tables_get_the_ordinary_t_interval():
    logs = np.random.default_rng(0).normal(size=30)
    found = rules.geometric_mean(np.exp(logs), Reuse(np.arange(30), 0.0, 30))
    expected = stats.ttest_1samp(logs, 0).confidence_interval()
    np.testing.assert_allclose(np.log([found.low, found.high]), expected)


def test_runs_that_never_get_there_are_not_dropped():
    lucky_few, steady = np.r_[np.ones(5), np.full(25, np.inf)], np.full(30, 100.0)
    assert rules.ratio_of_medians(lucky_few, steady) == Ratio(np.inf, np.inf, np.inf)
    assert rules.ratio_of_medians(steady, lucky_few) == Ratio(0, 0, 0)
    assert rules.ratio_of_medians(lucky_few, lucky_few) == Ratio(1, 1, 1)


@pytest.mark.parametrize("ratio_of", [rules.ratio_of_medians, rules.ratio_of_spreads])
def test_bootstrap_intervals_cover_the_true_ratio(ratio_of):
    rng = np.random.default_rng(0)
    found = [ratio_of(*rng.normal(10, 1, (2, 30)) * [[1], [2]]) for _ in range(100)]
    assert 0.88 <= np.mean([ratio.low <= 0.5 <= ratio.high for ratio in found]) < 1


def test_the_common_error_is_reached_by_three_quarters():
    level = rules.common_error(np.arange(30.0))
    assert np.sum(np.arange(30) <= level) == 23
    assert rules.first_reach(np.array([40, level, 50, 1]), level) == 1
    assert rules.first_reach(np.array([40, 30]), level) is None
