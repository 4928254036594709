"""No answer and no score may use the future, its own lab value or another batch's rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor

from pybiooptim.sensor.data.clock import SeparateClocks
from pybiooptim.sensor.kinds import Batches, Unordered
from tests.sensor.plants import (
    TIMED,
    assert_same,
    feature_map,
    fitted,
    readings,
    rmse,
    runs,
    sensor,
    stream,
    unordered,
)

CHANGES = st.floats(-50, 50).filter(lambda change: abs(change) > 0.1)


@pytest.mark.parametrize("kind", [*TIMED, "unordered"])
@given(row=st.integers(1, 49), change=CHANGES)
def test_changing_later_rows_changes_nothing_earlier(kind, row, change):
    model, _, future = fitted(kind)
    changed = future.copy()
    changed.loc[future.index[row:], ["feed", "heat", "y"]] += change
    assert_same(model.replay(changed)[:row], model.replay(future)[:row], 1e-10)


@pytest.mark.parametrize("kind", ["stream", "stand-in"])
@given(sample=st.integers(0, 40), change=CHANGES)
def test_a_lab_value_counts_from_the_row_at_which_it_is_due(kind, sample, change):
    model, _, future = fitted(kind)
    row, changed = 4 * sample, future.copy()
    changed.loc[future.index[row], "y"] += change
    before, after = model.replay(future), model.replay(changed)
    assert_same(after[: row + 6], before[: row + 6], 1e-10)
    assert after["prediction"].iloc[row + 6] != before["prediction"].iloc[row + 6]
    assert before["lab_age"].iloc[row + 6] == 6


def test_without_a_delay_a_row_still_never_knows_its_own_value():
    table = stream(200, every=1)
    answer = sensor(time="t").fit(table[:150]).replay(table[150:])
    assert (answer["lab_age"] == 1).all()


def test_a_fitted_value_that_is_not_yet_due_shapes_nothing():
    model, past, future = fitted("stream")
    past.loc[396, "y"] += 1
    other = sensor(time="t", lab_delay=6).fit(past)
    assert other.scores_ == model.scores_
    assert_same(other.predict(future[:2]), model.predict(future[:2]), 1e-10)
    assert other.predict(future)["prediction"][402] != model.predict(future)["prediction"][402]


@pytest.mark.parametrize("model", ["auto", KNeighborsRegressor(1)], ids=["auto", "memoriser"])
@pytest.mark.parametrize("batch", [None, "run"])
def test_predicting_the_fitted_table_cannot_recall_noise(model, batch):
    table = runs(3) if batch else stream(120, every=1)
    table["y"] = np.random.default_rng(77).normal(size=len(table))
    answer = sensor(time="t", batch=batch, model=model).fit(table).predict(table)
    assert rmse(answer, table["y"]) > 0.95 * table["y"].std()
    assert (answer["status"] == "in_sample").mean() > 0.95


@pytest.mark.parametrize("kind", TIMED)
@given(sample=st.integers(2, 14), change=CHANGES)
def test_no_fitted_row_uses_its_own_or_a_later_lab_value(kind, sample, change):
    model, past, _ = fitted(kind)
    row, before = 12 * sample, model.predict(past)
    model.update(past[row:].assign(y=past["y"] + change), force=True)
    assert_same(model.predict(past)[: row + 1], before[: row + 1], 1e-10)


@pytest.mark.parametrize("kind", [*TIMED, "unordered"])
def test_predict_never_reads_the_target(kind):
    model, _, future = fitted(kind)
    assert_same(model.predict(future.assign(y="?")), model.predict(future.drop(columns="y")), 0)


@given(lengths=st.lists(st.integers(1, 12), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_lags_and_averages_never_mix_batches(lengths, seed):
    batch = np.repeat(np.arange(len(lengths)), lengths)
    time = np.cumsum(np.random.default_rng(seed).uniform(0.2, 3, len(batch)))
    rows = readings(100.0 * batch[:, None], time, batch)
    features = feature_map([(0, 3, 0), (0, 0, 8), (0, 2, 2)]).features(rows, np.arange(len(rows)))
    np.testing.assert_allclose(features, np.tile(rows.x, 4), atol=1e-9)


@given(count=st.integers(2, 20), timed=st.booleans(), seed=st.integers(0, 99))
def test_no_batch_is_on_both_sides_of_a_split(count, timed, seed):
    batch, time = np.repeat(np.arange(count), 5), np.tile(np.arange(5.0), count)
    rows, kind = readings(time[:, None], time, batch), Batches() if timed else Unordered()
    folds = kind.split(rows, SeparateClocks(0.0, 1.0, np.zeros(count)), seed, None).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(rows)))
    assert not any(set(batch[fold.train]) & set(batch[fold.test]) for fold in folds)


def test_drift_does_not_cross_a_batch():
    model, _, _ = fitted("runs")
    process = model.fitted_.model.correction
    rows = replace(model.memory_.labs.take([0] * 3), batch=np.r_[0, 0, 1], time=np.r_[5.0, 6, 6])
    points = process.design.apply(rows)
    drift = type(process.covariance)(process.covariance.terms[-1:]).matrix(points, points)
    assert drift[0, 1] > 0
    assert drift[0, 2] < 1e-300


def test_held_out_predictions_ignore_everything_after_them():
    model, past, _ = fitted("stream")
    past.loc[350:, ["feed", "y"]] *= 1.1
    changed = sensor(time="t", lab_delay=6).fit(past).held_out_
    assert_same(changed[changed["time"] < 350], model.held_out_.query("time < 350"))


def test_a_held_out_batch_does_not_reach_the_model_that_scores_it():
    table = unordered(90).assign(run=np.arange(90) % 3)
    shifted = table.assign(y=table["y"] + 5 * (table["run"] == 1))
    first, second = (
        sensor(batch="run", model=KNeighborsRegressor(1)).fit(t).held_out_.query("batch == '1'")
        for t in (table, shifted)
    )
    pd.testing.assert_series_equal(first["prediction"], second["prediction"])


def test_replicates_do_not_flatter_the_score():
    table = unordered(60).assign(y=np.random.default_rng(1).normal(size=60))
    assert sensor().fit(pd.concat([table] * 2)).scores_["normalized_rmse"]["sensor"] > 0.9
