"""What the caller says about a file, what is remembered of an earlier one, and their messages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from pybiooptim._columns import plain_name
from pybiooptim._parameters import check_choice, check_integer, refuse

BELOW_LIMIT = {
    "half": (0.5, "half the limit"),
    "limit": (1.0, "the limit"),
    "zero": (0.0, "zero"),
    "missing": (float("nan"), "missing"),
}
# These say what cells mean, so they hold for the next file whatever its dialect.
_INHERITED = ("pattern", "year", "timezone", "missing", "below_limit")


def option(name: str, value: Any) -> str:
    """An option as a message names it, for callers in Python and on the command line alike."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{flag})"
    typed = ",".join(value) if isinstance(value, list) else str(value)
    return f"{name}={value!r} (--{flag} {typed if typed.isalnum() else repr(typed)})"


def listed(items: Iterable[Any], most: int = 6) -> str:
    shown = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@dataclass
class Options:
    """The keywords of `read_table`. A keyword is an order; `like` only settles what is in doubt."""

    like: dict[str, Any] = field(default_factory=dict)
    pattern: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    transpose: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    yearfirst: bool | None = None
    year: int | None = None
    timezone: str | None = None
    dates: Any = None
    text: Any = None
    missing: Any = None
    below_limit: str | None = None

    def __post_init__(self) -> None:
        for name in _INHERITED:
            if getattr(self, name) is None:
                setattr(self, name, self.like.get(name))
        for name in ("dates", "text", "missing"):
            given = getattr(self, name)
            several = isinstance(given, Iterable) and not isinstance(given, str)
            setattr(self, name, [] if given is None else [*map(str, given if several else [given])])
        if self.separator in ("tab", "\\t", "space"):
            self.separator = " " if self.separator == "space" else "\t"
        self._check()

    def _check(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("below_limit", self.below_limit, (None, *BELOW_LIMIT))
        for name in ("dayfirst", "yearfirst", "transpose"):
            check_choice(name, getattr(self, name), (None, True, False))
        for name, least in (("header", 0), ("year", 1000)):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), least)
                setattr(self, name, int(getattr(self, name)))
        mark = self.separator
        is_mark = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
        if mark is not None and (not is_mark or mark in '"\r\n\0'):
            refuse("separator", mark, "one ASCII character, 'tab' or 'space'")
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, TypeError, OSError):
            refuse("timezone", self.timezone, "a zone's name, such as 'Europe/Berlin'")

    def inherited(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _INHERITED}

    def known_kinds(self) -> dict[str, str]:
        """The kind of each column of the remembered file, by plain name."""
        return {plain_name(name): kind for name, kind in self.like.get("columns", {}).items()}
