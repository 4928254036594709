"""Whether several files are batches or one record, and what each batch is called."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._options import listed
from pybiooptim._splits import batch_spans, in_sequence
from pybiooptim.tables.notes import Advice, Note
from pybiooptim.tables.options import ReadOptions

Batches = dict[Path, list[Path]]
# A break between two files may be this many times the longest usual step within them.
_BREAK_STEPS = 2


def gather_tags(batches: Batches, sizes: dict[Path, int], tags: pd.Series) -> Batches:
    """Files or folders that each hold their own tags are parts of one batch: the folder above."""
    codes = np.split(tags.cat.codes.to_numpy(), np.cumsum(list(sizes.values()))[:-1])
    held = {file: set(pd.unique(own)) - {-1} for file, own in zip(sizes, codes, strict=True)}
    while True:
        sets = [set().union(*(held[file] for file in files)) for files in batches.values()]
        count = len(set().union(*sets))
        is_split = max(map(len, sets)) == 1 or sum(map(len, sets)) == count
        if not is_split or max(map(len, sets)) == count or all(p == p.parent for p in batches):
            return batches
        parents: Batches = {}
        for path, files in batches.items():
            parents.setdefault(path.absolute().parent, []).extend(files)
        batches = parents


def add_labels(
    table: pd.DataFrame,
    batches: Batches,
    sizes: dict[Path, int],
    options: ReadOptions,
    reading: dict[str, Any],
) -> list[Note]:
    """Give the rows a column with their batch's label, unless the files are one record."""
    name = options.batch or reading.get("batch") or "batch"
    was_labelled, reading["batch"] = bool(reading.get("batch")), None
    if (options.one_record and not options.batch) or (len(batches) == 1 and not was_labelled):
        return []
    if own := [column for column in table if plain_name(column) == plain_name(name)]:
        text = f"The files have a column {own[0]!r}, so got no labels."
        return [Note("labels", text)] * (len(batches) > 1)
    labels = _label_batches(batches, reading)
    runs = {file: run for run, files in enumerate(batches.values()) for file in files}
    rows = np.repeat([runs[file] for file in sizes], list(sizes.values()))
    is_open = options.time and options.one_record is None and not (options.batch or was_labelled)
    if is_open and _is_one_record(
        table, find_column(table, options.time), rows, bool(options.long)
    ):
        reading["one_record"] = True
        advice = Advice("batch", "run", "to keep them apart")
        return [Note("labels", "Took the files as one record.", advice)]
    reading["batch"] = name
    table.insert(0, name, pd.Series(labels).take(rows).array)
    text = f"Took each as a batch, labelled by its path in {name!r}: {listed(labels)}."
    return [Note("labels", text, *[Advice("one_record", True, "to join them")] * bool(is_open))]


def _is_one_record(table: pd.DataFrame, time: Any, runs: np.ndarray, is_long: bool) -> bool:
    """Whether the files mostly follow on from each other, as monthly exports do.

    As batches those would be scored by models that had seen later months.
    """
    if table[time].dtype.kind not in "Mmiuf":
        return False
    rows = pd.DataFrame({"time": table[time], "run": runs})
    is_again = not is_long and _repeats_agree(table, time)
    rows = rows.drop_duplicates("time" if is_again else None).sort_values("time")
    spans = batch_spans(rows["run"], rows["time"])
    breaks = (spans["start"] - spans["end"].shift()).iloc[1:]
    steps = rows.groupby("run")["time"].diff().dropna()
    is_close = steps.empty or breaks.empty or breaks.median() <= _BREAK_STEPS * steps.quantile(0.95)
    return bool(is_close) and in_sequence(spans, may_touch=True)


def _repeats_agree(table: pd.DataFrame, time: Any) -> bool:
    """Whether rows with one time are one row exported again, and not runs side by side.

    The later export may have filled in or corrected a few cells.
    """
    rows = table[table.duplicated(time, keep=False)]
    numbers = rows.drop(columns=time).select_dtypes("number")
    cells = numbers.loc[:, table[numbers.columns].nunique() > 1].groupby(rows[time])
    twice = cells.count() > 1
    differing = (cells.min() < cells.max()).sum().sum()
    return bool(differing <= 0.1 * twice.sum().sum())


def _label_batches(batches: Batches, reading: dict[str, Any]) -> list[str]:
    """Label each batch by the part of its path that sets it apart.

    `reading` remembers which parts those were (0 is the file, 1 its folder) and one such path, so
    that a file which comes alone tomorrow can be labelled in the same way.
    """
    parts = [_parts(path, files[0]) for path, files in batches.items()]
    depth = max(map(len, parts))
    differing = [level for level in range(depth) if len({_label(p, [level]) for p in parts}) > 1]
    nearest = [min(level for level, part in enumerate(parts[0]) if part)]
    choices = [
        [levels] * len(parts) for levels in (*([n] for n in differing), differing[::-1], nearest)
    ]
    if known := reading.get("label_parts"):
        choices.insert(0, [_levels(path, known, reading.get("label_example")) for path in parts])
    for choice in choices:
        labels = list(map(_label, parts, choice, strict=True))
        if all(labels) and len(set(labels)) == len(labels):
            break
    else:
        labels = [str(path) for path in batches]
    if not known:
        reading.update(label_parts=choice[0], label_example=parts[0][:2])
    return labels


def _levels(parts: list[str], known: list[int], example: list[str] | None) -> list[int]:
    """The remembered parts, unless this path is built otherwise: inbox/R10.csv for R9/log.csv."""
    file, folder = parts[:2]
    in_file, in_folder = map(_has_digit, (file, folder))
    if known == [0]:
        has_moved = example and _has_digit(example[0]) and folder != example[1]
        return [1] if has_moved and in_folder and not in_file else known
    is_renamed = file != example[0] if example and example[0] else in_file and not in_folder
    if not file or 0 in known or not is_renamed or (in_folder and not in_file):
        return known
    return [0] if in_file and not in_folder else [*known, 0]


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def _parts(batch: Path, file: Path) -> list[str]:
    """The names from `file` upwards, blank below the batch's own path."""
    names = list(Path(os.path.abspath(batch)).parts[::-1])
    if batch == file:
        return [file.stem, *names[1:]]
    return ["", *names]


def _label(parts: list[str], levels: list[int]) -> str:
    return "/".join(parts[level] for level in levels if level < len(parts))
