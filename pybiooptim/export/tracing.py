"""An array that records what NumPy code does to it as ONNX nodes.

Passing one through the sensor's own arithmetic exports that arithmetic, so it is written once.
"""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, helper, numpy_helper

_OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.true_divide: "Div",
    np.power: "Pow",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.tanh: "Tanh",
    np.minimum: "Min",
    np.maximum: "Max",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
}


class Graph:
    """The nodes and constants recorded so far."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any, dtype: Any = np.float64) -> Traced:
        array, name = np.asarray(value, dtype=dtype), f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Traced(self, name, array.ndim)

    def node(self, operator: str, *inputs: Any, ndim: int | None = None, **settings: Any) -> Traced:
        """Record an operator. Plain inputs become float64 constants; they broadcast by default."""
        traced = [each if isinstance(each, Traced) else self.constant(each) for each in inputs]
        name = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [t.name for t in traced], [name], **settings))
        return Traced(self, name, max(t.ndim for t in traced) if ndim is None else ndim)


class Traced(NDArrayOperatorsMixin):
    """A value in the graph whose first axis runs over the rows."""

    def __init__(self, graph: Graph, name: str, ndim: int) -> None:
        self.graph, self.name, self.ndim = graph, name, ndim

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc in _OPERATORS:
            return self.graph.node(_OPERATORS[ufunc], *inputs)
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](self.graph, *inputs, **options)

    def __bool__(self) -> bool:
        raise TypeError("Exported code cannot branch on a value.")

    def __getitem__(self, index: tuple[slice, Any]) -> Traced:
        rows, columns = index
        if rows != slice(None):
            raise TypeError("Exported code cannot pick rows.")
        if columns is None:
            return self.graph.node("Unsqueeze", self, self._integers([1]), ndim=self.ndim + 1)
        places = self._integers(columns)
        return self.graph.node("Gather", self, places, axis=1, ndim=self.ndim + places.ndim - 1)

    def reshape(self, *shape: int) -> Traced:
        return self.graph.node("Reshape", self, self._integers(shape), ndim=len(shape))

    def sum(self, axis: int) -> Traced:
        axes = self._integers([axis])
        return self.graph.node("ReduceSum", self, axes, keepdims=0, ndim=self.ndim - 1)

    def _integers(self, values: Any) -> Traced:
        return self.graph.constant(values, np.int64)


def _matmul(graph: Graph, left: Traced, right: Any) -> Traced:
    if np.ndim(right) == 1:
        return _matmul(graph, left, right[:, None])[:, 0]
    # Not MatMul: onnxruntime folds a neighbouring factor into that, as a float32.
    return graph.node("Gemm", left, right)


def _arcsinh(_: Graph, x: Any) -> Any:
    """onnxruntime has no Asinh for float64."""
    size = np.log(np.abs(x) + np.sqrt(x * x + 1))
    return np.where(x < 0, -size, size)


def _full_like(graph: Graph, like: Traced, value: float) -> Traced:
    filling = numpy_helper.from_array(np.array([value], dtype=np.float64))
    return graph.node("ConstantOfShape", graph.node("Shape", like), value=filling)


def _column_stack(graph: Graph, columns: list[Traced]) -> Traced:
    return graph.node("Concat", *(c[:, None] if c.ndim == 1 else c for c in columns), axis=1)


_FUNCTIONS: dict[Any, Any] = {
    np.matmul: _matmul,
    np.arcsinh: _arcsinh,
    np.column_stack: _column_stack,
    np.isnan: lambda graph, x: ~graph.node("Equal", x, x),  # onnxruntime 1.12 has no float64 IsNaN
    np.full_like: _full_like,
    np.zeros_like: lambda graph, like: _full_like(graph, like, 0.0),
    np.ones_like: lambda graph, like: _full_like(graph, like, 1.0),
    np.where: lambda graph, *inputs: graph.node("Where", *inputs),
    np.clip: lambda _, x, low, high: np.minimum(np.maximum(x, low), high),
}
