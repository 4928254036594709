"""From the files named on the command line to one table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pybiooptim as pbo
from pybiooptim._columns import find_column, plain_name

if TYPE_CHECKING:
    import pandas as pd

# A break between two files may be this many times the longest usual step within them.
_BREAK_STEPS = 2


@dataclass
class Joined:
    """Files with their own times, to be joined to the readings."""

    paths: list[Path]
    options: dict[str, Any]
    time: str | None
    tolerance: str | None


@dataclass
class Source:
    """How to read a command's files."""

    options: dict[str, Any]
    joined: dict[str, Joined] = field(default_factory=dict)

    def join(self, role: str, *settings: Any) -> None:
        self.joined[role] = Joined(*settings)

    def files(self, data: list[Path], like: Any = None) -> list[Path]:
        """Every file that will be read."""
        from pybiooptim.tables.sources import find_batches

        found, like = [], like or {}
        groups = [(j.paths, j.options, like.get(role, like)) for role, j in self.joined.items()]
        for paths, options, memory in [(data, self.options, like), *groups]:
            pattern = options.get("pattern") or memory.get("pattern")
            for files in find_batches(paths, pattern).values() if paths else ():
                found += files
        return found

    def read(
        self, data: list[Path], time: str | None, batch: str | None, one_record: bool = False
    ) -> tuple["pd.DataFrame", str | None]:
        """The table of a command that starts afresh, and its batch column."""
        if batch and one_record:
            raise ValueError("Give --batch or --one-record, not both.")
        table = pbo.read_table(data, batch=batch, **self.options)
        label = _label(table)
        if label and table[label].nunique() == 1:
            # One file has no runs to tell apart, so the column's name was mistyped.
            find_column(table.columns.drop(label), label)
        if label and not batch:
            if one_record or (time and _is_one_record(table, find_column(table, time), label)):
                _drop_label(table, "Took the files as one record; --batch NAME keeps them apart.")
            else:
                batch = label
                table.attrs["notes"].append("Took each as a batch; --one-record joins them.")
        return self.complete(table, time, batch), batch

    def readings_for(self, data: list[Path], like: Any) -> "pd.DataFrame":
        """New readings, read as a model's own files were."""
        table = pbo.read_table(data, like=like, **self.options)
        if not (like or {}).get("batch"):
            _drop_label(table)
        return table

    def complete(
        self, table: "pd.DataFrame", time: str | None, batch: str | None, like: Any = None
    ) -> "pd.DataFrame":
        """Join the other files to `table`. The instrument is first, so that lab rows copy it."""
        for role, joined in sorted(self.joined.items()):
            if time is None:
                raise ValueError(f"--{role} is joined by time, so the sensor needs --time.")
            other = self.read_joined(role, _label(table), like)
            table = pbo.merge_lab(
                table,
                other,
                time=time,
                lab_time=joined.time,
                batch=batch,
                tolerance=joined.tolerance,
                instrument=role == "instrument",
            )
        return table

    def read_joined(self, role: str, label: str | None, like: Any) -> "pd.DataFrame":
        joined = self.joined[role]
        try:
            table = pbo.read_table(
                joined.paths, like=like and like.get(role, like), **joined.options
            )
        except ValueError as error:
            raise ValueError(_for_role(str(error), role)) from error
        table.attrs["notes"] = [_for_role(note, role) for note in table.attrs["notes"]]
        if label is None:
            _drop_label(table)
        elif own := _label(table):
            table = table.rename(columns={own: label})
            table.attrs["reading"]["batch"] = label
        return table


def as_lab_sheet(table: "pd.DataFrame", time: Any, lab_time: str | None) -> "pd.DataFrame":
    """A table that may be a lab sheet alone, with its time column named as the readings' is."""
    remembered = table.attrs["reading"].get("time")
    lab_time = lab_time or (remembered if remembered in table else None)
    if time is None or lab_time is None or plain_name(lab_time) == plain_name(time):
        return table
    own = find_column(table, lab_time)
    return table.drop(columns=time, errors="ignore").rename(columns={own: time})


def _for_role(message: str, role: str) -> str:
    """The reader names the readings' options, but this file has its own."""
    return message.replace("(--", f"(--{role}-").replace(f"(--{role}-no-", f"(--no-{role}-")


def _label(table: "pd.DataFrame") -> str | None:
    """The column in which the reader put each row's file."""
    return table.attrs["reading"]["batch"]


def _drop_label(table: "pd.DataFrame", *notes: str) -> None:
    if label := _label(table):
        del table[label]
        table.attrs["reading"]["batch"] = None
        kept = [note for note in table.attrs["notes"] if not note.startswith("Labelled the rows")]
        table.attrs["notes"] = [*kept, *notes]


def _is_one_record(table: "pd.DataFrame", time: Any, label: str) -> bool:
    """Whether the files mostly follow on from each other, as monthly exports do.

    As batches those would be scored by models that had seen later months.
    """
    if table[time].dtype.kind not in "Mmiuf":
        return False
    rows = table.drop_duplicates(time) if _repeats_agree(table, time) else table
    times = rows.sort_values(time).groupby(label)[time]
    spans = times.agg(["min", "max"]).dropna().sort_values("min")
    breaks = (spans["min"] - spans["max"].shift()).iloc[1:]
    steps = times.diff().dropna()
    if (spans["min"] < spans["max"].shift()).any():
        return False
    if steps.empty or breaks.empty:
        return True
    return bool(breaks.median() <= _BREAK_STEPS * steps.quantile(0.95))


def _repeats_agree(table: "pd.DataFrame", time: Any) -> bool:
    """Whether rows with one time are one row exported again, and not runs side by side.

    The later export may have filled in or corrected a few cells.
    """
    rows = table[table.duplicated(time, keep=False)]
    numbers = rows.drop(columns=time).select_dtypes("number")
    cells = numbers.loc[:, table[numbers.columns].nunique() > 1].groupby(rows[time])
    twice = cells.count() > 1
    differing = (cells.min() < cells.max()).sum().sum()
    return bool(differing <= 0.1 * twice.sum().sum())
