"""The score leaves nothing out, and the baselines get what the sensor gets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from tests.sensor.plants import INPUTS, covered, fitted, rmse, runs, sensor, stream


def walk(rng, rows):
    return 30 + 0.1 * np.cumsum(rng.normal(size=rows))


@pytest.mark.parametrize("row", [99, 150, 199])
def test_one_typo_does_not_make_useless_inputs_look_good(row):
    table = stream(200, every=1).assign(y=walk(np.random.default_rng(2), 200))
    table.loc[row, "y"] *= 10
    model = sensor(time="t", lab_delay=1).fit(table)
    assert "last_lab" in model.scores_["no_better_than"]
    assert "no better than the last lab value" in " ".join(model.summary().split())


def test_a_real_upset_stays_in_the_score_and_in_the_coverage():
    table = stream(400, every=2)
    table.loc[[300, 302], "y"] += 200
    model = sensor(time="t").fit(table)
    held, scores = model.held_out_, model.scores_
    assert scores["rmse"]["sensor"] == pytest.approx(rmse(held, held["measured"]))
    bounded = held.dropna()
    assert scores["held_out_coverage"] == covered(bounded, bounded["measured"]).mean()
    assert scores["without_outliers"]["left_out"] == 3
    assert "Without the 3 row(s)" in " ".join(model.summary().split())


def test_a_sensor_that_is_worse_than_the_mean_says_so():
    table = stream(200, every=1).assign(y=np.random.default_rng(3).normal(size=200))
    assert "mean" in sensor(time="t").fit(table).scores_["no_better_than"]


def test_the_baselines_learn_each_lab_value_when_it_is_due():
    table = stream(100, every=1, dead_time=0)
    held = sensor(time="t", lab_delay=3).fit(table).held_out_.set_index("time")
    for row in held.index[[0, 5, -1]].astype(int):
        known = table[: row - 2]
        assert held["mean"][row] == pytest.approx(known["y"].mean())
        line = Ridge().fit(known[INPUTS], known["y"]).predict(table[INPUTS][row : row + 1])
        assert held["linear"][row] == pytest.approx(line[0], abs=0.05)


@pytest.mark.parametrize("form", ["dates", "text", "other text", "index", "numbers"])
def test_unrelated_walks_with_an_unnamed_clock_are_no_better(form):
    rng, days = np.random.default_rng(1), pd.date_range("2023-01-01", periods=200)
    table = pd.DataFrame({name: walk(rng, 200) for name in [*INPUTS, "y"]})
    clocks = {
        "text": days.astype(str),
        "other text": days.strftime("%d/%m/%Y"),
        "numbers": range(200),
    }
    table = table.set_index(days) if form == "index" else table.assign(day=clocks.get(form, days))
    model = sensor(model="ls-svm").fit(
        table.sample(frac=1, random_state=0) if form == "dates" else table
    )
    assert model.scores_["validation"] == "time"
    assert model.scores_["no_better_than"]
    assert ("the index" if form == "index" else "by day") in model.notes_[0]


def test_batches_are_scored_with_and_without_their_own_lab_values():
    model, _, future = fitted("runs")
    scores, held = model.scores_, model.held_out_
    unaided = scores["without_own_labs"]["rmse"]
    assert unaided == pytest.approx(
        np.sqrt(((held["without_own_labs"] - held["measured"]) ** 2).mean())
    )
    assert unaided > 1.2 * scores["rmse"]["sensor"]
    assert f"{unaided:.5g}" in model.summary()
    new = future[future["run"] == "R4"]
    assert covered(model.predict(new), new["truth"]).mean() > 0.8


def test_dated_batches_are_scored_by_earlier_ones_only():
    table = runs(8, rows=30)
    table["t"] = pd.Timestamp("2022") + pd.to_timedelta(table.index, unit="h")
    changed = table.assign(y=table["y"] + 5 * (table["run"] == "R7"))
    first, second = (sensor(time="t", batch="run", model="ls-svm").fit(t) for t in (table, changed))
    assert first.scores_["validation"] == "later_batches"
    pd.testing.assert_frame_equal(*(s.held_out_.query("batch < 'R7'") for s in (first, second)))
