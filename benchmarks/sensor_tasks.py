"""How the sensor is scored on the real tasks, and the peers that are scored beside it."""

import numpy as np
import pandas as pd

import pybiooptim as pbo
from benchmarks.tasks import folds

FITTED_SHARE = 0.6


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
