"""Dates that are not one cell of text: split over columns, without a year, or stored as numbers."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybiooptim._columns import plain_name
from pybiooptim.tables import cells
from pybiooptim.tables.date_fields import calendar_days, clock_seconds, duration
from pybiooptim.tables.options import counted, listed

_PARTS = [
    "year|yr|yyyy|jahr|年|年份",
    "month|mon|mo|monat|月|月份",
    "day|dd|tag|日",
    "hour|hr|hh|stunde|时|小时",
    "minute|min|分|分钟",
    "second|sec|ss|sekunde|秒",
]
_DATE_NAME = re.compile(r"(?<![a-z])date|datum|timestamp|sampledate|日期|fecha")
_CLOCK_NAME = re.compile(r"time|zeit|时间|时刻|heure|hour|hora|clock|column_\d+")
_ELAPSED_NAME = re.compile(r"elapsed|duration|retention|\bage\b|(?:run|total|cycle)[ _]?time")


def is_named_as_date(name: str) -> bool:
    return bool(_DATE_NAME.search(name.casefold()))


def is_named_as_elapsed(name: str) -> bool:
    return bool(_ELAPSED_NAME.search(name.casefold()))


def dates_from_numbers(values: np.ndarray, is_certain: bool) -> tuple[np.ndarray, str] | None:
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


def with_year(column: pa.Array, year: int) -> pa.Array:
    """Add the year to dates that have none, moving on when December turns to January."""
    column = cells.normal_column(column)
    is_chinese = cells.mask(pc.ends_with(column, "日"))
    is_january = cells.matches(column, "0?1月.*|(?i:.*jan.*)")
    is_december = cells.matches(column, "12月.*|(?i:.*de[cz].*)")
    turns = np.append(False, is_december[:-1] & is_january[1:])
    years = pa.array((year + np.cumsum(turns)).astype(str))
    dated = pc.if_else(
        is_chinese,
        pc.binary_join_element_wise(years, column, "年"),
        pc.binary_join_element_wise(column, years, " "),
    )
    return pc.if_else(cells.matches(column, cells.YEARLESS), dated, column)


def find_parts(table: pd.DataFrame, kinds: dict[str, str]) -> list[list[str]]:
    """The sets of columns that each hold one date between them, going by their names."""
    found, parts = [], []
    for pattern in _PARTS:
        named = [name for name in kinds if re.fullmatch(pattern, plain_name(name))]
        if len(named) != 1 or kinds[named[0]] not in ("integer", "number"):
            break
        parts.append(named[0])
    names = list(kinds)
    clocks = [name for name in names if kinds[name] == "clock" and _is_clock_name(name)]
    if len(parts) >= 3:
        found.append(parts + clocks[:1] if len(parts) == 3 else parts)
    days = [name for name in names if kinds[name] == "date" and _has_no_times(table[name])]
    for day in days:
        at = names.index(day)
        near = [name for name in names[at + 1 : at + 2] if name in clocks]
        if clock := near or (clocks if len(days) == len(clocks) == 1 else []):
            found.append([day, *clock])
    return found


def _is_clock_name(name: str) -> bool:
    return bool(_CLOCK_NAME.search(name.casefold())) and not is_named_as_elapsed(name)


def _has_no_times(dates: pd.Series) -> bool:
    return bool((dates.isna() | (dates == dates.dt.normalize())).all())


def join_parts(
    table: pd.DataFrame, parts: list[str], files: np.ndarray, place: Callable[[int], str]
) -> list[str]:
    """Put the whole date into `table`, and return notes. `files` numbers each row's file."""
    notes = []
    if table[parts[0]].dtype.kind == "M":
        # Either name may be given as the time column, so both get the whole of it.
        targets, rest = parts[:2], parts[1:]
        days = table[parts[0]].groupby(files).ffill().where(table[rest[0]].notna(), table[parts[0]])
        if count := int((days.notna() & table[parts[0]].isna()).sum()):
            notes.append(f"Gave {counted(count, 'row')} with only a time the date from above.")
    elif len(parts) >= 3 and all(table[part].dtype.kind in "if" for part in parts[:3]):
        free = (
            name
            for name in ("date", "datetime", "joined_date")
            if name not in map(plain_name, table)
        )
        targets, rest = [next(free, "_".join(parts))], parts[3:]
        numbers = table[parts[:3]].to_numpy(float)
        days = pd.Series(calendar_days(*numbers.T))
        _check(days.isna().to_numpy() & ~np.isnan(numbers).any(axis=1), table, parts, place)
    else:
        raise ValueError(
            f"The columns {listed(parts)} make no date. Name a date and a time of day, or the "
            "year, month and day and then any hour, minute and second."
        )
    seconds = np.zeros(len(table))
    for part, scale in zip(rest, (3600, 60, 1), strict=False):
        if table[part].dtype.kind in "if":
            added = scale * table[part].to_numpy(float)
        else:
            added = clock_seconds(
                pa.array(table[part].astype(object), pa.string(), from_pandas=True)
            )
        seconds += added
    # Midnight would put a sample before the time when it was taken.
    if count := int((np.isnan(seconds) & days.notna()).sum()):
        notes.append(f"Left {counted(count, 'row')} with a date but no time of day without either.")
    for target in targets:
        table[target] = days + duration(seconds)
    return [f"Joined {listed(parts)} into one date in {listed(targets)}.", *notes]


def _check(
    is_wrong: np.ndarray, table: pd.DataFrame, parts: list[str], place: Callable[[int], str]
) -> None:
    if is_wrong.any():
        row = int(np.argmax(is_wrong))
        written = ", ".join(f"{part} {table[part].iloc[row]:g}" for part in parts[:3])
        raise ValueError(f"{written} ({place(row)}) is not a real date.")
