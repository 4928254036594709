"""What holds for every regressor, on both back ends."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import pybiooptim as pbo
from tests.regressors.models import MODELS, every_model, smooth_data

X, Y = smooth_data()
NEW_X, NEW_Y = smooth_data(seed=1)
# Repeating a row is not the same as weighting it where rows are held out, clustered or used to
# tune. The tests of each regressor check weights at fixed settings.
NOT_EQUIVALENT = {"check_sample_weight_equivalence_on_dense_data": "rows are held out or tune"}


@parametrize_with_checks(
    [
        pbo.BPRegressor(),
        pbo.LSSVMRegressor(),
        pbo.RBFRegressor(),
        pbo.BPRegressor(4, search=pbo.CuckooSearch(8, 2), n_restarts=1, max_iter=30),
        MODELS["hit-rate"](),
    ],
    expected_failed_checks=lambda _: NOT_EQUIVALENT,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@every_model
def test_units_do_not_matter(backend, make):
    expected = make().fit(X, Y).score(NEW_X, NEW_Y)
    assert expected > 0.8
    for change in (lambda v: v + 1000, lambda v: v * 1e9, lambda v: v * 1e-9, lambda v: v - 50):
        assert make().fit(change(X), Y).score(change(NEW_X), NEW_Y) == pytest.approx(
            expected, abs=2e-3
        )
        assert make().fit(X, change(Y)).score(NEW_X, change(NEW_Y)) == pytest.approx(
            expected, abs=2e-3
        )


@every_model
def test_any_array_gives_the_same_result(backend, make):
    whole = np.round(X * 10)
    frozen = whole.copy()
    frozen.flags.writeable = False
    strided = np.repeat(whole, 2, axis=1)[:, ::2]
    expected = make().fit(whole, Y).predict(whole)
    for same in (
        whole.astype(int),
        whole.astype("f4"),
        whole.astype(">f8"),
        np.asfortranarray(whole),
        frozen,
        strided,
    ):
        assert_array_equal(make().fit(same, np.repeat(Y, 2)[::2]).predict(same), expected)


@every_model
def test_constant_targets_and_columns(backend, make):
    assert_array_equal(make().fit(X, np.full(len(X), 5)).predict(NEW_X), 5.0)
    padded = make().fit(np.insert(X, 1, 0.1, axis=1), Y)
    expected = make().fit(X, Y).predict(NEW_X)
    assert_allclose(padded.predict(np.insert(NEW_X, 1, 77.0, axis=1)), expected, atol=1e-4)
    assert_allclose(make().fit(0 * X, Y).predict(NEW_X), Y.mean(), atol=0.5)


@every_model
def test_duplicated_rows_fit(backend, make):
    assert make().fit(np.tile(X, (2, 1)), np.tile(Y, 2)).score(NEW_X, NEW_Y) > 0.8


@every_model
@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_very_few_rows_and_a_duplicated_column(backend, make, rows):
    x = X[:rows, [0, 0, 1]]
    model = make().fit(x, Y[:rows])
    assert np.isfinite(model.predict(NEW_X)).all()
    assert model.stop_reason_


@every_model
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_values_are_refused_and_the_old_fit_survives(backend, make, bad, word):
    model = make().fit(X, Y)
    before = model.predict(NEW_X)
    spoiled = np.where(X[5, 1] == X, bad, X)
    for call in (
        lambda: model.fit(spoiled[:, :2], Y),
        lambda: model.fit(X, spoiled[:, 1]),
        lambda: model.predict(spoiled),
    ):
        with pytest.raises(ValueError, match=word):
            call()
    with pytest.raises(ValueError, match="0 sample"):
        model.predict(X[:0])
    assert_array_equal(model.predict(NEW_X), before)


@every_model
def test_reordered_columns_are_never_misread(make):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    model = make().fit(table, Y)
    assert_array_equal(model.predict(table), make().fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["b", "a", "c"]])


@every_model
def test_several_outputs(backend, make):
    model = make().fit(X, np.column_stack([Y, 100 - 30 * Y]))
    assert model.score(NEW_X, np.column_stack([NEW_Y, 100 - 30 * NEW_Y])) > 0.8


@every_model
def test_rows_of_weight_zero_have_no_say(make):
    x, y = np.vstack([X, 100 * X[:5]]), np.append(Y, np.full(5, 1e6))
    weighted = make().fit(x, y, sample_weight=np.arange(len(y)) < len(Y))
    assert_allclose(weighted.predict(NEW_X), make().fit(X, Y).predict(NEW_X), atol=1e-6)


@every_model
def test_pickles_and_leaves_the_global_generator_alone(make):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    model = make().fit(X, Y, groups=np.arange(len(X)) // 10)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pbo.LSSVMRegressor(C=-1), "C=-1 .* above 0"),
        (pbo.LSSVMRegressor(kernel="RBF"), "kernel='RBF' .* 'rbf'"),
        (pbo.LSSVMRegressor(sigma2=[1, 2]), r"sigma2=\[1, 2\] .* each of 3 inputs"),
        (pbo.BPRegressor(n_restarts=0), "n_restarts=0 .* at least 1"),
        (pbo.BPRegressor(solver="LM "), "solver='LM ' .* 'lm', 'bayes'"),
        (pbo.BPRegressor(n_restarts=2, n_members=3), "n_members=3 .* at most n_restarts"),
        (pbo.BPRegressor((4, 0)), "hidden_layer_sizes=0 .* at least 1"),
        (pbo.BPRegressor(search="genetic"), "search='genetic' .* 'ga'"),
        (pbo.BPRegressor(random_state=-1), "random_state=-1"),
        (pbo.RBFRegressor(2.5), "n_centers=2.5 .* whole number"),
        (pbo.HitRateSearch(nodes=6), "nodes=6 .* list"),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
