"""More threads, and more rows."""

import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import pybiooptim as pbo
from benchmarks.problems import regression


def fitting(rows, inputs, *args, **settings):
    x, y = regression(rows, inputs)
    model = pbo.BPRegressor(*args, **{"validation_fraction": 0, "random_state": 0} | settings)
    return lambda: model.fit(x, y).weights_


def predicting(model, rows):
    x = regression(max(rows, 2), 8)[0][:rows]
    model.fit(*regression(500, 8))
    return lambda: model.predict(x)


WORK = {
    "1,000 restarts": (lambda: fitting(47, 7, 6, n_restarts=1000, max_iter=20), 1.7),
    "a population of 400 on 5,000 rows": (
        lambda: fitting(5000, 6, 14, search=pbo.GA(400, 5), n_restarts=1, max_iter=0),
        1.7,
    ),
    "a million network predictions": (
        lambda: predicting(pbo.BPRegressor(random_state=0), 10**6),
        1.7,
    ),
    "100,000 LS-SVM predictions": (lambda: predicting(pbo.LSSVMRegressor(), 10**5), 1.7),
    "one small fit": (lambda: fitting(47, 7, 6, n_restarts=1, max_iter=20), 0.97),
    "a population of 10 on 50 rows": (
        lambda: fitting(50, 3, 4, search=pbo.GA(10, 20), n_restarts=1, max_iter=0),
        0.97,
    ),
    "100 predictions": (lambda: predicting(pbo.BPRegressor(random_state=0), 100), 0.97),
}


@pytest.mark.parametrize("name", WORK)
def test_two_threads(race, name):
    make, floor = WORK[name]
    (ours,) = ThreadpoolController().select(internal_api="pybiooptim").lib_controllers
    work, before = make(), ours.num_threads

    def on(threads):
        return lambda: ours.set_num_threads(threads) or work()

    results = race(f"two threads: {name}", on(2), {"one thread": on(1)}, floor).results
    ours.set_num_threads(before)
    np.testing.assert_array_equal(results["ours"], results["one thread"])


PEAK = """
import numpy as np, pybiooptim as pbo
from benchmarks.memory import megabytes
x = np.random.default_rng(0).uniform(size=({rows}, 10))
y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]
model = {model}
model.fit(x[:300], y[:300])
before = megabytes("VmRSS")
{call}
peak = megabytes("VmHWM")
print(peak, peak - before, (x.nbytes + y.nbytes) / 2**20, model.score(x[:999], y[:999]))
"""


def peak_memory(rows, model, call):
    """Megabytes: the process's peak, the call's own, and the data's. Then the model's R²."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    code = PEAK.format(rows=rows, model=model, call=call)
    figures = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    print(f"\n{model}, {call}, {rows:,} rows: peak, added, data, R² = {figures}")
    return map(float, figures)


@pytest.mark.parametrize(
    ("model", "call", "copies"),
    [
        (
            "pbo.BPRegressor(20, n_restarts=1, max_iter=2, validation_fraction=0)",
            "model.fit(x, y)",
            1.5,
        ),
        (
            "pbo.preset('ga-bp', max_iter=0, validation_fraction=0, search__n_generations=1)",
            "model.fit(x, y)",
            1.5,
        ),
        ("pbo.BPRegressor(20)", "model.predict(x)", 0.2),
        ("pbo.LSSVMRegressor()", "model.predict(x)", 0.2),
    ],
    ids=["lm", "fitness", "network-predict", "ls-svm-predict"],
)
def test_memory_is_one_scaled_copy_of_the_data_at_most(model, call, copies):
    _, added, data, _ = peak_memory(2_000_000, model, call)
    assert added < copies * data


def test_an_ls_svm_on_200_000_rows_fits_in_2_gb():
    peak, _, _, score = peak_memory(200_000, "pbo.LSSVMRegressor()", "model.fit(x, y)")
    assert peak < 2000
    assert score > 0.99
