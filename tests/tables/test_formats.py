from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from pybiooptim import merge_lab, read_table


def test_typed_and_typed_in_cells_mix(workbook, notes):
    rows = [
        ["Lab results"],
        [],
        ["日期", "Time", "cod", "ph"],
        [date(2024, 3, 1), time(8, 30), 1.234, "#DIV/0!"],
        ["13.03.2024", "09:00", "<0,5", datetime(1900, 1, 7, 4, 48)],
    ]
    table = read_table(workbook(Data=rows, Remarks=[["Checked weekly"]]))
    assert table["日期"].tolist() == [datetime(2024, 3, 1, 8, 30), datetime(2024, 3, 13, 9)]
    assert table["cod"].tolist() == [1.234, 0.25]
    assert table["ph"][1] == 7.2
    assert "'#DIV/0!'" in notes(table)


def test_typed_numbers_do_not_settle_text(workbook):
    path = workbook(Data=[["x"], [2.5], [1.234], ["1,234"]])
    with pytest.raises(ValueError, match="ambiguous"):
        read_table(path)
    assert read_table(path, decimal=",")["x"].tolist() == [2.5, 1.234, 1.234]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(North=[["x"], [1]], South=[["x"], [2]])
    with pytest.raises(ValueError, match=r"'North', 'South'.*sheet='North'"):
        read_table(path)
    with pytest.raises(ValueError, match="no sheet 'East'"):
        read_table(path, sheet="East")
    table = read_table(path, sheet="south")
    assert table["x"][0] == read_table(path, sheet=3)["x"][0] == 2
    assert read_table(path, like=table)["x"][0] == 2


def test_parquet_keeps_its_values_and_its_index(tmp_path):
    table = pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=3, tz="UTC", unit="us"),
            "x": [1.234, np.nan, 1 / 3],
            "site": ["a", "b", "c"],
        }
    )
    table.assign(lab=["1,5", "<1", "2"]).set_index("time").to_parquet(tmp_path / "a.parquet")
    found = read_table(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(found[list(table)], table, check_exact=True)
    assert found["lab"].tolist() == [1.5, 0.5, 2]


def test_the_content_decides_the_format(save):
    assert read_table(save("a\tb\n1\t2\n", "export.xls"))["b"][0] == 2


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x89PNG"])
def test_a_damaged_file(tmp_path, start):
    (tmp_path / "broken").write_bytes(start + bytes(range(256)) * 8)
    with pytest.raises(ValueError, match=r"broken: It is"):
        read_table(tmp_path / "broken")


def test_parquet_keeps_its_types(tmp_path):
    table = pd.DataFrame(
        {
            "run": ["1.1", "1.10"],
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "at": pd.to_datetime(["2024-03-01 18:33:00.001", "2024-03-01 18:33:00.000000001"]),
            "age": pd.to_timedelta([1, 90], unit="min"),
            "single": np.float32([0.1, 0.2]),
            "whole": [1.0, 2.0],
            "id": [2**60, 2**60 + 1],
            "on": [True, False],
        }
    )
    table.to_parquet(path := tmp_path / "a.parquet")
    found = read_table(path)
    pd.testing.assert_frame_equal(found, table, check_exact=True)
    pd.testing.assert_frame_equal(read_table(path, like=found), table, check_exact=True)
    assert read_table(path, like={"columns": {"age": "number"}})["age"][1] == 1.5


def test_typed_files_and_text_files_are_one_table(tmp_path, save):
    pd.DataFrame({"day": [date(2024, 3, 1)], "x": [1.234]}).to_parquet(tmp_path / "a.parquet")
    table = read_table([tmp_path / "a.parquet", save("Day;X\n13.03.2024;2,5\n")])
    assert table["day"].tolist() == [datetime(2024, 3, 1), datetime(2024, 3, 13)]
    assert table["x"].tolist() == [1.234, 2.5]


def test_a_workbooks_labels_stay_apart_and_its_text_numbers_are_read(workbook):
    table = read_table(workbook(Data=[["run", "x"], ["1.1", "7.5"], ["1.10", "8"]]))
    assert table.to_dict("list") == {"run": ["1.1", "1.10"], "x": [7.5, 8]}


def test_a_number_formatted_as_a_date_in_a_1904_workbook(workbook):
    def change(sheet):
        sheet.parent.epoch, sheet["A3"].number_format = CALENDAR_MAC_1904, "yyyy-mm-dd"

    assert read_table(workbook(change, Data=[["x"], [99.5], [100.5]]))["x"][1] == 100.5


def test_a_spreadsheets_rounding_error_does_not_move_a_reading(workbook):
    rows = [
        ["t", "x"],
        [datetime(2024, 3, 1, 18, 32), 1],
        [datetime(2024, 3, 1, 18, 33, 0, 1000), 2],
    ]
    lab = pd.DataFrame({"t": [datetime(2024, 3, 1, 18, 33)], "y": [5]})
    assert merge_lab(read_table(workbook(Data=rows)), lab, time="t").dropna()["x"].tolist() == [2]
    rows[1][0] = datetime(2024, 3, 1, 18, 32, 0, 250_000)
    assert read_table(workbook(Data=rows))["t"].tolist() == [rows[1][0], rows[2][0]]


def test_a_label_merged_down_its_rows(workbook, notes):
    def change(sheet):
        for cells in ("A1:A2", "A3:A5", "A6:A8"):
            sheet.merge_cells(cells)

    rows = [
        ["run", "h", "x"],
        [None, "(h)", "(g/l)"],
        *([r, h, 1.5] for r in "AB" for h in range(3)),
    ]
    table = read_table(workbook(change, Data=rows))
    assert list(table) == ["run", "h", "x"]
    assert table["run"].tolist() == list("AAABBB")
    assert "merged cell on line 3, 6" in notes(table)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD2", "XFD1048576"])
def test_a_stray_cell_far_from_the_table(workbook, notes, cell):
    table = read_table(
        workbook(lambda sheet: sheet.__setitem__(cell, 7), Data=[["a", "b"], [1, 2]])
    )
    assert table.to_dict("list") == {"a": [1], "b": [2]}
    assert cell in notes(table)


def test_formulas_that_were_never_calculated(workbook, notes):
    table = read_table(workbook(Data=[["a", "b"], [1, "=A2*2"]]))
    assert "'B2' seems never to have been calculated" in notes(table)


def test_chinese_text_that_comes_late_in_a_long_file(tmp_path):
    text = (
        "t,remark\n" + "".join(f"{row},none\n" for row in range(40_000)) + "40000,曝气池停机检修\n"
    )
    (tmp_path / "late.csv").write_bytes(text.encode("gbk"))
    assert read_table(tmp_path / "late.csv")["remark"].iloc[-1] == "曝气池停机检修"
