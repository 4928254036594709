from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pybiooptim import merge_lab, read_table
from pybiooptim.tables import lab_columns

nan = np.nan


def at(*minutes):
    return pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, unit="min")


READINGS = pd.DataFrame({"time": at(0, 10, 20, 60), "temp": [1.0, 2.0, 3.0, 4.0]})


def test_samples_stay_at_their_own_time_with_the_reading_before(notes):
    lab = pd.DataFrame({"Time": at(19, 10, 12, 55, -5), "cod": [3.0, 1.0, 2.0, 4.0, 0.0]})
    table = merge_lab(READINGS, lab, time="TIME")
    assert list(table) == ["time", "temp", "cod"]
    assert table["time"].tolist() == list(at(-5, 0, 10, 12, 19, 20, 55, 60))
    assert_array_equal(table["temp"], [nan, 1, 2, 2, 2, 3, nan, 4])
    assert_array_equal(table["cod"], [0, nan, 1, 2, 3, nan, 4, nan])
    assert "Kept 2 lab samples with empty readings, as none came within 20 min" in notes(table)


@pytest.mark.parametrize("tolerance", ["35min", pd.Timedelta("35min"), np.timedelta64(35, "m")])
def test_the_tolerance_includes_its_end(tolerance):
    lab = pd.DataFrame({"ts": at(55, 56), "cod": [1.0, 2.0]})
    table = merge_lab(READINGS, lab, time="time", lab_time="ts", tolerance=tolerance)
    assert_array_equal(table.dropna(subset="cod")["temp"], [3, nan])


def test_replicates_and_rows_with_no_time_are_reported(notes):
    lab = pd.DataFrame({"time": at(10, 10, 10, nan), "temp": [1, 2, nan, 9], "by": list("abcd")})
    table = merge_lab(READINGS, lab, time="time")
    assert_array_equal(table["temp_lab"], [nan, 2, nan, nan])
    assert table["temp"].equals(READINGS["temp"])
    for said in ("Merged 2 lab rows", "Left out 1 row", "'temp_lab'"):
        assert said in notes(table)


def test_a_second_sheet_does_not_repeat_the_first_ones_values():
    first = merge_lab(READINGS, pd.DataFrame({"time": at(10), "cod": [5.0]}), time="time")
    table = merge_lab(first, pd.DataFrame({"time": at(12), "bod": [6.0]}), time="time")
    assert table["cod"].count() == 1
    assert table.dropna(subset="bod")["temp"].tolist() == [2]


def test_a_second_instrument_gives_each_reading_its_past():
    minutes = np.arange(0.5, 40)
    gas = pd.DataFrame({"time": at(*minutes), "co2": minutes})
    assert_array_equal(merge_lab(READINGS, gas, time="time")["co2"], [nan, 9.5, 19.5, nan])
    slow = merge_lab(READINGS, gas[::10], time="time", instrument=True)
    assert_array_equal(slow["co2"], [nan, 0.5, 10.5, nan])
    assert merge_lab(READINGS, gas, time="time", instrument=False)["co2"].count() == 40


def test_time_restarts_in_each_batch():
    readings = pd.DataFrame({"run": [2, 2, 1, 1], "h": [0, 1, 0, 1], "temp": [1, 2, 3, 4]})
    lab = pd.DataFrame({"Run": ["1", "2", "3"], "h": [0.5, 1, 0], "cod": [7, 8, 9]})
    table = merge_lab(readings, lab, time="h", batch="run")
    assert table["run"].tolist() == [2, 2, 1, 1, 1, "3"]
    assert_array_equal(table["temp"], [1, 2, 3, 3, 4, nan])
    assert_array_equal(table["cod"], [nan, 8, nan, 7, nan, 9])
    with pytest.raises(ValueError, match="overlap"):
        merge_lab(readings, lab.drop(columns="Run"), time="h", batch="run")


def test_one_sheet_serves_batches_that_follow_each_other():
    lab = pd.DataFrame({"time": at(-1, 11, 21, 200), "cod": [1, 2, 3, 4]})
    table = merge_lab(READINGS.assign(run=list("AABB")), lab, time="time", batch="run")
    assert table.dropna(subset="cod")["run"].fillna("-").tolist() == list("--AB")


def test_batches_pair_by_their_files_names(save):
    readings = read_table([save(f"h,x\n0,{n}\n", f"run{n}_online.csv") for n in (1, 11)])
    lab = read_table([save(f"h,y\n0,{n}\n", f"lab-{n}.csv") for n in (11, 1)])
    table = merge_lab(readings, lab, time="h")
    assert table["x"].tolist() == table["y"].tolist() == [1, 11]
    lab = read_table([save("h,y\n0,1\n", f"{name}.csv") for name in ("red", "blue")])
    with pytest.raises(ValueError, match="no name in common"):
        merge_lab(readings, lab, time="h")


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        ([1.0], {}, "one holds dates and the other numbers"),
        (["3/4/24"], {}, "must hold numbers or dates"),
        (at(1).tz_localize("UTC"), {}, "timezone="),
        (at(1), {"tolerance": 10}, "tolerance=10.*duration"),
        (at(1), {"tolerance": "-1h"}, "not negative"),
        (at(1), {"lab_time": "tme"}, "Did you mean 'time'"),
    ],
)
def test_mistakes_are_named(times, options, cause):
    with pytest.raises(ValueError, match=cause):
        merge_lab(READINGS, pd.DataFrame({"time": times, "cod": 1.0}), time="time", **options)


def test_analytes_at_one_time_are_not_merged():
    lab = pd.DataFrame({"time": at(0, 0, 10, 10), "what": ["N", "COD"] * 2, "mg": [1, 50, 2, 60]})
    with pytest.raises(ValueError, match=r"long=.'what', 'mg'"):
        merge_lab(READINGS, lab, time="time")


def test_the_labs_columns_are_known_in_any_part_of_the_table():
    gas, lab = (pd.DataFrame({"time": at(10), name: [5.0]}) for name in ("co2", "cod"))
    table = merge_lab(merge_lab(READINGS, lab, time="time"), gas, time="time", instrument=True)
    assert lab_columns(table) == lab_columns(table[1:][["cod", "co2"]]) == ["cod"]
    assert lab_columns(table[["temp"]]) == lab_columns(READINGS) == []


@pytest.mark.parametrize(
    "kind",
    [
        lambda minutes: pd.to_timedelta(minutes, unit="min"),
        lambda minutes: [f"2024-03-01T08:{minute:02}+01:00" for minute in minutes],
    ],
)
def test_durations_and_text_with_offsets_are_times(kind):
    readings = pd.DataFrame({"t": kind([0, 10, 20]), "x": [1, 2, 3]})
    table = merge_lab(readings, pd.DataFrame({"t": kind([12]), "y": [7]}), time="t")
    assert table["x"].tolist() == [1, 2, 2, 3]
    assert table["t"][2] - table["t"][0] == pd.Timedelta("12min")


KEYS = st.lists(st.tuples(st.sampled_from("AB"), st.integers(0, 20)), unique=True, max_size=15)


@given(KEYS, KEYS, st.integers(0, 6))
def test_no_row_is_lost_and_no_value_moves_back_in_time(read, sampled, tolerance):
    readings, lab = (
        pd.DataFrame(keys, columns=["run", "h"]).astype({"h": int}) for keys in (read, sampled)
    )
    readings["read_at"], lab["sampled_at"] = readings["h"], lab["h"]
    table = merge_lab(readings, lab, time="h", batch="run", tolerance=tolerance)
    assert sorted(zip(table["run"], table["h"], strict=True)) == sorted({*read, *sampled})
    for run, hour, read_at, sampled_at in table.itertuples(index=False):
        near = [h for r, h in read if r == run and 0 <= hour - h <= tolerance]
        assert_array_equal(read_at, max(near, default=nan))
        assert_array_equal(sampled_at, hour if (run, hour) in sampled else nan)


def test_an_arrow_table_with_dates():
    lab = pa.table({"time": pa.array([date(2024, 3, 1), date(2024, 3, 2)]), "cod": [5.0, 6.0]})
    table = merge_lab(READINGS, lab, time="time", tolerance="1d").dropna()
    assert table[["temp", "cod"]].to_numpy().tolist() == [[1, 5], [4, 6]]


def test_one_sheet_whose_path_names_no_batch_is_placed_by_time(save):
    def read(text, name):
        return read_table(save(text, name), like={"batch": "batch"})

    readings, sheet = read("t,x\n2024-03-02,1\n", "R11.csv"), "t,y\n2024-03-01,5\n2024-03-02,6\n"
    for name in ("sheet.csv", "lab-2024-03.csv"):
        table = merge_lab(readings, read(sheet, name), time="t")
        assert table.fillna({"batch": "-"})[["batch", "y"]].values.tolist() == [
            ["-", 5],
            ["R11", 6],
        ]
    with pytest.raises(ValueError, match="no name in common"):
        merge_lab(readings, read(sheet, "R10.csv"), time="t")
    with pytest.raises(ValueError, match="no name in common"):
        merge_lab(read("h,x\n0,1\n", "R11.csv"), read("h,y\n0,5\n", "R10_lab.csv"), time="h")


def autumn_night(name, minutes):
    """Rows on Berlin's clock, which goes back at minute 120, that hold their true minute."""
    times = pd.Timestamp("2024-10-26 23:00Z") + pd.to_timedelta(minutes, unit="min")
    return pd.DataFrame(
        {"time": times.tz_convert("Europe/Berlin").tz_localize(None), name: minutes}
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("step", "other"), [(10, 1), (10, 7), (60, 60), (60, 5), (15, 60)])
def test_an_instrument_keeps_to_its_pass_of_a_repeated_hour(step, other, direction):
    readings = autumn_night("x", np.arange(0, 300, step))
    gas = autumn_night("co2", np.arange(0, 300, other))[::direction]
    table = merge_lab(readings, gas, time="time", instrument=True)
    assert_array_equal(table["co2"], table["x"] // other * other)


def test_an_instrument_that_shows_one_pass_gives_nothing_to_the_first():
    gas = autumn_night("co2", np.r_[0:60, 120:300])
    table = merge_lab(autumn_night("x", np.arange(0, 300, 10)), gas, time="time", instrument=True)
    assert not (table["co2"] > table["x"]).any()
    assert_array_equal(table["co2"][12:], table["x"][12:])


@pytest.mark.parametrize("minutes", [[75, 100, 135, 160, 200], [30, 135, 200]])
def test_samples_keep_to_their_pass_of_a_repeated_hour(minutes):
    readings = autumn_night("x", np.arange(0, 300, 10))
    table = merge_lab(readings, autumn_night("y", minutes), time="time")
    assert table["y"].fillna(table["x"]).is_monotonic_increasing
    assert table.dropna()[["x", "y"]].values.tolist() == [[m // 10 * 10, m] for m in minutes]


@pytest.mark.parametrize("instrument", [True, False])
@pytest.mark.parametrize(
    "order", [np.random.default_rng(0).permutation(400), np.r_[:13, 14, 13, 15:400]]
)
def test_rows_out_of_order_are_no_repeated_hour(order, instrument):
    readings = pd.DataFrame({"time": at(*(10 * order)), "x": order})
    lab = readings.sort_values("time").rename(columns={"x": "y"})
    table = merge_lab(readings, lab, time="time", instrument=instrument)
    assert_array_equal(table["x"], table["y"])
