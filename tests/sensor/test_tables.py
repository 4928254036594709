"""Tables as people have them, and mistakes that get a clear error."""

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from sklearn.base import clone

from tests.sensor.plants import (
    INPUTS,
    NUMBERS,
    assert_same,
    fitted,
    rmse,
    runs,
    sensor,
    stream,
    unordered,
)

# The clocks go forward within these rows.
HOURS = pd.date_range("2024-03-12", periods=600, freq="h", tz="Europe/Berlin")
TIMES = {
    "zoned": (HOURS, "6h"),
    "naive": (HOURS.tz_convert(None), pd.Timedelta(hours=6)),
    "text with offsets": (HOURS.astype(str), "6h"),
    "durations": (HOURS - HOURS[0], "360min"),
    "fractions": (np.arange(600) * 0.1, 0.6),
}


@pytest.mark.parametrize("kind", TIMES)
def test_every_kind_of_time_gives_the_same_answers(kind):
    (model, _, future), (times, delay) = fitted("stream"), TIMES[kind]
    table = stream().assign(t=times)
    other = sensor(time="t", lab_delay=delay).fit(table[:400])
    answer = other.replay(table[400:])
    assert_same(answer[NUMBERS], model.replay(future)[NUMBERS], 1e-3)
    if kind != "fractions":
        assert answer["lab_age"].min() == pd.Timedelta(hours=6)
    if kind == "zoned":
        assert other.held_out_["time"].iloc[-1] == HOURS[392]
        elsewhere = table[400:].assign(t=HOURS[400:].tz_convert("Asia/Shanghai"))
        assert_same(other.replay(elsewhere.set_index("t")).set_axis(answer.index), answer)


@pytest.mark.parametrize("kind", ["stream", "runs"])
def test_the_order_of_rows_does_not_matter(kind):
    model, past, future = fitted(kind)
    other = clone(model).fit(past.sample(frac=1, random_state=0))
    shuffled = future.sample(frac=1, random_state=1)
    assert_same(other.replay(shuffled), model.replay(future).loc[shuffled.index])


def test_reactors_side_by_side_share_a_clock():
    table = runs(3).assign(t=lambda t: pd.Timestamp("2024") + pd.to_timedelta(t["t"], unit="h"))
    early = table["t"] < "2024-01-02 12:00"
    model, later = sensor(time="t", batch="run", lab_delay="2h").fit(table[early]), table[~early]
    last = later["t"] > "2024-01-03"
    changed = later.assign(y=later["y"] + last)
    assert_same(model.replay(changed)[~last], model.replay(later)[~last], 1e-10)


def test_gaps_and_uneven_sampling():
    table = stream(900, dead_time=0).sample(frac=0.7, random_state=0).sort_index()
    table["t"] += 5000 * (table["t"] > 300) + np.random.default_rng(0).uniform(0, 0.4, len(table))
    answer = sensor(time="t").fit(table[:450]).replay(table[450:])
    assert rmse(answer, table["truth"][450:]) < 0.3


def test_time_and_batch_may_be_inputs_and_names_are_forgiving():
    table = runs().assign(run=lambda t: t["run"].str[1].astype(int))
    model = sensor(target=" Y", inputs=pd.Index(["T", "run", *INPUTS]), time="t", batch="Run")
    model.fit(table[:200])
    as_floats = table[200:].astype({"run": float}).rename(columns=str.upper)
    assert_same(model.predict(as_floats), model.predict(table[200:]), 0)
    assert model.predict(as_floats)["lab_age"].iloc[0] == 2


def test_rows_without_a_time_or_with_a_repeated_one():
    model, past, future = fitted("stream")
    past.attrs = {"notes": ["Read as Latin-1."], "reading": {"encoding": "cp1252"}}
    messy = pd.concat([past, past[:3], past[:2].assign(t=np.nan)])
    other = clone(model).fit(messy)
    assert other.scores_ == model.scores_
    assert other.reading_ == {"encoding": "cp1252"}
    assert [note[:8] for note in other.notes_] == ["Read as ", "3 row(s)", "2 row(s)"]
    rows = future[:3].assign(t=[400, 400, np.nan], heat=[-1, 1, 0]).set_axis([7, 7, 7])
    answer = model.predict(rows)
    assert answer["prediction"].iloc[1] - answer["prediction"].iloc[0] > 1
    assert answer["status"].iloc[2] == "missing_input"


@pytest.mark.parametrize("kind", ["stream", "runs", "unordered"])
def test_an_empty_table_gets_an_empty_answer(kind):
    model, _, future = fitted(kind)
    for method in (model.predict, model.replay):
        assert list(method(future[:0])) == [*NUMBERS, "lab_age", "status", "reason"]
    assert model.update(future[:0]).last_update_.rows_new == 0


@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize("value", [0.0, 5.0])
def test_constant_columns(time, value):
    table = stream(160).assign(y=value, heat=3)
    answer = sensor(time=time).fit(table[:120]).replay(table[120:])
    np.testing.assert_allclose(answer[NUMBERS], value, atol=1e-4)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("kind", ["stream", "unordered"])
def test_units_do_not_matter(kind, factor):
    model, past, future = fitted(kind)
    for table in (past, scaled := future.copy()):
        table[[*INPUTS, "y"]] *= factor
    answer = clone(model).fit(past).replay(scaled)
    assert_same(answer[NUMBERS] / factor, model.replay(future)[NUMBERS], 0.05)


DATED = stream(60).assign(t=HOURS[:60])


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"inputs": "feed"}, stream(), "inputs='feed'"),
        ({"inputs": ["feed", "y"]}, stream(), "cannot also be an input"),
        ({"inputs": ["feed", "Feed"]}, stream(), "each column once"),
        ({"inputs": ["fead"]}, stream(), "Did you mean 'feed'"),
        ({"coverage": 90}, stream(), "coverage=90"),
        ({"model": "svm"}, stream(), "model='svm'"),
        ({"model": dict}, stream(), "scikit-learn regressor"),
        ({"lab_delay": 2}, stream(), "no time column"),
        ({"time": "t", "lab_delay": "1D"}, stream(), "a number"),
        ({"time": "t", "lab_delay": -1}, stream(), "at least 0"),
        ({"time": "t", "lab_delay": 8}, DATED, "a duration"),
        ({"time": "t", "lab_delay": "soon"}, DATED, "a duration"),
        ({"time": "t", "lab_delay": 9999}, stream(), "not yet due"),
        ({"time": "t"}, stream().assign(t="03/04/2024"), "03/04/2024"),
        ({"time": "t"}, runs(), "give batch="),
        ({}, stream().assign(feed="Bad"), "'feed' must hold numbers"),
        ({}, stream().assign(feed=np.nan), "'feed' has no values"),
        ({}, unordered(3), "too few"),
        ({"time": "t"}, stream(0), "No row"),
        ({}, np.ones((9, 3)), "DataFrame"),
    ],
)
def test_mistakes_are_named(settings, table, message):
    with pytest.raises(ValueError, match=message):
        sensor(**settings).fit(table)


def test_mistakes_after_the_fit_are_named():
    model, _, future = fitted("stream")
    with pytest.raises(ValueError, match="fitted on numbers"):
        model.predict(DATED)
    with pytest.raises(ValueError, match="no column 'heat'"):
        model.update(future.drop(columns="heat"))
    with pytest.raises(ValueError, match="not fitted"):
        sensor().predict(future)


@pytest.mark.parametrize("convert", [polars.from_pandas, pa.Table.from_pandas])
def test_polars_frames_and_arrow_dates_are_taken_as_pandas_is(convert):
    table = stream().assign(
        t=lambda own: pd.Timestamp("2020-01-01") + own["t"] * pd.Timedelta("1D")
    )
    other = table.assign(t=table["t"].astype("date32[pyarrow]"))
    expected = sensor(time="t", lab_delay="2D").fit(table[:400])
    model, new = sensor(time="t", lab_delay="2d").fit(convert(other[:400])), table[400:460]
    new, given = new.reset_index(drop=True), convert(other[400:460].reset_index(drop=True))
    for name in ("predict", "explain", "steady_answers", "replay", "step_through"):
        assert_same(getattr(model, name)(given), getattr(expected, name)(new))
    plan = pd.DataFrame({"feed": [0.1, 0.2]})
    assert_same(
        model.forget(given).forecast(2, convert(plan)), expected.forget(new).forecast(2, plan)
    )
