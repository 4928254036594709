"""The hit-rate search on a local Dask cluster."""

import joblib
import numpy as np

import pybiooptim as pbo
from pybiooptim.regressors import hit_rate_search
from tests.cluster import cluster  # noqa: F401
from tests.regressors.models import smooth_data

X, Y = smooth_data()


def test_the_cluster_gives_the_serial_result_also_after_a_worker_dies(
    cluster,  # noqa: F811
    monkeypatch,
    tmp_path,
):
    def search(n_jobs):
        return pbo.HitRateSearch(
            [2, 3], n_restarts=4, max_iter=9, n_jobs=n_jobs, random_state=0
        ).fit(X, Y)

    serial, kill_once = search(None), cluster.killer(tmp_path / "killed")
    with cluster.as_backend():
        whole = search(-1)
        monkeypatch.setattr(
            hit_rate_search,
            "delayed",
            lambda run: joblib.delayed(lambda *a: kill_once() or run(*a)),
        )
        wounded = search(-1)
    assert (tmp_path / "killed").exists()
    for found in (whole, wounded):
        np.testing.assert_equal(found.results_, serial.results_)
        np.testing.assert_array_equal(found.weights_, serial.weights_)


def test_a_search_for_weights_stays_in_this_process():
    model = pbo.preset("ga-rbf", search__n_generations=2, random_state=0)
    serial = model.fit(X, Y).search_curve_
    with joblib.parallel_config(n_jobs=2):
        np.testing.assert_array_equal(model.fit(X, Y).search_curve_, serial)
