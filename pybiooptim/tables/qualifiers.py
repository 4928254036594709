"""What a file says about its values: that they are of bad quality, or lie below a limit."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import QUALITY_NAME, VALUE_NAME, plain_name
from pybiooptim._series import parse_numbers
from pybiooptim.tables import cells
from pybiooptim.tables.columns import Column, Columns
from pybiooptim.tables.notes import Note, counted, listed
from pybiooptim.tables.options import BELOW_LIMIT, Options

_QUALIFIER_NAME = re.compile(r"(?:lab)?(?:qual|flag|remark|letter|censor|detect|cd$|q$)\w*")
_GOOD = r"(?i:good.*|true|ok)|19[2-9]|2[01][0-9]"  # in words, or as OPC's codes
_BELOW = rf"[<≤]=?|UJ?|{cells.UNDETECTED}"


def limit_column(name: Any) -> str:
    return f"{name} below limit"


def detection_limits(table: pd.DataFrame, name: Any) -> np.ndarray:
    """For each row, the limit that its result in the column `name` lay below.

    NaN stands for a result that was measured or is missing, and inf for a limit that is not known.
    For a cell "<0.05" it is 0.05, whatever number `below_limit` put in its place.
    """
    wanted = plain_name(limit_column(name))
    found = [column for column in table.columns if plain_name(column) == wanted]
    return parse_numbers(table[found[0]]) if found else np.full(len(table), np.nan)


def apply_flags(columns: Columns) -> list[str]:
    """Apply the columns of qualifiers and of qualities, and return the names of the latter."""
    options = columns.options
    given, forced = columns.named(options.quality[:1]), columns.named(options.text)
    free = [column for column in columns.values() if column not in forced]
    flags = [column for column in free if column in given or _is_quality(column)]
    numeric = [c for c in columns.of_kind("empty", "integer", "number") if c not in flags]
    results, used = columns.named(options.long[-1:]) or numeric, []
    for column in free:
        if column.kind in ("text", "empty"):
            _apply_qualifiers(column, results)
    for flag in flags:
        marks = (text := flag.as_text()).unique().drop_null()
        good = options.quality[1:] * (flag in given)
        is_good = cells.is_among(marks, good) if good else cells.matches(marks, _GOOD)
        is_bad = cells.is_among(text, marks.filter(~is_good).to_pylist())
        subjects = _quality_of(flag, results, len(flags) > 1)
        if flag in given and not subjects:
            subjects = _namesakes(flag, results) or [c for c in results if c.name != options.time]
        used += [flag.name] * bool(subjects)
        advice = flag.keep_as_text._replace(purpose="to use them")
        for column in subjects if is_bad.any() else ():
            column.values = np.where(is_bad, np.nan, column.values)
            column.report(is_bad, "of bad quality as missing", advice)
    return used


def _is_quality(column: Column) -> bool:
    """Whether a column is named as a quality, and speaks of good or bad ones."""
    word = QUALITY_NAME.search(plain_name(column.name))
    # A status of 192 or "true" may well be the state of a machine.
    codes = "" if word and "status" in word[0] else "|192|(?i:true|false)"
    pattern = f"(?i:good|bad|uncertain).*{codes}"
    is_known = column.name in column.owner.options.like.get("qualities", [])
    return is_known or bool(word and cells.matches(column.as_text().unique(), pattern).any())


def _quality_of(flag: Column, numeric: list[Column], is_one_of_many: bool) -> list[Column]:
    """The columns whose quality this is. "Sludge quality" is a measurement of its own."""
    if subject := QUALITY_NAME.sub("", plain_name(flag.name)).strip(".:/()-"):
        return [c for c in numeric if re.sub(r"\(.*\)|value$", "", plain_name(c.name)) == subject]
    is_log = flag.owner.of_kind("date", "day number") or flag.owner.options.long
    return _subject(flag, numeric, -1 * is_one_of_many) if is_log else []


def _apply_qualifiers(flag: Column, numeric: list[Column]) -> None:
    marks = cells.normal_column(flag.text[:100_000].unique().drop_null())
    if _QUALIFIER_NAME.search(plain_name(flag.name)) or cells.matches(marks, "[-<>≤≥=]+").all():
        is_below = cells.matches(cells.normal_column(flag.text), _BELOW)
        others = [column for column in numeric if column is not flag]
        side = 1 if cells.matches(marks, "[<≤]=?").any() else -1  # "< 0.5", but "0.5 U"
        subjects = is_below.any() and (_namesakes(flag, others) or _subject(flag, others, side))
        for column in subjects or ():
            flag.kind, column.is_below = "text", column.is_below | is_below
            column.values = np.where(is_below & np.isnan(column.values), np.inf, column.values)


def _namesakes(flag: Column, numeric: list[Column]) -> list[Column]:
    """The column that the flag is named after: "Q flag" speaks of Q, but "Qualifier" does not."""
    words = re.split(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", flag.name)
    starts = [plain_name("".join(words[:count])) for count in range(len(words), 0, -1)]
    by_name = {re.sub(r"\W", "", plain_name(column.name)): column for column in numeric}
    return [by_name[start] for start in starts if start in by_name][:1]


def _subject(flag: Column, numeric: list[Column], side: int) -> list[Column]:
    """The only column of results, or else the flag's neighbour on `side`."""
    results = [c for c in numeric if VALUE_NAME.fullmatch(plain_name(c.name))] or numeric
    order = list(flag.owner.values())
    beside = order[max(0, order.index(flag) + side) :][:1]
    return results if len(results) == 1 else [column for column in beside if column in numeric]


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
