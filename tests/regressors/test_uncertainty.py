import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pybiooptim as pbo
from tests.regressors.models import MODELS, every_model, smooth_data

X, Y = smooth_data(60, noise=0.2)
NEW_X, NEW_Y = smooth_data(1000, seed=99, noise=0.2)
STORED = Path(__file__).parents[1] / "storage" / "fixtures" / "format-1"


def deviation(model, x=NEW_X):
    return model.predict(x, return_std=True)[1]


def coverage(model, x=NEW_X, y=NEW_Y):
    mean, spread = model.predict(x, return_std=True)
    return np.mean(np.abs(y - mean) <= 1.645 * spread)


@every_model
def test_nine_in_ten_new_measurements_are_held(make):
    fits = [make().fit(*smooth_data(40, seed, noise=0.2)) for seed in range(4)]
    assert 0.84 <= np.mean([coverage(model) for model in fits]) <= 0.97
    assert_array_equal(fits[0].predict(NEW_X, return_std=True)[0], fits[0].predict(NEW_X))
    assert deviation(fits[0], [[9.0, -9.0, 9.0]])[0] > 2 * np.median(deviation(fits[0]))


def test_a_network_that_fits_the_noise_is_not_trusted():
    model = pbo.BPRegressor(20, n_restarts=1, validation_fraction=0, max_iter=50, random_state=0)
    assert model.fit(X, Y).loss_curve_[-1] < 1e-3
    assert coverage(model) > 0.8


def test_it_is_proportional_to_a_gaussian_processs_deviation(backend):
    model = pbo.LSSVMRegressor(C=20.0, sigma2=4.0, scale=False).fit(X, Y)
    kernel = RBF(np.sqrt(2.0)) + ConstantKernel(1e6) + WhiteKernel(1 / 20)
    ratios = deviation(model) / deviation(
        GaussianProcessRegressor(kernel, optimizer=None).fit(X, Y)
    )
    assert_allclose(ratios, ratios[0], rtol=1e-4)


@pytest.mark.parametrize("rows", [400, 20_000])
def test_with_many_rows_it_is_the_noise(rows):
    model = MODELS["bp"]().fit(*smooth_data(rows, noise=0.2))
    assert len(model.kept_x_) == min(rows, 1000)
    assert np.median(deviation(model)) == pytest.approx(0.2, rel=0.15)


def test_with_groups_it_holds_for_a_new_group():
    rng = np.random.default_rng(0)
    group = np.arange(1200) // 6
    x = rng.uniform(-2, 2, (200, 3))[group] + 0.01 * rng.normal(size=(1200, 3))
    y = x[:, 0] + rng.normal(0, 0.5, 200)[group] + 0.02 * rng.normal(size=1200)
    model = pbo.BPRegressor(random_state=0)
    held = [
        coverage(model.fit(x[some], y[some], groups=group[some]), x[720:], y[720:])
        for some in np.split(np.arange(720), 4)
    ]
    assert 0.85 < np.mean(held) < 0.96


def test_rows_of_little_weight_have_little_say():
    spoiled, weight = np.append(Y, Y[:20] + 30), np.append(np.ones(60), np.full(20, 1e-6))
    model = pbo.LSSVMRegressor().fit(np.vstack([X, X[:20] + 0.1]), spoiled, weight)
    assert np.median(deviation(model)) < 0.4


@pytest.mark.parametrize("name", ["bp", "ls-svm", "rbf"])
def test_each_output_has_its_own_in_its_own_units(name):
    outputs = np.column_stack([Y, 1e6 - 1e3 * Y, np.full(len(Y), 7.0)])
    found = deviation(MODELS[name]().fit(X, outputs))
    assert found.shape == (1000, 3)
    assert np.median(found[:, 1] / found[:, 0]) == pytest.approx(1e3, rel=0.2)
    assert not found[:, 2].any()


@every_model
def test_very_few_rows(make):
    for rows in (2, 3):
        found = deviation(make().fit(X[:rows], Y[:rows]))
        assert ((found > 0) & np.isfinite(found)).all()
    with pytest.raises(ValueError, match="at least 2 rows"):
        deviation(make().fit(X[:1], Y[:1]))


def test_noise_free_and_repeated_rows_give_small_deviations():
    x = np.tile(X, (2, 1))
    assert deviation(pbo.LSSVMRegressor().fit(x, x @ [1, 2, 3])).max() < 0.01


def test_it_belongs_to_the_last_fit_and_changes_nothing():
    x, model = X.copy(), MODELS["bp"]().set_params(random_state=None)
    before = pickle.dumps(model.fit(x, Y))
    x[:] = 0
    first = deviation(model)
    assert pickle.dumps(model) == before
    assert_array_equal(deviation(pickle.loads(before)), first)
    assert_allclose(deviation(model, NEW_X[:1]), first[:1])
    assert np.median(deviation(model.fit(X, 100 * Y)) / first) > 30


def test_a_model_is_freed_after_use():
    model = pbo.LSSVMRegressor().fit(X, Y)
    deviation(model)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_pipeline_passes_the_request_on():
    assert coverage(make_pipeline(StandardScaler(), pbo.LSSVMRegressor()).fit(X, Y)) > 0.8


def test_an_exact_ls_svm_finds_its_rows_in_its_solution():
    model, bare = (pbo.LSSVMRegressor().fit(X, Y, np.linspace(1, 3, 60)) for _ in range(2))
    bare.kept_x_ = None
    assert_allclose(deviation(bare), deviation(model), rtol=1e-4)


def test_models_stored_in_format_1():
    def ask(name):
        model = pbo.load(STORED / f"{name}.pbo")
        return deviation(model, pd.read_csv(STORED / f"{name}.csv")[model.feature_names_in_])

    assert (ask("ls-svm") > 0).all()
    with pytest.raises(ValueError, match="Fit it again"):
        ask("ga-rbf")
