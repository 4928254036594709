"""Forecasts, chances of passing a limit and joint recommendations, on real records."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

import pybiooptim as pbo
from benchmarks.sensor_tasks import replay_sensor, timed_table
from benchmarks.tasks import load_tasks
from benchmarks.test_sensor_tables import show

FEED = ["v_twas_gal", "v_ps_gal", "v_hsw_gal", "fog_gal"]


@pytest.mark.parametrize("planned", [[], FEED], ids=["no plan", "feed planned"])
def test_forecasts_of_biogas(data_dir, capsys, planned):
    table, task = load_tasks(data_dir, "timed")["biogas_muscatine"]
    table, _, cut = timed_table(table.assign(date=pd.to_datetime(table["date"])), task)
    gas, rows = table.set_index("date")[task["target"]], []
    sensor = pbo.SoftSensor(task["target"], task["inputs"], "date", lab_delay="1D", verbose=False)
    sensor.fit(table[:cut])
    for today in range(cut, len(table) - 7):
        sensor.update(table[today : today + 1])
        coming, past = table[today + 1 : today + 8], gas[: today + 1].dropna()
        if (coming["date"].iloc[-1] - table["date"][today]).days == 7:
            ahead = sensor.forecast(7, coming[["date", *planned]] if planned else None)
            peers = {"persistence": past.iloc[-1], "28-day mean": past[-28:].mean()}
            rows.append(ahead.assign(days=range(1, 8), truth=gas, **peers))
    rows = pd.concat(rows).dropna(subset="truth")
    errors = rows[["prediction", "persistence", "28-day mean"]].sub(rows["truth"], axis=0)
    found = np.sqrt((errors**2).groupby(rows["days"]).mean())
    held = rows["truth"].between(rows["lower"], rows["upper"]).groupby(rows["days"]).mean()
    show(capsys, found.assign(coverage=held))
    assert (found.idxmin(axis=1) == "prediction").all()
    assert held.between(0.85, 0.95).all()


def test_chances_of_passing_a_limit(data_dir, capsys):
    rows = []
    for table, task in load_tasks(data_dir, "timed").values():
        table, truth, cut = timed_table(table, task)
        for limit in np.nanquantile(truth[cut:], [0.5, 0.8, 0.95]):
            chance = replay_sensor(table, task, cut, limit=limit)["p_above"]
            passed = np.where(np.isnan(truth[cut:]), np.nan, truth[cut:] > limit)
            rows.append(pd.DataFrame({"said": chance, "happened": passed}).dropna())
    rows = pd.concat(rows)
    groups = rows.groupby(pd.cut(rows["said"], [-1, 0.03, 0.1, 0.3, 0.7, 0.9, 1]), observed=True)
    found = groups.mean()
    show(capsys, found.assign(rows=groups.size()))
    assert (found["said"] - found["happened"]).abs().max() < 0.05


def doses_by_trees(table, waters, limits, batch):
    """For how many waters extra trees find a dose whose 90 % interval meets the limits."""
    inputs, doses = [*waters, "dose_mmol_l"], np.linspace(0, table["dose_mmol_l"].max(), 50)
    tried = waters.merge(pd.DataFrame({"dose_mmol_l": doses}), how="cross")
    meets = np.ones(len(tried), dtype=bool)
    for target, limit in limits.items():
        rows, trees = table.dropna(subset=[*inputs, target]), ExtraTreesRegressor(random_state=0)
        # With batches, the intervals are those for a water that was never tested.
        folds = (
            GroupKFold(4).split(rows, groups=rows[batch])
            if batch
            else KFold(4, shuffle=True, random_state=0)
        )
        y = np.log1p(rows[target])  # without the logarithm, the intervals are too wide for any
        errors = y - cross_val_predict(trees, rows[inputs], y, cv=folds)
        meets &= trees.fit(rows[inputs], y).predict(tried) + errors.abs().quantile(0.9) <= np.log1p(
            limit
        )
    return meets.reshape(len(waters), -1).any(axis=1).sum()


@pytest.mark.parametrize("batch", [None, "raw_toc"])
def test_doses_for_two_limits(data_dir, capsys, batch):
    table, task = load_tasks(data_dir, "unordered")["jar_tests_edwards"]
    limits = {"settled_toc": 3, "settled_turbidity": 2}
    met = table[(table[list(limits)] <= pd.Series(limits)).all(axis=1)]
    waters = met.groupby("raw_toc").head(1)[[n for n in task["inputs"] if n.startswith("raw_")]]
    sensor = pbo.SoftSensor(list(limits), task["inputs"], batch=batch, verbose=False).fit(table)
    advice = sensor.recommend(waters, "dose_mmol_l", (0, 2), limits, follows=["coag_ph"])
    show(capsys, advice["status"].value_counts())
    ours, theirs = advice["dose_mmol_l"].notna().sum(), doses_by_trees(table, waters, limits, batch)
    show(capsys, pd.Series({"waters": len(waters), "SoftSensor": ours, "extra trees": theirs}))
    assert ours > theirs
