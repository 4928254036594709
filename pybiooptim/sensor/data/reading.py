"""A table as records."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Integers
from pybiooptim.sensor.data.clock import number_batches
from pybiooptim.sensor.data.layout import Layout, check_table, has_column
from pybiooptim.sensor.data.records import Records


def read_records(
    layout: Layout,
    table: pd.DataFrame,
    batches: dict[str, int],
    with_target: bool,
    optional: Sequence[Any] = (),
) -> tuple[Records, Integers, dict[str, int]]:
    """The rows that have a time and a batch, their places in the table, and every batch's number.

    Without a time column, a row's place is its time, and rows with no batch form one.
    """
    check_table(table)
    y = np.full(len(table), np.nan)
    if with_target and has_column(table, layout.target):
        y = layout.read_target(table)
        if layout.timed and not any(has_column(table, name) for name in layout.measured):
            optional = layout.measured  # a lab sheet
    x = layout.read_inputs(table, optional)
    codes, labels = layout.read_batches(table)
    if layout.timed:
        time = layout.read_times(table)
    else:
        time, labels = np.arange(float(len(table))), [*labels, ""]
        codes = np.where(codes < 0, labels.index(""), codes)
    places = np.flatnonzero((codes >= 0) & ~np.isnan(time))
    rows = Records(codes, time, x, y)
    rows = rows if len(places) == len(table) else rows.take(places)
    used, codes = np.unique(rows.batch, return_inverse=True)
    batches, numbers = number_batches(batches, codes, [labels[k] for k in used], rows.time)
    return replace(rows, batch=numbers), places, batches
