"""Column names as people type them: matched despite case and spaces."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

_MOST_LISTED = 12


def plain_name(name: Any) -> str:
    """The name without case, spaces or full-width forms."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(columns: Iterable[Any], name: Any) -> Any:
    """Return the one of `columns` that `name` means, or raise a ValueError naming the nearest.

    An exact match wins, so columns that differ only in case can each be named.
    """
    known = list(columns)
    wanted = plain_name(name)
    matches = [column for column in known if column == name] or [
        column for column in known if plain_name(column) == wanted
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(
            f"{name!r} matches {len(matches)} columns: {_listed(matches)}. "
            "Give the exact name, or rename the columns so that they differ."
        )
    by_plain = {plain_name(column): column for column in known}
    nearest = get_close_matches(wanted, by_plain, n=1) or [
        plain for plain in by_plain if wanted and plain.startswith(wanted)
    ]
    hint = f"Did you mean {by_plain[nearest[0]]!r}?" if nearest else f"There are: {_listed(known)}."
    raise ValueError(f"There is no column {name!r}. {hint}")


def _listed(columns: list[Any]) -> str:
    more = len(columns) - _MOST_LISTED
    shown = ", ".join(map(repr, columns[:_MOST_LISTED])) or "none"
    return f"{shown} and {more} more" if more > 0 else shown
