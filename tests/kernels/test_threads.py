"""The same bits on any number of threads, from several Python threads, and after a fork."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import pybiooptim as pbo
from pybiooptim import kernels
from tests.processes import needs_core, needs_linux, run_python
from tests.regressors.models import smooth_data

X, Y = smooth_data(1500)
QUICK = {"max_iter": 4, "random_state": 0}
JOBS = {
    "restarts": (lambda: pbo.BPRegressor(12, n_restarts=50, **QUICK), 40),
    "one network": (lambda: pbo.BPRegressor(40, n_restarts=1, **QUICK), 1500),
    "wide network": (lambda: pbo.BPRegressor(90, solver="bayes", n_restarts=1, **QUICK), 300),
    "descent": (lambda: pbo.BPRegressor(30, solver="adaptive", n_restarts=3, **QUICK), 1500),
    **{
        search: (lambda s=search: pbo.BPRegressor(2, search=s, n_restarts=1, **QUICK), 400)
        for search in ("ga", "clonal", "adaptive-ga", "cuckoo", "pso")
    },
    "ga-rbf": (lambda: pbo.preset("ga-rbf", search__n_generations=5, random_state=0), 1500),
    "ls-svm": (lambda: pbo.LSSVMRegressor(), 330),
}


def predictions(name):
    make, rows = JOBS[name]
    return make().fit(X[:rows], Y[:rows]).predict(X)


@needs_core
@pytest.mark.parametrize("name", JOBS)
def test_the_number_of_threads_changes_no_bit(name):
    results = []
    for threads in (1, 2, 5):
        with threadpool_limits({"pybiooptim": threads}):
            results.append(predictions(name).tobytes())
    assert results[0] == results[1] == results[2]


@needs_core
def test_the_number_of_threads_changes_no_bit_of_a_growing_process():
    support, known = np.ascontiguousarray(X[:500].T), np.arange(500)
    prior, results = (support, np.array([[1, len(support), 1]]), np.ones(1), 1.0), []
    for threads in (1, 2, 5):
        factor, process = np.zeros((500, 500)), kernels.process
        with threadpool_limits({"pybiooptim": threads}):
            process.extend(*prior, np.ones(500), factor, 0)
            means = process.means(
                *prior, process.coefficients(factor, Y[:500], known), support, known
            )
            results.append(
                np.vstack(
                    [factor, means, *process.infer(*prior, factor, Y[:500], support, known)]
                ).tobytes()
            )
    assert results[0] == results[1] == results[2]


def test_several_python_threads_at_once(backend):
    names = ["restarts", "one network", "pso", "ls-svm"]
    with threadpool_limits({"pybiooptim": 3}), ThreadPoolExecutor(4) as pool:
        together = list(pool.map(predictions, names * 2))
    np.testing.assert_allclose(together, list(map(predictions, names)) * 2, rtol=1e-7)


@needs_linux
def test_a_forked_child_works_even_if_the_parent_was_busy(backend):
    code = """
import multiprocessing, threading, numpy as np, pybiooptim as pbo, threadpoolctl
threadpoolctl.threadpool_limits({"pybiooptim": pbo.backend().threads + 1})
x = np.random.default_rng(0).normal(size=(600, 3))
def work(_=None):
    models = pbo.BPRegressor(max_iter=3), pbo.RBFRegressor(9), pbo.LSSVMRegressor(C=9.0, sigma2=3.0)
    return [m.set_params(random_state=0).fit(x, x[:, 0]).predict(x) for m in models]
expected, model, forked = work(), pbo.BPRegressor(max_iter=1).fit(x, x[:, 0]), threading.Event()
def keep_busy():
    # OpenBLAS, which the twins call, does not survive a fork in the middle of a call.
    while pbo.backend().name == "cpp" and not forked.is_set():
        model.predict(np.tile(x, (50, 1)))
threading.Thread(target=keep_busy).start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    forked.set()
    print(np.allclose(pool.map(work, range(2)), expected, atol=1e-8))
"""
    assert run_python(code, PYBIOOPTIM_BACKEND=backend).stdout == "True\n"
