"""From a grid of cells to named columns of data alone."""

import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim._columns import plain_name
from pybiooptim.tables import body, cells
from pybiooptim.tables.grid import Grid, Row
from pybiooptim.tables.header import Head, Header
from pybiooptim.tables.options import Options, listed, option

_HEAD_ROWS = 120


def lay_out(grid: Grid, options: Options) -> Grid:
    """Name the columns, and drop every row that is not data, with a note on each."""
    if not grid.names:
        grid = _oriented(grid.without_empty_rows(), options)
        place = int(np.searchsorted(grid.lines, options.header or 0))
        head = Head(grid.rows(0, place + _HEAD_ROWS), grid.lines)
        header = _find_header(grid, head, place, options)
        _note_header(grid, header)
        fields = grid.fields[header.used].max() if header.used and grid.fields is not None else None
        above = head.rows[: header.data_start][-10:]
        grid = body.without_repeats(grid.keep(slice(header.data_start, None)), above)
        is_chosen = options.header is not None or bool(options.like.get("header_given"))
        grid.how["header_given"] = is_chosen
        grid = body.without_summaries(body.first_table(grid, head.measured, is_chosen))
        names = _aligned(grid, header.names, fields)
        if not header.used and options.like.get("header") == 0:
            known = options.like["names"]
            names = known if len(known) == len(names) else names
    else:
        names = list(grid.names)
    # A day with no new lab results is ordinary, if the columns are known.
    if not len(grid) and not set(map(plain_name, names)) & set(options.known_kinds()):
        raise ValueError(f"It has the names {listed(filter(None, names))}, but no rows of data.")
    return _named(grid, names)


def _oriented(grid: Grid, options: Options) -> Grid:
    if not len(grid):
        raise ValueError("The file is empty.")
    transpose = options.transpose
    if transpose is None and _looks_transposed(grid.rows(0, 10)):
        if not options.like.get("transpose"):
            raise ValueError(
                "It looks transposed: dates run along a row, and names down the first column. "
                f"Give {option('transpose', True)}, or {option('transpose', False)} if it is not."
            )
        transpose = True
    elif transpose is None and options.like:
        first = {cells.normal(row[0] or "") for row in grid.rows(0, _HEAD_ROWS)}
        known = {cells.normal(name) for name in options.like.get("names", [])}
        transpose = options.like.get("transpose") and 2 * len(first & known) > len(known)
    grid.how["transpose"] = bool(transpose)
    if not transpose:
        return grid
    grid.notes.append("Read each row as a column; 'line' in other notes means the file's column.")
    columns = [pa.array(row, pa.string()) for row in grid.rows(0, len(grid))]
    lines = np.arange(1, len(grid.columns) + 1)
    return replace(grid, columns=columns, lines=lines, fields=None).without_empty_rows()


def _looks_transposed(rows: list[Row]) -> bool:
    def dates(row: Row) -> int:
        return sum(cells.kind_of(cell) in ("date", "yearless") for cell in row[1:])

    dated = [place for place, row in enumerate(rows) if dates(row) >= max(2, len(row) / 2)]
    below = rows[dated[0] + 1 :] if len(dated) == 1 else []
    return bool(below) and all(cells.kind_of(row[0]) in ("word", "empty") for row in below)


def _find_header(grid: Grid, head: Head, place: int, options: Options) -> Header:
    if options.header == 0:
        return Header([None] * len(grid.columns), [], 0)
    if options.header is None:
        was_named = options.like.get("header") != 0
        header = head.find(set(map(plain_name, options.like.get("names", []) * was_named)))
        main = max(header.used, default=0)
        if sum(map(head.is_data, range(main))) > 2 and not options.like.get("header_given"):
            body.refuse_several_tables(grid.lines[main])
        return header
    if options.header not in grid.lines[place : place + 1]:
        raise ValueError(f"header={options.header} names an empty line. Lines count from 1.")
    return head.starting_at(place, place)


def _note_header(grid: Grid, header: Header) -> None:
    lines = grid.lines[header.used].tolist()
    grid.how["header"] = lines[0] if lines else 0
    if not lines:
        grid.notes.append(
            "Found no header, so the columns are numbered. If a line holds the names, give it, "
            f"as in {option('header', 1)}."
        )
    elif len(lines) > 1:
        grid.notes.append(f"Joined the names on lines {listed(lines)}.")
    skipped = [row for row in range(header.data_start) if row not in header.used]
    body.note_dropped(grid, skipped, "of titles, units or details above the data")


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
        raise ValueError(
            f"Line {grid.lines[row]} has {counts[row]} fields where {fields} are expected. Quote "
            f"any cell that holds the separator {grid.how['separator']!r}, or give the line of the "
            f"names, as in {option('header', 2)}, or the separator, "
            f"as in {option('separator', ';')}."
        )
    named = max((place + 1 for place, name in enumerate(names) if name), default=fields)
    if short := np.flatnonzero(counts < named).tolist():
        place = f"line {listed(grid.lines[short].tolist())}"
        if grid.how["separator"][0] == " ":
            raise ValueError(
                f"There are fewer than {named} fields on {place}, and spaces do not show which is "
                "missing. Write NA in each empty cell, and quote names that hold a space."
            )
        grid.notes.append(f"Took the last cells as empty where there are too few fields: {place}.")
    return names[: len(grid.columns)]


def _spills(grid: Grid, fields: int) -> np.ndarray:
    beyond = [cells.mask(column.is_valid()) for column in grid.columns[fields:]]
    return np.any(beyond, axis=0) if beyond else np.zeros(len(grid), bool)


def _close_up(grid: Grid, fields: int) -> None:
    """Mend rows that all have more fields than there are names, where the cause is plain."""
    columns = grid.columns
    while columns[-1].null_count == len(grid):
        columns = columns[:-1]
    kinds = [cells.kind_of(cell) for cell in grid.rows(0, 1)[0]]
    filled = [column for column in columns if column.null_count < len(grid)]
    if len(columns) == fields + 1 and "date" in kinds[:-1] and grid.how["separator"] == " ":
        at = kinds.index("date")
        if kinds[at + 1] == "clock":
            joined = pc.binary_join_element_wise(columns[at], columns[at + 1], " ")
            grid.columns = [*columns[:at], joined, *columns[at + 2 :]]
    elif len(filled) == fields:
        grid.columns = filled
        grid.notes.append("Dropped the empty fields that the rows have and the header lacks.")


def _named(grid: Grid, names: Row) -> Grid:
    """Give every column a name of its own, and drop those with neither name nor cells."""
    named, renamed = {}, []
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
    if renamed:
        grid.notes.append(f"Named the columns with a blank or repeated name {listed(renamed)}.")
    return replace(grid, names=list(named), columns=list(named.values()))
