"""What the caller says about a file, and what is remembered of an earlier one."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pybiooptim._columns import QUALITY_NAME, plain_name
from pybiooptim._parameters import check_choice, check_integer, refuse
from pybiooptim.tables.notes import Advice

BELOW_LIMIT = {"half": 0.5, "limit": 1.0, "zero": 0.0, "missing": np.nan}
ZONE = Advice("timezone", ..., "with the plant's zone, such as Europe/Berlin")
FORMAT = Advice("date_format", ..., "with its strptime codes, such as %d%b%Y:%H:%M")
# These say what cells mean, so they hold for the next file whatever its columns.
_OF_THE_PLANT = ("pattern", "year", "timezone", "missing", "below_limit", "one_record")
_OF_THE_LAYOUT = ("long", "step", "time", "quality", "date_format", "day_starts")
_LISTS = ("dates", "text", "missing", "long", "quality")
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "W": "w wk week weeks",
        "D": "d",
        "h": "hrs",
        "min": "t mins",
        "s": "secs",
    }.items()
    for spelling in spellings.split()
}


class ReadOptions:
    """The keywords of `read_table`. A keyword is an order; `like` only settles what is in doubt."""

    def __init__(self, like: dict[str, Any], given: dict[str, Any]) -> None:
        self.like, self.given = like, given
        self.kinds = {plain_name(name): kind for name, kind in like.get("columns", {}).items()}
        vars(self).update(given)
        self._recall(_OF_THE_PLANT)
        self._check()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)  # defined so that type checkers accept the keywords

    def _recall(self, names: Iterable[str]) -> None:
        vars(self).update({n: self.like.get(n) for n in names if self.given[n] is None})
        for name in _LISTS:
            value = getattr(self, name)
            several = isinstance(value, Iterable) and not isinstance(value, str)
            setattr(self, name, [] if value is None else [*map(str, value if several else [value])])

    def recall_layout(self, names: list[str]) -> None:
        """Take over the remembered layout, if these are the columns that it was made for."""
        present = set(map(plain_name, names))
        has_values = present.issuperset(map(plain_name, self.like.get("long", [])[-1:]))
        if has_values and 2 * len(present & set(self.kinds)) > min(len(self.kinds), len(present)):
            self._recall(_OF_THE_LAYOUT)

    def _check(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("below_limit", self.below_limit, (None, *BELOW_LIMIT))
        for name in ("dayfirst", "yearfirst", "transpose", "one_record"):
            check_choice(name, getattr(self, name), (None, True, False))
        for name, least in (("header", 0), ("year", 1000)):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), least)
                setattr(self, name, int(getattr(self, name)))
        for name, pattern, allowed in (
            (
                "separator",
                r'tab|space|\\t|(?!["\r\n])[\x01-\x7f]',
                "one character, 'tab' or 'space'",
            ),
            ("day_starts", r"([01]?\d|2[0-3]):[0-5]\d", "a time of day, such as '07:00'"),
            ("date_format", r".*%[yY].*", "a format with a year, such as '%d%b%Y:%H:%M'"),
        ):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and re.fullmatch(pattern, value)):
                refuse(name, value, allowed)
        if len(self.long) > 2 and QUALITY_NAME.fullmatch(plain_name(self.long[-1])):
            self.long.pop()  # a column of qualities is found by its name
        if self.long and len(set(self.long)) < max(2, len(self.long)):
            refuse("long", self.long, "the column of names and then the column of values")
        check_zone(self.timezone)

    def to_remember(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in (*_OF_THE_PLANT, *_OF_THE_LAYOUT)}
        return kept | {"step": None if self.step is None else str(self.step)}


def check_zone(timezone: Any) -> None:
    try:
        if timezone is not None:
            ZoneInfo(timezone)
    except KeyError, ValueError, TypeError, OSError:
        refuse("timezone", timezone, "a zone's name, such as 'Europe/Berlin'")


def parse_span(name: str, given: Any, are_dates: bool) -> float:
    """A length of time, in microseconds for dates and otherwise in the times' own units."""
    span = np.nan
    with contextlib.suppress(ValueError):
        span = float(str(given))
    if are_dates and np.isnan(span):
        with contextlib.suppress(ValueError, TypeError):
            spelled = _for_pandas(given) if isinstance(given, str) else given
            span = pd.Timedelta(spelled) / pd.Timedelta(microseconds=1)
    elif are_dates and span != 0:  # pandas would take a bare number as nanoseconds
        span = np.nan
    if not 0 <= span < np.inf:
        allowed = "a duration such as '10min'" if are_dates else "a number in the time's units"
        refuse(name, given, f"{allowed}, and not negative")
    return float(span)


def _for_pandas(duration: str) -> str | None:
    """The duration in the spelling that every version of pandas takes; None if it is in doubt."""
    if re.fullmatch(r"P(\d+[WD])*(T(\d+[HMS])+)?", duration):  # ISO 8601
        return duration
    # pandas would read "1,5h" and "1 5h" as 15 hours, and "1M" as a minute and not a month.
    if re.search(r"\d[,\s]+\d|^[\d.\s]+M\s*$", duration):
        return None
    return re.sub("[a-z]+", lambda unit: _UNITS.get(unit[0], unit[0]), duration.lower())
