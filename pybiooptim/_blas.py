"""Keeps BLAS's threads out of the way of ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import threadpoolctl


@cache
def _blas_libraries() -> list[Any]:
    # Finding them takes milliseconds, so it is done once, with SciPy's own loaded too.
    import_module("scipy.linalg")
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def quiet_blas() -> Iterator[None]:
    """Keep BLAS on one thread while small BLAS calls alternate with our own threaded kernels.

    OpenBLAS's threads spin for a tenth of a second after a call, on the cores that ours need.
    """
    # A count of 1 is never put back, so overlapping uses cannot leave BLAS on one thread.
    counts = [(blas, count) for blas in _blas_libraries() if (count := blas.num_threads or 1) > 1]
    try:
        for blas, _ in counts:
            blas.set_num_threads(1)
        yield
    finally:
        for blas, count in counts:
            blas.set_num_threads(count)
