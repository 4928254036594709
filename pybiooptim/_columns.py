"""Column names as people type them: matched despite case, spaces and underscores."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pybiooptim._options import listed, option

_MOST_LISTED = 12
_BETWEEN_WORDS = re.compile(r"[\s_]|(?<=[^\W\d])[-.](?=[^\W\d])")
_TAG_NAME = re.compile(
    r"(?:tag|analyte|analysis|param|parameter|determinand|characteristic|variable|signal|component"
    r"|test|item|point|metric|channel|sensor)(?:name|id|code)?|(?:检测)?项目|位号"
)
QUALITY_NAME = re.compile(r"(?:opc|data|is)?(?:quality|qualität|status|good|质量)(?:code)?\d*")
VALUE_NAME = re.compile(
    r"(?:value|result|resultmeasurevalue|reading|(?:mess)?wert|.*值|.*结果)(?:\(.*\))?"
)


def plain_name(name: Any) -> str:
    """The name without case, full-width forms, or the marks between its words."""
    return _BETWEEN_WORDS.sub("", unicodedata.normalize("NFKC", str(name)).casefold())


def long_names(columns: Iterable[Any]) -> list[Any]:
    """The columns of tags and of values, if the names are those of a table with a row per tag."""
    known = list(columns)
    tags, values = (
        [c for c in known if p.fullmatch(plain_name(c))] for p in (_TAG_NAME, VALUE_NAME)
    )
    return [tags[0], values[0]] if tags and values else []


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
            f"{name!r} matches {len(matches)} columns: {listed(matches, _MOST_LISTED)}. "
            "Give the exact name, or rename the columns so that they differ."
        )
    by_plain = {plain_name(column): column for column in known}
    nearest = get_close_matches(wanted, by_plain, n=1) or [
        plain for plain in by_plain if wanted and plain.startswith(wanted)
    ]
    others = listed(known, _MOST_LISTED) or "none"
    hint = f"Did you mean {by_plain[nearest[0]]!r}?" if nearest else f"There are: {others}."
    if long := long_names(known):
        hint += f" If it is a name in {long[0]!r}, read the file with {option('long', long)}."
    raise ValueError(f"There is no column {name!r}. {hint}")
