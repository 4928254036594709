"""Several files, the reader's options, and users' own column names."""

import pandas as pd
import pytest

import pybiooptim as pbo
from tests.cli.commands import PLANT, run

QUICK = "--model ls-svm --no-adapt --out new.pbo"
APART = [slice(0, 100), slice(130, 230), slice(260, 360)]
ADJOINING = [slice(0, 120), slice(120, 240), slice(240, 360)]
OVERLAPPING = [slice(0, 150), slice(120, 270), slice(240, 360)]


def split(folder, parts):
    """Write a folder of readings and a lab sheet for each slice of the rows. Returns their fit."""
    readings, lab = pd.read_csv("readings.csv"), pd.read_csv("lab.csv")
    names = [f"runs/R{number}" for number in range(len(parts))]
    for name, rows in zip(names, parts, strict=True):
        (folder / name).mkdir(parents=True)
        readings[rows].to_csv(f"{name}/online.csv", index=False)
        lab[lab["sampled"].isin(readings["date"][rows])].to_csv(f"{name}/lab.csv", index=False)
    online, labs = (" ".join(f"{name}/{file}.csv" for name in names) for file in ("online", "lab"))
    return f"fit {online} --lab {labs} {PLANT} {QUICK} --json"


@pytest.mark.parametrize(
    ("parts", "option", "validation"),
    [
        (APART, "", "batch"),
        (APART, "--one-record", "time"),
        (ADJOINING, "", "time"),
        (OVERLAPPING, "", "time"),
        (ADJOINING, "--batch run", "batch"),
    ],
)
def test_files_are_batches_unless_they_follow_on(folder, parts, option, validation):
    assert run(f"{split(folder, parts)} {option}").json["validation"] == validation
    said = run("update new.pbo runs/R2/online.csv --lab runs/R2/lab.csv --json").json
    assert said["update"]["labs_new"] == 0 < said["update"]["labs_unchanged"]
    assert ("R2" in said["rows"][0].values()) == (validation == "batch")


def test_folders_with_patterns_read_like_lists_of_files(folder):
    listed = run(split(folder, APART)).json
    line = f"fit runs --pattern 'online*' --lab runs --lab-pattern 'lab*' {PLANT} {QUICK} --json"
    assert run(line).json["rmse"] == listed["rmse"]
    assert "would replace" in run(f"{line} --report runs/R1/lab.csv", status=1).err
    assert "would replace" in run("update new.pbo --lab runs --out runs/R1/lab.csv", status=1).err


def test_a_second_instrument_is_joined_for_fit_and_predict():
    readings = pd.read_csv("readings.csv")
    readings.drop(columns="mlss").to_csv("first.csv", index=False)
    readings[["date", "mlss"]].rename(columns={"date": "at"}).to_csv("second.csv", index=False)
    run(f"fit first.csv --instrument second.csv --instrument-time at --lab lab.csv {PLANT} {QUICK}")
    joined = run("predict new.pbo first.csv --instrument second.csv")
    assert joined.out == run("predict new.pbo readings.csv").out
    assert "Joined a second instrument" in joined.err


def test_tomorrows_short_file_is_read_like_the_fitted_one():
    table = pbo.read_table("readings.csv")
    dialect = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M", "index": False}
    table.to_csv("german.csv", **dialect)
    later = pd.date_range("2025-02-03", periods=2, freq="2h")
    table[:2].assign(date=later, flow=[-9999, 3000]).to_csv("short.csv", **dialect)
    assert "--dayfirst" in run("inspect short.csv", status=1).err
    run(f"fit german.csv --lab lab.csv --missing -9999 {PLANT} {QUICK}")
    said = run("predict new.pbo short.csv").table
    assert (said["date"][0], said["status"][0]) == ("2025-02-03 00:00:00", "missing_input")


def test_a_lab_sheet_has_its_own_options(folder):
    (folder / "unclear.csv").write_text("sampled,out_cod\n02/01/2025 08:00,30\n")
    line = "inspect readings.csv --lab unclear.csv --time date --lab-time sampled --json"
    message = run(line, status=1).err
    assert "--lab-dayfirst" in message
    assert "dayfirst=" not in message
    for option, day in (("--lab-dayfirst", "01-02"), ("--dayfirst --no-lab-dayfirst", "02-01")):
        columns = {c["column"]: c for c in run(f"{line} {option}").json["columns"]}
        assert columns["sampled"]["least"] == f"2025-{day}T08:00:00"


def test_names_may_be_chinese_or_hold_commas_and_formulas_stay_text():
    names = {"in_cod": "进水 COD", "dose": "dose, mg/L", "left": "出水"}
    table = pd.read_csv("jars.csv").rename(columns=names)
    table.assign(jar=["=1+1", "b", "c", "@d"] * 20 + ["b"] * 2).to_csv("z.csv", encoding="gbk")
    run(f"fit z.csv --target 出水 --batch jar {QUICK} --inputs", '进水cod, "dose, mg/L"')
    assert pbo.load("new.pbo").layout_.inputs == ["进水 COD", "dose, mg/L"]
    assert run("predict new.pbo z.csv").table["jar"][:4].tolist() == ["'=1+1", "b", "c", "'@d"]


@pytest.mark.parametrize(
    ("changed", "verdict"), [(["y"], "one record"), (["flow", "mlss"], "a batch")]
)
def test_overlapping_files_are_one_record_only_if_their_readings_agree(changed, verdict):
    table = pd.read_csv("readings.csv")[["date", "flow", "mlss"]].assign(y=range(360))
    table[:200].assign(y=table["y"][:150]).to_csv("a.csv", index=False)
    table.loc[:, changed] += table.index.to_numpy()[:, None] >= 150
    table[100:].to_csv("b.csv", index=False)
    assert f"as {verdict}" in run("inspect a.csv b.csv --time date").err


def test_long_files_are_asked_about_and_then_remembered():
    for name, time in (("readings", "date"), ("lab", "sampled")):
        rows = pd.read_csv(f"{name}.csv").assign(extra=1.0).melt(time, var_name="tag")
        rows.to_csv(f"long-{name}.csv", index=False)
    line = f"fit long-readings.csv --lab long-lab.csv {PLANT} {QUICK} --json"
    assert "--lab-long tag,value" in run(line, status=1).err
    line += " --lab-long tag,value"
    assert "--long tag,value" in run(line, status=1).err
    expected = run(f"fit readings.csv --lab lab.csv {PLANT} {QUICK} --json").json["rmse"]
    assert run(f"{line} --long tag,value").json["rmse"] == pytest.approx(expected)
    assert run("predict new.pbo long-readings.csv").out == run("predict new.pbo readings.csv").out
    assert run("update new.pbo --lab long-lab.csv --json").json["update"]["labs_unchanged"] > 0
