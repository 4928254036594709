"""From a server's rows and messages to single values under the sensor's names."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from pybiooptim._columns import find_column
from pybiooptim.sensor.data.labels import spelled
from pybiooptim.service.clock import PlantClock
from pybiooptim.service.columns import SensorColumns, matcher
from pybiooptim.service.config import LAB, Section
from pybiooptim.service.log import log_once
from pybiooptim.tables.qualifiers import GOOD_QUALITY

RawRow = dict[Any, Any]  # by the server's names
LONGEST_LABEL = 200


class Value(NamedTuple):
    is_lab: bool
    time: int
    batch: str
    tag: str
    value: float | str | None


class PlantSource:
    """The section for readings or for lab results, and the sensor's columns that it supplies."""

    def __init__(
        self, role: str, section: Section, columns: SensorColumns, clock: PlantClock
    ) -> None:
        self.section, self.clock, self.is_lab = section, clock, role == LAB
        self.wanted = [str(name) for name in _wanted(columns, self.is_lab)]
        self.targets, self._texts = (set(map(str, n)) for n in (columns.targets, columns.texts))
        batch = [] if columns.batch is None else [str(columns.batch)]
        tags = {find_column(self.wanted + batch, k): str(v) for k, v in section.tags.items()}
        self.names = {tags.get(name, name): name for name in self.wanted}  # the server's, and ours
        self.batch = next((tags.get(name, name) for name in batch), None)
        self.time = section.time or (str(columns.time) if columns.dated else "time")
        self.quality, *self._good = map(str, section.quality or ["quality"])
        self.long = [str(name) for name in section.long]
        if self.time in self.names:
            raise ValueError(f"[{role}] needs `time`: the name of its dates, beside {self.time!r}.")
        keys = [self.time, self.batch, self.quality, *self.long]
        self.find = matcher([*filter(None, keys), *self.names])

    def values(self, given: list[RawRow]) -> list[Value]:
        """Of two values with one tag and time the last stands, and an empty one erases nothing."""
        rows = [{self.find(key): cell for key, cell in row.items()} for row in given]
        stamps = self.clock.stamps([row.get(self.time) for row in rows]) if rows else []
        found: dict[tuple[int, str, str], Any] = {}
        for row, stamp in zip(rows, stamps, strict=True):
            if stamp is None:
                continue
            batch = "" if self.batch is None else _label(row.get(self.batch)) or ""
            for tag, value in self._cells(row):
                if (key := (stamp, batch, tag)) not in found or value is not None:
                    found[key] = value
        kept = (item for item in found.items() if item[1] is not None or not self.is_lab)
        return [Value(self.is_lab, *key, value) for key, value in kept]

    def _cells(self, row: RawRow) -> Iterator[tuple[str, Any]]:
        mark = row.get(self.quality) if self.quality not in self.names else None
        is_bad = mark is not None and not self._is_good(_label(mark) or "")
        if self.long:
            row = row | {self.find(str(row.get(self.long[0]))): row.get(self.long[1])}
        for name, cell in row.items():
            if tag := self.names.get(name):
                if is_bad:
                    log_once(f"Taking {tag} as missing where its quality is {mark!r}.")
                try:
                    yield tag, None if is_bad else self._parsed(tag, cell)
                except ValueError, TypeError, OverflowError:
                    log_once(f"Skipped a value of {tag} that is not a number: {cell!r}")

    def _is_good(self, mark: str) -> bool:
        return mark in self._good if self._good else bool(re.fullmatch(GOOD_QUALITY, mark))

    def _parsed(self, tag: str, cell: Any) -> float | str | None:
        if cell is None or tag in self._texts:
            return _label(cell)
        try:
            number = float(cell.total_seconds() if hasattr(cell, "total_seconds") else cell)
        except ValueError:
            if tag not in self.targets:
                raise
            return _label(cell)  # the sensor reads "<0.5", and refuses what it cannot
        return number if math.isfinite(number) else None


def _wanted(columns: SensorColumns, is_lab: bool) -> list[Any]:
    """A time that is not a date, such as a batch's age, is a tag like any other."""
    age = [] if columns.dated or columns.time is None else [columns.time]
    if not is_lab:
        return [*age, *columns.measured]
    # Without time, only its own inputs say what a lab value belongs to.
    return [*age, *columns.targets, *(columns.measured if columns.time is None else [])]


def _label(cell: Any) -> str | None:
    if cell is None:
        return None
    # A label that no database takes would hold up every answer behind its own.
    text = spelled(float(cell) if isinstance(cell, Decimal) else cell).replace("\0", "")
    return text.encode(errors="replace").decode()[:LONGEST_LABEL] or None
