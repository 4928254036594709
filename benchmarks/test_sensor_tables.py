"""The ensemble beyond the eight unordered tasks: further tables, and batches with no sample yet."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import pybiooptim as pbo
from benchmarks.fed_batches import COUNTERS, READINGS, simulate_fed_batches
from benchmarks.further_tasks import shaping_tasks, tasks_kept_aside
from benchmarks.sensor_peers import unordered_peers
from benchmarks.sensor_tasks import coverage, error, geometric_mean, out_of_fold_sensor
from benchmarks.tasks import load_tasks


def ok_coverage(truth, answer):
    is_ok = answer["status"].isin(["ok", "stale_lab"]).to_numpy()
    return {"ok": is_ok.mean(), "their coverage": coverage(truth[is_ok], answer[is_ok])}


def show(capsys, table):
    with capsys.disabled():
        print("\n" + table.to_string(float_format="{:.3f}".format))


@pytest.mark.parametrize("load", [shaping_tasks, tasks_kept_aside])
def test_further_tables(data_dir, capsys, load):
    errors, intervals = {}, {}
    for name, (table, task) in load(data_dir).items():
        truth, answer = table[task["target"]].to_numpy(float), out_of_fold_sensor(table, task)
        sides = unordered_peers(table, task) | {"SoftSensor": answer["prediction"]}
        errors[name] = {side: error(truth, values) for side, values in sides.items()}
        intervals[name] = ok_coverage(truth, answer)
    errors, intervals = pd.DataFrame(errors).T, pd.DataFrame(intervals).T
    errors.loc["mean"] = means = errors.apply(geometric_mean)
    show(capsys, errors.join(intervals))
    assert means["SoftSensor"] < means.drop("SoftSensor").min()
    assert intervals["their coverage"].min() >= 0.8


def timed_batches(data_dir):
    """{name: (table, target, inputs, time, batch)}"""
    found, real = {}, load_tasks(data_dir, "unordered")
    clocks = {"ferm_yeast": "time_h", "ferm_ecoli_trp": "time_h", "ferm_microwells": "time_h"}
    for name, time in (clocks | {"compost_maturity": "day"}).items():
        table, task = pd.read_csv(data_dir / "tables" / f"{name}.csv"), real[name][1]
        found[name] = table, task["target"], task["inputs"], time, task["group"]
    for seed, (target, inputs) in enumerate(
        [("biomass", READINGS), ("product", READINGS), ("acetate", COUNTERS)], 100
    ):
        table = simulate_fed_batches(seed, 8, 48, lab_every=4)
        found[f"simulated {target}"] = table, target, inputs, "hour", "batch"
    return found


def test_batches_with_no_sample_yet(data_dir, capsys):
    """By the fit's own score, and by predicting whole batches from a fit on the others."""
    rows = {}
    for name, (table, target, inputs, time, batch) in timed_batches(data_dir).items():
        sensor = pbo.SoftSensor(target, inputs, time=time, batch=batch, lab_delay=0, verbose=False)
        own = sensor.fit(table).scores_["without_own_labs"]["rmse"]
        fold, truth = pd.factorize(table[batch])[0] % 5, table[target].to_numpy(float)
        answer = pd.concat(
            [sensor.fit(table[fold != k]).predict(table[fold == k]) for k in range(5)]
        ).loc[table.index]
        outside = error(truth, answer["prediction"]) * np.nanstd(truth)
        x, sampled = table[inputs].fillna(table[inputs].median()), ~np.isnan(truth)
        trees = cross_val_predict(
            ExtraTreesRegressor(random_state=0),
            x[sampled],
            truth[sampled],
            cv=PredefinedSplit(fold[sampled]),
        )
        rows[name] = {
            "its own score": own,
            "from the others": outside,
            "extra trees": error(truth[sampled], trees) * np.nanstd(truth),
        } | ok_coverage(truth, answer)
    rows = pd.DataFrame(rows).T
    show(capsys, rows)
    assert geometric_mean(rows["from the others"] / rows["extra trees"]) < 1
    assert rows["their coverage"].min() >= 0.8
