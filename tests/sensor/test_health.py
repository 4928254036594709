"""Health says since when the sensor has been as it is, and what to do."""

import numpy as np
import pytest

from tests.sensor.plants import fitted


def test_a_sensor_that_was_never_unwell_is_well_since_its_fit():
    sensor, _, future = fitted("stream")
    assert sensor.health().since == "399"
    health = sensor.update(future).health()
    assert (health.since, health.advice) == ("400", [])


@pytest.mark.parametrize(("value", "status"), [(0.5, "stuck_input"), (np.nan, "missing_input")])
def test_a_fault_is_dated_by_the_first_row_that_had_it(value, status):
    sensor, _, future = fitted("stream")
    future.loc[480:, "heat"] = value
    first = (sensor.replay(future)["status"] == status).idxmax()
    health = sensor.update(future).health()
    assert (health.ok, health.since) == (False, str(first))
    assert f"in trouble since {first}." in " ".join(str(health).split())
    assert "instrument" in health.advice[0]


def test_after_a_repair_it_is_well_since_the_repair():
    sensor, _, future = fitted("stream")
    future.loc[480:519, "heat"] = 0.5
    health = sensor.update(future).health()
    assert (health.ok, health.since) == (True, "520")


@pytest.mark.parametrize(("kind", "first"), [("stream", 500), ("runs", 270), ("unordered", 130)])
def test_growing_errors_are_dated_by_the_lab_value_that_showed_them(kind, first):
    sensor, _, future = fitted(kind)
    future.loc[first:, "y"] += 30 * np.random.default_rng(3).normal(size=len(future.loc[first:]))
    since = {"stream": "500", "runs": "30 in batch R4", "unordered": "20 lab value(s) ago"}
    health = sensor.update(future).health()
    assert (health.ok, health.since) == (False, since[kind])
