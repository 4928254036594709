"""Tables from other libraries, and lengths of time as people type them."""

import io
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pybiooptim import merge_lab, read_table
from pybiooptim._series import as_frame
from pybiooptim.tables import detection_limits, lab_columns, write_csv
from pybiooptim.tables.options import parse_span

LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow stream": lambda columns: pa.table(columns).to_reader(),
}
# Three readings' times, and that of a sample between the last two.
TIMES = {
    "days": ([date(2024, 3, day) for day in (1, 3, 5)], date(2024, 3, 4)),
    "durations": ([timedelta(hours=hour) for hour in (1, 3, 5)], timedelta(hours=4)),
    "durations as text": ([timedelta(hours=hour) for hour in (1, 3, 5)], "0 days 04:00:00"),
    "offsets as text": (
        [f"2024-03-01T0{hour}:00Z" for hour in (1, 3, 5)],
        "2024-03-01 06:00+02:00",
    ),
    "a zone and an offset": (
        [datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in (1, 3, 5)],
        "2024-02-29T23:00-0500",
    ),
}
HOURS = {
    24: ["1d", "1D", " 1d ", "1 Day", "P1D"],
    26: ["1d 2h", "1d2H", "1 days 02:00:00", "1 day, 2:00:00"],
    8: ["8H", "8 hrs", "08:00:00", "PT8H"],
    1.5: ["1.5h", "90T", "90 mins", "90m", "1H30M", "5400S"],
    336: ["2w", "2W", "2 weeks"],
}


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def frame(request):
    return request.param


def test_a_data_frame_is_not_copied():
    table = pd.DataFrame({"x": [1]})
    assert as_frame(table) is table


@pytest.mark.parametrize("other", ["log.csv", np.eye(2), pd.Series([1]), pl.Series([1])], ids=type)
def test_what_is_no_table_is_refused(other):
    with pytest.raises(ValueError, match=f"or an Arrow table, not {type(other).__name__}"):
        as_frame(other)


@pytest.mark.parametrize(("times", "sampled"), TIMES.values(), ids=TIMES)
def test_a_sample_joins_the_reading_before_it(frame, times, sampled):
    readings, lab = frame({"t": times, "x": [1, 2, 3]}), frame({"t": [sampled], "y": [5.0]})
    table = merge_lab(readings, lab, time="t", tolerance="1d")
    assert table["x"].tolist() == [1, 2, 2, 3]
    assert_array_equal(table["y"].astype(float), [np.nan, np.nan, 5, np.nan])
    assert table["t"][3] - table["t"][2] == table["t"][2] - table["t"][1]


def test_the_other_functions_take_any_frame(frame):
    columns, stream = {"x": [0.25], "x below limit": [0.5]}, io.StringIO()
    write_csv(frame(columns), stream)
    assert stream.getvalue() == "x,x below limit\n0.25,0.5\n"
    assert detection_limits(frame(columns), "x").tolist() == [0.5]
    assert lab_columns(frame(columns)) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("typed", "hours"), [(t, h) for h, own in HOURS.items() for t in own])
def test_spellings_of_a_duration(typed, hours):
    assert parse_span("step", typed, are_dates=True) == hours * 3600e6


@pytest.mark.parametrize("typed", ["1,5h", "1 5h", "1M", "P1M", "1 month", "1h30", "-1h", "8", ""])
def test_a_duration_in_doubt_is_refused(typed):
    with pytest.raises(ValueError, match="must be a duration such as"):
        parse_span("step", typed, are_dates=True)


def test_a_typed_step_is_remembered(save):
    path = save("t,tag,value\n2024-03-13 01:00,a,1\n2024-03-13 07:00,a,3\n2024-03-13 09:00,a,5\n")
    table = read_table(path, long=("tag", "value"), step="8H")
    assert table["a"].tolist() == [2, 5]
    assert read_table(path, like=table).equals(table)
