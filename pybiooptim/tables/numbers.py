"""Columns of text as numbers: decimal marks, markers and qualified results."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.columns import NUMERIC, Column, Columns
from pybiooptim.tables.notes import Advice
from pybiooptim.tables.options import ReadOptions

_IN_DOUBT = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMERIC_MARKER = r"-?\d+\.?\d*(?:[eE][-+]?\d+)?"  # matched by value, however the file spells it
_OTHER = {".": ",", ",": "."}
# A cell that shows its decimal mark outvotes any number such as 1,234,567, which has no decimals
# and may be a mangled 1.234567.
_SURE_VOTE = 10**9


def read_numbers(columns: Columns) -> str | None:
    """Give the numeric columns their values, and return the first file's decimal mark."""
    options, files = columns.options, []
    stored = {column: column.stored_as(float) for column in columns.of_kind(*NUMERIC)}
    unread = [column.without(own) for column, own in stored.items()]
    for grid, start in zip(columns.grids.values(), columns.starts, strict=False):
        parts = [column.part(slice(start, start + len(grid))) for column in unread]
        files.append(_File(parts, grid.how.get("separator"), options))
    for file in files:
        shown = {other.mark for other in files if other.separator == file.separator} - {None}
        file.others_mark = shown.pop() if len(shown) == 1 else None
    codes = [float(code) for code in options.missing if re.fullmatch(_NUMERIC_MARKER, code)]
    for column, own in stored.items():
        found = [file.read(file.columns[column.name]) for file in files]
        values, sides = map(np.concatenate, zip(*found, strict=True))
        column.is_below, column.is_above = sides < 0, sides > 0
        values = values if own is None else np.where(own.isna(), values, own.astype(float))
        is_code = (np.isinf(values) | np.isin(values, codes)) & (sides == 0)
        column.report(is_code, "with a marker as missing")
        values[is_code], column.values = np.nan, values
    return options.decimal or files[0].others_mark or files[0].remembered


class _File:
    """Reads the numeric columns of one file, which share its decimal mark."""

    def __init__(self, columns: list[Column], separator: str | None, options: ReadOptions) -> None:
        self.columns = {column.name: column for column in columns}
        self.separator, self.options = separator, options
        self.present = {column.name: _marks_in(column.text) for column in columns}
        self.votes = {column.name: _votes(cells.thinned(column.text)) for column in columns}
        expected = {mark for votes in self.votes.values() for mark in votes}
        expected = expected or ({"."} if separator != ";" else set())
        for name, present in self.present.items():
            # Searching every cell is slow, and could only confirm a mark that is expected anyway.
            if len(present) > 1 or (present and not self.votes[name] and present != expected):
                self.votes[name] = _votes(self.columns[name].text)
        self.mark = _winner(sum(self.votes.values(), Counter()))
        self.others_mark: str | None = None
        is_alike = options.like.get("separator") == separator
        self.remembered: str | None = options.like.get("decimal") if is_alike else None

    def read(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """The values, and -1 or 1 at limits (inf if unstated) that a result is below or above."""
        text, sides = column.text, np.zeros(len(column.text), np.int8)
        is_written = cells.holds_other(text, cells.NUMERALS)
        for markers in (self.options.missing, cells.MARKERS):  # some, such as "--", are numerals
            is_written |= cells.is_among(text, markers)
            if (values := self._plain(column.name, cells.blank(text, is_written))) is not None:
                break
        else:
            values, is_written = np.empty(len(text)), sides == 0
        if is_written.any():
            values = values.copy()
            values[is_written], sides[is_written] = self._written(column.part(is_written))
        return values, sides

    def _plain(self, name: str, text: pa.Array) -> np.ndarray | None:
        """The quick way, for a column of bare numbers with one decimal mark."""
        marks = self.present[name] if len(self.present[name]) < 2 else _marks_in(text)
        if len(marks) > 1 or any(self._mark_of(name, mark) != mark for mark in marks):
            return None
        if "," in marks:
            text = cells.with_characters(text, cells.characters(text).replace(b",", b"."))
        try:
            return _to_floats(text)
        except pa.ArrowInvalid:
            return None

    def _mark_of(self, name: str, written: str) -> str | None:
        """The decimal mark for a cell such as 1,234 in this column, whose mark is `written`."""
        votes = self.votes[name]
        if self.options.decimal or votes.total() >= _SURE_VOTE:
            return self.options.decimal or _winner(votes)
        usual = "." if written == "." and self.separator != ";" else None
        return self.mark or _winner(votes) or self.others_mark or self.remembered or usual

    def _written(self, part: Column) -> tuple[np.ndarray, np.ndarray]:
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
        is_above = cells.matches(bound, "[>≥]=?") & np.isfinite(values)
        is_flagged = (cells.matches(bound, "E") | cells.matches(flag, ".+")) & ~is_below
        is_lost = cells.mask(part.text.is_valid()) & np.isnan(values) & ~is_missing
        part.report(is_missing, "with a marker as missing")
        part.report(is_accounted, "with brackets or a trailing minus as negative")
        part.report(cells.matches(after, " ?%"), "without the percent sign")
        part.report(is_flagged, "without the lab's qualifier")
        part.report(is_true | is_false, "with true or false as 1 or 0")
        advice = [] if self.options.long else [part.keep_as_text]
        part.report(is_lost, "with no plain number as missing", *advice)
        return values, np.select([is_below, is_above], [-1, 1])

    def _magnitudes(self, part: Column, digits: pa.Array) -> np.ndarray:
        has_comma = ~cells.matches(digits, cells.MAGNITUDE["."]) & cells.mask(digits.is_valid())
        in_doubt = cells.matches(digits, _IN_DOUBT)
        for written in ".,":
            mark = self._mark_of(part.name, written)
            is_grouped = cells.matches(digits, f"[0-9]+(?:[{written}][0-9]+){{2,}}")
            if is_grouped.any() and mark == written:
                why = f"has {written!r} between thousands, but elsewhere it marks decimals. "
                why += "A spreadsheet may have mangled the number, so export it again"
                raise part.refusal("mangled", is_grouped, why, part.keep_as_text)
            rows = in_doubt & cells.mask(pc.match_substring(digits, written))
            if rows.any() and not mark:
                cell = digits[int(np.argmax(rows))].as_py()
                readings = {
                    written: cell.replace(",", "."),
                    _OTHER[written]: cell.replace(written, ""),
                }
                advice = (Advice("decimal", own, f"for {value}") for own, value in readings.items())
                why = f"is ambiguous: the {written!r} may mark decimals or thousands"
                raise part.refusal("decimal", rows, why, *advice)
            has_comma[rows] = mark == ","
            part.report(rows & (mark != written), f"with {written!r} between thousands")
        with_comma = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
        chosen = pc.if_else(has_comma, with_comma, digits)
        return _to_floats(pc.replace_substring_regex(chosen, "[, '’]", ""))


def _marks_in(column: pa.Array) -> set[str]:
    text = cells.characters(column)
    return {mark for mark in ".," if mark.encode() in text}


def _votes(column: pa.Array) -> Counter[str]:
    """The decimal marks that the cells show, by being readable in one way only."""
    votes: Counter[str] = Counter()
    for shape, count in cells.count_shapes(column).items():
        if mark := _only_mark(shape):
            votes[mark] += count * (_SURE_VOTE if mark in shape else 1)
    return votes


@lru_cache(maxsize=4096)
def _only_mark(shape: str) -> str | None:
    number = re.fullmatch(cells.NUMBER, cells.normal(shape))
    marks = [m for m in ".," if number and re.fullmatch(cells.MAGNITUDE[m], number["digits"])]
    return marks[0] if len(marks) == 1 else None


def _winner(votes: Counter[str]) -> str | None:
    """The mark of all but the odd slip."""
    return next((mark for mark in votes if votes[mark] > 4 * votes[_OTHER[mark]]), None)


def _to_floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
