"""What would spoil the memory or flatter the score is refused, and what is healthy is not."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.sensor.plants import INPUTS, NUMBERS, assert_same, fitted, runs, sensor, stream

START = pd.Timestamp("2021-01-01")


def dated(table):
    return table.assign(t=START + pd.to_timedelta(table["t"], unit="h"))


@pytest.fixture(scope="module")
def _hourly():
    return pickle.dumps(sensor(time="t", lab_delay="2h").fit(dated(stream())[:400]))


@pytest.fixture
def hourly(_hourly):
    return pickle.loads(_hourly), dated(stream())[400:]


def refused(model, table, message):
    state = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.update(table)
    assert pickle.dumps(model) == state


def test_a_file_dated_years_ahead_is_refused_and_a_shutdown_is_not(hourly):
    model, future = hourly
    ahead = future.assign(t=future["t"] + pd.DateOffset(years=3))
    refused(model, ahead, r"'t' jumps by 1095 d, from 2021-01-17 15:00 to 2024-01-17 16:00.*force=")
    with pytest.raises(ValueError, match="jumps"):
        model.step(ahead.iloc[0].to_dict())
    model.update(future.assign(t=future["t"] + pd.DateOffset(months=9)))
    assert model.last_update_.labs_new == future["y"].count()
    assert model.update(ahead, force=True).last_update_.rows_new == len(ahead)


def test_a_leap_to_a_day_that_has_not_come_is_refused():
    table = stream().assign(t=pd.date_range(end=pd.Timestamp.now(), periods=600, freq="h"))
    model = sensor(time="t", model="ls-svm").fit(table[:400])
    refused(model, table[400:].assign(t=table["t"] + pd.DateOffset(years=1)), "jumps by 36")


def test_plain_numbers_may_not_jump_either():
    model, _, future = fitted("stream")
    refused(model, future.assign(t=future["t"] + 87_600), "jumps by")
    assert model.update(future.assign(t=future["t"] + 2000)).last_update_.rows_new == 200


@pytest.mark.parametrize("years", [1, 10])
def test_one_row_dated_years_ahead_is_refused_by_the_fit(years):
    table = dated(stream())
    table.loc[50, "t"] += pd.DateOffset(years=years)
    with pytest.raises(
        ValueError, match=rf"jumps by .* to {2021 + years}-01-03 02:00.* last 1 row"
    ):
        sensor(time="t").fit(table)


@pytest.mark.parametrize("offset", [0, 0.01])
def test_another_run_under_the_same_times_is_refused(offset):
    model, _, _ = fitted("stream")
    refused(model, stream(100, seed=1).assign(t=lambda t: t.t + offset), "another run")
    model, past, _ = fitted("runs")
    refused(model, stream(60, seed=7).assign(run="R1", t=lambda t: t.t + offset), "another run")
    refused(model, past[["run", "t"]].assign(y=past["y"] + 1), "another run")


def test_a_few_values_and_a_whole_input_can_be_corrected():
    model, past, _ = fitted("stream")
    model.update(past[-12:].assign(y=past["y"] + 0.1))
    assert model.last_update_.labs_corrected == 3
    assert model.update(past.assign(heat=past["heat"] + 0.1)).last_update_.rows_changed == 400


def test_readings_that_are_all_too_old_are_refused():
    model, _, _ = fitted("stream")
    model.update(stream(3000, every=50)[400:])
    refused(model, stream(100, seed=1), "older than the sensor's memory")


@pytest.mark.parametrize("name", ["y (mg/L)", "y_lab", "Y [g/l]"])
def test_a_renamed_target_gets_a_warning_that_names_it(name):
    model, _, future = fitted("stream")
    with pytest.warns(UserWarning, match="no column 'y'") as caught:
        model.update(future.rename(columns={"y": name}))
    assert repr(name) in str(caught[0].message)


def test_a_lookalike_that_the_fit_saw_gets_no_warning():
    table = stream().assign(y_inlet=1.0)
    model = sensor(time="t", model="ls-svm").fit(table[:400])
    assert model.update(table[400:].drop(columns="y")).last_update_.rows_new == 200


def test_time_needs_a_lab_delay():
    with pytest.raises(ValueError, match=r"lab_delay=0 if it is known at once"):
        pbo.SoftSensor("y", INPUTS, time="t").fit(stream())


def test_an_input_from_the_lab_is_refused():
    table = stream(every=1)
    sheet = table[["t", "y"]].assign(solids=table["truth"])
    joined = pbo.merge_lab(table[["t", *INPUTS]], sheet, time="t")
    by_hand = stream().assign(solids=lambda t: 2 * t["y"])
    for rows in (joined, by_hand):
        with pytest.raises(ValueError, match="'solids' comes with the lab values"):
            sensor(inputs=[*INPUTS, "solids"], time="t").fit(rows)


def test_a_lab_date_without_a_time_is_refused_until_its_span_is_given():
    table = dated(stream(1200, every=24))
    joined = pbo.merge_lab(table[["t", *INPUTS]], table[["t", "y"]].dropna(), time="t")
    model = sensor(time="t", lab_delay="2h", model="ls-svm")
    with pytest.raises(ValueError, match=r"no time of day.*lab_covers='24h'"):
        model.fit(joined[:1000])
    answer = model.set_params(lab_covers="24h").fit(joined[:1000]).replay(joined[1000:])
    changed = model.replay(joined[1000:].assign(y=joined["y"] + 5 * (joined.index == 1056)))
    assert (changed["prediction"] != answer["prediction"]).idxmax() == 1056 + 26


def test_dates_alone_are_refused_by_a_sensor_whose_samples_had_times():
    table = dated(stream(1200, every=1))
    readings, lab = table[["t", *INPUTS]], table[["t", "y"]][8::24]
    model = sensor(time="t", lab_delay="2h", model="ls-svm")
    model.fit(pbo.merge_lab(readings[:1000], lab[:41], time="t"))
    days = lab[43:].assign(t=lab["t"].dt.normalize())
    with pytest.raises(ValueError, match="no time of day"):
        model.update(pbo.merge_lab(readings[1000:], days, time="t"))


def lines():
    parts = [stream(300, seed=k, dead_time=0).assign(run=name) for k, name in enumerate("AB")]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("are_new", [False, True])
def test_lines_on_one_numeric_clock_lend_each_other_no_future(are_new):
    table = lines()
    model = sensor(time="t", batch="run", lab_delay=2, model="ls-svm").fit(table.query("t < 200"))
    later = table.query("t >= 200")
    later = later.assign(run=later["run"] + "2" * are_new)
    answer, early = model.replay(later), later["t"] < 260
    assert_same(model.replay(later.assign(y=later["y"] + 8 * ~early))[early], answer[early], 1e-10)
    assert_same(model.replay(later[::-1]), answer[::-1])


def test_the_order_of_the_fitted_rows_never_matters():
    table = lines().query("t < 200")
    orders = table, table[::-1], table.sort_values("t")
    first, *others = (sensor(time="t", batch="run", model="ls-svm").fit(rows) for rows in orders)
    for other in others:
        assert other.scores_ == first.scores_


def test_a_finished_batch_that_was_learned_helps_the_next():
    model, _, future = fitted("runs")
    last = future[future["run"] == "R4"]
    before = model.predict(last)
    assert not model.update(future.drop(last.index)).predict(last)[NUMBERS].equals(before[NUMBERS])


def test_side_by_side_lines_both_stay_in_the_memory():
    table = pd.concat([stream(1500, 2, seed=k).assign(run=name) for k, name in enumerate("AB")])
    model = sensor(time="t", batch="run", model="ls-svm").fit(table.query("t < 100"))
    for start in range(100, 1500, 200):
        model.update(table[table["t"].between(start, start + 199)])
        assert model.last_update_.rows_new == 400
    assert np.bincount(model.memory_.labs.batch).min() > 500


def test_a_growing_file_gets_no_made_up_answers_and_raises_no_alarm(capsys):
    model, _, _ = fitted("stream")
    table = stream(4500, every=2)[400:]
    live = model.replay(table)
    model.update(table[:-24]).set_params(verbose=True)
    again = model.replay(table)
    answered = again["prediction"].notna()
    assert answered[-300:].all()
    assert_same(again[answered], live[answered], 1e-6)
    assert set(again["status"][~answered]) == {"short_history"}
    assert model.update(table).last_update_.rows_too_old > 0
    assert capsys.readouterr().out == ""


def test_of_a_duplicate_the_last_value_stands_by_every_route(capsys):
    model, _, future = fitted("stream")
    rows, sheet = future[:4].drop(columns="y"), pd.DataFrame({"t": 402, "y": [2.1, 21.0]})
    for table in (pbo.merge_lab(rows, sheet, time="t"), pd.concat([rows, sheet])):
        other = pickle.loads(pickle.dumps(model)).set_params(verbose=True).update(table)
        assert other.memory_.labs.y[-1] == 21
    assert "the last value given stands" in capsys.readouterr().out


def test_the_hour_that_comes_twice_is_reported(hourly, capsys):
    model, future = hourly
    future.loc[410:, "t"] -= pd.Timedelta("1h")
    assert model.set_params(verbose=True).update(future).last_update_.rows_repeated == 1
    assert "overruled by a later row" in capsys.readouterr().out


@pytest.mark.parametrize("with_readings", [False, True])
def test_late_lab_values_without_labels_are_learned_by_their_time(with_readings):
    table = dated(runs().assign(t=lambda t: t["t"] + 100 * t["run"].str[1].astype(int)))
    model = sensor(time="t", batch="run", model="ls-svm").fit(table[:180])
    previous, today = table[180:240], table[240:260].drop(columns="y")
    model.update(previous.drop(columns="y"))
    sheet = previous[["t", "y"]].dropna()
    model.update(pbo.merge_lab(today, sheet, time="t", batch="run") if with_readings else sheet)
    assert model.last_update_.labs_new == len(sheet)
    assert set(model.memory_.labs.batch[-len(sheet) :]) == {model.memory_.batches["R3"]}


def test_fit_says_what_it_dropped_and_merged(capsys):
    table = stream(200)
    sensor(time="t", verbose=True).fit(pd.concat([table, table[:3], table[:2].assign(t=np.nan)]))
    printed = capsys.readouterr().out
    assert "Note: 3 row(s) repeat a time" in printed
    assert "Note: 2 row(s) with no time" in printed
