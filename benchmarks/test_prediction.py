"""`predict`, against the same fitted function in scikit-learn and onnxruntime."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import pybiooptim as pbo
from benchmarks.problems import NUMBA_AIMS, regression

X, Y = regression(500, 8)


def networks(units=(14,)):
    ours = pbo.BPRegressor(units, n_restarts=1, max_iter=10, random_state=0).fit(X, Y)
    peer = MLPRegressor(hidden_layer_sizes=units, activation="tanh").partial_fit(X, Y)
    peer.coefs_ = [coef[0].copy() for coef in ours.coefs_]
    peer.intercepts_ = [bias[0].copy() for bias in ours.intercepts_]
    return f"8-{'-'.join(map(str, units))}-1 network", ours, peer, 0.0


def kernel_machines():
    ours = pbo.LSSVMRegressor("rbf", C=100.0, sigma2=2.0, scale=False).fit(X, Y)
    peer = KernelRidge(0.01, kernel="rbf", gamma=0.5).fit(X, Y - ours.intercept_)
    return "LS-SVM of 500 points", ours, peer, ours.intercept_


@pytest.mark.parametrize("pair", [networks, kernel_machines])
def test_one_row(race, pair):
    name, ours, peer, bias = pair()
    peers, row = {type(peer).__name__: lambda: peer.predict(row)}, X[:1]
    results = race(f"predict one row, {name}", lambda: ours.predict(row), peers, 8, 20).results
    np.testing.assert_allclose(results["ours"], results[type(peer).__name__] + bias, atol=1e-9)


@pytest.mark.parametrize("pair", [networks, kernel_machines])
def test_a_million_rows(race, backend, tmp_path, pair):
    name, ours, peer, bias = pair()
    x, kind = regression(1_000_000, 8)[0], type(peer).__name__
    pbo.export_onnx(ours, tmp_path / "model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx")

    def in_blocks(predict):
        # Quicker for the peers than one call, and they need no 4 GB kernel matrix.
        blocks = np.split(x, 50 if pair is networks else 500)
        return lambda: np.concatenate([np.ravel(predict(block)) for block in blocks])

    peers, aims = {kind: in_blocks(lambda block: peer.predict(block) + bias)}, NUMBA_AIMS
    if backend == "cpp":
        feed = session.get_inputs()[0].name
        peers["onnxruntime"] = in_blocks(lambda block: session.run(None, {feed: block})[0])
        floor, goal = (6, 10) if pair is networks else (8, 12)
        aims = {kind: floor, "onnxruntime": 1.5}, {kind: goal, "onnxruntime": 3}
    results = race(
        f"predict a million rows, {name}, {backend}", lambda: ours.predict(x), peers, *aims
    ).results
    for predicted in results.values():
        np.testing.assert_allclose(predicted, results["ours"], atol=1e-9)


def test_a_million_rows_through_two_layers_on_one_core(race, backend):
    (name, ours, peer, _), x = networks((17, 5)), regression(1_000_000, 8)[0]
    peers = {"MLPRegressor": lambda: np.concatenate([*map(peer.predict, np.split(x, 50))])}
    name = f"predict a million rows, {name}, one core, {backend}"
    with threadpool_limits(1):
        aims = (4, 6) if backend == "cpp" else NUMBA_AIMS
        results = race(name, lambda: ours.predict(x), peers, *aims).results
    np.testing.assert_allclose(results["ours"], results["MLPRegressor"], atol=1e-9)
