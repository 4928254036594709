"""Spectra and other wide tables, against cross-validated PLS."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression

import pybiooptim as pbo
from tests.sensor.plants import NUMBERS, assert_same, covered, rmse
from tests.sensor.spectra import KINDS, cross_validated_pls, simulate_spectra

SETTINGS = {
    "unordered": {},
    "stream": {"time": "t", "lab_delay": 2},
    "batches": {"time": "t", "batch": "run", "lab_delay": 2},
    "stand-in": {"time": "t", "lab_delay": 2, "model": PLSRegression(8)},
}


@cache
def fitted(kind, how="unordered"):
    table, names = simulate_spectra(kind, 220, 160)
    table = table.assign(t=table.index, run=table.index // 20)
    model = pbo.SoftSensor("y", names, verbose=False, **SETTINGS[how])
    return model.fit(table[:120]), table[:120], table[120:]


@pytest.mark.parametrize(
    ("kind", "how"),
    [*((kind, "unordered") for kind in KINDS), *(("scattered", how) for how in list(SETTINGS)[1:])],
)
def test_as_accurate_as_pls_with_intervals_that_hold(kind, how):
    model, past, new = fitted(kind, how)
    pls = cross_validated_pls(past[model.inputs], past["y"]).predict(new[model.inputs])
    answer = model.replay(new) if how != "unordered" else model.predict(new)
    assert rmse(answer, new["y"]) < 1.08 * np.sqrt(np.mean((pls - new["y"]) ** 2))
    assert (answer["status"] == "ok").mean() >= 0.85
    assert covered(answer, new["y"]).mean() >= 0.8


@pytest.mark.parametrize("kind", ["overlapping", "scattered"])
def test_a_band_that_no_fitted_spectrum_had_is_unfamiliar(kind):
    model, _, new = fitted(kind)
    # It is far smaller than the differences between the fitted spectra.
    band = 0.15 * np.exp(-0.5 * ((np.arange(160) - 70) / 3) ** 2)
    assert (model.predict(new[model.inputs] + band)["status"] == "unfamiliar").all()


def test_a_few_inputs_that_matter_are_found_among_many_unrelated_ones():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 250))).add_prefix("x")
    y = table["x5"] + np.tanh(2 * table["x70"].shift(3, fill_value=0)) + rng.normal(0, 0.1, 300)
    model = pbo.SoftSensor("y", list(table), time="t", lab_delay=0, verbose=False)
    table = table.assign(y=y, t=table.index)
    assert rmse(model.fit(table[:240]).predict(table[240:]), y[240:]) < 0.4


@pytest.mark.parametrize("how", ["unordered", "stream", "batches"])
def test_a_saved_sensor_steps_as_the_fitted_one_replays(how, tmp_path):
    model, _, new = fitted("scattered", how)
    model.save(tmp_path / "spectra.pbo")
    loaded, rows = pbo.load(tmp_path / "spectra.pbo"), new[:6]
    stepped = pd.DataFrame([loaded.step(row) for row in rows.to_dict("records")], rows.index)
    assert_same(stepped[NUMBERS], model.replay(rows)[NUMBERS])


def test_the_lab_correction_of_a_stand_in_follows_an_offset():
    model, _, new = fitted("scattered", "stand-in")
    assert model.fitted_.model.correction.covariance.terms
    shift = model.replay(new.assign(y=new["y"] + 1))["prediction"] - model.replay(new)["prediction"]
    assert shift[50:].mean() > 0.2


def test_gaps_and_dead_channels_are_borne():
    table, names = simulate_spectra("overlapping", 80, 160)
    table[names[:5]] = 3.0
    table.loc[::9, names[40]] = np.nan
    answer = pbo.SoftSensor("y", names, verbose=False).fit(table[:60]).predict(table[60:])
    assert rmse(answer, table["y"][60:]) < 0.3 * table["y"].std()


def test_too_many_inputs_are_refused():
    table, names = simulate_spectra("overlapping", 10, 2001)
    with pytest.raises(ValueError, match="2,001 inputs, and the limit is 2,000"):
        pbo.SoftSensor("y", names).fit(table)
