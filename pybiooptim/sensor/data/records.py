"""Rows as plain arrays, at each stage of their way: readings, examples and stored lab values."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pybiooptim._types import Booleans, Floats, Integers

# NumPy sorts and searches complex numbers by real part, then imaginary part. That makes one
# number a two-part key, which is searched many times faster than a structured array.
Keys = NDArray[np.complex128]


def pair(major: Any, minor: Any) -> Keys:
    keys = np.empty(np.broadcast(major, minor).shape, dtype=complex)
    keys.real, keys.imag = major, minor
    return keys


@dataclass(frozen=True)
class Keyed:
    """Arrays with one entry per row. A batch and a time name a row."""

    batch: Integers
    time: Floats
    arrival: Integers  # the update that first brought the row, counting the fit as 0

    def __len__(self) -> int:
        return len(self.time)

    @property
    def keys(self) -> Keys:
        return pair(self.batch, self.time)

    @property
    def identity(self) -> tuple[Integers, Floats, Integers]:
        """The first three arguments of the same rows' next stage."""
        return self.batch, self.time, self.arrival

    def take(self, index: Any) -> Self:
        if isinstance(index, slice) and index.indices(len(self)) == (0, len(self), 1):
            return self
        return type(self)(**{name: values[index] for name, values in vars(self).items()})

    def join(self, other: Self) -> Self:
        both = {name: (values, getattr(other, name)) for name, values in vars(self).items()}
        return type(self)(**{name: np.concatenate(parts) for name, parts in both.items()})


@dataclass(frozen=True)
class Results(Keyed):
    """Rows with lab values, `y`.

    A result below a limit is only known to lie in `y` ± `margin`. One above the lab's range is `y`
    or more, and its margin is inf.
    """

    margin: Floats = field(default=None, kw_only=True)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.margin is None:
            object.__setattr__(self, "margin", np.zeros(len(self)))

    @property
    def censored(self) -> Booleans:
        return self.margin > 0

    @property
    def above(self) -> Booleans:
        return self.margin == np.inf

    @property
    def below(self) -> Booleans:
        return self.censored & ~self.above

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the most that each result may be."""
        y = vars(self)["y"]
        return np.where(self.above, y, y - self.margin), y + self.margin

    def judged(self, predictions: Floats) -> Floats:
        """Predictions as they are scored: any within a result's margin is exactly right."""
        beyond = predictions - np.clip(predictions, *self.ends)
        return np.where(self.censored, vars(self)["y"] + beyond, predictions)


@dataclass(frozen=True)
class Readings(Results):
    """Rows as the plant gave them. An empty cell is NaN."""

    x: Floats  # (rows, inputs)
    y: Floats

    @property
    def sampled(self) -> Booleans:
        return ~np.isnan(self.y)

    def examples(self, features: Floats, fill_variance: Floats | None = None) -> Examples:
        added = np.zeros(len(self)) if fill_variance is None else fill_variance
        return Examples(*self.identity, features, self.y, added, margin=self.margin)


@dataclass(frozen=True)
class Examples(Results):
    """Rows as the models see them."""

    features: Floats  # the inputs with their gaps filled, then their lags and averages
    y: Floats
    fill_variance: Floats  # what the filled gaps add to the squared error of a prediction

    @property
    def plain(self) -> Examples:
        """Without what a subclass adds, so that rows of two kinds can be joined."""
        return Examples(
            *self.identity, self.features, self.y, self.fill_variance, margin=self.margin
        )


@dataclass(frozen=True)
class Labs(Examples):
    """Lab values in the sensor's memory, with what it had said of each."""

    frozen: Floats  # the ensemble's prediction; the lab correction learns the rest
    error: Floats  # y less the prediction, over the expected spread; NaN if it may set no interval
    prediction: Floats  # NaN if the value is not monitored
    width: Floats  # half of the interval that was promised

    @classmethod
    def unscored(cls, rows: Examples, frozen: Floats) -> Labs:
        return cls(
            *rows.identity, rows.features, rows.y, rows.fill_variance, frozen,
            *np.full((3, len(rows)), np.nan), margin=rows.margin,
        )  # fmt: skip

    @property
    def monitored(self) -> Booleans:
        return ~np.isnan(self.prediction)

    @property
    def residuals(self) -> Examples:
        missed = self.y - self.frozen
        return Examples(
            *self.identity, self.features, missed, self.fill_variance, margin=self.margin
        )

    def detection_limits(self, known: Integers) -> Floats:
        """The newest limit among the first `known`, or any lower value measured since; else 0."""
        return _least_since(self.below, self.y + self.margin, known, 0.0)

    def range_tops(self, known: Integers) -> Floats:
        """Likewise the top of the lab's range, or any higher value measured since; else inf."""
        return -_least_since(self.above, -self.y, known, -np.inf)

    @property
    def distance(self) -> Floats:
        """How far each prediction was from its lab value."""
        return np.abs(self.y - self.judged(self.prediction))


def _least_since(marks: Booleans, values: Floats, known: Integers, otherwise: float) -> Floats:
    """Among the first `known` values, the least from the last marked one on."""
    if not marks.any():
        return np.full(len(known), otherwise)
    seen = np.cumsum(marks)
    least = pd.Series(values).groupby(seen).cummin().to_numpy()
    return np.r_[otherwise, np.where(seen > 0, least, otherwise)][known]


def merge_repeats(rows: Readings) -> Readings:
    """Sort by batch and time, and make one row of each key: a cell's last value stands."""
    keys = rows.keys
    if (keys[1:] > keys[:-1]).all():
        return rows
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.r_[True, keys[1:] != keys[:-1]]
    merged = rows.take(order[first])
    repeats, place = order[~first], np.cumsum(first)[~first] - 1
    margins = np.where(rows.sampled, rows.margin, np.nan)  # a margin goes with its lab value
    columns = (*merged.x.T, merged.y, merged.margin), (*rows.x.T, rows.y, margins)
    for kept, given in zip(*columns, strict=True):
        values = given[repeats]
        present = ~np.isnan(values)
        # np.unique finds the first of each place, so search from the end.
        places, last = np.unique(place[present][::-1], return_index=True)
        kept[places] = values[present][::-1][last]
    return merged


def overruled(rows: Readings, merged: Readings) -> Booleans:
    """Which of `rows` lost a value to a later row with the same key, when they were `merged`."""
    if len(merged) == len(rows):
        return np.zeros(len(rows), dtype=bool)
    kept = merged.take(locate(merged.keys, rows.keys))
    given, standing = np.column_stack([rows.x, rows.y]), np.column_stack([kept.x, kept.y])
    return np.asarray((differs(given, standing) & ~np.isnan(given)).any(axis=1))


def locate(sorted_keys: Keys, keys: Keys) -> Integers:
    """The position of each of `keys` in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    place = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[place] == keys, place, -1)


def differs(first: Floats, second: Floats) -> Booleans:
    """Where two arrays differ, two missing values being alike."""
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def gaps(batch: Integers, time: Floats) -> Floats:
    """The times between neighbouring rows of one batch. The rows are sorted."""
    return np.diff(time)[np.diff(batch) == 0]


def typical_gap(rows: Keyed, quantile: float = 0.5) -> float:
    """The usual time between sorted rows, or NaN."""
    between = gaps(rows.batch, rows.time)
    return float(np.quantile(between, quantile)) if len(between) else np.nan


def last_times(rows: Keyed) -> Floats:
    """By batch number; -inf for a batch with no rows."""
    ends = np.full(rows.batch.max(initial=0) + 1, -np.inf)
    np.maximum.at(ends, rows.batch, rows.time)
    return ends


def distinct(values: Integers) -> tuple[Integers, Integers]:
    """The sorted values, once each, and every value's place among those."""
    if (values == values[:1]).all():  # as for one reading, where np.unique is ten times slower
        return values[:1], np.zeros(len(values), dtype=np.int64)
    return np.unique(values, return_inverse=True)


def running_counts(marks: Booleans) -> Integers:
    """How many of the first 0, 1, 2 and so on are marked."""
    counts = np.zeros(len(marks) + 1, dtype=np.int64)
    marks.cumsum(out=counts[1:])
    return counts


def count(marks: Booleans) -> int:
    return int(np.count_nonzero(marks))
