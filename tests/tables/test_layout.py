import pandas as pd
import pytest

from pybiooptim import read_table

CLEAN = "date,flow,ph\n2024-03-01,120.5,7.1\n2024-03-02,130.25,6.9\n2024-03-13,98.0,7.3\n"
NAMES, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
EXPECTED = {
    "date": list(pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-13"])),
    "flow": [120.5, 130.25, 98.0],
    "ph": [7.1, 6.9, 7.3],
}
SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "    "),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the data": NAMES + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in [NAMES, *ROWS]),
    "empty rows": "\n" + NAMES + ROWS[0] + ",,\n  \n" + ROWS[1] + ROWS[2] + "\n\n",
}
SAME_WITH_A_NOTE = {
    "title": "Plant 2, north line\n\n" + CLEAN,
    "details": "Site:,North\nExported:,2024-04-01\nRows,3\n" + CLEAN,
    "comments": "# made by a logger, version 2, unit 4\n" + CLEAN,
    "units": NAMES + ",(m³/h),(pH)\n" + BODY,
    "no units": NAMES + ",-,-\n" + BODY,
    "value and units": NAMES + ",Value,Value\n,m3/h,-\n" + BODY,
    "groups": ",Inlet,Outlet\n" + CLEAN,
    "total": CLEAN + "Total,348.75,21.3\n",
    "statistics": CLEAN + "\nMAXIMUM,130.25,7.3\nSTD DEV,1,2\n平均值,3,4\n",
    "subtotal": NAMES + ROWS[0] + "Subtotal,1,2\n" + ROWS[1] + ROWS[2],
    "a comment among the rows": NAMES + ROWS[0] + "# probe cleaned\n" + ROWS[1] + ROWS[2],
    "pages": NAMES + ROWS[0] + "Page 2\n" + NAMES + ROWS[1] + ROWS[2],
    "footnote": CLEAN + "* checked by the night shift\n",
    "pasted": NAMES + ",m3/h,-\n" + ROWS[0] + NAMES + ",m3/h,-\n" + ROWS[1] + ROWS[2],
    "an empty field with no name": NAMES + BODY.replace(",7.", ",,7.").replace(",6.", ",,6."),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_dialects_read_alike(read, text):
    table = read(text)
    assert table.to_dict("list") == EXPECTED
    assert table.attrs["notes"] == []


@pytest.mark.parametrize("text", SAME_WITH_A_NOTE.values(), ids=SAME_WITH_A_NOTE)
def test_what_is_not_data_is_dropped_with_a_note(read, text):
    table = read(text)
    assert table.to_dict("list") == EXPECTED
    assert table.attrs["notes"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "进水流量"), ("utf-16", "进水流量"), ("utf-8", "Расход"), ("latin-1", "Zufluß (m³)")],
)
def test_encodings(save, encoding, name):
    table = read_table(save(CLEAN.replace("flow", name), encoding=encoding))
    assert table[name].tolist() == EXPECTED["flow"]


def test_an_accent_late_in_a_long_file(read):
    assert read("x,site\n" + "1.5,north\n" * 40_000 + "2,Süd\n")["site"].iloc[-1] == "Süd"


def test_a_rarer_encoding_is_named_and_remembered(save):
    path = save(CLEAN.replace("flow", "Расход воды"), encoding="cp1251")
    table = read_table(path, encoding="cp1251")
    assert "Расход воды" in table
    assert "Расход воды" in read_table(path, like=table)


def test_a_file_with_no_header_keeps_its_first_row(read, notes):
    table = read("D-1/3/90,44,?\nD-2/3/90,39,7.5\n\nD-14/2/90,32,7.7\n")
    assert table["column_2"].tolist() == [44, 39, 32]
    assert table["column_1"].iloc[0] == pd.Timestamp("1990-03-01")
    assert "no header" in notes(table)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("time,400,410\n1,0.5,0.6\n2,0.7,0.8\n", ["time", "400", "410"]),
        (",In,,Out,\nday,COD,N,COD,N\n1,2,3,4,5\n", ["day", "In COD", "In N", "Out COD", "Out N"]),
        ("day,In,\n,COD,N\n1,2,3\n", ["day", "In COD", "In N"]),
        (
            ",,TOC,,,UV,\nd,x,y,z,x,y,z\n1,2,3,4,5,6,7\n",
            ["d", "x", "TOC y", "z", "x_2", "UV y", "z_2"],
        ),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"]),
        ("site,shift\nnorth,day\n", ["site", "shift"]),
        ('"flow\n(m3)",ph\n1,2\n', ["flow (m3)", "ph"]),
        ("day   out cod   in cod\n1   2.5   3\n", ["day", "out cod", "in cod"]),
        ("time flow\n2024-03-01 08:00 2.5\n2024-03-01 09:00 3\n", ["time", "flow"]),
        ("Title\nflow\n1,5\n2,5\n", ["flow"]),
        ("out cod\n1.5\n2.5\n", ["out cod"]),
        ("# a b\n1 2\n3 4\n", ["a", "b"]),
        ("Log of line two\nday flow\n1 2\n3 4\n", ["day", "flow"]),
        ("Plant North\n\nday flow\n1 2\n3 4\n", ["day", "flow"]),
    ],
)
def test_names(read, text, columns):
    assert list(read(text)) == columns


def test_the_header_can_be_given(read):
    assert read("run,1,2\na,3,4\n", header=1).to_dict("list") == {"run": ["a"], "1": [3], "2": [4]}
    assert len(read(CLEAN, header=0)) == 4


def test_rows_that_only_look_like_summaries_stay(read):
    assert len(read("run,cod,bod\nA,ND,n.d.\nB,2,1\n")) == 2
    assert len(read("operator,x\nMax,1\nAnn,2\nMax,3\n")) == 3
    assert len(read("x,y,remark\n1,2,fine\n,,pump off\n")) == 2
    assert len(read("x,y\n1,2\nShutdown,Shutdown\n3,4\n")) == 3


def test_short_rows_keep_their_place(read, notes):
    table = read("a,b,c\n1,2,3\n4,5\n6,7,8\n")
    assert table["b"].tolist() == [2, 5, 7]
    assert "line 3" in notes(table)


def test_a_second_table_is_not_appended_to_the_first(read):
    text = CLEAN + "\ndate,ph,flow\n2024-04-01,7.5,100\n"
    with pytest.raises(ValueError, match=r"more than one table.*header=6"):
        read(text)
    assert read(text, header=1).to_dict("list") == EXPECTED
    assert read(text, header=6)["flow"].tolist() == [100]


def test_variables_in_rows(read):
    text = ",12月30日,12月31日,1月1日\n流量,1.5,2,3\n,,,\n氨氮,4,5,6\n"
    with pytest.raises(ValueError, match=r"looks transposed.*transpose="):
        read(text)
    table = read(text, transpose=True, year=2023)
    assert table["氨氮"].tolist() == [4, 5, 6]
    assert table.iloc[:, 0].tolist() == list(pd.date_range("2023-12-30", periods=3))
    assert read(",12月31日\n流量,7\n氨氮,8\n", like=table)["氨氮"].tolist() == [8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (NAMES, "no rows of data"),
        (CLEAN + "2024-03-14,1,5,7.0\n", "Line 5 has 4 fields"),
        (NAMES + BODY.replace(".", ","), "Line 2 has 5 fields"),
        ('a,b\n1,"x\n2,y\n3,z', "line 2 is never closed"),
        ('a,b\n1,w\n"2,y\n3,z\n', "line 3 is never closed"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", "spaces do not show which is missing"),
    ],
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=rf"data\.csv.*{cause}"):
        read(text)


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"header": -1},
        {"header": 99},
        {"separator": ";;"},
        {"dayfirst": "yes"},
        {"below_limit": "drop"},
        {"timezone": "Mars"},
        {"encoding": "unheard of"},
        {"like": "yesterday.csv"},
    ],
)
def test_a_bad_option_is_named(read, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        read(CLEAN, **option)


@pytest.mark.parametrize("second", [";;13.03.2024 22:00;", ";13.03.2024 22:00;;"])
def test_a_date_among_the_names(cases, read, second):
    text = (cases / "mfcs_header.csv").read_text("utf-8").replace(";;13.03.2024 22:00;", second)
    table = read(text)
    assert len(table) == 30
    assert list(table)[:5] == ["BatchId", "PDatTime", "Age", "PO2 Value", "PO2 Setpoint"]
    assert read(text, header=1).equals(table)
    assert read(text, like=table).equals(table)


@pytest.mark.parametrize("more", [0, 500])
def test_comment_lines(cases, read, more):
    table = read("# 1, 2; 3 4\n" * more + (cases / "usgs_comments.txt").read_text())
    assert list(table) == ["agency_cd", "site_no", "datetime", "time", "flow", "flow_cd"]
    assert table["flow"].tolist() == list(range(100, 108))


def test_sessions_with_their_own_summaries(cases):
    table = read_table(cases / "kor_sessions.csv")
    assert table["pH"].tolist() == [7.04, 7.05, 7.06, 7.14, 7.15, 7.16, 7.24, 7.25, 7.26]
