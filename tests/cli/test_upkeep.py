"""The daily job on a plant that misbehaves."""

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.cli.commands import FIT_PLANT, run
from tests.sensor.plants import runs

DAILY = "update cod.pbo new-readings.csv --lab new-lab.csv"
BATCHES = "--time t --lab-delay 0 --target y --inputs feed,heat --model ls-svm --out runs.pbo"


def edit(name, change):
    change(pd.read_csv(name)).to_csv(name, index=False)


def test_a_healthy_day_prints_no_alarm():
    said = run(DAILY).err
    assert "The sensor is well as of 2025-02-02 22:00." in said
    assert not any(word in said for word in ("Warning", "unwell", "not learned"))
    assert run("health cod.pbo --json").json == vars(pbo.load("cod.pbo").health())


def test_a_frozen_probe_shows_in_the_rows_the_update_health_and_info():
    edit("new-readings.csv", lambda table: table.assign(flow=3000.0))
    done = run(DAILY)
    assert set(done.table["status"][4:]) == {"stuck_input"}
    for text in (done.err, run("health cod.pbo", status=3).out, run("info cod.pbo").out):
        assert "is unwell as of 2025-02-02 22:00: the reading of flow is stuck" in text
    assert "up to 2025-01-30 22:00" in " ".join(run("info cod.pbo").out.split())


@pytest.mark.parametrize("rows", ["wrong.csv", "--lab wrong.csv"])
def test_forget_mends_two_typos(rows):
    edit("new-lab.csv", lambda table: table.assign(out_cod=table["out_cod"] * [1, 1, 10, 10, 1, 1]))
    run(DAILY)
    assert "fell outside their intervals" in run("health cod.pbo", status=3).out
    pd.read_csv("new-lab.csv")[2:4].to_csv("wrong.csv", index=False)
    assert run(f"forget cod.pbo {rows} --json").json["withdrawn"] == 2
    run("health cod.pbo")


def test_a_file_dated_ten_years_ahead_is_refused(folder):
    before = (folder / "cod.pbo").read_bytes()
    edit(
        "new-readings.csv",
        lambda table: table.assign(date=table["date"].str.replace("2025", "2035")),
    )
    said = run("update cod.pbo new-readings.csv", status=1).err
    assert "'date' jumps by 3652 d" in said
    assert "--force" in said
    assert (folder / "cod.pbo").read_bytes() == before
    run("update cod.pbo new-readings.csv --force")


@pytest.mark.filterwarnings("always")
def test_a_renamed_target_gets_one_warning():
    edit("new-readings.csv", lambda table: table.assign(**{"out_cod (mg/L)": 30.0}))
    assert (
        run("update cod.pbo new-readings.csv").err.count("If 'out_cod (mg/L)' is the target") == 1
    )


def test_a_fit_that_would_flatter_is_refused():
    without_delay = FIT_PLANT.replace(" --lab-delay 8h", "")
    assert "--lab-delay 8h" in run(f"{without_delay} --out a.pbo", status=1).err
    edit("lab.csv", lambda table: table.assign(out_bod=table["out_cod"] / 3))
    said = run(f"{FIT_PLANT} --inputs out_bod --out a.pbo", status=1).err
    assert "'out_bod' comes with the lab values" in said


def test_a_limit_that_is_given_twice_is_refused():
    line = "recommend jar.pbo jars.csv --adjust dose --within 0,80 --at-most 6 --at-most=2"
    assert "--at-most is given twice" in run(line, status=1).err


def write_runs(folder, dated=False):
    table = runs(5, rows=30).drop(columns="truth")
    if dated:
        table["t"] = pd.Timestamp("2022") + pd.to_timedelta(table.index, "h")
    parts = [part.drop(columns="run") for _, part in table.groupby("run")]
    for number, part in enumerate(parts[:3]):
        (folder / f"old/R{number}").mkdir(parents=True)
        part.to_csv(f"old/R{number}/log.csv", index=False)
    run(f"fit old/*/log.csv --batch run {BATCHES}")
    (folder / "inbox").mkdir()
    return parts[3:]


def test_batches_that_come_one_at_a_time_are_told_apart_or_refused(folder):
    parts = write_runs(folder)
    for name, part in zip(("R10", "R11"), parts, strict=True):
        part.to_csv(f"inbox/{name}.csv", index=False)
        assert run(f"update runs.pbo inbox/{name}.csv --json").json["update"]["labs_new"] == 10
    parts[0].to_csv("today.csv", index=False)
    run("update runs.pbo today.csv")
    parts[1].to_csv("today.csv", index=False)
    assert "another run" in run("update runs.pbo today.csv", status=1).err


@pytest.mark.parametrize("readings", ["inbox/R11.csv", ""])
def test_late_lab_values_without_labels_go_to_the_batch_that_was_running(folder, readings):
    previous, today = write_runs(folder, dated=True)
    previous.drop(columns="y").to_csv("inbox/R10.csv", index=False)
    today.drop(columns="y").to_csv("inbox/R11.csv", index=False)
    previous[["t", "y"]].dropna().to_csv("sheet.csv", index=False)
    run("update runs.pbo inbox/R10.csv")
    assert (
        run(f"update runs.pbo {readings} --lab sheet.csv --json").json["update"]["labs_new"] == 10
    )
    memory = pbo.load("runs.pbo").memory_
    np.testing.assert_array_equal(memory.labs.batch[-10:], memory.batches["R10"])
