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
from pybiooptim.tables.notes import Advice, Note, counted, listed, refusal
from pybiooptim.tables.options import Options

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


def is_named_as_date(name: str) -> bool:
    return bool(_DATE_NAME.search(name.casefold()))


def is_named_as_time(name: str) -> bool:
    return is_named_as_date(name) or _is_clock_name(name)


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
    """Add the year to dates that have none. It turns where the month falls by half a year."""
    column = cells.normal_column(column)
    months = np.full(len(column), np.nan)
    for name, month in cells.MONTHS.items():
        months[cells.matches(column, f"0?{month}月.*|(?i:.*{name}.*)")] = month
    steps = pd.Series(months).ffill().diff().to_numpy()
    turns = (steps <= -6).astype(int)
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) > 0:  # newest first
        turns = -(steps >= 6).astype(int)
    years, is_chinese = pa.array((year + np.cumsum(turns)).astype(str)), pc.ends_with(column, "日")
    dated = pc.if_else(
        is_chinese,
        pc.binary_join_element_wise(years, column, "年"),
        pc.binary_join_element_wise(column, years, " "),
    )
    return pc.if_else(cells.matches(column, cells.YEARLESS), dated, column)


def may_be_clock(name: str, before: str | None, kinds: dict[str, str]) -> bool:
    """Whether a numeric column is named as a time of day, and follows a date or a day."""
    is_named = re.fullmatch(
        rf"(?:time|(?:uhr)?zeit|时间|{_PARTS[3]})?\(?(?:hhmm(?:ss)?)?\)?", plain_name(name)
    )
    follows_day = before and (
        kinds[before] == "date"
        or is_named_as_date(before)
        or re.fullmatch(_PARTS[2], plain_name(before))
    )
    return bool(is_named and follows_day)


def with_colons(column: pa.Array, is_known: bool, is_asked: bool) -> pa.Array | None:
    """Times of day written 2200, 830 or 220000 as 22:00 and so on; None for other numbers."""
    digits = column.filter(cells.matches(column, "[0-9]{1,6}"))
    if not len(digits) or 10 * len(digits) < 9 * (len(column) - column.null_count):
        return None
    numbers, width = digits.cast(pa.int64()).to_numpy(), pc.max(pc.utf8_length(digits)).as_py()
    # Hours or minutes since a start are not padded, and keep on rising.
    is_padded = cells.matches(digits, "0[0-9]{3,5}").any()
    is_rising = len(numbers) > 1 and (np.diff(numbers) > 0).all()
    is_clock = (
        is_known
        or is_padded
        or (width > 2 and (is_asked or (numbers.max() >= 600 and not is_rising)))
    )
    padded = pc.utf8_lpad(column, 6 if width > 4 else 4, "0")
    clock = pc.replace_substring_regex(padded, r"^(\d\d)(\d\d)(\d*)$", r"\1:\2:\3")
    clock = pc.utf8_rtrim(clock, ":")
    return clock if is_clock and np.isfinite(clock_seconds(clock)).sum() >= len(digits) else None


def find_parts(table: pd.DataFrame, kinds: dict[str, str]) -> list[list[str]]:
    """The sets of columns that each hold one date between them, going by their names."""
    found, parts, names = [], [], list(kinds)  # type: list[list[str]], list[str], list[str]
    numeric = {plain_name(n): n for n in reversed(names) if kinds[n] in ("integer", "number")}
    for pattern, most in zip(_PARTS, (None, None, None, 24, 59, 60), strict=True):
        named = [name for plain, name in numeric.items() if re.fullmatch(pattern, plain)]
        if len(named) != 1:
            break
        # HR may be a humidity and Min a minimum, so a part of the clock must also look like one.
        values, is_next = (
            table[named[0]],
            parts and names.index(named[0]) == 1 + max(map(names.index, parts)),
        )
        if most and not (
            is_next
            and values.dropna().between(0, most).all()
            and (most != 59 or not (values % 1 > 0).any())
        ):
            break
        parts.append(named[0])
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
    table: pd.DataFrame,
    parts: list[str],
    starts: np.ndarray,
    place: Callable[[int], str],
    options: Options,
) -> list[Note]:
    """Put the whole date into `table`, and return notes. `starts` has each file's first row."""
    notes = []
    if table[parts[0]].dtype.kind == "M":
        # Either name may be given as the time column, so both get the whole of it.
        targets, rest = parts[:2], parts[1:]
        files = np.repeat(starts[:-1], np.diff(starts))
        days = table[parts[0]].groupby(files).ffill().where(table[rest[0]].notna(), table[parts[0]])
        if count := int((days.notna() & table[parts[0]].isna()).sum()):
            text = f"Gave {counted(count, 'row')} with only a time the date from above."
            notes.append(Note("date from above", text))
    elif len(parts) >= 3 and all(table[part].dtype.kind in "if" for part in parts[:3]):
        free = [
            n
            for n in ("date", "datetime", "joined_date")
            if plain_name(n) not in map(plain_name, table)
        ]
        targets, rest = [*free, "_".join(parts)][:1], parts[3:]
        numbers = table[parts[:3]].to_numpy(float)
        days = pd.Series(calendar_days(*numbers.T))
        for row in np.flatnonzero(days.isna() & ~np.isnan(numbers).any(axis=1))[:1]:
            written = ", ".join(f"{part} {table[part].iloc[row]:g}" for part in parts[:3])
            raise refusal("impossible date", f"{written} ({place(row)}) is not a real date.")
    else:
        raise refusal(
            "no dates",
            f"The columns {listed(parts)} make no date. Name a date and a time of day, or the "
            "year, month and day and then any hour, minute and second.",
        )
    seconds = np.zeros(len(table))
    for part, scale, most in zip(rest, (3600, 60, 1), (24, 60, 61), strict=False):
        if table[part].dtype.kind in "if":
            for row in np.flatnonzero((table[part] < 0) | (table[part] > most))[:1]:
                text = (
                    f"{part} {table[part].iloc[row]:g} ({place(row)}) is no part of a time of day."
                )
                raise refusal("impossible date", text)
            seconds += scale * table[part].to_numpy(float)
        else:
            seconds += clock_seconds(
                pa.array(table[part].astype(object), pa.string(), from_pandas=True)
            )
    # Midnight would put a sample before the time when it was taken.
    if count := int((np.isnan(seconds) & days.notna()).sum()):
        text = f"Left {counted(count, 'row')} with a date but no time of day without either."
        notes.append(Note("no time of day", text))
    for target in targets:
        table[target] = _by_calendar(days, seconds, options.day_starts if rest else None)
    text = f"Joined {listed(parts)} into one date in {listed(targets)}."
    return [Note("joined date", text, places=targets[:1]), *notes]


def on_calendar_days(dates: pd.Series, day_starts: str | None) -> pd.Series:
    if (
        dates.dt.tz
        or (day_starts is None and dates.is_monotonic_increasing)
        or _has_no_times(dates)
    ):
        return dates
    days = dates.dt.normalize()
    return dates + (
        _by_calendar(days, (dates - days).dt.total_seconds().to_numpy() // 1, day_starts)
        - dates.dt.floor("s")
    )


def _by_calendar(days: pd.Series, seconds: np.ndarray, day_starts: str | None) -> pd.Series:
    """A log kept by shift writes the small hours under the day before."""
    if day_starts is not None:
        return days + duration(seconds + 86400 * (seconds < clock_seconds(pa.array([day_starts]))))
    rows = pd.DataFrame({"day": days[:20_000], "clock": seconds[:20_000]}).dropna()
    rows = rows[::-1] if len(rows) and rows["day"].iloc[0] > rows["day"].iloc[-1] else rows
    day = (rows["day"] != rows["day"].shift()).cumsum()
    falls = -rows["clock"].groupby(day).diff()
    wraps = (falls > 0).groupby(day).cumsum()
    if wraps.max() == 1:
        # The file may start in the small hours.
        first = rows["clock"][(wraps == 0) & ((day > 1) | day.isin(day[wraps > 0]))].min()
        is_regular = falls[falls > 0].min() > 43200 or (falls > 0).sum() >= max(2, day.max() / 2)
        if is_regular and rows["clock"][wraps > 0].max() < first:
            start = f"{first // 3600:02.0f}:{first // 60 % 60:02.0f}"
            raise refusal(
                "shift day",
                f"On {rows['day'][wraps > 0].iloc[0]:%Y-%m-%d}, the time in {days.name or 'date'!r} "
                "falls back but the date stays, as in a log that is kept by shift.",
                Advice("day_starts", start, "if earlier times belong to the next day"),
                Advice("day_starts", "00:00", "if the dates are right"),
            )
    return days + duration(seconds)


def clock_changes(table: pd.DataFrame, tags: pd.Series | None) -> list[Note]:
    """A note where a local time falls back by under an hour at night."""
    for name in [name for name, dtype in table.dtypes.items() if dtype == "M8[us]"][:1]:
        times = table[name].to_numpy()
        steps = np.diff(times)
        for row in np.flatnonzero((steps < np.timedelta64(0)) & (steps > -np.timedelta64(1, "h")))[
            :1000
        ]:
            time = pd.Timestamp(times[row])
            if time.hour < 4 and (tags is None or tags[row] == tags[row + 1]):
                text = f"{name!r} falls back at {time}, as when the clocks go back, so an hour "
                return [
                    Note("clock change", text + "holds the rows of two. Export UTC to avoid it.")
                ]
    return []
