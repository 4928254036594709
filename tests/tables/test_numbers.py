import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pybiooptim.tables import read_table


def column(*cells, separator=";"):
    return f"row{separator}x\n" + "".join(f'{i}{separator}"{c}"\n' for i, c in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-2,00E-04", "1,234"], [1.5, -2e-4, 1.234]),
        (["1.234,5", "2.345", "7"], [1234.5, 2345, 7]),
        (["1,234.5", "2,345", "1,234,567"], [1234.5, 2345, 1234567]),
        (["1\xa0234,5", "1 000", "2'500.5"], [1234.5, 1000, 2500.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["−1.5", "(2.5)", "3.5-", "+4", "１２．５"], [-1.5, -2.5, -3.5, 4, 12.5]),
        (["45%", "7.5 %"], [45, 7.5]),
        (["?", "NA", "--", "#DIV/0!", "Bad", "1e999", "2.5"], [np.nan] * 6 + [2.5]),
        (["Shutdown"] * 9 + ["1", "2", "3"], [np.nan] * 9 + [1, 2, 3]),
        (["1.5", "2.5", "3..5", "4.5"], [1.5, 2.5, np.nan, 4.5]),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    assert_array_equal(read(column(*cells))["x"], values)


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", "\t"), ("1.234", ";")])
def test_a_mark_that_may_be_either_is_refused(read, cell, separator):
    text, mark = column("987", cell, separator=separator), cell[1]
    with pytest.raises(ValueError, match=rf"'{cell}' \(line 3, column 'x'\).*decimal="):
        read(text)
    assert read(text, decimal=mark)["x"][1] == 1.234
    assert read(text, decimal=".,".replace(mark, ""))["x"][1] == 1234


def test_the_rest_of_the_file_settles_the_mark(read, notes):
    assert read("a;b\n1,234;7,5\n")["a"][0] == 1.234
    assert read("a,b\n1.234,7\n")["a"][0] == 1.234
    table = read('a,b\n"1,234",7.5\n')
    assert table["a"][0] == 1234
    assert "between thousands" in notes(table)


def test_one_cell_in_a_long_column_settles_the_mark(read):
    assert read(column(*["1,234"] * 3, "1,5", *["1,234"] * 3000))["x"][0] == 1.234


@pytest.mark.parametrize(
    ("rule", "value"), [(None, 0.025), ("limit", 0.05), ("zero", 0), ("missing", np.nan)]
)
def test_detection_limits(read, notes, rule, value):
    table = read(column("0,3", "<0,05", "＜ 0,05", ">2400"), below_limit=rule)
    assert_array_equal(table["x"], [0.3, value, value, 2400])
    assert f"2 cells below the detection limit as {'half' if rule is None else ''}" in notes(table)
    assert "1 cell above the range" in notes(table)


def test_every_cell_made_missing_is_counted(read, notes):
    table = read(column(1.5, "Bad", "Bad", "-9999.0", "ca. 3", 2, 4), missing="-9999")
    assert table["x"].isna().sum() == 4
    assert "2 cells with a marker as missing, first 'Bad'" in notes(table)
    assert "'ca. 3' (line 6" in notes(table)


@pytest.mark.parametrize(
    "labels",
    [["1", "2", "3a", "3b", "4c"], ["NA", "EU"], ["90071992547409931", "90071992547409932"]],
)
def test_labels_stay_text(read, labels):
    assert read(column(*labels))["x"].tolist() == labels


def test_text_can_be_asked_for(read):
    assert read(column("007", "010"), text="X")["x"].tolist() == ["007", "010"]


def test_true_and_false_can_be_inputs(read):
    assert_array_equal(read(column("TRUE", "False", "Bad"))["x"], [1, 0, np.nan])


def test_an_accent_is_the_same_however_it_is_stored(read):
    assert read(column("Su\u0308d", "S\xfcd"))["x"].tolist() == ["S\xfcd"] * 2


@pytest.mark.parametrize("space", [" ", "\u00a0", "'"])
def test_three_decimals_after_spaced_thousands_are_decimals(tmp_path, space):
    path = tmp_path / "flow.csv"
    path.write_text(f"flow;ph\n2{space}963,151;7,1\n3{space}011,844;7,2\n", encoding="utf-8")
    assert read_table(path)["flow"].tolist() == [2963.151, 3011.844]


def test_one_mark_cannot_be_both(cases, read):
    with pytest.raises(ValueError, match=r"'1,066,666,668' \(line 6, column 'Age'\)"):
        read_table(cases / "mangled_thousands.csv")
    with pytest.raises(ValueError, match=r"'1\.066\.666' \(line 2, column 'age'\)"):
        read("age;ph\n1.066.666;7.1\n")
    assert read("count;ph\n1.066.666;7,1\n")["count"][0] == 1066666


def test_one_slip_raises_no_doubt(cases):
    assert read_table(cases / "one_comma_slip.csv")["pH"][[4, 20]].tolist() == [8.125, 7.65]


def test_a_raised_digit_is_no_further_digit(read, notes):
    table = read(column("10³", 1.5, 2.5, 3.5))
    assert_array_equal(table["x"], [np.nan, 1.5, 2.5, 3.5])
    assert "'10³' (line 2" in notes(table)


@pytest.mark.parametrize("marker", [1e30, "1e30", "1E+30"])
def test_a_marker_with_an_exponent_is_matched_by_value(read, marker):
    table = read("t,x\n1,1.5\n2,1.0E+30\n3,2.5\n", missing=[marker])
    assert table["x"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(("name", "options"), [("Batch", {}), ("Run", {"batch": "run"})])
def test_batches_1_1_and_1_10_stay_apart(read, name, options):
    table = read(f"{name},x\n1.1,1.1\n1.10,1.10\n", **options)
    assert table.to_dict("list") == {name: ["1.1", "1.10"], "x": [1.1, 1.1]}
    assert read(f"{name},x\n1.10,5\n", like=table)[name].tolist() == ["1.10"]
    assert read(f"{name},x\n1.0,5\n2.0,6\n", **options)[name].tolist() == [1, 2]
    assert read(f"{name},x\n2.50,5\n3.25,6\n", **options)[name].tolist() == [2.5, 3.25]
