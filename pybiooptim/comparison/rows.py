"""From the user's table to the complete rows that a comparison runs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim._parameters import refuse
from pybiooptim._types import Floats, Integers

_LEAST_ROWS = 6


@dataclass(frozen=True, eq=False)
class Rows:
    """Complete rows, in the table's order and with its index."""

    x: pd.DataFrame
    y: Floats
    target: str
    time: Integers | None  # each row's rank among the different times
    dated: bool
    batch: Integers | None  # numbered in order of appearance
    left_out: int


def usable_rows(table: Any, target: Any, inputs: Sequence[Any], time: Any, batch: Any) -> Rows:
    """Find the named columns, check them, and keep the rows on which all are filled."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"table must be a pandas DataFrame, not {type(table).__name__}.")
    if isinstance(inputs, str) or not np.iterable(inputs) or not len(inputs := list(inputs)):
        refuse("inputs", inputs, "a list of column names")
    target = find_column(table.columns, target)
    inputs = list(dict.fromkeys(find_column(table.columns, name) for name in inputs))
    if target in inputs:
        raise ValueError(f"The target {target!r} is among the inputs, which gives the answer away.")
    times = None if time is None else _times(table[find_column(table.columns, time)])
    batches = None if batch is None else table[find_column(table.columns, batch)]
    numbers = {str(name): _numbers(table[name]) for name in [*inputs, target]}
    keys = {key.name: key for key in (times, batches) if key is not None}
    empty = {name: np.asarray(pd.isna(column)) for name, column in {**numbers, **keys}.items()}
    keep = ~np.any(list(empty.values()), axis=0)
    if keep.sum() < _LEAST_ROWS:
        worst = max(empty, key=lambda name: empty[name].sum())
        hint = f" {worst!r} is empty on {empty[worst].sum()}." if empty[worst].any() else ""
        raise ValueError(
            f"Only {keep.sum()} of {len(table)} rows are complete, and a comparison needs at "
            f"least {_LEAST_ROWS}.{hint}"
        )
    y = numbers.pop(str(target))[keep]
    return Rows(
        x=pd.DataFrame(numbers, index=table.index)[keep],
        y=y,
        target=str(target),
        time=None if times is None else pd.factorize(times[keep], sort=True)[0],
        dated=times is not None and pd.api.types.is_datetime64_any_dtype(times),
        batch=None if batches is None else pd.factorize(batches[keep])[0],
        left_out=int((~keep).sum()),
    )


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {column.name!r} must hold real numbers, not {column.dtype}.")
    try:
        values = pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers: {error}.") from error
    if np.isinf(values).any():
        raise ValueError(f"Column {column.name!r} contains infinity.")
    return values


def _times(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufmM":
        return column
    try:
        return pd.to_datetime(column, format="ISO8601", utc=True)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"The time column {column.name!r} must hold numbers, dates, or text such as "
            "2025-01-31 08:00. pybiooptim.read_table reads other forms."
        ) from error
