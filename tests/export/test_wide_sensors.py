"""A sensor on spectra is exported with its components."""

import numpy as np

import pybiooptim as pbo
from tests.export.runtime import exported
from tests.sensor.spectra import simulate_spectra


def test_the_graph_predicts_like_the_sensor(tmp_path):
    table, names = simulate_spectra("overlapping", 120, 200)
    sensor = pbo.SoftSensor("y", names, verbose=False).fit(table[:80]).update(table[80:90])
    assert len(sensor.scores_["members"]) == 2
    x = table[names][90:].copy()
    x.iloc[0, 3] = np.nan
    expected = sensor.predict(x)
    for name, values in exported(sensor, tmp_path, x).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9)
