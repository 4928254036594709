"""A simulated year of minute readings through `pybiooptim run`: speed, memory and files."""

import copy
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import pybiooptim as pbo
from benchmarks.test_sensor_scale import plant
from tests.processes import needs_linux

FITTED, YEAR, CHECKED = 60 * 1440, 365 * 1440, 14 * 1440
COMMAND = [sys.executable, "-m", "pybiooptim", "run", "service/y.pbo"]
CONFIG = """
url = "sqlite:///plant.db"
readings.table = "rows"
lab.table = "rows"
answers.table = "answers"
"""

pytestmark = needs_linux


@pytest.fixture(scope="module")
def simulated():
    """Five inputs and hourly lab values, so that the fit already fills the memory."""
    table, names, _ = plant(FITTED + YEAR, 5, lab_every=60)
    sensor = pbo.SoftSensor("y", names, "date", lab_delay="8h", verbose=False).fit(table[:FITTED])
    last = copy.deepcopy(sensor).update(table[FITTED:-CHECKED]).replay(table[-CHECKED:])
    return sensor, table[FITTED:], last["prediction"]


@pytest.fixture
def year(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("service").mkdir()
    simulated[0].save("service/y.pbo")
    return simulated[1]


def megabytes(process):
    """Of the service's memory, and of its files."""
    files = subprocess.run(["du", "-sb", "service"], capture_output=True).stdout.split()[0]
    return psutil.Process(process.pid).memory_info().rss / 1e6, int(files) / 1e6


def judge(name, seconds, sizes, capsys):
    """The kept versions fill their places at first, and nothing may grow after that."""
    quarters = np.array([np.median(part, axis=0) for part in np.array_split(sizes, 4)])
    memory, files = (", ".join(f"{size:.0f}" for size in own) for own in quarters.T)
    with capsys.disabled():
        print(f"\n{name}: {YEAR / seconds:,.0f} readings a second, {seconds:.0f} s in all.")
        print(f"By quarter, MB of memory: {memory}. Of files: {files}.")
    assert (quarters[3] < 1.05 * quarters[1]).all()


def test_a_year_of_json_lines(year, simulated, capsys):
    year.to_json("year.jsonl", orient="records", lines=True, date_format="iso", double_precision=15)
    sizes, predictions, started = [], [], time.perf_counter()
    with (
        open("year.jsonl") as lines,
        subprocess.Popen(COMMAND, stdin=lines, stdout=subprocess.PIPE) as process,
    ):
        for count, line in enumerate(process.stdout, 1):
            predictions.append(json.loads(line)["prediction"])
            if count % 10_000 == 0:
                sizes.append(megabytes(process))
    judge("JSON lines", time.perf_counter() - started, sizes, capsys)
    assert len(predictions) == YEAR
    np.testing.assert_allclose(predictions[-CHECKED:], simulated[2], rtol=1e-5)


def test_a_year_from_a_database(year, simulated, capsys):
    Path("plant.toml").write_text(CONFIG)
    with closing(sqlite3.connect("plant.db", timeout=60)) as database:
        year.to_sql("rows", database, index=False)
        database.execute("CREATE INDEX by_date ON rows (date)")
        sizes, started, count = [], time.perf_counter(), 0
        with subprocess.Popen([*COMMAND, "--config", "plant.toml"]) as process, ExitStack() as end:
            end.callback(process.terminate)
            while count < YEAR and process.poll() is None:
                time.sleep(0.5)
                if database.execute("PRAGMA table_info(answers)").fetchall():
                    (count,) = database.execute("SELECT count(*) FROM answers").fetchone()
                    sizes.append(megabytes(process))
        judge("SQLite", time.perf_counter() - started, sizes, capsys)
        found = database.execute("SELECT prediction FROM answers ORDER BY time").fetchall()
    np.testing.assert_allclose(np.ravel(found[-CHECKED:]), simulated[2], rtol=1e-5)


def test_one_line_at_a_time(year, capsys):
    """Each answer waits for a save, with the sensor's memory full."""
    pbo.load("service/y.pbo").update(year[:60_000]).save("service/y.pbo")
    lines = year[60_000:60_100].to_json(orient="records", lines=True, date_format="iso")
    seconds = []
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in lines.encode().splitlines(keepends=True):
            started = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["prediction"] is not None
            seconds.append(time.perf_counter() - started)
    with capsys.disabled():
        print(f"\nOne line at a time: {1e3 * np.median(seconds):.0f} ms for an answer.")
