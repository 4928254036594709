from datetime import date, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pybiooptim import read_table


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "lab.xlsx")
        return tmp_path / "lab.xlsx"

    return write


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
    with pytest.raises(ValueError, match=r"'North', 'South'.*--sheet North"):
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
