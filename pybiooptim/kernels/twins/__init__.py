"""Short, plain Numba versions of the C++ kernels. Only this package imports Numba."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Numba does not check indices, so a kernel checks its arguments' shapes before its loops.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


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
