"""Rows and lab values as plain arrays, and how a repeated row merges into the stored one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pybiooptim._types import Floats, Integers

# NumPy sorts and searches complex numbers by real part, then imaginary part, which makes one
# number a two-part key.
Keys = NDArray[np.complex128]


def pair(major: Any, minor: Any) -> Keys:
    keys = np.empty(np.broadcast(major, minor).shape, dtype=complex)
    keys.real, keys.imag = major, minor
    return keys


@dataclass(frozen=True)
class Records:
    """Rows of a table. A missing value is NaN."""

    batch: Integers  # numbered in the order in which the batches ran
    time: Floats
    x: Floats  # (rows, inputs)
    y: Floats

    def __len__(self) -> int:
        return len(self.time)

    @property
    def keys(self) -> Keys:
        return pair(self.batch, self.time)

    def take(self, index: Any) -> Self:
        return type(self)(**{name: values[index] for name, values in vars(self).items()})

    def join(self, other: Self) -> Self:
        both = {name: (values, getattr(other, name)) for name, values in vars(self).items()}
        return type(self)(**{name: np.concatenate(parts) for name, parts in both.items()})


@dataclass(frozen=True)
class Labs(Records):
    """Rows that have a lab value. Here `x` holds the filled inputs, then their history."""

    baseline: Floats  # what the frozen models say of the row; the lab correction learns the rest
    error: Floats  # held-out error over the expected spread; NaN if the row was never held out

    @property
    def missed(self) -> Records:
        return Records(self.batch, self.time, self.x, self.y - self.baseline)


def merge_repeats(rows: Records) -> Records:
    """Sort by batch and time, and make one row of each key: a cell's last value stands."""
    keys = rows.keys
    if (keys[1:] > keys[:-1]).all():
        return rows
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.r_[True, keys[1:] != keys[:-1]]
    merged = rows.take(order[first])
    repeats, place = order[~first], np.cumsum(first)[~first] - 1
    for kept, given in zip((*merged.x.T, merged.y), (*rows.x.T, rows.y), strict=True):
        values = given[repeats]
        present = ~np.isnan(values)
        # np.unique finds the first of each place, so search from the end.
        places, last = np.unique(place[present][::-1], return_index=True)
        kept[places] = values[present][::-1][last]
    return merged


def locate(sorted_keys: Keys, keys: Keys) -> Integers:
    """The position of each of `keys` in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    place = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[place] == keys, place, -1)


def differs(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """Where two arrays differ, two missing values being alike."""
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def typical_gap(rows: Records, quantile: float = 0.5) -> float:
    """The usual time between neighbouring rows of one batch, or NaN. `rows` are sorted."""
    gaps = np.diff(rows.time)[np.diff(rows.batch) == 0]
    return float(np.quantile(gaps, quantile)) if len(gaps) else np.nan
