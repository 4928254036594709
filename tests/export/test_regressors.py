"""onnxruntime gives what `predict` gives."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import pybiooptim as pbo
from pybiooptim.regressors.covariance import KINDS
from pybiooptim.regressors.network import ACTIVATIONS
from tests.export.runtime import exported

QUICK = {"max_iter": 5, "n_restarts": 3, "random_state": 0}
MODELS = [
    *(pbo.BPRegressor((4, 3), name, **QUICK) for name in ACTIVATIONS),
    *(pbo.BPRegressor(1, output_activation=name, **QUICK) for name in ACTIVATIONS),
    pbo.HitRateSearch((3,), goals=(0.1,), **QUICK),
    pbo.RBFRegressor(random_state=0),
    pbo.RBFRegressor(1, solver="gd", search=pbo.PSO(6, 2), max_iter=5, random_state=0),
    *(pbo.LSSVMRegressor(kernel) for kernel in ("auto", *KINDS)),
    pbo.LSSVMRegressor(solver="nystrom", n_landmarks=10),
]


def data(inputs, outputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, inputs))
    y = np.sin(x @ rng.normal(size=(inputs, outputs or 1))) * 37.1 + 500
    x[:, 1:2] = 3.0
    return x * 0.37 + 1000, y if outputs else y[:, 0]


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 0), (4, 0), (4, 1), (4, 3)])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_graph_predicts_like_the_regressor(tmp_path, model, inputs, outputs):
    x, y = data(inputs, outputs)
    expected = model.fit(x[:40], y[:40]).predict(x)
    said = exported(model, tmp_path, x)
    assert list(said) == ["prediction"]
    np.testing.assert_allclose(said["prediction"], expected, rtol=0, atol=1e-9, strict=True)


@pytest.mark.parametrize("kernel", ["rbf", "exponential"])
def test_large_coefficients_keep_their_precision(tmp_path, kernel):
    x, y = data(3, 0)
    y += np.random.default_rng(1).normal(size=len(y))
    model = pbo.LSSVMRegressor(kernel, C=1e6, sigma2=20.0).fit(x, y)
    said = exported(model, tmp_path, x)["prediction"]
    np.testing.assert_allclose(said, model.predict(x), rtol=0, atol=1e-8 * y.std())


def test_the_file_names_its_inputs(tmp_path):
    x, y = data(2, 0)
    model = pbo.LSSVMRegressor().fit(pd.DataFrame(x, columns=["温度", "pH"]), y)
    assert exported(model, tmp_path, x[:1])["prediction"].shape == (1,)
    (entry,) = onnx.load(tmp_path / "model.onnx").metadata_props
    assert (entry.key, json.loads(entry.value)) == ("inputs", ["温度", "pH"])


def test_what_cannot_be_exported_leaves_no_file(tmp_path):
    with pytest.raises(NotFittedError):
        pbo.export_onnx(pbo.BPRegressor(), tmp_path / "model.onnx")
    with pytest.raises(ValueError, match="Ridge cannot be exported"):
        pbo.export_onnx(Ridge().fit(*data(2, 0)), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
