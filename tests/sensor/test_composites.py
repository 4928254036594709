"""Composite samples, on a simulated works whose hourly truth is known."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import pybiooptim as pbo
from pybiooptim.sensor.data.sampler import Sampler
from tests.sensor.plants import NUMBERS, assert_same, covered, readings, rmse

INPUTS, CUT = ["flow", "load"], 80 * 24


@cache
def works(starts=0, weighted=False, zone=None):
    """Readings, a sheet with dates alone, and the true mean of the 24 hours before each row."""
    rng, hours = np.random.default_rng(0), np.arange(120 * 24)
    slow = lfilter([0.4], [1, -0.9], rng.normal(size=(2, len(hours))))
    flow = np.exp(0.5 * slow[0] + 0.8 * np.sin(hours * np.pi / 12))
    load = 5 + slow[1] + rng.normal(size=len(hours))
    table = pd.DataFrame({"flow": flow, "load": load})
    table.insert(0, "t", pd.date_range("2024-02-01", periods=len(hours), freq="h", tz=zone))
    pace = table["flow"] ** weighted
    truth = ((10 + 4 * table["load"]) * pace).rolling(24).sum() / pace.rolling(24).sum()
    begun = table[table["t"].dt.hour == starts]
    values = truth.shift(-23)[begun.index] + 0.1 * rng.normal(size=len(begun))
    lab = pd.DataFrame({"t": begun["t"].dt.normalize(), "y": values}).dropna()
    return pbo.merge_lab(table, lab, time="t"), truth.shift(1)


@cache
def fit(starts=0, weighted=False, zone=None, **settings):
    sensor = pbo.SoftSensor("y", INPUTS, "t", lab_delay="4h", lab_covers="24h", verbose=False)
    return sensor.set_params(**settings).fit(works(starts, weighted, zone)[0][:CUT])


def test_every_row_is_answered_with_the_mean_of_the_day_before_it():
    table, truth = works()
    answer = fit().replay(table[CUT:])
    assert rmse(answer, truth[CUT:]) < 0.1 < 2 < truth.std()
    assert (answer["status"] == "ok").mean() > 0.9
    assert covered(answer, truth[CUT:]).mean() > 0.85
    assert "mean over the 1 d up to its row" in " ".join(fit().summary().split())


@pytest.mark.parametrize(("starts", "zone"), [("08:00", None), (8, None), ("8h", "Europe/Berlin")])
def test_the_sampler_starts_at_its_hour_also_in_summer_time(starts, zone):
    table, truth = works(8, zone=zone)
    sensor = fit(8, zone=zone, lab_starts=starts)
    assert rmse(sensor.replay(table[CUT:]), truth[CUT:]) < 0.1
    ends = sensor.held_out_["time"]
    assert set((ends.dt.tz_convert(zone) if zone else ends).dt.hour) <= {8, 9}
    assert sensor.scores_["rmse"]["sensor"] < 0.15


def test_a_flow_proportional_sampler_needs_its_weights():
    table, truth = works(weighted=True)
    weighted = rmse(fit(weighted=True, lab_weight="flow").replay(table[CUT:]), truth[CUT:])
    assert weighted < 0.1 < 0.4 < rmse(fit(weighted=True).replay(table[CUT:]), truth[CUT:])


def test_the_means_are_those_of_readings_that_stand_until_the_next():
    rng = np.random.default_rng(1)
    time, x = np.cumsum(rng.integers(1, 4, 60)), rng.uniform(1, 2, (60, 2))
    means, _ = Sampler(10.0, weight=0).average(readings(x, time), x, 0 * x, 2.0)
    every = pd.DataFrame(x, time).reindex(range(time[0], time[-1] + 1), method="ffill")
    sums = every.mul(every[0], axis=0).rolling(10, 1).sum()
    expected = sums.div(every[0].rolling(10, 1).sum(), axis=0).shift(1)
    np.testing.assert_allclose(means[1:], expected.loc[time[1:]])


def test_a_value_counts_from_the_end_of_its_span_and_its_delay():
    later = works()[0][CUT:]
    changed = later.assign(y=later["y"] + 1 * (later.index == CUT + 48))
    moved = fit().replay(changed)["prediction"] != fit().replay(later)["prediction"]
    assert moved.idxmax() == CUT + 48 + 24 + 4


def test_a_span_that_is_still_open_at_the_fit_shapes_nothing():
    table = works()[0][: CUT + 6]
    sensors = [
        copy(fit())
        .set_params(lab_delay=0)
        .fit(table.assign(y=table["y"] + off * (table.index == CUT)))
        for off in (0, 1)
    ]
    assert sensors[0].scores_ == sensors[1].scores_
    first, second = (each.predict(works()[0][CUT + 6 : CUT + 30]) for each in sensors)
    assert (first["prediction"] != second["prediction"]).idxmax() == CUT + 25  # not its own row
    assert "in_sample" not in set(first["status"])


def test_steps_give_what_a_replay_gives_and_a_value_is_forgotten_by_its_stamp():
    later, sensor = works()[0][CUT : CUT + 60], copy(fit())
    steps = pd.DataFrame([sensor.step(row) for row in later.to_dict("records")], later.index)
    assert_same(steps[NUMBERS], fit().replay(later)[NUMBERS])
    never = copy(fit()).update(later.assign(y=later["y"].mask(later.index == CUT + 24)))
    following = works()[0][CUT + 60 : CUT + 70]
    sensor.forget(later.loc[[CUT + 24], ["t"]])
    assert_same(sensor.predict(following), never.predict(following))


def test_a_span_with_an_outage_in_it_is_not_ok():
    table, truth = works()
    later = table[CUT:].drop(index=range(CUT + 100, CUT + 115))
    answer = fit().replay(later)
    after = answer.loc[CUT + 115 : CUT + 125]
    assert set(after["status"]) == {"short_history"}
    assert covered(after, truth[after.index]).mean() > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lab_covers": 24}, "a duration such as"),
        ({"lab_starts": "25:00"}, "a time of day"),
        ({"lab_weight": "rain"}, "no column 'rain'"),
        ({"lab_covers": None, "lab_starts": "08:00"}, "needs lab_covers="),
        ({"time": None, "lab_delay": None}, "no time column"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(**settings)
