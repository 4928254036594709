"""Numba twin of the input check."""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit


@jit
def all_finite(values: Floats) -> bool:
    """Whether no value is NaN or infinite."""
    finite = True
    for value in values.flat:
        finite &= np.isfinite(value)
    return finite
