"""Python values as a JSON tree and a run of array bytes, and back.

None, booleans, whole numbers, finite floats, text and lists are themselves. Any other value is a
JSON object with one key, which says what it is.
"""

import math
import re
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim.storage.schema import Record, kind_of, to_record

_DTYPES = re.compile(r"\|[biu]1|<[iuf][248]|<c(8|16)|<U[1-9]\d{0,5}|<[mM]8(\[\d{0,6}\w{1,2}\])?")
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


class Writer:
    """Turns values into trees, and collects their arrays' bytes in the order met."""

    def __init__(self) -> None:
        self.arrays: list[bytes] = []

    def write(self, value: Any, where: str) -> Any:
        """`where` is the value's place in the model, for an error."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind in (list, tuple):
            items = [self.write(item, f"{where}[{n}]") for n, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind is dict:
            return {
                "dict": [self.write([*pair], f"{where}[{pair[0]!r}]") for pair in value.items()]
            }
        if name := kind_of(value):
            state = to_record(name, value).fields
            return {"object": [name, {k: self.write(v, f"{where}.{k}") for k, v in state.items()}]}
        if kind is np.ndarray or isinstance(value, np.generic):
            return {"array" if kind is np.ndarray else "scalar": self._array(value, where)}
        return self._setting(value, where)

    def _array(self, value: Any, where: str) -> list[Any]:
        array = np.asarray(value)
        if array.dtype == object:
            return ["object", list(array.shape), self.write(array.ravel().tolist(), where)]
        dtype = array.dtype.newbyteorder("<")
        if not _DTYPES.fullmatch(dtype.str):
            raise _unstorable(where, f"an array of {array.dtype}")
        # The layout is kept because BLAS rounds differently on a transposed copy.
        order: Any = "F" if np.isfortran(array) else "C"
        self.arrays.append(array.astype(dtype, copy=False).tobytes(order))
        return [dtype.str, list(array.shape), order]

    def _setting(self, value: Any, where: str) -> Any:
        """What users pass as settings, beyond plain values."""
        if isinstance(value, pd.Series | pd.Index):
            return self.write(value.to_numpy(), where)
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, pd.Timedelta):
            return {"pandas-duration": self.write(value.to_timedelta64(), where)}
        if isinstance(value, timedelta):
            return {"duration": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, np.random.RandomState):
            return {"random-state": self._random(value.get_state(legacy=False), where)}
        if isinstance(value, np.random.Generator):
            return {"generator": self._random(value.bit_generator.state, where)}
        raise _unstorable(where, f"a {type(value).__module__}.{type(value).__qualname__}")

    def _random(self, state: Any, where: str) -> Any:
        if state["bit_generator"] not in _BIT_GENERATORS:
            raise _unstorable(where, f"a {state['bit_generator']} generator")
        return self.write(state, where)


def _unstorable(where: str, what: str) -> ValueError:
    return ValueError(
        f"The model cannot be saved: {where} is {what}. A model file holds only plain data and "
        "pybiooptim's own classes, so that opening one can run no code. Use one of its regressors "
        "or presets, or keep this model with a tool such as joblib."
    )


class Reader:
    """Turns trees into values and records. Each array takes the next bytes: none are read twice."""

    def __init__(self, arrays: bytes) -> None:
        self.rest = memoryview(arrays)

    def read(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [self.read(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((kind, content),) = tree.items()
        if kind == "object":
            return self._object(*content)
        if kind in ("array", "scalar"):
            array = self._array(*content)
            return array if kind == "array" else array[()]
        if kind not in _BUILDERS:
            raise ValueError(f"it holds a value of the unknown kind {kind!r}")
        return _BUILDERS[kind](self.read(content))

    def _array(self, dtype: str, shape: list[int], detail: Any) -> Any:
        if dtype == "object":
            return np.fromiter(_a(list, self.read(detail)), dtype=object).reshape(shape)
        if not _DTYPES.fullmatch(dtype):
            raise ValueError(f"it holds an array of the unknown type {dtype!r}")
        if len(shape) > 32 or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError("an array has an impossible shape")
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > len(self.rest):
            raise ValueError("an array claims to be larger than the file")
        raw, self.rest = self.rest[:size], self.rest[size:]
        array = np.frombuffer(raw, dtype).reshape(shape, order=detail)
        return array.astype(array.dtype.newbyteorder("="))

    def _object(self, name: str, state: dict[str, Any]) -> Record:
        return Record(name, {key: self.read(tree) for key, tree in _a(dict, state).items()})


def _a(kind: type, value: Any) -> Any:
    """A range, say, could stand for a list too long to build."""
    if not isinstance(value, kind):
        raise ValueError(f"a {type(value).__name__} stands where a {kind.__name__} belongs")
    return value


def _bit_generator(state: Any) -> Any:
    name = _a(dict, state)["bit_generator"]
    # NumPy does not check these positions, and reads memory at them.
    places = _a(dict, state["state"]).get("pos", 0), state.get("buffer_pos", 0)
    if name not in _BIT_GENERATORS or not all(0 <= _a(int, place) <= 624 for place in places):
        raise ValueError("a random generator's state is impossible")
    bits = getattr(np.random, name)(0)
    bits.state = state
    return bits


def _random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


_BUILDERS: dict[str, Any] = {
    "float": float,
    "tuple": lambda items: tuple(_a(list, items)),
    "dict": lambda pairs: dict(_a(list, pair) for pair in _a(list, pairs)),
    "range": lambda ends: range(*_a(list, ends)),
    "duration": lambda parts: timedelta(*_a(list, parts)),
    "pandas-duration": lambda length: pd.Timedelta(_a(np.timedelta64, length)),
    "generator": lambda state: np.random.Generator(_bit_generator(state)),
    "random-state": _random_state,
}
