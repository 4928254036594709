"""One reading as a row, without the DataFrame that would cost more than answering it."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim.sensor.data.labels import spelled
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import Readings

_NUMBERS = (float, int, np.float64, np.int64, type(None))
_MICROSECOND = pd.Timedelta(microseconds=1)


def read_plain(
    layout: Layout, reading: Mapping[Any, Any], batches: dict[str, int], stored: Readings
) -> Readings | None:
    """The row that `read_rows` would give, if nothing about the reading needs its rules.

    That is, it has each input under its exact name, plain numbers, and a batch that is known.
    """
    if layout.labels or not layout.timed or layout.time in layout.inputs:
        return None
    try:
        cells = [reading[name] for name in layout.inputs]
        time = _seconds(layout, reading[layout.time])
        batch = batches[""] if layout.batch is None else batches[spelled(reading[layout.batch])]
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    cells.append(reading.get(layout.target))
    if not math.isfinite(time) or not all(type(cell) in _NUMBERS for cell in cells):
        return None
    values = np.array([cells], dtype=float)
    values[np.isinf(values)] = np.nan
    if layout.sampler and not np.isnan(values[0, -1]):
        return None
    arrival = np.array([stored.arrival.max(initial=0) + 1])
    return Readings(np.array([batch]), np.array([time]), arrival, values[:, :-1], values[:, -1])


def _seconds(layout: Layout, time: Any) -> float:
    """NaN for any but the usual spellings."""
    if layout.time_kind == "number":
        return float(time) if type(time) in _NUMBERS else math.nan
    if isinstance(time, str) and len(time) in (16, 19) and time[4] == time[7] == "-":
        time = datetime.fromisoformat(time)
    if not layout.origin or not isinstance(time, datetime):
        return math.nan
    return float((pd.Timestamp(time) - pd.Timestamp(layout.origin)) // _MICROSECOND / 1e6)
