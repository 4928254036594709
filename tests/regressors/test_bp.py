import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone

import pybiooptim as pbo
from pybiooptim.regressors import solvers
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import Network, nguyen_widrow
from pybiooptim.regressors.training import hold_out
from tests.regressors.models import box_behnken, smooth_data

X, Y = smooth_data(noise=0.3)
BY_NAME = {
    "tanh": np.tanh,
    "logistic": expit,
    "relu": lambda z: np.maximum(z, 0),
    "identity": lambda z: z,
}


def one_network(*args, **settings):
    defaults = {"solver": "lm", "n_restarts": 1, "validation_fraction": 0, "random_state": 0}
    return pbo.BPRegressor(*args, **defaults | settings)


@pytest.mark.parametrize("activation", BY_NAME)
@pytest.mark.parametrize("output", ["identity", "logistic"])
def test_published_weights_reproduce_predict(backend, activation, output):
    model = pbo.BPRegressor((5, 3), activation, output_activation=output, n_restarts=3, max_iter=5)
    model.set_params(random_state=0).fit(X, Y)
    values = (X - model.x_offset_) * model.x_gain_
    for name, coef, intercept in zip(
        [activation, activation, output], model.coefs_, model.intercepts_, strict=True
    ):
        values = BY_NAME[name](values @ coef + intercept[:, None])
    assert_allclose(
        values.mean(axis=0)[:, 0] * model.y_scale_ + model.y_offset_, model.predict(X), rtol=1e-12
    )


@pytest.mark.parametrize("solver", ["lm", "lbfgs"])
def test_no_hidden_layer_is_weighted_least_squares(backend, solver):
    weight = np.random.default_rng(0).uniform(0.1, 3, len(X))
    design = np.column_stack([X, np.ones(len(X))])
    expected = design @ np.linalg.lstsq(design * weight[:, None] ** 0.5, Y * weight**0.5)[0]
    assert_allclose(
        one_network((), solver=solver).fit(X, Y, weight).predict(X), expected, atol=1e-5
    )


@pytest.mark.parametrize("solver", ["gd", "adaptive"])
def test_a_weight_is_a_repeated_row(backend, solver):
    counts = np.arange(len(X)) % 3 + 1
    weighted = one_network(solver=solver, max_iter=50).fit(X, Y, counts)
    repeated = one_network(solver=solver, max_iter=50).fit(X.repeat(counts, 0), Y.repeat(counts))
    assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-9)


@pytest.mark.parametrize("solver", ["lm", "bayes", "adaptive", "gd", "lbfgs"])
def test_the_curve_is_the_training_error_and_max_iter_counts_steps(backend, solver):
    model = one_network(solver=solver, max_iter=7).fit(X, Y)
    assert (model.n_iter_, len(model.loss_curve_), model.stop_reason_) == (7, 8, "max_iter")
    assert model.loss_curve_[-1] == pytest.approx(np.mean((model.predict(X) - Y) ** 2))
    assert model.n_passes_ == model.loss_passes_[-1] >= 8


@pytest.mark.parametrize("solver", ["lm", "adaptive", "lbfgs"])
def test_training_stops_at_the_first_step_under_the_goal(backend, solver):
    model = one_network(solver=solver, goal=0.12).fit(X, Y)
    assert model.stop_reason_ == "goal"
    assert model.loss_curve_[-1] <= 0.12 < model.loss_curve_[:-1].min()


@pytest.mark.parametrize("solver", ["lm", "adaptive"])
@pytest.mark.parametrize("patience", [1, 6, 40])
def test_early_stopping_returns_to_the_best_step(backend, monkeypatch, solver, patience):
    def fit(**settings):
        return one_network(
            20, solver=solver, validation_fraction=0.3, patience=patience, **settings
        ).fit(X, Y)

    model = fit(max_iter=5000)
    best = np.argmin(model.validation_curve_)
    assert model.stop_reason_ in ("validation", "gradient")
    assert model.stop_reason_ == "gradient" or model.n_iter_ == best + patience
    assert_array_equal(fit(max_iter=int(best)).predict(X), model.predict(X))
    # How many steps a kernel call takes is invisible.
    monkeypatch.setattr(solvers.GradientDescent, "stride", 1)
    monkeypatch.setattr(solvers.Marquardt, "stride", 1)
    stepwise = fit(max_iter=5000)
    assert_array_equal(stepwise.validation_curve_, model.validation_curve_)
    assert stepwise.n_passes_ == model.n_passes_


@pytest.mark.parametrize("min_iter", [1, 9, 20])
def test_early_stopping_never_returns_to_a_step_before_min_iter(min_iter):
    model = one_network(20, validation_fraction=0.3, patience=3, min_iter=min_iter).fit(X, Y)
    best = min_iter + np.argmin(model.validation_curve_[min_iter:])
    assert (model.n_iter_, model.stop_reason_) == (best + 3, "validation")
    assert_array_equal(
        clone(model).set_params(max_iter=int(best)).fit(X, Y).weights_, model.weights_
    )


def test_the_best_restarts_become_members(backend):
    everyone = one_network(3, n_restarts=8, n_members=8, max_iter=4).fit(X, Y)
    chosen = one_network(3, n_restarts=8, n_members=2, max_iter=4).fit(X, Y)
    members, errors = everyone.weights_, []
    for everyone.weights_ in members[:, None]:
        errors.append(np.mean((everyone.predict(X) - Y) ** 2))
    assert_array_equal(chosen.weights_, members[np.argsort(errors)[:2]])


def test_a_network_that_failed_is_left_out_of_the_default_average():
    x, y = smooth_data(noise=0.01)
    settings = {"n_restarts": 10, "validation_fraction": 0.15, "patience": 1, "random_state": 0}
    everyone, usual = (one_network(8, n_members=n, **settings).fit(x, y) for n in (10, None))
    assert 5 <= len(usual.weights_) < len(everyone.weights_)
    assert usual.score(x, y) > everyone.score(x, y)


def test_a_tiny_network_on_clean_data_ends(backend):
    model = one_network(1, max_iter=10**9).fit(X, np.tanh(X @ [0.5, -0.2, 0.1]))
    assert model.stop_reason_ in ("gradient", "stalled")
    assert model.loss_curve_[-1] < 1e-10


@pytest.mark.parametrize("settings", [{"max_iter": 3}, {"validation_fraction": 0.2}, {}])
def test_divergence_blames_the_learning_rate(backend, settings):
    with pytest.raises(ValueError, match=r"diverged with learning_rate=1000000\.0"):
        one_network(solver="gd", learning_rate=1e6, **settings).fit(X, Y)


def test_the_adaptive_rate_recovers_from_a_huge_start(backend):
    assert one_network(solver="adaptive", learning_rate=1e6).fit(X, Y).score(X, Y) > 0.9


def test_bayes_uses_few_of_its_weights(backend):
    x, dense = np.linspace(-3, 3, 30)[:, None], np.linspace(-3, 3, 200)[:, None]
    y = np.sin(x[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=30)
    model = one_network(20, solver="bayes").fit(x, y)
    assert 3 < model.n_effective_parameters_ < 15
    assert np.std(model.predict(dense) - np.sin(dense[:, 0])) < 0.08


@pytest.mark.parametrize("settings", [{}, {"hidden_layer_sizes": 5, "n_restarts": 1}], ids=str)
@pytest.mark.parametrize(("factors", "centre_runs"), [(3, 3), (4, 5)])
def test_bayes_learns_a_dome_from_a_box_behnken_design(settings, factors, centre_runs):
    x = box_behnken(factors, centre_runs)
    for seed, top in enumerate([0.0, 0.1, 0.3]):
        y = 10 - ((x - top) ** 2).sum(axis=1)
        model = pbo.BPRegressor(solver="bayes", max_iter=100, random_state=seed, **settings)
        assert model.fit(x, y).score(x, y) > 0.95


@pytest.mark.parametrize("search", ["ga", "clonal", "adaptive-ga", "cuckoo", "pso"])
def test_search_only(search):
    model = one_network(3, search=search, max_iter=0, weight_range=0.9).fit(X, Y)
    error = np.mean((model.predict(X) - Y) ** 2)
    assert error == pytest.approx(model.search_curve_[-1])
    assert error < 0.5 * model.search_curve_[0]
    assert np.abs(model.weights_).max() <= 0.9
    assert (model.n_iter_, model.search_passes_[-1], model.n_passes_) == (0, 3000, 3001)


@pytest.mark.parametrize("sizes", [[5] * 12, [57, 3], [30, 30], [1] * 60, [60]])
def test_validation_never_splits_a_group(sizes):
    group = np.repeat(np.arange(len(sizes)), sizes)
    rows = Rows(group[:, None] * 1.0, np.zeros((60, 1)), None, group)
    for seed in range(10):
        kept, held = hold_out(rows, 0.15, np.random.default_rng(seed))
        assert (held is None) == (len(sizes) == 1)
        if held is not None:
            assert len(kept) + len(held) == 60 >= 2 * len(held) > 0
            assert not np.isin(kept.x, held.x).any()


def test_nguyen_widrow_spreads_units_over_the_inputs_range():
    network = Network.dense([1, 9, 1], "tanh", "identity")
    layer = network.layers(nguyen_widrow(network, 1, (0, 10), np.random.default_rng(0)))[0][0]
    assert_allclose(np.abs(layer[:, 0]), 0.7 * 9 / 5)
    assert_allclose(np.sort(-layer[:, 1] / layer[:, 0]), np.linspace(0, 10, 9), atol=1e-12)


@pytest.mark.parametrize(("inputs", "solver"), [(10, "lm"), (150, "lbfgs")])
def test_the_default_solver_suits_the_size(inputs, solver):
    x = np.random.default_rng(0).uniform(-1, 1, (1500, inputs))
    y = np.sin(x[:, :10].sum(axis=1) / 2)
    model = pbo.BPRegressor(n_restarts=2, max_iter=40, random_state=0).fit(x[:1300], y[:1300])
    named = clone(model).set_params(solver=solver).fit(x[:1300], y[:1300])
    assert_array_equal(model.weights_, named.weights_)
    assert model.score(x[1300:], y[1300:]) > 0.8
