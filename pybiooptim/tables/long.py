"""Tables with one row per tag or analyte, turned into one column each."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import VALUE_NAME, find_column, long_names, plain_name
from pybiooptim._parameters import refuse
from pybiooptim.tables.notes import Advice, Note, counted, listed, refusal
from pybiooptim.tables.options import Options, parse_span
from pybiooptim.tables.qualifiers import QUALITY_NAME, limit_column

_MOST_EMPTY_CELLS = 50_000_000


def find_long(table: pd.DataFrame, keys: pd.DataFrame) -> Advice | None:
    """How to read the table, if its rows hold different things. `keys` is their batch and time."""
    shared = keys[keys.duplicated(keep=False)]
    moments = shared.groupby(list(shared), dropna=False).ngroup()
    named = long_names(table.columns)
    numbers = [name for name in table if table[name].dtype.kind in "iuf"]
    texts = [name for name in table if table[name].dtype.kind == "O"] if numbers else []
    for name in [*named[:1], *texts]:
        labels = table[name][shared.index]
        told_apart = int((labels.groupby(moments).nunique() > 1).sum())
        if name in named:
            is_long = told_apart or 2 <= table[name].nunique() <= len(table) / 2
        else:  # A sample's number never comes back, and a second analyst is the exception.
            is_long = told_apart >= max(2, moments.nunique() / 2) and (
                2 * labels.nunique() <= labels.count() == len(labels)
            )
        if is_long:
            values = [
                *named[1:],
                *(n for n in numbers if VALUE_NAME.fullmatch(plain_name(n))),
                *numbers,
            ]
            return Advice("long", [name, values[0]], "for a column of each")
    return None


def time_column(table: pd.DataFrame, options: Options) -> Any:
    """The column that says when each value was taken."""
    if options.time is not None:
        return find_column(table, options.time)
    dated = [name for name in table if table[name].dtype.kind == "M"]
    if dated and all(table[name].equals(table[dated[0]]) for name in dated):
        return dated[0]
    taken = set(map(plain_name, options.long))
    choices = dated or [name for name in table if plain_name(name) not in taken]
    advice = (Advice("time", name) for name in choices[:4])
    raise refusal("time", "It is not clear which column holds the values' time.", *advice)


def tags_of(table: pd.DataFrame, options: Options) -> pd.Series:
    """The name of each row's column in the result."""
    first, *others = (table[find_column(table, name)] for name in options.long[:-1])
    for other in others:
        first = (first + " " + other.fillna("")).str.strip()
    codes, names = pd.factorize(first)
    spellings = {plain_name(tag): tag for tag in options.like.get("tags", []) if tag not in names}
    spelled = [spellings.pop(plain_name(name), name) for name in names]
    return pd.Series(pd.Categorical.from_codes(codes, spelled))


def widen(
    table: pd.DataFrame, tags: pd.Series, batch: Any, options: Options, reading: dict[str, Any]
) -> tuple[pd.DataFrame, list[Note]]:
    """One row for each batch and time, with a column for each tag. No value moves back in time."""
    time, value = time_column(table, options), find_column(table, options.long[-1])
    _check_meaning(table, tags, options, reading)
    notes = []
    if (is_lost := table[time].isna() | tags.isna()).any():
        text = f"Left out {counted(is_lost.sum(), 'row')} with no time or no name."
        notes.append(Note("no time", text))
        table, tags = table[~is_lost], tags[~is_lost]
    known = [tag for tag in options.like.get("tags", []) if not options.given["long"]]
    names = list(dict.fromkeys([*known, *tags.cat.categories]))
    rows, keys = _rows(table, batch, table[time])
    places = rows + len(keys) * tags.cat.set_categories(names).cat.codes.to_numpy(np.int64)
    table, places = _without_repeats(table, places, tags, value, options, notes)
    if options.step is not None:
        rows, columns = places % max(1, len(keys)), places // max(1, len(keys))
        steps, keys = _rows(keys, batch, _step_ends(keys[time], options.step))
        places = steps[rows] + len(keys) * columns
        notes.append(Note("step", f"Averaged over steps of {options.step}, each dated at its end."))
    if (empty := len(keys) * len(names) - len(table)) > max(1000, 3 * len(table)):
        step = "10min" if table[time].dtype.kind in "Mm" else ...
        text = f"Each tag has its own times, so {empty:,} cells of the table are empty."
        notes.append(Note("sparse", text, Advice("step", step, "or the like to average over")))
        if empty > _MOST_EMPTY_CELLS:
            raise refusal("sparse", text, *notes[-1].advice)
    reading.update(time=str(time), tags=names)
    headings = [f"{name}_2" if name in keys else name for name in names]
    wide = pd.DataFrame(
        _means(table[value], places, len(keys), len(names)), columns=headings, copy=False
    )
    if limit_column(value) in table:
        # A mean is below a limit only if all of its values are.
        limits = _means(table[limit_column(value)], places, len(keys), len(names), skip=False)
        limits = pd.DataFrame(limits, columns=list(map(limit_column, headings)))
        wide = pd.concat([wide, limits.dropna(axis=1, how="all")], axis=1)
    notes.append(Note("long", f"Made a column of {value!r} for each of {listed(names)}."))
    return pd.concat([keys, wide], axis=1), notes


def _check_meaning(
    table: pd.DataFrame, tags: pd.Series, options: Options, reading: dict[str, Any]
) -> None:
    """Refuse to drop a column without which the values could be misread."""
    for name in [name for name in table if name not in options.text]:
        plain, values = plain_name(name), table[name]
        is_mixed = re.fullmatch("units?|uom|einheit|单位", plain) and (
            values.astype("string").str.lower().groupby(tags, observed=True).nunique().gt(1).any()
        )
        if is_mixed:
            long = Advice(
                "long", [*options.long[:-1], name, options.long[-1]], "to keep them apart"
            )
            raise refusal("units", f"The values of one name differ in {name!r}.", long)
        is_unread = QUALITY_NAME.fullmatch(plain) and not reading["qualities"]
        if is_unread and values.dtype.kind in "iuf" and values.nunique() > 1:
            usual = f"{values.mode()[0]:g}"
            raise refusal(
                "quality",
                f"It is not clear which codes in {name!r} are good.",
                Advice("quality", [name, usual], f"if only {usual} is"),
                Advice("text", [name], "to use every value"),
            )


def _rows(table: pd.DataFrame, batch: Any, times: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Each value's row in the result, and the batch and time of those rows."""
    rows, moments = pd.factorize(times, sort=True)
    if batch is None:
        return rows, pd.DataFrame({times.name: moments})
    runs, labels = pd.factorize(table[batch], use_na_sentinel=False)
    rows, pairs = pd.factorize(runs * len(moments) + rows, sort=True)
    runs, places = np.divmod(pairs, max(1, len(moments)))
    return rows, pd.DataFrame({batch: labels.take(runs), times.name: moments.take(places)})


def _without_repeats(
    table: pd.DataFrame,
    places: np.ndarray,
    tags: pd.Series,
    value: Any,
    options: Options,
    notes: list[Note],
) -> tuple[pd.DataFrame, np.ndarray]:
    """Of the values with one batch, time and tag, the last stands."""
    is_dense = places.max(initial=0) < 4 * len(places)  # counting is quicker than sorting
    if (np.bincount(places) < 2 if is_dense else np.diff(np.sort(places)) > 0).all():
        return table, places
    shared = pd.Series(places, table.index).loc[lambda all_: all_.duplicated(keep=False)]
    for name in table.columns.drop([value, limit_column(value)], errors="ignore"):
        labels = table[name][shared.index]
        told_apart = (labels.groupby(shared).nunique() > 1).sum()
        is_label = labels.dtype.kind in "iO" and 2 * labels.nunique() <= len(labels)
        if is_label and told_apart >= max(2, shared.nunique() / 2) and 4 * len(shared) > len(table):
            raise refusal(
                "long",
                f"Rows with one name and time differ in {name!r}.",
                Advice("long", [name, *options.long], "for a column of each"),
                Advice("batch", name, "if it names the runs"),
            )
    filled = np.flatnonzero(table[value].notna())
    kept = filled[~pd.Series(places[filled]).duplicated(keep="last")]
    first = shared.index[0]
    text = (
        f"{counted(len(shared) - shared.nunique(), 'row')} had the name and time of an earlier one "
        f"(first {tags[first]!r} at {table[time_column(table, options)][first]}), as after a "
        "correction or when the clocks go back. The last value stands."
    )
    notes.append(Note("repeats", text))
    return table.iloc[kept], places[kept]


def _step_ends(times: pd.Series, step: Any) -> pd.Series:
    span = parse_span("step", step, times.dtype.kind in "Mm")
    if span == 0 or times.dtype.kind not in "Mmiuf":
        refuse("step", step, "above zero, and for a time column of dates or numbers")
    if times.dtype.kind in "iuf":
        return np.ceil((times / span).round(9)) * span
    if getattr(times.dtype, "tz", None):  # on the zone's own clock, a step's end may be ambiguous
        return (
            _step_ends(times.dt.tz_convert(None), step)
            .dt.tz_localize("UTC")
            .dt.tz_convert(times.dt.tz)
        )
    return times.dt.ceil(pd.Timedelta(microseconds=span))


def _means(
    values: pd.Series, places: np.ndarray, rows: int, columns: int, skip: bool = True
) -> np.ndarray:
    numbers = values.to_numpy(float)
    if skip and (is_empty := np.isnan(numbers)).any():
        numbers, places = numbers[~is_empty], places[~is_empty]
    with np.errstate(invalid="ignore"):
        means = np.bincount(places, numbers, rows * columns) / np.bincount(
            places, None, rows * columns
        )
    return means.reshape(columns, rows).T
