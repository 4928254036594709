"""The batches and times of two tables on one scale, so that their rows can be paired."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._series import describe_seconds, parse_times
from pybiooptim._splits import batch_spans, in_sequence
from pybiooptim.tables.notes import Note, counted, listed, refusal
from pybiooptim.tables.options import ZONE


@dataclass
class Keys:
    """One table's side of a join."""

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


def keys_of(
    readings: pd.DataFrame,
    lab: pd.DataFrame,
    time: Any,
    lab_time: Any,
    batch: Any,
    notes: list[Note],
) -> tuple[Keys, Keys]:
    times, lab_times = _on_one_clock(readings[time], lab[lab_time])
    batch = batch or readings.attrs.get("reading", {}).get("batch")
    batch = None if batch is None else find_column(readings, batch)
    labels = _labels(readings, batch)
    by_path = all(t.attrs.get("reading", {}).get("batch") for t in (readings, lab))
    lab_batch = _lab_batch(lab, batch, by_path)
    lab_labels = _labels(lab, lab_batch)
    if lab_batch is not None:
        lab_labels = _matched(labels, lab_labels, by_path, notes)
    codes = pd.factorize(pd.concat([labels, lab_labels]).astype(object), use_na_sentinel=False)[0]
    left = Keys(time, batch, times, labels, _rows(times, codes[: len(times)]))
    right = Keys(lab_time, lab_batch, lab_times, lab_labels, _rows(lab_times, codes[len(times) :]))
    if lost := len(lab) - len(right.rows):
        rows = listed((np.flatnonzero(lab_times.isna()) + 1).tolist())
        text = f"Left out {counted(lost, 'row')} with no time in {lab_time!r} (its row {rows})."
        notes.append(Note("no time", text))
    return left, right


def _on_one_clock(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    kind, times = parse_times(first.reset_index(drop=True))
    lab_kind, lab_times = parse_times(second.reset_index(drop=True))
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
    return pd.Series(np.zeros(len(table))) if batch is None else table[batch].reset_index(drop=True)


def _lab_batch(lab: pd.DataFrame, batch: Any, by_path: bool) -> Any:
    if batch is not None and plain_name(batch) in map(plain_name, lab):
        return find_column(lab, batch)
    label = lab.attrs["reading"]["batch"] if by_path and batch is not None else None
    return label if label in lab else None


def _matched(
    labels: pd.Series, lab_labels: pd.Series, by_path: bool, notes: list[Note]
) -> pd.Series:
    """The lab's labels, spelled as the readings spell them."""
    ours, theirs = list(labels.dropna().unique()), list(lab_labels.dropna().unique())
    spellings = {_plain(label): label for label in ours}
    pairs = {t: t if t in ours else spellings.get(_plain(t)) for t in theirs}
    if by_path and all(label is None for label in pairs.values()):
        # run1_online.csv goes with run1_lab.csv.
        cores = dict(zip(_cores(ours), ours, strict=True))
        pairs = {t: cores.get(core) for t, core in zip(theirs, _cores(theirs), strict=True)}
        if all(label is None for label in pairs.values()):
            raise ValueError(
                f"The readings' batches ({listed(ours)}) and the lab's ({listed(theirs)}) have no "
                "name in common. Name the files alike, or put each batch's files in one folder."
            )
        shown = (f"{t} with {label}" for t, label in pairs.items() if label is not None)
        notes.append(Note("paired", f"Paired the batches by their names: {listed(shown)}."))
    if unknown := [str(t) for t, label in pairs.items() if label is None]:
        notes.append(Note("unpaired", f"There are no readings for the batch {listed(unknown)}."))
    return lab_labels.map({t: t if label is None else label for t, label in pairs.items()})


def _plain(label: Any) -> str:
    return plain_name(label).removesuffix(".0")


def _cores(labels: list[str]) -> list[str]:
    """The labels without the text that they all start and end with, digits aside."""
    start = _shared_start(labels)
    rests = [label[len(start) :][::-1] for label in labels]
    end = _shared_start(rests)
    return [rest[len(end) :][::-1].casefold() for rest in rests]


def _shared_start(texts: list[str]) -> str:
    places = takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False))
    return re.split(r"\d", "".join(each[0] for each in places))[0]


def batch_by_time(readings: Keys, lab: Keys, reach: float, is_instrument: bool) -> None:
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
