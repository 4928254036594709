"""Every regressor and preset on the real unordered tasks. Prints RMSE over standard deviation."""

import numpy as np
import pytest

import pybiooptim as pbo
from benchmarks.tasks import folds, load_tasks
from pybiooptim.measures import normalized_rmse


@pytest.mark.parametrize("name", ["BPRegressor", "LSSVMRegressor", "RBFRegressor", *pbo.PRESETS])
def test_fits_every_task(data_dir, capsys, name):
    model = pbo.preset(name) if name in pbo.PRESETS else getattr(pbo, name)()
    model.set_params(random_state=0)
    errors = []
    for table, task in load_tasks(data_dir, "unordered").values():
        x, y, fold = table[task["inputs"]], table[task["target"]], folds(table, task)
        predicted = np.empty(len(table))
        for test in (fold == number for number in range(4)):
            groups = table.loc[~test, task["group"]] if task["group"] else None
            predicted[test] = model.fit(x[~test], y[~test], groups=groups).predict(x[test])
        errors.append(normalized_rmse(y, predicted))
    mean = np.exp(np.mean(np.log(errors)))
    with capsys.disabled():
        print(f"\n| `{name}` | " + " | ".join(f"{error:.3f}" for error in [*errors, mean]) + " |")
    assert mean < 1  # what predicting the mean of the target would score
