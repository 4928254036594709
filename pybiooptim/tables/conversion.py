"""From the files' columns to one table of numbers, dates and text."""

from typing import Any

import numpy as np
import pandas as pd

from pybiooptim.tables import cells, qualifiers, split_dates
from pybiooptim.tables.columns import NUMERIC, Column, Columns
from pybiooptim.tables.dates import apply_format, read_dates
from pybiooptim.tables.numbers import read_numbers


def convert(columns: Columns) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, and what to remember of it for the next file."""
    apply_format(columns)
    split_dates.complete(columns)
    learned: dict[str, Any] = {"decimal": read_numbers(columns), "date_orders": read_dates(columns)}
    for column in columns.of_kind(*NUMERIC):
        split_dates.numbers_as_dates(column)
    for column in columns.of_kind("empty", "integer", "number"):
        _restore_type(column)
    learned["qualities"] = qualifiers.apply_flags(columns)
    for column in columns.of_kind("typed"):
        column.values = column.stored
        if column.values.dtype.kind == "m" and column.known in NUMERIC:
            column.values, column.kind = column.values / pd.Timedelta(hours=1), "number"
    for column in columns.of_kind("text", "clock", "yearless"):
        text = column.as_text()
        text = cells.blank(text, cells.is_among(text, columns.options.missing))
        column.values = cells.composed(text).to_pandas()
    learned["columns"] = {name: column.kind for name, column in columns.items()}
    table = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    learned["dates"] = split_dates.join_dates(table, columns)
    learned["censored"] = qualifiers.add_limits(table, columns)
    return table, learned


def _restore_type(column: Column) -> None:
    """Floats as the whole numbers, or the stored type, that they were."""
    values, stored = column.values, column.stored
    if (
        stored is not None
        and stored.dtype.kind in "if"
        and (stored.isna() == np.isnan(values)).all()
    ):
        column.values, column.kind = stored, "number"
    elif column.kind == "integer":
        is_whole = all((own == np.round(own)).all() for own in (values[:99], values))
        if is_whole and np.abs(values).max(initial=0) < 2**53:
            column.values = values.astype(np.int64)
        else:  # floats would merge long labels
            column.kind = (
                "text" if is_whole and cells.characters(column.text).isdigit() else "number"
            )
