"""A file's cells as text, whatever its format, with the line that each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells

Row = list[str | None]


@dataclass
class Grid:
    """Columns of trimmed text, null where empty."""

    columns: list[pa.Array]
    lines: np.ndarray
    how: dict[str, Any] = field(default_factory=dict)  # what to remember for the next file
    notes: list[str] = field(default_factory=list)
    fields: np.ndarray | None = None  # how many each line had, where lines can differ
    names: list[str] = field(default_factory=list)  # empty until the header is found

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, start: int, stop: int) -> list[Row]:
        parts = (column[start:stop].to_pylist() for column in self.columns)
        return [list(row) for row in zip(*parts, strict=True)]

    def keep(self, rows: slice | np.ndarray) -> "Grid":
        """The rows of a slice, or those where a mask is true."""
        if isinstance(rows, slice):
            columns = [column[rows] for column in self.columns]
        elif rows.all():
            return self
        else:
            columns = [column.filter(rows) for column in self.columns]
        fields = None if self.fields is None else self.fields[rows]
        return replace(self, columns=columns, lines=self.lines[rows], fields=fields)

    def without_empty_rows(self) -> "Grid":
        filled = np.zeros(len(self), bool)
        for column in self.columns:
            filled |= cells.mask(column.is_valid())
        return self.keep(filled)


def columns_of(rows: Sequence[Sequence[str | None]]) -> list[pa.Array]:
    return [pa.array(column, pa.string()) for column in zip_longest(*rows)]


def make_grid(columns: list[pa.Array], **details: Any) -> Grid:
    lines = np.arange(1, len(columns[0]) + 1 if columns else 1)
    return Grid([_trimmed(column) for column in columns], lines, **details)


def _trimmed(column: pa.Array) -> pa.Array:
    text = np.frombuffer(cells.characters(column), np.int8)
    if len(text) and text.min() <= ord(" "):  # bytes outside ASCII are negative here
        column = pc.utf8_trim(column, " \t\r\n\0\x1a\xa0\u3000\u200b\ufeff")
    return cells.blank(column, cells.mask(pc.equal(pc.binary_length(column), 0)))
