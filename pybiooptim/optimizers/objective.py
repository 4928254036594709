"""Calling the user's objective on a batch of points: one by one, at once, or through joblib."""

from collections.abc import Callable
from typing import Any

import joblib
import numpy as np

from pybiooptim._types import Floats


def _as_values(returned: Any, count: int) -> Floats:
    """What the objective gave for `count` points, as a vector."""
    try:
        values = np.asarray(returned)
        # NumPy would turn None into NaN, read text and drop an imaginary part.
        if values.dtype.kind == "O":
            values = np.array([float(value) for value in values.flat])
    except TypeError, ValueError:
        values = np.empty(0)
    if values.size != count or values.dtype.kind not in "fiub":
        shown = f"shape {values.shape}" if values.size not in (0, count) else f"{returned!r:.80}"
        raise ValueError(
            f"fun must return one real number per point, but for {count} it gave {shown}."
        )
    return values.astype(np.float64, copy=False).reshape(count)


def _as_value(returned: Any) -> float:
    return returned if isinstance(returned, float) else _as_values(returned, 1).item()


class Objective:
    """`fun` with its extra arguments. It may do as it likes with the points that it is given."""

    def __init__(self, fun: Callable[..., Any], args: tuple[Any, ...], batched: bool) -> None:
        self.fun = (lambda points: fun(points, *args)) if args else fun
        self.batched = batched

    def evaluate(self, points: Floats) -> Floats:
        if not self.batched:
            # Anything but a float is read at once: it may be an array that the next call reuses.
            # map() would be no use here, as it takes a StopIteration from `fun` for the end.
            fun = self.fun
            values = [v if isinstance(v := fun(x), float) else _as_value(v) for x in points]
            return np.fromiter(values, np.float64, len(points))
        returned = self.fun(points)
        is_ready = type(returned) is np.ndarray and returned.dtype == np.float64
        if is_ready and returned.shape == (len(points),):
            return returned
        return _as_values(returned, len(points))

    def evaluate_until(self, points: Floats, enough: Callable[[int, float], bool]) -> Floats:
        """The values up to the first for which `enough(index, value)`."""
        values = []
        for index, point in enumerate(points):
            values.append(_as_value(self.fun(point)))
            if enough(index, values[-1]):
                break
        return np.array(values)

    def evaluate_on(self, parallel: joblib.Parallel, workers: int, points: Floats) -> Floats:
        """A batched objective gets one part per worker; joblib groups single points by itself."""
        parts = np.array_split(points, min(workers, len(points)) if self.batched else len(points))
        return np.concatenate(parallel(joblib.delayed(_evaluate)(self, part) for part in parts))


def _evaluate(objective: Objective, points: Floats) -> Floats:
    # Copies, since a worker may be sent read-only memory, and a thread may reuse its result.
    return objective.evaluate(points.copy()).copy()
