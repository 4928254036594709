"""From the user's table to the rows that a comparison runs on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim._parameters import refuse
from pybiooptim._series import as_frame, parse_numbers, parse_times
from pybiooptim._types import Booleans, Floats, Integers

_LEAST_ROWS, _LEAST_DATES = 6, 10


@dataclass(frozen=True, eq=False)
class ComparedRows:
    """The rows, in the table's order and with its index."""

    x: pd.DataFrame
    y: Floats
    target: str
    time: Integers | None  # each row's rank among the different times
    dated: bool
    batch: Integers | None  # numbered in order of appearance
    left_out: int

    @property
    def units(self) -> Integers:
        """What is held out whole: each row's batch, or else the row itself."""
        return np.arange(len(self.y)) if self.batch is None else self.batch


def usable_rows(
    table: Any, target: Any, inputs: Sequence[Any], time: Any, batch: Any, keep_gaps: bool = False
) -> ComparedRows:
    """Find the named columns, check them, and keep the rows on which all are filled.

    With `keep_gaps`, an empty input does not cost a row.
    """
    table = as_frame(table)
    if isinstance(inputs, str) or not np.iterable(inputs) or not len(inputs := list(inputs)):
        refuse("inputs", inputs, "a list of column names")
    target = find_column(table.columns, target)
    inputs = list(dict.fromkeys(find_column(table.columns, name) for name in inputs))
    if target in inputs:
        raise ValueError(f"The target {target!r} is among the inputs, which gives the answer away.")
    kind, times = "", None
    if time is not None:
        kind, times = parse_times(table[find_column(table.columns, time)])
    batches = None if batch is None else table[find_column(table.columns, batch)]
    x = pd.DataFrame({str(name): _input(table[name]) for name in inputs}, index=table.index)
    y = _finite(parse_numbers(table[target]), target)
    keys = {key.name: key for key in (times, batches) if key is not None}
    keep = _filled({**({} if keep_gaps else dict(x.items())), str(target): y, **keys})
    return ComparedRows(
        x=x[keep],
        y=y[keep],
        target=str(target),
        time=None if times is None else pd.factorize(times[keep], sort=True)[0],
        dated=kind in ("date", "zoned"),
        batch=None if batches is None else pd.factorize(batches[keep])[0],
        left_out=int((~keep).sum()),
    )


def telling_dates(table: pd.DataFrame, target: Any) -> Any:
    """A column of dates in whose order each value of the target resembles the one before."""
    y = pd.Series(parse_numbers(table[find_column(table.columns, target)]))
    for name, column in table.reset_index(drop=True).items():
        with suppress(ValueError):  # it holds no times
            kind, times = parse_times(column)
            if kind not in ("date", "zoned"):
                continue
            means = y.groupby(times).mean().dropna().rank()
            # Three standard errors, so that runs in a random order are seldom taken for a record.
            if means.nunique() >= _LEAST_DATES and means.autocorr() > 3 / np.sqrt(len(means)):
                return name
    return None


def _input(column: pd.Series) -> Any:
    """Numbers as floats. Text and categories stay as they are, for a pipeline to encode."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    try:
        numbers = parse_numbers(column)
    except ValueError:
        if column.dtype.kind not in "OU":
            raise
        return column.array
    return _finite(numbers, column.name)


def _finite(values: Floats, name: Any) -> Floats:
    if np.isinf(values).any():
        raise ValueError(f"The column {name!r} contains infinity.")
    return values


def _filled(columns: dict[Any, Any]) -> Booleans:
    """The rows with a value in every column."""
    empty = {name: np.asarray(pd.isna(column)) for name, column in columns.items()}
    keep = ~np.any(list(empty.values()), axis=0)
    if keep.sum() < _LEAST_ROWS:
        worst = max(empty, key=lambda name: empty[name].sum())
        hint = f" {worst!r} is empty on {empty[worst].sum()}." if empty[worst].any() else ""
        raise ValueError(
            f"Only {keep.sum()} of {len(keep)} rows are complete, and a comparison needs at "
            f"least {_LEAST_ROWS}.{hint}"
        )
    return keep
