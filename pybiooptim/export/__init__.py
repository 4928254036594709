"""Models as float64 ONNX graphs, scaling included."""

import json
import os
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, shape_inference
from sklearn.utils.validation import check_is_fitted

from pybiooptim import __version__
from pybiooptim.export.formulas import run
from pybiooptim.export.tracing import Graph, Traced
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.storage.atomic import replacing

__all__ = ["export_onnx"]

# A runtime refuses any file that is newer than itself, and the onnx package defaults to its newest.
_OPSET = 17


def export_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as an ONNX file, so that other programs can run it without Python.

    The file takes `inputs`: float64 of shape (rows, inputs), in the order of the fit and in the
    data's own units. A text input is a column of 0 or 1 for each of its labels. The file gives
    `prediction` and, for a sensor, the interval's `lower` and `upper`. With several targets the
    outputs are named like `cod_lower`.

    Parameters
    ----------
    model : regressor or SoftSensor
        One of pybiooptim's own regressors, or a sensor without a time column. It must be fitted.
    path : str or path-like
        The file to write. An existing file is replaced whole, or not at all.

    Raises
    ------
    ValueError
        If the sensor has a time column, or the model comes from another library.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> model = pbo.LSSVMRegressor().fit(plant.X, plant.y)
    >>> pbo.export_onnx(model, "cod.onnx")
    """
    graph = Graph()
    x = Traced(graph, "inputs", 2)
    outputs, names = _trace_sensor(model, x) if hasattr(model, "formula") else _trace(model, x)
    content = _assemble(graph, outputs, names).SerializeToString()
    with replacing(path) as stream:
        stream.write(content)


def _trace(model: Any, x: Traced) -> tuple[dict[str, Traced], list[Any]]:
    if isinstance(model, ScaledRegressor):
        check_is_fitted(model)
    prediction = run(model, x)
    numbered = [f"x{number}" for number in range(model.n_features_in_)]
    return {"prediction": prediction}, list(getattr(model, "feature_names_in_", numbered))


def _trace_sensor(sensor: Any, x: Any) -> tuple[dict[str, Traced], list[Any]]:
    if sensor.layout_.timed:
        raise ValueError(
            "A sensor with a time column cannot be exported: its lags and averages of earlier "
            "rows, its drift and its corrections from late lab values need a memory between "
            "calls, which an ONNX graph lacks. Run it with `pybiooptim update`, or fit one "
            "without a time column."
        )
    # As in a table, infinity is no reading.
    x = np.where(np.abs(x) < np.inf, x, np.nan)
    outputs: dict[str, Traced] = {}
    for target, own in sensor.sensors_.items():
        prefix = "" if own is sensor else f"{target}_"
        names = (prefix + name for name in ("prediction", "lower", "upper"))
        outputs |= dict(zip(names, own.formula(x, run), strict=True))
    return outputs, sensor.layout_.names


def _assemble(graph: Graph, outputs: dict[str, Traced], names: list[Any]) -> ModelProto:
    def described(name: str, shape: list[Any]) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)

    ends = [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
    whole = helper.make_graph(
        graph.nodes + ends,
        "pybiooptim",
        [described("inputs", ["rows", len(names)])],
        [described(name, ["rows", None][: value.ndim]) for name, value in outputs.items()],
        graph.constants,
    )
    model = helper.make_model_gen_version(  # the oldest file format that has this opset
        whole,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="pybiooptim",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"inputs": json.dumps([str(name) for name in names])})
    return shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
