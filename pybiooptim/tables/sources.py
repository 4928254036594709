"""From the paths, patterns and folders given to a list of files, each with its batch's label."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pybiooptim._parameters import refuse
from pybiooptim.tables.options import listed

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}


def find_batches(source: Any, pattern: str | None) -> dict[Path, list[Path]]:
    """Each batch's path and its files. One folder stands for its entries, as a batch each."""
    is_one = isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)
    given = [source] if is_one else list(source)
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        refuse("source", source, "a path, or a list of at least one path")
    paths = [match for path in given for match in _expand(Path(path).expanduser())]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"A file is given twice among {listed(map(str, paths))}.")
    batches = {path: _files_in(path, pattern) if path.is_dir() else [path] for path in paths}
    for path, files in batches.items():
        if not files:
            raise ValueError(f"The folder {path} holds no {pattern or 'table'} files.")
    if len(paths) > 1 or not paths[0].is_dir():
        return batches
    entries: dict[Path, list[Path]] = {}
    for file in batches[paths[0]]:
        entries.setdefault(paths[0] / file.relative_to(paths[0]).parts[0], []).append(file)
    return entries


def _expand(path: Path) -> list[Path]:
    # Windows shells pass wildcards on unexpanded.
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))), key=_natural)
    if not matches:
        raise FileNotFoundError(f"There is no file {path}.")
    return matches


def _files_in(folder: Path, pattern: str | None) -> list[Path]:
    def is_wanted(file: Path) -> bool:
        if any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts):
            return False
        if pattern is None:
            return file.suffix.lower() in _SUFFIXES
        return Path(str(file).lower()).match(pattern.lower())

    return sorted((f for f in folder.rglob("*") if f.is_file() and is_wanted(f)), key=_natural)


def _natural(path: Path) -> str:
    """A sort key that puts run2 before run10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def label_batches(batches: dict[Path, list[Path]], reading: dict[str, Any]) -> list[str]:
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
        labels = list(map(_label, parts, choice))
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
