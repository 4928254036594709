"""`merge_lab`: a table with its own times joined to the readings, no value moving back in time."""

import copy
import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, long_names, plain_name
from pybiooptim._options import listed
from pybiooptim._parameters import check_choice
from pybiooptim._series import as_frame
from pybiooptim.tables.clocks import are_days
from pybiooptim.tables.long import find_long
from pybiooptim.tables.notes import Advice, Note, counted, refusal
from pybiooptim.tables.options import parse_span
from pybiooptim.tables.pairing import (
    Side,
    batch_by_time,
    path_labels,
    separate_repeated_hours,
    sides_of,
)
from pybiooptim.tables.qualifiers import limit_columns

_DAY = 86400e6  # microseconds
Tolerance = str | float | datetime.timedelta | np.timedelta64 | None


def merge_lab(
    readings: Any,
    lab: Any,
    *,
    time: str,
    lab_time: str | None = None,
    batch: str | None = None,
    tolerance: Tolerance = None,
    instrument: bool | None = None,
) -> pd.DataFrame:
    """Join a lab sheet, or a second instrument's log, to the readings by time.

    Every reading keeps its row, and no value moves back in time. A sample that was taken at a
    reading's time goes on that row. Any other gets a row of its own, with a copy of the last
    reading before it, or with empty readings if there is none within the tolerance. Of samples
    with the same time, the last value in each column stands.

    Parameters
    ----------
    readings : DataFrame
        The online readings. A Polars frame or an Arrow table will do as well.
    lab : DataFrame
        The lab sheet, with a row for each sample, or the second instrument's log.
    time : str
        The time column of `readings`. It may hold dates, durations or numbers.
    lab_time : str, default None
        The column of `lab` that says when each sample was taken. None means the one that
        `read_table` recorded for it, or else the one named `time`.
    batch : str, default None
        The column of batch labels. None means the one that `read_table` added, if any.
    tolerance : str, timedelta or float, default None
        How old a reading may be and still go with a sample, such as ``"10min"``, or a number if
        the times are numbers. None means twice the median step of the readings, or of the
        second instrument.
    instrument : bool, default None
        Whether `lab` is a second instrument. Then no row is added, and each reading gets the
        instrument's last row within the tolerance. With None it counts as one if it has at least
        20 rows, more than the readings, and is logged at least twice as often.

    Returns
    -------
    DataFrame
        The columns of both tables. With a lab sheet, the rows are in order of batch and time.
        Its ``attrs["notes"]`` says how many samples were joined in each way.

    Examples
    --------
    >>> import pandas as pd
    >>> import pybiooptim as pbo
    >>> readings = pd.DataFrame({"hour": [0.0, 1.0, 2.0], "ph": [7.0, 7.1, 7.3]})
    >>> lab = pd.DataFrame({"hour": [1.5], "cod": [42.0]})
    >>> pbo.merge_lab(readings, lab, time="hour")
       hour   ph   cod
    0   0.0  7.0   NaN
    1   1.0  7.1   NaN
    2   1.5  7.1  42.0
    3   2.0  7.3   NaN
    """
    check_choice("instrument", instrument, (None, True, False))
    readings, lab = (as_frame(table).reset_index(drop=True) for table in (readings, lab))
    reading = copy.deepcopy(readings.attrs.get("reading", {}))
    lab_reading = copy.deepcopy(lab.attrs.get("reading", {}))
    time = find_column(readings, time)
    lab_time = find_column(lab, lab_time or lab_reading.get("time") or time)
    notes: list[Note] = []
    left, right = sides_of(readings, lab, time, lab_time, batch, notes)
    if instrument is None and "role" in lab_reading:
        instrument = lab_reading["role"] == "instrument"
    elif instrument is None and (instrument := _is_denser(right, left)):
        advice = Advice("instrument", False, "if it is a lab sheet")
        notes.append(Note("instrument", "Took the denser table as a second instrument.", advice))
    role = "instrument" if instrument else "lab"
    step = (right if instrument else left).step()
    reach = lab_reading.get("tolerance", 2 * step)
    reach = reach if tolerance is None else parse_span("tolerance", tolerance, left.are_dates)
    _refuse_long(right, role)
    if long_names(readings.columns):
        _refuse_long(left, "readings")
    separate_repeated_hours(left, right, bool(instrument), notes)
    if left.batch is not None and right.batch is None:
        batch_by_time(left, right, reach, bool(instrument))
    right.table = _lab_values(readings, right, role, notes)
    join = _join_instrument if instrument else _join_samples
    table = join(left, right, reach, notes)
    reading[role] = lab_reading | {"role": role, "time": str(lab_time), "tolerance": reach}
    lab_notes = [n if isinstance(n, Note) else Note("", n) for n in lab.attrs.get("notes", [])]
    lab_notes = [note.changed(f"{role.title()}: {note.text}", [role]) for note in lab_notes]
    table.attrs = {
        "reading": reading,
        "notes": [*readings.attrs.get("notes", []), *lab_notes, *notes],
    }
    sampled = [] if instrument else [str(name) for name in right.table]
    reading["lab_columns"] = [*lab_columns(readings), *sampled]
    return table


def lab_columns(table: Any) -> list[str]:
    """List the columns that `merge_lab` took from a lab sheet.

    Their values arrive late, so a sensor cannot use them as inputs.

    Parameters
    ----------
    table : DataFrame
        A result of `merge_lab`, or some of its rows or columns.

    Returns
    -------
    list of str
        The columns' names. Those of a second instrument are not among them.

    Examples
    --------
    >>> import pandas as pd
    >>> import pybiooptim as pbo
    >>> readings = pd.DataFrame({"hour": [0, 1], "ph": [7.0, 7.1]})
    >>> lab = pd.DataFrame({"hour": [1], "cod": [42.0]})
    >>> pbo.tables.lab_columns(pbo.merge_lab(readings, lab, time="hour"))
    ['cod']
    """
    table = as_frame(table)
    present = set(map(str, table.columns))
    merged = (table.attrs.get("reading") or {}).get("lab_columns", [])
    return [name for name in merged if name in present]


def _refuse_long(side: Side, role: str) -> None:
    if advice := find_long(side.table.drop(columns=side.time), side.rows):
        text = f"The rows of the {role} hold different things, named in {advice.value[0]!r}."
        raise refusal("long", text, advice._replace(purpose="when reading it"), places=[role])


def _is_denser(lab: Side, readings: Side) -> bool:
    return len(lab.rows) > max(19, len(readings.rows)) and 0 < 2 * lab.step() <= readings.step()


def _lab_values(readings: pd.DataFrame, lab: Side, role: str, notes: list[Note]) -> pd.DataFrame:
    """The lab's columns, under names that the readings do not use."""
    taken = set(map(plain_name, readings))
    repeats = [name for name in (lab.time, lab.batch) if plain_name(name) in taken]
    values = lab.table.drop(columns=[*repeats, path_labels(lab.table)], errors="ignore")
    values.attrs = {}
    names = {}
    for name in values:
        new = name
        while plain_name(new) in taken or (new != name and new in values):
            new = f"{new}_{role}"
        if new != name:
            names[name] = new
    if names:
        text = f"Both tables have {listed(names)}, so the {role}'s became {listed(names.values())}."
        notes.append(Note("renamed", text))
    for old, new in list(names.items()):
        names.update(zip(limit_columns(old), limit_columns(new), strict=True))
    return values.rename(columns=names)


def _join_instrument(left: Side, right: Side, reach: float, notes: list[Note]) -> pd.DataFrame:
    readings, values = left.table, right.table
    found = right.last_before(left.rows, reach).reindex(readings.index, fill_value=-1)
    used = found[found >= 0]
    text = (
        f"Joined a second instrument: {len(used)} of {counted(len(found), 'reading')} got its last "
        f"row within {left.describe(reach)}, and {len(values) - used.nunique()} rows went unused."
    )
    notes.append(Note("joined", text))
    if repeats := int(right.rows.duplicated().sum()):
        text = f"{counted(repeats, 'row')} of the instrument repeated a time; the last stands."
        notes.append(Note("repeats", text))
    return _side_by_side(readings, np.arange(len(readings)), values, found.to_numpy())


def _join_samples(left: Side, right: Side, reach: float, notes: list[Note]) -> pd.DataFrame:
    readings = left.table
    values, samples = _without_replicates(right.table, right.rows, notes)
    exact, before = left.last_before(samples, 0), left.last_before(samples, reach)
    between = samples[exact < 0]
    count = len(readings)
    lab_rows = np.full(count, -1)
    lab_rows[exact[exact >= 0]] = exact.index[exact >= 0]
    sources = np.append(np.arange(count), before[between.index])
    table = _side_by_side(readings, sources, values, np.append(lab_rows, between.index))
    for name in set(lab_columns(readings)) & set(readings):
        # A copy of an earlier sheet's value would pass for a second sample.
        table[name] = table[name].where(table.index < count)
    sides = (left.time, left.times, right.times), (left.batch, left.labels, right.labels)
    for name, old, own in sides:
        if name is not None and len(between):
            added = own.iloc[between.index]
            table[name] = pd.concat([old, added], ignore_index=True)
    keys = pd.concat([left.rows, between.set_axis(range(count, len(table)))])
    order = keys.reindex(table.index).sort_values(["batch", "time"], kind="stable").index
    notes += _sample_notes(left, right, exact, before, reach)
    return table.take(order).reset_index(drop=True)


def _sample_notes(
    left: Side, right: Side, exact: pd.Series, before: pd.Series, reach: float
) -> Iterator[Note]:
    on_time, joined = int((exact >= 0).sum()), int((before >= 0).sum())
    yield Note(
        "joined",
        f"Joined {counted(joined, 'lab sample')} to the readings: {on_time} at a reading's time, "
        f"and {joined - on_time} on a new row with a reading from within {left.describe(reach)}.",
    )
    if len(alone := before.index[before < 0]):
        yield Note(
            "no reading",
            f"Kept {counted(len(alone), 'lab sample')} with empty readings, as none came within "
            f"{left.describe(reach)} before (first {right.times.iloc[alone[0]]}).",
            Advice("tolerance", ..., "to reach further"),
        )
    is_daily = right.times.dtype.kind == "M" and are_days(right.times)
    if is_daily and 0 < left.step() < _DAY:
        yield Note(
            "midnight",
            "The lab's dates have no time of day, so they count as midnight.",
        )


def _without_replicates(
    values: pd.DataFrame, samples: pd.DataFrame, notes: list[Note]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make one row of the samples that share a batch and a time, as rows are keyed by those."""
    is_repeat = samples.duplicated(["batch", "time"])
    if not is_repeat.any():
        return values, samples
    keys, values = [samples["batch"], samples["time"]], values.loc[samples.index]
    merged = values.groupby(keys).transform("last")
    for name in values:
        # A result and its limit come from one row: a measured one replaces "<0.5" altogether.
        if len(own := [name, *values.columns.intersection(limit_columns(name))]) > 1:
            rows = values.index.to_series().where(values[own].notna().any(axis=1))
            merged[own] = values[own].reindex(rows.groupby(keys).transform("last")).to_numpy()
    text = f"Merged {counted(is_repeat.sum(), 'lab row')} with an earlier one of the same time"
    notes.append(Note("repeats", f"{text}: the last value in each column stands."))
    return merged, samples[~is_repeat]


def _side_by_side(
    readings: pd.DataFrame, rows: np.ndarray, values: pd.DataFrame, lab_rows: np.ndarray
) -> pd.DataFrame:
    """The given rows of each table; -1 gives an empty one."""
    halves = (readings.reindex(rows), values.reindex(lab_rows))
    return pd.concat([half.reset_index(drop=True) for half in halves], axis=1)
