"""The sensor and the optimisers keep scikit-learn's convention for settings."""

import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

import pybiooptim as pbo


def test_a_sensor_is_cloned_and_set_down_to_its_model():
    sensor = pbo.SoftSensor("y", ["a"], model=Ridge(2.0), coverage=0.8)
    other = clone(sensor).set_params(model__alpha=3.0, time="t")
    assert (sensor.get_params()["model__alpha"], other.model.alpha) == (2.0, 3.0)
    shown = "target='y', inputs=['a'], time='t', model=Ridge(alpha=3.0), coverage=0.8"
    assert repr(other) == f"SoftSensor({shown})"
    with pytest.raises(NotFittedError):
        check_is_fitted(other)


@pytest.mark.parametrize("name", ["covrage", "model__beta", "time__zone"])
def test_an_unknown_setting_is_refused(name):
    with pytest.raises(ValueError, match="SoftSensor setting"):
        pbo.SoftSensor("y", ["a"], model=Ridge()).set_params(**{name: 1})
