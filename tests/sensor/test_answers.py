"""Accuracy, intervals, statuses and the printed score, on plants whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import pybiooptim as pbo
from tests.sensor.plants import (
    INPUTS,
    KINDS,
    NUMBERS,
    covered,
    fitted,
    rmse,
    sensor,
    stream,
    unordered,
)


def test_dead_time_and_drift_are_found():
    model, _, future = fitted("stream")
    assert model.scores_["history"][0] == "feed[lag 5]"
    assert rmse(model.replay(future), future["truth"]) < 0.3
    assert future["truth"].std() > 2


def test_a_new_batch_s_offset_is_learned_from_its_own_lab_values():
    model, _, future = fitted("runs")
    new = future[future["run"] == "R4"].assign(y=lambda t: t.y + 1.5, truth=lambda t: t.truth + 1.5)
    unaided, aided = (rmse(f(new)[20:], new["truth"][20:]) for f in (model.predict, model.replay))
    assert aided < 0.5 * unaided


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_intervals_cover_what_they_claim(coverage):
    table = stream(2400, every=3)
    answer = sensor(time="t", coverage=coverage).fit(table[:600]).replay(table[600:])
    assert covered(answer, table["truth"][600:]).mean() == pytest.approx(coverage, abs=0.05)
    assert (answer["status"] == "ok").mean() > 0.9


def test_intervals_widen_as_the_lab_value_ages_until_it_is_stale():
    model, _, future = fitted("stream")
    answer = model.predict(future.assign(feed=future["feed"] / 100, heat=future["heat"] / 100))[40:]
    width = answer["upper"] - answer["lower"]
    assert width.iloc[-1] > 1.3 * width.iloc[0]
    assert answer["lab_age"].tolist() == (future["t"][40:] - 396).tolist()
    assert set(answer["status"]) == {"stale_lab"}
    assert "stale_lab" not in set(model.replay(future)["status"])


def test_intervals_are_wider_where_errors_are_and_never_negative():
    rng = np.random.default_rng(0)
    table = unordered(1000).assign(y=lambda t: np.exp(t.feed + 0.2 * rng.normal(size=1000)))
    model, new = sensor().fit(table[:300]), table[300:]
    answer, high = model.predict(new), new["feed"] > 1
    width = answer["upper"] - answer["lower"]
    assert width[high].mean() > 4 * width[new["feed"] < -1].mean()
    assert covered(answer[high], new["y"][high]).mean() > 0.8
    assert (model.predict(new.assign(feed=new["feed"] - 3))[NUMBERS] >= 0).all(axis=None)


def test_a_signed_target_is_predicted_below_zero():
    table = unordered().assign(y=lambda t: t.y - 10)
    assert rmse(sensor().fit(table[:100]).predict(table[100:]), table["y"][100:]) < 0.2


@settings(max_examples=6)
@given(count=st.integers(4, 12), time=st.sampled_from([None, "t"]))
def test_too_few_lab_values_give_no_narrow_interval(count, time):
    table = stream(count + 5, every=1)
    with pytest.warns(UserWarning, match="too few for 95 % intervals"):
        model = sensor(time=time, coverage=0.95).fit(table[:count])
    answer = model.predict(table[count:])
    assert np.isfinite(answer["prediction"]).all()
    assert np.isinf(answer["upper"]).all()
    assert "too few" in model.summary()


def test_intervals_appear_once_updates_bring_enough_errors():
    table = stream(60, every=1)
    with pytest.warns(UserWarning, match="too few"):
        model = sensor(time="t").fit(table[:6])
    assert np.isfinite(model.update(table[6:50]).predict(table[50:])["upper"]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", [100.0, 1.5, 0.0])
def test_an_outlier_does_not_drag_the_sensor(kind, factor):
    model, _, future = fitted(kind)
    slipped = future.copy()
    slipped.loc[future["y"].dropna().index[3], "y"] *= factor
    moved = model.replay(slipped)["prediction"] - model.replay(future)["prediction"]
    assert moved.abs().max() < 0.3 * future["y"].std()


@pytest.mark.parametrize("kind", ["stream", "unordered"])
def test_nor_does_one_among_the_fitted_rows(kind):
    clean, past, future = fitted(kind)
    past.loc[[40, 80], "y"] = [9999.0, -30.0]
    model = sensor(**KINDS[kind][2]).fit(past)
    truth = future.get("truth", future["y"])
    assert rmse(model.replay(future), truth) < 1.3 * rmse(clean.replay(future), truth)
    assert any("2 outlier" in note for note in model.notes_)


def test_a_spike_in_an_input_is_flagged_while_it_matters():
    model, _, future = fitted("stream")
    clean = model.replay(future)
    future.loc[450, "feed"] = 9999
    answer = model.replay(future)
    assert answer["status"][[450, 455]].tolist() == ["unfamiliar", "short_history"]
    moved = (answer["prediction"] - clean["prediction"]).drop([450, 455])
    assert moved.abs().max() < 0.3


def test_a_real_step_is_followed():
    model, _, future = fitted("stream")
    future.loc[440:, ["y", "truth"]] += 10
    assert rmse(model.replay(future).loc[480:], future["truth"].loc[480:]) < 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_input_gets_a_prediction_and_says_so(kind):
    model, _, future = fitted(kind)
    future.loc[future.index[[3, 4]], "heat"] = [np.nan, np.inf]
    answer = model.predict(future[:6])
    assert (answer["status"] == "missing_input").tolist() == [False] * 3 + [True] * 2 + [False]
    assert np.isfinite(answer[NUMBERS]).all(axis=None)


def test_a_missing_input_widens_the_interval_and_no_input_gives_no_number():
    model, _, _ = fitted("unordered")
    new = unordered(300, seed=4)
    assert covered(model.predict(new.assign(heat=np.nan)), new["y"]).mean() > 0.85
    blind = model.predict(new.assign(heat=np.nan, feed=np.nan))
    assert blind["prediction"].isna().all()
    assert set(blind["status"]) == {"missing_input"}


def test_a_hole_inside_the_range_is_unfamiliar():
    angle = np.linspace(0, 6.2, 80)
    ring = pd.DataFrame({"feed": np.cos(angle), "heat": np.sin(angle), "y": np.cos(angle)})
    rows = pd.DataFrame({"feed": [0, 0.6, 1, 1e200], "heat": [0, 0.8, 0, 0]})
    statuses = sensor().fit(ring).predict(rows)["status"]
    assert statuses.tolist() == ["unfamiliar", "ok", "in_sample", "unfamiliar"]


def test_fit_prints_the_score_and_admits_when_it_is_no_better(capsys):
    walk = stream(200, every=1).assign(y=np.cumsum(np.random.default_rng(2).normal(size=200)))
    model = sensor(time="t", lab_delay=1, verbose=True).fit(walk)
    printed = " ".join(capsys.readouterr().out.split())
    assert "no better than the last lab value" in printed
    assert "Lab delay assumed: 1." in printed
    held = model.held_out_
    np.testing.assert_array_equal(held["last_lab"], walk["y"][held["time"] - 1])
    scores = json.loads(json.dumps(model.scores_, allow_nan=False))
    assert scores["rmse"]["sensor"] == pytest.approx(rmse(held, held["measured"]))
    assert "no better" not in fitted("stream")[0].summary()


def test_the_switch_leaves_the_estimator_exactly_as_given():
    table = stream()
    pipeline = make_pipeline(make_column_transformer(("passthrough", INPUTS)), LinearRegression())
    model = sensor(time="t", model=pipeline, adapt=False).fit(table[:400])
    labs = table[:400].dropna()
    expected = LinearRegression().fit(labs[INPUTS], labs["y"]).predict(table[INPUTS][400:])
    np.testing.assert_allclose(model.replay(table[400:])["prediction"], expected)
    assert "No input history added. No lab correction added." in " ".join(model.summary().split())
    assert not hasattr(pipeline[-1], "coef_")


@pytest.mark.parametrize("model", ["ls-svm", LinearRegression()], ids=str)
def test_a_stand_in_gets_history_lab_correction_and_intervals(model):
    table = stream()
    trained = sensor(time="t", model=model).fit(table[:400])
    answer = trained.replay(table[400:])
    assert rmse(answer, table["truth"][400:]) < 0.5 * table["truth"].std()
    assert covered(answer, table["truth"][400:]).mean() > 0.75
    assert "feed[lag 5]" in trained.scores_["history"]


def test_a_fitted_parabola_has_its_minimum_at_two():
    table = pd.DataFrame({"x": np.linspace(-1, 6, 60)}).assign(y=lambda t: (t.x - 2) ** 2)
    model = sensor(inputs=["x"]).fit(table)
    best = pbo.minimize(model.steady_state, [(-1, 6)], batched=True, max_evals=500, rng=0)
    assert best.x[0] == pytest.approx(2, abs=0.1)


def test_the_formula_is_what_predict_gives():
    model, _, future = fitted("unordered")
    rows = future[30:].assign(heat=lambda t: t.heat.where(t.feed > -1))
    answer = model.update(future[:30]).predict(rows)
    np.testing.assert_allclose(
        np.transpose(model.formula(rows[INPUTS].to_numpy())), answer[NUMBERS]
    )
    with pytest.raises(ValueError, match="time column"):
        fitted("stream")[0].formula(rows[INPUTS].to_numpy())
