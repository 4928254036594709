"""Clocks that do not run straight: days kept by shift, summer time, and rounding errors."""

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim.tables.columns import Column, Columns
from pybiooptim.tables.date_fields import clock_seconds
from pybiooptim.tables.notes import Advice

_DAY, _HOUR, _NONE = np.timedelta64(1, "D"), np.timedelta64(1, "h"), np.timedelta64(0, "D")


def are_days(dates: pd.Series) -> bool:
    """Whether no date has a time of day. The first few mostly settle it."""
    return all((own == own.dt.normalize()).all() for own in (dates[:99].dropna(), dates.dropna()))


def correct(table: pd.DataFrame, columns: Columns, is_joined: bool) -> None:
    """Mend the times in `table`. Those joined from columns have had their days shifted."""
    dated = [column for column in columns.values() if table[column.name].dtype.kind == "M"]
    if any("sheet" in grid.how for grid in columns.grids.values()):
        for column in dated:
            table[column.name] = _without_rounding_errors(table[column.name])
    if not dated:
        return
    column, dates = dated[0], table[dated[0].name]
    if dates.dt.tz or (columns.options.day_starts is None and dates.is_monotonic_increasing):
        return
    if not is_joined and not are_days(dates):
        days = dates.dt.normalize()
        seconds = (dates - days).dt.total_seconds().to_numpy()
        table[column.name] = dates + shift_days(days, seconds, column)
    _note_clock_change(dates, column)


def _without_rounding_errors(dates: pd.Series) -> pd.Series:
    """A spreadsheet's time is a fraction of a day, whose rounding errors add up."""
    whole = dates.dt.round("s")
    is_near = (whole - dates).abs().max() <= pd.Timedelta("50ms")
    return whole if is_near and whole.nunique() == dates.nunique() else dates


def _note_clock_change(dates: pd.Series, column: Column) -> None:
    steps = np.diff(times := dates.to_numpy(), prepend=times[:1])
    falls = np.flatnonzero((steps < _NONE) & (steps > -_HOUR))
    # The tags of a long table need not be in step with each other.
    for tags in column.owner.named(column.owner.options.long[:-1]):
        falls = falls[tags.values.array[falls] == tags.values.array[falls - 1]]
    if len(falls := falls[dates.iloc[falls].dt.hour < 4]):
        text = f"{column.name!r} falls back to {dates[falls[0]]}, as when the clocks go back"
        column.note("clock change", f"{text}, so one hour holds the rows of two.")


def shift_days(days: pd.Series, seconds: np.ndarray, column: Column) -> np.ndarray:
    """What to add to each date, as a log kept by shift has the small hours under the day before."""
    if (start := column.owner.options.day_starts) is not None:
        return np.where(seconds < clock_seconds(pa.array([start])), _DAY, _NONE)
    rows = pd.DataFrame({"day": days[:20_000], "clock": seconds[:20_000]}).dropna()
    rows = rows[::-1] if len(rows) and rows["day"].iloc[0] > rows["day"].iloc[-1] else rows
    day = (rows["day"] != rows["day"].shift()).cumsum()
    falls = -rows["clock"].groupby(day).diff()
    wraps = (falls > 0).groupby(day).cumsum()
    # The file itself may start in the small hours.
    first = rows["clock"][(wraps == 0) & ((day > 1) | day.isin(day[wraps > 0]))].min()
    is_regular = falls[falls > 0].min() > 43200 or (falls > 0).sum() >= max(2, day.max() / 2)
    if wraps.max() == 1 and is_regular and rows["clock"][wraps > 0].max() < first:
        start = f"{first // 3600:02.0f}:{first // 60 % 60:02.0f}"
        raise column.refusal(
            "shift day",
            (wraps > 0).reindex(days.index, fill_value=False),
            "falls back while the date stays, as in a log that is kept by shift",
            Advice("day_starts", start, "if earlier times belong to the next day"),
            Advice("day_starts", "00:00", "if the dates are right"),
        )
    return np.full(len(days), _NONE)
