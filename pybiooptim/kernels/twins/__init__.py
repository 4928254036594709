"""Short, plain Numba versions of the C++ kernels. Only this package imports Numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Numba does not check indices, so a kernel checks its arguments' shapes before its loops.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
