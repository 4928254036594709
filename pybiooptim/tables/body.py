"""The rows below the header that are not data: repeats, further tables, totals and footnotes."""

import re
from collections import Counter

import numpy as np
import pyarrow.compute as pc

from pybiooptim._options import listed
from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid, Row
from pybiooptim.tables.notes import Advice, Note, Refusal, counted, refusal

_FOOT_ROWS = 30
_MOST_HEADERS = 200
_IN_VALUES = cells.NUMERALS + b" :/T"
_SUMMARY = (
    r"(?i:(?:grand |sub-?|monthly |daily )?(?:totals?|sum|summe|gesamt|mittelwert|average|avg|mean"
    r"|median|min|max|minimum|maximum|count|std|stdev|std\.? ?dev|standard dev\w*)(?:[^a-z].*)?)"
    r"|.{0,2}(?:合计|总计|小计|平均|均值|最大|最小|最高|最低).{0,2}|# .*"
)


def note_dropped(grid: Grid, rows: np.ndarray, reason: str) -> None:
    if len(rows):
        first = " ".join(filter(None, grid.row(rows[0])))[:30]
        where = f"line {listed(grid.lines[rows].tolist())}; the first starts {first!r}"
        grid.notes.append(Note(reason, f"Skipped {counted(len(rows), 'row')} {reason} ({where})."))


def without_repeats(grid: Grid, above: list[Row]) -> Grid:
    """Drop copies of the rows above the data, as pasting exports together leaves them."""
    is_repeat = np.zeros(len(grid), bool)
    for row in above:
        is_same = np.full(len(grid), any(cells.kind_of(cell) == "word" for cell in row))
        for cell, column in sorted(zip(row, grid.columns, strict=True), key=lambda p: not p[0]):
            if not is_same.any():
                break
            is_same &= cells.mask(pc.equal(column, cell) if cell else column.is_null())
        is_repeat |= is_same
    # The details above each copy start as the first ones do, but hold values of their own.
    openings = {opening for row in above if cells.kind_of((opening := _opening(row))[1]) == "word"}
    for place in np.flatnonzero(is_repeat[1:] & ~is_repeat[:-1]).tolist():
        while place >= 0 and (_opening(row := grid.row(place)) in openings or _is_title(row)):
            is_repeat[place], place = True, place - 1
    note_dropped(grid, np.flatnonzero(is_repeat), "repeating the header")
    return grid.keep(~is_repeat)


def _opening(row: Row) -> tuple[int, str]:
    return next((place, cell) for place, cell in enumerate(row) if cell)


def _is_title(row: Row) -> bool:
    return len(row) > 2 and not any(row[1:]) and cells.kind_of(row[0]) == "word"


def header_rows(grid: Grid, measured: list[int]) -> list[int]:
    """The rows that have names where the data has values, and values below them."""
    words, values = np.zeros((2, len(grid)), np.int8)
    for column in (grid.columns[place] for place in measured[-4:] + measured[:-4][:4]):
        is_other = cells.holds_other(column, _IN_VALUES)
        rows = np.flatnonzero(is_other)
        words[rows] += ~cells.is_among(column.take(rows), cells.MARKERS)
        values += (np.diff(cells.starts(column)) > 1) & ~is_other  # "e" and "T" may be names
    found: list[int] = []
    for place in np.flatnonzero((words > 1) & (values == 0))[:_MOST_HEADERS].tolist():
        row = [grid.columns[column][place].as_py() for column in measured]
        names = {cell for cell in row if cells.kind_of(cell) == "word"}
        is_wide = 3 * sum(cell in names for cell in row) > len(row) and len(names) >= min(
            3, len(row)
        )
        if is_wide and not _count_values(row) and place - 1 not in found[-1:]:
            below = sum(map(_count_values, grid.rows(place + 1, place + 5)))
            found += [place] * (below >= min(len(names), 3 * len(row) // 4))
    return found


def table_end(grid: Grid, header: int) -> int:
    """Where the table above this header ends, which is before the next one's title."""
    while header > 1 and not _count_values(grid.row(header - 1)):
        header -= 1
    return header


def several_tables(grid: Grid, headers: list[int]) -> Refusal:
    ends = [*(table_end(grid, place) for place in headers[1:]), len(grid)]
    parts = (grid.keep(slice(start + 1, end)) for start, end in zip(headers, ends, strict=True))
    sizes = [len(without_summaries(part)) for part in parts]
    tables = sorted(zip(headers, sizes, strict=True), key=lambda table: -table[1])
    advice = (
        Advice(
            "header",
            int(grid.lines[start]),
            f"for {counted(size, 'row')} of {listed(filter(None, grid.row(start)), 3)}",
        )
        for start, size in tables[:12]
    )
    lines = listed(grid.lines[headers].tolist(), 12)
    return refusal("several tables", f"It holds more than one table, on lines {lines}.", *advice)


def _count_values(row: Row) -> int:
    return sum(cells.kind_of(cell) in cells.VALUES for cell in row)


def without_summaries(grid: Grid) -> Grid:
    labels = next((column for column in grid.columns if column.null_count < len(grid)), None)
    if labels is None:
        return grid
    kinds = Counter(map(cells.kind_of, cells.sample(labels)))
    is_keyed = sum(kinds[kind] for kind in cells.VALUES) > kinds["word"] / 4
    # Among dates or numbers, "Total" cannot be data wherever it stands.
    found = cells.holds_other(labels, _IN_VALUES) if is_keyed else np.zeros(len(grid), bool)
    found[found] = cells.matches(labels.filter(found), _SUMMARY)
    end = len(grid)
    while end > max(1, len(grid) - _FOOT_ROWS) and (
        found[end - 1] or _is_foot(grid, end - 1, is_keyed)
    ):
        end -= 1
    found[end:] = True
    note_dropped(grid, np.flatnonzero(found), "of totals, statistics or footnotes")
    return grid.keep(slice(0, end)).keep(~found[:end])


def _is_foot(grid: Grid, place: int, is_keyed: bool) -> bool:
    row = grid.row(place)
    column, first = _opening(row)
    kinds = {cells.kind_of(cell) for cell in row if cell}
    if cells.kind_of(first) != "word" or "date" in kinds:
        return False
    if len(row) > 1 and row[0] and kinds == {"word"} and (is_keyed or first == "```"):
        return True
    # A label that is used higher up is data, and so is one such as "Max-2".
    is_summary = re.fullmatch(_SUMMARY, first) and not first[-1].isdigit()
    return bool(is_summary) and not cells.is_among(grid.columns[column][:place], [first]).any()
