"""A file's cells, whatever its format, with the line that each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.notes import Note

Row = list[str | None]


@dataclass
class Grid:
    """Columns of trimmed text, null where empty."""

    columns: list[pa.Array]
    lines: np.ndarray
    how: dict[str, Any] = field(default_factory=dict)  # what to remember for the next file
    notes: list[Note] = field(default_factory=list)
    fields: np.ndarray | None = None  # how many each line had, where lines can differ
    names: list[str] = field(default_factory=list)  # empty until the header is found
    values: np.ndarray | None = None  # a workbook's cells as they are stored, by row and column
    typed: dict[str, pd.Series] = field(default_factory=dict)  # stored cells, once they have names

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, start: int, stop: int) -> list[Row]:
        parts = (column[start:stop].to_pylist() for column in self.columns)
        return [list(row) for row in zip(*parts, strict=True)]

    def row(self, place: int) -> Row:
        return [column[place].as_py() for column in self.columns]

    def keep(self, rows: slice | np.ndarray) -> Grid:
        """The rows of a slice, or those where a mask is true."""
        if isinstance(rows, slice):
            columns = [column[rows] for column in self.columns]
        elif rows.all():
            return self
        else:
            columns = [column.filter(rows) for column in self.columns]
        fields, values = (None if own is None else own[rows] for own in (self.fields, self.values))
        return replace(self, columns=columns, lines=self.lines[rows], fields=fields, values=values)

    def without_empty_rows(self) -> Grid:
        filled = np.zeros(len(self), bool)
        for column in self.columns:
            if not column.null_count:
                return self
            filled |= cells.mask(column.is_valid())
        return self.keep(filled)


def columns_of(rows: Sequence[Sequence[str | None]]) -> list[pa.Array]:
    return [pa.array(column, pa.string()) for column in zip_longest(*rows)]


def trimmed(column: pa.Array) -> pa.Array:
    text, starts = np.frombuffer(cells.buffer(column), np.int8), cells.starts(column)
    if len(text) and text.min() <= ord(" "):  # bytes outside ASCII are negative here
        ends = (text.take(places, mode="clip") for places in (starts[:-1], starts[1:] - 1))
        if min(own.min() for own in ends) <= ord(" "):
            column = pc.utf8_trim(column, " \t\r\n\0\x1a\xa0\u3000\u200b\ufeff")
    is_empty = np.diff(cells.starts(column)) == 0
    return cells.blank(column, is_empty) if is_empty.sum() > column.null_count else column
