"""Choosing the back end and the number of threads."""

import os

import joblib
import pytest
from threadpoolctl import threadpool_limits

import pybiooptim as pbo
from pybiooptim.kernels.threads import default_thread_count
from tests.processes import needs_core, run_python

HIDE_CORE = "import sys; sys.modules['pybiooptim._core'] = None\n"
FIT = """
import sys, pybiooptim as pbo
for _ in range(2):
    pbo.LSSVMRegressor().fit([[0.0], [1.0]], [0.0, 1.0])
print(pbo.backend().name, "numba" in sys.modules)
"""


@needs_core
def test_the_core_is_the_default_and_numba_stays_unloaded():
    done = run_python(FIT, PYBIOOPTIM_BACKEND="")
    assert (done.stdout, done.stderr) == ("cpp False\n", "")


@pytest.mark.parametrize(("wanted", "warnings"), [("", 1), ("numba", 0)])
def test_falling_back_warns_once_unless_it_was_asked_for(wanted, warnings):
    done = run_python(HIDE_CORE + FIT, PYBIOOPTIM_BACKEND=wanted, PYTHONWARNINGS="always")
    assert done.stdout == "numba True\n"
    assert done.stderr.count("slower Numba kernels") == warnings


@pytest.mark.parametrize(("wanted", "message"), [("cpp", "could not be loaded"), ("gpu", "'gpu'")])
def test_a_back_end_that_cannot_be_had_fails(wanted, message):
    assert message in run_python(HIDE_CORE + FIT, check=False, PYBIOOPTIM_BACKEND=wanted).stderr


@needs_core
@pytest.mark.parametrize(
    ("ours", "openmp", "cap"), [("", "", 10**6), ("", "1,2", 1), ("2", "1", 2), ("999", "", 999)]
)
def test_variables_cap_the_threads(monkeypatch, ours, openmp, cap):
    monkeypatch.setenv("PYBIOOPTIM_NUM_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert default_thread_count() == min(cap, joblib.cpu_count())


@needs_core
def test_threadpoolctl_sets_and_restores_the_threads():
    before = pbo.backend().threads
    with threadpool_limits(5):
        assert pbo.backend().threads == 5
    assert pbo.backend().threads == before


@needs_core
def test_grid_search_workers_share_the_cores():
    code = """
import numpy as np, pybiooptim as pbo, threadpoolctl
from sklearn.model_selection import GridSearchCV
def most_threads(model, x, y):
    pools = threadpoolctl.threadpool_info()
    assert {"pybiooptim", "blas"} <= {pool["user_api"] for pool in pools}
    return max(pool["num_threads"] for pool in pools)
grid = GridSearchCV(pbo.LSSVMRegressor(), {"C": [1, 2]}, scoring=most_threads, n_jobs=2, cv=2)
print(grid.fit(np.eye(8), np.arange(8)).best_score_)
"""
    unset = dict.fromkeys(name for name in os.environ if name.endswith("_NUM_THREADS"))
    assert float(run_python(code, **unset).stdout) == max(joblib.cpu_count() // 2, 1)
