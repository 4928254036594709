"""Numba twins of the recurrences along rows that are sorted by batch and time."""

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import jit, require_shape


@jit
def _accumulate(batch: Integers, time: Floats, half_life: float, sums: Floats) -> None:
    for i in range(1, len(sums)):
        if batch[i] == batch[i - 1]:
            decay = np.exp2((time[i - 1] - time[i]) / half_life)
            for c in range(sums.shape[1]):
                sums[i, c] += decay * sums[i - 1, c]


def decaying_sums(
    batch: Integers, time: Floats, values: Floats, half_life: float, averaged: bool
) -> Floats:
    """Running sums of the columns within each batch, in which a value halves every `half_life`.

    If `averaged`, each is divided by the sum of its weights.
    """
    require_shape(values, "values", None, None)
    require_shape(batch, "batch", len(values))
    require_shape(time, "time", len(values))
    sums = np.ones((len(values), values.shape[1] + 1))
    sums[:, 1:] = values
    _accumulate(np.ascontiguousarray(batch), np.ascontiguousarray(time), float(half_life), sums)
    return sums[:, 1:] / sums[:, :1] if averaged else sums[:, 1:]
