import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

import pybiooptim as pbo
from tests.regressors.models import smooth_data

X, Y = smooth_data(noise=0.1)
NEW_X, NEW_Y = smooth_data(200, seed=1, noise=0)
KERNELS = {
    "rbf": lambda a, b: rbf_kernel(a, b, gamma=0.5),
    "matern": Matern(2**0.5, nu=1.5),
    "exponential": Matern(2**0.5, nu=0.5),
    "linear": linear_kernel,
    "poly": lambda a, b: polynomial_kernel(a, b, gamma=0.5),
}


def fixed(kernel="rbf", **settings):
    return pbo.LSSVMRegressor(kernel, **{"C": 100.0, "sigma2": 2.0, "scale": False} | settings)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [1.0, 1e6])
def test_equals_the_bordered_system(backend, kernel, C):
    model = fixed(kernel, C=C)
    for rows in (80, 33):
        x, y = X[:rows], Y[:rows]
        system = np.pad(KERNELS[kernel](x, x) + np.eye(rows) / C, (1, 0), constant_values=1)
        system[0, 0] = 0
        bias, *alpha = np.linalg.solve(system, np.append(0, y))
        expected = KERNELS[kernel](NEW_X, x) @ alpha + bias
        assert_allclose(model.fit(x, y).predict(NEW_X), expected, atol=1e-10 + C * 1e-11)
        assert model.loss_curve_[0] == pytest.approx(np.mean((model.predict(x) - y) ** 2), rel=1e-3)


def test_published_model_reproduces_predict(backend):
    model = pbo.LSSVMRegressor("rbf").fit(X, Y)
    lengths, scaled = model.sigma2_**0.5, (NEW_X - model.x_offset_) * model.x_gain_
    gaps = (scaled[:, None] - model.support_vectors_) / lengths
    by_hand = np.exp(-(gaps**2).sum(axis=2)) @ model.dual_coef_ + model.intercept_
    assert_allclose(
        model.predict(NEW_X), (by_hand * model.y_scale_ + model.y_offset_)[:, 0], rtol=1e-12
    )


@pytest.mark.parametrize("groups", [None, np.arange(80) % 7])
def test_left_out_residuals_equal_refitting(backend, groups):
    y, weight = np.column_stack([Y, Y**2]), np.linspace(0.5, 2, 80)
    labels, expected = np.arange(80) if groups is None else groups, np.empty((80, 2))
    for out in (labels == label for label in set(labels)):
        expected[out] = y[out] - fixed().fit(X[~out], y[~out], weight[~out]).predict(X[out])
    assert_allclose(fixed().fit(X, y, weight).leave_out_residuals(groups), expected, atol=1e-9)


def test_a_weight_is_a_repeated_row(backend):
    counts = np.arange(80) % 4
    repeated = fixed(scale=True).fit(X.repeat(counts, 0), Y.repeat(counts))
    assert_allclose(fixed(scale=True).fit(X, Y, counts).predict(NEW_X), repeated.predict(NEW_X))


def test_tuning_finds_the_idle_input(backend):
    model = pbo.LSSVMRegressor().fit(X, Y)
    assert model.sigma2_[2] > 20 * model.sigma2_[0]
    assert np.std(model.predict(NEW_X) - NEW_Y) < 0.06


def test_a_given_setting_is_not_tuned():
    assert pbo.LSSVMRegressor(C=3.0).fit(X, Y).C_ == 3
    assert_allclose(pbo.LSSVMRegressor(sigma2=7.0).fit(X, Y).sigma2_, 7)


def test_coordinate_tuning_stops_at_the_first_minimum_of_the_left_out_error():
    groups = np.arange(80) // 20
    model = pbo.preset("ls-svm").fit(X, Y, groups=groups)
    for name, chosen in (("C", model.C_), ("sigma2", model.sigma2_[0])):
        values, errors = model.sweeps_[name].T
        assert values[-2] == pytest.approx(chosen)
        assert errors[-2] == errors.min()
    assert errors[-2] == pytest.approx(np.mean(model.leave_out_residuals(groups) ** 2))


def test_landmarks_on_every_row_give_the_exact_solution(backend):
    weight = np.linspace(0.5, 2, 80)
    approximate = fixed("matern", solver="nystrom").fit(X, Y, weight)
    assert_allclose(
        approximate.predict(NEW_X), fixed("matern").fit(X, Y, weight).predict(NEW_X), atol=1e-6
    )


def test_many_rows_switch_to_landmarks():
    x, y = smooth_data(13_000, noise=0.3)
    model = fixed(n_landmarks=150, sigma2=8.0, C=1.0).fit(x, y)
    assert (model.solver_, len(model.support_vectors_)) == ("nystrom", 150)
    assert np.std(model.predict(NEW_X) - NEW_Y) < 0.04


def test_singular_equations_name_the_cure(backend):
    with pytest.raises(ValueError, match="Lower C"):
        fixed("linear", C=1e30).fit(X, Y)
