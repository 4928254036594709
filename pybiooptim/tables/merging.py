"""`merge_lab`: a table with its own times joined to the readings, no value moving back in time."""

import contextlib
import copy
import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._parameters import check_choice, refuse
from pybiooptim.tables.long import find_long
from pybiooptim.tables.options import counted, listed, option
from pybiooptim.tables.pairing import Keys, batch_by_time, keys_of

_DAY = 86400e6  # microseconds
Tolerance = str | float | datetime.timedelta | np.timedelta64 | None


class _Pair(NamedTuple):
    """The readings and the lab's values, the keys of each, and the tolerance."""

    readings: pd.DataFrame
    values: pd.DataFrame
    left: Keys
    right: Keys
    reach: float


def merge_lab(
    readings: pd.DataFrame,
    lab: pd.DataFrame,
    *,
    time: str,
    lab_time: str | None = None,
    batch: str | None = None,
    tolerance: Tolerance = None,
    instrument: bool | None = None,
) -> pd.DataFrame:
    """Join a lab sheet, or a second instrument, to the readings.

    Every reading keeps its row. A sample taken at a reading's time goes on that row. Any other
    gets a row of its own, at its own time, with a copy of the last reading before it, or with
    empty readings if there is none within the tolerance. Of samples with one time, the last
    value in each column stands.
    `attrs["notes"]` of the result counts each case. Rows come in order of batch and time.

    Parameters
    ----------
    time, lab_time : the time column of each table; `lab_time` defaults to the same name
    batch : a column of batch labels; by default the one that `read_table` added
    tolerance : how old a reading may be: a duration such as "10min", or a number for numeric
        times. The default is twice the readings' usual step.
    instrument : whether `lab` is a second instrument. Then no row is added, and each reading gets
        the instrument's last row within the tolerance (twice the instrument's step by default).
        By default, a table that is logged at least twice as often as the readings is one.
    """
    check_choice("instrument", instrument, (None, True, False))
    for name, table in (("readings", readings), ("lab", lab)):
        if not isinstance(table, pd.DataFrame):
            refuse(name, type(table), "a DataFrame, such as read_table gives")
    reading = copy.deepcopy(readings.attrs.get("reading", {}))
    lab_reading = copy.deepcopy(lab.attrs.get("reading", {}))
    time = find_column(readings, time)
    lab_time = find_column(lab, lab_time or lab_reading.get("time") or time)
    notes: list[str] = []
    left, right = keys_of(readings, lab, time, lab_time, batch, notes)
    if instrument is None:
        instrument = (
            lab_reading["role"] == "instrument"
            if "role" in lab_reading
            else _is_denser(right, left)
        )
    role = "instrument" if instrument else "lab"
    step = (right if instrument else left).step()
    reach = _reach(tolerance, left, lab_reading.get("tolerance", 2 * step))
    if left.batch is not None and right.batch is None:
        batch_by_time(left, right, reach, instrument)
    values = _lab_values(readings, lab, right, role, notes)
    if long := find_long(values, right.rows):
        raise ValueError(
            f"The {role}'s rows hold different things, named in {long[0]!r}. "
            f"Read it with {option('long', list(long))}."
        )
    join = _join_instrument if instrument else _join_samples
    table = join(_Pair(readings, values, left, right, reach), notes)
    reading[role] = lab_reading | {"role": role, "time": str(lab_time), "tolerance": reach}
    lab_notes = [f"{role.title()}: {note}" for note in lab.attrs.get("notes", [])]
    table.attrs = {
        "reading": reading,
        "notes": [*readings.attrs.get("notes", []), *lab_notes, *notes],
    }
    sampled = [] if instrument else [str(name) for name in values]
    reading["lab_columns"] = [*lab_columns(readings), *sampled]
    return table


def lab_columns(table: pd.DataFrame) -> list[str]:
    """The columns of `table` that `merge_lab` took from a lab sheet, not from an instrument."""
    present = set(map(str, table.columns))
    merged = (table.attrs.get("reading") or {}).get("lab_columns", [])
    return [name for name in merged if name in present]


def _is_denser(lab: Keys, readings: Keys) -> bool:
    return (
        len(lab.rows) >= 20
        and 0 < 2 * lab.step() <= readings.step()
        and (len(lab.rows) > len(readings.rows))
    )


def _reach(tolerance: Tolerance, keys: Keys, default: float) -> float:
    """The tolerance in the keys' units: microseconds for dates."""
    if tolerance is None:
        return default
    reach = np.nan
    with contextlib.suppress(ValueError):
        reach = float(str(tolerance))
    if keys.are_dates and np.isnan(reach):
        with contextlib.suppress(ValueError, TypeError):
            reach = pd.Timedelta(tolerance) / pd.Timedelta(microseconds=1)
    elif keys.are_dates and reach != 0:  # pandas would take a bare number as nanoseconds
        reach = np.nan
    if not 0 <= reach < np.inf:
        allowed = "a duration such as '10min'" if keys.are_dates else "a number in the time's units"
        refuse("tolerance", tolerance, f"{allowed}, and not negative")
    return float(reach)


def _lab_values(
    readings: pd.DataFrame, lab: pd.DataFrame, keys: Keys, role: str, notes: list[str]
) -> pd.DataFrame:
    """The lab's columns, under names that the readings do not use."""
    taken = set(map(plain_name, readings))
    repeats = [name for name in (keys.time, keys.batch) if plain_name(name) in taken]
    values = lab.drop(columns=[name for name in repeats if name is not None]).reset_index(drop=True)
    values.attrs = {}
    names = {}
    for name in values:
        new = name
        while plain_name(new) in taken or (new != name and new in values):
            new = f"{new}_{role}"
        if new != name:
            names[name] = new
    if names:
        notes.append(
            f"Both tables have {listed(names)}, so the {role}'s became {listed(names.values())}."
        )
    return values.rename(columns=names)


def _join_instrument(pair: _Pair, notes: list[str]) -> pd.DataFrame:
    readings, values, left, right, reach = pair
    found = right.last_before(left.rows, reach).reindex(range(len(readings)), fill_value=-1)
    used = found[found >= 0]
    notes.append(
        f"Joined a second instrument: {len(used)} of {counted(len(found), 'reading')} got its last "
        f"row within {left.describe(reach)}, and {len(values) - used.nunique()} of its rows went "
        f"unused. If it is a lab sheet, give {option('instrument', False)}."
    )
    return _side_by_side(readings, np.arange(len(readings)), values, found.to_numpy())


def _join_samples(pair: _Pair, notes: list[str]) -> pd.DataFrame:
    readings, values, left, right, reach = pair
    values, samples = _without_replicates(values, right.rows, notes)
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
    left: Keys, right: Keys, exact: pd.Series, before: pd.Series, reach: float
) -> list[str]:
    on_time, joined = int((exact >= 0).sum()), int((before >= 0).sum())
    notes = [
        f"Joined {counted(joined, 'lab sample')} to the readings: {on_time} at a reading's time, "
        f"and {joined - on_time} on a new row with a reading from within {left.describe(reach)}."
    ]
    if len(alone := before.index[before < 0]):
        wider = option("tolerance", "2h" if left.are_dates else 2)
        notes.append(
            f"Kept {counted(len(alone), 'lab sample')} with empty readings, as none came within "
            f"{left.describe(reach)} before (first {right.times.iloc[alone[0]]}). A wider "
            f"tolerance reaches further, as in {wider}."
        )
    if (
        left.times.dtype.kind == "M"
        and 0 < left.step() < _DAY
        and not (right.rows["time"] % _DAY).any()
    ):
        notes.append(
            "The lab's dates have no time of day, so they count as midnight. The lab delay must "
            "then run from midnight, not from the sampling."
        )
    return notes


def _without_replicates(
    values: pd.DataFrame, samples: pd.DataFrame, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make one row of the samples that share a batch and a time, as rows are keyed by those."""
    is_repeat = samples.duplicated(["batch", "time"])
    if not is_repeat.any():
        return values, samples
    groups = values.loc[samples.index].groupby([samples["batch"], samples["time"]])
    notes.append(
        f"Merged {counted(int(is_repeat.sum()), 'lab row')} with an earlier one of the same time: "
        "the last value in each column stands."
    )
    return groups.transform("last"), samples[~is_repeat]


def _side_by_side(
    readings: pd.DataFrame, rows: np.ndarray, values: pd.DataFrame, lab_rows: np.ndarray
) -> pd.DataFrame:
    """The given rows of each table; -1 gives an empty one."""
    halves = (readings.reset_index(drop=True).reindex(rows), values.reindex(lab_rows))
    return pd.concat([half.reset_index(drop=True) for half in halves], axis=1)
