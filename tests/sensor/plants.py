"""Small simulated plants whose truth is known."""

from functools import cache

import numpy as np
import pandas as pd

import pybiooptim as pbo
from pybiooptim.sensor.data.records import Readings
from pybiooptim.sensor.data.screening import open_screen
from pybiooptim.sensor.features.feature_map import FeatureMap

INPUTS = ["feed", "heat"]
NUMBERS = ["prediction", "lower", "upper"]


def stream(rows=600, every=4, seed=0, dead_time=5):
    """`y` follows `feed` after a dead time, and `heat` at once, on top of a slow drift."""
    rng = np.random.default_rng(seed)
    feed, heat = rng.normal(size=(2, rows + dead_time))
    step = np.arange(rows)
    truth = 20 + 2 * feed[:rows] + np.tanh(heat[dead_time:]) + 1.5 * np.sin(step / 70)
    truth += 0.1 * rng.normal(size=rows)
    table = pd.DataFrame({"t": step, "feed": feed[dead_time:], "heat": heat[dead_time:]})
    return table.assign(y=np.where(step % every == 0, truth, np.nan), truth=truth)


def runs(count=5, rows=60):
    """Batches in which time restarts, each with an offset of its own."""
    parts = [stream(rows, every=3, seed=k, dead_time=1).assign(run=f"R{k}") for k in range(count)]
    offsets = np.random.default_rng(9).normal(size=count)
    parts = [p.assign(y=p.y + o, truth=p.truth + o) for p, o in zip(parts, offsets, strict=True)]
    return pd.concat(parts, ignore_index=True)


def unordered(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    feed, heat = rng.uniform(-2, 2, size=(2, rows))
    y = 10 + np.sin(2 * feed) + heat + 0.1 * rng.normal(size=rows)
    return pd.DataFrame({"feed": feed, "heat": heat, "y": y})


def sensor(**settings):
    usual = {"target": "y", "inputs": INPUTS, "lab_delay": 0, "verbose": False}
    return pbo.SoftSensor(**usual | settings)


KINDS = {
    "stream": (stream, 400, {"time": "t", "lab_delay": 6}),
    "runs": (runs, 200, {"time": "t", "batch": "run", "lab_delay": 2}),
    "stand-in": (stream, 400, {"time": "t", "lab_delay": 6, "model": pbo.LSSVMRegressor()}),
    "unordered": (unordered, 100, {}),
}
TIMED = ["stream", "runs", "stand-in"]


@cache
def _fitted(kind):
    make, cut, settings = KINDS[kind]
    table = make()
    return sensor(**settings).fit(table[:cut]), table[:cut], table[cut:]


def fitted(kind):
    """A sensor of one's own, the rows it was fitted on, and the rows that follow."""
    shared, past, future = _fitted(kind)
    own = object.__new__(type(shared))
    vars(own).update(vars(shared))
    return own, past.copy(), future.copy()


def assert_same(first, second, tolerance=1e-7):
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=tolerance)


def covered(answer, truth):
    """Which rows' intervals hold the truth."""
    return (answer["lower"] <= truth) & (truth <= answer["upper"])


def readings(x, time, batch=0):
    zeros = np.zeros(len(x), dtype=np.int64)
    return Readings(zeros + batch, time.astype(float), zeros, x, time.astype(float))


def feature_map(lags):
    """For one input, with a step of 1 and bounds that cut nothing off."""
    return FeatureMap(open_screen(np.zeros((1, 1))), 1.0, lags, *np.array([[-1e6], [1e6]]), np.inf)


def rmse(answer, truth):
    return float(np.sqrt(np.mean((answer["prediction"].to_numpy() - np.asarray(truth)) ** 2)))
