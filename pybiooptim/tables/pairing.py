"""The batches and times of two tables on one scale, so that their rows can be paired."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._options import listed
from pybiooptim._series import describe_seconds, parse_times
from pybiooptim._splits import batch_spans, in_sequence
from pybiooptim.tables.notes import Note, counted, refusal
from pybiooptim.tables.options import ZONE

_HOUR = 3600e6  # microseconds


@dataclass
class Side:
    """One table's side of a join."""

    table: pd.DataFrame
    time: Any
    batch: Any
    times: pd.Series  # as the result will show them
    labels: pd.Series
    rows: pd.DataFrame  # "batch" and "time" as numbers, by row number, for the rows with a time

    @property
    def are_dates(self) -> bool:
        return bool(self.times.dtype.kind in "Mm")

    def step(self) -> float:
        """The usual time between rows, or 0 if no batch has two."""
        steps = self.rows.sort_values("time").groupby("batch")["time"].diff()
        return float(steps[steps > 0].median()) if (steps > 0).any() else 0.0

    def last_before(self, moments: pd.DataFrame, reach: float) -> pd.Series:
        """For each moment, the number of the last row of its batch within `reach`, or -1."""
        wanted = moments[["batch", "time"]].sort_values("time", kind="stable")
        rows = self.rows[["batch", "time"]].sort_values("time", kind="stable")
        rows = rows.assign(row=rows.index, at=rows["time"])
        found = pd.merge_asof(wanted, rows, on="time", by="batch")
        # Numeric times such as 0.1 + 0.2 miss a tolerance by a rounding error.
        is_near = found["time"] - found["at"] <= reach * (1 + 1e-9)
        numbers = found["row"].where(is_near, -1).astype(int)
        return numbers.set_axis(wanted.index).reindex(moments.index)

    def describe(self, reach: float) -> str:
        return describe_seconds(reach / 1e6) if self.are_dates else f"{reach:g}"


def sides_of(
    readings: pd.DataFrame,
    lab: pd.DataFrame,
    time: Any,
    lab_time: Any,
    batch: Any,
    notes: list[Note],
) -> tuple[Side, Side]:
    times, lab_times = _on_one_clock(readings[time], lab[lab_time])
    batch = batch or path_labels(readings)
    batch = None if batch is None else find_column(readings, batch)
    labels = _labels(readings, batch)
    lab_batch = _lab_batch(readings, lab, batch)
    lab_labels = _labels(lab, lab_batch)
    if lab_batch is not None:
        by_path = bool(path_labels(readings) and path_labels(lab))
        pairs = _pairs(labels, lab_labels, by_path, notes)
        if by_path and all(label is None for label in pairs.values()):
            _check_unlabelled(labels, list(pairs), times.dtype.kind == "M")
            lab_batch, pairs = None, dict.fromkeys(pairs, 0)
        if unknown := [str(own) for own, label in pairs.items() if label is None]:
            notes.append(Note("unpaired", f"There are no readings for batch {listed(unknown)}."))
        lab_labels = lab_labels.map({t: t if ours is None else ours for t, ours in pairs.items()})
    codes = pd.factorize(pd.concat([labels, lab_labels]).astype(object), use_na_sentinel=False)[0]
    left = Side(readings, time, batch, times, labels, _rows(times, codes[: len(times)]))
    rows = _rows(lab_times, codes[len(times) :])
    right = Side(lab, lab_time, lab_batch, lab_times, lab_labels, rows)
    if lost := len(lab) - len(right.rows):
        where = listed((np.flatnonzero(lab_times.isna()) + 1).tolist())
        text = f"Left out {counted(lost, 'row')} with no time in {lab_time!r} (its row {where})."
        notes.append(Note("no time", text))
    return left, right


def _on_one_clock(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    kind, times = parse_times(first)
    lab_kind, lab_times = parse_times(second)
    names = f"{times.name!r} and {lab_times.name!r}"
    if lab_times.isna().all():
        return times, times.iloc[:0].reindex(lab_times.index)
    if {kind, lab_kind} == {"date", "zoned"}:
        raise refusal("time zone", f"Of {names}, only one has a time zone, so read it again.", ZONE)
    if kind != lab_kind:
        one, other = sorted(each.replace("zoned", "date") for each in (kind, lab_kind))
        raise ValueError(
            f"Of {names}, one holds {one}s and the other {other}s. Name two of a kind."
        )
    return times, lab_times.dt.tz_convert(times.dt.tz) if kind == "zoned" else lab_times


def _rows(times: pd.Series, codes: np.ndarray) -> pd.DataFrame:
    known = times.dropna()
    numbers = known.dt.as_unit("us").astype(np.int64) if times.dtype.kind in "Mm" else known
    batches = codes[known.index]
    return pd.DataFrame({"time": numbers.astype(float), "batch": batches})


def _labels(table: pd.DataFrame, batch: Any) -> pd.Series:
    return pd.Series(np.zeros(len(table))) if batch is None else table[batch]


def path_labels(table: pd.DataFrame) -> str | None:
    """The column in which `read_table` labelled the rows by their files' paths, if it did."""
    return table.attrs.get("reading", {}).get("batch")


def _lab_batch(readings: pd.DataFrame, lab: pd.DataFrame, batch: Any) -> Any:
    if batch is not None and plain_name(batch) in map(plain_name, lab):
        return find_column(lab, batch)
    return path_labels(lab) if path_labels(readings) and path_labels(lab) in lab else None


def _pairs(
    labels: pd.Series, lab_labels: pd.Series, by_path: bool, notes: list[Note]
) -> dict[Any, Any]:
    """For each of the lab's labels, the readings' one for that batch, or None."""
    ours, theirs = list(labels.dropna().unique()), list(lab_labels.dropna().unique())
    spellings = {_plain(label): label for label in ours}
    pairs = {t: t if t in ours else spellings.get(_plain(t)) for t in theirs}
    if by_path and all(label is None for label in pairs.values()):
        # run1_online.csv goes with run1_lab.csv.
        cores = dict(zip(_cores(ours), ours, strict=True))
        pairs = {t: cores.get(core) for t, core in zip(theirs, _cores(theirs), strict=True)}
        if shown := [f"{t} with {label}" for t, label in pairs.items() if label is not None]:
            notes.append(Note("paired", f"Paired the batches by their names: {listed(shown)}."))
    return pairs


def _check_unlabelled(labels: pd.Series, sheets: list[str], are_dates: bool) -> None:
    """One sheet whose path names no batch is placed by time, unless it is another run's."""
    ours = labels.dropna().unique()
    # R10 is no sheet for R11, and hours since a start would fit any run.
    stems = {re.sub(r"\d+", "0", str(label)) for label in ours}
    numbered = [re.sub(r"\d+", "0", sheet) for sheet in sheets if re.search(r"\d", sheet)]
    if len(sheets) > 1 or (numbered and (numbered[0] in stems or not are_dates)):
        raise ValueError(
            f"The readings' batches ({listed(ours)}) and the lab's ({listed(sheets)}) have no "
            "name in common. Name the files alike, or put each batch's files in one folder."
        )


def _plain(label: Any) -> str:
    return plain_name(label).removesuffix(".0")


def _cores(labels: list[str]) -> list[str]:
    """The labels without the text that they all start and end with, digits aside."""
    for _ in ("start", "end"):
        places = zip(*labels, strict=False)
        shared = list(takewhile(lambda own: len(set(own)) == 1 and not own[0].isdigit(), places))
        labels = [label[len(shared) :][::-1] for label in labels]
    return [label.casefold() for label in labels]


def separate_repeated_hours(
    readings: Side, lab: Side, is_instrument: bool, notes: list[Note]
) -> None:
    """Count on through each hour that the clocks repeat, so that its two passes stay apart."""
    if readings.times.dtype.kind != "M" or readings.times.dt.tz:
        return
    falls = [_falls(side) for side in (readings, lab)]
    # A lab sheet may be typed in any order, so it is no proof that the clocks went back.
    starts = np.unique(pd.concat(falls[: 1 + is_instrument]).query("is_proof")["start"])
    for side, own in zip((readings, lab), falls, strict=True):
        times = side.rows["time"]
        # Where a table shows one pass only, its readings count as early and its values as late.
        passed = np.searchsorted(starts + _HOUR * (side is readings), times, side="right")
        for row, batch, start, direction, _ in own[own["start"].isin(starts)].itertuples():
            is_inside = (side.rows["batch"] == batch) & times.between(start, start + _HOUR)
            is_second = (times.index[is_inside] - row) * direction >= 0
            passed[is_inside] = np.searchsorted(starts, start) + is_second
        side.rows["time"] = times + _HOUR * passed
    if len(starts):
        text = f"Kept apart the two passes of the hour from {pd.Timestamp(starts[0], unit='us')}."
        notes.append(Note("two passes", f"{text} A value that may be of either is in the second."))


def _falls(side: Side) -> pd.DataFrame:
    """The first row of each second pass: its batch and hour, and how the rows run."""
    is_newest_first = np.sign(side.rows.groupby("batch")["time"].diff()).sum() < 0
    direction = -1 if is_newest_first else 1
    rows = side.rows[::direction]
    steps = rows.groupby("batch")["time"].diff()
    usual, is_in_order = steps[steps > 0].median(), (steps < 0).sum() <= 1 + len(rows) / 10
    # An hourly log does not fall back, but has one time twice.
    is_fall = steps.between(-_HOUR, 0 if usual == _HOUR else -1) & is_in_order
    falls = rows[["batch"]].assign(
        start=rows["time"] // _HOUR * _HOUR,
        direction=direction,
        is_proof=steps + _HOUR <= max(_HOUR / 2, 2 * usual),  # not just two rows swapped
    )
    falls = falls[is_fall & (falls["start"] / _HOUR % 24 < 4)]
    return falls.drop_duplicates(["batch", "start"], keep=False)


def batch_by_time(readings: Side, lab: Side, reach: float, is_instrument: bool) -> None:
    """Give each row of a table with no labels the batch that was running, if there was one."""
    spans = batch_spans(readings.rows["batch"], readings.rows["time"])
    if not in_sequence(spans):
        raise ValueError(
            f"The batches overlap in {readings.time!r}, so the lab sheet needs a column "
            f"{readings.batch!r} too, or one file for each batch."
        )
    times = lab.rows["time"].to_numpy()
    if is_instrument:  # its last row before a batch serves that batch's first reading
        running = np.searchsorted(spans["end"], times)
    else:
        running = np.searchsorted(spans["start"], times, side="right") - 1
        running[times > np.append(spans["end"], np.inf)[running] + reach] = -1
    lab.rows["batch"] = np.append(spans.index, -1)[running].astype(int)
    firsts = readings.rows.drop_duplicates("batch")
    labels = readings.labels[firsts.index].set_axis(firsts["batch"])
    if labels.dtype.kind in "iu" and (lab.rows["batch"] < 0).any():
        labels = labels.astype("Int64")  # as floats, batch 7 would become 7.0
    lab.labels = (
        labels.reindex(lab.rows["batch"]).set_axis(lab.rows.index).reindex(lab.labels.index)
    )
