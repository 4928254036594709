"""Workbooks and Parquet files as grids, and the choice of format by a file's first bytes."""

import datetime
import io
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pybiooptim._columns import plain_name
from pybiooptim.tables.delimited import read_delimited
from pybiooptim.tables.grid import Grid, columns_of, make_grid
from pybiooptim.tables.numbers import IN_DOUBT
from pybiooptim.tables.options import Options, counted, listed, option

_FIRST_TRUE_YEAR = 1930


def read_grid(path: Path, options: Options) -> Grid:
    data = path.read_bytes()
    if not data.strip():
        raise ValueError("The file is empty.")
    try:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _read_workbook(data, options)
        if data.startswith(b"PAR1\x15"):
            return _read_parquet(data)
    except (CalamineError, pa.ArrowException, OSError) as error:
        raise ValueError(f"It is damaged, locked by a password or not a table ({error}).") from None
    return read_delimited(data, options)


def _read_workbook(data: bytes, options: Options) -> Grid:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]

    def rows_of(name: str) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.to_python(skip_empty_area=False, preserve_errors=True)

    if options.sheet is not None:
        choices = [_find_sheet(names, options.sheet)]
    elif options.like.get("sheet") in names:
        choices = [options.like["sheet"]]
    else:
        choices = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    contents = {name: rows_of(name) for name in choices}
    choices = [name for name in choices if _holds_data(contents[name])] or choices[:1]
    if len(choices) != 1:
        raise ValueError(
            f"It has {counted(len(choices), 'sheet')} with data: {listed(choices, 12)}. "
            f"Choose one, as in {option('sheet', (choices or names or ['Data'])[0])}."
        )
    rows = contents[choices[0]]
    notes = [f"Read the sheet {choices[0]!r} and no other."] if len(names) > 1 else []
    if count := sum(_is_misformatted(cell) for row in rows for cell in row):
        notes.append(
            f"Read {counted(count, 'cell')} formatted as dates before {_FIRST_TRUE_YEAR} "
            "as the numbers that they hold."
        )
    if count := sum(isinstance(cell, datetime.timedelta) for row in rows for cell in row):
        notes.append(f"Read {counted(count, 'duration')} as hours.")
    columns = columns_of([[_as_text(cell) for cell in row] for row in rows])
    return make_grid(columns, how={"sheet": choices[0]}, notes=notes)


def _find_sheet(names: list[str], wanted: str | int) -> str:
    by_name = {plain_name(name): name for name in names}
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    found = (by_number | by_name).get(plain_name(wanted))
    if found is None:
        raise ValueError(
            f"There is no sheet {wanted!r}. Give a number from 1, or one of {listed(names, 12)}."
        )
    return found


def _holds_data(rows: list[list[Any]]) -> bool:
    return any(
        any(not isinstance(cell, str) for cell in row) or sum(cell != "" for cell in row) > 2
        for row in rows
    )


def _is_misformatted(cell: Any) -> bool:
    return isinstance(cell, datetime.date) and cell.year < _FIRST_TRUE_YEAR


def _as_text(cell: Any) -> str:
    """A typed cell as text that reads back as the same value under any decimal mark."""
    if _is_misformatted(cell):
        moment = datetime.datetime.fromisoformat(cell.isoformat())
        days = (moment - datetime.datetime(1899, 12, 31)) / datetime.timedelta(days=1)
        if 59 <= days < 60:  # the library gives one date for both
            return "59 or 60"
        cell = round(days + (days >= 60), 7)  # spreadsheets count a 29 February 1900
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    if isinstance(cell, datetime.timedelta):
        return _as_text(cell / datetime.timedelta(hours=1))
    return str(getattr(cell, "value", cell))  # an error cell has its text as `value`


def _read_parquet(data: bytes) -> Grid:
    table = pyarrow.parquet.read_table(pa.BufferReader(data))
    names, columns, notes = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            notes.append(f"Left out the column {name!r}, whose cells are of type {column.type}.")
            continue
        if pa.types.is_duration(column.type):
            column = pa.chunked_array([column.to_pandas() / datetime.timedelta(hours=1)])
            notes.append(f"Read the durations in {name!r} as hours.")
        text = column.cast(pa.string()).combine_chunks()
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            text = pc.replace_substring_regex(text, f"^(-?{IN_DOUBT})$", r"\10")
        names.append(name)
        columns.append(text)
    return make_grid(columns, names=names, notes=notes)
