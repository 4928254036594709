"""Dates that are not one cell of text: split over columns, incomplete, or stored as numbers."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim._columns import plain_name
from pybiooptim._options import listed
from pybiooptim.tables import cells, clocks
from pybiooptim.tables.columns import NUMERIC, Column, Columns
from pybiooptim.tables.date_fields import calendar_days, clock_seconds, duration
from pybiooptim.tables.notes import Advice, refusal
from pybiooptim.tables.options import FORMAT

_PARTS = [
    "year|yr|yyyy|jahr|年|年份",
    "month|mon|mo|monat|月|月份",
    "day|dd|tag|日",
    "hour|hr|hh|stunde|时|小时",
    "minute|min|分|分钟",
    "second|sec|sekunde|秒",
]
_DATE_NAME = re.compile(r"(?<![a-z])date|datum|timestamp|sampledate|日期|fecha")
_CLOCK_NAME = re.compile(r"time|zeit|时间|时刻|heure|hour|hora|clock|column_\d+")
_ELAPSED_NAME = re.compile(r"elapsed|duration|retention|\bage\b|(?:run|total|cycle)[ _]?time")
_BARE_CLOCK_NAME = re.compile(rf"(?:time|(?:uhr)?zeit|时间|{_PARTS[3]})?\(?(?:hhmm(?:ss)?)?\)?")


def is_named_as_time(name: str) -> bool:
    return bool(_DATE_NAME.search(name.casefold())) or _is_clock_name(name)


def _is_clock_name(name: str) -> bool:
    return bool(_CLOCK_NAME.search(name.casefold())) and not _ELAPSED_NAME.search(name.casefold())


def complete(columns: Columns) -> None:
    """Add missing years and colons, and tell elapsed times from times of day."""
    asked, year, before = columns.named(columns.options.dates), columns.options.year, None
    for column in columns.values():
        if column.kind == "yearless" and year is None:
            advice = Advice("year", ..., "with the first row's")
            column.note("no year", f"Kept {column.name!r} as text: its dates have no year.", advice)
        elif column.kind == "yearless":
            column.text, column.kind = _with_year(column.text, year), "date"
            column.note("year", f"Took the dates in {column.name!r} to start in {year}.")
        elif column.kind in ("clock", "hours"):
            _read_if_elapsed(column)
        elif column.kind in NUMERIC and asked == [column]:
            column.kind = "day number"
        elif column.kind in NUMERIC:
            is_asked = len(asked) in (2, 4) and column is asked[-1]
            if is_asked or column.known == "clock" or _may_be_clock(column, before):
                _add_colons(column, before, is_asked)
        elif before and before.kind == "clock" and cells.matches(column.text, "(?i:[ap]m)").any():
            before.text = pc.binary_join_element_wise(before.text, column.text.fill_null(""), "")
        before = column


def _read_if_elapsed(column: Column) -> None:
    hours = clock_seconds(column.text, cells.ELAPSED) / 3600
    is_named = _ELAPSED_NAME.search(column.name.casefold())
    if column.known == "hours" or is_named or (hours >= 25).any():
        column.kind, column.values = "hours", hours
        column.report(~np.isnan(hours), "with a duration as hours")
        column.report(np.isnan(hours) & cells.mask(column.text.is_valid()), "as missing")


def _with_year(column: pa.Array, year: int) -> pa.Array:
    """The year turns where the month falls by half a year or more."""
    column, months = cells.normal_column(column), np.full(len(column), np.nan)
    for name, month in cells.MONTHS.items():
        months[cells.matches(column, f"0?{month}月.*|(?i:.*{name}.*)")] = month
    steps = pd.Series(months).ffill().diff().to_numpy()
    is_newest_first = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) > 0
    turns = -np.cumsum(steps >= 6) if is_newest_first else np.cumsum(steps <= -6)
    years, join = pa.array((year + turns).astype(str)), pc.binary_join_element_wise
    dated = pc.if_else(
        pc.ends_with(column, "日"), join(years, column, "年"), join(column, years, " ")
    )
    return pc.if_else(cells.matches(column, cells.YEARLESS), dated, column)


def _may_be_clock(column: Column, before: Column | None) -> bool:
    if before is None or not _BARE_CLOCK_NAME.fullmatch(plain_name(column.name)):
        return False
    is_day = (
        re.fullmatch(_PARTS[2], plain_name(before.name)) and len(_named_parts(column.owner)) > 2
    )
    return bool(is_day or before.kind == "date" or _DATE_NAME.search(before.name.casefold()))


def _add_colons(column: Column, before: Column | None, is_asked: bool) -> None:
    """Turn 2200, 830, 220000 or 8.30 into times of day, if that is what they are."""
    text = column.as_text()
    is_pointed = cells.matches(text.drop_null(), r"[0-9]{1,2}\.[0-5][0-9]").all()
    are_quarters = cells.matches(text.drop_null(), r".*\.(?:00|25|50)").all()  # of an hour
    if is_pointed and (column.known == "clock" or (is_asked and not are_quarters)):
        column.text, column.stored, column.kind = text, None, "clock"
        return
    digits = text.filter(cells.matches(text, "[0-9]{1,6}"))
    numbers = digits.cast(pa.int64()).to_numpy()
    if not len(digits) or 10 * len(digits) < 9 * (len(text) - text.null_count):
        return
    # Hours or minutes since a start are not padded, and keep on rising from day to day.
    is_shown = column.known == "clock" or cells.matches(digits, "0[0-9]{3,5}").any()
    is_rising = before and len(before.as_text().unique()) > 1 and (np.diff(numbers) > 0).all()
    if is_shown or (is_asked and numbers.max() >= 100) or (numbers.max() >= 600 and not is_rising):
        padded = pc.utf8_lpad(text, 6 if cells.matches(digits, ".{5,}").any() else 4, "0")
        clock = pc.utf8_rtrim(pc.replace_substring_regex(padded, r"(\d\d)", r"\1:"), ":")
        if np.isfinite(clock_seconds(clock)).sum() >= len(digits):
            column.text, column.stored, column.kind = clock, None, "clock"


def numbers_as_dates(column: Column) -> None:
    is_date = column.kind == "day number"
    is_named = is_date or _DATE_NAME.search(column.name.casefold())
    # 031224 is no count of days.
    may_be = is_named and not cells.matches(cells.thinned(column.text), "0[0-9]{5}").any()
    if may_be and (found := _dates_from_numbers(column.values, is_date)):
        column.report(~np.isnan(column.values), f"with a number as a date ({found[1]})")
        column.values, column.kind = found[0], "day number"
    elif is_date and (is_filled := ~np.isnan(column.values)).any():
        raise column.refusal("format", is_filled, "starts a column that holds no dates", FORMAT)


def _dates_from_numbers(values: np.ndarray, is_certain: bool) -> tuple[np.ndarray, str] | None:
    """Dates from a spreadsheet's day numbers, 20240131 or Unix time, and which it was."""
    if np.isnan(values).all():
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    for scale in (1, 10**4, 10**6):  # with no time, with minutes, with seconds
        if low >= 19000101 * scale and high < 21000101 * scale:
            days, clock = values // scale, values % scale * (10**6 // scale)
            dates = calendar_days(days // 10000, days // 100 % 100, days % 100)
            dates += duration(clock // 10000 * 3600 + clock // 100 % 100 * 60 + clock % 100)
            is_real = (np.isnat(dates) == np.isnan(values)).all() and not (values % 1 > 0).any()
            return (dates, "digits from the year down") if is_real else None
    if (1 if is_certain else 30000) <= low and high < 60000:
        seconds = np.round(values * 86400)
        return np.datetime64("1899-12-30", "us") + duration(seconds), "spreadsheet day numbers"
    if is_certain and low >= 1e8 and high < 1e13:
        seconds = values / (1000 if low > 1e11 else 1)
        return np.datetime64("1970-01-01", "us") + duration(seconds), "Unix time in UTC"
    return None


def join_dates(table: pd.DataFrame, columns: Columns) -> list[str]:
    """Put the dates that are split over columns together. Returns the parts that were asked for."""
    options = columns.options
    remembered = options.like.get("dates", [])
    asked = columns.named(options.dates or remembered * all(name in table for name in remembered))
    if len(asked) == 1 and asked[0].kind not in ("date", "day number"):
        raise asked[0].refusal("format", cells.mask(asked[0].text.is_valid()), "is no date", FORMAT)
    sets = [asked] if len(asked) > 1 else _find_parts(table, columns)
    for parts in sets:
        _join(table, parts)
    clocks.correct(table, columns, is_joined=bool(sets))
    return [column.name for column in asked]


def _named_parts(columns: Columns) -> list[Column]:
    """The columns named as the year, the month and so on, as far as there are any."""
    parts, numeric = [], columns.of_kind("integer", "number")
    for pattern in _PARTS:
        named = [column for column in numeric if re.fullmatch(pattern, plain_name(column.name))]
        if len(named) != 1:
            break
        parts += named
    return parts


def _find_parts(table: pd.DataFrame, columns: Columns) -> list[list[Column]]:
    """The sets of columns that each hold one date between them, going by their names."""
    order, parts = list(columns.values()), _named_parts(columns)
    for place, most in zip(range(3, len(parts)), (24, 59, 60), strict=False):
        # HR may be a humidity and Min a minimum, so a part of the clock must also look like one.
        values = table[parts[place].name].dropna()
        is_next = order.index(parts[place]) == 1 + max(map(order.index, parts[:place]))
        if not is_next or not values.between(0, most).all() or (most == 59 and (values % 1).any()):
            del parts[place:]
            break
    times = [column for column in columns.of_kind("clock") if _is_clock_name(column.name)]
    found = [parts + times[:1] if len(parts) == 3 else parts] if len(parts) >= 3 else []
    days = [
        c for c in columns.of_kind("date", "day number") if times and clocks.are_days(table[c.name])
    ]
    for day in days:
        near = [column for column in order[order.index(day) + 1 :][:1] if column in times]
        if clock := near or (times if len(days) == len(times) == 1 else []):
            found.append([day, *clock])
    return found


def _days_from_above(table: pd.DataFrame, day: Column, clock: Column) -> pd.Series:
    """A date is often written only where it changes."""
    own, starts = table[day.name].dt.normalize(), day.owner.starts
    days = own.groupby(np.repeat(starts[:-1], np.diff(starts))).ffill()
    days = days.where(table[clock.name].notna(), own)
    clock.report(days.notna() & own.isna(), "with only a time under the date from above")
    return days


def _days_from_parts(table: pd.DataFrame, parts: list[Column]) -> pd.Series:
    names = [part.name for part in parts]
    if len(parts) < 3 or any(table[name].dtype.kind not in "if" for name in names[:3]):
        allowed = "a date and a time of day, or the year, month and day and then any smaller parts"
        raise refusal("dates", f"The columns {listed(names)} make no date. Name {allowed}.")
    numbers = table[names[:3]].to_numpy(float)
    days = pd.Series(calendar_days(*numbers.T))
    if (wrong := days.isna() & ~np.isnan(numbers).any(axis=1)).any():
        raise parts[2].refusal("impossible date", wrong, "is not a real date in its month")
    return days


def _join(table: pd.DataFrame, parts: list[Column]) -> None:
    first, names = parts[0], [part.name for part in parts]
    if table[first.name].dtype.kind == "M":
        # Either name may be given as the time column, so both get the whole of it.
        days, rest, targets = _days_from_above(table, first, parts[1]), parts[1:], names[:2]
    else:
        days, rest = _days_from_parts(table, parts), parts[3:]
        taken = set(map(plain_name, table))
        choices = "date", "datetime", "joined_date", "_".join(names)
        targets = [name for name in choices if plain_name(name) not in taken][:1]
    seconds = np.zeros(len(table))
    for part, scale, most in zip(rest, (3600, 60, 1), (24, 60, 61), strict=False):
        values = table[part.name]
        if values.dtype.kind not in "if":
            seconds += clock_seconds(part.text)
        elif (wrong := (values < 0) | (values > most)).any():
            raise part.refusal("impossible date", wrong, "is no part of a time of day")
        else:
            seconds += scale * values.to_numpy(float)
    # Midnight would put a sample before the time when it was taken.
    first.report(np.isnan(seconds) & days.notna(), "with a date but no time of day as missing")
    joined = days + duration(seconds)
    if rest:
        joined += clocks.shift_days(days, seconds, rest[0])
    for target in targets:
        table[target] = joined
    first.note("joined date", f"Joined {listed(names)} into one date in {listed(targets)}.")
