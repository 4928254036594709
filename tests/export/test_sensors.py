"""onnxruntime gives a sensor's prediction and interval."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import pybiooptim as pbo
from pybiooptim.sensor.models import training
from tests.export.runtime import exported

RECORD = pbo.datasets.simulate_ditch()
TABLE, INPUTS = RECORD.table, RECORD.inputs[:4]


def fitted(inputs=INPUTS, **settings):
    return pbo.SoftSensor(RECORD.target, inputs, verbose=False, **settings).fit(TABLE[:40])


def check(sensor, folder):
    x = TABLE[sensor.inputs].copy()
    x.iloc[70, 0], x.iloc[71], x.iloc[72, -1] = np.nan, np.nan, np.inf
    x.iloc[73] *= 50
    x.iloc[74] *= -1
    expected, said = sensor.predict(x), exported(sensor, folder, x)
    assert list(said) == ["prediction", "lower", "upper"]
    for name, values in said.items():
        np.testing.assert_allclose(values, expected[name].to_numpy(), rtol=1e-9, strict=True)


@pytest.mark.parametrize(
    "settings",
    [{}, {"adapt": False}, {"inputs": INPUTS[:1]}, {"model": "ga-bp"}, {"model": "rbf"}],
    ids=str,
)
def test_the_graph_predicts_like_the_sensor_before_and_after_an_update(tmp_path, settings):
    sensor = fitted(**settings)
    check(sensor, tmp_path)
    check(sensor.update(TABLE[40:60]), tmp_path)


def test_every_member_that_an_ensemble_can_hold_is_exported(tmp_path, monkeypatch):
    whole, build = [], training.Trainer.model

    def remember(trainer, *_):
        whole.append(build(trainer).ensemble)
        return build(trainer, *_)

    monkeypatch.setattr(training.Trainer, "model", remember)
    sensor = fitted()
    assert len({type(member.inner) for member in whole[-1].members}) == 2
    model = replace(sensor.fitted_.model, ensemble=whole[-1])
    sensor.fitted_ = replace(sensor.fitted_, model=model)
    check(sensor, tmp_path)


def test_an_unbounded_interval_stays_unbounded(tmp_path):
    with pytest.warns(UserWarning, match="too few"):
        sensor = fitted(model="ls-svm", coverage=0.999)
    check(sensor, tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": "day", "lab_delay": 0}, "time column.*lags.*drift"),
        ({"model": Ridge()}, "Ridge cannot"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        pbo.export_onnx(fitted(**settings), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
