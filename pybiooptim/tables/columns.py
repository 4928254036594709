"""A column of all the files, one after the other, and the kind of value that it holds."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim._columns import find_column, plain_name
from pybiooptim._options import listed
from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.notes import Advice, Note, Refusal, counted, refusal
from pybiooptim.tables.options import ReadOptions

NUMERIC = ("empty", "integer", "number", "day number")
_DOTTED = r".*\.0*[1-9].*"  # not 3.0, which is batch 3


class Columns(dict[str, "Column"]):
    """The files' columns by name. A column is of one kind in all of them."""

    def __init__(self, grids: dict[Path, Grid], options: ReadOptions) -> None:
        self.grids, self.options = grids, options
        self.starts = np.cumsum([0, *map(len, grids.values())])
        self.notes: list[Note] = []
        texts = [dict(zip(grid.names, grid.columns, strict=True)) for grid in grids.values()]
        for name in dict.fromkeys(name for text in texts for name in text):
            parts, stored = [], []
            for text, grid, start in zip(texts, grids.values(), self.starts, strict=False):
                parts.append(text[name] if name in text else pa.nulls(len(grid), pa.string()))
                if name in grid.typed:
                    stored.append(grid.typed[name].set_axis(range(start, start + len(grid))))
            rows, known = range(self.starts[-1]), options.kinds.get(plain_name(name))
            whole = pa.concat_arrays(parts) if len(parts) > 1 else parts[0]
            typed = pd.concat(stored).reindex(rows) if stored else None
            self[name] = Column(name, whole, typed, rows, self, known)
        for column in self.named([*options.text, *options.long[:-1]]):
            column.kind = "text"
        for column in self.named(options.long[-1:]):
            column.kind = "number"
        for column in self.values():
            column.kind = column.kind or _judge(column)

    def named(self, names: list[str]) -> list[Column]:
        return [self[find_column(self, name)] for name in names]

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.values() if column.kind in kinds]


@dataclass(eq=False, repr=False)
class Column:
    name: str
    text: pa.Array
    stored: pd.Series | None  # the cells of workbooks and Parquet files, in their own types
    rows: Any  # each cell's row in the table
    owner: Columns
    known: str | None  # its kind in the remembered file
    kind: str = ""
    values: Any = None
    is_below: Any = False  # which values are limits that the result lay below
    is_above: Any = False

    def part(self, rows: slice | np.ndarray) -> Column:
        if isinstance(rows, slice):
            return replace(self, text=self.text[rows], rows=self.rows[rows])
        return replace(self, text=self.text.filter(rows), rows=self.rows[0] + np.flatnonzero(rows))

    def as_text(self) -> pa.Array:
        """The cells as text, also where the file holds none."""
        if self.stored is None or self.stored.dtype == object:
            return self.text
        return self.text.fill_null(pa.array(self.stored).cast(pa.string()))

    def stored_as(self, kind: type) -> pd.Series | None:
        """The cells that were stored as floats or as dates, and so need no reading."""
        if self.stored is None or self.stored.dtype != object:
            return self.stored
        wanted = (int, float) if kind is float else datetime.date
        own = self.stored.where([isinstance(cell, wanted) for cell in self.stored], None)
        return own.astype(float) if kind is float else pd.to_datetime(own).dt.as_unit("us")

    def without(self, stored: pd.Series | None) -> Column:
        is_read = np.zeros(0, bool) if stored is None else stored.notna().to_numpy()
        return replace(self, text=cells.blank(self.text, is_read))

    def cell(self, flags: Any) -> str:
        """The first flagged cell, and where it is."""
        first = int(np.argmax(flags))
        file = int(np.searchsorted(self.owner.starts, self.rows[first], side="right")) - 1
        path, grid = list(self.owner.grids.items())[file]
        line = grid.lines[self.rows[first] - self.owner.starts[file]]
        shown = self.text[first].as_py() or str(
            "" if self.stored is None else self.stored[self.rows[first]]
        )
        return f"{shown[:40]!r} (line {line}, column {self.name!r}) of {path}"

    def note(self, kind: str, text: str, *advice: Advice) -> None:
        self.owner.notes.append(Note(kind, text, *advice, places=[self.name]))

    def report(self, flags: Any, how: str, *advice: Advice) -> None:
        """Note how the flagged cells were read, if there are any."""
        if flags.any():
            count = counted(flags.sum(), "cell")
            self.note(how, f"Read {count} {how}, first {self.cell(flags)}.", *advice)

    def refusal(self, kind: str, flags: Any, why: str, *advice: Advice) -> Refusal:
        return refusal(kind, f"{self.cell(flags)} {why}.", *advice, places=[self.name])

    @property
    def keep_as_text(self) -> Advice:
        return Advice("text", [*self.owner.options.text, self.name], "to keep the column as text")


def _judge(column: Column) -> str:
    """The column's kind: as remembered, or by a sample of its cells."""
    known = None if column.known in ("empty", "typed") else column.known
    number = {"date": "day number", "day number": "day number", "number": "number"}.get(
        known or "", "integer"
    )
    if known == "text":
        return known
    if column.stored is not None and column.text.null_count == len(column.text):
        kind = {"M": "date", "f": number, "i": number}.get(column.stored.dtype.kind, "typed")
        return (known or "empty") if column.stored.dtype == object else kind
    if cells.are_plain(cells.thinned(column.text)):
        are_labels = not known and (_are_stored_labels(column) or _are_dotted_batches(column))
        return "text" if are_labels else number
    sample = _telling_cells(column.text, column.owner.options.missing)
    kinds = Counter(map(cells.kind_of, sample))
    kind = max(cells.VALUES, key=kinds.__getitem__)
    if sample and all(cell.lower() in ("true", "false") for cell in sample):
        return "integer"
    if not kinds[kind]:
        return known or ("text" if sample else "empty")
    if known or not _are_labels(sample, kind):
        return number if kind == "number" else kind
    words = dict.fromkeys(cell for cell in sample if cells.kind_of(cell) != kind)
    if words and kinds[kind] > len(sample) / 4:
        column.note("text", f"Kept {column.name!r} as text, as it holds {listed(words, 3)}.")
    return "text"


def _telling_cells(column: pa.Array, missing: list[str]) -> list[str]:
    def telling(texts: list[str]) -> list[str]:
        return [cell for cell in texts if cells.kind_of(cell) != "marker" and cell not in missing]

    sample = telling(cells.sample(column))
    if len(sample) < 20:  # the markers may have crowded the values out
        is_telling = cells.is_among(column, telling(column.unique().drop_null().to_pylist()))
        sample = cells.sample(column.filter(is_telling))
    return sample


def _are_labels(sample: list[str], kind: str) -> bool:
    """Whether a column is text, and not values of this kind with a few slips and statuses."""
    values = [cell for cell in sample if cells.kind_of(cell) == kind]
    words = Counter(cell for cell in sample if cells.kind_of(cell) != kind)
    coded = [n for word, n in words.items() if re.search(r"\d", word) and word.count(" ") < 2]
    are_whole = all(map(str.isdigit, values))
    if kind == "number" and all(re.fullmatch(r"[EL].*|.*\d ?[BDEHL]+", cell) for cell in values):
        return True  # vessels of 1.5L and 2.5L
    if not coded:  # statuses such as "Shutdown" recur, and stand in for a value however often
        are_states = 2 * len(words) <= words.total() and not are_whole and len(set(values)) > 1
        return not are_states and words.total() > len(values) and 2 * len(words) >= len(set(values))
    # A slip is rare and does not repeat, as "3b" does among runs 1, 2 and 3.
    return (max(coded) > 2 and are_whole) or sum(coded) > min(len(values) / 3, 1 + len(sample) / 10)


def _are_stored_labels(column: Column) -> bool:
    """Whether numerals that were stored as text are meant as text, as 1.1 and 1.10 are."""
    if any("parquet" in grid.how for grid in column.owner.grids.values()):
        return cells.are_plain(column.text)
    if (numbers := column.stored_as(float)) is None or numbers.notna().any():
        return False
    labels = column.text.unique().drop_null().to_pylist()
    is_padded = any(re.fullmatch(r"0\d+", label) for label in labels)
    return is_padded or len(set(pd.to_numeric(labels, errors="coerce"))) < len(labels)


def _are_dotted_batches(column: Column) -> bool:
    """Whether it holds batches such as 1.1 and 1.10, which would be one as numbers.

    Others stay numbers, since a measured value can name a batch and be an input too.
    """
    is_batch = plain_name(column.name) == plain_name(column.owner.options.batch or "batch")
    if not is_batch or column.stored is not None:
        return False
    labels = column.text.filter(cells.matches(column.text, _DOTTED)).unique().to_pylist()
    return len(set(pd.to_numeric(labels, errors="coerce"))) < len(labels)
