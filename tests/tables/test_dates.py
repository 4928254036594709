import pandas as pd
import pytest
from pandas import Timestamp

from pybiooptim import read_table


def column(*cells, name="when"):
    return f"{name};x\n" + "".join(f"{cell};1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("2024-01-31T08:05:09.25", "2024-01-31 08:05:09.25"),
        ("2024/1/31 8:05", "2024-01-31 08:05"),
        ("31.01.2024 08:05:09,5", "2024-01-31 08:05:09.5"),
        ("31.1.2024 8.05", "2024-01-31 08:05"),
        ("31. 1. 2024", "2024-01-31"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1/31/2024 1:05:00 pm", "2024-01-31 13:05"),
        ("31/01/2024 24:00", "2024-02-01"),
        ("03-Feb-24 08:05:00", "2024-02-03 08:05"),
        ("Sat, February 3, 2024", "2024-02-03"),
        ("3. März 2024", "2024-03-03"),
        ("2024年1月31日 下午2:05", "2024-01-31 14:05"),
        ("2024年1月31日8时05分", "2024-01-31 08:05"),
        ("05/05/2024", "2024-05-05"),
        ("2024-01-31T08:05:00+05:30", "2024-01-31 02:35Z"),
    ],
)
def test_formats(read, cell, meant):
    assert read(column(cell))["when"][0] == Timestamp(meant)


def test_an_open_order_is_refused_with_the_option(read):
    text = column("03/04/2024", "04/04/2024")
    with pytest.raises(ValueError, match=r"'03/04/2024' \(line 2.*dayfirst=True"):
        read(text)
    assert read(text, dayfirst=True)["when"][0] == Timestamp("2024-04-03")
    assert read(text, dayfirst=False)["when"][0] == Timestamp("2024-03-04")


def test_another_column_settles_the_order(read):
    assert read("a,b\n03/04/2024,13/04/2024\n")["a"][0] == Timestamp("2024-04-03")


def test_a_short_year_that_may_come_first(read):
    text = column("24/03/01", "24/03/02", "24/03/15")
    with pytest.raises(ValueError, match="yearfirst="):
        read(text)
    assert read(text, yearfirst=True)["when"][2] == Timestamp("2024-03-15")
    assert read(column("14/03/24", "15/03/24"))["when"][1] == Timestamp("2024-03-15")


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["13/01/2024", "01/13/2024"], {}, "no one order"),
        (["2024-02-28", "2024-02-30"], {}, r"'2024-02-30' \(line 3.*not a real date"),
        (["13/01/2024 25:00"], {}, "not a real date"),
        (["13/01/2024"], {"dayfirst": False}, "cannot be read month first"),
        (["2024-01-01T00:00Z", "2024-01-02T00:00"], {}, "timezone="),
    ],
)
def test_dates_that_cannot_be_right_are_refused(read, cells, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(column(*cells), **options)


def test_midnight_as_a_bare_date_and_a_cell_with_no_date(read, notes):
    table = read(column("14.12.2020 23:59:00", "15.12.2020", "unknown", "15.12.2020 00:01:00"))
    assert table["when"][1] == Timestamp("2020-12-15")
    assert pd.isna(table["when"][2])
    assert "'unknown' (line 4" in notes(table)


def test_offsets_across_a_clock_change(read):
    text = column("2024-03-31T01:30+01:00", "2024-03-31T03:30+02:00")
    assert read(text)["when"].diff()[1] == pd.Timedelta("1h")
    assert read(text, timezone="Europe/Berlin")["when"][1] == Timestamp("2024-03-31 03:30")


@pytest.mark.parametrize(
    ("text", "options", "name"),
    [
        ("Year,Month,Day,Hour,Minute\n2024,3,1,8,30\n", {}, "date"),
        ("年,月,日,时间\n2024,3,1,08:30\n", {}, "date"),
        ("Date,Time,x\n2024-03-01,08:30:00,1\n", {}, "Date"),
        ("Date,Time,x\n2024-03-01,8:30 AM,1\n", {}, "Time"),
        ("Date,Time,x\n2024-03-01,06:00,1\n,08:30,2\n", {}, "Date"),
        ("j,m,t,h\n24,3,1,8.5\n", {"dates": ["j", "m", "t", "h"]}, "date"),
        ("d,h\n2024-03-01,8.5\n", {"dates": ["d", "h"]}, "d"),
        ("Date,x\n45352.3541666667,1\n", {}, "Date"),
        ("Timestamp,x\n202403010830,1\n", {}, "Timestamp"),
        ("t,x\n1709281800,1\n", {"dates": "t"}, "t"),
    ],
)
def test_dates_in_parts_or_as_numbers(read, text, options, name):
    table = read(text, **options)
    assert table[name].iloc[-1] == Timestamp("2024-03-01 08:30")
    assert table.attrs["notes"]
    assert read(text, like=table).equals(table)


def test_what_is_not_a_date_is_left(read):
    table = read("Day,time,date,Shift\n3,45352,20240301,01:30\n")
    assert table.iloc[0].tolist() == [3, 45352, Timestamp("2024-03-01"), "01:30"]


def test_parts_that_make_no_date(read):
    with pytest.raises(ValueError, match=r"'30' \(line 2, column 'Day'.*not a real date"):
        read("Year,Month,Day\n2024,2,30\n")
    with pytest.raises(ValueError, match="make no date"):
        read("a,b\n1,2\n", dates=["a", "b"])


def test_no_year_is_made_up(read, notes):
    table = read(column("3-Feb", "4-Feb"))
    assert table["when"][0] == "3-Feb"
    assert "year=" in notes(table)


def test_elapsed_time_becomes_hours(read):
    table = read(column("0:30:00", "125:15:00"))
    assert table["when"].tolist() == [0.5, 125.25]
    assert read(column("1:45"), like=table)["when"][0] == 1.75
    assert read("date,Run time\n2024-03-01,01:30\n").iloc[0].tolist() == [
        Timestamp("2024-03-01"),
        1.5,
    ]


def test_a_clock_without_its_colon(cases, read):
    expected = list(pd.date_range("2024-03-12 22:00", periods=30, freq="2h"))
    table = read_table(cases / "hhmm.csv")
    assert table["Date"].tolist() == expected
    assert read_table(cases / "hhmm.csv", dates=["Date", "Time"]).equals(table)
    later = read("Date,Time,Flow\n2024-03-16,15,1\n", like=table)
    assert later["Time"][0] == Timestamp("2024-03-16 00:15")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("date,time\n2024-03-12,2200\n", {}),
        ("date,time\n2024-03-12,220000\n", {}),
        ("date,at\n2024-03-12,2200\n", {"dates": ["date", "at"]}),
        ("date,time\n20240312,2200\n", {}),
        ("Year,Month,Day,Hour\n2024,3,12,2200\n", {}),
        ("Year,Month,Day,Hour,Minute,SS\n2024,3,12,22,0,35\n", {}),
        ("Year,Month,Day,Hour,Min\n2024,3,12,22,7.5\n", {}),
        ("date,x\n2024-03-12 22:00:00 CEST,1\n", {}),
        ("date,x\n2024-03-12-22.00.00,1\n", {}),
        ("date,x\n2024-03-12 16:00 UTC-5,1\n", {"timezone": "Europe/Berlin"}),
        ("date,x\n12MAR2024:22:00,1\n", {"date_format": "%d%b%Y:%H:%M"}),
        ("date,x\n1203242200,1\n", {"date_format": "%d%m%y%H%M"}),
    ],
)
def test_more_ways_to_write_ten_at_night(read, text, options):
    table = read(text, **options)
    assert table["date"][0] == Timestamp("2024-03-12 22:00")
    assert read(text, like=table).equals(table)


def test_elapsed_numbers_are_no_time_of_day(read):
    text = "date,time\n2024-03-12,0\n2024-03-12,720\n2024-03-13,1440\n"
    assert read(text)["time"].tolist() == [0, 720, 1440]
    with pytest.raises(ValueError, match="no part of a time of day"):
        read("date,h\n2024-03-12,99.5\n", dates=["date", "h"])


def test_a_zones_letters_and_a_format_in_the_name(cases, read, notes):
    assert read_table(cases / "zone_abbrev.csv")["Time"][0] == Timestamp("2024-03-12 22:00")
    assert read_table(cases / "ysi_format_in_name.csv").iloc[0, 0] == Timestamp("2024-04-03")
    assert "date_format=" in notes(read("time,x\n12MAR2024:22:00,1\n"))


def test_samples_typed_out_of_order_are_no_shift_log(read):
    times = ["03-12 14:00", "03-12 08:00", "03-13 15:00", "03-14 09:00"]
    assert read(column(*(f"2024-{time}" for time in times)))["when"][1].day == 12


@pytest.mark.parametrize(
    ("cells", "years"),
    [
        (["20-Dec", "3-Feb"], [2023, 2024]),
        (["11月30日", "1月2日", "10月3日"], [2023, 2024, 2024]),
        (["3-Mar", "27-Feb", "4-Mar"], [2023] * 3),
        (["3-Feb", "9-Jan", "20-Dec", "1-Nov"], [2023, 2023, 2022, 2022]),
    ],
)
def test_the_year_turns(read, cells, years):
    assert read(column(*cells), year=2023)["when"].dt.year.tolist() == years


def test_the_half_of_the_day_in_its_own_column(read):
    table = read("Date,Time,AM/PM\n2024-03-01,12:30,AM\n2024-03-01,09:00,PM\n")
    assert table["Date"].dt.hour.tolist() == [0, 21]


def test_a_time_of_day_is_not_added_to_itself(read):
    table = read("Date,Time\n2024-03-01 08:00,08:00\n", dates=["Date", "Time"])
    assert table["Date"][0] == Timestamp("2024-03-01 08:00")


def test_a_time_of_day_with_a_point(read):
    for cells, minutes in ((["8.30", "9.45"], [30, 45]), (["8.25", "9.50"], [15, 30])):
        text = "d,h\n" + "".join(f"2024-03-01,{cell}\n" for cell in cells)
        table = read(text, dates=["d", "h"])
        assert table["d"].dt.minute.tolist() == minutes
        assert read(text, like=table).equals(table)


def test_a_span_of_time_is_no_offset(read):
    with pytest.raises(ValueError, match="span of time"):
        read(column(*(f"2024-03-01 0{hour}:00-0{hour + 1}:00" for hour in (6, 7, 8))))


def test_a_short_year_before_a_months_name(read):
    text = column("24-Mar-01", "24-Mar-02")
    with pytest.raises(ValueError, match="yearfirst="):
        read(text)
    table = read(text, yearfirst=True)
    assert table["when"][1] == Timestamp("2024-03-02")
    assert read(column("24-Mar-03"), like=table)["when"][0] == Timestamp("2024-03-03")
    assert read(column("01-Mar-24"), dayfirst=False)["when"][0] == Timestamp("2024-03-01")


def test_padded_digits_are_no_day_numbers(read):
    text = column("031224", "041224", name="date")
    with pytest.raises(ValueError, match="date_format="):
        read(text, dates="date")
    assert read(text)["date"].tolist() == [31224, 41224]
    assert read(text, date_format="%d%m%y")["date"][1] == Timestamp("2024-12-04")


def test_an_afternoon_hour_marked_am_is_refused(read):
    assert read("t,x\n2024-03-13 13:30 PM,1\n2024-03-14 12:30 AM,2\n")["t"].dt.hour.tolist() == [
        13,
        0,
    ]
    with pytest.raises(ValueError, match=r"13:30 AM.* is not a real date or time"):
        read("t,x\n2024-03-13 13:30 AM,1\n")
