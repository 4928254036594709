"""`read_table`: one or many files, as people save them, into one table."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pybiooptim._columns import plain_name
from pybiooptim._options import listed, option
from pybiooptim._parameters import refuse
from pybiooptim.tables import batches, qualifiers
from pybiooptim.tables.columns import Columns
from pybiooptim.tables.conversion import convert
from pybiooptim.tables.formats import read_grid
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.layout import lay_out
from pybiooptim.tables.long import long_hint, tags_of, widen
from pybiooptim.tables.notes import Advice, Note, Refusal, one_per_kind, refusal
from pybiooptim.tables.options import ReadOptions
from pybiooptim.tables.sources import find_batches

Source = str | os.PathLike[str]


def read_table(
    source: Source | Iterable[Source],
    *,
    like: dict[str, Any] | pd.DataFrame | None = None,
    batch: str | None = None,
    time: str | None = None,
    one_record: bool | None = None,
    pattern: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    transpose: bool | None = None,
    long: Sequence[str] | None = None,
    step: Any = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    year: int | None = None,
    timezone: str | None = None,
    dates: Sequence[str] | None = None,
    date_format: str | None = None,
    day_starts: str | None = None,
    text: Sequence[str] | None = None,
    missing: Sequence[str] | None = None,
    quality: Sequence[str] | None = None,
    below_limit: str | None = None,
) -> pd.DataFrame:
    r"""Read delimited text, workbooks or Parquet files into one table of numbers, dates and text.

    Start with no options: the separator, the header, the decimal mark and the order of day and
    month are worked out from the file. Where the file is ambiguous, the error names the option that
    settles it.

    Parameters
    ----------
    source : str, path or list of them
        Files, folders or wildcard patterns. Several files are taken as one batch each.
    like : DataFrame or dict, default None
        An earlier table from this function, its ``attrs["reading"]``, or a sensor's ``reading_``.
        What the new file leaves in doubt is read as it was then.
    batch : str, default None
        The column of batch labels. If the files lack it, it is made from their paths. None means
        ``"batch"``.
    time : str, default None
        The time column. With it, files that follow on from each other, such as monthly exports,
        are read as one record.
    one_record : bool, default None
        True joins several files into one record with no batch labels, and False keeps them apart.
    pattern : str, default None
        Which files to take from folders, such as ``"online*"``. None takes every table file.
    sheet : str or int, default None
        A worksheet's name, or its number from 1. It is needed if several sheets hold data.
    header : int, default None
        The line that holds the column names, counted from 1, or 0 if there is none.
    transpose : bool, default None
        Whether each row of the file is a variable, with the dates running along the top.
    long : list of str, default None
        For a file with one row per tag or analyte: the column (or columns) of names, and then the
        column of values. The result has a column for each name.
    step : str, timedelta or float, default None
        With `long`, the span of time to average over, such as ``"10min"``, or a number if the times
        are numbers. None gives a row for each time in the file.
    separator : str, default None
        The character between a text file's fields, or ``"tab"`` or ``"space"``.
    encoding : str, default None
        A text file's encoding. It is needed for any but UTF-8, UTF-16, GBK and Windows-1252.
    decimal : {".", ","}, default None
        The decimal mark, for numbers such as 1,234 that could be read in two ways.
    dayfirst : bool, default None
        Whether 03/04/2024 is the 3rd of April (True) or the 4th of March (False).
    yearfirst : bool, default None
        Whether 24/03/15 starts with the year.
    year : int, default None
        The first row's year, for dates such as 31-Jan that have none.
    timezone : str, default None
        The plant's zone, such as ``"Europe/Berlin"``. Times with an offset become the clock time
        there. With None they become UTC.
    dates : list of str, default None
        One column of dates that are stored as numbers, or the columns that make up one date, with
        the largest part first.
    date_format : str, default None
        A rare spelling of dates, in the codes of ``strptime``, such as ``"%d%b%Y:%H:%M"``.
    day_starts : str, default None
        The time at which the date changes, such as ``"07:00"`` in a log that is kept by shift.
    text : list of str, default None
        Columns to keep as text, whatever they look like.
    missing : list of str, default None
        Further markers of a missing value, such as ``"-9999"``.
    quality : list of str, default None
        A column of quality codes, followed by the codes that mean good. Values with any other code
        become missing.
    below_limit : {"half", "limit", "zero", "missing"}, default None
        What a result below the detection limit, such as ``<0.05``, becomes. None means half the
        limit.

    Returns
    -------
    DataFrame
        Its ``attrs["notes"]`` lists what was dropped or reinterpreted, and ``attrs["reading"]``
        records how the files were read.

    Raises
    ------
    pybiooptim.tables.Refusal
        If a file is ambiguous or damaged. It is a kind of ValueError.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pybiooptim as pbo
    >>> _ = Path("log.csv").write_text("Time;Temp\n13.03.2024 08:00;31,5\n13.03.2024 08:10;Bad\n")
    >>> pbo.read_table("log.csv")
                     Time  Temp
    0 2024-03-13 08:00:00  31.5
    1 2024-03-13 08:10:00   NaN
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "like")}
    if batch and one_record:
        raise ValueError(f"Give {option('batch')} or {option('one_record', True)}, not both.")
    earlier = _earlier_readings(like)
    entries = find_batches(source, pattern or earlier[0].get("pattern"))
    files = [file for files in entries.values() for file in files]
    options = _most_alike(files[0], [ReadOptions(each, given) for each in earlier])
    sizes, table, reading, notes = _convert(files, options)
    tags = tags_of(table, options) if options.long else None
    if tags is not None:
        entries = batches.gather_tags(entries, sizes, tags)
    notes += batches.add_labels(table, entries, sizes, options, reading)
    notes += qualifiers.substitute_limits(table, tags, options, reading)
    if tags is None and step is not None:
        refuse("step", step, f"given together with {option('long')}")
    if tags is None:
        notes += long_hint(table)
    else:
        table, more = widen(table, tags, options, reading)
        notes += more
    table.attrs = {"reading": reading, "notes": one_per_kind(notes)}
    return table


def _earlier_readings(like: Any) -> list[dict[str, Any]]:
    """What is remembered of the readings, and of each table that was merged into them."""
    if like is None:
        return [{}]
    reading = like.attrs.get("reading") if isinstance(like, pd.DataFrame) else like
    if not isinstance(reading, dict):
        refuse("like", type(like), "a table from read_table, or its attrs['reading']")
    reading = copy.deepcopy(reading)
    reading.pop("lab_columns", None)
    return [reading, *(reading[role] for role in ("lab", "instrument") if role in reading)]


def _most_alike(file: Path, choices: list[ReadOptions]) -> ReadOptions:
    """The options of the earlier table whose columns are most like this file's."""

    def likeness(options: ReadOptions) -> float:
        try:
            names = set(map(plain_name, _load(file, options).names))
        except ValueError:
            return -1
        return len(names & set(options.kinds)) / len(names | set(options.kinds))

    return max(choices, key=likeness) if len(choices) > 1 else choices[0]


def _load(file: Path, options: ReadOptions) -> Grid:
    try:
        return lay_out(read_grid(file, options), options)
    except ValueError as error:
        note = error.note if isinstance(error, Refusal) else Note("unreadable", str(error))
        raise Refusal(note.changed(f"{file}: {note.text}", [str(file)])) from None


def _convert(
    files: list[Path], options: ReadOptions
) -> tuple[dict[Path, int], pd.DataFrame, dict[str, Any], list[Note]]:
    """Each file's number of rows, their table, how it was read, and the notes."""
    grids = {file: _load(file, options) for file in files}
    first = grids[files[0]]
    options.recall_layout(first.names)
    for path, grid in grids.items():
        if "file" in options.long[:-1] and "file" not in map(plain_name, grid.names):
            grid.names.append("file")
            grid.columns.append(pa.repeat(path.stem, len(grid)))
    _match_names(grids, options)
    columns = Columns(grids, options)
    table, learned = convert(columns)
    columns.clear()  # they refer to each other, so their text would wait for the garbage collector
    reading = options.like | options.to_remember() | {"separator": None} | first.how | learned
    reading["names"] = [name for name in first.names if name != "file"]
    counts = Counter(note for grid in grids.values() for note in set(grid.notes))
    notes = [
        note if counts[note] == len(grids) else note.changed(f"{path}: {note.text}", [str(path)])
        for path, grid in grids.items()
        for note in grid.notes
    ]
    sizes = {path: len(grid) for path, grid in grids.items()}
    return sizes, table, reading, notes + columns.notes


def _match_names(grids: dict[Path, Grid], options: ReadOptions) -> None:
    """Spell each column as it was first spelled, and refuse files that are of different kinds."""
    known = dict.fromkeys(options.like.get("columns", {}))
    first_path, first = next(iter(grids.items()))
    for path, grid in grids.items():
        spellings = {plain_name(name): name for name in known.keys() - set(grid.names)}
        new = {n: n if n in known else spellings.pop(plain_name(n), n) for n in grid.names}
        grid.names, grid.typed = list(new.values()), {new[n]: v for n, v in grid.typed.items()}
        known |= dict.fromkeys(grid.names)
        if 2 * len(set(grid.names) & set(first.names)) <= min(len(grid.names), len(first.names)):
            raise refusal(
                "different files",
                f"{first_path} and {path} have different columns ({listed(first.names, 3)}; "
                f"{listed(grid.names, 3)}), so they are not batches of one table.",
                Advice("pattern", first_path.name, "to choose among a folder's files"),
            )
    everything = {name for grid in grids.values() for name in grid.names}
    for grid in grids.values():
        if absent := sorted(everything - set(grid.names)):
            text = f"Left {listed(absent)} empty, which only other files have."
            grid.notes.append(Note("absent", text))
