"""From a user's table to numbers: which column is what, and what kind of time it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from difflib import SequenceMatcher
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._options import option
from pybiooptim._parameters import check_number, refuse
from pybiooptim._series import describe_seconds, parse_numbers, parse_times
from pybiooptim._types import Booleans, Floats, Integers

_SECOND = pd.Timedelta(seconds=1)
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
    # Columns of the fitted table that are named like the target, but are known to be others.
    other_columns: list[str] = field(default_factory=list)

    @property
    def timed(self) -> bool:
        return self.time is not None

    @property
    def measured(self) -> list[Any]:
        """The inputs that an instrument supplies."""
        return [name for name in self.inputs if name not in (self.time, self.batch)]

    @property
    def is_measured(self) -> Booleans:
        return np.array([name not in (self.time, self.batch) for name in self.inputs])

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.inputs]

    def without_readings(self, lacking: Booleans) -> Booleans:
        """Rows in which every measured input is `lacking`."""
        columns = np.flatnonzero(self.is_measured | (not self.measured))
        return np.where(lacking[:, columns], 0.0, 1.0).sum(axis=1) < 1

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
        if self.batch is None:
            return np.zeros(len(table), dtype=np.int64), [""]
        if not has_column(table, self.batch):
            return np.full(len(table), -1), []
        codes, values = pd.factorize(column(table, self.batch))
        alike, labels = pd.factorize(np.array([_label(value) for value in values], dtype=object))
        return np.append(alike, -1)[codes].astype(np.int64), list(labels)

    def read_delay(self, delay: Any) -> float:
        """`lab_delay` in the time column's units."""
        if delay is None and self.timed:
            example = option("lab_delay", 2 if self.time_kind == "number" else "8h")
            raise ValueError(
                f"With a time column, say how long after its sample a lab value is known, as in "
                f"{example}, or give {option('lab_delay', 0)} if it is known at once. Otherwise "
                "the score would count on results that the plant does not have yet."
            )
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
        is_number = self.time_kind == "number" or length == 0
        return f"{length:.4g}" if is_number else describe_seconds(length)

    def describe_time(self, time: float) -> str:
        if not self.origin:
            return self.describe_span(time) if self.time_kind == "duration" else f"{time:.12g}"
        zone = " UTC" if self.time_kind == "zoned" else ""
        return f"{self.instants(np.array([time]))[0]:%Y-%m-%d %H:%M}{zone}"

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
    layout = replace(layout, other_columns=lookalikes(table, layout))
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


def lookalikes(table: pd.DataFrame, layout: Layout) -> list[str]:
    """Columns that the sensor does not use, and that are named nearly as its target is."""
    target = plain_name(layout.target)
    used = {plain_name(name) for name in (layout.target, layout.time, layout.batch, *layout.inputs)}

    def is_alike(name: Any) -> bool:
        own, words = plain_name(name), re.findall(r"[^\W_]+", str(name).casefold())
        contains = target in words or (
            min(len(own), len(target)) > 2 and (target in own or own in target)
        )
        return contains or SequenceMatcher(None, target, own).ratio() >= 0.75

    return [str(name) for name in table if plain_name(name) not in used and is_alike(name)]


def _numbers(values: pd.Series) -> Floats:
    """Infinity is no reading, so it counts as missing."""
    numbers = parse_numbers(values)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _parse_times(values: pd.Series) -> tuple[str, pd.Series]:
    kind, times = parse_times(values)
    return kind, times.dt.tz_convert("UTC") if kind == "zoned" else times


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
