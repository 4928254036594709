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


def label_batches(
    batches: dict[Path, list[Path]], remembered: list[int] | None
) -> tuple[list[str], list[int]]:
    """Label each batch by the part of its path that sets it apart.

    Also returns which parts those were (0 is the file, 1 its folder), so that a file which comes
    alone tomorrow can be labelled in the same way.
    """
    parts = [_parts(path, files[0]) for path, files in batches.items()]
    depth = max(map(len, parts))
    differing = [level for level in range(depth) if len({_label(p, [level]) for p in parts}) > 1]
    nearest = [min(level for level, part in enumerate(parts[0]) if part)]
    choices = [remembered or [], *([level] for level in differing), differing[::-1], nearest]
    for levels in choices:
        labels = [_label(path, levels) for path in parts]
        if all(labels) and len(set(labels)) == len(labels):
            return labels, levels
    return [str(path) for path in batches], nearest


def _parts(batch: Path, file: Path) -> list[str]:
    """The names from `file` upwards, blank below the batch's own path."""
    names = list(Path(os.path.abspath(batch)).parts[::-1])
    if batch == file:
        return [file.stem, *names[1:]]
    return ["", *names]


def _label(parts: list[str], levels: list[int]) -> str:
    return "/".join(parts[level] for level in levels if level < len(parts))
