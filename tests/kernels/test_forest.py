import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from pybiooptim.sensor.models.forest import grow_forest
from tests.regressors.models import smooth_data


@pytest.mark.parametrize("rows", [1, 17, 2100])
def test_the_trees_predict_as_scikit_learn_does(implementation, rows):
    x, y = smooth_data()
    new = smooth_data(rows, seed=1)[0].astype(np.float32).astype(np.float64)
    expected = ExtraTreesRegressor(64, max_depth=32, random_state=3).fit(x, y).predict(new)
    np.testing.assert_allclose(grow_forest(x, y, False, 3).predict(new), expected, rtol=1e-13)
