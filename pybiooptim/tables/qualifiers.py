"""What a file says about its values: that they are of bad quality, or lie beyond a limit."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import QUALITY_NAME, VALUE_NAME, plain_name
from pybiooptim._options import listed
from pybiooptim._parameters import check_choice
from pybiooptim._series import as_frame, parse_numbers
from pybiooptim.tables import cells
from pybiooptim.tables.columns import NUMERIC, Column, Columns
from pybiooptim.tables.notes import Advice, Note, counted
from pybiooptim.tables.options import BELOW_LIMIT, ReadOptions

_QUALIFIER_NAME = re.compile(r"(?:lab)?(?:qual|flag|remark|letter|censor|detect(?!or))\w*")
_CODE_NAME = re.compile(r"(?:_cd|_CD|(?<![A-Z])Q|_q)$")  # not cadmium, nor "Seq"
GOOD_QUALITY = r"(?i:good.*|true|ok)|19[2-9]|2[01][0-9]"  # in words, or as OPC's codes
_BELOW = rf"[<≤]=?|UJ?|{cells.UNDETECTED}"
_ABOVE = "[>≥]=?"
SIDES = ("below", "above")


def limit_column(name: Any, side: str = "below") -> str:
    return f"{name} {side} limit"


def limit_columns(name: Any) -> list[str]:
    return [limit_column(name, side) for side in SIDES]


def detection_limits(table: Any, name: Any, side: str = "below") -> np.ndarray:
    r"""Give the detection limit of each result that the lab reported as below one.

    Parameters
    ----------
    table : DataFrame
        A result of `read_table` or `merge_lab`.
    name : str
        The column of results.
    side : {"below", "above"}, default "below"
        "above" gives the top of the lab's range instead, for results such as ``>2400``.

    Returns
    -------
    ndarray of shape (n_rows,)
        0.05 for a cell ``<0.05``, whatever number was put in its place. It is NaN for a result
        that was measured or is missing, and inf where the limit is not known.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pybiooptim as pbo
    >>> _ = Path("lab.csv").write_text("day,nitrate\n1,0.31\n2,<0.05\n")
    >>> pbo.tables.detection_limits(pbo.read_table("lab.csv"), "nitrate").tolist()
    [nan, 0.05]
    """
    check_choice("side", side, SIDES)
    table, wanted = as_frame(table), plain_name(limit_column(name, side))
    found = [column for column in table.columns if plain_name(column) == wanted]
    return parse_numbers(table[found[0]]) if found else np.full(len(table), np.nan)


def apply_flags(columns: Columns) -> list[str]:
    """Apply the columns of qualifiers and of qualities, and return the names of the latter."""
    options = columns.options
    given, forced = columns.named(options.quality[:1]), columns.named(options.text)
    free = [column for column in columns.values() if column not in forced]
    qualities = [column for column in free if column in given or _is_quality(column)]
    numeric = [c for c in columns.of_kind("empty", "integer", "number") if c not in qualities]
    results = columns.named(options.long[-1:]) or numeric
    for flag in free:
        if flag.kind in ("text", "empty"):
            _apply_qualifiers(flag, results)
    return [flag.name for flag in qualities if _apply_quality(flag, results, flag in given)]


def _is_quality(column: Column) -> bool:
    """Whether a column is named as a quality, and speaks of good or bad ones."""
    word = QUALITY_NAME.search(plain_name(column.name))
    # A status of 192 or "true" may well be the state of a machine.
    codes = "" if word and "status" in word[0] else "|192|(?i:true|false)"
    pattern = f"(?i:good|bad|uncertain).*{codes}"
    is_known = column.name in column.owner.options.like.get("qualities", [])
    return is_known or bool(word and cells.matches(column.as_text().unique(), pattern).any())


def _apply_quality(flag: Column, results: list[Column], is_given: bool) -> bool:
    """Empty the values that are not good. Returns whether the flag speaks of any column."""
    options, subjects = flag.owner.options, _namesakes(flag, results, QUALITY_NAME)
    # "Sludge quality" is a measurement of its own, and so is "Quality" in a table with no dates.
    is_log = flag.owner.of_kind("date", "day number") or options.long
    if not subjects and is_log and QUALITY_NAME.fullmatch(plain_name(flag.name)):
        subjects = _only_result(results) or _neighbours(flag, results, least_flags=2)[:1]
    if not subjects and is_given:
        subjects = [column for column in results if column.name != options.time]
    marks = (text := flag.as_text()).unique().drop_null()
    good = options.quality[1:] if is_given else []
    is_good = cells.is_among(marks, good) if good else cells.matches(marks, GOOD_QUALITY)
    is_bad = cells.is_among(text, marks.filter(~is_good).to_pylist())
    if is_log and not subjects and is_bad.any():
        advice = Advice("quality", [flag.name], "if it speaks of all of them")
        flag.note("unused quality", f"Kept the values, whatever {flag.name!r} says.", advice)
    for column in subjects if is_bad.any() else ():
        column.values = np.where(is_bad, np.nan, column.values)
        advice = flag.keep_as_text._replace(purpose="to use them")
        column.report(is_bad, "of bad quality as missing", advice)
    return bool(subjects)


def _apply_qualifiers(flag: Column, results: list[Column]) -> None:
    marks = cells.normal_column(flag.text[:100_000].unique().drop_null())
    is_named = _QUALIFIER_NAME.search(plain_name(flag.name)) or _CODE_NAME.search(flag.name)
    if not (is_named or cells.matches(marks, "[-<>≤≥=]+").all()):
        return
    text = cells.normal_column(flag.text)
    # In a column of remarks, "nil" means that there are none.
    is_below = cells.matches(text, _BELOW) & ~cells.matches(text, "(?i:nil)")
    if not ((is_above := cells.matches(text, _ABOVE)) | is_below).any():
        return
    results = [column for column in results if column is not flag]
    subjects = _namesakes(flag, results, _QUALIFIER_NAME) or _only_result(results)
    if not subjects:
        sides, is_sign = _neighbours(flag, results), cells.matches(text, "[<≤]=?") | is_above
        if len(sides) == 2 and is_named and is_sign.any():
            why = f"may speak of {sides[0].name!r} or {sides[1].name!r}. Name the column after one"
            raise flag.refusal("qualifier", is_sign, why, flag.keep_as_text)
        subjects = sides[-1:] if is_sign.any() else sides[:1]  # "< 0.5", but "0.5 U"
    for column in subjects:
        flag.kind, column.is_below = "text", column.is_below | is_below
        column.values = np.where(is_below & np.isnan(column.values), np.inf, column.values)
        column.is_above = column.is_above | (is_above & np.isfinite(column.values))


def _namesakes(flag: Column, results: list[Column], word: re.Pattern[str]) -> list[Column]:
    """The columns that a flag is named after, as "DO flag" is after "DO (mg/L)" or "DO.PV"."""
    without_last_word = re.sub(r"[\W_]+[^\W_]+$", "", flag.name)
    stems = {_stem(word.sub("", plain_name(flag.name))), _stem(without_last_word)} - {""}
    return [column for column in results if _stem(column.name) in stems]


def _stem(name: str) -> str:
    return re.sub(r"[(\[].*[)\]]|(?:value|pv)$|\W", "", plain_name(name))


def _only_result(results: list[Column]) -> list[Column]:
    results = [c for c in results if VALUE_NAME.fullmatch(plain_name(c.name))] or results
    return results if len(results) == 1 else []


def _neighbours(flag: Column, results: list[Column], least_flags: int = 1) -> list[Column]:
    """The results before and after a flag, on the sides where every flag of its name has one."""
    order = [None, *flag.owner.values(), None]
    name = flag.name.rstrip("_.0123456789")  # repeated names were numbered
    places = [p for p, c in enumerate(order) if c and c.name.rstrip("_.0123456789") == name]
    sides = [side for side in (-1, 1) if all(order[p + side] in results for p in places)]
    beside = [order[order.index(flag) + side] for side in sides]
    return [column for column in beside if column and len(places) >= least_flags]


def add_limits(table: pd.DataFrame, columns: Columns) -> list[str]:
    """Add a column for each kind of limit met. Returns the names that have results below one."""
    for column in columns.of_kind(*NUMERIC):
        for side, marks in zip(SIDES, (column.is_below, column.is_above), strict=True):
            if np.any(marks):
                table[limit_column(column.name, side)] = table[column.name].where(marks) * 1.0
        if np.any(column.is_above):
            column.report(column.is_above, "above the range as its top, with a column of the tops")
    return [column.name for column in columns.of_kind(*NUMERIC) if np.any(column.is_below)]


def substitute_limits(
    table: pd.DataFrame, tags: pd.Series | None, options: ReadOptions, reading: dict[str, Any]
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
