"""Columns of text as dates, with the order of day and month settled over all the files."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim.tables import cells
from pybiooptim.tables.date_fields import NO_DATE, Shape, calendar_days, duration, shapes_of
from pybiooptim.tables.notes import Advice, Note, counted, refusal
from pybiooptim.tables.options import ZONE, Options

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CHOICES = {"dmy": ("dayfirst", True), "mdy": ("dayfirst", False), "ymd": ("yearfirst", True)}
_ORDER_IN_NAME = re.compile(r"(?i)(?<![a-z])(dd|tt|mm|yy|jj)\1?[-./](dd|mm)[-./]")


@dataclass
class _Written:
    """A column's dates under each order in which they might be meant."""

    name: str
    text: pa.Array
    days: dict[str, np.ndarray]
    marks: dict[str, np.ndarray]  # the rows whose order is in doubt, by the mark between fields
    is_date: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray

    @classmethod
    def take_apart(cls, name: str, text: pa.Array) -> "_Written":
        count = len(text)
        days = {order: np.full(count, NO_DATE) for order in _ORDERS}
        is_date, seconds, offsets = np.zeros(count, bool), np.zeros(count), np.full(count, np.nan)
        marks: dict[str, np.ndarray] = {}
        for shape in shapes_of(text, cells.DATE):
            rows, certain = shape.rows, _certain_order(shape)
            fields = [shape.number(part) for part in ("first", "middle", "last")]
            for order in _ORDERS:
                days[order][rows] = calendar_days(
                    *(fields[(certain or order).index(f)] for f in "ymd")
                )
            if not certain:
                marks.setdefault(shape.parts["mark"][0], np.zeros(count, bool))[rows] = True
            is_date[rows], seconds[rows], offsets[rows] = True, shape.seconds(), shape.offsets()
        return cls(name, text, days, marks, is_date, seconds, offsets)

    def impossible(self) -> np.ndarray:
        is_no_day = np.all([np.isnat(days) for days in self.days.values()], axis=0)
        return self.is_date & (is_no_day | np.isnan(self.seconds))


def _certain_order(shape: Shape) -> str | None:
    first, middle = shape.parts["first"], shape.parts["middle"]
    if not first.isdigit():
        return "mdy"
    if len(first) == 4 or shape.parts["mark"] == "年":
        return "ymd"
    return None if middle.isdigit() else "dmy"


class DateReader:
    """Reads all the date columns together, since dates that are written alike share one order."""

    def __init__(self, options: Options, place: Callable[[int], str], notes: list[Note]) -> None:
        self.options, self.place, self.notes = options, place, notes
        self.orders: dict[str, str] = dict(options.like.get("date_orders", {}))

    def read(
        self, columns: dict[str, pa.Array], typed: dict[str, pd.Series]
    ) -> dict[str, pd.Series]:
        """`typed` has the cells that were stored as dates, which are empty in `columns`."""
        dates, written = {}, []
        for name, column in columns.items():
            try:
                column[:20].cast(pa.timestamp("us"))  # a failing cast is slow, so try a few first
                dates[name] = column.cast(pa.timestamp("us")).to_pandas()
            except pa.ArrowInvalid:
                written.append(_Written.take_apart(name, column))
        for column in written:
            if (rows := column.impossible()).any():
                text = f"{self._cell(column, rows)} is not a real date or time. Correct it."
                raise refusal("impossible date", text, _as_text(column))
        for mark in dict.fromkeys(mark for column in written for mark in column.marks):
            if order := self._settle(mark, [column for column in written if mark in column.marks]):
                self.orders[mark] = order
        dates |= {column.name: self._put_together(column) for column in written}
        for name, stored in typed.items():
            if stored.dt.tz and self.options.timezone:
                stored = stored.dt.tz_convert(self.options.timezone).dt.tz_localize(None)
            if (
                dates[name].notna().any()
                and stored.notna().any()
                and stored.dt.tz != dates[name].dt.tz
            ):
                raise refusal("time zone", f"The time zones in {name!r} differ.", ZONE)
            dates[name] = (
                stored if dates[name].isna().all() else dates[name].where(stored.isna(), stored)
            )
        return dates

    def _cell(self, column: _Written, rows: np.ndarray) -> str:
        row = int(np.argmax(rows))
        return f"{column.text[row].as_py()!r} ({self.place(row)}, column {column.name!r})"

    def _settle(self, mark: str, columns: list[_Written]) -> str | None:
        """The order of the dates that are written with `mark`; None if it makes no difference."""
        days = {o: np.concatenate([c.days[o][c.marks[mark]] for c in columns]) for o in _ORDERS}
        possible = [order for order in _ORDERS if not np.isnat(days[order]).any()]
        example = self._cell(columns[0], columns[0].marks[mark])
        named = _ORDER_IN_NAME.search(columns[0].name)
        stated = named and {"d": "dmy", "t": "dmy", "m": "mdy"}.get(named[1][0].lower(), "ymd")
        if self.options.yearfirst or self.options.dayfirst is not None:
            order = "ymd" if self.options.yearfirst else "dmy" if self.options.dayfirst else "mdy"
            if order not in possible:
                raise refusal("date order", f"{self._misfit(mark, columns, order)}, as was asked.")
        elif not possible:
            raise refusal(
                "date order",
                f"The dates are in no one order: {self._misfit(mark, columns, 'dmy')}, and "
                f"{self._misfit(mark, columns, 'mdy')}. Correct them, or read the files apart.",
            )
        elif stated and stated in possible:
            order = stated
        elif self.orders.get(mark) in possible:
            order = self.orders[mark]
        elif len(possible) > 1 and all((days[o] == days["dmy"]).all() for o in possible):
            return None
        else:
            order = self._only_order(days, possible, example, _as_text(columns[0]))
        self.notes.append(Note(_ORDERS[order], f"Read dates such as {example} {_ORDERS[order]}."))
        return order

    def _misfit(self, mark: str, columns: list[_Written], order: str) -> str:
        wrong = ((column, column.marks[mark] & np.isnat(column.days[order])) for column in columns)
        column, rows = next(pair for pair in wrong if pair[1].any())
        return f"{self._cell(column, rows)} cannot be read {_ORDERS[order]}"

    def _only_order(
        self, days: dict[str, np.ndarray], possible: list[str], example: str, keep: Advice
    ) -> str:
        others = [order for order in possible if order != "ymd"]
        # 24/03/15 fits year first too. That is rare, so it counts only if the rows then lie closer.
        if others and "ymd" in possible:
            is_closer = np.ptp(days["ymd"]) <= min(np.ptp(days[order]) for order in others)
            possible = possible if is_closer and self.options.yearfirst is None else others
        if len(possible) == 1:
            return possible[0]
        advice = (Advice(*_CHOICES[order], f"for {days[order][0]!s:.10}") for order in possible)
        text = f"The date {example} is ambiguous, and no other date shows the order."
        raise refusal("date order", text, *advice, keep)

    def _put_together(self, column: _Written) -> pd.Series:
        days = column.days["dmy"]
        for mark, rows in column.marks.items():
            days = np.where(rows, column.days[self.orders.get(mark, "dmy")], days)
        dates = pd.Series(np.where(column.is_date, days + duration(column.seconds), NO_DATE))
        if (is_lost := cells.mask(column.text.is_valid()) & ~column.is_date).any():
            text = f"Read {counted(is_lost.sum(), 'cell')} with no date as missing"
            text += f", first {self._cell(column, is_lost)}."
            self.notes.append(Note("no date", text, places=[column.name]))
        is_zoned, zone = ~np.isnan(column.offsets), self.options.timezone
        if not is_zoned.any():
            return dates
        if not zone and (is_naive := column.is_date & ~is_zoned).any():
            text = f"{self._cell(column, is_naive)} has no offset from UTC, but other rows have."
            raise refusal("time zone", text, ZONE)
        text = f"Converted {column.name!r}, which has time zones, to the time of {zone or 'UTC'}."
        self.notes.append(Note("time zone", text, places=[column.name]))
        zoned = (dates - duration(column.offsets)).dt.tz_localize("UTC")
        return (
            zoned.dt.tz_convert(zone).dt.tz_localize(None).where(is_zoned, dates) if zone else zoned
        )


def _as_text(column: _Written) -> Advice:
    return Advice("text", [column.name], "to keep the column as text")


def formatted(column: pa.Array, pattern: str) -> pd.Series | None:
    """The column as dates written in `pattern`, or None if most of it is something else."""

    def parse(text: pa.Array) -> pd.Series:
        return pd.to_datetime(
            text.to_pandas(), format=pattern, errors="coerce", utc="%z" in pattern
        )

    return parse(column) if parse(cells.spread(column)).notna().mean() > 0.5 else None


def format_advice(cell: str) -> Advice:
    with warnings.catch_warnings(action="ignore"):
        guess = pd.tseries.api.guess_datetime_format(cell)
    if guess and "%Y" in guess and re.search("^%Y|%[bB]", guess):  # otherwise the order is a guess
        return Advice("date_format", guess)
    return Advice("date_format", ..., "with its strptime codes, such as %d%b%Y:%H:%M")
