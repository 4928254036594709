"""One sheet of a workbook as a grid."""

import datetime
import io
import re
import zipfile
from typing import Any

import numpy as np
import python_calamine as calamine

from pybiooptim._columns import plain_name
from pybiooptim._options import listed
from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid, columns_of, trimmed
from pybiooptim.tables.notes import Advice, Note, counted, refusal
from pybiooptim.tables.options import ReadOptions

_FIRST_TRUE_YEAR = 1930
_FROM_1904 = re.compile(rb'date1904="(?:1|true)"|\x22\0\x02\0\x01\0\x0e\0')  # in xlsx and in xls
_FORMULA = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')
_PLACE = rb"(?P<place>(?P<column>[A-Z]+)(?P<row>\d+))"
_CELL = re.compile(rb'<c r="' + _PLACE + rb'"[^>]*(?<!/)>.*?</c>', re.DOTALL)
_NOTES = {
    "sheet": "Read the sheet {} and no other.",
    "stray cells": "Left out the cell {}, far from all others.",
    "merged cells": "Repeated the merged cell on line {} in the rows that it spans.",
    "formulas": "The formula in {} seems never to have been calculated. Open the file and save it.",
}
Rows = list[list[Any]]


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    parts: dict[str, bytes] = {}
    strays: dict[str, list[str]] = {}
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        data, strays = _without_strays(data, parts)
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    name, (rows, filled) = _choose_sheet(book, options)
    part = f"xl/worksheets/sheet{book.sheet_names.index(name) + 1}.xml"
    found = {
        "sheet": [name] * (len(book.sheet_names) > 1),
        "stray cells": strays.get(part),
        "merged cells": filled,
        "formulas": _uncalculated(parts.get(part, b"")),
    }
    notes = [Note(kind, _NOTES[kind].format(listed(own, 3))) for kind, own in found.items() if own]
    values = np.array(rows, object, ndmin=2)[: len(rows)]
    notes += _as_numbers(
        values, bool(_FROM_1904.search(parts.get("xl/workbook.xml", data[:20_000])))
    )
    texts = map(trimmed, columns_of([list(map(_as_text, row)) for row in values.tolist()]))
    return Grid(list(texts), np.arange(1, len(rows) + 1), {"sheet": name}, notes, values=values)


def _uncalculated(xml: bytes) -> list[str]:
    """A program that writes formulas without calculating them leaves them empty, or all 0."""
    formulas = _FORMULA.findall(xml) if b"</f>" in xml else []
    are_unset = all(value in (b"", b"0") for _, value in formulas)
    return [cell.decode() for cell, value in formulas if are_unset or not value]


def _far_cells(xml: bytes) -> list[re.Match[bytes]]:
    """The cells over 10,000 rows below the rest, or past column ZZ of a narrow sheet."""
    last, is_wide = xml.count(b"<row ") + 10_000, b'r="ZZ' in xml or b'r="AAA' in xml

    def is_far(cell: re.Match[bytes]) -> bool:
        return int(cell["row"]) > last or (len(cell["column"]) > 2 and not is_wide)

    corner = re.search(rb'<dimension ref="\w+:' + _PLACE, xml)
    return list(filter(is_far, _CELL.finditer(xml))) if corner and is_far(corner) else []


def _without_strays(data: bytes, parts: dict[str, bytes]) -> tuple[bytes, dict[str, list[str]]]:
    """Calamine holds every cell up to the furthest, so one at Z1048576 would take a gigabyte."""
    strays: dict[str, list[str]] = {}
    for name in [name for name in parts if name.startswith("xl/worksheets/sheet")]:
        far = _far_cells(parts[name])
        for cell in far if len(far) <= 20 else ():
            parts[name] = parts[name].replace(cell[0], b"")
            strays.setdefault(name, []).append(cell["place"].decode())
    if not strays:
        return data, strays
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue(), strays


def _choose_sheet(
    book: calamine.CalamineWorkbook, options: ReadOptions
) -> tuple[str, tuple[Rows, list[int]]]:
    sheets = [
        sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    names = [sheet.name for sheet in sheets]
    choices = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if options.sheet is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {plain_name(name): name for name in names} | {name: name for name in names}
        choices = [known.get(str(options.sheet)) or known.get(plain_name(options.sheet), "")]
        if not choices[0]:
            raise refusal("sheet", f"There is no sheet {options.sheet!r}, only {listed(names)}.")
    elif options.like.get("sheet") in names:
        choices = [options.like["sheet"]]
    contents = {name: _rows_of(book, name) for name in choices}
    fullest = sorted(choices, key=lambda name: -len(contents[name][0]))[:1]
    choices = [name for name in choices if any(map(_is_data, contents[name][0]))] or fullest
    if len(choices) != 1:
        text = f"It has {counted(len(choices), 'sheet')} with data: {listed(choices, 12)}."
        raise refusal("sheet", text, *(Advice("sheet", name) for name in choices[:3]))
    return choices[0], contents[choices[0]]


def _rows_of(book: calamine.CalamineWorkbook, name: str) -> tuple[Rows, list[int]]:
    """The sheet's cells, and the lines of those that were merged down rows of data and repeated."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows: Rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    filled = set()
    for (top, left), (bottom, _) in merged:
        below = rows[top + 1 : bottom + 1]
        if any(cells.kind_of(_as_text(cell)) in cells.VALUES for row in below for cell in row):
            filled.add(top + 1)
            for row in below:
                row[left : left + 1] = rows[top][left : left + 1]
    return rows, sorted(filled)


def _is_data(row: list[Any]) -> bool:
    return any(not isinstance(cell, str) for cell in row) or sum(cell != "" for cell in row) > 2


def _as_numbers(values: np.ndarray, is_1904: bool) -> list[Note]:
    """Turn durations, and numbers that were formatted as dates by mistake, into numbers."""
    notes = {}
    for place, cell in enumerate(values.ravel().tolist()):
        if isinstance(cell, datetime.timedelta):
            values.flat[place] = cell / datetime.timedelta(hours=1)
            notes["durations"] = "Read the durations as hours."
        elif isinstance(cell, datetime.date) and cell.year < _FIRST_TRUE_YEAR:
            start = np.datetime64("1904-01-01" if is_1904 else "1899-12-31")
            days = round(float((np.datetime64(cell) - start) / np.timedelta64(1, "D")), 7)
            # Spreadsheets count a 29 February 1900, for which calamine gives the day before.
            from_1900 = "59 or 60" if 59 <= days < 60 else round(days + (days >= 60), 7)
            values.flat[place] = days if is_1904 else from_1900
            notes["early dates"] = f"Read dates before {_FIRST_TRUE_YEAR} as the numbers they hold."
    return [Note(kind, text) for kind, text in notes.items()]


def _as_text(cell: Any) -> str:
    """How a cell reads as a name or a label. Its value is never taken from this."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(getattr(cell, "value", cell))  # an error cell has its text as `value`
