"""Exponential averages and running sums over sorted rows, however unevenly they are spaced."""

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Readings


def averages(rows: Readings, values: Floats, half_life: float) -> Floats:
    """Exponential averages of the columns, by elapsed time and restarting with each batch."""
    if not half_life:
        return values
    return kernels.series.decaying_sums(rows.batch, rows.time, values, half_life, True)


def share_lost(rows: Readings, outage: Floats, half_life: float, step: float) -> Floats:
    """How much of each row's average should have come from the rows of an outage."""
    if not half_life or not outage.any():
        return np.zeros(len(rows))
    lost = np.exp2(-step / half_life) * (1 - np.exp2(-outage / half_life))
    return decaying_sums(rows, lost[:, None], half_life)[:, 0]


def decaying_sums(rows: Readings, values: Floats, half_life: float) -> Floats:
    """Running sums within each batch. With an endless half-life they are plain ones."""
    return kernels.series.decaying_sums(rows.batch, rows.time, values, half_life, False)
