"""Among the rows marked `ok` the intervals hold their share, whatever has gone wrong."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from tests.sensor import faults
from tests.sensor.plants import NUMBERS, assert_same, covered, fitted, rmse, runs, sensor, stream

INPUTS = ["feed", "heat", "idle"]


@cache
def simulated(seed, dead_time=None):
    """A sensor for a random plant, and the rows that follow its fit."""
    rng, rows = np.random.default_rng(seed), np.arange(1000)
    memory, every, delay = rng.choice([0, 0.7, 0.95]), rng.choice([2, 3, 5]), rng.choice([0, 2, 8])
    dead = rng.choice([0, 3, 12]) if dead_time is None else dead_time
    x = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(3, len(rows) + dead)))
    truth = 30 + 3 * x[0, rows] + 2 * np.tanh(x[1, dead:]) + np.sin(rows / 70)
    truth += rng.choice([0.1, 0.5]) * rng.normal(size=len(rows))
    table = pd.DataFrame(20 + x[:, dead:].T, columns=INPUTS).assign(t=rows, truth=truth)
    table["y"] = table["truth"].where(rows % every == 0)
    return sensor(inputs=INPUTS, time="t", lab_delay=int(delay)).fit(table[:450]), table[450:]


def plant(seed, start=500, probe="feed", **options):
    model, table = simulated(seed, **options)
    return model, faults.Plant(table, "y", "t", INPUTS, probe, model.lab_delay, start)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 5),
    start=st.integers(460, 650),
    probe=st.sampled_from(INPUTS[:2]),
    chosen=st.lists(st.sampled_from(faults.FAULTS[1:]), min_size=1, max_size=2, unique=True),
)
def test_ok_rows_hold_their_share(seed, start, probe, chosen):
    model, healthy = plant(seed, start, probe)
    rng = np.random.default_rng(start)
    chosen.sort(key=lambda fault: fault is faults.late_and_repeated_rows)  # it repeats the others
    found = faults.outcome(model, healthy, chosen, rng)
    # Two rows more may miss, so that a handful of `ok` rows cannot fail by chance.
    assert found["held"] >= 0.8 * found["ok"] - 2


@pytest.mark.parametrize("seed", range(6))
def test_a_healthy_plant_is_ok(seed):
    model, table = simulated(seed)
    answer = model.replay(table)
    assert (answer["status"] == "ok").mean() >= 0.9
    assert ((answer["status"] == "ok") == (answer["reason"] == "")).all()


@pytest.mark.parametrize("value", [None, 0.0, -9999.0])
def test_a_stuck_probe_is_named_widens_the_interval_and_is_not_learned(value):
    model, _, future = fitted("stream")
    clean, stuck = model.replay(future), future.index.isin(range(420, 520))
    future.loc[stuck, "feed"] = future["feed"][420] if value is None else value
    answer = model.replay(future)
    during, after = answer.loc[423:519], answer.loc[540:]
    assert set(during["status"]) == {"stuck_input"}
    assert during["reason"].str.contains("feed is stuck").all()
    assert not during["reason"].str.contains("heat").any()
    assert covered(during, future["truth"][during.index]).mean() > 0.85
    assert rmse(after, future["truth"][after.index]) < 1.3 * rmse(
        clean.loc[540:], future["truth"][after.index]
    )
    model.update(future[:100])
    assert "feed is stuck" in model.health().reasons[0]
    assert set(model.predict(future[100:110])["status"]) == {"stuck_input"}


def test_with_every_probe_frozen_the_lab_values_still_give_an_interval():
    model, _, future = fitted("stream")
    answer = model.replay(future.assign(feed=0.3, heat=0.1))[3:]
    assert set(answer["status"]) == {"stuck_input"}
    assert covered(answer, future["truth"][3:]).mean() > 0.85


@pytest.mark.parametrize("value", [0.7, -9999.0])
def test_a_probe_that_died_during_the_fit_is_not_taken_for_normal(value):
    table = stream()
    table.loc[310:, "heat"] = value
    model = sensor(time="t").fit(table[:400])
    assert any(note.startswith("heat is stuck in 8") for note in model.notes_)
    assert set(model.replay(table[400:])["status"]) == {"stuck_input"}


@pytest.mark.parametrize(
    "still",
    [
        np.full(600, 2.0),
        np.repeat([1.0, 2, 1, 3, 2, 2, 2, 2, 2, 2], 60),
        np.r_[np.tile(np.repeat([1.0, 2, 3], 10), 13), np.full(210, 2.0)],
        np.where(np.arange(600) % 50 < 30, 0, np.random.default_rng(0).uniform(1, 2, 600)),
        np.repeat(np.random.default_rng(0).normal(size=100), 6),
    ],
    ids=["constant", "set-point", "set-point that settles", "pump", "slow analyser"],
)
def test_what_stood_still_in_the_fit_is_not_stuck(still):
    table = stream().assign(valve=still)
    answer = sensor(inputs=["feed", "heat", "valve"], time="t").fit(table[:400]).replay(table[400:])
    assert "stuck_input" not in set(answer["status"])


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_lags_that_reach_into_an_outage_are_short_history(seed):
    model, table = simulated(seed, dead_time=12)
    answer = model.replay(table[table.index % 90 >= 30])
    just_after = answer[answer.index % 90 < 40]
    assert (just_after["status"] == "short_history").mean() > 0.8
    assert covered(just_after, table["truth"][just_after.index]).mean() > 0.8
    assert (answer["status"][answer.index % 90 > 60] == "ok").mean() > 0.85


def test_only_the_newest_row_is_short_history_and_step_mends_it():
    model, _, future = fitted("stream")
    answer = pd.concat([model.predict(future[row : row + 1]) for row in range(6, 24)])
    assert set(answer["status"]) == {"short_history"}
    assert answer["reason"].str.contains(r"of feed .* step").all()
    assert covered(answer, future["truth"][6:24]).mean() > 0.8
    assert [model.step(row)["status"] for row in future[:24].to_dict("records")].count("ok") > 20


def test_a_batch_that_is_joined_late_is_short_history():
    table = runs(4).assign(y=lambda t: t["y"] + 3 * t["feed"].shift(1))
    model = sensor(time="t", batch="run").fit(table[:180])
    assert model.predict(table[180:181])["status"].item() != "short_history"
    assert model.predict(table[190:191])["status"].item() == "short_history"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", [faults.fouled_probe, faults.other_units])
def test_what_only_the_lab_can_show_is_degraded_within_five_lab_values(seed, fault):
    model, healthy = plant(seed)
    faulty = fault(healthy, np.random.default_rng(seed))
    status = model.replay(faulty.table)["status"]
    fifth = faulty.table.loc[faulty.samples[faulty.samples > 512][4], "t"] + model.lab_delay
    assert "degraded" in set(status.loc[500:fifth])


def test_degraded_ends_when_the_intervals_hold_again():
    model, _, future = fitted("stream")
    future.loc[420:, ["y", "truth"]] += 3
    answer = model.replay(future)
    assert "degraded" in set(answer["status"].loc[420:446])
    assert (answer["status"].loc[520:] == "ok").mean() > 0.9


def test_a_sensor_that_is_worse_than_the_mean_stays_degraded_and_unwell():
    model, _, _ = fitted("stream")
    table = stream(1400)[400:]
    table["feed"] = np.random.default_rng(5).normal(size=len(table))  # wired to the wrong probe
    assert (model.replay(table)["status"][60:] == "degraded").mean() > 0.7
    health = model.update(table).health()
    assert not health.ok
    assert health.rmse["sensor"] > 5 * health.fit["rmse"]["sensor"]


@pytest.mark.parametrize("change", [lambda y: y - 35, lambda y: y + 200, lambda y: y * 1000])
def test_a_target_that_leaves_its_range_is_followed_or_degraded(change):
    model, _, _ = fitted("stream")
    table = stream(2000)[400:].assign(y=lambda t: change(t.y), truth=lambda t: change(t.truth))
    answer, truth = model.replay(table)[30:], table["truth"][30:]
    ok = answer["status"] == "ok"
    assert covered(answer, truth)[ok].sum() >= 0.8 * ok.sum()
    assert ((answer["prediction"] - truth).abs()[ok] > 2 * truth.std()).sum() <= 0.05 * ok.sum()
    assert abs((answer["prediction"] - truth)[-400:].mean()) < 2 * truth.std()


@pytest.mark.parametrize("kind", ["stream", "runs", "unordered"])
def test_two_typos_are_not_ok_and_forget_restores_the_answers(kind):
    (model, _, future), (other, _, _) = fitted(kind), fitted(kind)
    slips = future["y"].dropna().index[2:4]
    given, rest = future[:26] if kind != "unordered" else future[:4], future[26:36]
    model.update(given.assign(y=given["y"].mask(given.index.isin(slips), 10 * given["y"])))
    if kind != "runs":
        assert "ok" not in set(model.predict(rest)["status"])
        assert not model.health().ok
    model.forget(future.loc[slips].drop(columns="y"))
    other.update(given.assign(y=given["y"].mask(given.index.isin(slips))))
    assert_same(model.predict(rest), other.predict(rest))
    assert model.health().rmse == pytest.approx(other.health().rmse)
    with pytest.raises(ValueError, match="no lab value at any of these rows"):
        model.forget(future.loc[slips])


def test_two_typos_at_the_end_of_the_fit_are_not_ok():
    table = stream()
    table.loc[[392, 396], "y"] *= 10
    assert set(sensor(time="t").fit(table[:400]).predict(table[400:404])["status"]) == {"degraded"}


def test_a_sample_whose_time_is_corrected_is_forgotten_at_the_old_one():
    (model, _, future), (other, _, _) = fitted("stream"), fitted("stream")
    model.update(future[:20].assign(y=np.nan)).update(pd.DataFrame({"t": [405.5], "y": [23.0]}))
    model.forget(pd.DataFrame({"t": [405.5]})).update(pd.DataFrame({"t": [409], "y": [23.0]}))
    other.update(future[:20].assign(y=np.where(future["t"][:20] == 409, 23.0, np.nan)))
    assert_same(model.predict(future[20:30]), other.predict(future[20:30]))


@pytest.mark.parametrize("regular", [True, False])
def test_a_tag_that_is_logged_only_on_change_is_ok(regular):
    table, rng = stream(900), np.random.default_rng(0)
    changes = (table["t"] % 50 == 0) if regular else (rng.random(900) < 0.03) | (table["t"] == 0)
    table["valve"] = pd.Series(rng.uniform(1, 2, 900)).where(changes)
    table[["y", "truth"]] += table["valve"].ffill().to_numpy()[:, None]
    model = sensor(inputs=["feed", "heat", "valve"], time="t").fit(table[:600])
    answer = model.replay(table[600:])
    assert (answer["status"] == "ok").mean() > 0.9
    assert covered(answer, table["truth"][600:]).mean() > 0.8


def test_the_reason_lists_all_that_applies():
    model, _, future = fitted("stream")
    answer = model.predict(future.assign(feed=0.5, heat=np.nan)).iloc[-1]
    assert answer["status"] == "missing_input"
    assert (
        answer["reason"]
        == "no reading of heat; the reading of feed is stuck; a lab value is overdue"
    )


def test_a_lab_that_samples_one_point_of_a_cycle_gets_wider_intervals_at_the_others():
    table = stream(1500, every=8, dead_time=0)
    wave = np.sin(2 * np.pi * table["t"] / 8)
    table["truth"] += np.tanh(table["heat"] + 2 * wave) - np.tanh(table["heat"]) + 0.3 * wave
    table["heat"] += 2 * wave
    model = sensor(time="t").fit(table[:1000])
    answer = model.replay(table[1000:])
    assert any("one point of a cycle" in note for note in model.notes_)
    assert covered(answer, table["truth"][1000:])[answer["status"] == "ok"].mean() > 0.8
    assert not any("cycle" in note for note in fitted("stream")[0].notes_)
    assert np.isfinite(answer[NUMBERS]).all(axis=None)
