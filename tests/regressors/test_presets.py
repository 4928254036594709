import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

import pybiooptim as pbo
from tests.regressors.models import box_behnken, smooth_data

X, Y = smooth_data(120, noise=0.2)


@pytest.mark.parametrize("name", pbo.PRESETS)
def test_every_preset_learns_and_shows_its_curves(name):
    model = pbo.preset(name, random_state=0).fit(X, Y)
    assert model.score(*smooth_data(seed=1)) > 0.85
    assert (len(model.search_curve_) == 0) == (name in ("bp", "rbf"))
    assert len(model.search_curve_) == len(model.search_passes_)
    assert len(model.loss_curve_) == len(model.loss_passes_) > 0
    assert model.n_passes_ >= model.loss_passes_[-1] >= model.search_passes_.max(initial=0)


@pytest.mark.parametrize("low", [0, -1])
@pytest.mark.parametrize("name", pbo.PRESETS)
def test_every_preset_learns_what_a_line_cannot(name, low):
    x = np.random.default_rng(0).uniform(low, 1, (800, 4))
    y = 50 + 10 * np.sin(3 * x[:, 0]) + 8 * x[:, 1] * x[:, 2]
    assert pbo.preset(name, random_state=0).fit(x[:300], y[:300]).score(x[300:], y[300:]) > 0.95


@pytest.mark.parametrize("name", ["bp", "ga-bp", "cga-bp", "rbf", "ga-rbf", "pso-rbf"])
def test_the_best_conditions_of_a_designed_study_are_near_the_true_ones(name):
    def titre(x):
        return 10 * np.exp(-((x - [0.3, -0.2, 0.1, 0.4]) ** 2).sum(axis=1) / 2)

    rng, runs = np.random.default_rng(0), box_behnken(4, 5)
    candidates, reached = rng.uniform(-1, 1, (5000, 4)), []
    for seed in range(15):
        model = pbo.preset(name, random_state=seed).fit(runs, titre(runs) + rng.normal(0, 0.2, 29))
        reached.append(titre(candidates)[model.predict(candidates).argmax()])
    assert np.quantile(reached, 0.2) > 8.5


def test_keywords_override_one_estimator_only():
    assert pbo.preset("ga-bp", search__population_size=8).search.population_size == 8
    assert pbo.preset("ga-bp").search.population_size == 40
    with pytest.raises(ValueError, match=r"preset='gabp' .* 'ga-bp'"):
        pbo.preset("gabp")


def test_a_grid_search_reaches_the_optimiser():
    model = pbo.preset("ga-bp", max_iter=0, random_state=0)
    grid = GridSearchCV(model, {"search__n_generations": [0, 60]}, cv=2).fit(X, Y)
    assert grid.best_params_ == {"search__n_generations": 60}


def small_search(**settings):
    return pbo.HitRateSearch(
        [2, 5],
        goals=[0.05, 0.4],
        n_restarts=10,
        tolerance=0.05,
        max_iter=30,
        random_state=0,
        **settings,
    )


def test_the_winner_has_the_best_hit_rate_on_the_held_out_rows():
    # Of these two groups only the small one can be held out.
    groups = np.arange(120) < 36
    model = small_search().fit(X, Y, groups=groups)
    results, errors = model.results_, np.abs(model.predict(X[groups]) - Y[groups])
    assert len(results["hit_rate"]) == 2 * 2 * 2 * 10
    assert np.mean(errors <= 0.05 * Y[groups]) == results["hit_rate"].max()
    assert np.mean(errors**2) == pytest.approx(model.search_curve_[-1])
    loose = results["goal"] == 0.4
    assert results["reached_goal"][loose].all()
    assert results["iterations"][loose].mean() < results["iterations"][~loose].mean()


def test_the_goal_is_a_share_of_the_sum_of_squares():
    groups = np.arange(120) < 36
    model = small_search().set_params(goals=[0.1]).fit(X, Y, groups=groups)
    assert model.loss_curve_[-1] <= 0.1 * Y[~groups].var() < model.loss_curve_[-2]


def test_workers_do_not_change_the_search():
    assert_array_equal(small_search(n_jobs=2).fit(X, Y).weights_, small_search().fit(X, Y).weights_)
