"""What the compiled kernels compute, as arithmetic that can be traced."""

from typing import Any

import numpy as np
from onnx import TensorProto

from pybiooptim._types import Floats
from pybiooptim.regressors.covariance import KINDS, Covariance, Expansion
from pybiooptim.regressors.lssvm import LSSVMRegressor
from pybiooptim.regressors.network import ACTIVATIONS
from pybiooptim.regressors.network_regressor import DenseRegressor
from pybiooptim.regressors.rbf import RBFRegressor
from pybiooptim.sensor.models.forest import Forest

_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda z: z,
    # Old onnxruntimes fuse a Tanh with the product before it, into a kernel that lacks float64.
    "tanh": lambda z: -np.tanh(-z),
    "logistic": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "relu": lambda z: np.maximum(z, 0.0),
}


def run(model: Any, x: Any, support: Floats | None = None) -> Any:
    """`model.predict(x)` or, for a covariance, `model.matrix(x, support)`."""
    if isinstance(model, Covariance) and support is not None:
        return _kernel(*model.centered_on(support), x[:, model.columns] * model.gains)
    if isinstance(model, Expansion):
        points = (x[:, model.columns] - model.offset) * model.gain
        kernel = _kernel(model.support, model.terms, model.amplitudes, points)
        return kernel @ model.coefficients.T + model.intercepts
    if isinstance(model, Forest):
        return model.plane(x) + _trees(model, x)
    # The exact class, since a subclass may predict something else.
    if type(model).__module__.startswith("pybiooptim.regressors."):
        y = run(model.expansion_, x) if isinstance(model, LSSVMRegressor) else _networks(model, x)
        return y[:, 0] if model.flat_output_ else y
    raise ValueError(
        f"A {type(model).__module__}.{type(model).__name__} cannot be exported: only pybiooptim's "
        "own regressors can, and sensors without a time column that are built on them."
    )


def _networks(model: DenseRegressor | RBFRegressor, x: Any) -> Any:
    x = (x - model.x_offset_) * model.x_gain_
    if isinstance(model, RBFRegressor):
        bumps = np.exp(_squared_distances(x, model.centers_.T, 0) * (-0.5 / model.widths_**2))
        y = bumps @ model.coef_ + model.intercept_
    else:
        members = len(model.weights_)
        y = sum(_layers(model, member, x) for member in range(members)) / members
    return y * model.y_scale_ + model.y_offset_


def _layers(model: DenseRegressor, member: int, x: Any) -> Any:
    hidden, output = (_ACTIVATIONS[ACTIVATIONS[code]] for code in model.network_.layout[:2])
    *inner, last = zip(model.coefs_, model.intercepts_, strict=True)
    for coefs, intercepts in inner:
        x = hidden(x @ coefs[member] + intercepts[member])
    return output(x @ last[0][member] + last[1][member])


def _trees(forest: Forest, x: Any) -> Any:
    """The trees' mean, by walking all at once. ONNX's own tree operator gives float32."""
    graph = x.graph
    tables = (forest.feature, *forest.children.T)
    feature, left, right = (graph.constant(table, np.int64) for table in tables)
    threshold = graph.constant(forest.threshold)
    starts = np.zeros_like(x[:, [0]]) + forest.roots
    nodes = graph.node("Cast", starts, to=TensorProto.INT64)
    for _ in range(forest.depth):
        cells = graph.node("GatherElements", x, graph.node("Gather", feature, nodes), axis=1)
        above = cells > graph.node("Gather", threshold, nodes)
        nodes = np.where(above, *(graph.node("Gather", side, nodes) for side in (right, left)))
    return graph.node("Gather", forest.value, nodes).sum(axis=1) / len(forest.roots)


def _kernel(support: Floats, terms: Any, amplitudes: Floats, points: Any) -> Any:
    parts, first = [], 0
    for (code, width, degree), amplitude in zip(terms, amplitudes, strict=True):
        kind, own = KINDS[code], support[first : first + width]
        if kind in ("linear", "poly"):
            products = points[:, np.arange(first, first + width)] @ own
            value = products if kind == "linear" else (1 + products) ** degree
        else:
            value = _profile(kind, _squared_distances(points, own, first))
        parts.append(amplitude * value)
        first += width
    return sum(parts[1:], parts[0])


def _profile(kind: str, squares: Any) -> Any:
    if kind == "matern":
        distance = np.sqrt(3 * squares)
        return (1 + distance) * np.exp(-distance)
    return np.exp(-squares if kind == "rbf" else -np.sqrt(squares))


def _squared_distances(points: Any, support: Floats, first: int) -> Any:
    """Summed by feature. |x|² - 2x·z + |z|² would lose half the digits of a small distance."""
    total = None
    for column, line in enumerate(support, first):
        gap = points[:, [column]] - line
        total = gap * gap if total is None else total + gap * gap
    return total
