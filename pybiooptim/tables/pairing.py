"""The batches and times of two tables on one scale, so that their rows can be paired."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim.tables.options import counted, listed, option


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
        return bool(self.times.dtype.kind == "M")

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
        if not self.are_dates:
            return f"{reach:g}"
        units = ((86400e6, "d"), (3600e6, "h"), (60e6, "min"), (0, "s"))
        size, unit = next(pair for pair in units if reach >= pair[0])
        return f"{reach / (size or 1e6):.4g} {unit}"


def keys_of(
    readings: pd.DataFrame,
    lab: pd.DataFrame,
    time: Any,
    lab_time: Any,
    batch: Any,
    notes: list[str],
) -> tuple[Keys, Keys]:
    times, lab_times = _times(readings, time), _times(lab, lab_time)
    lab_times = _on_one_clock(times, lab_times)
    batch = batch or readings.attrs.get("reading", {}).get("batch")
    batch = None if batch is None else find_column(readings, batch)
    labels = _labels(readings, batch)
    lab_batch = _lab_batch(lab, batch)
    lab_labels = _labels(lab, lab_batch)
    if lab_batch is not None:
        by_path = all(t.attrs.get("reading", {}).get("batch") for t in (readings, lab))
        lab_labels = _matched(labels, lab_labels, by_path, notes)
    codes = pd.factorize(pd.concat([labels, lab_labels]).astype(object), use_na_sentinel=False)[0]
    left = Keys(time, batch, times, labels, _rows(times, codes[: len(times)]))
    right = Keys(lab_time, lab_batch, lab_times, lab_labels, _rows(lab_times, codes[len(times) :]))
    if batch is not None and lab_batch is None:
        _batch_by_time(left, right)
    if lost := len(lab) - len(right.rows):
        notes.append(
            f"Left out {counted(lost, 'row')} with no time in {lab_time!r} "
            f"(row {listed((np.flatnonzero(lab_times.isna()) + 1).tolist())} of the second table)."
        )
    return left, right


def _times(table: pd.DataFrame, name: Any) -> pd.Series:
    times = table[name].reset_index(drop=True)
    if times.dtype.kind in "Miuf":
        return times
    try:
        return pd.to_datetime(times, format="ISO8601")
    except (ValueError, TypeError):
        raise ValueError(
            f"The time column {name!r} holds neither dates nor numbers, but "
            f"{listed(times.dropna().iloc[:3])}. read_table reads dates in other formats."
        ) from None


def _on_one_clock(times: pd.Series, lab_times: pd.Series) -> pd.Series:
    names = f"{times.name!r} and {lab_times.name!r}"
    if lab_times.isna().all():
        return times.iloc[:0].reindex(lab_times.index)
    if (times.dtype.kind == "M") != (lab_times.dtype.kind == "M"):
        raise ValueError(f"Of {names}, one holds dates and the other numbers. Name two of a kind.")
    if times.dtype.kind != "M":
        return lab_times
    if (times.dt.tz is None) != (lab_times.dt.tz is None):
        raise ValueError(
            f"Of {names}, only one has a time zone. Read it with the plant's, "
            f"as in {option('timezone', 'Europe/Berlin')}."
        )
    return lab_times if times.dt.tz is None else lab_times.dt.tz_convert(times.dt.tz)


def _rows(times: pd.Series, codes: np.ndarray) -> pd.DataFrame:
    known = times.dropna()
    numbers = known.dt.as_unit("us").astype(np.int64) if times.dtype.kind == "M" else known
    batches = codes[known.index]
    return pd.DataFrame({"time": numbers.astype(float), "batch": batches})


def _labels(table: pd.DataFrame, batch: Any) -> pd.Series:
    return pd.Series(np.zeros(len(table))) if batch is None else table[batch].reset_index(drop=True)


def _lab_batch(lab: pd.DataFrame, batch: Any) -> Any:
    if batch is None or plain_name(batch) not in map(plain_name, lab):
        return None
    return find_column(lab, batch)


def _matched(
    labels: pd.Series, lab_labels: pd.Series, by_path: bool, notes: list[str]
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
        notes.append(f"Paired the batches by their names: {listed(shown)}.")
    if unknown := [str(t) for t, label in pairs.items() if label is None]:
        notes.append(f"There are no readings for the lab's batch {listed(unknown)}.")
    return lab_labels.map({t: t if label is None else label for t, label in pairs.items()})


def _plain(label: Any) -> str:
    return plain_name(label).removesuffix(".0")


def _cores(labels: list[str]) -> list[str]:
    """The labels without the text that they all start and end with, digits aside."""
    start = re.split(r"\d", os.path.commonprefix(labels))[0]  # noqa: RUF071
    rests = [label[len(start) :][::-1] for label in labels]
    end = re.split(r"\d", os.path.commonprefix(rests))[0]  # noqa: RUF071
    return [rest[len(end) :][::-1].casefold() for rest in rests]


def _batch_by_time(readings: Keys, lab: Keys) -> None:
    """Give each row of a lab sheet with no labels the batch that was running, or had last run."""
    spans = readings.rows.groupby("batch")["time"].agg(["min", "max"]).sort_values("min")
    if (spans["min"].to_numpy()[1:] <= spans["max"].to_numpy()[:-1]).any():
        raise ValueError(
            f"The batches overlap in {readings.time!r}, so the lab sheet needs a column "
            f"{readings.batch!r} too, or one file for each batch."
        )
    if not len(spans):
        return
    running = (np.searchsorted(spans["min"], lab.rows["time"], side="right") - 1).clip(0)
    lab.rows["batch"] = spans.index[running]
    firsts = readings.rows.drop_duplicates("batch")
    label_of = dict(zip(firsts["batch"], readings.labels[firsts.index], strict=True))
    lab.labels = lab.rows["batch"].map(label_of).reindex(lab.labels.index)
