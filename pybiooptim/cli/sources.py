"""From the files named on the command line to one table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pybiooptim as pbo
from pybiooptim._columns import find_column, plain_name
from pybiooptim.cli.sensors import is_sensor

if TYPE_CHECKING:
    import pandas as pd

    from pybiooptim.tables import Note


@dataclass
class Joined:
    """Files with their own times, to be joined to the readings."""

    paths: list[Path]
    options: dict[str, Any]
    time: str | None
    tolerance: str | None


@dataclass
class Source:
    """How to read a command's files.

    `joined` is by role: "lab" or "instrument". A `like` is a model's `reading_`, which says how the
    files of its fit were read.
    """

    options: dict[str, Any]
    joined: dict[str, Joined] = field(default_factory=dict)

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
    ) -> tuple[pd.DataFrame, str | None]:
        """The table of a command that starts afresh, and its batch column."""
        table = pbo.read_table(
            data, time=time, batch=batch, one_record=one_record or None, **self.options
        )
        batch = batch or table.attrs["reading"]["batch"]
        return self._join(table, time, batch), batch

    def read_for(self, model: Any, data: list[Path]) -> pd.DataFrame:
        """New rows for a model, read and joined as its own files were."""
        like = getattr(model, "reading_", None)
        layout = model.layout_ if is_sensor(model) else None
        time, batch = (layout.time, layout.batch) if layout else (None, None)
        return self._join(self.readings_for(data, like), time, batch, like)

    def rows_to_learn(self, sensor: Any, data: list[Path] | None) -> tuple[Any, Any]:
        """The table, and which of its rows are readings rather than lab samples between them."""
        import pandas as pd

        layout, like = sensor.layout_, sensor.reading_
        if not data:
            sheet = self._read_joined("lab", (like or {}).get("batch"), like)
            sheet = _as_lab_sheet(sheet, layout.time, self.joined["lab"].time)
            if not has_any(sheet, list(sensor.sensors_)):
                find_column(sheet, layout.target)  # raises, and names the nearest column
            return sheet, pd.Series(False, sheet.index)
        readings = self.readings_for(data, like)
        if layout.timed and not has_any(readings, layout.measured):
            sheet = _as_lab_sheet(readings, layout.time, None)
            return sheet, pd.Series(False, sheet.index)
        table = self._join(readings, layout.time, layout.batch, like)
        if "lab" not in self.joined:
            return table, pd.Series(True, table.index)
        time = find_column(readings, layout.time)
        return table, table[time].isin(readings[time])

    def readings_for(self, data: list[Path], like: Any) -> pd.DataFrame:
        """The readings alone, with nothing joined to them."""
        return pbo.read_table(
            data, like=like, one_record=not (like or {}).get("batch"), **self.options
        )

    def _join(
        self, table: pd.DataFrame, time: str | None, batch: str | None, like: Any = None
    ) -> pd.DataFrame:
        """Join the other files to `table`. The instrument is first, so that lab rows copy it."""
        for role, joined in sorted(self.joined.items()):
            if time is None:
                raise ValueError(f"--{role} is joined by time, so the sensor needs --time.")
            other = self._read_joined(role, table.attrs["reading"]["batch"], like, batch)
            with _own_options(role, only_there=True):
                table = pbo.merge_lab(
                    table,
                    other,
                    time=time,
                    lab_time=joined.time,
                    batch=batch,
                    tolerance=joined.tolerance,
                    instrument=role == "instrument",
                )
            table.attrs["notes"] = [
                _for_role(n, role) if role in n.places else n for n in table.attrs["notes"]
            ]
        return table

    def _read_joined(
        self, role: str, label: str | None, like: Any, batch: str | None = None
    ) -> pd.DataFrame:
        """`label` is the column in which the readings got their files' names, if they did."""
        joined = self.joined[role]
        how: dict[str, Any] = {
            "time": joined.time,
            "batch": label or (batch if "long" in joined.options else None),
        }
        with _own_options(role):
            table = pbo.read_table(
                joined.paths,
                like=like and like.get(role, like),
                one_record=not how["batch"],
                **how | joined.options,
            )
        table.attrs["notes"] = [_for_role(note, role) for note in table.attrs["notes"]]
        return table


def has_any(table: Any, names: list[Any]) -> bool:
    return not {*map(plain_name, table)}.isdisjoint(map(plain_name, names))


def _as_lab_sheet(table: pd.DataFrame, time: Any, lab_time: str | None) -> pd.DataFrame:
    """A table that may be a lab sheet alone, with its time column named as the readings' is."""
    remembered = table.attrs["reading"].get("time")
    lab_time = lab_time or (remembered if remembered in table else None)
    if time is None or lab_time is None or plain_name(lab_time) == plain_name(time):
        return table
    own = find_column(table, lab_time)
    return table.drop(columns=time, errors="ignore").rename(columns={own: time})


def _for_role(note: Note, role: str) -> Note:
    """The reader names the readings' options, but this file has its own."""
    return note.changed(prefix=f"{role}_")


@contextmanager
def _own_options(role: str, only_there: bool = False) -> Iterator[None]:
    from pybiooptim.tables import Refusal

    try:
        yield
    except Refusal as error:
        if only_there and role not in error.note.places:
            raise
        raise Refusal(_for_role(error.note, role)) from None
