"""`read_table`: one or many files, as people save them, into one table."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import plain_name
from pybiooptim._parameters import refuse
from pybiooptim.tables.conversion import Conversion, naming
from pybiooptim.tables.formats import read_grid
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.layout import lay_out
from pybiooptim.tables.options import Options, listed, option
from pybiooptim.tables.sources import find_batches, label_batches

Source = str | os.PathLike[str]
MERGED = ("lab", "instrument")


def read_table(
    source: Source | Iterable[Source],
    *,
    like: dict[str, Any] | pd.DataFrame | None = None,
    batch: str | None = None,
    pattern: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    transpose: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    year: int | None = None,
    timezone: str | None = None,
    dates: Sequence[str] | None = None,
    text: Sequence[str] | None = None,
    missing: Sequence[str] | None = None,
    below_limit: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, workbooks or Parquet files into numbers, dates and text.

    No option is needed unless a file is ambiguous, and then a ValueError names the one to give.
    `attrs["notes"]` of the result lists all that was dropped or reinterpreted, and
    `attrs["reading"]` records how the files were read.

    Parameters
    ----------
    source : a path, a wildcard pattern, a folder, or a list of them
        Several are a batch each, labelled by the part of the path that differs.
    like : an earlier table, its `attrs["reading"]`, or a sensor's `reading_`
        Settles what this file leaves in doubt. What the file itself shows comes first.
    batch : the name of the column of labels, "batch" by default
    pattern : which files to take from folders, such as "online*"
    sheet : a worksheet's name, or its number from 1
    header : the line that holds the names, from 1; 0 if there is none
    transpose : whether the variables are in rows
    separator, encoding : of a text file
    decimal : "." or ",", for cells such as 1,234
    dayfirst, yearfirst : the order in dates such as 03/04/24
    year : the first row's year, for dates that have none
    timezone : the plant's, such as "Europe/Berlin"; times with offsets become its clock time
    dates : one column of dates stored as numbers, or the columns that make one date, largest first
    text : columns to keep as text
    missing : more markers of a missing value, such as "-9999"
    below_limit : what `<0.05` becomes: "half" (the default), "limit", "zero" or "missing"
    """
    given = {name: value for name, value in locals().items() if name in Options.__annotations__}
    memories = _memories(given.pop("like"))
    batches = find_batches(source, pattern or memories[0].get("pattern"))
    files = [file for files in batches.values() for file in files]
    options = _best_memory(files[0], [Options(memory, **given) for memory in memories])
    grids = {file: _load(file, options) for file in files}
    _match_names(grids, options)
    conversion = Conversion(grids, options)
    table = conversion.table()
    reading = _reading(conversion, options)
    notes = _file_notes(grids) + conversion.notes
    sizes = [sum(len(grids[file]) for file in files) for files in batches.values()]
    notes += _add_labels(table, batches, sizes, batch, reading)
    table.attrs = {"reading": reading, "notes": notes}
    return table


def _memories(like: Any) -> list[dict[str, Any]]:
    """What is remembered of the readings, and of each table that was merged into them."""
    if like is None:
        return [{}]
    reading = like.attrs.get("reading") if isinstance(like, pd.DataFrame) else like
    if not isinstance(reading, dict):
        refuse("like", type(like), "a table from read_table, or its attrs['reading']")
    reading = copy.deepcopy(reading)
    return [reading, *(reading[role] for role in MERGED if role in reading)]


def _best_memory(file: Path, choices: list[Options]) -> Options:
    """The memory whose columns are most like this file's."""

    def likeness(options: Options) -> float:
        try:
            names = set(map(plain_name, _load(file, options).names))
        except ValueError:
            return -1
        known = set(options.known_kinds())
        return len(names & known) / len(names | known)

    return max(choices, key=likeness) if len(choices) > 1 else choices[0]


def _load(file: Path, options: Options) -> Grid:
    with naming(file):
        return lay_out(read_grid(file, options), options)


def _match_names(grids: dict[Path, Grid], options: Options) -> None:
    """Spell each column as it was first spelled, and refuse files that are of different kinds."""
    known = list(options.like.get("columns", {}))
    first_path, first = next(iter(grids.items()))
    for path, grid in grids.items():
        spellings = {plain_name(name): name for name in known if name not in grid.names}
        for place, name in enumerate(grid.names):
            if name not in known:
                grid.names[place] = spellings.pop(plain_name(name), name)
        known += [name for name in grid.names if name not in known]
        shared = set(grid.names) & set(first.names)
        if 2 * len(shared) <= min(len(grid.names), len(first.names)):
            raise ValueError(
                f"{first_path} and {path} have different columns ({listed(first.names, 3)}; "
                f"{listed(grid.names, 3)}), so they are not batches of one table. To choose among "
                f"a folder's files, give {option('pattern', first_path.name)}."
            )
    everything = dict.fromkeys(name for grid in grids.values() for name in grid.names)
    for grid in grids.values():
        if absent := [name for name in everything if name not in grid.names]:
            grid.notes.append(f"Left {listed(absent)} empty, which only other files have.")


def _reading(conversion: Conversion, options: Options) -> dict[str, Any]:
    first = next(iter(conversion.grids.values()))
    is_alike = first.how.get("separator") == options.like.get("separator")
    return {
        **{key: value for key, value in options.like.items() if key != "lab_columns"},
        **options.inherited(),
        "separator": None,
        **first.how,
        "names": first.names,
        "columns": conversion.kinds,
        "decimal": conversion.decimal or (options.like.get("decimal") if is_alike else None),
        "date_orders": conversion.dates.orders,
        "dates": conversion.date_parts,
    }


def _file_notes(grids: dict[Path, Grid]) -> list[str]:
    """What holds for every file is said once."""
    counts = Counter(note for grid in grids.values() for note in set(grid.notes))
    notes = (
        note if counts[note] == len(grids) else f"{path}: {note}"
        for path, grid in grids.items()
        for note in grid.notes
    )
    return list(dict.fromkeys(notes))


def _add_labels(
    table: pd.DataFrame,
    batches: dict[Path, list[Path]],
    sizes: list[int],
    batch: str | None,
    reading: dict[str, Any],
) -> list[str]:
    name = batch or reading.get("batch") or "batch"
    is_labelled = len(batches) > 1 or bool(reading.get("batch"))
    reading["batch"] = None
    if not is_labelled:
        return []
    if own := [column for column in table if plain_name(column) == plain_name(name)]:
        return [f"The files have a column {own[0]!r}, so got no labels."] * (len(batches) > 1)
    labels = label_batches(batches, reading)
    reading["batch"] = name
    table.insert(0, name, pd.Series(labels).take(np.repeat(range(len(labels)), sizes)).array)
    return [f"Labelled the rows by their path, in {name!r}: {listed(labels)}."]
