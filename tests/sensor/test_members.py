"""The members of an ensemble, each on the case that it is there for, and skewed targets."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from pybiooptim.sensor.evaluation.intervals import fit_spread
from pybiooptim.sensor.models.forest import extended, grow_forest
from pybiooptim.sensor.models.model import Prediction
from pybiooptim.sensor.models.planes import fit_plane, fit_ridge
from tests.sensor.plants import sensor, unordered


def test_extended_trees_follow_a_trend_only_beyond_the_data():
    x = np.linspace(-1.7, 1.7, 100)[:, None]
    flat = grow_forest(x, x[:, 0], False, 0)
    sloping = extended(flat, x, x[:, 0])
    np.testing.assert_array_equal(sloping.predict(x), flat.predict(x))
    np.testing.assert_allclose(sloping.predict(np.array([[-4.0], [4.0]])), [-4, 4], atol=0.5)


def test_a_plane_shrinks_the_slope_of_an_input_that_only_tells_batches_apart():
    slopes = []
    for seed in range(8):
        rng, batch = np.random.default_rng(seed), np.repeat(np.arange(6), 30)
        x = np.column_stack([rng.normal(size=180), rng.normal(size=6)[batch]])
        y = x[:, 0] + rng.normal(0, 0.5, 6)[batch] + rng.normal(0, 0.05, 180)
        plane = fit_plane(x, y, batch, np.arange(180))
        slopes.append((plane.predict(np.eye(2)) - plane.predict(np.zeros((1, 2))))[:, 0])
        slopes[-1] = np.r_[slopes[-1], np.linalg.lstsq(np.c_[x, np.ones(180)], y)[0][1]]
    real, spurious, least_squares = np.abs(slopes).mean(axis=0)
    assert real == pytest.approx(1, abs=0.05)
    assert spurious < 0.85 * least_squares


def test_the_ridge_is_scikit_learns_with_a_cross_validated_penalty():
    rng = np.random.default_rng(0)
    x, folds = rng.normal(size=(40, 25)), np.arange(40) % 4
    y = x[:, 0] + rng.normal(size=40)
    grid = {"alpha": (x**2).sum(axis=0).max() * np.logspace(-9, 1, 31)}
    search = GridSearchCV(
        Ridge(fit_intercept=False),
        grid,
        scoring="neg_mean_squared_error",
        cv=PredefinedSplit(folds),
    )
    ours = fit_ridge(x, np.eye(25), y, folds).predict(x)[:, 0]
    np.testing.assert_allclose(ours, search.fit(x, y).predict(x), atol=1e-9)


@pytest.mark.parametrize(("least", "floor"), [(-0.05, 0.0), (-2.0, -np.inf)])
def test_one_value_just_below_zero_leaves_a_target_positive(least, floor):
    table = unordered(240)
    table["y"] -= table["y"].min()
    table.loc[table["y"].idxmin(), "y"] = least
    assert sensor().fit(table).fitted_.model.floor == floor


@pytest.mark.parametrize("power", [1.0, 1.4])
def test_the_spread_grows_with_the_level_as_the_errors_do(power):
    rng = np.random.default_rng(0)
    value, ones = rng.lognormal(size=2000), np.ones(2000)
    y = value + 0.2 * value**power * rng.standard_t(4, 2000)
    spread = fit_spread(Prediction(value, ones, 0 * ones), y)
    middle, high = spread.apply(Prediction(np.array([2.0, 8.0]), ones[:2], 0 * ones[:2]))
    assert high / middle == pytest.approx(4**power, rel=0.2)
