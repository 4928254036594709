"""Rows without time, such as jar tests. A row is known by its values alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats
from pybiooptim.sensor.data.clock import Clock, RowOrder
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import Examples, Labs, Readings, count
from pybiooptim.sensor.data.screening import GOOD, MISSING
from pybiooptim.sensor.evaluation import folds
from pybiooptim.sensor.kinds.base import Kind
from pybiooptim.sensor.models.model import WINDOW, Model
from pybiooptim.sensor.models.training import Trainer
from pybiooptim.sensor.online.answers import ROWS_AT_ONCE, Query
from pybiooptim.sensor.online.learning import Update
from pybiooptim.sensor.online.state import Digests, Fitted, Memory


@dataclass(frozen=True)
class Unordered(Kind):
    trainer = Trainer
    error_memory = WINDOW.least
    timed = False

    def split(self, rows: Readings, clock: Clock, seed: int, dates: Floats | None) -> folds.Scheme:
        # Neighbours in time are alike for reasons that no input shows, so they are kept together.
        if rows.batch.min() == rows.batch.max():
            return (
                folds.shuffled_rows(rows, seed) if dates is None else folds.later_rows(rows, dates)
            )
        forward = None if dates is None else folds.later_batches(rows, dates)
        return forward or folds.whole_batches(rows, seed)

    def fold_labs(self, model: Model, clock: Clock, every: Examples, seed: int) -> Labs:
        trained = np.random.default_rng(seed).permutation(np.flatnonzero(every.arrival == 0))
        labs = every.take(trained[: model.window.capacity])
        return Labs.unscored(replace(labs, time=np.full(len(labs), -1.0)), labs.y)

    def first_memory(
        self, fitted: Fitted, rows: Readings, labs: Labs, batches: dict[str, int], seed: int
    ) -> Memory:
        # The window keeps the last rows, so make those a fair sample, with the scored ones in it.
        order = np.random.default_rng(seed).permutation(len(labs))
        order = order[np.argsort(~np.isnan(labs.error[order]), kind="stable")]
        # The ensemble has fitted these values, so the correction is told that it misses nothing.
        labs = replace(labs.take(order), time=labs.time, frozen=labs.y[order])
        return Memory(rows.take(slice(0)), labs, 0, {}, batches, _digests(rows))

    def admit(self, fitted: Fitted, memory: Memory, rows: Readings, lasting: bool) -> None:
        """A new row can neither replace a stored one, nor push others out of their turn."""

    def add(
        self, fitted: Fitted, memory: Memory, rows: Readings
    ) -> tuple[Memory, Examples, Update]:
        empty = rows.sampled & fitted.layout.without_readings(np.isnan(rows.x))
        new = _news(fitted, memory, rows)
        fresh, repeated = rows.take(new), count(rows.sampled & ~empty & ~new)
        update = Update(
            rows_new=len(fresh),
            rows_unchanged=repeated,
            labs_new=len(fresh),
            labs_unchanged=repeated,
            labs_without_inputs=count(empty),
        )
        time = _now(fitted, memory) + np.arange(float(len(fresh)))
        features, added = (
            fitted.model.feature_map.steady(fresh.x),
            np.isnan(fresh.x) @ fitted.fill_weights,
        )
        memory = replace(memory, digests=np.vstack([memory.digests, _digests(fresh)]))
        return memory, replace(fresh, time=time).examples(features, added), update

    def withdraw(self, fitted: Fitted, memory: Memory, rows: Readings) -> tuple[Memory, Booleans]:
        """A row with a lab value withdraws that one; a row without, all that have its inputs."""

        def among(stored: Digests, given: Readings) -> Booleans:
            digests = _digests(given)
            by_inputs = np.isin(stored[:, 0], digests[~given.sampled, 0])
            return by_inputs | np.isin(stored[:, 1], digests[given.sampled, 1])

        labs, filled = memory.labs, replace(rows, x=fitted.model.feature_map.steady(rows.x))
        chosen = among(_digests(Readings(*labs.identity, labs.features, labs.y)), filled)
        return replace(memory, digests=memory.digests[~among(memory.digests, rows)]), chosen

    def queries(self, fitted: Fitted, memory: Memory, rows: Readings) -> Iterator[Query]:
        """Each row comes after the memory, and after the new lab values above it in the table."""
        new, own = _news(fitted, memory, rows), _digests(rows)[:, 0]
        earlier = np.cumsum(new, dtype=np.int64) - new
        learned = pd.Index(np.concatenate([memory.digests[:, 0], own[new]]))
        firsts = np.flatnonzero(~learned.duplicated())
        found = learned[firsts].get_indexer(own)
        in_sample = (found >= 0) & (firsts[found] < len(memory.digests) + earlier)
        rows = replace(rows, time=_now(fitted, memory) + earlier.astype(float))
        for start in range(0, len(rows), ROWS_AT_ONCE):
            index = np.arange(start, min(start + ROWS_AT_ONCE, len(rows)))
            query = steady_query(fitted, rows.take(index))
            yield replace(query, place=index, in_sample=in_sample[index])


def steady_query(fitted: Fitted, rows: Readings) -> Query:
    """Rows whose inputs have no history other than their present values."""
    feature_map, missing = fitted.model.feature_map, np.isnan(rows.x)
    doubt, nowhere = missing[:, feature_map.sources] * 1.0, np.zeros(len(rows), dtype=bool)
    return Query(
        *rows.identity, feature_map.steady(rows.x), rows.y, doubt @ fitted.fill_weights,
        np.arange(len(rows)), doubt, np.where(missing, MISSING, GOOD).astype(np.int8), missing,
        nowhere, nowhere, np.zeros(len(rows)),
    )  # fmt: skip


def arrange(layout: Layout, rows: Readings, notes: list[str]) -> tuple[Booleans, Readings, Clock]:
    """Which rows can be fitted, those rows numbered in turn, and their clock."""
    empty = rows.sampled & layout.without_readings(np.isnan(rows.x))
    if empty.any():
        notes.append(f"{count(empty):,} lab value(s) have no readings and were left out.")
    rows = rows.take(usable := rows.sampled & ~empty)
    for name, missing in layout.by_input(np.isnan(rows.x).sum(axis=0)).items():
        if missing:
            notes.append(f"{name} is missing in {missing:,} row(s), where its median stands in.")
    until = np.full(rows.batch.max(initial=0) + 1, len(rows) - 1.0)
    return usable, replace(rows, time=np.arange(float(len(rows)))), RowOrder(0.0, 1.0, until)


def _now(fitted: Fitted, memory: Memory) -> float:
    return float(memory.labs.time.max(initial=fitted.clock.fitted_until.max())) + 1


def _news(fitted: Fitted, memory: Memory, rows: Readings) -> Booleans:
    """Which rows have a lab value and inputs, and are neither learned nor repeated."""
    new = rows.sampled & ~fitted.layout.without_readings(np.isnan(rows.x))
    whole = np.concatenate([memory.digests[:, 1], _digests(rows.take(new))[:, 1]])
    new[new] = ~pd.Index(whole).duplicated()[len(memory.digests) :]
    return new


def _digests(rows: Readings) -> Digests:
    inputs = _digest(np.zeros(len(rows), dtype=np.uint64), rows.x.T)
    return np.column_stack([inputs, _digest(inputs, np.array([rows.batch, rows.y]))])


def _digest(start: Digests, columns: Floats) -> Digests:
    for values in columns:
        # Zeros and NaNs each have several bit patterns.
        bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        start = pd.util.hash_array(start ^ bits)
    return start
