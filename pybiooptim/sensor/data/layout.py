"""From a user's table to numbers: which column is what, and what kind of time it holds."""

import re
from collections.abc import Sequence
from contextlib import suppress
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
from pybiooptim.sensor.data import labels
from pybiooptim.sensor.data.clock import DAY
from pybiooptim.sensor.data.sampler import Sampler
from pybiooptim.tables import detection_limits
from pybiooptim.tables.options import parse_span

_SECOND = pd.Timedelta(seconds=1)
_SIGNS = {"below": r"^\s*[<≤]=?\s*", "above": r"^\s*[>≥]=?\s*"}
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
    labels: dict[Any, list[str]] = field(default_factory=dict)  # of the inputs that hold text
    sampler: Sampler | None = None

    @property
    def timed(self) -> bool:
        return self.time is not None

    @property
    def measured(self) -> list[Any]:
        """The inputs that an instrument supplies."""
        return [name for name in self.inputs if name not in (self.time, self.batch)]

    @property
    def signals(self) -> list[Any]:
        """The input behind each column of numbers: a text input has one for each label."""
        return [name for name in self.inputs for _ in self.labels.get(name, [name])]

    @property
    def is_measured(self) -> Booleans:
        return np.array([name not in (self.time, self.batch) for name in self.signals])

    @property
    def is_probe(self) -> Booleans:
        """The measured columns that can stick or leave their range, as a label cannot."""
        return self.is_measured & [name not in self.labels for name in self.signals]

    @property
    def names(self) -> list[str]:
        """Of the columns of numbers, such as `flow` and `line=A`."""
        suffixes = {name: [f"={label}" for label in own] for name, own in self.labels.items()}
        return [f"{name}{suffix}" for name in self.inputs for suffix in suffixes.get(name, [""])]

    def columns_of(self, name: Any) -> Integers:
        return np.flatnonzero([own == name for own in self.signals])

    def by_input(self, values: Any) -> dict[Any, Any]:
        """Each input's first column of `values`, for what holds for all of its labels alike."""
        found: dict[Any, Any] = {}
        for name, own in zip(self.signals, values.T, strict=True):
            found.setdefault(name, own)
        return found

    def as_table(self, x: Floats) -> pd.DataFrame:
        """The inverse of `read_inputs`."""
        table = pd.DataFrame(self.by_input(x))
        for name, own in self.labels.items():
            table[name] = np.array(own, dtype=object)[x[:, self.columns_of(name)].argmax(axis=1)]
        return table

    def without_readings(self, lacking: Booleans) -> Booleans:
        """Rows in which every measured input is `lacking`."""
        columns = (self.is_measured | (not self.measured)).nonzero()[0]
        return np.where(lacking[:, columns], 0.0, 1.0).sum(axis=1) < 1

    def read_inputs(self, table: pd.DataFrame, optional: Sequence[Any] = ()) -> Floats:
        """(rows, signals). The table may lack the `optional` inputs."""
        absent = set(optional) - set(table.columns)
        if absent:
            present = {plain_name(name) for name in (*table.columns, *table.index.names)}
            absent = {name for name in absent if plain_name(name) not in present}
        x, start = np.full((len(table), len(self.signals)), np.nan), 0
        for name in self.inputs:
            width = len(self.labels.get(name, [name]))
            if name not in absent:
                x[:, start : start + width] = self._read_input(table, name)
            start += width
        return x

    def _read_input(self, table: pd.DataFrame, name: Any) -> Floats:
        if name in self.labels:
            return labels.encode(column(table, name), self.labels[name])
        return (self.read_times(table) if name == self.time else _numbers(column(table, name)))[
            :, None
        ]

    def read_target(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """The lab values and their margins. A result below a limit lies between 0 and the limit."""
        values = column(table, self.target)
        limits = [detection_limits(table, self.target, side) for side in _SIGNS]
        if values.dtype.kind in "OU":
            text = values.astype("string")
            values = values.astype(object).replace("|".join(_SIGNS.values()), "", regex=True)
            marks = (text.str.contains(sign, na=False).to_numpy(bool) for sign in _SIGNS.values())
            limits = list(np.where(list(marks), _numbers(values), limits))
        y, (limit, top) = _numbers(values), limits
        # A value that does not fit its limit has been corrected since the file was read.
        margin = np.where((limit > 0) & (limit < np.inf) & (y <= limit), limit / 2, 0.0)
        return np.where(margin > 0, margin, y), np.where(y == top, np.inf, margin)

    def read_sample_times(self, table: pd.DataFrame) -> Floats:
        """When each row's sample would be complete."""
        times, sampler = self.read_times(table), self.sampler
        if sampler is None or np.isnan(times).all():
            return times
        if sampler.starts is not None and self.origin:
            # By the wall clock, on which the sampler starts at the same hour all year.
            stamps = parse_times(column(table, self.time))[1]
            local = stamps.dt.tz_localize(None).dt.normalize() + sampler.starts * _SECOND
            begun = local.dt.tz_localize(
                stamps.dt.tz, ambiguous=np.zeros(len(local), bool), nonexistent="shift_forward"
            )
            return self.read_times(begun.to_frame(self.time)) + sampler.covers
        return times + (sampler.starts or 0.0) + sampler.covers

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
        return labels.factorize(column(table, self.batch))

    def read_delay(self, delay: Any) -> float:
        """`lab_delay` in the time column's units."""
        if delay is None and self.timed:
            example = option("lab_delay", 2 if self.time_kind == "number" else "8h")
            raise ValueError(
                f"With a time column, say how long after its sample a lab value is known, as in "
                f"{example}, or give {option('lab_delay', 0)} if it is known at once. Otherwise "
                "the score would count on results that the plant does not have yet."
            )
        return 0.0 if delay is None else self.read_span("lab_delay", delay)

    def read_span(self, name: str, given: Any) -> float:
        """The length of time that the setting `name` gives, in the time column's units."""
        number = _as_number(given)
        if not self.timed and number != 0:
            refuse(name, given, "0 when there is no time column")
        if self.time_kind == "number" or number == 0:
            if number is None:
                refuse(name, given, f"a number, because {self.time!r} holds numbers")
            check_number(name, number, 0)
            return number
        try:
            return parse_span(name, given, are_dates=True) / 1e6
        except ValueError:
            why = f"because {self.time!r} holds dates or durations"
            refuse(name, given, f"a duration such as '8h' or '1D', {why}")

    def with_sampler(self, covers: Any, starts: Any, weight: Any) -> Layout:
        """From `lab_covers`, `lab_starts` and `lab_weight`."""
        if covers is None:
            if starts is not None or weight is not None:
                given = option("lab_weight" if starts is None else "lab_starts")
                raise ValueError(
                    f"{given} needs {option('lab_covers')}, which is 0 for grab samples."
                )
            return self
        sampler = Sampler(self.read_span("lab_covers", covers))
        if starts is not None:
            sampler = replace(sampler, starts=self._read_start(starts))
        if weight is not None:
            flow = find_column(self.inputs, weight)
            if flow in self.labels or flow not in self.measured:
                refuse("lab_weight", weight, "an input that measures a flow")
            sampler = replace(sampler, weight=self.signals.index(flow))
        return replace(self, sampler=sampler) if self.timed else self

    def _read_start(self, starts: Any) -> float:
        if not self.origin:
            return self.read_span("lab_starts", starts)
        text = str(starts).strip()
        with suppress(ValueError):
            # 8 and 08:00 both mean eight o'clock.
            text = f"{text}h" if _as_number(text) else text + ":00" * (text.count(":") == 1)
            if (seconds := self.read_span("lab_starts", text)) < DAY:
                return seconds
        refuse("lab_starts", starts, "a time of day, such as '08:00'")

    def spans(self, lengths: Floats) -> Any:
        """Lengths of time in the user's terms: numbers, or durations."""
        if self.time_kind == "number":
            return lengths
        with np.errstate(invalid="ignore"):
            return np.rint(lengths * 1e6).astype("m8[us]")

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
        spans = self.spans(times) if self.time_kind == "number" else pd.Index(self.spans(times))
        return pd.Timestamp(self.origin) + spans if self.origin else spans


def find_layout(table: pd.DataFrame, target: Any, inputs: Any, time: Any, batch: Any) -> Layout:
    if not isinstance(inputs, list | tuple) or not inputs:
        refuse("inputs", inputs, "a list of the columns that are known without the lab")
    names = [None if name is None else column(table, name).name for name in (time, batch, *inputs)]
    layout = Layout(column(table, target).name, names[2:], names[0], names[1])
    if layout.target in names:
        raise ValueError(f"The target {layout.target!r} cannot also be an input, time or batch.")
    if len(set(layout.inputs)) < len(layout.inputs) or None in layout.inputs:
        refuse("inputs", inputs, "a list that names each column once")
    found = {
        name: labels.find_labels(column(table, name))
        for name in layout.inputs
        if name != layout.time
    }
    layout = replace(
        layout,
        other_columns=lookalikes(table, layout),
        labels={name: own for name, own in found.items() if own},
    )
    if not layout.timed:
        return layout
    kind, times = _parse_times(column(table, time))
    dated = kind in ("date", "zoned") and times.notna().any()
    return replace(layout, time_kind=kind, origin=times.min().isoformat() if dated else "")


def column(table: pd.DataFrame, name: Any) -> pd.Series:
    """A column, or a named level of the index, under the table's own spelling."""
    if isinstance(name, str) and name in table.columns and table.columns.is_unique:
        return table[name]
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


def _as_number(span: Any) -> float | None:
    if isinstance(span, bool | timedelta | np.timedelta64) or not isinstance(span, Real | str):
        return None
    try:
        return float(span)
    except ValueError:
        return None
