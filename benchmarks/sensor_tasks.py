"""How the sensor is scored on the real tasks, and the peers that are scored beside it."""

import numpy as np
import pandas as pd

import pybiooptim as pbo
from benchmarks.tasks import folds

FITTED_SHARE = 0.6
# Further tasks on the timed tables, which no design was tried on.
# The table, its first row, the rows, the target, rows per lab value, and the lab's delay.
FURTHER = [
    ("wwtp_uci", 0, 527, "out_ss", 1, 1),
    ("wwtp_uci", 0, 527, "out_ph", 1, 1),
    ("wwtp_china_ditch", 0, 353, "out_nh3n", 1, 1),
    ("wwtp_melbourne", 0, 1382, "biological_oxygen_demand", 1, 5),
    ("wwtp_melbourne", 0, 1382, "average_outflow", 2, 1),
    ("biogas_muscatine", 0, 1103, "dig2_fos_tac", 2, 1),
    ("biogas_muscatine", 0, 1103, "twas_vs_percent", 1, 1),
    ("sru", 6000, 3000, "y1", 4, 2),
    ("gas_turbine", 30000, 3000, "nox", 4, 12),
    ("gas_turbine", 17000, 5000, "co", 12, 6),
    ("wwtp_wwdata", 0, 1440, "flow_line3", 6, 6),
]
# The other lines' flows would give this one away.
OTHER_INPUTS = {"flow_line3": ["cond_line2", "turb_line2", "nh4_efflpst"]}


def further_tasks(timed):
    """`FURTHER` in the form of the `timed` tasks, whose inputs they take."""
    tasks = {}
    for name, first, rows, target, every, delay in FURTHER:
        table, task = timed[name]
        inputs = OTHER_INPUTS.get(target, [each for each in task["inputs"] if each != target])
        task = {"target": target, "inputs": inputs, "rows": rows}
        task |= {"lab_every": every, "lab_delay": delay}
        tasks[target] = table[first:].reset_index(drop=True), task
    return tasks


def timed_table(table, task):
    """The record with a `step` column and only the sampled lab values; the truth; the cut."""
    table = table.iloc[: task["rows"]].assign(step=np.arange(task["rows"]))
    truth = table[task["target"]].to_numpy(float)
    sampled = np.where(table["step"] % task["lab_every"] == 0, truth, np.nan)
    return table.assign(**{task["target"]: sampled}), truth, int(FITTED_SHARE * len(table))


def replay_sensor(table, task, cut, **settings):
    settings = {"time": "step", "lab_delay": task["lab_delay"], "verbose": False} | settings
    sensor = pbo.SoftSensor(task["target"], task["inputs"], **settings)
    return sensor.fit(table.iloc[:cut]).replay(table.iloc[cut:])


def out_of_fold_sensor(table, task, **settings):
    fold, answers = folds(table, task), []
    for held in range(4):
        sensor = pbo.SoftSensor(
            task["target"], task["inputs"], batch=task["group"], verbose=False, **settings
        )
        answers.append(sensor.fit(table[fold != held]).predict(table[fold == held]))
    return pd.concat(answers).loc[table.index]


def error(truth, prediction):
    """RMSE over the standard deviation, on the rows that have a true value."""
    known = ~np.isnan(truth)
    return np.sqrt(np.mean((np.asarray(prediction) - truth)[known] ** 2)) / truth[known].std()


def coverage(truth, answer):
    inside = (answer["lower"].to_numpy() <= truth) & (truth <= answer["upper"].to_numpy())
    return inside[~np.isnan(truth)].mean()


def geometric_mean(errors):
    return float(np.exp(np.mean(np.log(list(errors)))))
