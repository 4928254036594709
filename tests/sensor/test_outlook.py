"""Forecasts, the chance of passing a limit, and the parts of a prediction."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import pybiooptim as pbo
from tests.sensor.plants import KINDS, NUMBERS, assert_same, covered, fitted, rmse, sensor, stream

CUT = 200


@cache
def digester():
    """Simulated: gas follows the feed, which is low at weekends and otherwise wanders."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300, unit="us")
    feed = 20 - 5 * (days.day_of_week > 4) + lfilter([1], [1, -0.7], rng.normal(size=300))
    table = pd.DataFrame({"date": days, "feed": feed, "heat": rng.normal(size=300)})
    table["gas"] = 3 * feed + 0.5 * rng.normal(size=300)
    model = pbo.SoftSensor("gas", ["feed", "heat"], "date", lab_delay="1D", verbose=False)
    return model.fit(table[:CUT]), table


def rolling_forecasts(planned):
    model, table = copy(digester()[0]), digester()[1]
    found = []
    for start in range(CUT, 296, 3):
        ahead = table[start : start + 3]
        found.append(model.forecast(3, ahead[["date", "feed"]] if planned else None))
        model.update(ahead)
    return pd.concat(found), table.set_index("date")["gas"][CUT:296]


def test_without_a_plan_it_learns_the_week_and_its_intervals_hold():
    answer, truth = rolling_forecasts(planned=False)
    # The feed's own surprises cost 3, 3.7 and 3.9 at best. The weekend's dip has a spread of 6.8.
    assert 3 < rmse(answer, truth) < 4.8
    assert 0.82 < covered(answer, truth).mean() < 0.98
    assert (answer["status"] == "ok").mean() > 0.9


def test_a_plan_leaves_only_the_noise():
    answer, truth = rolling_forecasts(planned=True)
    assert rmse(answer, truth) < 0.7
    assert 0.82 < covered(answer, truth).mean() < 0.98


def test_a_plan_can_be_given_in_several_ways():
    model, table = digester()
    dated = model.forecast("4D", table[["date", "feed"]].assign(feed=18.0))
    assert dated.index.tolist() == table["date"][CUT : CUT + 4].tolist()
    assert list(dated) == [*NUMBERS, "lab_age", "status", "reason"]
    assert dated["prediction"].tolist() == pytest.approx([54] * 4, abs=0.6)
    assert set(dated["status"]) == {"ok"}  # a plan that stands still is not stuck
    by_index = pd.DataFrame({"feed": 18.0}, dated.index.rename(None))
    for plan in (
        {"feed": 18},
        {"Feed": [18] * 4},
        pd.DataFrame({"feed": [18, None, 18, 18]}),
        by_index,
    ):
        assert_same(model.forecast(4, plan), dated)


def test_past_the_plan_the_interval_widens_and_outside_the_data_it_is_unfamiliar():
    answer = digester()[0].forecast(3, {"feed": [20, 200]})
    width = answer["upper"] - answer["lower"]
    assert width.iloc[2] > 3 * width.iloc[0]
    assert answer["status"].tolist()[:2] == ["ok", "unfamiliar"]


def test_a_dead_time_is_forecast_from_readings_already_taken():
    model, _, future = fitted("stream")
    answer = model.forecast(12)
    assert rmse(answer.iloc[:5], future["truth"].iloc[:5]) < 1.2
    width = answer["upper"] - answer["lower"]
    assert width.iloc[:5].max() < width.iloc[5:].min() / 1.5


def test_a_forecast_uses_no_value_that_is_not_due_and_changes_nothing():
    model, _, future = fitted("stream")
    other = copy(model).update(future[:9].assign(y=future["y"] + 3 * (future["t"] > 403)))
    before = model.update(future[:9]).predict(future[9:])
    assert_same(other.forecast(20)[NUMBERS], model.forecast(20)[NUMBERS], 1e-9)
    assert_same(model.predict(future[9:]), before, 0)


def test_a_batch_is_forecast_from_its_own_newest_row():
    model, past, future = fitted("runs")
    answer = model.forecast(10, future[:10][["feed", "heat"]])
    assert answer.index[0] == past["t"].iloc[-1] + 1
    assert rmse(answer, future["truth"][:10]) < 0.6


def test_a_horizon_that_cannot_be_tested_is_not_ok():
    far = digester()[0].forecast(400).iloc[-1]
    assert (far["status"], far["upper"]) == ("short_history", np.inf)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "from 1 to"),
        ((10**9,), "from 1 to"),
        (("3h",), "steps of 1 d"),
        (("soon",), "a duration"),
        ((2, {"fed": 3}), "Did you mean 'feed'"),
        ((2, pd.DataFrame({"rain": [1]})), "none of the inputs"),
        ((2, {"date": ["2020-01-01"], "feed": [1]}), "no value for the forecast's rows"),
    ],
)
def test_mistakes_in_a_forecast_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        digester()[0].forecast(*arguments)


def test_rows_without_time_have_no_forecast():
    with pytest.raises(ValueError, match="cannot forecast"):
        fitted("unordered")[0].forecast(1)


@cache
def skewed():
    """The noise is skewed, and its distribution is known."""
    table, noise = stream(1200, every=1, dead_time=0), stats.gamma(2, loc=-1, scale=0.5)
    mean = 20 + 2 * table["feed"]
    table["y"] = mean + noise.rvs(len(table), random_state=0)
    return sensor(time="t").fit(table[:700]), table[700:], noise.sf(22 - mean[700:])


def test_the_chance_of_passing_a_limit_is_the_true_one():
    model, later, chance = skewed()
    answer = model.replay(later, limit=22)
    assert list(answer)[-3:] == ["status", "reason", "p_above"]
    assert np.abs(answer["p_above"] - chance).mean() < 0.03
    assert (model.replay(later, limit=23)["p_above"] <= answer["p_above"]).all()
    assert_same(answer.drop(columns="p_above"), model.replay(later), 0)


def test_the_sensor_s_own_limit_serves_every_answer():
    model, later, _ = skewed()
    live, expected = copy(model).set_params(limit=22), model.replay(later[:9], limit=22)
    steps = [live.step(row)["p_above"] for row in later[:9].to_dict("records")]
    assert steps == pytest.approx(expected["p_above"].tolist())
    assert live.forecast(2)["p_above"].tolist() == pytest.approx([0.17] * 2, abs=0.1)
    assert (
        live.predict(later[9:12].assign(feed=np.nan, heat=np.nan, t=[5e3, 6e3, 7e3]))["p_above"]
        .isna()
        .all()
    )


def test_the_back_test_counts_what_the_alarm_would_have_done():
    model, later, _ = skewed()
    before, after = model.backtest(22), copy(model).update(later).backtest(22)
    alarm, above = model.replay(later, limit=22)["p_above"] >= 0.5, later["y"] > 22
    assert after["exceedances"] - before["exceedances"] == above.sum()
    assert after["hits"] - before["hits"] == pytest.approx((alarm & above).sum(), abs=3)
    assert after["false_alarms"] - before["false_alarms"] == pytest.approx(
        (alarm & ~above).sum(), abs=3
    )
    assert after["expected_exceedances"] == pytest.approx(after["exceedances"], rel=0.1)
    assert model.backtest(22, alarm_at=0.1)["misses"] < before["misses"]
    with pytest.raises(ValueError, match="limit="):
        model.backtest()


@pytest.mark.parametrize("kind", KINDS)
def test_the_parts_sum_to_the_prediction(kind):
    model, past, future = fitted(kind)
    rows = pd.concat([past[-5:], future[:40]])
    rows.loc[future.index[3], "heat"] = np.nan
    parts = model.explain(rows)
    assert list(parts) == ["feed", "heat", "baseline", "lab_correction"]
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(rows)["prediction"])
    assert parts["baseline"].nunique() == 1


def test_each_part_is_the_true_effect():
    model, _, future = fitted("stream")
    parts = model.update(future).explain(future)
    truths = {
        "feed": 2 * stream()["feed"].shift(5)[400:],
        "heat": np.tanh(future["heat"]),
        "lab_correction": 1.5 * np.sin(future["t"] / 70),
    }
    for name, truth in truths.items():
        assert (parts[name] - truth).std() < 0.25 < 0.5 < truth.std()
