"""The numbers in written dates and times of day, and calendar arithmetic on whole columns."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim.tables import cells

NO_DATE = np.datetime64("NaT", "us")
_DIGITS_TO_ZERO = bytes.maketrans(b"0123456789", b"0" * 10)


@dataclass
class Shape:
    """The cells that are written alike but for their digits, such as 00.00.0000 00:00.

    A column has few shapes, so the pattern is matched once for each and not once for each cell.
    """

    parts: re.Match[str]
    rows: np.ndarray
    starts: np.ndarray
    text: np.ndarray

    def number(self, part: str) -> np.ndarray:
        """The part's digits or month's name as a number; 0 if there is no such part."""
        written = self.parts[part] or ""
        if written[:1].isalpha() and part != "zone":
            return np.full(len(self.rows), cells.MONTHS[written[:3].lower()], float)
        start = len(self.parts.string[: self.parts.start(part)].encode())
        value = np.zeros(len(self.rows))
        for place, character in enumerate(written, start):
            if character == "0":
                value = 10 * value + (self.text[self.starts + place] - ord("0"))
        return value / 10.0 ** len(written.replace(",", ".").partition(".")[2])

    def seconds(self) -> np.ndarray:
        """Since midnight, or since a start; NaN where there is no such time."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        named = self.parts.groupdict()
        if half := named.get("early") or named.get("half"):
            is_late = half[0] in "Pp下"
            is_real = hour < (24 if is_late else 13)  # 14:30 PM is plain, and 14:30 AM is not
            hour = np.where(is_real, hour % 12 + 12 * is_late, np.nan)
        seconds = 3600 * hour + 60 * minute + second
        most = np.inf if self.parts.re.pattern == cells.ELAPSED else 86400
        return np.where((minute < 60) & (second < 61) & (seconds <= most), seconds, np.nan)

    def offsets(self) -> np.ndarray | float:
        """Seconds ahead of UTC; NaN if no zone is written."""
        zone = self.parts["zone"]
        if not zone:
            return 0 if self.parts["named"] in ("Z", "UTC", "GMT") else np.nan
        hours, minutes = np.divmod(self.number("zone"), 100 if len(zone) > 3 else 1)
        return (3600 * hours + 60 * minutes) * (-1 if zone[0] == "-" else 1)


def shapes_of(column: pa.Array, pattern: str) -> list[Shape]:
    """The column's cells that fit the pattern, by shape."""
    column = cells.normal_column(column)
    text = cells.characters(column)
    coded = cells.with_characters(column, text.translate(_DIGITS_TO_ZERO)).dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy()
    rows = pd.Series(codes).groupby(codes).indices
    starts, characters = cells.starts(column), np.frombuffer(text, np.uint8)
    return [
        Shape(parts, rows[code], starts[rows[code]], characters)
        for code, shape in enumerate(coded.dictionary.to_pylist())
        if (parts := re.fullmatch(pattern, shape))
    ]


def clock_seconds(column: pa.Array, pattern: str = cells.CLOCK) -> np.ndarray:
    """Seconds from times of day, or from elapsed times; NaN for any other cell."""
    seconds = np.full(len(column), np.nan)
    for shape in shapes_of(column, pattern):
        seconds[shape.rows] = shape.seconds()
    return seconds


def calendar_days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Dates from numbers, with NaT where there is no such day. Two digits mean 1970 to 2069."""
    year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
    is_real = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12) & (abs(day) <= 31)
    months = np.where(is_real, (year - 1970) * 12 + month - 1, 0).astype(int).astype("M8[M]")
    days = months.astype("M8[D]") + np.where(is_real, day - 1, 0).astype(int)
    return np.where(is_real & (days.astype("M8[M]") == months), days.astype("M8[us]"), NO_DATE)


def duration(seconds: np.ndarray) -> np.ndarray:
    microseconds = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64).astype("m8[us]")
    return np.where(np.isnan(seconds), np.timedelta64("NaT", "us"), microseconds)
