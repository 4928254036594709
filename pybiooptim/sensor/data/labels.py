"""Inputs that hold text. Each label becomes a column of 0 and 1."""

from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Floats, Integers

MOST_LABELS = 50
_LIKE_A_NUMBER = r"[<>≤≥]?\s*[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?\s*%?"


def spelled(value: Any) -> str:
    """One spelling of a name, since a file with a gap reads batch 7 as 7.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value).strip()


def factorize(values: pd.Series) -> tuple[Integers, list[str]]:
    """Each cell's number in the list of names, which is in order of appearance, or -1."""
    codes, found = pd.factorize(values)
    alike, names = pd.factorize(np.array([spelled(value) for value in found], dtype=object))
    return np.append(alike, -1)[codes].astype(np.int64), list(names)


def find_labels(values: pd.Series) -> list[str] | None:
    """The labels of a text or categorical column. None for numbers, even with stray text."""
    if values.dtype.kind not in "OU":
        return None
    codes, names = factorize(values)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        is_number = pd.Series(names, dtype=object).str.fullmatch(_LIKE_A_NUMBER).to_numpy(bool)
        # A probe that says "Bad" most of the time still has many more numbers than words.
        if 2 * is_number.sum() > len(names) or 2 * is_number[codes[codes >= 0]].sum() > len(codes):
            return None
        if pd.api.types.infer_dtype(values) == "boolean":
            return None
    labels = sorted({name.casefold(): name for name in reversed(names) if name}.values())
    if len(labels) == 1:
        raise ValueError(
            f"The input {values.name!r} must hold numbers or several labels, but has only "
            f"{labels[0]!r}."
        )
    if len(labels) > MOST_LABELS:
        raise ValueError(
            f"The input {values.name!r} has {len(labels):,} different labels, such as "
            f"{labels[0]!r}, and the limit is {MOST_LABELS}. Group them or, if they are numbers or "
            "dates, read the file with pybiooptim.read_table."
        )
    return labels or None


def encode(values: pd.Series, labels: list[str]) -> Floats:
    """(rows, labels). An empty cell is NaN throughout, and a new label is 0 throughout."""
    codes, names = factorize(values)
    known = np.array([label.casefold() for label in labels])
    blank = np.full(len(labels), np.nan)
    return np.array([*(known == name.casefold() if name else blank for name in names), blank])[
        codes
    ]
