"""The commands on plants' own files."""

import numpy as np
import pandas as pd

import pybiooptim as pbo
from benchmarks.tasks import load_tasks
from tests.cli.commands import run


def test_jar_tests_are_fitted_and_predicted(data_dir, tmp_path):
    data, model = data_dir / "tables" / "jar_tests_edwards.csv", tmp_path / "jar.pbo"
    inputs = "raw_toc,raw_uv254,raw_alkalinity,raw_turbidity,raw_ph,dose_mmol_l,coag_ph"
    line = f"fit --target settled_toc --inputs {inputs} --batch raw_toc --out"
    print(said := run(line, model, data).out)
    errors = pbo.load(model).scores_["rmse"]
    assert errors["sensor"] < errors["mean"]
    assert all(f"{errors[name]:.5g}" in said for name in ("sensor", "linear"))
    predictions = run("predict", model, data).table["prediction"]
    assert predictions.notna().sum() == len(pd.read_csv(data))


def test_one_command_builds_a_biomass_sensor_from_five_runs(data_dir, tmp_path):
    runs, model = data_dir / "exports" / "yeast", tmp_path / "yeast.pbo"
    files = [*sorted(runs.glob("F*/online.CSV")), "--lab", *sorted(runs.glob("F*/offline.csv"))]
    line = "fit --time PDatTime --lab-time ts --lab-delay 0 --target cX"
    line += " --inputs Age,BASET,SUBST_A,pO2,STIRR,pH"
    print(run(line, *files, "--out", model, "--report", tmp_path / "yeast.html").out)
    sensor = pbo.load(model)
    assert (sensor.scores_["validation"], sensor.scores_["no_better_than"]) == ("batch", [])
    assert sorted(set(sensor.held_out_["batch"])) == ["F4", "F5", "F6", "F7", "F8"]
    assert "by batch" in (tmp_path / "yeast.html").read_text(encoding="utf-8")
    # Alone, this file does not show whether its dates are day first.
    said = run("predict", model, runs / "F6" / "online.CSV").table
    assert (said["batch"][0], said["PDatTime"][0][:7]) == ("F6", "2020-12")


def test_daily_updates_of_one_row_give_what_replay_gives(data_dir, tmp_path):
    raw = data_dir / "exports" / "muscatine-LABS-raw.csv"
    header, *lines = raw.read_bytes().splitlines(keepends=True)
    past, today, model = tmp_path / "past.csv", tmp_path / "today.csv", tmp_path / "gas.pbo"
    past.write_bytes(b"".join([header, *lines[:660]]))
    table = pbo.read_table(raw)
    names = {name.lower().replace("-", "_"): name for name in table}
    inputs = [
        names[name] for name in load_tasks(data_dir, "timed")["biogas_muscatine"][1]["inputs"]
    ]
    line = f"fit --time date --target Biogas --lab-delay 1D --inputs {','.join(inputs)} --out"
    print(run(line, model, past).out)
    expected = pbo.load(model).replay(table[660:])
    days = []
    for row in lines[660:]:
        today.write_bytes(header + row)
        days.append(run("update", model, today).table)
    said, columns = pd.concat(days), ["prediction", "lower", "upper"]
    gap = np.nanmax(np.abs(said[columns].to_numpy() - expected[columns].to_numpy()))
    print(f"{len(days)} daily updates differ from the replay by at most {gap:.1e} cfm")
    np.testing.assert_allclose(said[columns], expected[columns], rtol=0, atol=1e-7)
    assert said["status"].tolist() == expected["status"].tolist()
