import pandas as pd
import pytest

import pybiooptim as pbo
from tests.processes import needs_linux, seconds_to_stop


@needs_linux
@pytest.mark.parametrize("method", ["fit", "replay", "update"])
def test_a_long_call_stops_soon_and_changes_nothing(method):
    plant = pbo.datasets.simulate_plant_record(days=100)
    years = pd.concat([plant.table] * 200, ignore_index=True)
    years["date"] = pd.date_range(plant.table["date"][0], periods=len(years), freq="2h")
    sensor = pbo.SoftSensor(plant.target, plant.inputs, "date", lab_delay=0, verbose=False)
    sensor.fit(years[:400])
    before = sensor.predict(years[400:410])
    assert seconds_to_stop(lambda: getattr(sensor, method)(years), after=0.05) < 0.5
    pd.testing.assert_frame_equal(sensor.predict(years[400:410]), before)
