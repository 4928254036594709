"""From a grid of cells to named columns of data alone."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim._columns import plain_name
from pybiooptim._options import listed
from pybiooptim.tables import body, cells
from pybiooptim.tables.grid import Grid, Row
from pybiooptim.tables.header import Head, Header
from pybiooptim.tables.notes import Advice, Note, refusal
from pybiooptim.tables.options import ReadOptions

_HEAD_ROWS = 120
_ABOVE = "of titles, units or details above the data"


def lay_out(grid: Grid, options: ReadOptions) -> Grid:
    """Name the columns, and drop every row that is not data, with a note on each."""
    names: Row = list(grid.names)
    if not names:
        grid, names = _find_table(_oriented(grid.without_empty_rows(), options), options)
    # A day with no new lab results is ordinary, if the columns are known.
    if not len(grid) and not set(map(plain_name, names)) & set(options.kinds):
        raise refusal(
            "empty", f"It has the names {listed(filter(None, names))}, but no rows of data."
        )
    return grid if grid.names else _named(grid, names)


def _find_table(grid: Grid, options: ReadOptions) -> tuple[Grid, Row]:
    is_chosen = options.header is not None or bool(options.like.get("header_given"))
    grid.how["header_given"] = is_chosen
    place = int(np.searchsorted(grid.lines, options.header or 0))
    if options.header and options.header not in grid.lines[place : place + 1]:
        raise refusal("header", f"The header, line {options.header}, is empty. Lines count from 1.")
    if is_chosen and options.header is None:
        place = _remembered_row(grid, options.like)
    body.note_dropped(grid, np.arange(place), _ABOVE)
    above, grid = grid.rows(max(0, place - 10), place), grid.keep(slice(place, None))
    head = Head(grid.rows(0, _HEAD_ROWS), grid.lines)
    header = _find_header(head, options)
    _note_header(grid, header)
    data = grid.keep(slice(header.data_start, None))
    data = body.without_repeats(data, (above + head.rows[: header.data_start])[-10:])
    later = [row for row in body.header_rows(data, head.measured) if row]
    main = max(header.used, default=0)
    if not is_chosen and (later or sum(map(head.is_data, range(main))) > 2):
        first, rows = min(header.used, default=0), np.searchsorted(grid.lines, data.lines[later])
        raise body.several_tables(grid, [*head.headers_above(first), first, *rows.tolist()])
    end = body.table_end(data, later[0]) if later else len(data)
    body.note_dropped(data, np.arange(end, len(data)), "of a further table")
    data = body.without_summaries(data.keep(slice(0, end)))
    fields = grid.fields[header.used].max() if header.used and grid.fields is not None else None
    names, known = _aligned(data, header.names, fields), options.like.get("names", [])
    is_as_before = not header.used and options.like.get("header") == 0 and len(known) == len(names)
    return data, known if is_as_before else names


def _remembered_row(grid: Grid, like: dict[str, Any]) -> int:
    """The row of the table that was chosen before, which moves as the tables above it grow."""
    names = like.get("header_cells", like.get("names", []))
    shared = np.sum([cells.is_among(column, names) for column in grid.columns[:50]], axis=0)
    rows = np.flatnonzero(shared == shared.max())
    is_found = 2 * shared.max() > min(50, len(names))
    return int(rows[np.argmax(grid.lines[rows] == like.get("header"))]) if is_found else 0


def _oriented(grid: Grid, options: ReadOptions) -> Grid:
    if not len(grid):
        raise refusal("empty", "The file is empty.")
    transpose = options.transpose
    if transpose is None and _looks_transposed(grid.rows(0, 10)):
        if not options.like.get("transpose"):
            text = "It looks transposed: dates run along a row, and names down the first column."
            advice = Advice("transpose", True), Advice("transpose", False, "if it is not")
            raise refusal("transposed", text, *advice)
        transpose = True
    elif transpose is None and options.like.get("transpose"):
        first = {cells.normal(cell or "") for cell in grid.columns[0][:_HEAD_ROWS].to_pylist()}
        known = {cells.normal(name) for name in options.like.get("names", [])}
        transpose = 2 * len(first & known) > len(known)
    grid.how["transpose"] = bool(transpose)
    if not transpose:
        return grid
    text = "Read each row as a column; 'line' in other notes means the file's column."
    grid.notes.append(Note("transposed", text))
    columns = [pa.array(row, pa.string()) for row in grid.rows(0, len(grid))]
    values = None if grid.values is None else grid.values.T
    grid = Grid(columns, np.arange(1, len(grid.columns) + 1), grid.how, grid.notes, values=values)
    return grid.without_empty_rows()


def _looks_transposed(rows: list[Row]) -> bool:
    def dates(row: Row) -> int:
        return sum(cells.kind_of(cell) in ("date", "yearless") for cell in row[1:])

    dated = [place for place, row in enumerate(rows) if dates(row) >= max(2, len(row) / 2)]
    below = rows[dated[0] + 1 :] if len(dated) == 1 else []
    return bool(below) and all(cells.kind_of(row[0]) in ("word", "empty") for row in below)


def _find_header(head: Head, options: ReadOptions) -> Header:
    if options.header == 0:
        return Header([None] * len(head.rows[0]), [], 0)
    if options.header:
        return head.starting_at(0, 0)
    was_named = options.like.get("header") != 0
    return head.find(set(map(plain_name, options.like.get("names", []) * was_named)))


def _note_header(grid: Grid, header: Header) -> None:
    lines = grid.lines[header.used].tolist()
    grid.how["header"] = lines[0] if lines else 0
    if lines and grid.how["header_given"]:
        grid.how["header_cells"] = list(filter(None, grid.row(header.used[0])))
    if not lines:
        advice = Advice("header", int(grid.lines[0]), "if that line holds the names")
        grid.notes.append(Note("no header", "Found no header, so numbered the columns.", advice))
    elif len(lines) > 1:
        grid.notes.append(Note("stacked names", f"Joined the names on lines {listed(lines)}."))
    body.note_dropped(grid, np.setdiff1d(np.arange(header.data_start), header.used), _ABOVE)


def _aligned(grid: Grid, names: Row, fields: int | None) -> Row:
    """Make sure that each field lies under its own name. May merge or drop columns of `grid`."""
    if grid.fields is None or not len(grid):
        return names
    counts = grid.fields
    fields = fields or int(np.bincount(counts).argmax())
    if counts.min() > fields and _spills(grid, fields).any():
        _close_up(grid, fields)
    if (spills := _spills(grid, fields)).any():
        row = int(np.argmax(spills))
        raise refusal(
            "too many fields",
            f"Line {grid.lines[row]} has {counts[row]} fields where {fields} are expected. Quote "
            f"any cell that holds the separator {grid.how['separator']!r}.",
            Advice("header", ..., f"if the names are not on line {grid.how['header']}"),
            Advice("separator", ..., "if it is another"),
        )
    named = max((place + 1 for place, name in enumerate(names) if name), default=fields)
    if short := np.flatnonzero(counts < named).tolist():
        place = f"line {listed(grid.lines[short].tolist())}"
        if grid.how["separator"][0] == " ":
            raise refusal(
                "too few fields",
                f"There are fewer than {named} fields on {place}, and spaces do not show which is "
                "missing. Write NA in each empty cell, and quote names that hold a space.",
            )
        text = f"Took the last cells as empty where there are too few fields: {place}."
        grid.notes.append(Note("too few fields", text))
    return names[: len(grid.columns)]


def _spills(grid: Grid, fields: int) -> np.ndarray:
    beyond = [cells.mask(column.is_valid()) for column in grid.columns[fields:]]
    return np.any(beyond, axis=0) if beyond else np.zeros(len(grid), bool)


def _close_up(grid: Grid, fields: int) -> None:
    """Mend rows that all have more fields than there are names, where the cause is plain."""
    columns = grid.columns
    while columns[-1].null_count == len(grid):
        columns = columns[:-1]
    kinds = [cells.kind_of(cell) for cell in grid.row(0)]
    filled = [column for column in columns if column.null_count < len(grid)]
    if len(columns) == fields + 1 and "date" in kinds[:-1] and grid.how["separator"] == " ":
        at = kinds.index("date")
        if kinds[at + 1] == "clock":
            joined = pc.binary_join_element_wise(columns[at], columns[at + 1], " ")
            grid.columns = [*columns[:at], joined, *columns[at + 2 :]]
    elif len(filled) == fields:
        grid.columns = filled
        grid.notes.append(Note("empty fields", "Dropped the empty fields that the header lacks."))


def _named(grid: Grid, names: Row) -> Grid:
    """Give every column a name of its own, and drop those with neither name nor cells."""
    named, typed, renamed = {}, {}, []
    taken = set(names)
    for place, (name, column) in enumerate(zip(names, grid.columns, strict=True), start=1):
        if not name and column.null_count == len(grid):
            continue
        base = unique = unicodedata.normalize(
            "NFC", " ".join((name or f"column_{place}").removeprefix("# ").split())
        )
        count = 1
        while unique in named or (count > 1 and unique in taken):
            count += 1
            unique = f"{base}_{count}"
        if count > 1 or (not name and any(names)):
            renamed.append(unique)
        named[unique] = column
        if grid.values is not None:
            typed[unique] = pd.Series(grid.values[:, place - 1], dtype=object)
    if renamed:
        text = f"Named the columns with a blank or repeated name {listed(renamed)}."
        grid.notes.append(Note("renamed", text))
    return replace(grid, names=list(named), columns=list(named.values()), typed=typed, fields=None)
