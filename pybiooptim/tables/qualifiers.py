"""What a file says about its values: that they are of bad quality, or lie below a limit."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim._columns import VALUE_NAME, plain_name
from pybiooptim._series import parse_numbers
from pybiooptim.tables import cells
from pybiooptim.tables.notes import Note, counted, listed
from pybiooptim.tables.options import BELOW_LIMIT, Options

QUALITY_NAME = re.compile(r"(?:opc|data)?(?:quality|qualität|status|质量)(?:code)?\d*")
_QUALIFIER_NAME = re.compile(r"(?:lab)?(?:qual|flag|remark|letter|censor|detect|cd$|q$)\w*")
GOOD = r"(?i:good.*)|19[2-9]|2[01][0-9]"  # in words, or as OPC's codes
_BELOW = rf"[<≤]=?|UJ?|{cells.UNDETECTED}"


def limit_column(name: Any) -> str:
    return f"{name} below limit"


def detection_limits(table: pd.DataFrame, name: Any) -> np.ndarray:
    """For each row, the limit that its result in the column `name` lay below.

    NaN stands for a result that was measured or is missing, and inf for a limit that is not known.
    """
    wanted = plain_name(limit_column(name))
    found = [column for column in table.columns if plain_name(column) == wanted]
    return parse_numbers(table[found[0]]) if found else np.full(len(table), np.nan)


def is_quality(name: str, text_of: Callable[[str], pa.Array]) -> bool:
    """Whether a column is named as a quality, and speaks of good or bad ones."""
    word = QUALITY_NAME.search(plain_name(name))
    pattern = r"(?i:good|bad|uncertain).*" + ("|192" if word and "status" not in word[0] else "")
    return bool(word) and cells.matches(text_of(name).unique(), pattern).any()


def rows_below(name: str, column: pa.Array) -> np.ndarray | None:
    """The rows that a column of qualifiers marks as below a limit; None for any other column."""
    marks = cells.normal_column(column.slice(0, 100_000).unique().drop_null())
    is_named = _QUALIFIER_NAME.search(plain_name(name))
    if not (is_named or (len(marks) and cells.matches(marks, "[-<>≤≥=]+").all())):
        return None
    is_below = cells.matches(cells.normal_column(column), _BELOW)
    return is_below if is_below.any() else None


def qualified(name: str, names: list[str], numeric: list[str], side: int) -> list[str]:
    """The numeric columns that the column `name` speaks of.

    That is the one it is named after, or the only result, or else its neighbour on `side`.
    """
    own = plain_name(name)
    namesakes = [other for other in numeric if own.startswith(plain_name(other))]
    results = [other for other in numeric if VALUE_NAME.fullmatch(plain_name(other))]
    if namesakes:
        return [max(namesakes, key=len)]
    if len(results) == 1 or len(numeric) == 1:
        return results or numeric
    at = names.index(name)
    return [other for other in names[max(0, at + side) :][:1] if other in numeric]


def of_quality(
    name: str, flags: list[str], names: list[str], numeric: list[str], is_log: bool
) -> list[str]:
    """The columns whose quality `name` gives. "Sludge quality" is a measurement of its own."""
    subject = QUALITY_NAME.sub("", plain_name(name)).strip(".:/()-")
    if subject:
        return [n for n in numeric if re.sub(r"\(.*\)|value$", "", plain_name(n)) == subject]
    is_clear = (
        len(numeric) == 1
        or len(flags) > 1
        or any(map(VALUE_NAME.fullmatch, map(plain_name, numeric)))
    )
    return qualified(name, names, numeric, -1) if is_clear and is_log else []


def rows_not_good(column: pa.Array, good: list[str]) -> np.ndarray:
    marks = column.unique().drop_null()
    is_good = cells.is_among(marks, good) if good else cells.matches(marks, GOOD)
    return cells.is_among(column, marks.filter(~is_good).to_pylist())


def substitute_limits(
    table: pd.DataFrame, tags: pd.Series | None, options: Options, reading: dict[str, Any]
) -> list[Note]:
    """Give each result below a limit its number. `tags` names the rows of a long table."""
    notes, rule = [], options.below_limit or "half"
    known = reading["limits"] = dict(options.like.get("limits", {}))
    for name in reading.pop("censored"):
        values, limits = table[name].astype(float), table[limit_column(name)]
        groups = pd.Series(name, table.index) if tags is None else tags.astype(object)
        # A bare ND lies below the least limit stated, or else below the least result measured.
        least = limits.replace(np.inf, np.nan).groupby(groups).min()
        measured = values.where((values > 0) & limits.isna()).groupby(groups).min()
        least = least.fillna(pd.Series(known, dtype=float)).fillna(measured)
        known |= least[groups[limits.notna()].dropna().unique()].dropna().to_dict()
        if (is_bare := np.isinf(limits)).any():
            limits = limits.mask(is_bare, groups.map(least).fillna(np.inf))
            text = f"Took the limit as {limits[is_bare].iloc[0]:g} where {name!r} states none."
            notes.append(Note("unstated limit", text, places=[name]))
        numbers = limits.replace(np.inf, 0 if rule == "zero" else np.nan)
        numbers = numbers.mask((numbers > 0) | (rule == "missing"), BELOW_LIMIT[rule] * numbers)
        table[name], table[limit_column(name)] = values.mask(limits.notna(), numbers), limits
        what = {"half": "half the limit", "limit": "the limit"}.get(rule, rule)
        text = f"Read {counted(limits.count(), 'cell')} below the detection limit as {what} in"
        text += f" {listed(groups[limits.notna()].unique())}, and added a column of the limits."
        notes.append(Note("below limit", text, places=[name]))
    return notes
