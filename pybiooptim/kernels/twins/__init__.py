"""Short, plain Numba versions of the C++ kernels. Only this package imports Numba."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and keep the result on disk if it can.

    Numba does not check indices, so a kernel checks its arguments' shapes before its loops.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is no folder that it may write to
        return cast(Function, numba.njit(**options)(function))


@jit
def nearest_power_of_two(exponent: float) -> tuple[float, float]:
    """The nearest whole exponent, and 2 to that power, without a call that would not vectorise."""
    rounder = 6755399441055744.0 + 1023  # adding it leaves the rounded exponent in the low bits
    shifted = np.float64(exponent + rounder)
    return shifted - rounder, np.int64(shifted.view(np.int64) << 52).view(np.float64)


def require_shape(array: np.ndarray, name: str, *shape: int | None) -> None:
    """Check an argument's shape; None stands for any size."""
    if array.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} has shape {array.shape}, not ({wanted})")


def row_blocks(rows: int, doubles_per_row: int) -> Iterator[slice]:
    """Slices small enough to stay in the cache, and to let Ctrl-C through between them."""
    step = max(16, 2**17 // max(doubles_per_row, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
