"""A table as readings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import plain_name
from pybiooptim._series import parse_times
from pybiooptim._splits import batch_spans, in_sequence
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.layout import Layout, column, has_column
from pybiooptim.sensor.data.records import Readings, merge_repeats, typical_gap

_TIME_WORDS = re.compile(r"date|time|stamp|datum|zeit|日期|时间|^(t|day|hours?|step|week|month)$")


def read_rows(
    layout: Layout,
    table: pd.DataFrame,
    batches: dict[str, int],
    with_target: bool,
    optional: Sequence[Any] = (),
    stored: Readings | None = None,
) -> tuple[Readings, Integers, dict[str, int]]:
    """The rows that have a time and a batch, their places in the table, and every batch's number.

    Without a time column, a row's place is its time, and rows with no batch form one.
    """
    y, margin = np.full(len(table), np.nan), np.zeros(len(table))
    if with_target and has_column(table, layout.target):
        y, margin = layout.read_target(table)
    codes, labels = layout.read_batches(table)
    if with_target and is_lab_sheet(layout, table):
        if set(layout.measured) - set(optional):
            column(table, layout.target)  # if it has no target either, that is the one to ask for
        optional = layout.measured
        if (table.attrs.get("reading") or {}).get("batch") and batches.keys().isdisjoint(labels):
            codes = np.full(len(table), -1)  # the label is only the name of the sheet's file
    elif layout.timed and layout.batch is not None:
        column(table, layout.batch)
    x = layout.read_inputs(table, optional)
    if layout.timed:
        time = layout.read_times(table)
    else:
        time, labels = np.arange(float(len(table))), [*labels, ""]
        codes = np.where(codes < 0, labels.index(""), codes)
    batches, numbers = _number_batches(batches, np.where(np.isnan(time), -1, codes), labels, time)
    arrival = 0 if stored is None else stored.arrival.max(initial=0) + 1
    rows = Readings(numbers, time, np.full(len(table), arrival), x, y, margin=margin)
    unlabelled = (numbers < 0) & ~np.isnan(time)
    if unlabelled.any():
        unlabelled &= layout.without_readings(np.isnan(x))
        rows = _placed_by_time(rows, unlabelled, stored, dated=bool(layout.origin))
    places = np.flatnonzero(rows.batch >= 0)
    return rows if len(places) == len(table) else rows.take(places), places, batches


def move_samples(
    layout: Layout, table: pd.DataFrame, rows: Readings, places: Integers
) -> tuple[Readings, Integers]:
    """Put each composite's value on a row of its own at its span's end, whose place is -1.

    From there on it is like a grab sample: it is due after the delay, and its inputs lie before it.
    """
    if layout.sampler is None or not rows.sampled.any():
        return rows, places
    samples, ends = rows.take(rows.sampled), layout.read_sample_times(table)[places[rows.sampled]]
    samples = replace(samples, time=ends, x=np.full_like(samples.x, np.nan))
    if layout.time in layout.inputs:
        samples.x[:, layout.signals.index(layout.time)] = ends
    rows = replace(rows, y=np.full(len(rows), np.nan), margin=np.zeros(len(rows)))
    return rows.join(samples), np.append(places, np.full(len(samples), -1))


def is_lab_sheet(layout: Layout, table: pd.DataFrame) -> bool:
    """Whether it has none of the readings."""
    given = {plain_name(name) for name in (*table.columns, *table.index.names)}
    measured = layout.measured
    return layout.timed and bool(measured) and given.isdisjoint(map(plain_name, measured))


def _number_batches(
    known: dict[str, int], codes: Integers, labels: list[str], time: Floats
) -> tuple[dict[str, int], Integers]:
    """Number the batches not yet `known`. Returns all the numbers, and each row's or -1."""
    new = [code for code in np.unique(codes[codes >= 0]).tolist() if labels[code] not in known]
    if len(new) > 1:
        # By time if that can tell, else by name: never by the order of the rows.
        is_new = np.isin(codes, new)
        spans = batch_spans(codes[is_new], time[is_new])
        by_name = sorted(new, key=lambda code: _natural(labels[code]))
        new = spans.index.tolist() if in_sequence(spans) else by_name
    if new:
        first = next(reversed(known.values()), -1) + 1
        known = known | {labels[code]: first + place for place, code in enumerate(new)}
    return known, np.array([*(known.get(label, -1) for label in labels), -1], np.int64)[codes]


def _natural(label: str) -> list[Any]:
    parts = re.split(r"(\d+)", label)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _placed_by_time(
    rows: Readings, unlabelled: Booleans, stored: Readings | None, dated: bool
) -> Readings:
    """Give each sample without a label the batch that was running, if just one was."""
    labelled = rows.take(rows.batch >= 0)
    labelled = merge_repeats(labelled if stored is None else stored.join(labelled))
    spans = batch_spans(labelled.batch, labelled.time)
    if not len(spans) or not (dated or in_sequence(spans)):
        return rows
    time, slack = rows.time[unlabelled, None], 2 * np.nan_to_num(typical_gap(labelled))
    starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
    running = (starts <= time) & (time <= ends)
    running |= ~running.any(axis=1, keepdims=True) & (starts <= time) & (time <= ends + slack)
    batch = rows.batch.copy()
    batch[unlabelled] = np.where(running.sum(axis=1) == 1, spans.index[running.argmax(axis=1)], -1)
    return replace(rows, batch=batch)


def unnamed_clock(layout: Layout, table: pd.DataFrame) -> tuple[str, Floats] | None:
    """A column that puts the rows in order of time although `time` names none, and their ranks."""
    candidates = [(str(name), values) for name, values in table.items() if name != layout.target]
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) or table.index.name is not None:
        candidates.append((str(table.index.name or "the index"), pd.Series(table.index)))
    for name, values in candidates:
        ranks = None if name in map(str, layout.inputs) else _ranks_in_time(name, values)
        if ranks is not None and np.nanmax(ranks, initial=0) >= 8:
            return name, np.nan_to_num(ranks)
    return None


def _ranks_in_time(name: str, values: pd.Series) -> Floats | None:
    words = re.findall(r"[^\W_]+", name.casefold())
    is_named_so = any(_TIME_WORDS.search(word) for word in words)
    try:
        kind, times = parse_times(values)
    except ValueError:
        # Dates in another format: the rows are taken to be in order.
        return pd.factorize(values)[0] + 1.0 if is_named_so else None
    counts_up = is_named_so and times.dropna().is_monotonic_increasing
    is_clock = kind in ("date", "zoned") or counts_up
    return times.rank(method="dense").to_numpy(float, na_value=np.nan) if is_clock else None
