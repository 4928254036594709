"""From the text of all the files to one typed table: what each column is, and who reads it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim._columns import find_column, plain_name
from pybiooptim.tables import cells, split_dates
from pybiooptim.tables.date_fields import elapsed_hours
from pybiooptim.tables.dates import DateReader
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.numbers import NumberReader
from pybiooptim.tables.options import Options, counted, listed, option

_FLAGS = {"true": "1", "false": "0"}
_NUMERIC = ("empty", "integer", "number", "day number")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _are_labels(sample: list[str], kind: str) -> bool:
    """Whether a column is text, and not values of this kind with a few slips and statuses."""
    values = [cell for cell in sample if cells.kind_of(cell) == kind]
    words = Counter(cell for cell in sample if cells.kind_of(cell) != kind)
    coded = [count for word, count in words.items() if re.search(r"\d", word)]
    if not coded:  # a status such as "Shutdown" stands in for a value, however often
        return words.total() > len(values) and 2 * len(words) >= len(set(values))
    # A slip is rare and does not repeat, as "3b" does among runs 1, 2 and 3.
    repeats = max(coded) > 2 and all(map(str.isdigit, values))
    return repeats or sum(coded) > min(len(values) / 3, 1 + len(sample) / 10)


class Conversion:
    """The files' rows, one after the other. A column is of one kind in all of them."""

    def __init__(self, grids: dict[Path, Grid], options: Options) -> None:
        self.grids, self.options = grids, options
        self.files = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids.values()])
        self.lines = np.concatenate([grid.lines for grid in grids.values()])
        self.notes: list[str] = []
        self.text = self._stacked()
        self.date_parts = [find_column(self.text, name) for name in options.dates]
        forced = [find_column(self.text, name) for name in options.text]
        known = options.known_kinds()
        self.kinds = {
            name: "text" if name in forced else self._kind(name, known.get(plain_name(name)))
            for name in self.text
        }
        self.dates = DateReader(options, self.place, self.notes)
        self.decimal: str | None = None

    def place(self, row: int) -> str:
        return f"line {self.lines[row]} of {list(self.grids)[self.files[row]]}"

    def _stacked(self) -> dict[str, pa.Array]:
        files = [dict(zip(grid.names, grid.columns, strict=True)) for grid in self.grids.values()]
        if len(files) == 1:
            return files[0]
        blanks = [pa.nulls(len(grid), pa.string()) for grid in self.grids.values()]
        return {
            name: pa.concat_arrays(
                [f.get(name, none) for f, none in zip(files, blanks, strict=True)]
            )
            for name in dict.fromkeys(name for file in files for name in file)
        }

    def _kind(self, name: str, known: str | None) -> str:
        column = self.text[name]
        known = None if known == "empty" else known
        if known == "text":
            return known
        sample = self._telling_cells(column)
        if sample and all(cell.lower() in _FLAGS for cell in sample):
            for word, digit in _FLAGS.items():
                column = pc.if_else(pc.equal(pc.utf8_lower(column), word), digit, column)
            self.text[name] = column
            self.notes.append(f"Read true and false in {name!r} as 1 and 0.")
            return "integer"
        kinds = Counter(map(cells.kind_of, sample))
        kind = max(cells.VALUES, key=kinds.__getitem__)
        if not kinds[kind] and (known or not sample):
            return known or "empty"
        if not known and _are_labels(sample, kind):
            if kinds[kind] > len(sample) / 4:
                words = dict.fromkeys(cell for cell in sample if cells.kind_of(cell) != kind)
                self.notes.append(f"Kept {name!r} as text, as it holds {listed(words, 3)}.")
            return "text"
        if kind != "number":
            return kind
        is_day_number = known in ("date", "day number") or self.date_parts == [name]
        return "day number" if is_day_number else known if known == "number" else "integer"

    def _telling_cells(self, column: pa.Array) -> list[str]:
        markers = [*cells.MARKERS, *self.options.missing]
        sample = [cell for cell in cells.sample(column) if cell not in markers]
        if len(sample) < 20:  # the markers may have crowded the values out
            sample = cells.sample(cells.blank(column, cells.is_among(column, markers)))
        return sample

    def table(self) -> pd.DataFrame:
        for name in self._named("yearless"):
            self._add_year(name)
        values = self._numbers() | self.dates.read({n: self.text[n] for n in self._named("date")})
        values |= self._durations()
        for name in self._named("text", "clock", "yearless"):
            values[name] = self._as_text(self.text[name])
        table = pd.DataFrame({name: values[name] for name in self.text}, copy=False)
        dated = {n: "date" if table[n].dtype.kind == "M" else k for n, k in self.kinds.items()}
        for parts in self._split_dates(table, dated):
            self.notes += split_dates.join_parts(table, parts, self.files, self.place)
        return table

    def _named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def _durations(self) -> dict[str, np.ndarray]:
        """The columns like 25:30:00 that count from a start, and so are no time of day."""
        found, known = {}, self.options.known_kinds()
        for name in self._named("clock", "hours"):
            hours = elapsed_hours(self.text[name])
            is_known = known.get(plain_name(name)) == "hours"
            if is_known or split_dates.is_named_as_elapsed(name) or (hours >= 25).any():
                self.kinds[name], found[name] = "hours", hours
                lost = np.isnan(hours).sum() - self.text[name].null_count
                others = f", and {counted(lost, 'other cell')} as missing" if lost else ""
                self.notes.append(f"Read the durations in {name!r} as hours{others}.")
        return found

    def _add_year(self, name: str) -> None:
        if self.options.year is None:
            self.notes.append(
                f"Kept {name!r} as text: its dates have no year. Give the first row's, "
                f"as in {option('year', 2024)}."
            )
            return
        self.text[name] = split_dates.with_year(self.text[name], self.options.year)
        self.kinds[name] = "date"
        self.notes.append(f"Took the dates in {name!r} to start in {self.options.year}.")

    def _numbers(self) -> dict[str, np.ndarray]:
        names, start, readers = self._named(*_NUMERIC), 0, {}
        for path, grid in self.grids.items():
            own = {name: self.text[name][start : start + len(grid)] for name in names}
            readers[path] = NumberReader(own, grid.lines, grid.how, self.options)
            start += len(grid)
        marks: dict[str | None, set[str | None]] = {}
        for reader in readers.values():
            marks.setdefault(reader.how.get("separator"), set()).update({reader.mark} - {None})
        parts = []
        for path, reader in readers.items():
            shown = marks[reader.how.get("separator")]
            reader.fallback = next(iter(shown)) if len(shown) == 1 else None
            with naming(path):
                parts.append(reader.read())
            self.grids[path].notes += reader.notes
        first = next(iter(readers.values()))
        is_text = "separator" in first.how or first.fallback == ","
        self.decimal = self.options.decimal or (first.fallback if is_text else None)
        return {
            name: self._finish(name, np.concatenate([p[name] for p in parts])) for name in names
        }

    def _finish(self, name: str, values: np.ndarray) -> np.ndarray:
        """Numbers as the dates or whole numbers that they may be."""
        is_date = self.kinds[name] == "day number"
        if is_date or split_dates.is_named_as_date(name):
            if found := split_dates.dates_from_numbers(values, is_date):
                self.kinds[name] = "day number"
                self.notes.append(f"Read the numbers in {name!r} as dates: {found[1]}.")
                return found[0]
            if is_date and not np.isnan(values).all():
                raise ValueError(f"{name!r} should hold dates, but has {np.nanmin(values):g}.")
        if self.kinds[name] == "integer" and (values == np.round(values)).all():
            if np.abs(values).max(initial=0) < 2**53:
                return values.astype(np.int64)
            if cells.characters(self.text[name]).isdigit():  # floats would merge long labels
                self.kinds[name] = "text"
        self.kinds[name] = "number" if self.kinds[name] == "integer" else self.kinds[name]
        return values

    def _as_text(self, column: pa.Array) -> pd.Series:
        column = cells.blank(column, cells.is_among(column, self.options.missing))
        return cells.composed(column).to_pandas()

    def _split_dates(self, table: pd.DataFrame, kinds: dict[str, str]) -> list[list[str]]:
        remembered = self.options.like.get("dates", [])
        if not self.date_parts and all(name in table for name in remembered):
            self.date_parts = remembered
        if len(self.date_parts) > 1:
            return [self.date_parts]
        if self.date_parts and kinds[self.date_parts[0]] != "date":
            name = self.date_parts[0]
            raise ValueError(
                f"{name!r} holds no dates: {listed(cells.sample(self.text[name], 3))}."
            )
        return split_dates.find_parts(table, kinds)
