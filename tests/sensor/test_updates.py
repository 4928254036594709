"""`update`, `replay` and `predict` are one state machine, with a bounded memory."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pybiooptim.sensor import operations, per_target
from pybiooptim.sensor.models import gaussian_process, tuning
from pybiooptim.sensor.models.model import WINDOW
from tests.sensor.plants import KINDS, TIMED, assert_same, fitted, rmse, stream, unordered


def live(model, table, size):
    answers = []
    for start in range(0, len(table), size):
        part = table[start : start + size]
        answers.append(model.predict(part) if size == 1 else model.replay(part))
        model.update(part)
    return pd.concat(answers)


@pytest.mark.parametrize("kind", KINDS)
def test_row_by_row_gives_what_replay_gives(kind):
    model, _, future = fitted(kind)
    future = future[-60:] if kind == "runs" else future[:70]
    future.iloc[10:14, future.columns.get_loc("heat")] = np.nan
    future.iloc[20:26, future.columns.get_loc("y")] *= 3
    assert_same(model.replay(future), live(model, future, 1))


@pytest.mark.parametrize("kind", ["stream", "unordered"])
def test_that_holds_while_the_window_moves_and_memory_stays_bounded(kind):
    model, _, _ = fitted(kind)
    table = stream(4400, every=2)[400:] if kind == "stream" else unordered(2000, seed=1)
    replayed, most = model.replay(table), len(table) * 3 // 4
    first = live(model, table[:most], 1000)
    size = len(pickle.dumps(model))
    assert_same(pd.concat([first, live(model, table[most:], 1000)]), replayed, 1e-6)
    assert WINDOW.capacity <= len(model.memory_.labs) + 200 <= WINDOW.capacity + 500
    assert len(pickle.dumps(model)) < 1.15 * size
    # A copy holds no factor, so it solves afresh.
    assert_same(copy.deepcopy(model).predict(table[-5:]), model.predict(table[-5:]), 1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_rows_twice_change_nothing(kind):
    model, past, future = fitted(kind)
    state = pickle.dumps(model.update(future[:30]).memory_)
    assert model.last_update_.labs_new == future["y"][:30].count()
    assert pickle.dumps(model.update(pd.concat([past, future[:30]])).memory_) == state
    assert model.last_update_.labs_new == model.last_update_.rows_new == 0
    assert model.last_update_.labs_unchanged == past["y"].count() + future["y"][:30].count()


@pytest.mark.parametrize("kind", KINDS)
def test_predict_and_replay_change_nothing(kind):
    model, _, future = fitted(kind)
    state, given_rows = pickle.dumps(model), future.copy()
    model.predict(future)
    model.replay(future)
    assert pickle.dumps(model) == state
    assert_same(future, given_rows, 0)


@pytest.mark.parametrize("kind", TIMED)
@given(seed=st.integers(0, 99))
def test_late_and_corrected_values_end_as_if_they_had_been_right(kind, seed):
    (model, _, future), (other, _, _) = fitted(kind), fitted(kind)
    rows, rng = future[:40], np.random.default_rng(seed)
    sheet = rows.dropna().drop(columns=["feed", "heat"])
    model.update(rows.assign(y=np.nan, heat=rows["heat"] + 1))
    model.update(sheet.assign(y=sheet["y"] + 1).sample(frac=0.5, random_state=rng))
    model.update(sheet.sample(frac=1, random_state=rng))
    assert model.last_update_.labs_corrected + model.last_update_.labs_new == len(sheet)
    model.update(rows.drop(columns="y"))
    assert_same(model.predict(future[40:50]), other.update(rows).predict(future[40:50]))


def test_a_sample_between_readings_takes_the_last_reading():
    model, past, _ = fitted("stream")
    model.update(pd.DataFrame({"t": [390.5], "y": [20.0]}))
    labs = model.memory_.labs
    assert labs.features[labs.time == 390.5, :2].tolist() == [
        past.loc[390, ["feed", "heat"]].tolist()
    ]


def test_what_cannot_be_learned_is_counted_and_reported(capsys):
    model, _, _ = fitted("stream")
    model.update(stream(3000, every=50)[400:]).set_params(verbose=True)
    before = model.memory_.labs.y
    model.update(pd.DataFrame({"t": [8, np.nan, 5000], "y": 1.0}))
    update = model.last_update_
    assert (update.labs_too_old, update.rows_without_time, update.labs_without_inputs) == (1, 1, 1)
    assert "1 too old" in capsys.readouterr().out
    np.testing.assert_array_equal(model.memory_.labs.y, before)


def test_an_unordered_sensor_learns_a_new_region():
    model, _, _ = fitted("unordered")
    far = unordered(120, seed=3).assign(feed=lambda t: t["feed"] / 2 + 4)
    far["y"] = 10 + np.sin(2 * far["feed"]) + far["heat"]
    before = model.predict(far[80:])
    after = model.update(far[:80]).predict(far[80:])
    assert rmse(after, far["y"][80:]) < 0.35 * rmse(before, far["y"][80:])
    assert (before["status"] == "unfamiliar").all()
    assert (after["status"] == "ok").mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_settings_stay_frozen_until_the_next_fit(kind):
    model, _, future = fitted(kind)
    before = model.replay(future)
    model.set_params(lab_delay=0, coverage=0.5, inputs=["heat"])
    assert_same(model.replay(future), before, 0)


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("method", "home", "name"),
    [
        ("fit", tuning, "tune"),
        ("fit", per_target, "make_scores"),
        ("update", operations, "evict"),
        ("update", gaussian_process.GaussianProcess, "infer"),
    ],
)
def test_ctrl_c_leaves_the_sensor_as_it_was(monkeypatch, method, home, name):
    model, _, future = fitted("stream")
    before, state = model.replay(future[:50]), pickle.dumps(model)
    with monkeypatch.context() as patch:
        patch.setattr(home, name, interrupt)
        with pytest.raises(KeyboardInterrupt):
            getattr(model, method)(future)
    assert pickle.dumps(model) == state
    assert_same(model.replay(future[:50]), before, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_step_answers_and_learns_as_replay_and_update_do(kind):
    (model, _, future), (other, _, _) = fitted(kind), fitted(kind)
    rows = future[:30].copy()
    rows.loc[rows.index[8:20], "heat"] = 0.5
    rows.loc[rows.index[22], "feed"] = np.nan
    replayed = model.replay(rows)
    readings = [row.dropna().to_dict() for _, row in rows.iterrows()]
    assert_same(pd.DataFrame(map(model.step, readings), rows.index), replayed)
    assert_same(model.predict(future[30:40]), other.update(rows).predict(future[30:40]))


def test_step_takes_a_late_lab_value_alone_and_names_a_mistake():
    model, _, _ = fitted("stream")
    model.step({"t": 397, "y": 20.0})
    assert model.last_update_.labs_new == 1
    with pytest.raises(ValueError, match="a dict"):
        model.step([400, 1.0, 2.0])
    with pytest.raises(ValueError, match="no column 't'"):
        model.step({"feed": 1.0})


def test_health_gives_the_errors_of_what_was_said():
    model, _, future = fitted("stream")
    assert (model.health().ok, model.health().lab_values) == (True, 0)
    said = model.replay(future).join(future["y"]).dropna()[-30:]
    health = model.update(future).health()
    assert (health.ok, health.reasons, health.as_of) == (True, [], "599")
    assert health.rmse["sensor"] == pytest.approx(rmse(said, said["y"]))
    assert health.bias == pytest.approx((said["prediction"] - said["y"]).mean())
    assert health.coverage == said["y"].between(said["lower"], said["upper"]).mean()
    last = future["y"].shift(8)[said.index]
    assert health.rmse["last_lab"] == pytest.approx(np.sqrt(((last - said["y"]) ** 2).mean()))
    assert "on rows up to 399" in " ".join(str(health).split())


@pytest.mark.parametrize("kind", KINDS)
def test_step_through_is_replay_and_then_update(kind):
    (model, _, future), (other, _, _) = fitted(kind), fitted(kind)
    assert_same(model.step_through(future[:60]), other.replay(future[:60]))
    assert model.last_update_ == other.update(future[:60]).last_update_
    assert_same(model.replay(future[60:]), other.replay(future[60:]))


def test_a_growing_table_is_answered_from_its_newest_old_rows_on():
    (model, past, future), (other, _, _) = fitted("stream"), fitted("stream")
    table = pd.concat([past, future[:50]])
    table.loc[table.index[7], "feed"] += 0.1  # a corrected row is news
    said = model.step_through(table[::-1], most_repeats=20)
    assert_same(said[::-1], other.replay(table).iloc[np.r_[7, len(past) - 20 : len(table)]])
    assert model.last_update_ == other.update(table).last_update_
    assert model.step_through(table, most_repeats=0).empty
