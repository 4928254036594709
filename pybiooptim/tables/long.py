"""Tables with one row per tag or analyte, turned into one column each."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import QUALITY_NAME, VALUE_NAME, find_column, long_names, plain_name
from pybiooptim._options import listed
from pybiooptim._parameters import refuse
from pybiooptim.tables.notes import Advice, Note, Refusal, counted, refusal
from pybiooptim.tables.options import ReadOptions, parse_span
from pybiooptim.tables.qualifiers import limit_column, limit_columns

_MOST_EMPTY_CELLS = 50_000_000


def find_long(table: pd.DataFrame, keys: pd.DataFrame) -> Advice | None:
    """How to read the table, if its rows hold different things. `keys` is their batch and time."""
    shared = keys[keys.duplicated(keep=False)]
    moments = shared.groupby(list(shared), dropna=False).ngroup()
    named = long_names(table.columns)
    numbers = [name for name in table if table[name].dtype.kind in "iuf"]
    texts = [name for name in table if table[name].dtype.kind == "O"] if numbers else []
    values = [name for name in numbers if VALUE_NAME.fullmatch(plain_name(name))]
    for name in [*named[:1], *texts]:
        labels = table[name][shared.index]
        recurs = name in named and 2 <= table[name].nunique() <= len(table) / 2
        if recurs or _tells_apart(labels, moments, is_named=name in named):
            return Advice(
                "long", [name, [*named[1:], *values, *numbers][0]], "for a column of each"
            )
    return None


def _tells_apart(labels: pd.Series, moments: pd.Series, is_named: bool = False) -> bool:
    """Whether the rows of one moment differ in their labels, as a rule."""
    count = int((labels.groupby(moments).nunique() > 1).sum())
    # A sample's number never comes back, and a second analyst or a remark is the exception.
    recur = 2 * labels.nunique() <= labels.count() == len(labels)
    return count > 0 if is_named else recur and count >= max(2, moments.nunique() / 2)


def long_hint(table: pd.DataFrame) -> list[Note]:
    """A note, if a sample of the table's rows suggests that it is long."""
    dated = [name for name, dtype in table.dtypes.items() if dtype.kind == "M"]
    rows = np.union1d(
        np.arange(min(500, len(table))), np.arange(0, len(table), 1 + len(table) // 500)
    )
    advice = dated and table.shape[1] < 30 and find_long(some := table.iloc[rows], some[dated[:1]])
    return [Note("long", "Its rows seem to hold different things.", advice)] if advice else []


def _time_column(table: pd.DataFrame, options: ReadOptions) -> Any:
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


def tags_of(table: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """The name of each row's column in the result."""
    first, *others = (table[find_column(table, name)] for name in options.long[:-1])
    for other in others:
        first = (first + " " + other.fillna("")).str.strip()
    codes, names = pd.factorize(first)
    spellings = {plain_name(tag): tag for tag in options.like.get("tags", []) if tag not in names}
    spelled = [spellings.pop(plain_name(name), name) for name in names]
    return pd.Series(pd.Categorical.from_codes(codes, spelled))


def widen(
    table: pd.DataFrame, tags: pd.Series, options: ReadOptions, reading: dict[str, Any]
) -> tuple[pd.DataFrame, list[Note]]:
    """One row for each batch and time, with a column for each tag. No value moves back in time."""
    time, value = _time_column(table, options), find_column(table, options.long[-1])
    wanted = plain_name(options.batch or reading["batch"] or reading.get("long_batch") or "batch")
    batch = reading["long_batch"] = next((n for n in table if plain_name(n) == wanted), None)
    _check_meaning(table, tags, options, reading)
    known = [] if options.given["long"] else options.like.get("tags", [])
    names = list(dict.fromkeys([*known, *tags.cat.categories]))
    reading.update(time=str(time), tags=names)
    notes = [Note("long", f"Made a column of {value!r} for each of {listed(names)}.")]
    if (is_lost := table[time].isna() | tags.isna()).any():
        notes.append(
            Note("no time", f"Left out {counted(is_lost.sum(), 'row')} with no time or name.")
        )
        table, tags = table[~is_lost], tags[~is_lost]
    rows, keys = _rows(table, batch, table[time])
    columns = tags.cat.set_categories(names).cat.codes.to_numpy(np.int64)
    kept = _last_values(table, rows + len(keys) * columns, value, options)
    if kept is not None:
        first = table.index[np.argmin(kept)]
        text = f"{counted((~kept).sum(), 'row')} had the name and time of another"
        text += f" (first {tags[first]!r} at {table[time][first]}), as after a correction or when"
        notes.append(Note("repeats", f"{text} the clocks go back. The last value stands."))
        table, rows, columns = table[kept], rows[kept], columns[kept]
    if options.step is not None:
        steps, keys = _rows(keys, batch, step_ends(keys[time], options.step))
        rows = steps[rows]
        notes.append(Note("step", f"Averaged over steps of {options.step}, each dated at its end."))
    if (empty := len(keys) * len(names) - len(table)) > max(1000, 3 * len(table)):
        text = f"Each tag has its own times, so {empty:,} cells of the table are empty."
        notes.append(Note("sparse", text, Advice("step", ..., "with a span to average over")))
        if empty > _MOST_EMPTY_CELLS:
            raise Refusal(notes[-1])
    for twin in [n for n in table if table[n].dtype.kind == "M" and table[n].equals(table[time])]:
        keys[twin] = keys[time]  # a date and its time of day, which were joined
    headings = [f"{name}_2" if name in keys else name for name in names]
    places = rows + len(keys) * columns
    parts = [keys, _means(table[value].dropna(), places[table[value].notna()], keys, headings)]
    if limit_column(value) in table:  # a mean is below a limit only if all of its values are
        limits = _means(table[limit_column(value)], places, keys, headings)
        parts.append(limits.dropna(axis=1, how="all").rename(columns=limit_column))
    if (tops := limit_column(value, "above")) in table:  # but it is too low if any of them is
        least = parts[1].where(_means(table[tops].notna(), places, keys, headings) > 0)
        least.columns = [limit_column(name, "above") for name in headings]
        parts.append(least.dropna(axis=1, how="all"))
    return pd.concat(parts, axis=1), notes


def gather(values: pd.DataFrame, step: Any) -> pd.DataFrame:
    """`widen`'s rule alone, for the columns `batch`, `time`, `tag` and `value`.

    The result has a column for each tag, and is indexed by batch and time.
    """
    times = values["time"] if step is None else step_ends(values["time"], step)
    rows, keys = _rows(values, "batch", times)
    columns, names = pd.factorize(values["tag"])
    places = (rows + len(keys) * columns)[values["value"].notna()]
    means = _means(values["value"].dropna(), places, keys, list(names))
    return means.set_axis(pd.MultiIndex.from_frame(keys))


def _check_meaning(
    table: pd.DataFrame, tags: pd.Series, options: ReadOptions, reading: dict[str, Any]
) -> None:
    """Refuse to drop a column without which the values could be misread."""
    for name in [name for name in table if name not in options.text]:
        plain, values = plain_name(name), table[name]
        is_unit = re.fullmatch("units?|uom|einheit|单位", plain) and values.dtype.kind == "O"
        if is_unit and values.str.lower().groupby(tags, observed=True).nunique().gt(1).any():
            advice = Advice("long", [*options.long[:-1], name, options.long[-1]], "to part them")
            raise refusal("units", f"The values of one name differ in {name!r}.", advice)
        is_unread = QUALITY_NAME.fullmatch(plain) and not reading["qualities"]
        if is_unread and values.nunique() > 1 and not ("status" in plain and _are_stages(values)):
            usual = str(values.mode()[0]).removesuffix(".0")
            raise refusal(
                "quality",
                f"It is not clear which codes in {name!r} are good.",
                Advice("quality", [name, usual], f"if only {usual} is"),
                Advice("text", [name], "to use every value"),
            )


def _are_stages(statuses: pd.Series) -> bool:
    """Whether statuses are words such as "final" and "corrected", which condemn no value."""
    return statuses.dtype.kind == "O" and not statuses.isin(["OK", "Ok", "ok"]).any()


def _rows(table: pd.DataFrame, batch: Any, times: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Each value's row in the result, and the batch and time of those rows."""
    rows, moments = pd.factorize(times, sort=True)
    if batch is None:
        return rows, pd.DataFrame({times.name: moments})
    runs, labels = pd.factorize(table[batch], use_na_sentinel=False)
    rows, pairs = pd.factorize(runs * len(moments) + rows, sort=True)
    runs, places = np.divmod(pairs, max(1, len(moments)))
    return rows, pd.DataFrame({batch: labels.take(runs), times.name: moments.take(places)})


def _last_values(
    table: pd.DataFrame, places: np.ndarray, value: Any, options: ReadOptions
) -> np.ndarray | None:
    """Which rows hold the last value for their place in the result; None if no place has two."""
    is_dense = places.max(initial=0) < 4 * len(places)  # counting is quicker than sorting
    if (np.bincount(places) < 2 if is_dense else np.diff(np.sort(places)) > 0).all():
        return None
    every = pd.Series(places, table.index)
    shared = every[every.duplicated(keep=False)]
    for name in table.columns.drop([value, *limit_columns(value)], errors="ignore"):
        if 4 * len(shared) > len(table) and _tells_apart(table[name][shared.index], shared):
            raise refusal(
                "long",
                f"Rows with one name and time differ in {name!r}.",
                Advice("long", [name, *options.long], "for a column of each"),
                Advice("batch", name, "if it names the runs"),
            )
    filled_last = every.iloc[np.argsort(table[value].notna().to_numpy(), kind="stable")]
    return ~filled_last.duplicated(keep="last").sort_index().to_numpy()


def step_ends(times: pd.Series, step: Any) -> pd.Series:
    """The end of the step that each time lies in. A time at a step's very end belongs to it."""
    span = parse_span("step", step, times.dtype.kind in "Mm")
    if span == 0 or times.dtype.kind not in "Mmiuf":
        refuse("step", step, "above zero, and for a time column of dates or numbers")
    if times.dtype.kind in "iuf":
        return (np.ceil((times / span).round(9)) * span).round(12)
    # Counted from a fixed moment, as a step's end on a zone's own clock may be ambiguous.
    are_dates = times.dtype.kind == "M"
    start = pd.Timestamp("1970-01-01", tz=times.dt.tz) if are_dates else pd.Timedelta(0)
    return start + (times - start).dt.ceil(pd.Timedelta(microseconds=span))


def _means(
    values: pd.Series, places: np.ndarray, keys: pd.DataFrame, names: list[str]
) -> pd.DataFrame:
    size = len(keys) * len(names)
    with np.errstate(invalid="ignore"):
        means = np.bincount(places, values.to_numpy(float), size) / np.bincount(places, None, size)
    return pd.DataFrame(means.reshape(len(names), len(keys)).T, columns=names, copy=False)
