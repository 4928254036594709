"""What a practitioner would build instead of the sensor. Each predicts the scored rows."""

import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tasks import folds


def scaled(regressor):
    inner = make_pipeline(StandardScaler(), regressor)
    return TransformedTargetRegressor(inner, transformer=StandardScaler())


def mlp():
    return scaled(MLPRegressor(max_iter=500, random_state=0))


def trees():
    return ExtraTreesRegressor(random_state=0)


def timed_peers(table, task, cut):
    x = table[task["inputs"]].ffill()
    x = x.fillna(x[:cut].median())
    y, delay = table[task["target"]], task["lab_delay"]
    past = y.notna() & (table["step"] + delay <= cut)
    last = y.ffill().shift(delay).fillna(y[past].mean())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        static = mlp().fit(x[past], y[past]).predict(x[cut:])
    plane = PLSRegression(3).fit(x[past], y[past]).predict(x)
    bias = (y - plane).ewm(alpha=0.3, ignore_na=True).mean().shift(delay)
    return {
        "static MLP": static,
        "last lab value": last[cut:].to_numpy(),
        "PLS with a bias update": (plane + bias)[cut:].to_numpy(),
        "extra trees with history": _refitted(trees(), _history(x, y, last, delay), y, delay, cut),
        "extra trees on changes": _trees_on_changes(x, y, last, delay, cut),
    }


def _last_sampled(values, y, delay):
    """What `values` were on the row of the newest lab value that is due."""
    return values.where(y.notna(), axis=0).ffill().shift(delay)


def _history(x, y, last, delay):
    step = pd.Series(np.arange(len(y)))
    age = (step - _last_sampled(step, y, delay)).fillna(delay)
    return np.column_stack([x, *(x.ewm(halflife=h).mean() for h in (2, 8)), last, age])


def _trees_on_changes(x, y, last, delay, cut):
    changes = [(v - _last_sampled(v, y, delay)).fillna(0) for v in (x, x.ewm(halflife=2).mean())]
    pull = (y.ewm(halflife=3, ignore_na=True).mean().shift(delay) - last).fillna(0)
    features = np.column_stack([_history(x, y, last, delay), *changes, pull])
    model = trees().set_params(min_samples_leaf=2, max_features=0.5)
    return last[cut:].to_numpy() + _refitted(model, features, y - last, delay, cut)


def _refitted(model, features, y, delay, cut):
    step, predictions = np.arange(len(y)), []
    for rows in np.array_split(step[cut:], 10):
        due = y.notna() & (step + delay <= rows[0])
        predictions.append(model.fit(features[due], y[due]).predict(features[rows]))
    return np.concatenate(predictions)


def unordered_peers(table, task):
    peers = {"scikit-learn MLP": mlp(), "extra trees": trees()}
    if find_spec("catboost"):
        from catboost import CatBoostRegressor

        peers["CatBoost"] = CatBoostRegressor(verbose=0, allow_writing_files=False, thread_count=1)
    x, y = table[task["inputs"]].to_numpy(float), table[task["target"]].to_numpy(float)
    split = PredefinedSplit(folds(table, task))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return {name: cross_val_predict(peer, x, y, cv=split) for name, peer in peers.items()}
