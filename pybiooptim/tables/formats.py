"""The choice of format by a file's first bytes, and Parquet files as grids."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from pybiooptim.tables.delimited import read_delimited
from pybiooptim.tables.grid import Grid, trimmed
from pybiooptim.tables.notes import Note, refusal
from pybiooptim.tables.options import ReadOptions
from pybiooptim.tables.workbooks import read_workbook

# zipfile raises a RuntimeError for an archive that is locked, or packed by an unknown method.
_DAMAGE = CalamineError, pa.ArrowException, zipfile.BadZipFile, zlib.error, OSError, RuntimeError


def read_grid(path: Path, options: ReadOptions) -> Grid:
    data = path.read_bytes()
    if not data or data.isspace():
        raise refusal("empty", "The file is empty.")
    try:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(data, options)
        if data.startswith(b"PAR1\x15"):
            return _read_parquet(data)
    except _DAMAGE as error:
        text = f"It is damaged, locked by a password or not a table ({error})."
        raise refusal("damaged", text) from None
    grid = read_delimited(data, options)
    del data  # a long file is held once at a time: as bytes, in chunks, or as whole columns
    for place, column in enumerate(grid.columns):
        grid.columns[place] = trimmed(column.combine_chunks())
    return grid


def _read_parquet(data: bytes) -> Grid:
    table = pyarrow.parquet.read_table(pa.BufferReader(data))
    grid = Grid([], np.arange(1, len(table) + 1), how={"parquet": True})
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_nested(kind) or "binary" in str(kind):
            text = f"Left out the column {name!r}, whose cells are of type {kind}."
            grid.notes.append(Note("nested", text, places=[name]))
            continue
        grid.names.append(name)
        if "string" in str(kind) or pa.types.is_time(kind) or pa.types.is_null(kind):
            grid.columns.append(trimmed(column.cast(pa.string()).combine_chunks()))
            continue
        grid.columns.append(pa.nulls(len(table), pa.string()))
        if pa.types.is_decimal(kind) or (pa.types.is_boolean(kind) and column.null_count):
            grid.typed[name] = pd.Series(column.to_pylist(), dtype=float)
        else:
            column = column.cast(kind)
            grid.typed[name] = pa.table({name: column}).to_pandas(date_as_object=False)[name]
    return grid
