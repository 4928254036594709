"""Columns of text as dates, with the order of day and month settled over all the files."""

import datetime
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim.tables import cells, split_dates
from pybiooptim.tables.columns import Column, Columns
from pybiooptim.tables.date_fields import NO_DATE, Shape, calendar_days, duration, shapes_of
from pybiooptim.tables.notes import Advice, refusal
from pybiooptim.tables.options import FORMAT, ZONE, ReadOptions

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CHOICES = {"dmy": ("dayfirst", True), "mdy": ("dayfirst", False), "ymd": ("yearfirst", True)}
_NAMED = "month's name"  # stands for the mark in 24-Mar-01, where only the year's place is open
_ORDER_IN_NAME = re.compile(r"(?<![a-z])(dd|tt|mm|yy|jj)\1?[-./](dd|mm)[-./]")


class _Written:
    """A column's dates under each order in which they might be meant."""

    def __init__(self, column: Column) -> None:
        self.column, count = column, len(column.text)
        self.days = {order: np.full(count, NO_DATE) for order in _ORDERS}
        self.marks: dict[str, np.ndarray] = {}  # the rows in doubt, by the mark between fields
        self.is_date, self.seconds = np.zeros(count, bool), np.zeros(count)
        self.offsets = np.full(count, np.nan)
        for shape in shapes_of(column.text, cells.DATE):
            rows, certain = shape.rows, _certain_order(shape)
            fields = [shape.number(part) for part in ("first", "middle", "last")]
            mark = shape.parts["mark"][0] if shape.parts["middle"].isdigit() else _NAMED
            for order, days in self.days.items():
                meant = certain or ("dmy" if (mark, order) == (_NAMED, "mdy") else order)
                days[rows] = calendar_days(*(fields[meant.index(field)] for field in "ymd"))
            if not certain:
                self.marks.setdefault(mark, np.zeros(count, bool))[rows] = True
            self.is_date[rows], self.seconds[rows] = True, shape.seconds()
            self.offsets[rows] = shape.offsets()
        is_no_day = np.all([np.isnat(days) for days in self.days.values()], axis=0)
        if (wrong := self.is_date & (is_no_day | np.isnan(self.seconds))).any():
            why = "is not a real date or time. Correct it"
            raise column.refusal("impossible date", wrong, why, column.keep_as_text)

    def dates(self, orders: dict[str, str], zone: str | None) -> pd.Series:
        column, days = self.column, self.days["dmy"]
        for mark, rows in self.marks.items():
            days = np.where(rows, self.days[orders.get(mark, "dmy")], days)
        dates = pd.Series(np.where(self.is_date, days + duration(self.seconds), NO_DATE))
        column.report(cells.mask(column.text.is_valid()) & ~self.is_date, "with no date as missing")
        if not (is_zoned := ~np.isnan(self.offsets)).any():
            return dates
        ends_later = -self.offsets > self.seconds  # as in 08:00-09:00
        if 2 * ends_later.sum() > is_zoned.sum() and len(set(self.offsets[ends_later])) > 2:
            why = "is a span of time. Keep only its end"
            raise column.refusal("span", ends_later, why, column.keep_as_text)
        if not zone and (is_naive := self.is_date & ~is_zoned).any():
            raise column.refusal("zone", is_naive, "has no offset, but other rows have", ZONE)
        column.report(is_zoned, f"with a time zone as the time in {zone or 'UTC'}")
        zoned = (dates - duration(self.offsets)).dt.tz_localize("UTC")
        return _on_clock(zoned, zone).where(is_zoned, dates) if zone else zoned


def _certain_order(shape: Shape) -> str | None:
    first, middle = shape.parts["first"], shape.parts["middle"]
    if not first.isdigit():
        return "mdy"
    if len(first) == 4 or shape.parts["mark"] == "年":
        return "ymd"
    return None if middle.isdigit() or len(shape.parts["last"]) < 4 else "dmy"


def _on_clock(dates: pd.Series, zone: str | None) -> pd.Series:
    return dates.dt.tz_convert(zone).dt.tz_localize(None) if zone and dates.dt.tz else dates


def read_dates(columns: Columns) -> dict[str, str]:
    """Give the date columns their values, and return the order of the dates with each mark."""
    options, written = columns.options, {}
    stored = {column: column.stored_as(datetime.date) for column in columns.of_kind("date")}
    for column, own in stored.items():
        unread = column.without(own)
        try:
            unread.text[:20].cast(pa.timestamp("us"))  # a failing cast is slow, so try a few first
            column.values = unread.text.cast(pa.timestamp("us")).to_pandas()
        except pa.ArrowInvalid:
            written[column] = _Written(unread)
    orders = dict(options.like.get("date_orders", {}))
    for mark in dict.fromkeys(mark for each in written.values() for mark in each.marks):
        alike = [each for each in written.values() if mark in each.marks]
        if order := _settle(mark, alike, options, orders.get(mark)):
            orders[mark] = order
            in_doubt = alike[0].marks[mark] & (mark != _NAMED or order == "ymd")
            alike[0].column.report(in_doubt, f"with a date {_ORDERS[order]}")
    for column, own in stored.items():
        read = (
            written[column].dates(orders, options.timezone) if column in written else column.values
        )
        own = read if own is None or own.isna().all() else _on_clock(own, options.timezone)
        if read.notna().any() and own.dt.tz != read.dt.tz:
            raise column.refusal("zone", read.notna(), "is in another zone than others", ZONE)
        column.values = own.fillna(read) if own is not read and read.notna().any() else own
    return orders


def _settle(
    mark: str, alike: list[_Written], options: ReadOptions, known: str | None
) -> str | None:
    """The order of the dates that are written with `mark`; None if it makes no difference."""

    def misfits(order: str) -> Iterator[str]:
        for each in alike:
            if (wrong := each.marks[mark] & np.isnat(each.days[order])).any():
                yield f"{each.column.cell(wrong)} cannot be read {_ORDERS[order]}"

    possible, first = [order for order in _ORDERS if not any(misfits(order))], alike[0].column
    if options.yearfirst or options.dayfirst is not None:
        order = "ymd" if options.yearfirst else "dmy" if options.dayfirst else "mdy"
        if order not in possible:
            raise refusal("date order", f"{next(misfits(order))}, as was asked.")
        return order
    if not possible:
        both = f"{next(misfits('dmy'))}, and {next(misfits('mdy'))}"
        raise refusal("date order", f"The dates are in no one order: {both}. Correct them.")
    named = _ORDER_IN_NAME.search(first.name.lower())
    stated = {"dd": "dmy", "tt": "dmy", "mm": "mdy"}.get(named[1], "ymd") if named else None
    if stated in possible or known in possible:
        return stated if stated in possible else known
    return _only_order(mark, alike, possible, options)


def _only_order(
    mark: str, alike: list[_Written], possible: list[str], options: ReadOptions
) -> str | None:
    first = alike[0].column
    possible = [order for order in possible if (mark, order) != (_NAMED, "mdy")]
    days = {o: np.concatenate([each.days[o][each.marks[mark]] for each in alike]) for o in possible}
    if len(possible) > 1 and all((own == days[possible[0]]).all() for own in days.values()):
        return None
    # 24/03/15 fits year first too. That is rare, so it counts only if the rows then lie closer.
    if len(possible) > 1 and "ymd" in possible:
        span, other = np.ptp(days["ymd"]), min(np.ptp(days[order]) for order in possible[:-1])
        is_closer = span < other or (span == other and mark != _NAMED)
        possible = possible if is_closer and options.yearfirst is None else possible[:-1]
    if len(possible) == 1:
        return possible[0]
    advice = (Advice(*_CHOICES[order], f"for {days[order][0]!s:.10}") for order in possible)
    why = "is ambiguous, and no other date shows the order"
    raise first.refusal("date order", alike[0].marks[mark], why, *advice, first.keep_as_text)


def apply_format(columns: Columns) -> None:
    """Read the columns that are written in `date_format`, or name those that may need it."""
    options, found = columns.options, False
    forced, asked = columns.named(options.text), columns.named(options.dates)

    def parse(text: pa.Array) -> pd.Series:
        codes = options.date_format
        return pd.to_datetime(
            text.to_pandas(), format=codes, errors="coerce", utc="%z" in codes.lower()
        )

    for column in (c for c in columns.values() if c not in forced):
        is_named = split_dates.is_named_as_time(column.name) or column in asked
        may_fit = options.date_format and (is_named or column.kind not in ("integer", "number"))
        if may_fit and parse(cells.thinned(column.text)).notna().mean() > 0.5:
            column.stored, column.kind, found = parse(column.text), "date", True
        elif (
            is_named
            and column.kind == "text"
            and cells.matches(cells.thinned(column.text), r"(\D*\d){6}.*").any()
        ):
            column.note("format", f"Kept {column.name!r} as text: its format is unknown.", FORMAT)
    if options.given["date_format"] and not found:
        raise refusal("format", f"No column holds dates written as {options.date_format!r}.")
