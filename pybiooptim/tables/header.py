"""Which of a file's first rows are titles, names, units and data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pybiooptim._columns import plain_name
from pybiooptim.tables.cells import VALUES, kind_of
from pybiooptim.tables.grid import Row

_UNIT = re.compile(
    r"[(\[（].*[)\]）]|.{0,8}[/%°℃³].{0,8}|-+|(?i:units?|einheit|单位|[mkµμ]?[glmsvaw]|h|d|min|rpm"
    r"|m3|ppm|ppb|ntu|m?bar|[kmh]?pa|psi|kwh|deg ?[cf]|[cfk])"
)
_ROWS_THAT_PROVE_DATA = 5


@dataclass
class Header:
    """Rows by their place among the first rows."""

    names: Row  # all None where the file has no header
    used: list[int]
    data_start: int


class Head:
    """A file's first filled rows, with the kind of each cell."""

    def __init__(self, rows: list[Row], lines: np.ndarray) -> None:
        self.rows, self.lines = rows, lines
        self.kinds = [[kind_of(cell) for cell in row] for row in rows]
        by_column = list(zip(*self.kinds, strict=True))
        self.measured = [place for place, kinds in enumerate(by_column) if _holds_values(kinds)]
        for place in self.measured:  # such as a batch's start, written above its ages
            if 0 < 2 * by_column[place].count("date") <= by_column[place].count("number"):
                for kinds in self.kinds:
                    kinds[place] = "marker" if kinds[place] == "date" else kinds[place]
        last_filled = [place for place, cell in enumerate(rows[-1]) if cell]
        self.width = 1 + max(self.measured + last_filled)  # of the data

    def filled(self, row: int) -> int:
        return sum(cell is not None for cell in self.rows[row])

    def count(self, row: int, kinds: tuple[str, ...]) -> int:
        """How many of the row's cells in the columns of values are of these kinds."""
        return sum(self.kinds[row][place] in kinds for place in self.measured)

    def distinct_words(self, row: int) -> int:
        pairs = zip(self.rows[row], self.kinds[row], strict=True)
        return len({cell for cell, kind in pairs if kind == "word"})

    def is_units(self, row: int) -> bool:
        units = sum(bool(cell and _UNIT.fullmatch(cell)) for cell in self.rows[row])
        return 2 * units >= self.filled(row)

    def is_labels(self, row: int) -> bool:
        """Whether the row has words where the data has values."""
        words, values = self.count(row, ("word",)), self.count(row, VALUES)
        if set(self.rows[row]) <= {None, "-"}:  # units of none
            return True
        if self.count(row, ("date",)):  # data with statuses, unless the units are yet to come
            is_above_units = row + 1 < len(self.rows) and self.is_units(row + 1)
            return words > values and is_above_units and not self.count(row + 1, VALUES)
        return words > 0 and (not values or (words > values and self.is_units(row)))

    def is_data(self, row: int) -> bool:
        values = self.count(row, VALUES)
        return (
            values > 2
            and values > 2 * self.count(row, ("word",))
            and 3 * values > len(self.measured)
        )

    def headers_above(self, main: int) -> list[int]:
        """The rows that head tables of their own, further up."""
        has_values = [any(kind in VALUES for kind in kinds) for kinds in self.kinds[:main]]
        is_names = [self.distinct_words(r) > 1 and not has_values[r] for r in range(main)]
        starts = [r for r in range(main) if is_names[r] and not (r and is_names[r - 1])]
        return [row for row in starts if any(has_values[row + 1 : row + 3])]

    def find(self, known: set[str]) -> Header:
        """The header, given the plain names that an earlier file had."""
        main = self._known_row(known)
        if main is None:
            main = self._main_row()
        if main is None:
            return Header([None] * len(self.rows[0]), [], self._first_wide_row())
        first = main
        while first > 0 and self._is_group_row(first - 1):
            first -= 1
        return self.starting_at(first, main)

    def starting_at(self, first: int, main: int) -> Header:
        start = main + 1
        while start < len(self.rows) and self.is_labels(start):
            start += 1
        others = [row for row in range(first, start) if row != main and self._adds_to_names(row)]
        names = self.rows[main]
        given = [name for name in names if name]
        gaps = [
            p for p, name in enumerate(names) if not name and any(self.rows[r][p] for r in others)
        ]
        if not others or (not gaps and len(set(given)) == len(given)):
            return Header(names, [main], start)
        used = sorted([main, *others])
        undated = ([None if kind_of(c) == "date" else c for c in self.rows[row]] for row in used)
        stacked = _stack(
            [names if row == main else own for row, own in zip(used, undated, strict=True)]
        )
        if used[-1] == main and len(set(given)) == len(given):
            stacked = [own or joined for own, joined in zip(names, stacked, strict=True)]
        return Header(stacked, used, start)

    def _known_row(self, known: set[str]) -> int | None:
        for place, row in enumerate(self.rows if known else []):
            if len(known & {plain_name(cell) for cell in row if cell}) > 0.8 * len(known):
                return place
        return None

    def _main_row(self) -> int | None:
        candidates, data_rows = [], 0
        for row in range(len(self.rows)):
            words, values = self.count(row, ("word",)), self.count(row, VALUES)
            if words > values and not self.count(row, ("date",)) and not self._is_comment(row):
                candidates.append(row)
            data_rows += self.is_data(row)
            if data_rows == _ROWS_THAT_PROVE_DATA:
                break
        first = self._first_wide_row()
        wide = [row for row in candidates if 3 * self.filled(row) > self.filled(first)]
        # In a table of one or two columns, a title is as wide as the names, but no data follows it.
        wide = [row for row in wide if self.filled(row) > 1] or wide[-1:]
        if wide:
            best = max(wide, key=self._merit)
            if best <= first or self._merit(best) >= self._merit(first):
                return best
        has_names = not self.measured or (
            self.count(first, ("word",)) and not self.count(first, ("date",))
        )
        return first if has_names else None

    def _merit(self, row: int) -> tuple[int, ...]:
        """How much the row looks like the names. Of equal rows, the first wins."""
        cells, kinds = self.rows[row], self.kinds[row]
        return (
            len({cells[place] for place in range(self.width) if kinds[place] == "word"}),
            not self.is_units(row),
            not any(cells[self.width :]),  # a title split at its spaces runs past the data
            not (cells[0] or "").startswith("#"),
            self.lines[row] + 1 in self.lines[row : row + 2],
        )

    def _first_wide_row(self) -> int:
        widths = [sum(map(bool, self.rows[row][: self.width])) for row in range(len(self.rows))]
        for row, width in enumerate(widths):
            if self._is_comment(row):
                continue
            is_data = self.count(row, VALUES) and not self.count(row, ("word",))
            if 2 * width > max(widths) or is_data:
                return row
        return 0

    def _is_comment(self, row: int) -> bool:
        """Whether the row is a line of export details, such as `Site:,North`."""
        first = self.rows[row][0] or ""
        is_marked = first.endswith((":", "：")) or first.startswith(("# ", "//"))
        return is_marked and self.filled(row) <= 2

    def _is_group_row(self, row: int) -> bool:
        spans = self.rows[row][0] is None or self.filled(row) > 2 or self.rows[row][1:2] == [None]
        is_title = any(self.rows[row][self.width :]) or self.count(row, VALUES)
        return spans and self.filled(row) > 1 and not is_title

    def _adds_to_names(self, row: int) -> bool:
        return self.distinct_words(row) > 1 and not self.is_units(row)


def _holds_values(kinds: tuple[str, ...]) -> bool:
    first = next((place for place, kind in enumerate(kinds) if kind in VALUES), None)
    if first is None:
        return "marker" in kinds[-1:]
    return sum(kind in VALUES for kind in kinds[first:]) >= kinds[first:].count("word")


def _stack(rows: list[Row]) -> Row:
    """Join stacked names. A merged cell is blank after its first column, so it carries on."""
    names: Row = []
    above: Row = [None] * len(rows)
    for column in zip(*rows, strict=True):
        top = next((level for level, cell in enumerate(column) if cell), None)
        above = list(column) if top is None else [*above[:top], *column[top:]]
        names.append(_joined(above))
    # A repeated name left of every group shows that the groups' names are centred, not merged.
    if any(
        name and name == own and rows[-1].count(own) > 1
        for name, own in zip(names, rows[-1], strict=True)
    ):
        return [_joined(column) for column in zip(*rows, strict=True)]
    return names


def _joined(parts: Iterable[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, parts))) or None
