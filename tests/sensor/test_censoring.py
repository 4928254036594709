"""Results below a detection limit or above the range, on simulated plants whose truth is known."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybiooptim as pbo
from pybiooptim.sensor.models.whitening import expected_between, range_variance, whiten
from tests.sensor.plants import NUMBERS, assert_same, covered, rmse, sensor, stream, unordered


@cache
def plant(timed):
    """The lowest third is reported as "<limit". Half the limit is far below the truth there."""
    table = stream(900, every=2, dead_time=0) if timed else unordered(450)
    truth = table["truth" if timed else "y"]
    limit = round(truth.quantile(1 / 3), 1)
    reported = table["y"].astype(object).mask(table["y"] < limit, f"<{limit}")
    cut = 2 * len(table) // 3
    model = sensor(time="t" if timed else None).fit(table.assign(y=reported)[:cut])
    return model, table.assign(y=reported), truth[cut:], limit, cut


@pytest.mark.parametrize("timed", [True, False])
def test_they_are_not_learned_as_half_the_limit(timed):
    model, table, truth, limit, cut = plant(timed)
    halves = table.assign(y=table["y"].replace(f"<{limit}", str(limit / 2)).astype(float))
    naive = copy(model).fit(halves[:cut]).replay(halves[cut:])
    answer, above = model.replay(table[cut:]), truth > limit
    assert rmse(answer[above], truth[above]) < min(0.25, rmse(naive[above], truth[above]) / 2)
    assert rmse(answer[~above], truth[~above]) < rmse(naive[~above], truth[~above]) / 3
    assert covered(answer, truth)[answer["status"] == "ok"].mean() > 0.8
    low = answer[answer["prediction"] < limit]
    assert (low["lower"] == 0).all()
    assert (low["upper"] >= limit).all()
    assert (answer["status"] == "degraded").mean() < 0.05


def test_a_prediction_below_the_limit_is_scored_as_right():
    model, _, _, limit, _ = plant(True)
    held, scores = model.held_out_, model.scores_
    below = held["below_limit"] == limit
    errors = (held["prediction"] - held["measured"]).mask(
        below, (held["prediction"] - limit).clip(0)
    )
    assert scores["below_limit"] == below.sum() > 10
    assert scores["rmse"]["sensor"] == pytest.approx(np.sqrt((errors**2).mean()))


@pytest.mark.parametrize("rule", ["half", "limit", "zero"])
def test_a_file_gives_the_same_whatever_number_the_reader_puts(tmp_path, rule):
    model, table, _, _, cut = plant(True)
    table[cut:].to_csv(tmp_path / "lab.csv", index=False)
    read = pbo.read_table(tmp_path / "lab.csv", below_limit=rule).set_axis(table.index[cut:])
    assert_same(model.replay(read), model.replay(table[cut:]))


def test_steps_give_what_a_replay_gives_and_a_measurement_replaces_a_limit():
    model, table, _, limit, cut = plant(True)
    later, live = table[cut : cut + 40], copy(model)
    steps = pd.DataFrame([live.step(row) for row in later.to_dict("records")], later.index)
    assert_same(steps[NUMBERS], model.replay(later)[NUMBERS])
    live.update(later.loc[later["y"] == f"<{limit}", ["t"]][:1].assign(y=limit / 2))
    assert live.last_update_.labs_corrected == 1


def test_results_below_the_limit_where_far_more_was_expected_are_misses():
    model, table, _, _, cut = plant(True)
    later = table[cut : cut + 30]
    assert "degraded" in set(
        model.replay(later.assign(y=later["y"].where(later["y"].isna(), "<5")))["status"]
    )


def test_a_lab_that_never_measures_anything_is_refused():
    with pytest.raises(ValueError, match="below their detection limit"):
        sensor().fit(unordered().assign(y="<0.5"))


@pytest.mark.parametrize("ends", [(-1, 2), (-60, -40), (30, 31), (-1e3, 0), (0.5, 0.5001)])
def test_the_expected_value_is_that_of_a_truncated_normal(ends):
    assert expected_between(*ends) == pytest.approx(stats.truncnorm(*ends).mean(), rel=1e-6)


def test_a_censored_value_moves_the_next_prediction_as_bayes_rule_does():
    covariance, margin = np.array([[1.0, 0.8], [0.8, 1.0]]), np.array([2.0, 0.0])
    factor = np.linalg.cholesky(covariance + np.diag(range_variance(margin)))
    surprise = whiten(factor, np.array([-2.5, 0.0]), margin, 3.5)[0]
    assert factor[1, 0] * surprise[0] == pytest.approx(0.8 * stats.truncnorm(-4.5, -0.5).mean())


@cache
def capped_plant(timed):
    """The highest quarter is reported as ">top"."""
    table = stream(900, every=2, dead_time=0) if timed else unordered(450)
    truth = table["truth" if timed else "y"]
    top = round(truth.quantile(3 / 4), 1)
    table = table.assign(y=table["y"].astype(object).mask(table["y"] > top, f">{top}"))
    cut = 2 * len(table) // 3
    return sensor(time="t" if timed else None).fit(table[:cut]), table, truth[cut:], top, cut


@pytest.mark.parametrize("timed", [True, False])
def test_results_above_the_range_are_not_learned_as_its_top(timed):
    model, table, truth, top, cut = capped_plant(timed)
    tops = table.assign(y=table["y"].replace(f">{top}", str(top)).astype(float))
    naive, answer = copy(model).fit(tops[:cut]).replay(tops[cut:]), model.replay(table[cut:])
    above, is_ok = truth > top, answer["status"] == "ok"
    assert rmse(answer[above], truth[above]) < rmse(naive[above], truth[above]) / 2
    assert rmse(answer[~above], truth[~above]) < rmse(naive[~above], truth[~above])
    assert covered(answer, truth)[is_ok].mean() > 0.8
    assert is_ok[~above].mean() > 0.8


@pytest.mark.parametrize("timed", [True, False])
def test_a_value_that_no_lab_result_can_check_is_not_ok(timed):
    model, table, truth, top, cut = capped_plant(timed)
    answer = model.replay(table[cut:])
    assert answer["reason"].str.contains("lab's range").equals(answer["prediction"] > top)
    assert "ok" not in set(answer["status"][truth > top + 0.5])


def test_a_wider_range_at_the_lab_makes_higher_values_ok():
    model, table, truth, top, cut = capped_plant(True)
    later = table[cut:].assign(y=truth.where(table["y"][cut:].notna()))
    answer = model.replay(later)[100:]
    assert (answer["status"][answer["prediction"] > top] == "ok").mean() > 0.8


def test_a_prediction_above_the_range_is_scored_as_right():
    model, _, _, top, _ = capped_plant(True)
    held, scores = model.held_out_, model.scores_
    above, errors = held["above_limit"] == top, held["prediction"] - held["measured"]
    errors = errors.mask(above, errors.clip(upper=0))
    assert (scores["above_limit"], scores["below_limit"]) == (above.sum(), 0)
    assert above.sum() > 3
    assert scores["rmse"]["sensor"] == pytest.approx(np.sqrt((errors**2).mean()))


def test_results_above_the_range_give_the_same_by_file_by_step_and_after_a_save(tmp_path):
    model, table, _, top, cut = capped_plant(True)
    later, expected = table[cut:], model.replay(table[cut:])
    assert (later["y"][:150] == f">{top}").any()
    later.to_csv(tmp_path / "lab.csv", index=False)
    assert_same(model.replay(pbo.read_table(tmp_path / "lab.csv").set_axis(later.index)), expected)
    copy(model).update(later[:100]).save(tmp_path / "sensor.pbo")
    live = pbo.load(tmp_path / "sensor.pbo")
    steps = pd.DataFrame(map(live.step, later[100:150].to_dict("records")), later.index[100:150])
    assert_same(steps[[*NUMBERS, "status"]], expected[[*NUMBERS, "status"]][100:150])


def test_a_backtest_counts_only_the_results_that_show_whether_a_limit_was_passed():
    model, _, _, top, _ = capped_plant(True)
    at_top, beyond = model.backtest(limit=top), model.backtest(limit=top + 1)
    assert at_top["exceedances"] > beyond["exceedances"] == 0
    assert at_top["lab_values"] - beyond["lab_values"] == at_top["exceedances"]
