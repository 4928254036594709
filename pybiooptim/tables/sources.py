"""From the paths, patterns and folders given to a list of files by batch."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pybiooptim._options import listed
from pybiooptim._parameters import refuse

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
