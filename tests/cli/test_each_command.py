"""Each command gives what the library gives."""

import re

import numpy as np
import onnx
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.cli.commands import FIT_JAR, run, start

BOUNDED = ["prediction", "lower", "upper"]


def merged(prefix):
    readings, lab = (pbo.read_table(f"{prefix}{name}.csv") for name in ("readings", "lab"))
    return pbo.merge_lab(readings, lab, time="date", lab_time="sampled")


def test_the_demo_says_it_is_simulated_and_writes_files_that_fit_reads(folder):
    said = run("demo --out plant --figure demo.png").out
    assert "simulated" in said.splitlines()[0]
    assert "the last lab value" in said
    assert (folder / "demo.png").read_bytes().startswith(b"\x89PNG")
    files = "plant/simulated-readings.csv --lab plant/simulated-lab.csv"
    found = run(f"inspect {files} --time date --lab-time sampled --json").json
    assert (found["rows"], found["columns"][-1]["column"]) == (1200, "out_cod")


def test_the_demo_rounds_its_numbers_and_explains_each_status_that_it_shows():
    said = run("demo").out
    shown = re.findall(r"^  \d{4}-\d\d-\d\d \d\d:\d\d .* (\w+)$", said, re.M)
    assert len(shown) == 6
    assert set(re.findall(r"^  (\w+) +(?:Yes|No): ", said, re.M)) == set(shown)
    assert not re.search(r"\.\d\d|\d\d:\d\d:\d\d", said)
    assert max(map(len, said.splitlines())) < 80


def test_the_demo_finds_the_home_folder_where_no_shell_does(folder, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder))
    run("demo --out ~/plant")
    assert (folder / "plant" / "simulated-lab.csv").exists()
    assert not (folder / "~").exists()


def test_fit_saves_the_sensor_that_python_would_make():
    inputs = ["flow", "in_cod", "mlss"]
    sensor = pbo.SoftSensor("out_cod", inputs, "date", lab_delay="8h", verbose=False)
    assert pbo.load("cod.pbo").scores_ == sensor.fit(merged("")).scores_


def test_fit_prints_the_score_and_passes_its_options_on(folder):
    options = "--model rbf --no-adapt --coverage 0.8 --seed 3 --out new.pbo"
    assert "a linear model" in run(f"{FIT_JAR} {options} --report new.html").out
    assert "Soft sensor for left" in (folder / "new.html").read_text(encoding="utf-8")
    sensor = pbo.load("new.pbo")
    assert (sensor.model, sensor.adapt, sensor.coverage, sensor.random_state) == ("rbf", 0, 0.8, 3)
    assert run(f"{FIT_JAR} {options} --json").json["rmse"] == sensor.scores_["rmse"]


def test_predict_gives_the_same_rows_in_every_form_and_changes_nothing(folder):
    before = (folder / "cod.pbo").read_bytes()
    expected = pbo.load("cod.pbo").predict(pbo.read_table("new-readings.csv"))
    printed = run("predict cod.pbo new-readings.csv").table
    assert list(printed) == ["date", *expected]
    assert run("predict cod.pbo new-readings.csv --out said.csv").out == ""
    rows = run("predict cod.pbo new-readings.csv --json").json["rows"]
    assert rows[0]["date"] == "2025-01-31T00:00:00"
    for table in (printed, pd.read_csv("said.csv"), pd.DataFrame(rows)):
        np.testing.assert_allclose(table[BOUNDED], expected[BOUNDED], rtol=1e-14)
    assert (folder / "cod.pbo").read_bytes() == before


def test_predict_runs_a_bare_regressor_by_column_name():
    table = pd.read_csv("jars.csv")
    model = pbo.LSSVMRegressor().fit(table[["dose", "in_cod"]], table["left"])
    pbo.save(model, "bare.pbo")
    expected = model.predict(table[["dose", "in_cod"]])
    table.loc[3, "dose"] = expected[3] = np.nan
    table.to_csv("jars.csv", index=False)
    np.testing.assert_allclose(run("predict bare.pbo jars.csv").table["prediction"], expected)
    assert run("info bare.pbo --json").json["inputs"] == ["dose", "in_cod"]
    assert "not a fitted sensor" in run("update bare.pbo jars.csv", status=1).err


def test_daily_updates_with_a_growing_lab_sheet_give_what_replay_gives():
    expected = pbo.load("cod.pbo").replay(merged("new-"))
    readings, lab = pd.read_csv("new-readings.csv"), pd.read_csv("new-lab.csv")
    days = []
    for end in (12, 24, 36):
        readings[end - 12 : end].to_csv("today.csv", index=False)
        lab[lab["sampled"] <= readings["date"][end - 1]].to_csv("sheet.csv", index=False)
        days.append(run("update cod.pbo today.csv --lab sheet.csv").table)
    np.testing.assert_allclose(pd.concat(days)[BOUNDED], expected[BOUNDED], rtol=1e-9)
    again = run("update cod.pbo today.csv --lab sheet.csv --json").json
    assert (again["update"]["labs_new"], again["update"]["labs_unchanged"]) == (0, len(lab))
    np.testing.assert_allclose(pd.DataFrame(again["rows"])[BOUNDED], days[-1][BOUNDED], rtol=1e-9)


def test_a_growing_file_lists_only_the_newest_of_its_old_rows(monkeypatch):
    monkeypatch.setattr("pybiooptim.cli.running._MOST_REPEATS", 5)
    old, new = pd.read_csv("readings.csv"), pd.read_csv("new-readings.csv")
    pd.concat([old, new]).to_csv("all.csv", index=False)
    expected = pbo.load("cod.pbo").predict(pbo.read_table("all.csv"))[len(old) - 5 :]
    said = run("update cod.pbo all.csv")
    np.testing.assert_allclose(said.table[BOUNDED], expected[BOUNDED])
    assert f"{len(old) - 5:,} old row(s), given before, are not listed" in said.err


@pytest.mark.parametrize("command", ["predict", "update"])
def test_the_daily_commands_start_without_the_slow_imports(command):
    line = f"{command} cod.pbo new-readings.csv"
    with start(line, ["-X", "importtime"], PYBIOOPTIM_BACKEND=pbo.backend().name) as process:
        imports = process.communicate()[1].decode()
    assert process.returncode == 0
    assert " pandas\n" in imports.replace("\r", "")
    assert not [name for name in ("sklearn", "scipy.stats", "matplotlib") if name in imports]


@pytest.mark.parametrize("sheet", ["--lab new-lab.csv", "new-lab.csv"])
def test_a_lab_sheet_can_come_alone_and_late(sheet):
    run("update cod.pbo new-readings.csv")
    result = run(f"update cod.pbo {sheet} --json").json
    assert (result["update"]["labs_new"], result["rows"]) == (len(pd.read_csv("new-lab.csv")), [])


def test_recommend_finds_a_dose_that_meets_the_limit():
    line = "recommend jar.pbo jars.csv --adjust DOSE --within 0,80 --at-most 6 --follows ''"
    found, jars = run(line).table, pd.read_csv("jars.csv")
    left = (jars["in_cod"] / (20 + found["dose"])).dropna()
    assert len(left) > 40
    assert 5.5 < left.median() <= 6


def test_compare_gives_the_librarys_ranking(folder):
    line = "compare jars.csv --target left --inputs in_cod,dose --models rbf,ls-svm --seeds 2"
    table, inputs = pd.read_csv("jars.csv"), ["in_cod", "dose"]
    expected = pbo.compare(["rbf", "ls-svm"], table, target="left", inputs=inputs, seeds=2)
    summary = pd.DataFrame(run(f"{line} --json").json["summary"]).set_index("model")
    assert summary["rmse"].to_dict() == pytest.approx(expected.summary["rmse"].to_dict())
    assert "Holm" in run(f"{line} --out scores.csv --figure ranks.svg").out
    assert len(pd.read_csv("scores.csv")) == 4
    assert "<svg" in (folder / "ranks.svg").read_text(encoding="utf-8")


def test_export_writes_onnx():
    assert run("export jar.pbo --json").json == {"file": "jar.onnx", "inputs": ["in_cod", "dose"]}
    assert [output.name for output in onnx.load("jar.onnx").graph.output] == BOUNDED


def test_info_describes_the_installation_and_a_model():
    assert run("info --json").json["backend"] == pbo.backend().name
    assert "cga-bp" in run("info").out
    assert "inputs: flow, in_cod, mlss\n" in run("info cod.pbo").out
    assert run("info cod.pbo --json").json["scores"] == pbo.load("cod.pbo").scores_


def test_inspect_finds_the_planted_faults():
    table = pd.read_csv("readings.csv").assign(valve=1, pump=np.arange(360) // 30 % 2)
    table["y"] = np.exp(-table["in_cod"] / 100)
    table.loc[50:79, "oxygen"] = 2.0
    table.loc[100:106, "flow"] = np.nan
    table.loc[120, "mlss"] = 99_999
    table.drop(range(200, 224)).to_csv("faults.csv", index=False)
    found = run("inspect faults.csv --target y --json").json
    columns = pd.DataFrame(found["columns"]).set_index("column")
    assert columns.loc["flow", ["missing", "longest_gap"]].tolist() == [7, 7]
    assert columns.loc["mlss", "outliers"] == 1
    assert found["ranking"][0]["column"] == "in_cod"
    assert found["ranking"][0]["rank_correlation"] == pytest.approx(-1)
    text = run("inspect faults.csv").out
    assert "oxygen may be stuck: it stays at 2 for 30 readings from row 51." in text
    assert "pump may be stuck" not in text
    assert "Constant: valve." in text
    assert "The longest, of 2 days 02:00:00" in text
    assert "Furthest: 121" in text


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "a,b\n1,\n2,\n", "day,b\n2024-01-01,3\n"])
def test_inspect_takes_the_smallest_tables(folder, content):
    (folder / "small.csv").write_text(content)
    assert "2 columns" in run("inspect small.csv").out
