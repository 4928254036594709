"""The daily job on a plant that misbehaves."""

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import pybiooptim as pbo
from pybiooptim.sensor import succession
from pybiooptim.storage import version_name
from tests.cli.commands import FIT_PLANT, PLANT, run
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


def test_forget_can_be_rolled_back_and_the_versions_listed(folder):
    run(DAILY)
    before = (folder / "cod.pbo").read_bytes()
    run("forget cod.pbo new-lab.csv")
    listed = run("rollback cod.pbo --list --json").json
    assert listed["versions"][0]["before"] == "forget"
    assert listed["in_service"]["fit"] in run("rollback cod.pbo --list").out
    assert "names no kept version" in run("rollback cod.pbo --to 9", status=1).err
    assert "replaced by forget" in run("rollback cod.pbo").out
    assert (folder / "cod.pbo").read_bytes() == before


def test_mistakes_change_nothing(folder):
    before = sorted(folder.iterdir()), (folder / "cod.pbo").read_bytes()
    for line, said in {
        "rollback cod.pbo": "No earlier version",
        "rollback none.pbo": "No such file",
        "rollback none.pbo --list": "No such file",
        "refit cod.pbo readings.csv new-readings.csv --lab lab.csv new-lab.csv": "too few",
        "refit cod.pbo readings.csv": "out_cod",
        "report cod.pbo --out cod.pbo": "would replace",
        "report cod.pbo --limit high": "--limit high",
        "report cod.pbo --limit bod=3": "no target",
    }.items():
        assert said in run(line, status=1).err
    assert (sorted(folder.iterdir()), (folder / "cod.pbo").read_bytes()) == before


@pytest.fixture
def fouled(folder):
    """A sensor whose probe has fouled for good, and files that lack the last day."""
    table = pbo.datasets.simulate_plant_record(days=91, fouled_from=30).table
    table[:360].to_csv("first.csv", index=False, sep=";", decimal=",")
    table[360:-12].to_csv("later.csv", index=False, sep=";", decimal=",")
    run(f"fit first.csv {PLANT.replace(' --lab-time sampled', '')} --out cod.pbo")
    run("update cod.pbo later.csv")
    return table[-12:]


def during_the_fit(monkeypatch, change):
    def refit(*given, real=succession.refit, **settings):
        with FileLock(".cod.pbo.lock", timeout=0):
            change(pbo.load("cod.pbo")).save("cod.pbo")
        return real(*given, **settings)

    monkeypatch.setattr(succession, "refit", refit)


def test_refit_takes_no_lock_while_it_fits_and_keeps_what_was_learned_meanwhile(
    fouled, monkeypatch
):
    name = version_name(pbo.load("cod.pbo"))
    during_the_fit(monkeypatch, lambda sensor: sensor.update(fouled))
    found = run("refit cod.pbo later.csv --json").json
    assert found["replaced"]
    assert found["version"] == version_name(pbo.load("cod.pbo")) != name
    assert run("health cod.pbo --json").json["as_of"] == "2025-04-01 22:00"
    assert run("rollback cod.pbo --json").json["fit"] == name


def test_refit_does_not_replace_a_sensor_that_it_was_not_compared_with(fouled, monkeypatch):
    during_the_fit(monkeypatch, lambda sensor: sensor.fit(pbo.read_table("later.csv")[:300]))
    assert "another fit meanwhile" in run("refit cod.pbo later.csv", status=1).err


def test_several_targets_have_health_forget_and_a_page(folder):
    for name in ("lab.csv", "new-lab.csv"):
        edit(name, lambda table: table.assign(bod=table["out_cod"] / 3))
    run(f"{FIT_PLANT} --target bod --model ls-svm --out cod.pbo")
    edit("new-lab.csv", lambda table: table.assign(bod=table["bod"] * [1, 1, 10, 10, 1, 1]))
    run(DAILY)
    found = run("health cod.pbo --json", status=3).json
    assert [found["targets"][name]["ok"] for name in ("out_cod", "bod")] == [True, False]
    run("report cod.pbo --limit bod=15")
    assert "The sensor for bod is unwell" in (folder / "cod.html").read_text(encoding="utf-8")
    pd.read_csv("new-lab.csv")[2:4].drop(columns="out_cod").to_csv("wrong.csv", index=False)
    assert run("forget cod.pbo wrong.csv --json").json["withdrawn"] == 2
    run("health cod.pbo")
