"""A plain reading skips the DataFrame, and must be read and learned just as a table is."""

from copy import copy

import numpy as np
import pandas as pd
import pytest

from pybiooptim.sensor.data.reading import read_rows
from pybiooptim.sensor.data.single import read_plain
from tests.sensor.plants import fitted, sensor, stream
from tests.storage.models import assert_same

MOMENT = pd.Timestamp("2024-03-05 07:30")


def dated_sensor(zone):
    table = stream(100).assign(t=pd.date_range("2024-03-01", periods=100, freq="h", tz=zone))
    return sensor(time="t", model="ls-svm").fit(table)


@pytest.mark.parametrize(
    ("zone", "time", "is_plain"),
    [
        (None, MOMENT + pd.Timedelta("1500ms"), True),
        (None, MOMENT.to_pydatetime(), True),
        (None, "2024-03-05 07:30", True),
        (None, "2024-03-05T07:30:15", True),
        (None, "2024-03-05", False),
        (None, "2024-03-05T07:30+01", False),
        (None, pd.NaT, False),
        (None, 5, False),
        ("Europe/Berlin", MOMENT.tz_localize("Asia/Tokyo"), True),
        ("Europe/Berlin", MOMENT, False),
    ],
)
def test_a_plain_reading_is_the_row_that_a_table_gives(zone, time, is_plain):
    model, reading = dated_sensor(zone), {"t": time, "feed": np.inf, "heat": 2, "y": None}
    layout, memory = model.layout_, model.memory_
    row = read_plain(layout, reading, memory.batches, memory.rows)
    assert (row is not None) == is_plain
    if is_plain:
        table = pd.DataFrame([reading])
        assert_same(row, read_rows(layout, table, memory.batches, True, (), memory.rows)[0])


@pytest.mark.parametrize("kind", ["stream", "runs"])
def test_plain_steps_leave_the_memory_and_answers_of_other_steps(kind):
    plain, _, future = fitted(kind)
    other = copy(plain)
    for reading in future.drop(columns="truth")[:50].to_dict("records"):
        assert_same(plain.step(reading), other.step(reading | {"remark": "as a table"}))
        assert plain.last_update_ == other.last_update_
    assert_same(plain.memory_, other.memory_)
