"""One file's columns of text as numbers: decimal marks, markers and detection limits."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.options import BELOW_LIMIT, Options, counted, listed, option

IN_DOUBT = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_OTHER = {".": ",", ",": "."}


class _Part(NamedTuple):
    """Some of a column's cells."""

    name: str
    text: pa.Array
    lines: np.ndarray


class NumberReader:
    """Reads the numeric columns of one file, which share its decimal mark."""

    def __init__(
        self, columns: dict[str, pa.Array], lines: np.ndarray, how: dict[str, Any], options: Options
    ) -> None:
        self.columns, self.lines, self.how, self.options = columns, lines, how, options
        self.notes: list[str] = []
        self.markers: Counter[str] = Counter()
        self.marked: list[str] = []
        self.fallback: str | None = None  # the mark that the other files show

    @cached_property
    def shown(self) -> dict[str, set[str]]:
        """The decimal marks that each column shows."""
        shown = {name: _marks_shown(cells.spread(c)) for name, c in self.columns.items()}
        expected = set().union(*shown.values())
        if not expected and self.how.get("separator") != ";":
            expected = {"."}
        for name, column in self.columns.items():
            # Searching every cell is slow, and could only confirm a mark that is expected anyway.
            present = _marks_in(column)
            if len(present) > 1 or (present and not shown[name] and present != expected):
                shown[name] = _marks_shown(column)
        return shown

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that the file shows, if it shows just one."""
        marks = set().union(*self.shown.values())
        return marks.pop() if len(marks) == 1 else None

    def read(self) -> dict[str, np.ndarray]:
        values = {name: self._column(name, column) for name, column in self.columns.items()}
        if self.markers:
            kinds = ", ".join(f"{count} × {text!r}" for text, count in self.markers.most_common(6))
            self.notes.append(
                f"Read {counted(self.markers.total(), 'marker')} as missing ({kinds}) "
                f"in {listed(dict.fromkeys(self.marked))}."
            )
        return values

    def _column(self, name: str, column: pa.Array) -> np.ndarray:
        is_marker = cells.is_among(column, [*cells.MARKERS, *self.options.missing])
        if is_marker.any():
            counts = column.filter(is_marker).value_counts().to_pylist()
            self.markers.update({entry["values"]: entry["counts"] for entry in counts})
            self.marked.append(name)
            column = cells.blank(column, is_marker)
        is_written = cells.holds_other(column, cells.NUMERALS)
        values = self._plain(name, cells.blank(column, is_written))
        if values is None:
            values, is_written = np.empty(len(column)), np.ones(len(column), bool)
        if is_written.any():
            values, text = values.copy(), cells.normal_column(column.filter(is_written))
            values[is_written] = self._written(_Part(name, text, self.lines[is_written]))
        codes = [float(c) for c in self.options.missing if re.fullmatch(r"-?\d+\.?\d*", c)]
        if (is_code := np.isinf(values) | np.isin(values, codes)).any():
            self.markers.update(column.filter(is_code).to_pylist())
            self.marked.append(name)
            values = np.where(is_code, np.nan, values)
        return values

    def _plain(self, name: str, column: pa.Array) -> np.ndarray | None:
        """The quick way, for a column of bare numbers with one decimal mark."""
        marks = _marks_in(column)
        if len(marks) > 1 or any(self._mark_of(name, mark) != mark for mark in marks):
            return None
        if "," in marks:
            column = cells.with_characters(column, cells.characters(column).replace(b",", b"."))
        try:
            return _to_floats(column)
        except pa.ArrowInvalid:
            return None

    def _mark_of(self, name: str, written: str) -> str | None:
        """The decimal mark for a cell such as 1,234 in this column, whose mark is `written`."""
        if self.options.decimal:
            return self.options.decimal
        separator, like = self.how.get("separator"), self.options.like
        remembered = like.get("decimal") if like.get("separator") == separator else None
        if separator is None:
            # A workbook's numbers are typed, so their points say nothing of its text.
            return "," if "," in self.shown[name] else "." if written == "." else remembered
        if self.shown[name]:
            return next(iter(self.shown[name])) if len(self.shown[name]) == 1 else None
        usual = "." if written == "." and separator != ";" else None
        return self.mark or self.fallback or remembered or usual

    def _written(self, part: _Part) -> np.ndarray:
        """Numbers as people write them: grouped, bracketed, bounded, or among words."""
        parts = pc.extract_regex(part.text, f"^{cells.NUMBER}$")
        bound, sign, digits, after = parts.flatten()
        is_bracketed = cells.mask(pc.equal(sign, "("))
        is_closed = cells.mask(pc.equal(after, ")"))
        digits = cells.blank(digits, is_bracketed != is_closed)
        values = self._magnitudes(part, digits)
        is_accounted = (is_bracketed & is_closed) | cells.mask(pc.equal(after, "-"))
        values = np.where(is_accounted | cells.mask(pc.equal(sign, "-")), -values, values)
        self._note(part, is_accounted, "with brackets or a trailing minus as negative")
        self._note(part, cells.mask(pc.ends_with(after, "%")), "without the percent sign")
        factor, rule = BELOW_LIMIT[self.options.below_limit or "half"]
        is_below = cells.matches(bound, "[<≤]=?")
        values = np.where(is_below & ((values > 0) | np.isnan(factor)), factor * values, values)
        self._note(part, is_below, f"below the detection limit as {rule}")
        self._note(part, cells.matches(bound, "[>≥]=?"), "above the range as its top")
        is_lost = cells.mask(part.text.is_valid()) & np.isnan(values) & ~is_below
        keep = f"; {option('text', [part.name])} keeps the column as text"
        self._note(part, is_lost, "with no plain number as missing", keep)
        return values

    def _magnitudes(self, part: _Part, digits: pa.Array) -> np.ndarray:
        has_comma = ~cells.matches(digits, cells.MAGNITUDE["."]) & cells.mask(digits.is_valid())
        in_doubt = cells.matches(digits, IN_DOUBT)
        for written in ".,":
            rows = in_doubt & cells.mask(pc.match_substring(digits, written))
            if rows.any():
                mark = self._mark_of(part.name, written) or self._refuse(
                    part, digits, rows, written
                )
                has_comma[rows] = mark == ","
                if mark != written:
                    self._note(part, rows, f"with {written!r} between thousands")
        with_comma = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
        chosen = pc.if_else(has_comma, with_comma, digits)
        return _to_floats(pc.replace_substring_regex(chosen, "[, '’]", ""))

    def _refuse(self, part: _Part, digits: pa.Array, rows: np.ndarray, written: str) -> str:
        row = int(np.argmax(rows))
        cell = digits[row].as_py()
        raise ValueError(
            f"{cell!r} (line {part.lines[row]}, column {part.name!r}) is ambiguous: the "
            f"{written!r} may mark decimals or thousands. Give {option('decimal', written)} for "
            f"{cell.replace(',', '.')}, or {option('decimal', _OTHER[written])} for "
            f"{cell.replace(written, '')}."
        )

    def _note(self, part: _Part, rows: np.ndarray, what: str, remedy: str = "") -> None:
        if rows.any():
            row = int(np.argmax(rows))
            self.notes.append(
                f"In {part.name!r}, read {counted(int(rows.sum()), 'cell')} {what} "
                f"(first {part.text[row].as_py()[:30]!r}, line {part.lines[row]}){remedy}."
            )


def _marks_in(column: pa.Array) -> set[str]:
    text = cells.characters(column)
    return {mark for mark in ".," if mark.encode() in text}


def _marks_shown(column: pa.Array) -> set[str]:
    """The decimal marks of the cells that can be read in one way only."""
    if not _marks_in(column):
        return set()
    digits = pc.utf8_trim(cells.normal_column(column), "<>≤≥=+-()% ")
    point, comma = (cells.matches(digits, cells.MAGNITUDE[mark]) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _to_floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
