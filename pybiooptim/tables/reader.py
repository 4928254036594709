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
from pybiooptim._options import option
from pybiooptim._parameters import refuse
from pybiooptim.tables import batches, qualifiers
from pybiooptim.tables.columns import Columns
from pybiooptim.tables.conversion import convert
from pybiooptim.tables.formats import read_grid
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.layout import lay_out
from pybiooptim.tables.long import long_hint, tags_of, widen
from pybiooptim.tables.notes import Advice, Note, Refusal, listed, one_per_kind, refusal
from pybiooptim.tables.options import Options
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
    """Read delimited text, workbooks or Parquet files into numbers, dates and text.

    Every option defaults to None, which leaves it to the file. Where that is ambiguous, a
    ValueError names the option to give. `attrs["notes"]` of the result lists what was dropped or
    reinterpreted, and `attrs["reading"]` records how the files were read.

    Parameters
    ----------
    source : path or list of paths. Files, folders or wildcard patterns; several are a batch each.
    like : DataFrame or dict. An earlier table or a sensor's `reading_`, to settle doubts.
    batch : str. The name of the column of batch labels, "batch" unless given.
    time : str. The time column. With it, files that follow on from each other are one record.
    one_record : bool. Whether several files are one record, and so get no labels.
    pattern : str. Which files to take from folders, such as "online*".
    sheet : str or int. A worksheet's name, or its number from 1.
    header : int. The line that holds the names, from 1; 0 if there is none.
    transpose : bool. Whether the variables are in rows.
    long : list of str. With one row per tag: the column or columns of names, then that of values.
    step : str or float. With `long`, the span to average over, such as "10min".
    separator, encoding, decimal : str. Of a text file; `decimal` is "." or ",".
    dayfirst, yearfirst : bool. The order in dates such as 03/04/24.
    year : int. The first row's year, for dates that have none.
    timezone : str. The plant's, such as "Europe/Berlin"; times with offsets become its clock time.
    dates : list of str. A column of dates stored as numbers, or one date's columns, largest first.
    date_format : str. For a rare spelling of dates, in `strptime` codes such as "%d%b%Y:%H:%M".
    day_starts : str. When the date changes, such as "07:00" in a log that is kept by shift.
    text : list of str. Columns to keep as text.
    missing : list of str. More markers of a missing value, such as "-9999".
    quality : list of str. A column of qualities, then the codes in it that are good.
    below_limit : str. What `<0.05` becomes: "half" unless given, "limit", "zero" or "missing".

    Examples
    --------
    >>> read_table("tags.csv", long=("TagName", "Value"), step="10min")  # doctest: +SKIP
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "like")}
    if batch and one_record:
        raise ValueError(f"Give {option('batch')} or {option('one_record', True)}, not both.")
    memories = _memories(like)
    entries = find_batches(source, pattern or memories[0].get("pattern"))
    files = [file for files in entries.values() for file in files]
    options = _best_memory(files[0], [Options(memory, given) for memory in memories])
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


def _memories(like: Any) -> list[dict[str, Any]]:
    """What is remembered of the readings, and of each table that was merged into them."""
    if like is None:
        return [{}]
    reading = like.attrs.get("reading") if isinstance(like, pd.DataFrame) else like
    if not isinstance(reading, dict):
        refuse("like", type(like), "a table from read_table, or its attrs['reading']")
    reading = copy.deepcopy(reading)
    reading.pop("lab_columns", None)
    return [reading, *(reading[role] for role in ("lab", "instrument") if role in reading)]


def _best_memory(file: Path, choices: list[Options]) -> Options:
    """The memory whose columns are most like this file's."""

    def likeness(options: Options) -> float:
        try:
            names = set(map(plain_name, _load(file, options).names))
        except ValueError:
            return -1
        return len(names & set(options.kinds)) / len(names | set(options.kinds))

    return max(choices, key=likeness) if len(choices) > 1 else choices[0]


def _load(file: Path, options: Options) -> Grid:
    try:
        return lay_out(read_grid(file, options), options)
    except ValueError as error:
        note = error.note if isinstance(error, Refusal) else Note("unreadable", str(error))
        raise Refusal(note.changed(f"{file}: {note.text}", [str(file)])) from None


def _convert(
    files: list[Path], options: Options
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


def _match_names(grids: dict[Path, Grid], options: Options) -> None:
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
