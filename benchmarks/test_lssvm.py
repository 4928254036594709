"""Fitting an LS-SVM, against scikit-learn."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge

import pybiooptim as pbo
from benchmarks.problems import NUMBA_AIMS, mse, regression


@pytest.mark.parametrize(("rows", "floor", "goal"), [(1200, 1.8, 2.5), (4000, 1.5, 2)])
def test_fixed_settings(race, backend, rows, floor, goal):
    x, y = regression(rows, 8)
    ours, peer = (
        pbo.LSSVMRegressor("rbf", C=100.0, sigma2=2.0, scale=False),
        KernelRidge(0.01, kernel="rbf", gamma=0.5),
    )
    aims = (floor, goal) if backend == "cpp" else NUMBA_AIMS
    race(
        f"LS-SVM fit, {rows:,} rows, {backend}",
        lambda: ours.fit(x, y),
        {"KernelRidge": lambda: peer.fit(x, y)},
        *aims,
    )
    # They differ by the bias alone.
    np.testing.assert_allclose(ours.predict(x), peer.predict(x), atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_tuned_lengths(race):
    x, y = regression(3000, 8)
    train, test = (x[:1000], y[:1000]), (x[1000:], y[1000:])
    kernel = ConstantKernel() * Matern(np.ones(8), nu=1.5) + WhiteKernel(0.1)
    ours, peer = pbo.LSSVMRegressor(), GaussianProcessRegressor(kernel, normalize_y=True)
    peers = {"Gaussian process": lambda: peer.fit(*train)}
    race(
        "LS-SVM with tuned lengths, 1,000 rows",
        lambda: ours.fit(*train),
        peers,
        8,
        20,
        warm_up=False,
    )
    assert mse(ours, *test) < 1.05 * mse(peer, *test)
