"""One file's columns of text as numbers: decimal marks, markers and qualified results."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.notes import Advice, Note, counted, refusal
from pybiooptim.tables.options import Options

_IN_DOUBT = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_OTHER = {".": ",", ",": "."}
_HINT = 1e-9  # of a vote: 1,234,567 has no decimals, and may be a mangled 1.234567


class _Part(NamedTuple):
    """Some of a column's cells."""

    name: str
    text: pa.Array
    lines: np.ndarray


class NumberReader:
    """Reads the numeric columns of one file, which share its decimal mark."""

    def __init__(self, columns: dict[str, pa.Array], grid: Grid, options: Options) -> None:
        self.grid, self.options, self.separator = grid, options, grid.how.get("separator")
        self.present = {name: _marks_in(column) for name, column in columns.items()}
        self.votes = {name: _votes(cells.spread(column)) for name, column in columns.items()}
        expected = {mark for votes in self.votes.values() for mark in votes}
        expected = expected or ({"."} if self.separator != ";" else set())
        for name, present in self.present.items():
            # Searching every cell is slow, and could only confirm a mark that is expected anyway.
            if len(present) > 1 or (present and not self.votes[name] and present != expected):
                self.votes[name] = _votes(columns[name])
        self.mark = _winner(sum(self.votes.values(), Counter()))
        self.fallback: str | None = None  # the mark that the other files show

    def read(self, name: str, column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them are limits that the result lies below (inf if unstated)."""
        is_written = cells.holds_other(column, cells.NUMERALS)
        is_below = np.zeros(len(column), bool)
        if self.options.missing:
            is_written |= cells.is_among(column, self.options.missing)
        values = self._plain(name, cells.blank(column, is_written))
        if values is None:
            is_written |= cells.is_among(column, cells.MARKERS)
            values = self._plain(name, cells.blank(column, is_written))
        if values is None:
            values, is_written = np.empty(len(column)), np.ones(len(column), bool)
        if is_written.any():
            part = _Part(name, column.filter(is_written), self.grid.lines[is_written])
            values = values.copy()
            values[is_written], is_below[is_written] = self._written(part)
        return values, is_below

    def _plain(self, name: str, column: pa.Array) -> np.ndarray | None:
        """The quick way, for a column of bare numbers with one decimal mark."""
        marks = self.present[name] if len(self.present[name]) < 2 else _marks_in(column)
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
        like, votes = self.options.like, self.votes[name]
        if self.options.decimal or votes.total() >= 1:
            return self.options.decimal or _winner(votes)
        remembered = like.get("decimal") if like.get("separator") == self.separator else None
        usual = "." if written == "." and self.separator != ";" else None
        return self.mark or _winner(votes) or self.fallback or remembered or usual

    def _written(self, part: _Part) -> tuple[np.ndarray, np.ndarray]:
        """Numbers as people write them: grouped, bracketed, qualified, or among words."""
        text = cells.normal_column(part.text)
        is_missing = cells.is_among(part.text, self.options.missing)
        is_undetected = cells.matches(text, cells.UNDETECTED) & ~is_missing
        is_missing |= cells.is_among(part.text, cells.MARKERS)
        text = cells.blank(text, is_missing | cells.matches(text, cells.CODE))
        bound, sign, digits, after, flag = pc.extract_regex(text, f"^{cells.NUMBER}$").flatten()
        is_bracketed, is_closed = cells.matches(sign, r"\("), cells.matches(after, r"\)")
        is_open = is_bracketed | cells.matches(bound, r".*\(.*")
        values = self._magnitudes(part, cells.blank(digits, is_open != is_closed))
        is_below = cells.matches(bound, ".*[<≤NL].*") | cells.matches(flag, ".*[UN].*")
        is_accounted = (is_bracketed & is_closed & ~is_below) | cells.matches(after, "-")
        values = np.where(is_accounted | cells.matches(sign, "-"), -values, values)
        is_true, is_false = (cells.matches(text, f"(?i:{word})") for word in ("true", "false"))
        values = np.select([is_true, is_false, is_undetected], [1, 0, np.inf], values)
        is_below = (is_below & ~np.isnan(values)) | is_undetected
        is_flagged = (cells.matches(bound, "E") | cells.matches(flag, ".+")) & ~is_below
        is_lost = cells.mask(part.text.is_valid()) & np.isnan(values) & ~is_missing
        self._note(part, is_missing, "with a marker as missing")
        self._note(part, is_accounted, "with brackets or a trailing minus as negative")
        self._note(part, cells.matches(after, " ?%"), "without the percent sign")
        self._note(part, cells.matches(bound, "[>≥]=?"), "above the range as its top")
        self._note(part, is_flagged, "without the lab's qualifier")
        self._note(part, is_true | is_false, "with true or false as 1 or 0")
        self._note(part, is_lost, "with no plain number as missing", _as_text(part.name))
        return values, is_below

    def _magnitudes(self, part: _Part, digits: pa.Array) -> np.ndarray:
        has_comma = ~cells.matches(digits, cells.MAGNITUDE["."]) & cells.mask(digits.is_valid())
        in_doubt = cells.matches(digits, _IN_DOUBT)
        for written in ".,":
            mark = self._mark_of(part.name, written)
            is_grouped = cells.matches(digits, f"[0-9]+(?:[{written}][0-9]+){{2,}}")
            if is_grouped.any() and mark == written:
                text = f"has {written!r} between thousands, but it marks decimals elsewhere."
                text += " A spreadsheet may have mangled the number: export it again."
                raise refusal("mangled", f"{_cell(part, is_grouped)} {text}", _as_text(part.name))
            rows = in_doubt & cells.mask(pc.match_substring(digits, written))
            if rows.any() and not mark:
                cell = digits[int(np.argmax(rows))].as_py()
                raise refusal(
                    "decimal",
                    f"{_cell(part, rows)} is ambiguous: the {written!r} may mark decimals or thousands.",
                    Advice("decimal", written, f"for {cell.replace(',', '.')}"),
                    Advice("decimal", _OTHER[written], f"for {cell.replace(written, '')}"),
                )
            has_comma[rows] = mark == ","
            self._note(part, rows & (mark != written), f"with {written!r} between thousands")
        with_comma = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
        chosen = pc.if_else(has_comma, with_comma, digits)
        return _to_floats(pc.replace_substring_regex(chosen, "[, '’]", ""))

    def _note(self, part: _Part, rows: np.ndarray, what: str, *advice: Advice) -> None:
        if rows.any():
            text = f"Read {counted(rows.sum(), 'cell')} {what}, first {_cell(part, rows)}."
            self.grid.notes.append(Note(what, text, *advice, places=[part.name]))


def _cell(part: _Part, rows: np.ndarray) -> str:
    row = int(np.argmax(rows))
    return f"{part.text[row].as_py()[:30]!r} (line {part.lines[row]}, column {part.name!r})"


def _as_text(name: str) -> Advice:
    return Advice("text", [name], "to keep the column as text")


def _marks_in(column: pa.Array) -> set[str]:
    text = cells.characters(column)
    return {mark for mark in ".," if mark.encode() in text}


def _votes(column: pa.Array) -> Counter[str]:
    """How many cells show each decimal mark, by being readable in one way only."""
    votes: Counter[str] = Counter()
    for shape, count in cells.count_shapes(column).items():
        for mark, weight in _vote(shape):
            votes[mark] += weight * count  # type: ignore[assignment]
    return votes


@lru_cache(maxsize=4096)
def _vote(shape: str) -> list[tuple[str, float]]:
    number = re.fullmatch(cells.NUMBER, cells.normal(shape))
    marks = [m for m in ".," if number and re.fullmatch(cells.MAGNITUDE[m], number["digits"])]
    return [(marks[0], 1 if marks[0] in shape else _HINT)] if len(marks) == 1 else []


def _winner(votes: Counter[str]) -> str | None:
    """The mark of all but the odd slip."""
    return next((mark for mark in votes if votes[mark] > 4 * votes[_OTHER[mark]]), None)


def _to_floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
