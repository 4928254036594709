"""How many new measurements lie within 1.645 deviations, on the real unordered tasks."""

import numpy as np
import pytest

import pybiooptim as pbo
from benchmarks.tasks import folds, load_tasks

NOMINAL, SLACK = 0.9, 0.04


def coverage(model, table, task, rows, by_group):
    """Each fold is tested after training on `rows` random rows of the others, or on all."""
    x, y = (table[task[role]].to_numpy(dtype=float) for role in ("inputs", "target"))
    fold = folds(table, task if by_group else {"group": None})
    held = []
    for number in range(4):
        train = np.random.default_rng(number).permutation(np.flatnonzero(fold != number))[:rows]
        groups = table[task["group"]].iloc[train] if by_group else None
        model.set_params(random_state=number).fit(x[train], y[train], groups=groups)
        mean, deviation = model.predict(x[fold == number], return_std=True)
        held.append(np.abs(y[fold == number] - mean) <= 1.645 * deviation)
    return np.concatenate(held).mean()


@pytest.mark.parametrize("name", ["BPRegressor", "LSSVMRegressor", "RBFRegressor", *pbo.PRESETS])
def test_coverage(data_dir, capsys, name):
    model = pbo.preset(name) if name in pbo.PRESETS else getattr(pbo, name)()
    tasks = load_tasks(data_dir, "unordered").values()
    shares = [
        [coverage(model, table, task, rows, by_group) for table, task in some]
        for by_group, some in ((False, tasks), (True, [t for t in tasks if t[1]["group"]]))
        for rows in (40, 150)
    ]
    means = [np.mean(by_task) for by_task in shares]
    cells = [f"{np.mean(s):.0%} ({min(s):.0%} to {max(s):.0%})".replace("%", "") for s in shares]
    with capsys.disabled():
        print(f"\n| `{name}` | " + " | ".join(cells) + " |")
    assert all(abs(mean - NOMINAL) <= SLACK for mean in means[:2])
    assert all(mean >= NOMINAL - SLACK for mean in means[2:])
