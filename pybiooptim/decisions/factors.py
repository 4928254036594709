"""The values that a factor may take, and the way to them from the unit cube that is searched."""

import math
import warnings
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import plain_name
from pybiooptim._series import parse_numbers
from pybiooptim._types import Booleans, Floats

MOST_LEVELS = 100_000
MOST_CATEGORIES = 100
_FORMS = (
    "a pair (low, high), a range of whole numbers, a list of levels, or one value to hold it at"
)


@dataclass(frozen=True)
class Interval:
    """Any number from `low` to `high`."""

    low: float
    high: float

    def at(self, share: Floats) -> Floats:
        """Rounded to a thousandth of the interval or finer, which no experiment can tell apart."""
        width = self.high - self.low
        digits = min(3 - math.floor(math.log10(width)), 300)
        return np.round(self.low + share * width, digits).clip(self.low, self.high) + 0.0

    def share(self, values: Floats) -> Floats:
        return ((values - self.low) / (self.high - self.low)).clip(0, 1)

    def allows(self, values: Floats) -> Booleans:
        return (self.low <= values) & (values <= self.high)


@dataclass(frozen=True)
class Levels:
    """One of some sorted `numbers`. For categories those are places in the list of `labels`."""

    numbers: np.ndarray
    labels: tuple[Any, ...] = ()

    def at(self, share: Floats) -> Floats:
        count = len(self.numbers)
        return self.numbers[np.minimum(share * count, count - 1).astype(np.intp)]

    def share(self, values: Floats) -> Floats:
        count = len(self.numbers)
        return (np.minimum(np.searchsorted(self.numbers, values), count - 1) + 0.5) / count

    def allows(self, values: Floats) -> Booleans:
        return self.at(self.share(values)) == values


Factor = Interval | Levels


def labels_of(factor: Factor) -> tuple[Any, ...]:
    return factor.labels if isinstance(factor, Levels) else ()


def decode(factors: Iterable[Factor], shares: Floats) -> Floats:
    """Rows of the unit cube as rows of numbers."""
    columns = [factor.at(share) for factor, share in zip(factors, shares.T, strict=True)]
    return np.array(columns, dtype=float).T


def encode(factors: Iterable[Factor], values: Floats) -> Floats:
    """Rows of numbers as rows of the unit cube, moved inside it where they lie outside."""
    return np.array([f.share(column) for f, column in zip(factors, values.T, strict=True)]).T


def allowed(factors: Iterable[Factor], values: Floats) -> Booleans:
    """Which rows of numbers lie within the bounds."""
    return np.all([f.allows(column) for f, column in zip(factors, values.T, strict=True)], axis=0)


def as_column(factor: Factor, numbers: Floats) -> Any:
    """The values as the user gave them: labels, whole numbers or floats."""
    if isinstance(factor, Interval):
        return numbers
    if factor.labels:
        return [factor.labels[int(place)] for place in numbers]
    return numbers.astype(factor.numbers.dtype)


def read_column(factor: Factor, column: pd.Series) -> Floats:
    """A table's column as numbers. Categories that are not on offer are numbered last."""
    labels = labels_of(factor)
    if not labels:
        return parse_numbers(column)
    places = {_key(label): place for place, label in enumerate(labels)}
    keys = ["" if pd.isna(cell) else _key(cell) for cell in column]
    numbers = [places.setdefault(key, len(places)) if key else np.nan for key in keys]
    _check_categories(column.name, len(places))
    untried = [label for label in labels if _key(label) not in keys]
    if untried and (others := list(places)[len(labels) :]):
        message = f"{column.name!r} has {others} in the runs, and never {untried}. Is one misspelt?"
        warnings.warn(message, stacklevel=2)
    return np.array(numbers, dtype=float)


def read_factor(name: Any, given: Any) -> Factor:
    """Read one entry of `bounds`."""
    if isinstance(given, range) and given[MOST_LEVELS:]:
        raise ValueError(f"{name!r} has over {MOST_LEVELS:,} levels. Give its two ends instead.")
    is_one = isinstance(given, str | Real | np.bool_)
    if not is_one and (isinstance(given, Mapping) or not isinstance(given, Iterable)):
        raise ValueError(f"{name!r} needs {_FORMS}, not {given!r}.")
    values = [given] if is_one else list(given)
    if not values or not all(map(_is_level, values)):
        raise ValueError(f"{name!r} needs {_FORMS}, with nothing missing or infinite: {given!r}.")
    if not all(map(_is_number, values)):
        # A set's order changes from one process to the next.
        return _categories(name, sorted(values, key=str) if isinstance(given, Set) else values)
    if len(values) != 2 or isinstance(given, range | Set) or values[0] == values[1]:
        return Levels(np.unique(values))
    if values[0] > values[1]:
        raise ValueError(f"The bounds {given!r} of {name!r} are reversed: the lower comes first.")
    return Interval(*map(float, values))


def _categories(name: Any, labels: list[Any]) -> Levels:
    _check_categories(name, len(labels))
    if len(set(map(_key, labels))) < len(labels):
        raise ValueError(f"The levels of {name!r} must differ by more than case: {labels!r}.")
    return Levels(np.arange(len(labels)), tuple(labels))


def _check_categories(name: Any, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise ValueError(f"{name!r} may have {MOST_CATEGORIES} categories, but has {count:,}.")


def _key(label: Any) -> str:
    """Equal for the spellings that a label takes on its way through a spreadsheet."""
    return plain_name(label).removeprefix("'").removesuffix(".0")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_level(value: Any) -> bool:
    if _is_number(value):
        return abs(value) < 1e150  # its square is finite
    return isinstance(value, str | bool | np.bool_) and bool(_key(value))
