"""The sensor's speed, its memory on a year of minute data, and a very long run. All simulated."""

import copy
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from threadpoolctl import threadpool_limits

import pybiooptim as pbo
from benchmarks.memory import megabytes
from benchmarks.sensor_tasks import error
from tests.processes import needs_linux


def plant(rows, inputs, lab_every):
    """Minute readings; the target follows three of them, one after a lag, and drifts."""
    rng = np.random.default_rng(0)
    x = lfilter([0.44], [1, -0.9], rng.normal(size=(inputs, rows)))
    drift = 0.3 * np.sin(np.arange(rows) / (40 * lab_every))
    truth = 20 + np.sin(2 * x[0]) + np.roll(x[1], 3) + 0.3 * x[2] ** 2 + drift
    truth += 0.1 * rng.normal(size=rows)
    names = [f"x{k}" for k in range(inputs)]
    table = pd.DataFrame(x.T, columns=names)
    table["date"] = pd.date_range("2025-01-01", periods=rows, freq="min")
    table["y"] = np.where(np.arange(rows) % lab_every == 0, truth, np.nan)
    return table, names, truth


@pytest.mark.parametrize("time", ["date", None])
@pytest.mark.parametrize("inputs", [4, 20])
def test_fit_against_a_gaussian_process(race, inputs, time):
    table, names, truth = plant(6000, inputs, lab_every=5)
    past, future = table[:5000], table[5000:]
    labs = past.dropna()

    def process():
        kernel = ConstantKernel() * RBF(np.ones(inputs)) + WhiteKernel()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return GaussianProcessRegressor(kernel, normalize_y=True).fit(labs[names], labs["y"])

    outcome = race(
        f"sensor fit, 1,000 lab values, {inputs} inputs, {'timed' if time else 'unordered'}",
        lambda: pbo.SoftSensor("y", names, time=time, lab_delay=0, verbose=False).fit(past),
        {"scikit-learn GP": process},
        floor=4,
        goal=8,
        warm_up=False,
    )
    ours = outcome.results["ours"].replay(future)["prediction"]
    theirs = outcome.results["scikit-learn GP"].predict(future[names])
    assert error(truth[5000:], ours) <= 1.1 * error(truth[5000:], theirs)


def running_sensor():
    """With 1,000 lab values, a Gaussian process on the same, and the rows that follow."""
    table, names, _ = plant(40_000, 4, lab_every=5)
    sensor = pbo.SoftSensor("y", names, time="date", lab_delay=0, verbose=False).fit(table[:5000])
    labs, kernel = table[:5000].dropna(), ConstantKernel() * RBF(np.ones(4)) + WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True)
    return sensor, process.fit(labs[names].to_numpy(), labs["y"]), table[5000:], names


@pytest.mark.parametrize("with_labs", [False, True], ids=["readings", "every fifth a lab value"])
def test_step(race, with_labs):
    sensor, process, later, names = running_sensor()
    x, rows = later[names].to_numpy()[:50], later[:50].assign(y=later["y"] if with_labs else np.nan)
    readings = rows.to_dict("records")

    def ours():
        live = copy.copy(sensor)
        return [live.step(reading)["prediction"] for reading in readings]

    peers = {"scikit-learn GP": lambda: [process.predict(row[None], True) for row in x]}
    name = f"50 sensor steps, 1,000 lab values{', and 10 more' * with_labs}"
    with threadpool_limits(1):
        steps = race(name, ours, peers, 0.5, 2).results["ours"]
    np.testing.assert_allclose(steps, sensor.replay(rows)["prediction"])


def test_replay(race):
    sensor, process, later, names = running_sensor()
    rows, x = later[:4000], later[names].to_numpy()[:4000]
    peers = {"scikit-learn GP": lambda: process.predict(x, return_std=True)[0]}
    results = race("sensor replay, 4,000 rows", lambda: sensor.replay(rows), peers, 1, 2).results
    y = rows["y"].to_numpy()
    assert error(y, results["ours"]["prediction"]) < error(y, results["scikit-learn GP"])


@pytest.mark.parametrize("way", ["Python", "command"])
def test_a_daily_update_with_the_whole_years_file(race, tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    table, names, _ = plant(525_600, 10, lab_every=60)
    table.to_csv("year.csv", index=False, float_format="%.4f")
    table = pbo.read_table("year.csv")
    sensor = pbo.SoftSensor("y", names, time="date", lab_delay="8h", verbose=False)
    sensor.fit(table[:100_000]).update(table[100_000:-1440])

    def in_python():
        return copy.copy(sensor).update(pbo.read_table("year.csv")).last_update_

    def command():
        sensor.save("y.pbo")
        return python("-m", "pybiooptim", "update", "y.pbo", "year.csv", "--out", "y.csv")

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], stderr=subprocess.STDOUT)

    code = "import pybiooptim; pybiooptim.read_table('year.csv')"
    ours, reading = {
        "Python": (in_python, lambda: pbo.read_table("year.csv")),
        "command": (command, lambda: python("-c", code)),
    }[way]
    name, peers = f"read and update, a year of minutes, {way}", {"only reading it": reading}
    assert "1,440 new" in str(race(name, ours, peers, 2 / 3).results["ours"])


@pytest.mark.parametrize("inputs", [100, 200, 1000, 2000])
def test_a_timed_fit_against_one_of_20_inputs(race, inputs):
    def fit(count):
        table, names, _ = plant(5000, count, lab_every=5)
        return lambda: pbo.SoftSensor("y", names, "date", lab_delay=0, verbose=False).fit(table)

    name, peers = f"timed sensor fit, {inputs:,} inputs", {"20 inputs": fit(20)}
    fitted = race(name, fit(inputs), peers, 20 / inputs, warm_up=False).results["ours"]
    assert fitted.scores_["rmse"]["sensor"] < fitted.scores_["rmse"]["mean"]


def test_one_row_updates(benchmark):
    table, names, _ = plant(10_000, 10, lab_every=5)
    sensor = pbo.SoftSensor("y", names, time="date", lab_delay=0, verbose=False).fit(table[:5000])
    rows = (table[row : row + 1] for row in range(5000, 10_000))
    benchmark.pedantic(lambda: sensor.update(next(rows)), rounds=500)
    assert sensor.last_update_.rows_new == 1


def fit_and_replay_a_year():
    table, names, truth = plant(525_600, 20, lab_every=526)
    sensor = pbo.SoftSensor("y", names, time="date", lab_delay="8h", verbose=False).fit(table)
    answer = sensor.replay(table)
    late = slice(300_000, None)
    errors = (error(truth[late], said[late]) for said in (answer.prediction, table["y"].ffill()))
    return megabytes("VmHWM") * 2**20, *errors


@needs_linux
def test_a_year_of_minute_data_needs_under_2_gb(capsys):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
        peak, late_error, last_lab_error = fresh.submit(fit_and_replay_a_year).result()
    with capsys.disabled():
        print(f"\npeak memory {peak / 1e9:.2f} GB, error {late_error:.3f}")
    assert peak < 2e9
    assert late_error < last_lab_error / 4


def test_100_000_updates_neither_grow_nor_drift(capsys):
    table, names, _ = plant(102_100, 3, lab_every=40)
    sensor = pbo.SoftSensor("y", names, time="date", lab_delay="1h", verbose=False)
    at_once, sizes = copy.deepcopy(sensor.fit(table[:2000])), []
    for row in range(2000, 102_000):
        sensor.update(table[row : row + 1])
        if row % 1000 == 0:
            sizes.append(len(pickle.dumps(sensor)))
    # The other sensor takes all the rows in one update, and solves once.
    ours, fresh = (
        s.predict(table[102_000:]) for s in (sensor, at_once.update(table[2000:102_000]))
    )
    gap = (ours.iloc[:, :3] - fresh.iloc[:, :3]).abs().max(axis=None)
    with capsys.disabled():
        print(f"\nlargest state {max(sizes):,} bytes, largest gap to a fresh solve {gap:.1e}")
    assert gap < 1e-6
    # The window of lab values is full after 56,000 rows, and then moves every 8,000.
    assert max(sizes[70:]) <= 1.01 * max(sizes[:70])
