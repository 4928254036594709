"""Exponential averages and running sums over sorted rows, however unevenly they are spaced."""

import numpy as np
from scipy.linalg.lapack import dtbtrs

from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Readings


def averages(rows: Readings, values: Floats, half_life: float) -> Floats:
    """Exponential averages of the columns, by elapsed time and restarting with each batch."""
    if not half_life or not len(rows):
        return values
    sums = np.ones((len(rows), values.shape[1] + 1), order="F")
    sums[:, 1:] = values
    sums = decaying_sums(rows, sums, half_life)
    sums[:, 1:] /= sums[:, :1]
    return sums[:, 1:]


def share_lost(rows: Readings, outage: Floats, half_life: float, step: float) -> Floats:
    """How much of each row's average should have come from the rows of an outage."""
    if not half_life or not outage.any():
        return np.zeros(len(rows))
    lost = np.exp2(-step / half_life) * (1 - np.exp2(-outage / half_life))
    return decaying_sums(rows, lost[:, None], half_life)[:, 0]


def decaying_sums(rows: Readings, values: Floats, half_life: float) -> Floats:
    """Running sums within each batch. With an endless half-life they are plain ones."""
    # s[i] = decay[i] * s[i - 1] + values[i] is a bidiagonal system, so LAPACK runs the recurrence.
    halvings = np.where(np.diff(rows.batch) == 0, np.diff(rows.time) / half_life, np.inf)
    band = np.ones((2, len(rows)), order="F")
    band[1, :-1] = -np.exp2(-halvings)
    return dtbtrs(band, values, uplo="L", diag="U", overwrite_b=True)[0]
