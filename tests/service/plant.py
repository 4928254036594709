"""A simulated plant with a month to come, and `pybiooptim run` as a process or turn by turn."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import pybiooptim as pbo
from pybiooptim.service import turn
from pybiooptim.service.config import read_config
from pybiooptim.service.model import ServedModel
from pybiooptim.service.plant import Plant

ROOT = Path(__file__).parents[2]
PASSWORD = "s3cret p@ss/w:rd%"
INPUTS, TARGET = ["flow", "in_cod"], "out_cod"
NUMBERS = ["prediction", "lower", "upper"]
# Only a broken service ever takes this long, however loaded the machine is.
PATIENCE = 240


@cache
def record():
    """40 days to fit on, and the month that follows."""
    table = pbo.datasets.simulate_plant_record(days=70).table[["date", *INPUTS, TARGET]]
    return table[:480], table[480:].reset_index(drop=True)


@cache
def _fitted():
    return pbo.SoftSensor(TARGET, INPUTS, "date", lab_delay="8h", verbose=False).fit(record()[0])


def fitted(path="cod.pbo"):
    _fitted().save(path)
    return pbo.load(path)


def two_targets():
    """A sensor with a text input and limits, in cod.pbo, and its next rows."""
    past, month = (
        part.assign(line=np.where(part["flow"] > 3300, "A", "B"), ss=part[TARGET] / 2)
        for part in record()
    )
    limits, month = {TARGET: 40.0, "ss": 20.0}, month[:40]
    sensor = pbo.SoftSensor(
        [TARGET, "ss"], ["in_cod", "line"], "date", lab_delay="8h", limit=limits
    )
    sensor.set_params(verbose=False).fit(past).save("cod.pbo")
    return sensor, month


@cache
def scattered():
    """The month as tags with their own times, whose means over each step are its readings."""
    rng, month, values = np.random.default_rng(0), record()[1], []
    for tag in INPUTS:
        for share in (0.9, 1.1):
            early = pd.to_timedelta(rng.integers(3600, size=len(month)) + 3600 * (share < 1), "s")
            values.append(pd.DataFrame({"time": month["date"] - early, "tag": tag}))
            values[-1]["value"] = share * month[tag]
    return pd.concat(values).sort_values("time", ignore_index=True)


def thirds():
    """Readings, lab results, and how many answers are due by then. Each ends inside a step."""
    month, values = record()[1], scattered()
    labs = month[["date", TARGET]].dropna()
    ends = [month["date"][row] + pd.Timedelta("1h") for row in (119, 239, 358)]
    for start, end in zip([pd.Timestamp(0), *ends], ends, strict=False):
        yield (
            values[(values["time"] > start) & (values["time"] <= end)],
            labs[(labs["date"] > start) & (labs["date"] <= end)],
            int((month["date"] <= end).sum()),
        )


def assert_same(answers, expected):
    """To the six digits that an answer has."""
    answers = pd.DataFrame(answers)
    np.testing.assert_allclose(answers[NUMBERS].astype(float), expected[NUMBERS], rtol=1e-5)
    assert answers["status"].tolist() == expected["status"].tolist()


def assert_has_learned(rows, path="cod.pbo"):
    """Each lab value once, and every reading."""
    served, direct = pbo.load(path), fitted("direct.pbo").update(rows)
    np.testing.assert_allclose(served.memory_.labs.y, direct.memory_.labs.y)
    np.testing.assert_allclose(served.memory_.rows.x, direct.memory_.rows.x)


def until(condition, what=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, what()
        time.sleep(0.05)
    return found


def recipe(start, port, more=""):
    """Write the manual's recipe whose url starts so to plant.toml, for a server on this machine."""
    page = (ROOT / "docs" / "service.md").read_text(encoding="utf-8")
    text = re.search(rf'```toml\n(url = "{start}.*?)```', page, re.S)[1]
    text = re.sub(r"\w+\.example:\d+", f"127.0.0.1:{port}", text)
    # A month passes in seconds here, so a step ends only when every tag has passed it.
    Path("plant.toml").write_text(f'poll = "0.1s"\nwait = "100D"\n{more}\n{text}')


def edit_config(old, new):
    text = Path("plant.toml").read_text()
    assert old in text
    Path("plant.toml").write_text(text.replace(old, new))


class Service:
    """`pybiooptim run` in a process of its own."""

    def __init__(self, *arguments):
        self.command = [sys.executable, "-m", "pybiooptim", *arguments]
        self.process = None

    def start(self):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        with open("service.log", "ab") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(self.command, env=environment, **pipes)
        return self

    def kill(self):
        if self.process and not self.process.stdout.closed:
            self.process.kill()
            self.process.communicate()

    def until(self, condition):
        def is_met():
            assert self.process.poll() is None, self.log
            return condition()

        return until(is_met, lambda: self.log)

    def until_logged(self, text, times=1):
        self.until(lambda: self.log.count(text) >= times)

    @property
    def log(self):
        return Path("service.log").read_text()


class Turns:
    """The same loop in this process, which is quicker and can be stopped between turns."""

    def __init__(self, model="cod.pbo"):
        self.model = ServedModel(Path(model).absolute())
        self.plant = Plant(read_config(Path("plant.toml")), self.model)

    def turn(self):
        return turn(self.plant, self.model)

    def until(self, condition):
        return until(lambda: self.turn() and condition())


@contextmanager
def serving(model="cod.pbo"):
    turns = Turns(model)
    try:
        yield turns
    finally:
        turns.plant.close()


def assert_no_password(*texts):
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    for content in (*written, *(text.encode() for text in texts)):
        assert PASSWORD.encode() not in content
