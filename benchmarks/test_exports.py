"""Real files, as their owners saved them, against tables that were cleaned separately."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pybiooptim import merge_lab, read_table

YEAST = {
    "t": "time_h",
    "cX": "biomass_g_l",
    "cS": "glucose_g_l",
    "cE": "ethanol_g_l",
    "cGly": "glycerol_g_l",
    "cP": "c_p",
    "TEMP": "temp_c",
    "STIRR": "stirrer_rpm",
    "pH": "ph",
    "pO2": "do_pct",
    "AIRSP": "air_lpm",
    "BASET": "base_total_ml",
    "SUBST_A": "feed_total",
}


@pytest.fixture
def exports(data_dir):
    return data_dir / "exports"


@pytest.fixture
def cleaned(data_dir):
    return lambda name, **options: pd.read_csv(data_dir / f"tables/{name}.csv", **options)


def assert_same_numbers(found, expected):
    assert_allclose(found.to_numpy(float), expected.to_numpy(float), rtol=1e-12)


def test_yeast_readings(exports):
    table = read_table(exports / "yeast/*/online.CSV")
    assert table["batch"].unique().tolist() == ["F4", "F5", "F6", "F7", "F8"]
    assert table["PDatTime"].between("2020-11-01", "2020-12-31").all()
    assert table.select_dtypes("number").shape[1] == 44
    with pytest.raises(ValueError, match="dayfirst="):
        read_table(exports / "yeast/F6/online.CSV")
    alone = read_table(exports / "yeast/F6/online.CSV", like=table)
    assert alone.equals(table[table["batch"] == "F6"].reset_index(drop=True))


def test_yeast_lab_sheets_join_the_readings(exports, cleaned):
    readings, lab = (read_table(exports / "yeast", pattern=name) for name in ("on*", "off*"))
    table = merge_lab(readings, lab, time="PDatTime", lab_time="ts").dropna(subset="ts")
    expected = cleaned("ferm_yeast", parse_dates=["timestamp"])
    assert table["batch"].tolist() == expected["batch"].tolist()
    assert table["PDatTime"].tolist() == expected["timestamp"].tolist()
    assert_same_numbers(table[list(YEAST)], expected[list(YEAST.values())])


def test_yeast_off_gas(exports, cleaned):
    gas = read_table(exports / "yeast/*/CO2.dat")
    assert gas.notna().all().all()
    assert gas["Pressure [Bar]"].between(0.9, 1.1).all()
    lab = read_table(exports / "yeast/*/offline.csv")
    table = merge_lab(lab, gas, time="ts", lab_time="Date", tolerance="10min")
    assert_same_numbers(table["Concentration [Vol.%]"], cleaned("ferm_yeast")["offgas_co2_pct"])


def test_a_date_in_three_columns(exports, cleaned):
    table = read_table(exports / "muscatine-LABS-raw.csv")
    expected = cleaned("biogas_muscatine", parse_dates=["date"])
    assert table["date"].tolist() == expected["date"].tolist()
    assert_same_numbers(table.iloc[:, 3:-1], expected.iloc[:, 1:])


def test_no_header(exports, cleaned):
    table = read_table(exports / "water-treatment.data").sort_values("column_1")
    expected = cleaned("wwtp_uci", parse_dates=["date"])
    assert table["column_1"].tolist() == expected["date"].tolist()
    assert_same_numbers(table.iloc[:, 1:], expected.iloc[:, 1:])


def test_units_and_signs_in_names(exports):
    table, expected = (read(exports / "Compost Data.csv") for read in (read_table, pd.read_csv))
    assert len(table) == 452
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)


def test_a_wide_workbook(exports):
    table = read_table(exports / "ecoli-offline.xlsx")
    expected = pd.read_excel(exports / "ecoli-offline.xlsx", engine="openpyxl")
    assert table.shape == (60, 91)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)


def test_variables_in_rows(exports, cleaned):
    with pytest.raises(ValueError, match="looks transposed"):
        read_table(exports / "有效数据V3.csv")
    table = read_table(exports / "有效数据V3.csv", transpose=True, year=2021)
    expected = cleaned("wwtp_china_ditch")
    assert_array_equal(table.iloc[:, 0].dt.day, expected["day"])
    assert_same_numbers(table.iloc[:, 1:], expected.iloc[:, 3:])


def test_several_sheets_with_stacked_headers(exports):
    with pytest.raises(ValueError, match="sheet="):
        read_table(exports / "2022-wwt-data.xlsx")
    table = read_table(exports / "2022-wwt-data.xlsx", sheet="汇总")
    assert_array_equal(table["序号"], np.arange(1, 94))
    cells = pd.read_excel(exports / "2022-wwt-data.xlsx", engine="openpyxl", header=None)
    assert_same_numbers(table["污水处理-水质指标（mg/L） COD 排放-年平均"], cells.iloc[3:, 11])


def test_two_tables_on_one_sheet(exports):
    with pytest.raises(ValueError, match=r"more than one table.*header="):
        read_table(exports / "jar-tests-h1.xls")
    for header, rows in ((3, 51), (57, 28)):
        table = read_table(exports / "jar-tests-h1.xls", header=header)
        assert len(table) == rows
        assert read_table(exports / "jar-tests-h1.xls", like=table).equals(table)
        assert (table["DATE"].dt.year == 1996).all()
        assert table["PH"].between(6, 8).all()
