"""A challenger is scored as it would have run, and takes over with nothing lost."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import pybiooptim as pbo
from pybiooptim.sensor.succession import hand_over, refit
from pybiooptim.sensor.succession.trial import judge
from pybiooptim.storage import rollback, save_version, version_name
from tests.sensor import plants
from tests.sensor.plants import assert_same, rmse

START = pd.Timestamp("2024-03-01", tz="Europe/Berlin")


def dated(table):
    return table.assign(t=START + pd.to_timedelta(table.index, "h"))


# The table, its settings, and the rows at which the fit, the held-back part and the files end.
CASES = {
    "stream": (lambda: plants.stream(700), {"time": "t", "lab_delay": 6}, 200, 452, 600),
    "dated runs": (
        lambda: dated(plants.runs(11)), {"time": "t", "batch": "run", "lab_delay": "2h"},
        180, 420, 540,
    ),
    "runs": (lambda: plants.runs(11), {"time": "t", "batch": "run", "lab_delay": 2}, 180, 420, 540),
    "unordered": (lambda: plants.unordered(260), {}, 60, 160, 220),
}  # fmt: skip


@cache
def changed_plant(kind):
    """A sensor that has learned every row, in a plant where `heat` has since begun to matter."""
    make, settings, cut, *_ = CASES[kind]
    table = make()
    if "t" in table:
        table.loc[cut:, "y"] += 6 * table["heat"].shift(2)
    else:
        table.loc[: cut - 1, "heat"] *= 0.01
    first = plants.sensor(model="ls-svm", **settings).fit(table[:cut])
    return first, copy(first).update(table[cut:]), table


@pytest.mark.parametrize("kind", CASES)
def test_both_errors_are_those_of_a_replay_on_rows_that_neither_was_fitted_on(kind):
    (first, sensor, table), (cut, start, _) = changed_plant(kind), CASES[kind][2:]
    found = refit(sensor, table)
    truth = table["y"][start:].dropna()
    theirs = first.replay(table[cut:]).loc[truth.index]
    ours = clone(first).fit(table[:start]).replay(table[start:]).loc[truth.index]
    compared = found.comparisons["y"]
    assert compared.lab_values == len(truth)
    assert compared.in_service == pytest.approx(rmse(theirs, truth))
    assert compared.challenger == pytest.approx(rmse(ours, truth))
    assert found.replaced
    assert version_name(found.sensor) == version_name(clone(first).fit(table))
    # Whether the sensor had been given those rows makes no difference.
    assert refit(first, table).comparisons == found.comparisons


@pytest.mark.parametrize("kind", CASES)
def test_the_winner_has_what_the_old_one_had_beyond_the_files(kind):
    (_, sensor, table), (cut, _, end) = changed_plant(kind), CASES[kind][2:]
    found = refit(sensor, table[cut:end])
    expected = clone(sensor).fit(table[cut:end]).update(table[end:])
    assert found.replaced
    np.testing.assert_array_equal(found.sensor.memory_.labs.y, expected.memory_.labs.y)
    assert_same(found.sensor.predict(table[-20:]), expected.predict(table[-20:]))


def test_a_lab_sheet_that_ends_early_loses_nothing_and_a_value_taken_out_stays_out():
    _, sensor, table = changed_plant("stream")
    files = table.assign(y=table["y"].mask((table.index >= 650) | (table.index == 300)))
    kept = refit(sensor, files).sensor.memory_.labs.time
    np.testing.assert_array_equal(kept, table["y"].dropna().index.drop(300))


def test_lab_values_whose_readings_have_left_the_memory_are_handed_over_too():
    table = plants.stream(3000, every=10)
    old = plants.sensor(time="t", model="ls-svm", adapt=False).fit(table[:300]).update(table[300:])
    assert old.memory_.rows.time[0] > 500
    new = hand_over(old, clone(old).fit(table[:400]))
    np.testing.assert_array_equal(new.memory_.labs.y, table["y"].dropna())


def test_labels_limits_and_composites_are_handed_over():
    table = dated(plants.stream(400)).assign(line=np.tile(["c", "b", "b", "c", "c"], 80))
    table.loc[:50, "line"] = "a"
    table["y"] = table["y"].astype(object).mask(table["y"] < 17, "<17")
    settings = {"inputs": ["line", "feed"], "time": "t", "lab_covers": "8h", "model": "ls-svm"}
    old = plants.sensor(**settings).fit(table[:200]).update(table[200:])
    new = clone(old).fit(table[100:300])
    handed, expected = hand_over(old, new), copy(new).update(table[300:])
    assert handed.memory_.labs.take(slice(-25, None)).censored.any()
    np.testing.assert_array_equal(handed.memory_.rows.x, expected.memory_.rows.x)
    assert_same(handed.predict(table[-20:]), expected.predict(table[-20:]))


def test_a_challenger_that_knows_less_of_an_unchanged_plant_is_turned_down():
    sensor, _, future = plants.fitted("stream")
    found = refit(sensor.update(future), future)
    assert (found.replaced, found.sensor) == (False, sensor)
    assert "stays" in str(found)


@pytest.mark.parametrize("kind", ["stream", "runs", "unordered"])
def test_the_fitted_period_is_no_evidence(kind):
    sensor, past, future = plants.fitted(kind)
    few = future.loc[: future["y"].dropna().index[8]]
    with pytest.raises(ValueError, match=r"9 lab value\(s\) of 'y' are too few"):
        refit(sensor.update(few), pd.concat([past, few]))


def test_one_target_must_gain_and_none_may_lose():
    table = changed_plant("stream")[2].assign(z=plants.stream(700)["y"])
    sensor = plants.sensor(target=["y", "z"], time="t", model="ls-svm").fit(table[:200])
    found = refit(sensor.update(table[200:]), table[:600])
    assert found.replaced
    assert [own.memory_.labs.time[-1] for own in found.sensor.sensors_.values()] == [696, 696]
    found = refit(
        sensor, table.assign(z=table["z"].mask((table.index < 436) & (table.index % 40 > 0)))
    )
    assert [each.verdict for each in found.comparisons.values()] == ["better", "worse"]
    assert not found.replaced


@pytest.mark.parametrize("size", [10, 40, 200])
def test_an_equal_challenger_seldom_wins_and_one_with_half_the_error_mostly_does(size):
    errors = np.abs(np.random.default_rng(0).normal(size=(400, 2, size)))

    def wins(scale):
        return np.mean([judge(old, scale * new).verdict == "better" for old, new in errors])

    assert wins(1) < 0.07
    assert wins(0.5) > (0.95 if size > 10 else 0.5)


@pytest.mark.parametrize("exact", [False, True])
def test_a_rollback_past_a_refit_keeps_the_rows_that_run_has_learned_since(tmp_path, exact):
    (first, _, table), path = changed_plant("stream"), tmp_path / "y.pbo"
    old = copy(first).update(table[200:600])
    old.save(path)
    save_version(new := refit(old, table[:600]).sensor, path, "refit")
    for start in range(600, 700, 20):
        save_version(new.update(table[start : start + 20]), path, "run")
    assert rollback(path, exact=exact).replaced_by == "refit"
    expected = old if exact else old.update(table[600:])
    assert_same(pbo.load(path).predict(table[-9:]), expected.predict(table[-9:]))
    rollback(path)
    assert_same(pbo.load(path).predict(table[-9:]), new.predict(table[-9:]))


def test_a_refit_mends_the_simulated_plants_fouled_probe():
    plant = pbo.datasets.simulate_plant_record(fouled_from=101)
    sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    assert not sensor.fit(plant.table[:1200]).update(plant.table[1200:]).health().ok
    found = refit(sensor, plant.table)
    assert found.replaced
    assert found.sensor.health().ok
