import json

import pytest
from pandas import Timestamp

from pybiooptim import merge_lab, read_table

EUROPEAN = "Export\nZeit;Flow;Run\n13.03.2024 08:00;1.234,5;007\n14.03.2024 08:00;<0,5;A1\n"


@pytest.fixture
def runs(save, tmp_path):
    for run, day in (("F9", "30.11.2020"), ("F10", "03.12.2020")):
        save(f"t;Temp\n{day} 10:00;30,5\n{day} 10:05;31,125\n", f"{run}/online.CSV")
        save(f"ts,cX\n{day} 10:06,1.5\n", f"{run}/offline.csv")
    return tmp_path


def remembered(table):
    return json.loads(json.dumps(table.attrs["reading"], allow_nan=False))


def test_every_way_to_name_the_batches_gives_one_table(runs):
    table = read_table([runs / "F9/online.CSV", runs / "F10/online.CSV"])
    assert table["batch"].tolist() == ["F9", "F9", "F10", "F10"]
    assert table["t"][2] == Timestamp("2020-12-03 10:00")
    assert read_table(runs / "*/online.CSV").equals(table)
    assert read_table(runs, pattern="online.csv").equals(table)
    assert read_table([runs / "F9", runs / "F10"], pattern="on*").equals(table)
    assert "Run" in read_table(runs, pattern="on*", batch="Run")


def test_files_that_do_not_belong_together(runs):
    with pytest.raises(ValueError, match=r"different columns.*pattern="):
        read_table(runs)
    with pytest.raises(ValueError, match="twice"):
        read_table([runs / "F9/online.CSV"] * 2)
    with pytest.raises(FileNotFoundError, match="F11"):
        read_table(runs / "F11/online.CSV")


def test_files_differ_in_dialect_spelling_and_columns(save, notes):
    first = save("Out COD;ph\n1,5;7\n", "a.csv")
    table = read_table(
        [first, save("PH,outcod,do\n8,1.234,2\n", "b.csv"), save("ph;out cod\n9;2,345\n")]
    )
    assert table["Out COD"].tolist() == [1.5, 1.234, 2.345]
    assert table["ph"].tolist() == [7, 8, 9]
    assert "Left 'do' empty" in notes(table)


def test_the_files_own_batch_column_is_kept(save):
    table = read_table([save("Batch,x\nA,1\n", "1.csv"), save("Batch,x\nB,2\n", "2.csv")])
    assert table.to_dict("list") == {"Batch": ["A", "B"], "x": [1, 2]}


def test_tomorrows_files_read_and_merge_like_the_first(runs, save):
    readings, lab = read_table(runs, pattern="on*"), read_table(runs, pattern="off*")
    like = remembered(merge_lab(readings, lab, time="t", lab_time="ts"))
    readings = read_table(save("t;Temp\n04.01.2021 10:00;31,125\n", "F11/online.CSV"), like=like)
    lab = read_table(save("ts,cX\n04.01.2021 10:07,1.234\n", "F11/offline.csv"), like=like)
    row = merge_lab(readings, lab, time="t").iloc[-1]
    assert row[["batch", "t", "Temp", "cX"]].tolist() == [
        "F11",
        Timestamp("2021-01-04 10:07"),
        31.125,
        1.234,
    ]


@pytest.mark.parametrize(
    ("text", "flow"),
    [
        ("Export\nZeit;Flow;Run\n03.04.2024 08:00;1,234;007\n", 1.234),
        ("Zeit;Flow;Run\n03.04.2024 08:00;1.234;007\n", 1234),
        ("zeit,FLOW,Run\n2024-04-03 08:00,1.234,007\n", 1.234),
        ("Zeit;Flow;Run\n3 Apr 2024 08:00;1.25;007\n", 1.25),
        ("Zeit;Flow;Run\n03.04.2024 08:00;<2;007\n", 2),
    ],
)
def test_memory_settles_doubt_and_nothing_else(read, text, flow):
    like = remembered(read(EUROPEAN, header=2, below_limit="limit"))
    expected = {"Zeit": [Timestamp("2024-04-03 08:00")], "Flow": [flow], "Run": ["007"]}
    table = read(text, like=like)
    assert table.iloc[:, :3].to_dict("list") == expected
    assert read(text, like=remembered(table)).equals(table)


def test_memory_yields_to_evidence_and_does_not_cover_other_formats(read):
    like = read(EUROPEAN)
    assert read("Zeit;Flow\n04.13.2024;1\n", like=like)["Zeit"][0] == Timestamp("2024-04-13")
    with pytest.raises(ValueError, match="ambiguous"):
        read("Zeit,Flow\n03/04/2024,1\n", like=like)


def test_columns_keep_their_kind_in_a_one_row_file(read):
    table = read("Zeit;Flow;Run\n03.04.2024 08:00;Shutdown;5\n", like=read(EUROPEAN))
    assert table["Flow"].dtype == float
    assert table["Run"][0] == "5"


def test_a_short_file_with_no_header(read):
    like = read("13/03/2024,1.5,north\n14/03/2024,2.5,south\n")
    table = read("03/04/2024,?,north\n", like=like)
    assert list(table) == list(like)
    assert table["column_1"][0] == Timestamp("2024-04-03")


def test_a_day_with_no_lab_results(read):
    lab = read("Zeit;Flow;Run\n", like=read(EUROPEAN))
    table = merge_lab(read("Zeit,x\n2024-04-03,1\n"), lab, time="Zeit")
    assert list(table) == ["Zeit", "x", "Flow", "Run"]
    assert len(table) == 1


@pytest.mark.parametrize("first", ["runs/{}/online.csv", "runs/{}.csv"])
@pytest.mark.parametrize("later", ["inbox/{}.csv", "inbox/{}/online.csv"])
def test_batches_that_come_one_at_a_time_keep_their_own_labels(save, first, later):
    like = remembered(read_table([save("h,x\n0,1\n", first.format(run)) for run in ("R1", "R2")]))
    for path, run in ((later, "R10"), (later, "R11"), (later, "R10"), (first, "R2")):
        assert read_table(save("h,x\n0,1\n", path.format(run)), like=like)["batch"][0] == run


def test_a_name_saved_in_other_words_is_matched(read):
    like = read("day,water_temperature\n1,2\n")
    assert list(read("Day,Water Temperature\n1,2\n", like=like)) == list(like)


@pytest.mark.parametrize(
    ("start", "options", "is_labelled"),
    [
        (3, {"time": "h"}, False),
        (30, {"time": "h"}, True),
        (3, {}, True),
        (3, {"time": "h", "batch": "batch"}, True),
        (30, {"one_record": True}, False),
    ],
)
def test_files_that_follow_on_are_one_record(save, start, options, is_labelled):
    paths = [save(f"h,x\n{h},1\n{h + 1},2\n{h + 2},3\n", f"{h}.csv") for h in (0, start)]
    table = read_table(paths, **options)
    assert ("batch" in table) == ("batch" in read_table(paths, like=table)) == is_labelled
