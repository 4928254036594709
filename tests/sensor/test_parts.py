"""The sensor's arithmetic against independent references."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from pybiooptim.regressors.covariance import Covariance, Term
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.evaluation.intervals import conformal_quantile
from pybiooptim.sensor.features.scaling import TargetScale, input_scale
from pybiooptim.sensor.models.forest import grow_forest
from pybiooptim.sensor.models.gaussian_process import BIAS_VARIANCE, Design, GaussianProcess
from pybiooptim.sensor.models.weights import ensemble_weights
from tests.sensor.plants import feature_map, readings


def test_each_row_gets_the_gaussian_process_of_the_values_it_knows(backend):
    x = np.random.default_rng(0).normal(size=(160, 2))
    added = 0.3 * (np.arange(160) % 7 == 0)  # some lab rows had a guessed reading
    rows = Examples(*readings(x, np.arange(160)).identity, x, np.sin(x[:, 0]), added)
    columns = np.arange(2)
    design = Design(columns, input_scale(x, 1.0), 1.0)
    covariance = Covariance((Term("matern", columns, np.array([1.5, 4.0]), 2.0),))
    ours = GaussianProcess(design, TargetScale(1.0, 0.0, 0.0, 1.0, 9.0), covariance, 0.05)
    known = np.array([1, 63, 64, 65, 150])
    ours.solve(rows.take(slice(100)))  # so that the next solve extends this factor
    value, deviation = ours.predict(rows.take(slice(150)), rows.take(slice(150, 155)), known)

    kernel = 2.0 * Matern([1.5, 4.0], nu=1.5) + ConstantKernel(BIAS_VARIANCE) + WhiteKernel(0.05)
    z = design.scale.apply(x)
    for row, count in enumerate(known):
        process = GaussianProcessRegressor(kernel, alpha=added[:count], optimizer=None)
        process.fit(z[:count], rows.y[:count])
        expected = process.predict(z[[150 + row]], return_std=True)
        np.testing.assert_allclose([value[row], deviation[row]], np.ravel(expected), atol=1e-8)


def test_averages_and_lags_match_pandas_on_uneven_times():
    rng = np.random.default_rng(0)
    seconds, x = np.cumsum(rng.integers(1, 4, 400)), rng.normal(size=400)
    lags = feature_map([(0, 0, 3), (0, 6, 0)])
    features = lags.features(readings(x[:, None], seconds), np.arange(350, 400))
    average = pd.Series(x).ewm(halflife="3s", times=pd.to_datetime(seconds, unit="s")).mean()
    np.testing.assert_allclose(features[:, 1], average[350:], atol=1e-8)
    lagged = pd.Series(x, seconds).reindex(seconds[350:] - 6, method="bfill")
    np.testing.assert_array_equal(features[:, 2], lagged)


def test_the_forest_s_arrays_predict_what_scikit_learn_does():
    x, new = np.random.default_rng(0).normal(size=(2, 1100, 3))
    x, y = x[:80], x[:80, 0] * x[:80, 1]
    expected = ExtraTreesRegressor(64, max_depth=32, random_state=3).fit(x, y).predict(new)
    np.testing.assert_allclose(grow_forest(x, y, False, 3).predict(new), expected, atol=1e-12)


def test_the_conformal_quantile_takes_the_textbook_rank():
    errors = np.r_[np.arange(19.0, 0, -1), np.nan]
    assert [conformal_quantile(errors, c) for c in (0.9, 0.95, 0.96)] == [18, 19, np.inf]


def test_blend_weights_approach_the_inverse_variances():
    predictions = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 2, 30]
    weights = ensemble_weights(predictions, np.zeros(5000), np.arange(5000))
    np.testing.assert_allclose(weights, [0.8, 0.2, 0], atol=0.04)
