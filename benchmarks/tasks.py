"""The accuracy tasks that `tasks.json` in the folder of real data describes."""

import json

import numpy as np
import pandas as pd


def load_tasks(data_dir, kind):
    """{name: (table, description)} of the "timed" or the "unordered" tasks."""
    tasks = json.loads((data_dir / "tasks.json").read_text())[kind]
    loaded = {}
    for name, task in tasks.items():
        table = pd.read_csv(data_dir / "tables" / f"{name}.csv")
        if kind == "unordered":
            table = table.dropna(subset=[task["target"], *task["inputs"]]).reset_index(drop=True)
        loaded[name] = table, task
    return loaded


def folds(table, task):
    """Each row's fold, 0 to 3. A group is never split."""
    if task["group"]:
        return pd.factorize(table[task["group"]])[0] % 4
    return np.random.default_rng(0).permutation(len(table)) % 4
