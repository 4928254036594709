"""Running totals and rates in timed batches."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid

import pybiooptim as pbo
from tests.sensor.plants import NUMBERS, assert_same, covered, rmse, sensor


def fed(count=7, rows=40, seed=0):
    """`y` is what has been fed so far, and twice the slope of `heat`. Time steps are uneven."""
    rng, parts = np.random.default_rng(seed), []
    for run in range(count):
        t = np.r_[0, np.cumsum(rng.uniform(0.8, 1.2, rows - 1))]
        feed = 1 + 0.5 * np.sin(t / 6 + rng.uniform(0, 6)) + rng.normal(0, 0.3, rows)
        heat = 30 + 0.5 * t + rng.normal(0, 0.3, rows)
        truth = cumulative_trapezoid(feed, t, initial=0) + rng.normal(0, 0.1, rows)
        y = np.where(np.arange(rows) % 3 == 0, truth, np.nan)
        columns = {"t": t, "feed": feed, "heat": heat, "y": y, "truth": truth}
        parts.append(pd.DataFrame(columns).assign(run=f"R{run}"))
    table = pd.concat(parts, ignore_index=True)
    days = table["run"].str[1:].astype(int) * 72 + table["t"]
    return table.assign(date=pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "h").dt.round("s"))


TABLE = fed()
PAST, NEW = TABLE[TABLE["run"] != "R6"], TABLE[TABLE["run"] == "R6"]


@cache
def _fitted(time):
    return sensor(time=time, batch="run").fit(PAST)


def fitted(time="t"):
    own = object.__new__(pbo.SoftSensor)
    vars(own).update(vars(_fitted(time)))
    return own


def features(model):
    """Of the stored rows, by name."""
    feature_map, rows = model.fitted_.model.feature_map, model.memory_.rows
    found = feature_map.features(rows, np.arange(len(rows)))
    return pd.DataFrame(found, columns=feature_map.names(["feed", "heat"])), feature_map


def test_totals_are_integrals_within_a_batch_and_rates_are_slopes():
    found, feature_map = features(fitted())
    progress = feature_map.progress
    totals = [
        cumulative_trapezoid(run["feed"], run["t"], initial=0) for _, run in PAST.groupby("run")
    ]
    np.testing.assert_allclose(found["feed[total]"] * progress.duration, np.concatenate(totals))
    np.testing.assert_allclose(found["[age]"] * progress.duration, PAST["t"])
    slope = found["heat[rate]"][PAST["t"] > 15].mean() / progress.half_life
    assert slope == pytest.approx(0.5, rel=0.1)


def test_a_held_input_has_a_total_to_match_and_no_rate():
    found, feature_map = features(fitted())
    held = pd.DataFrame(
        feature_map.held(found.to_numpy(), [0], np.array([1.5])), columns=list(found)
    )
    np.testing.assert_allclose(held["feed[total]"] * feature_map.progress.duration, 1.5 * PAST["t"])
    assert (held["feed"] == 1.5).all()
    assert (held["feed[rate]"] == 0).all()
    others = [name for name in found if not name.startswith("feed")]
    pd.testing.assert_frame_equal(held[others], found[others])


@pytest.mark.parametrize("time", ["t", "date"])
def test_a_batch_with_no_sample_is_predicted_from_its_total(time):
    answer = fitted(time).predict(NEW)
    # Knowing the time alone leaves an error of about 3.
    assert rmse(answer, NEW["truth"]) < 0.5
    assert covered(answer, NEW["truth"]).mean() >= 0.8
    assert answer["status"].isin(["ok", "stale_lab"]).mean() > 0.8


@pytest.mark.parametrize("time", ["t", "date"])
def test_a_batch_whose_first_rows_are_missing_is_not_ok(time):
    answer = fitted(time).predict(NEW[20:])
    assert (answer["status"] == "short_history").all()
    assert covered(answer, NEW["truth"][20:]).mean() >= 0.8


def test_replay_equals_step_and_an_endless_batch_is_unfamiliar_and_takes_bounded_memory():
    long = fed(1, 260, seed=1).assign(run="long", heat=lambda table: 40 + np.sin(table["t"]))
    model = fitted()
    model.fitted_ = type(model.fitted_)(**vars(model.fitted_) | {"rows_kept": 20})
    assert (model.predict(long)["status"][60:] == "unfamiliar").all()
    replayed = model.replay(long)
    model.update(long[:230])
    stepped = pd.DataFrame(
        [model.step(row) for row in long[230:].to_dict("records")], long.index[230:]
    )
    assert_same(stepped[NUMBERS], replayed[NUMBERS][230:])
    assert len(model.update(fed(1, 400, seed=1).assign(run="long")[260:]).memory_.rows) < 230


def test_steady_state_takes_the_totals_that_are_usual_at_such_readings():
    rows = PAST[::3]
    said = fitted().steady_state(rows[["feed", "heat"]])
    assert np.isfinite(said).mean() > 0.9
    assert np.sqrt(np.nanmean((said - rows["truth"]) ** 2)) < 0.4 * rows["truth"].std()


def test_a_saved_sensor_answers_the_same(tmp_path):
    fitted().save(tmp_path / "fed.pbo")
    assert_same(pbo.load(tmp_path / "fed.pbo").replay(NEW), fitted().replay(NEW), 0)
