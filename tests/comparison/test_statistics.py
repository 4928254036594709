import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pybiooptim.comparison.rows import usable_rows
from pybiooptim.comparison.splits import SplitPlan, plan_splits
from pybiooptim.comparison.statistics import corrected_mean, holm, pseudo_values


def plan_for(seeds=30, **keys):
    table = pd.DataFrame({"x": range(120), "y": 0, "batch": np.arange(120) // 20})
    rows = usable_rows(table, "y", ["x"], keys.get("time"), keys.get("batch"))
    return plan_splits(rows, list(range(seeds)), 5)


def rmse_gap(squares):
    """From the two models' sums of squared errors and the number of rows, along the last axis."""
    first, second, rows = squares.T
    return np.sqrt(first / rows) - np.sqrt(second / rows)


@pytest.mark.parametrize("keys", [{}, {"batch": "batch"}, {"time": "x"}], ids=str)
def test_equally_good_models_are_rarely_called_different(keys):
    """Two lines, each fitted to one of two inputs that matter equally."""
    rng, plan = np.random.default_rng(0), plan_for(**keys)
    plain, corrected = [], []
    for _ in range(300):
        x = rng.normal(size=(120, 2))
        if keys:  # neighbouring rows are alike
            x += np.repeat(rng.normal(size=(6, 2)), 20, axis=0)
        y = x.sum(axis=1, keepdims=True) + rng.normal(size=(120, 1))
        squares = []
        for train, test in plan.splits:
            slopes = np.sum(x[train] * y[train], axis=0) / np.sum(x[train] ** 2, axis=0)
            squares.append([*np.sum((x[test] * slopes - y[test]) ** 2, axis=0), len(test)])
        squares = np.array(squares)
        plain.append(stats.ttest_1samp(rmse_gap(squares), 0).pvalue < 0.05)
        shares = [
            pseudo_values(rmse_gap(folds.sum(axis=0)), rmse_gap(folds.sum(axis=0) - folds))
            for folds in (squares[fits] for fits in plan.repeats)
        ]
        corrected.append(corrected_mean(np.concatenate(shares), plan.reuse).p_value < 0.05)
    assert np.mean(plain) > 0.3
    assert np.mean(corrected) < 0.1


def test_the_correction_scales_the_ordinary_t_statistic():
    values = np.random.default_rng(0).normal(0.5, 1, 30)
    statistic = stats.ttest_1samp(values, 0).statistic / np.sqrt(1 + 30 * 24 / 96)
    found = corrected_mean(values, plan_for().reuse)
    assert found.p_value == pytest.approx(2 * stats.t.sf(statistic, 29))
    assert corrected_mean(values - found.low, plan_for().reuse).p_value == pytest.approx(0.05)


def test_repeating_a_split_adds_no_evidence():
    values = np.array([1.0, 2, 0, 3, 1])
    once = corrected_mean(values, plan_for(5, time="x").reuse)
    again = corrected_mean(np.tile(values, 6), plan_for(30, time="x").reuse)
    assert vars(again) == pytest.approx(vars(once))


def test_identical_models_do_not_differ():
    assert corrected_mean(np.zeros(30), plan_for().reuse).p_value == 1


def test_one_split_gives_no_interval():
    plan = SplitPlan([0], [(np.arange(3), np.arange(3, 6))], "", 6)
    assert np.isnan(corrected_mean(np.ones(1), plan.reuse).low)


def test_the_pseudo_values_of_a_mean_are_its_parts():
    parts = np.array([1.0, 5, 2, 8])
    np.testing.assert_allclose(pseudo_values(parts.mean(), (parts.sum() - parts) / 3), parts)


def test_holm_by_hand():
    found = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(found, [0.12, np.nan, 0.05, 0.12, 1])
