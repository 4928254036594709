"""Columns of text as dates, with the order of day and month settled over all the files."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim.tables import cells
from pybiooptim.tables.options import Options, counted, option

NO_DATE = np.datetime64("NaT", "us")
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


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


def clock_seconds(column: pa.Array) -> np.ndarray:
    """Seconds since midnight; NaN where the cell is no time of day."""
    return _by_distinct(column, _clock_seconds)


def _by_distinct(column: pa.Array, read: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    coded = column.dictionary_encode(null_encoding="encode")
    return read(cells.normal_column(coded.dictionary))[coded.indices.to_numpy()]


def _clock_seconds(column: pa.Array) -> np.ndarray:
    parts = _extract(column, cells.CLOCK)
    return np.where(cells.mask(parts["hour"].is_valid()), _seconds(parts), np.nan)


def _extract(column: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(column, f"^{pattern}$")
    return {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}


def _numbers(part: pa.Array) -> np.ndarray:
    """Digits or a month's name as a number; 0 where the part is absent."""

    def number(text: str | None) -> float:
        text = (text or "0").replace(",", ".")
        return float(text) if text[0].isdigit() else cells.MONTHS[text[:3].lower()]

    return _by_distinct(part, lambda texts: np.array([number(t) for t in texts.to_pylist()], float))


def _seconds(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (_numbers(parts[name]) for name in ("hour", "minute", "second"))
    for name in ("early", "half"):
        if cells.characters(parts[name]):
            is_late = cells.matches(parts[name], "[Pp].*|下午")
            hour = np.where(cells.matches(parts[name], ".+"), hour % 12 + 12 * is_late, hour)
    seconds = 3600 * hour + 60 * minute + second
    return np.where((minute < 60) & (second < 61) & (seconds <= 86400), seconds, np.nan)


def _offsets(zones: pa.Array) -> np.ndarray:
    """Seconds ahead of UTC; NaN where no zone is written."""

    def offset(zone: str | None) -> float:
        if not zone or zone.isalpha():
            return 0.0 if zone else np.nan
        digits = zone[1:].replace(":", "").ljust(4, "0")
        return (3600 * int(digits[:2]) + 60 * int(digits[2:])) * (-1 if zone[0] == "-" else 1)

    return _by_distinct(
        zones, lambda texts: np.array([offset(t) for t in texts.to_pylist()], float)
    )


@dataclass
class _Written:
    """A column's dates under each order in which they might be meant."""

    name: str
    text: pa.Array
    days: dict[str, np.ndarray]
    marks: np.ndarray  # the character between the fields; "" where the order is in no doubt
    is_date: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray


class DateReader:
    """Reads all the date columns together, since dates that are written alike share one order."""

    def __init__(self, options: Options, place: Callable[[int], str], notes: list[str]) -> None:
        self.options, self.place, self.notes = options, place, notes
        self.orders: dict[str, str] = dict(options.like.get("date_orders", {}))

    def read(self, columns: dict[str, pa.Array]) -> dict[str, pd.Series]:
        dates, written = {}, []
        for name, column in columns.items():
            try:
                column[:20].cast(pa.timestamp("us"))  # a failing cast is slow, so try a few first
                dates[name] = column.cast(pa.timestamp("us")).to_pandas()
            except pa.ArrowInvalid:
                written.append(self._take_apart(name, column))
        marks = sorted({str(mark) for w in written for mark in np.unique(w.marks) if mark})
        for mark in marks:
            self.orders[mark] = self._settle(mark, [w for w in written if (w.marks == mark).any()])
        return dates | {column.name: self._put_together(column) for column in written}

    def _take_apart(self, name: str, text: pa.Array) -> _Written:
        parts = _extract(cells.normal_column(text), cells.DATE)
        first, middle, last = (_numbers(parts[part]) for part in ("first", "middle", "last"))
        is_date = cells.mask(parts["first"].is_valid())

        def has(part: str, pattern: str) -> np.ndarray:
            return _by_distinct(parts[part], lambda texts: cells.matches(texts, pattern))

        is_ymd = has("first", "[0-9]{4}") | has("mark", "年")
        is_mdy, is_dmy = has("first", "[^0-9].*"), has("middle", "[^0-9].*") & ~is_ymd
        days = {
            "dmy": calendar_days(last, middle, first),
            "mdy": calendar_days(last, first, middle),
            "ymd": calendar_days(first, middle, last),
        }
        certain = np.select([is_ymd, is_mdy], [days["ymd"], days["mdy"]], days["dmy"])
        in_doubt = is_date & ~(is_ymd | is_mdy | is_dmy)
        days = {order: np.where(in_doubt, dates, certain) for order, dates in days.items()}
        marks = _by_distinct(parts["mark"], lambda m: np.array(m.fill_null("").to_pylist(), "U1"))
        marks = np.where(in_doubt, marks, "")
        seconds = _seconds(parts)
        is_real = ~np.all([np.isnat(dates) for dates in days.values()], axis=0) & ~np.isnan(seconds)
        column = _Written(name, text, days, marks, is_date, seconds, _offsets(parts["zone"]))
        if (is_date & ~is_real).any():
            raise ValueError(
                f"{self._cell(column, is_date & ~is_real)} is not a real date or time. Correct it, "
                f"or give {option('text', [name])} to keep the column as text."
            )
        return column

    def _cell(self, column: _Written, rows: np.ndarray) -> str:
        row = int(np.argmax(rows))
        return f"{column.text[row].as_py()!r} ({self.place(row)}, column {column.name!r})"

    def _settle(self, mark: str, columns: list[_Written]) -> str:
        """The order of the dates that are written with `mark`."""
        days = {o: np.concatenate([c.days[o][c.marks == mark] for c in columns]) for o in _ORDERS}
        possible = [order for order in _ORDERS if not np.isnat(days[order]).any()]
        example = self._cell(columns[0], columns[0].marks == mark)
        if self.options.yearfirst or self.options.dayfirst is not None:
            order = "ymd" if self.options.yearfirst else "dmy" if self.options.dayfirst else "mdy"
            if order not in possible:
                raise ValueError(f"{self._misfit(mark, columns, order)}, as was asked.")
        elif not possible:
            raise ValueError(
                f"The dates are in no one order: {self._misfit(mark, columns, 'dmy')}, and "
                f"{self._misfit(mark, columns, 'mdy')}. Correct them, or read the files apart."
            )
        elif self.orders.get(mark) in possible:
            order = self.orders[mark]
        else:
            order = self._only_order(days, possible, example)
        self.notes.append(f"Read dates such as {example} {_ORDERS[order]}.")
        return order

    def _misfit(self, mark: str, columns: list[_Written], order: str) -> str:
        wrong = (
            (column, (column.marks == mark) & np.isnat(column.days[order])) for column in columns
        )
        column, rows = next(pair for pair in wrong if pair[1].any())
        return f"{self._cell(column, rows)} cannot be read {_ORDERS[order]}"

    def _only_order(self, days: dict[str, np.ndarray], possible: list[str], example: str) -> str:
        others = [order for order in possible if order != "ymd"]
        # 24/03/15 fits year first too, but that is rare, so it counts only if the rows then lie closer.
        if others and "ymd" in possible:
            is_closer = np.ptp(days["ymd"]) <= min(np.ptp(days[order]) for order in others)
            possible = possible if is_closer and self.options.yearfirst is None else others
        if len(possible) == 1:
            return possible[0]
        remedies = {
            "dmy": option("dayfirst", True),
            "mdy": option("dayfirst", False),
            "ymd": option("yearfirst", True),
        }
        choices = ", or ".join(
            f"{remedies[order]} for {days[order][0]!s:.10}" for order in possible
        )
        raise ValueError(
            f"The date {example} is ambiguous, and no other date shows whether the day or the "
            f"month comes first. Give {choices}."
        )

    def _put_together(self, column: _Written) -> pd.Series:
        days = column.days["dmy"]
        for mark, order in self.orders.items():
            days = np.where(column.marks == mark, column.days[order], days)
        dates = pd.Series(np.where(column.is_date, days + duration(column.seconds), NO_DATE))
        if (is_lost := cells.mask(column.text.is_valid()) & ~column.is_date).any():
            self.notes.append(
                f"Read {counted(int(is_lost.sum()), 'cell')} with no date as missing, "
                f"first {self._cell(column, is_lost)}."
            )
        is_zoned = ~np.isnan(column.offsets)
        if not is_zoned.any():
            return dates
        zoned = (dates - duration(column.offsets)).dt.tz_localize("UTC")
        if zone := self.options.timezone:
            self.notes.append(f"Converted {column.name!r} to the clock time of {zone}.")
            return zoned.dt.tz_convert(zone).dt.tz_localize(None).where(is_zoned, dates)
        if (column.is_date & ~is_zoned).any():
            raise ValueError(
                f"{self._cell(column, column.is_date & ~is_zoned)} has no time zone, but other "
                f"rows have. Give the plant's, as in {option('timezone', 'Europe/Berlin')}."
            )
        self.notes.append(f"Converted {column.name!r}, which has time zones, to UTC.")
        return zoned
