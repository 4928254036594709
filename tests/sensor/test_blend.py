"""A stream's members: what each sees, how they are weighed, and where that pays."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.models.views import Anchors
from tests.sensor.plants import assert_same, fitted, rmse, sensor, stream


def lab_rows(time, y, batch=0):
    zeros = np.zeros(len(y), dtype=np.int64)
    time, y = np.array(time, dtype=float), np.array(y, dtype=float)
    return Examples(zeros + batch, time, zeros, time[:, None], y, 0 * y)


def test_the_past_is_that_of_one_batch_and_only_what_is_due():
    labs = lab_rows([0, 2, 4, 9, 1, 5], [1, 3, 8, 4, 100, 200], np.array([0, 0, 0, 0, 1, 1]))
    past = Anchors(3.0, 6.0, np.array([1, 3])).past(labs)
    assert past.known.tolist() == [0, 0, 1, 3, 0, 5]
    rolling = pd.Series(labs.y).groupby(labs.batch).rolling(3, min_periods=1).mean()
    np.testing.assert_allclose(past.means, np.column_stack([labs.y, rolling]))


def test_an_anchor_fades_with_age_and_never_serves_another_batch():
    anchors = Anchors(1.0, 4.0, np.array([1]))
    rows = lab_rows([10, 11, 14, 16, 18, 11], np.zeros(6), np.array([0, 0, 0, 0, 0, 1]))
    seen = anchors.attach(anchors.past(lab_rows([10], [7])), rows, np.ones(6, dtype=np.int64))
    assert seen.share.tolist() == [0, 1, 1, 0.5, 0, 0]


def test_the_factor_gives_what_was_said_of_each_lab_row():
    model = fitted("stream")[0]
    process, labs = model.fitted_.model.processes[0], model.memory_.labs
    labs = replace(labs, y=labs.y + 50 * (np.arange(len(labs)) == 40))  # an outlier, which is cut
    known = np.maximum(np.arange(len(labs)) - np.arange(len(labs)) % 5, 0)
    said = process.target.invert(process.solve(labs).foreseen(known))
    np.testing.assert_allclose(said, process.predict(labs, labs, known)[0], atol=1e-8)
    np.testing.assert_allclose(
        said,
        process.means(process.solve(labs), labs, *np.unique(known, return_inverse=True)),
        atol=1e-8,
    )


def test_the_weights_follow_the_members_own_recent_errors():
    model = fitted("stream")[0]
    blend, processes = model.fitted_.model.blend, model.fitted_.model.processes
    labs = model.memory_.labs
    known = np.searchsorted(labs.time + 6, labs.time, side="right")
    values = blend.predict(processes, labs, labs, known)[0]
    age = np.arange(len(labs))[::-1]
    recent = (values - labs.y) ** 2 @ (0.5 ** (age / 150) * (known >= 8))
    later = replace(labs.take([-1]), time=labs.time[-1:] + 6)
    weights = blend.predict(processes, labs, later, np.array([len(labs)]))[2][:, 0]
    np.testing.assert_allclose(weights / weights.sum(), recent**-4 / np.sum(recent**-4), rtol=1e-6)


def test_a_target_with_momentum_is_predicted_from_its_own_past():
    rng, poles = np.random.default_rng(0), [1, -1.7, 0.85]
    shocks = rng.normal(size=500)
    table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["feed", "heat"])
    table = table.assign(t=np.arange(500), y=50 + lfilter([1], poles, shocks))
    answer = sensor(time="t", lab_delay=1).fit(table[:300]).replay(table[300:])
    # No model can foresee the shocks. The last lab value has twice their error.
    assert rmse(answer, table["y"][300:]) < 1.2 * shocks[300:].std()


@pytest.mark.parametrize("size", [-60, 60])
def test_a_step_far_beyond_the_fitted_range_is_soon_forgotten(size):
    model, _, future = fitted("stream")
    future.loc[440:, ["y", "truth"]] += size
    assert rmse(model.replay(future).loc[470:], future["truth"].loc[470:]) < 1.5


def test_the_anchors_noise_does_not_outlast_it():
    model, _, future = fitted("stream")
    blend = model.fitted_.model.blend
    levels = replace(blend, views=blend.views[:2])
    other = fitted("stream")[0]
    inner = replace(model.fitted_.model, processes=model.fitted_.model.processes[:2], blend=levels)
    other.fitted_ = replace(model.fitted_, model=inner)
    with_anchors, without = (each.predict(future)["prediction"] for each in (model, other))
    assert (with_anchors[:5] != without[:5]).all()
    np.testing.assert_allclose(with_anchors[30:], without[30:])


def test_rounding_in_a_flat_input_is_no_signal():
    table = stream(400).assign(flat=0.1, valve=lambda rows: (rows["t"] // 90 % 2).astype(float))
    settings = {"inputs": ["feed", "heat", "flat", "valve"], "time": "t", "lab_delay": 6}
    model = sensor(**settings).fit(table[:340])
    whole = model.replay(table[340:])
    assert rmse(whole, table["truth"][340:]) < 0.4
    assert_same(model.update(table[340:371]).replay(table[371:]), whole[31:])


def test_among_many_inputs_only_those_that_matter_get_a_history():
    table, idle = stream(500), [f"idle {k}" for k in range(40)]
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 40)), columns=idle)
    table = pd.concat([table, noise], axis=1)
    model = sensor(inputs=["feed", "heat", *idle], time="t", lab_delay=6).fit(table[:400])
    assert rmse(model.replay(table[400:]), table["truth"][400:]) < 0.5
    assert len(model.scores_["history"]) < 50


def test_a_few_lab_values_are_too_few_for_anchored_members():
    table = stream(60, dead_time=0)
    model = sensor(time="t", lab_delay=1, coverage=0.8).fit(table[:40])
    assert not any(view.anchored for view in model.fitted_.model.blend.views)
    assert rmse(model.replay(table[40:]), table["truth"][40:]) < table["truth"][40:].std()
