"""A table's rows as the sensor sees them, and its answer for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Records, locate, merge_repeats
from pybiooptim.sensor.models.model import windows
from pybiooptim.sensor.online.learning import digests, untimed_news
from pybiooptim.sensor.online.state import Fitted, Memory

# In order of precedence: a row gets the first that applies.
STATUSES = ("missing_input", "unfamiliar", "in_sample", "stale_lab", "ok")
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Query(Records):
    """Rows to predict. `x` holds their features."""

    place: Integers  # in the table
    missing: Booleans  # (rows, inputs): not given
    unknown: Booleans  # (rows, inputs): nor held from an earlier reading
    in_sample: Booleans
    elapsed: Floats  # since the first known row of the batch


@dataclass(frozen=True)
class Answer:
    prediction: Floats
    lower: Floats
    upper: Floats
    lab_age: Floats
    status: Integers  # places in STATUSES


def queries(settings: Fitted, memory: Memory, rows: Records) -> Iterator[Query]:
    """`rows`, a limited number at a time, continuing the history in `memory`."""
    history = settings.model.history
    merged = merge_repeats(memory.rows.join(rows))
    keys = merged.keys
    places = locate(keys, rows.keys)
    order = np.argsort(places, kind="stable")
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        index = order[start : start + _ROWS_AT_ONCE]
        own = rows.take(index)
        features, unknown = history.features(merged, places[index])
        missing = np.isnan(own.x)
        # Two rows with one time share a history, but each keeps its own readings.
        np.copyto(features[:, : own.x.shape[1]], own.x, where=~missing)
        elapsed = own.time - merged.time[np.searchsorted(merged.batch, own.batch)]
        fitted = settings.clock.fitted(own)
        yield Query(own.batch, own.time, features, own.y, index, missing, unknown, fitted, elapsed)


def untimed_queries(settings: Fitted, memory: Memory, rows: Records) -> Iterator[Query]:
    """Each row comes after `memory`, and after the new lab values above it in the table."""
    new = untimed_news(settings, memory, rows)
    earlier: Integers = np.cumsum(new) - new
    own = digests(rows)[:, 0]
    learned = pd.Index(np.concatenate([memory.digests[:, 0], own[new]]))
    firsts = np.flatnonzero(~learned.duplicated())
    found = learned[firsts].get_indexer(own)
    in_sample = (found >= 0) & (firsts[found] < len(memory.digests) + earlier)
    time = memory.forgotten + len(memory.labs) + earlier.astype(float)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        index = np.arange(start, min(start + _ROWS_AT_ONCE, len(rows)))
        part = replace(rows, time=time).take(index)
        missing, features = np.isnan(part.x), settings.model.history.steady(part.x)
        yield Query(
            part.batch, part.time, features, part.y,
            index, missing, missing, in_sample[index], np.zeros(len(index)),
        )  # fmt: skip


def answer(settings: Fitted, memory: Memory, query: Query) -> Answer:
    value, spread, known = settings.predict(memory, query, query.unknown)
    fitted = settings.clock.fitted(query)
    width = np.where(fitted, settings.quantile, settings.quantiles(memory, known)) * spread
    value, lower, upper = settings.bounded(value, width, query.unknown)

    age = settings.lab_age(memory, query)
    conditions = [
        query.missing.any(axis=1),
        _unfamiliar(settings, memory, query, known, fitted),
        query.in_sample,
        np.where(np.isnan(age), query.elapsed, age) > settings.stale_after,
    ]
    status = np.select(conditions, range(len(conditions)), len(conditions))
    return Answer(value, lower, upper, age, status)


def _unfamiliar(
    settings: Fitted, memory: Memory, query: Query, known: Integers, fitted: Booleans
) -> Booleans:
    """A fitted row is compared with all the fitted lab rows, since the fit saw them together."""
    inputs = query.missing.shape[1]
    known = np.maximum(known, np.count_nonzero(settings.clock.fitted(memory.labs)) * fitted)
    strange = np.zeros(len(query), dtype=bool)
    for index, window in windows(known, memory.forgotten):
        strange[index] = settings.familiarity.unfamiliar(
            query.x[index],
            settings.model.history.sources,
            memory.labs.x[window, :inputs],
            known[index] - window.start,
        )
    # A fitted lab row may have left the window, but the fit did see it.
    return strange & (settings.layout.timed | ~query.in_sample)
