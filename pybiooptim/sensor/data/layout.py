"""From a user's table to numbers: which column is what, and what kind of time it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from pybiooptim._columns import find_column, plain_name
from pybiooptim._parameters import check_number, refuse
from pybiooptim._types import Booleans, Floats, Integers

_SECOND = pd.Timedelta(seconds=1)
_ZONED = re.compile(r"\d:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$")
_KINDS = {
    "number": "numbers",
    "duration": "durations",
    "date": "dates without a time zone",
    "zoned": "dates with a time zone",
}


@dataclass(frozen=True)
class Layout:
    """The columns as the fitted table spelled them. Dates and durations become seconds."""

    target: Any
    inputs: list[Any]
    time: Any
    batch: Any
    time_kind: str = "number"
    origin: str = ""  # the date of second 0, near the data so that fractions of a second survive

    @property
    def timed(self) -> bool:
        return self.time is not None

    @property
    def measured(self) -> list[Any]:
        """The inputs that an instrument supplies."""
        return [name for name in self.inputs if name not in (self.time, self.batch)]

    def blind(self, unknown: Booleans) -> Booleans:
        """Rows for which no measured input is known."""
        measured = self.measured or self.inputs
        columns = np.flatnonzero([name in measured for name in self.inputs])
        return np.where(unknown[:, columns], 0.0, 1.0).sum(axis=1) < 1

    def read_inputs(self, table: pd.DataFrame, optional: Sequence[Any] = ()) -> Floats:
        """(rows, inputs). The table may lack the `optional` ones."""
        x = np.full((len(table), len(self.inputs)), np.nan)
        for index, name in enumerate(self.inputs):
            if name == self.time:
                x[:, index] = self.read_times(table)
            elif name not in optional or has_column(table, name):
                x[:, index] = _numbers(column(table, name))
        return x

    def read_target(self, table: pd.DataFrame) -> Floats:
        return _numbers(column(table, self.target))

    def read_times(self, table: pd.DataFrame) -> Floats:
        kind, times = _parse_times(column(table, self.time))
        if times.isna().all():
            return np.full(len(table), np.nan)
        if kind != self.time_kind:
            raise ValueError(
                f"The time column {self.time!r} holds {_KINDS[kind]}, but the sensor was fitted on "
                f"{_KINDS[self.time_kind]}."
            )
        if kind == "number":
            return _numbers(times)
        elapsed = times if kind == "duration" else times - pd.Timestamp(self.origin)
        return _numbers(elapsed.dt.as_unit("us") / _SECOND)

    def read_batches(self, table: pd.DataFrame) -> tuple[Integers, list[str]]:
        """Each row's number in the list of labels, which is in order of appearance, or -1."""
        if self.batch is None or not (self.timed or has_column(table, self.batch)):
            return np.zeros(len(table), dtype=np.int64), [""]
        codes, values = pd.factorize(column(table, self.batch))
        alike, labels = pd.factorize(np.array([_label(value) for value in values], dtype=object))
        return np.append(alike, -1)[codes].astype(np.int64), list(labels)

    def read_delay(self, delay: Any) -> float:
        """`lab_delay` in the time column's units."""
        number = _delay_as_number(delay)
        if not self.timed and number != 0:
            refuse("lab_delay", delay, "0 when there is no time column")
        if self.time_kind == "number" or number == 0:
            if number is None:
                refuse("lab_delay", delay, f"a number, because {self.time!r} holds numbers")
            check_number("lab_delay", number, 0)
            return number
        allowed = f"a duration such as '8h' or '1D', because {self.time!r} holds dates or durations"
        try:
            seconds = np.nan if number is not None else pd.Timedelta(delay) / _SECOND
        except (TypeError, ValueError):
            seconds = np.nan
        return float(seconds) if seconds >= 0 else refuse("lab_delay", delay, allowed)

    def spans(self, lengths: Floats) -> Any:
        """Lengths of time in the user's terms: numbers, or durations."""
        if self.time_kind == "number":
            return lengths
        return pd.to_timedelta(np.round(lengths * 1e6), unit="us")

    def describe_span(self, length: float) -> str:
        if self.time_kind == "number" or length == 0:
            return f"{length:.4g}"
        units = ((86400, "d"), (3600, "h"), (60, "min"), (0, "s"))
        size, unit = next(pair for pair in units if length >= pair[0])
        return f"{length / (size or 1):.4g} {unit}"

    def instants(self, times: Floats) -> Any:
        """The inverse of `read_times`. Dates with a zone come back in UTC."""
        return pd.Timestamp(self.origin) + self.spans(times) if self.origin else self.spans(times)


def find_layout(table: pd.DataFrame, target: Any, inputs: Any, time: Any, batch: Any) -> Layout:
    if not isinstance(inputs, list | tuple) or not inputs:
        refuse("inputs", inputs, "a list of the columns that are known without the lab")
    names = [None if name is None else column(table, name).name for name in (time, batch, *inputs)]
    layout = Layout(column(table, target).name, names[2:], names[0], names[1])
    if layout.target in names:
        raise ValueError(f"The target {layout.target!r} cannot also be an input, time or batch.")
    if len(set(layout.inputs)) < len(layout.inputs) or None in layout.inputs:
        refuse("inputs", inputs, "a list that names each column once")
    if not layout.timed:
        return layout
    kind, times = _parse_times(column(table, time))
    dated = kind in ("date", "zoned") and times.notna().any()
    return replace(layout, time_kind=kind, origin=times.min().isoformat() if dated else "")


def check_table(table: Any) -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The table must be a pandas DataFrame, not {type(table).__name__}.")


def column(table: pd.DataFrame, name: Any) -> pd.Series:
    """A column, or a named level of the index, under the table's own spelling."""
    levels = [level for level in table.index.names if level is not None and level not in table]
    found = find_column([*table.columns, *levels], name)
    return pd.Series(table.index.get_level_values(found)) if found in levels else table[found]


def has_column(table: pd.DataFrame, name: Any) -> bool:
    return any(plain_name(name) == plain_name(own) for own in (*table.columns, *table.index.names))


def _numbers(values: pd.Series) -> Floats:
    """A column as floats. Infinity is no reading, so it counts as missing."""
    if values.dtype.kind in "mMc":
        raise ValueError(f"The column {values.name!r} must hold real numbers, not {values.dtype}.")
    if not types.is_numeric_dtype(values):
        given, values = values, pd.to_numeric(values.astype(object), errors="coerce")
        text = given[values.isna() & given.notna() & (given != "")]
        if len(text):
            raise ValueError(
                f"The column {values.name!r} must hold numbers, but has {text.iloc[0]!r}. "
                "pybiooptim.read_table reads markers of missing values and decimal commas."
            )
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _parse_times(values: pd.Series) -> tuple[str, pd.Series]:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if values.dtype.kind == "O":
        values = values.astype(object).infer_objects()
    if types.is_numeric_dtype(values):
        return "number", values
    if values.dtype.kind == "m":
        return "duration", values
    if values.dtype.kind != "M":
        values = _parse_dates(values)
    return ("date", values) if values.dt.tz is None else ("zoned", values.dt.tz_convert("UTC"))


def _parse_dates(values: pd.Series) -> pd.Series:
    """Only year-first dates are read here: any other order would be a guess."""
    text = values.astype("string").str.strip().replace("", None)
    zoned = text.dropna().str.contains(_ZONED)
    if zoned.any() and not zoned.all():
        raise ValueError(f"The time column {values.name!r} mixes dates with and without a zone.")
    dates = pd.to_datetime(text, format="ISO8601", utc=bool(zoned.any()), errors="coerce")
    unread = text[dates.isna() & text.notna()]
    if len(unread):
        raise ValueError(
            f"The time column {values.name!r} must hold numbers or dates such as 2024-03-31 08:00, "
            f"but has {unread.iloc[0]!r}. pybiooptim.read_table reads other date formats."
        )
    return dates


def _delay_as_number(delay: Any) -> float | None:
    if delay is None:
        return 0.0
    if isinstance(delay, bool | timedelta | np.timedelta64) or not isinstance(delay, Real | str):
        return None
    try:
        return float(delay)
    except ValueError:
        return None


def _label(value: Any) -> str:
    """One spelling of a batch's name, since a file with a gap reads batch 7 as 7.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value).strip()
