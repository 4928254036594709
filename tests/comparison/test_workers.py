"""Workers, of joblib or of a Dask cluster, give what one process gives."""

import os

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pybiooptim as pbo
from pybiooptim.claims import Options, run_claims
from pybiooptim.claims.experiment import Experiment
from tests.cluster import cluster  # noqa: F401

DIGESTER = pbo.datasets.simulate_digester()


def run(during_fit=lambda: None, **options):
    def passing(X):
        during_fit()
        return X

    trees = make_pipeline(FunctionTransformer(passing), ExtraTreesRegressor(5))
    roles = {"target": "biogas", "inputs": DIGESTER.inputs, "batch": "batch"}
    return pbo.compare([trees, "ls-svm", "ga-bp"], DIGESTER.table, seeds=4, **roles, **options)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.predictions, expected.predictions, rtol=1e-7)
    pd.testing.assert_frame_equal(found.tests, expected.tests, rtol=1e-6)


def test_joblib_workers():
    assert_same(run(n_jobs=2), run())


def test_workers_get_scikit_learns_configuration():
    by_name = make_column_transformer(("passthrough", ["ph"]))  # needs a DataFrame
    model = make_pipeline(StandardScaler(), by_name, ExtraTreesRegressor(2))
    roles = {"target": "biogas", "inputs": DIGESTER.inputs, "seeds": 5}
    with config_context(transform_output="pandas"):
        assert_same(*(pbo.compare(model, DIGESTER.table, n_jobs=n, **roles) for n in (2, 1)))


def test_a_cluster_does_the_work(cluster, tmp_path):  # noqa: F811
    with cluster.as_backend():
        found = run(lambda: (tmp_path / str(os.getpid())).touch(), n_jobs=-1)
    assert_same(found, run())
    pids = {int(path.name) for path in tmp_path.iterdir()}
    assert pids
    assert pids <= cluster.worker_pids()


def test_a_worker_is_killed(cluster, tmp_path):  # noqa: F811
    kill_once = cluster.killer(tmp_path / "killed")
    with cluster.as_backend():
        found = run(kill_once, n_jobs=-1)
    assert (tmp_path / "killed").exists()
    assert_same(found, run())


def test_the_claims_run_survives_a_killed_worker(cluster, tmp_path, monkeypatch):  # noqa: F811
    def ratios(n_jobs):
        found = run_claims(Options(2, n_jobs, timed=False, short=True), papers="C").findings
        return [(f.ratio.value, f.ratio.low) for f in found if f.ratio]

    serial = ratios(None)
    kill_once, plain = cluster.killer(tmp_path / "killed"), Experiment.run

    class Fatal(pbo.LSSVMRegressor):
        def fit(self, X, y):
            kill_once()
            return super().fit(X, y)

    monkeypatch.setattr(Experiment, "run", lambda e, models: plain(e, {**models, "fatal": Fatal()}))
    with cluster.as_backend():
        np.testing.assert_allclose(ratios(-1), serial, rtol=1e-6)
    assert (tmp_path / "killed").exists()
