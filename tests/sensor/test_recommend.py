"""`recommend` on a simulated jar test whose dose response is known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.sensor.plants import fitted, sensor


def jars(rows=250):
    """The dose removes colour by itself, and more by lowering the pH."""
    rng = np.random.default_rng(0)
    raw, dose = rng.uniform(6, 10, rows), rng.uniform(0, 40, rows)
    ph = 8 - 0.04 * dose + 0.25 * rng.normal(size=rows)
    y = raw - 0.06 * dose + (ph - 8) + 0.02 * rng.normal(size=rows)
    return pd.DataFrame({"raw": raw, "dose": dose, "ph": ph, "y": y})


@cache
def jar_sensor(*inputs):
    table = jars()
    if "ph" not in inputs:
        table["y"] -= table["ph"] - 8 + 0.04 * table["dose"]
    return sensor(inputs=list(inputs)).fit(table)


def test_the_least_dose_whose_interval_meets_the_limit():
    model, water = jar_sensor("raw", "dose"), pd.DataFrame({"raw": [6.5, 8.0, 9.0]}, list("abc"))
    advice = model.recommend(water, adjust="dose", within=(0, 80), at_most=7.0)
    assert advice["dose"].tolist() == pytest.approx([0, 10.4, 20.4], abs=0.5)
    assert advice["status"].tolist() == ["ok"] * 3
    there = model.predict(water.assign(dose=advice["dose"]))
    pd.testing.assert_series_equal(there["upper"], advice["upper"])
    assert (advice["upper"] <= 7).all()
    assert (model.predict(water.assign(dose=advice["dose"] - 0.1))["upper"][1:] > 7).all()


def test_it_stays_inside_the_data_and_says_when_no_setting_does():
    model, water = jar_sensor("raw", "dose"), pd.DataFrame({"raw": [9.5, 30, np.nan]})
    advice = model.recommend(water, "dose", (0, 80), at_most=5.0)
    assert advice["status"].tolist() == ["unreachable", "unfamiliar", "missing_input"]
    assert advice["dose"].isna().all()
    outside = model.recommend(water[:1], "dose", (60, 80), at_most=9.0)
    assert outside["status"].tolist() == ["unfamiliar"]
    assert outside["dose"].isna().all()


def test_an_input_that_moves_with_the_dose_is_refused_until_named():
    model = jar_sensor("raw", "dose", "ph")
    water = pd.DataFrame({"raw": [8.0, 8.0], "dose": [30, np.nan], "ph": [6.8, np.nan]})
    with pytest.raises(ValueError, match=r"'ph' moved with 'dose'.*follows="):
        model.recommend(water, "dose", (0, 40), at_most=6.5)
    advice = model.recommend(water, "dose", (0, 40), at_most=6.5, follows=["ph"])
    # Where the pH was never measured, its scatter of 0.25 costs 1.645 * 0.25 / 0.1 more.
    assert advice["dose"].tolist() == pytest.approx([15.5, 19.5], abs=1.5)
    assert advice["ph"].tolist() == pytest.approx([7.4, 7.2], abs=0.1)


def test_a_lagged_input_is_set_for_the_steady_state():
    model, _, future = fitted("stream")
    advice = model.recommend(future[:1].assign(heat=0.0), "feed", (-2, 2), at_least=21.0)
    settled = 20 + 2 * advice["feed"].item() + 1.5 * np.sin(400 / 70)
    assert 21 < settled < 22


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_most": None}, "Give the limit"),
        ({"within": (5, 1)}, r"within\[1\]"),
        ({"within": 5}, "within=5"),
        ({"adjust": "y"}, "no column 'y'"),
        ({"follows": ["dose"]}, "different inputs"),
        ({"at_most": np.nan}, "at_most=nan"),
    ],
)
def test_mistakes_are_named(options, message):
    request = {"adjust": "dose", "within": (0, 40), "at_most": 7} | options
    with pytest.raises(ValueError, match=message):
        jar_sensor("raw", "dose").recommend(jars(2), **request)


def test_at_no_dose_a_follower_stands_where_the_blanks_do():
    rng, table = np.random.default_rng(1), jars(300)
    table["raw_ph"] = rng.uniform(7, 9, 300)
    table.loc[:24, "dose"] = 0.0
    acid = (table["dose"] > 0) * (table["raw_ph"] - 7)  # went in along with every dose
    table["ph"] = table["raw_ph"] - acid - 0.02 * table["dose"] + 0.05 * rng.normal(size=300)
    model = sensor(inputs=["raw", "raw_ph", "dose", "ph"]).fit(table)
    water = pd.DataFrame({"raw": [8.0], "raw_ph": [8.7]})
    advice = model.recommend(water, "dose", (0, 40), at_most=20, follows=["ph"])
    assert advice[["dose", "ph"]].iloc[0].tolist() == pytest.approx([0, 8.7], abs=0.15)


def test_a_steady_state_outside_the_data_is_flagged():
    model, _, _ = fitted("stream")
    rows = pd.DataFrame({"feed": [0.5, -9.0], "heat": 0.0})
    assert model.steady_answers(rows)["status"].tolist() == ["ok", "unfamiliar"]
    assert np.isnan(model.steady_state(rows)).tolist() == [False, True]
    assert np.isfinite(model.steady_state(rows, extrapolate=True)).all()
