import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge

import pybiooptim as pbo
from pybiooptim.regressors import centers
from pybiooptim.regressors.base import Rows
from tests.regressors.models import smooth_data

X, Y = smooth_data(150)


def units(x, places, widths):
    return np.exp(-cdist(x, places, "sqeuclidean") / (2 * widths**2))


@pytest.mark.parametrize(
    "settings", [{"n_centers": 6}, {"solver": "adaptive"}, {"search": "ga", "max_iter": 0}]
)
def test_published_model_reproduces_predict(backend, settings):
    model = pbo.RBFRegressor(random_state=0, **settings).fit(X, Y)
    scaled = (X - model.x_offset_) * model.x_gain_
    by_hand = units(scaled, model.centers_, model.widths_) @ model.coef_ + model.intercept_
    assert_allclose(
        model.predict(X), (by_hand * model.y_scale_ + model.y_offset_)[:, 0], rtol=1e-11
    )
    assert model.loss_curve_[-1] == pytest.approx(np.mean((model.predict(X) - Y) ** 2))


def test_least_squares_is_weighted_ridge_regression():
    weight, widths = np.linspace(0.2, 2, 150), np.linspace(1, 2, 8)
    flat = centers.least_squares(
        Rows(X, Y[:, None], weight, None), centers.Basis(X[:8], widths, 1e-3, 0)
    )
    ridge = Ridge(1e-3 * weight.sum()).fit(units(X, X[:8], widths), Y, weight)
    assert_allclose(flat[8:], [*ridge.coef_, ridge.intercept_])


def test_the_cross_validated_error_is_that_of_refits():
    folds = np.arange(150) % 5
    for basis in centers.cross_validate(Rows(X, Y[:, None], None, None), folds, X[:8], np.ones(8)):
        design, errors = units(X, basis.centers, basis.widths), []
        for out in (folds == fold for fold in range(5)):
            errors += [
                *(
                    Ridge(120 * basis.penalty).fit(design[~out], Y[~out]).predict(design[out])
                    - Y[out]
                )
            ]
        assert basis.error == pytest.approx(np.mean(np.square(errors)), rel=1e-5)


def test_the_elbow_finds_separate_clusters_as_k_means_does():
    x = make_blobs(300, centers=10 * np.eye(5), random_state=0)[0]
    found = centers.at_elbow(Rows(x, x[:, :1], None, None), np.random.default_rng(0))
    expected = KMeans(5, n_init=5, random_state=0).fit(x).cluster_centers_
    assert len(found) == 5
    assert cdist(found, expected).min(axis=0).max() < 1e-9


def test_a_harder_function_gets_more_centres():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    noise = 0.1 * np.random.default_rng(1).normal(size=400)
    easy, hard = (
        pbo.RBFRegressor(random_state=0).fit(x, np.sin(f * x).prod(axis=1) + noise) for f in (1, 6)
    )
    assert len(easy.centers_) < len(hard.centers_)
    assert hard.loss_curve_[-1] < 0.012


@pytest.mark.parametrize("settings", [{"solver": "gd"}, {"search": "adaptive-ga", "max_iter": 0}])
def test_descent_and_search_move_the_widths(settings):
    model = pbo.RBFRegressor(9, random_state=0, **settings).fit(X, Y)
    curve = np.append(model.search_curve_, model.loss_curve_)
    assert np.ptp(model.widths_) > 1e-3
    assert curve[-1] < 0.5 * curve[0]
    assert not len(model.search_curve_) or model.search_curve_[-1] == pytest.approx(curve[-1])


def test_the_penalty_shrinks_searched_weights():
    free, held = (
        pbo.RBFRegressor(9, search="pso", max_iter=0, penalty=p, random_state=0).fit(X, Y)
        for p in (0, 10)
    )
    assert np.abs(held.coef_).sum() < 0.2 * np.abs(free.coef_).sum()
