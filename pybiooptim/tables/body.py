"""The rows below the header that are not data: repeats, further tables, totals and footnotes."""

import re
from collections import Counter
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid, Row
from pybiooptim.tables.options import counted, listed, option

_FOOT_ROWS = 30
_SUMMARY = (
    r"(?i:(?:grand |sub-?|monthly |daily )?(?:totals?|sum|summe|gesamt|mittelwert|average|avg|mean"
    r"|median|min|max|minimum|maximum|count|std|stdev|std\.? ?dev)(?:[^a-z].*)?)"
    r"|.{0,2}(?:合计|总计|小计|平均|均值|最大|最小|最高|最低).{0,2}"
)


def note_dropped(grid: Grid, rows: list[int], reason: str) -> None:
    if rows:
        first = " ".join(filter(None, grid.rows(rows[0], rows[0] + 1)[0]))
        grid.notes.append(
            f"Skipped {counted(len(rows), 'row')} {reason} "
            f"(line {listed(grid.lines[rows].tolist())}; the first starts {first[:30]!r})."
        )


def refuse_several_tables(line: int) -> NoReturn:
    raise ValueError(
        f"It holds more than one table: there is data above the names on line {line}. Give the "
        f"line of the wanted table's names, as in {option('header', int(line))}."
    )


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
    note_dropped(grid, np.flatnonzero(is_repeat).tolist(), "repeating the header")
    return grid.keep(~is_repeat)


def first_table(grid: Grid, measured: list[int], is_chosen: bool) -> Grid:
    """The rows down to the next header, under which the columns may mean something else."""
    words = np.zeros(len(grid), int)
    for column in (grid.columns[place] for place in measured[-4:] + measured[:-4][:4]):
        rows = np.flatnonzero(cells.holds_other(column, cells.NUMERALS + b" :/T"))
        words[rows] += ~cells.is_among(column.take(rows), cells.MARKERS)
    for place in (np.flatnonzero(words[1:-1] > 1)[:_FOOT_ROWS] + 1).tolist():
        row = [grid.columns[column][place].as_py() for column in measured]
        kinds = [cells.kind_of(cell) for cell in row]
        names = {cell for cell, kind in zip(row, kinds, strict=True) if kind == "word"}
        is_wide = 3 * kinds.count("word") > len(row)
        if is_wide and len(names) >= min(3, len(row)) and not set(kinds) & set(cells.VALUES):
            below = [cell for row in grid.rows(place + 1, place + 5) for cell in row]
            if sum(cells.kind_of(cell) in cells.VALUES for cell in below) < len(names):
                continue
            if not is_chosen:
                refuse_several_tables(grid.lines[place])
            while place > 1 and not _has_values(grid.rows(place - 1, place)[0]):
                place -= 1  # its title
            note_dropped(grid, list(range(place, len(grid))), "of a further table")
            return grid.keep(slice(0, place))
    return grid


def _has_values(row: Row) -> bool:
    return any(cells.kind_of(cell) in cells.VALUES for cell in row)


def without_summaries(grid: Grid) -> Grid:
    labels = next((column for column in grid.columns if column.null_count < len(grid)), None)
    if labels is None:
        return grid
    kinds = Counter(map(cells.kind_of, cells.sample(labels)))
    is_keyed = sum(kinds[kind] for kind in cells.VALUES) > kinds["word"] / 4
    # Among dates or numbers, "Total" cannot be data wherever it stands.
    found = cells.matches(labels, _SUMMARY).copy() if is_keyed else np.zeros(len(grid), bool)
    end = len(grid)
    while end > max(1, len(grid) - _FOOT_ROWS) and (
        found[end - 1] or _is_foot(grid, end - 1, is_keyed)
    ):
        end -= 1
    found[end:] = True
    note_dropped(grid, np.flatnonzero(found).tolist(), "of totals, statistics or footnotes")
    return grid.keep(slice(0, end)).keep(~found[:end])


def _is_foot(grid: Grid, place: int, is_keyed: bool) -> bool:
    row = grid.rows(place, place + 1)[0]
    filled = [cell for cell in row if cell]
    kinds = [cells.kind_of(cell) for cell in filled]
    if kinds[0] != "word" or "date" in kinds:
        return False
    if len(row) > 1 and row[0] and set(kinds) == {"word"} and (is_keyed or filled == ["```"]):
        return True
    # A label that is used higher up is data, and so is one such as "Max-2".
    above = grid.columns[row.index(filled[0])][:place]
    is_data = filled[0][-1].isdigit() or cells.is_among(above, filled[:1]).any()
    return bool(re.fullmatch(_SUMMARY, filled[0])) and not is_data
