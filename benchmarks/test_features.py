"""Every feature once, at a usual size and at ten times that, from Python and the command line."""

import subprocess
import sys
import time

import pandas as pd
import pytest

import pybiooptim as pbo
from benchmarks.problems import regression
from pybiooptim.report import write_report


@pytest.fixture
def timed(capsys):
    def run(name, work):
        start = time.perf_counter()
        result = work()
        with capsys.disabled():
            print(f"\n| {name} | {time.perf_counter() - start:.3g} s |", end="")
        return result

    return run


@pytest.mark.parametrize("rows", [500, 5000])
@pytest.mark.parametrize(
    ("inputs", "hidden", "outputs"), [(7, (8, 6), 1), (13, (17, 5), 3), (200, (8, 6), 1)]
)
def test_regressors(timed, rows, inputs, hidden, outputs):
    x, y = regression(rows, inputs, outputs)
    for model in (pbo.BPRegressor(hidden), pbo.LSSVMRegressor(), pbo.RBFRegressor()):
        name = f"{type(model).__name__}, {rows:,} × {inputs}, {outputs} output(s)"
        fitted = timed(name, lambda m=model: m.set_params(random_state=0).fit(x, y))
        assert fitted.score(x, y) > 0


@pytest.mark.parametrize("days", [120, 1200])
def test_a_sensor_from_python(timed, tmp_path, days):
    plant = pbo.datasets.simulate_plant_record(days=days)
    plant.table.to_csv(tmp_path / "plant.csv", index=False)
    table = timed(f"read_table, {days} days", lambda: pbo.read_table(tmp_path / "plant.csv"))
    past, new = table[: 10 * days], table[10 * days :]
    sensor = pbo.SoftSensor(plant.target, plant.inputs, "date", lab_delay="8h", verbose=False)
    timed("fit", lambda: sensor.fit(past))
    assert timed("replay a sixth", lambda: sensor.replay(new))["prediction"].notna().all()
    timed("predict a row", lambda: sensor.predict(new[:1]))
    timed("update a row", lambda: sensor.update(new[:1]))
    timed("step", lambda: sensor.step(new.iloc[1].to_dict()))
    timed("update a sixth", lambda: sensor.update(new))
    timed(
        "recommend for a day",
        lambda: sensor.recommend(new[-12:], "oxygen", (0.5, 3), 45, follows=[]),
    )
    timed("forecast a day", lambda: sensor.forecast("1D"))
    timed("explain a day", lambda: sensor.explain(new[-12:]))
    timed("health", sensor.health)
    timed("backtest", lambda: sensor.backtest(45))
    timed("refit", lambda: pbo.refit(sensor, table))
    timed("forget", lambda: sensor.forget(new[-12:]))
    timed("find_optimum", lambda: pbo.find_optimum(sensor, rng=0))
    timed("save", lambda: sensor.save(tmp_path / "cod.pbo"))
    timed("load", lambda: pbo.load(tmp_path / "cod.pbo"))
    timed("report", lambda: write_report(sensor, tmp_path / "cod.html"))
    columns = {"target": plant.target, "inputs": plant.inputs}
    timed("compare three presets", lambda: pbo.compare(["bp", "ga-bp", "cga-bp"], table, **columns))


@pytest.mark.parametrize("days", [120, 1200])
def test_a_sensor_from_the_command_line(timed, tmp_path, days):
    plant = pbo.datasets.simulate_plant_record(days=days)
    plant.table[:-12].to_csv(tmp_path / "past.csv", index=False)
    plant.table[-12:].to_csv(tmp_path / "new.csv", index=False)
    columns = f"--time date --target out_cod --inputs {','.join(plant.inputs)}"
    for line in (
        "--help",
        "demo",
        "inspect past.csv --time date --target out_cod",
        f"fit past.csv {columns} --lab-delay 8h --out cod.pbo --report cod.html",
        "predict cod.pbo new.csv",
        "update cod.pbo new.csv",
        "recommend cod.pbo new.csv --adjust oxygen --within 0.5,3 --at-most 45 --follows=",
        "forecast cod.pbo 1D",
        "explain cod.pbo new.csv",
        "report cod.pbo --out cod.html",
        "info cod.pbo",
        "forget cod.pbo new.csv",
        "rollback cod.pbo",
        f"compare past.csv {columns} --models bp,ga-bp,cga-bp",
    ):
        command = [sys.executable, "-m", "pybiooptim", *line.split()]
        name = f"pybiooptim {line.split()[0]}, {days} days"
        assert timed(
            name,
            lambda c=command: subprocess.check_output(c, cwd=tmp_path, stderr=subprocess.STDOUT),
        )


@pytest.mark.parametrize("rows", [500, 5000])
def test_a_sensor_without_time(timed, tmp_path, rows):
    x, y = regression(21 * rows, 8)
    table = pd.DataFrame(x, columns=list("abcdefgh")).assign(y=y)
    sensor = pbo.SoftSensor("y", list("abcdefgh"), verbose=False)
    timed(f"fit without time, {rows:,} rows", lambda: sensor.fit(table[:rows]))
    answers = timed(f"predict {20 * rows:,} rows", lambda: sensor.predict(table[rows:]))
    assert answers["prediction"].corr(table["y"]) > 0.9
    timed("predict a row", lambda: sensor.predict(table[-1:]))
    timed("update a row", lambda: sensor.update(table[-1:]))
    timed("export", lambda: pbo.export_onnx(sensor, tmp_path / "sensor.onnx"))
