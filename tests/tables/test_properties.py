"""Tables written by pandas in many dialects read back exactly, and no file causes a crash."""

import json
from datetime import datetime

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pybiooptim import read_table

ROWS = st.lists(
    st.tuples(
        st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)).map(
            lambda d: d.replace(microsecond=0)
        ),
        st.floats(allow_infinity=False),
        st.integers(-(10**7), 10**7).map(lambda whole: whole / 1000),
        st.sampled_from(["north", "east, upper", "a;b", 'the "old" one', "two\nlines"]),
    ),
    min_size=1,
    max_size=8,
)
DIALECTS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "date_format": st.sampled_from(
            ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %H:%M:%S"]
        ),
        "na_rep": st.sampled_from(["", "NA", "?", "#DIV/0!"]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
    }
)
PLAIN = (datetime(2024, 1, 31, 8), 0.5, 0.25, "north")  # leaves no mark or order in doubt


def frame(rows):
    return pd.DataFrame(rows, columns=["time", "out cod", "flow", "site"])


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


@settings(max_examples=100)
@given(ROWS, DIALECTS, st.sampled_from(["", "Daily report\n\n"]))
def test_any_dialect_reads_back_exactly(read, rows, dialect, title):
    table = frame([*rows, PLAIN])
    assert_same(read(title + table.to_csv(index=False, **dialect)), table)


@settings(max_examples=100)
@given(ROWS, DIALECTS)
def test_a_short_file_is_right_or_refused_and_right_from_memory(read, rows, dialect):
    like = json.loads(json.dumps(read(frame([PLAIN]).to_csv(index=False, **dialect)).attrs))
    table = frame(rows)
    text = table.to_csv(index=False, **dialect)
    assert_same(read(text, like=like["reading"]), table)
    try:
        found = read(text)
    except ValueError as error:
        found = str(error)
    if isinstance(found, str):
        assert "ambiguous" in found
    else:
        assert_same(found, table)


PIECES = ["a", "Date", "Time", "Total", "1", "1,234", "0.5", "<2", "?", "-", "3/4/24", "8:30"]
PIECES += ["2024-01-31", "1月2日", "é", "\0", '"', " ", "\t", ";", "\r", *",,,\n\n\n"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode) | st.binary())
def test_any_file_gives_a_table_or_a_message_that_names_it(tmp_path, data):
    path = tmp_path / "anything.csv"
    path.write_bytes(data)
    try:
        outcome = read_table(path)
    except ValueError as error:
        outcome = str(error)
    assert "anything.csv" in outcome if isinstance(outcome, str) else len(outcome) > 0
