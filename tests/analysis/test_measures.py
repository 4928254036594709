import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import r2_score, root_mean_squared_error

from pybiooptim.measures import correlation, hit_rate, normalized_rmse, rmse

MEASURES = [correlation, hit_rate, normalized_rmse, rmse]
Y, P = np.random.default_rng(0).normal(3, 1, (2, 30))


def test_against_references():
    assert correlation(Y, P) == pytest.approx(pearsonr(Y, P).statistic)
    assert rmse(Y, P) == pytest.approx(root_mean_squared_error(Y, P))
    assert normalized_rmse(Y, P) == pytest.approx(np.sqrt(1 - r2_score(Y, P)))


def test_hit_rate_by_hand():
    measured, predicted = [10, -10, 100, 0, 5], [12, -11, 121, 0, np.nan]
    assert hit_rate(measured, predicted) == 3 / 5
    assert hit_rate(measured, predicted, 1, relative=False) == 2 / 5


@pytest.mark.parametrize("measure", MEASURES)
def test_leading_axes_score_many_models(measure):
    many = Y + np.random.default_rng(1).normal(size=(2, 3, 30))
    np.testing.assert_allclose(measure(Y, many), [[measure(Y, p) for p in row] for row in many])


@pytest.mark.parametrize("measure", MEASURES)
def test_a_column_is_not_broadcast(measure):
    assert measure(Y, P[:, None]) == measure(Y[:, None], P) == measure(Y, P)


@pytest.mark.parametrize("measure", MEASURES)
def test_bad_input(measure):
    with pytest.raises(ValueError, match=r"\(30,\).*\(29,\)"):
        measure(Y, P[1:])
    with pytest.raises(ValueError, match="NaN"):
        measure([1, np.nan], [1, 2])
    with pytest.raises(ValueError, match="at least one row"):
        measure([], [])


def test_constants_give_nan_without_a_warning():
    constant = np.full(30, 0.1)
    assert np.isnan([correlation(Y, constant), normalized_rmse(constant, P)]).all()
