import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl

from pybiooptim.optimizers import GA, OPTIMIZERS, minimize
from tests.cluster import cluster  # noqa: F401

BOUNDS = [(-3, 3)] * 4


def run(fun=lambda x: (x * x).sum(axis=-1), method=None, **options):
    options = {"max_evals": 65, "rng": 0, **options}
    return minimize(fun, BOUNDS, method or GA(population_size=16), **options)


def assert_same(first, second):
    assert np.array_equal(first.x, second.x)
    assert np.array_equal(first.history.fun, second.history.fun)
    assert np.array_equal(first.history.nfev, second.history.nfev)


@pytest.mark.parametrize("method", [None, "auto"])
@pytest.mark.parametrize("batched", [False, True])
def test_worker_processes_give_the_serial_result(method, batched):
    here = os.getpid()

    def elsewhere(x, shift):
        assert os.getpid() != here
        x += shift
        return (x * x).sum(axis=-1)

    assert_same(run(elsewhere, method, args=(0.0,), batched=batched, n_jobs=2), run(method=method))


def test_an_error_in_a_worker_propagates():
    with joblib.parallel_config(backend="threading"), pytest.raises(ZeroDivisionError):
        run(lambda x: 1 // 0, n_jobs=2)


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_one_seed_gives_one_result_on_any_threads(method):
    def search(_=None):
        return run(method=method, max_evals=2000, batched=True)

    with threadpoolctl.threadpool_limits(1):
        alone = search()
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        for result in pool.map(search, range(3)):
            assert_same(result, alone)


@pytest.mark.parametrize("batched", [False, True])
def test_a_dask_cluster_gives_the_serial_result(cluster, batched):  # noqa: F811
    workers = cluster.worker_pids()

    def on_a_worker(x):
        assert os.getpid() in workers
        return (x * x).sum(axis=-1)

    with cluster.as_backend():
        assert_same(run(on_a_worker, batched=batched, n_jobs=-1), run(n_jobs=1))


def test_a_killed_dask_worker_changes_nothing(cluster, tmp_path):  # noqa: F811
    before, kill_once = cluster.worker_pids(), cluster.killer(tmp_path / "killed")

    def crashing(x):
        kill_once()
        return (x * x).sum()

    with cluster.as_backend():
        assert_same(run(crashing, n_jobs=-1), run(n_jobs=1))
    assert (tmp_path / "killed").exists()
    assert cluster.worker_pids() != before
