"""Faults put into the real timed records: how many rows stay `ok`, and whether those hold."""

import numpy as np
import pandas as pd

import pybiooptim as pbo
from benchmarks.sensor_tasks import timed_table
from benchmarks.tasks import load_tasks
from tests.sensor.faults import FAULTS, Plant, outcome

SEEDS = 3


def outcomes(table, task):
    """Each fault strikes the input that matters most, early in the replayed part."""
    table, truth, cut = timed_table(table, task)
    target, inputs, delay = task["target"], task["inputs"], task["lab_delay"]
    sensor = pbo.SoftSensor(target, inputs, "step", lab_delay=delay, verbose=False).fit(table[:cut])
    fitted = sensor.fitted_
    probe = inputs[np.bincount(fitted.model.feature_map.sources, fitted.fill_weights).argmax()]
    rest = table.assign(truth=truth)[cut:]
    for seed in range(SEEDS):
        plant = Plant(
            rest, target, "step", inputs, probe, delay, cut + len(rest) * (seed + 1) // 10
        )
        for fault in FAULTS:
            found = outcome(sensor, plant, [fault], np.random.default_rng(seed))
            yield {"fault": fault.__name__.replace("_", " "), **found}


def test_ok_rows_hold_whatever_goes_wrong(data_dir, capsys):
    results = pd.DataFrame(
        {"record": name, **found}
        for name, (table, task) in load_tasks(data_dir, "timed").items()
        for found in outcomes(table, task)
    )
    each = results.groupby(["fault", "record"], sort=False)[["rows", "ok", "held"]].sum()
    shares = (each["ok"] / each["rows"]).unstack(sort=False)
    # Fewer rows than this say nothing of a share.
    coverages = (each["held"] / each["ok"]).where(each["ok"] >= 30).unstack(sort=False)
    delays = results.groupby("fault", sort=False)[["rows to warn", "lab values to warn"]].median()
    table = pd.DataFrame(
        {
            "ok": shares.mean(axis=1),
            "coverage": coverages.mean(axis=1),
            "lowest": coverages.min(axis=1),
        }
    ).join(delays)
    with capsys.disabled():
        for part in (shares, coverages, table):
            print(f"\n{part.to_string(float_format='{:.2f}'.format)}")
    assert not (table["lowest"] < 0.8).any()
    assert table.loc["healthy", "ok"] >= 0.9
