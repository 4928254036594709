"""Rows with a time: one stream, or batches."""

from abc import ABC
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._options import option
from pybiooptim._splits import batch_spans, in_sequence
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data import admission
from pybiooptim.sensor.data.clock import DAY, Clock, SeparateClocks, SharedClock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import (
    Examples,
    Labs,
    Readings,
    count,
    differs,
    locate,
    merge_repeats,
    overruled,
    pair,
)
from pybiooptim.sensor.data.screening import (
    GOOD,
    IMPLAUSIBLE,
    MISSING,
    STUCK,
    States,
    fit_screen,
    silent,
)
from pybiooptim.sensor.evaluation import folds
from pybiooptim.sensor.evaluation.cycle import Cycle, fit_cycle
from pybiooptim.sensor.kinds.base import Kind
from pybiooptim.sensor.models.model import WINDOW, Model
from pybiooptim.sensor.models.stream import StreamTrainer
from pybiooptim.sensor.models.training import BatchTrainer
from pybiooptim.sensor.online.answers import ROWS_AT_ONCE, Query
from pybiooptim.sensor.online.learning import Update, score, store
from pybiooptim.sensor.online.state import Fitted, Memory


class _Timed(Kind, ABC):
    def fold_labs(self, model: Model, clock: Clock, every: Examples, seed: int) -> Labs:
        return Labs.unscored(every, every.y).take(clock.order(every))

    def first_memory(
        self, fitted: Fitted, rows: Readings, labs: Labs, batches: dict[str, int], seed: int
    ) -> Memory:
        empty = Memory(rows, labs, 0, {}, batches, np.zeros((0, 2), dtype=np.uint64))
        return score(fitted, store(fitted, empty, labs)[0], 0)

    def admit(self, fitted: Fitted, memory: Memory, rows: Readings, lasting: bool) -> None:
        if _comes_next(fitted, memory, rows):
            return
        layout, clock, merged = fitted.layout, fitted.clock, merge_repeats(rows)
        admission.check_repeats(layout, overruled(rows, merged))
        screen, old = fitted.model.feature_map.screen, memory.too_old(merged)
        admission.check_no_rewrite(layout, screen, clock.step, memory.rows, merged.take(~old))
        if lasting:
            admission.check_no_jump(layout, clock, memory.rows, merged)
            admission.check_not_all_too_old(layout, memory.rows, merged, old)

    def add(
        self, fitted: Fitted, memory: Memory, rows: Readings
    ) -> tuple[Memory, Examples, Update]:
        if _comes_next(fitted, memory, rows) and not rows.sampled[0]:
            return (
                replace(memory, rows=memory.rows.join(rows)),
                memory.labs.take(slice(0)),
                Update(rows_new=1),
            )
        given, rows = rows, merge_repeats(rows)
        repeats, old = given.take(overruled(given, rows)), memory.too_old(rows)
        unlearned, rows = _unlearned(memory, rows, old), rows.take(~old) if old.any() else rows
        merged = merge_repeats(memory.rows.join(rows))
        place, before = locate(merged.keys, rows.keys), locate(memory.rows.keys, rows.keys)
        new, seen = before < 0, np.flatnonzero(before >= 0)
        inputs_changed, y_before = new.copy(), np.full(len(rows), np.nan)
        inputs_changed[seen] = differs(memory.rows.x[before[seen]], merged.x[place[seen]]).any(1)
        y_before[seen] = memory.rows.y[before[seen]]
        y_changed = differs(y_before, merged.y[place])
        y_changed[seen] |= memory.rows.margin[before[seen]] != merged.margin[place[seen]]
        changed = inputs_changed | y_changed

        wanted = _touched_labs(merged, place[inputs_changed], place[y_changed])
        fresh, usable = _examples(fitted, merged, wanted)
        y_learned = y_changed & ~np.isin(place, wanted[~usable])
        update = Update(
            rows_new=count(new),
            rows_changed=count(~new & changed),
            rows_unchanged=count(~changed),
            rows_too_old=count(old),
            rows_repeated=count(locate(rows.keys[changed], repeats.keys) >= 0),
            labs_new=count(y_learned & np.isnan(y_before)),
            labs_corrected=count(y_learned & ~np.isnan(y_before)),
            labs_unchanged=count(~y_changed & rows.sampled),
            labs_too_old=unlearned,
            labs_without_inputs=count(y_changed & ~y_learned),
        )
        return replace(memory, rows=merged), fresh.take(usable), update

    def withdraw(self, fitted: Fitted, memory: Memory, rows: Readings) -> tuple[Memory, Booleans]:
        keys, stored = np.sort(rows.keys), memory.rows
        chosen = locate(keys, stored.keys) >= 0
        stored = replace(stored, y=np.where(chosen, np.nan, stored.y))
        only_a_sample = chosen & fitted.layout.without_readings(np.isnan(stored.x))
        return replace(memory, rows=stored.take(~only_a_sample)), locate(
            keys, memory.labs.keys
        ) >= 0

    def queries(self, fitted: Fitted, memory: Memory, rows: Readings) -> Iterator[Query]:
        merged = merge_repeats(memory.rows.join(rows))
        places = locate(merged.keys, rows.keys)
        order, stored = np.argsort(places, kind="stable"), memory.rows.keys
        for start in range(0, len(rows), ROWS_AT_ONCE):
            index = order[start : start + ROWS_AT_ONCE]
            own = rows.take(index)
            features, doubt, state, unknown = fitted.model.feature_map.describe(
                merged, places[index]
            )
            # Two rows with one time share a history, but each keeps its own readings.
            state[(state == GOOD) & np.isnan(own.x)] = MISSING
            if not fitted.model.feature_map.screen.span:
                np.copyto(features[:, : own.x.shape[1]], own.x, where=state == GOOD)
            ends = np.searchsorted(stored, pair(own.batch, np.inf))
            past = (np.searchsorted(stored, own.keys) < ends) | memory.too_old(own)
            elapsed = own.time - merged.time[np.searchsorted(merged.batch, own.batch)]
            yield Query(
                *own.identity, features, own.y, doubt @ fitted.fill_weights,
                index, doubt, state, unknown, fitted.clock.fitted(own), past, elapsed,
            )  # fmt: skip


@dataclass(frozen=True)
class Stream(_Timed):
    """One record in time. It is scored on its later part, as it would have run."""

    trainer = StreamTrainer
    error_memory = 200

    def split(self, rows: Readings, clock: Clock, seed: int, dates: Floats | None) -> folds.Scheme:
        return folds.later_rows(rows, rows.time)

    def find_cycle(self, fitted: Fitted, memory: Memory) -> Cycle | None:
        stored, labs = memory.rows, memory.labs
        # Every lab row, and enough of the others.
        thinned = np.random.default_rng(0).random(len(stored)) < 2000 / len(stored)
        rows = _examples(fitted, stored, np.flatnonzero(stored.sampled | thinned))[0]
        known = np.searchsorted(np.sort(fitted.clock.due(labs)), rows.time, side="right")
        return fit_cycle(fitted.model.feature_map, labs, rows.take(known >= 5), known[known >= 5])


@dataclass(frozen=True)
class Batches(_Timed):
    """Several runs. Each is scored by a model that never saw it."""

    trainer = BatchTrainer
    error_memory = WINDOW.least
    starts_afresh = True

    def split(self, rows: Readings, clock: Clock, seed: int, dates: Floats | None) -> folds.Scheme:
        forward = folds.later_batches(rows, rows.time) if isinstance(clock, SharedClock) else None
        return forward or folds.whole_batches(rows, seed)


def arrange(
    layout: Layout, rows: Readings, delay: float, notes: list[str]
) -> tuple[Kind, Readings, Clock]:
    """The kind of the rows to be fitted, those rows sorted with one key each, and their clock."""
    if not len(rows):
        raise ValueError(f"No row has a value in {layout.time!r} and, if there is one, a batch.")
    given, rows = rows, merge_repeats(rows)
    admission.check_repeats(layout, lost := overruled(given, rows))
    if len(rows) < len(given):
        zone = f" If the clocks went back, read the file with {option('timezone')}."
        notes.append(
            f"{len(given) - len(rows):,} row(s) repeat a time and were merged into one; in "
            f"{count(lost):,} a value differed, and the last one given stands."
            + zone
            * bool(lost.any() and layout.time_kind == "date")
        )
    spans = batch_spans(rows.batch, rows.time)
    shared = layout.batch is None or layout.origin or (len(spans) > 1 and in_sequence(spans))
    clock = (SharedClock if shared else SeparateClocks)(delay, 1.0, np.zeros(0)).fitted_on(rows)
    admission.check_no_stray_times(layout, clock, rows)
    screened = fit_screen(rows, clock.step, layout.is_probe).apply(rows)
    notes += _screening_notes(layout, screened.state)
    empty = rows.sampled & layout.without_readings(silent(screened.state, screened.unknown))
    if empty.any():
        notes.append(f"{count(empty):,} lab value(s) have no readings and were left out.")
    rows = replace(rows, y=np.where(empty, np.nan, rows.y))
    batches = np.unique(rows.batch[rows.sampled & ~clock.pending(rows, rows)])
    return Batches() if len(batches) > 1 else Stream(), rows, clock


def _comes_next(fitted: Fitted, memory: Memory, rows: Readings) -> bool:
    """Whether it is one row that soon follows the last stored one. Such a row can spoil nothing."""
    stored = memory.rows
    if len(rows) != 1 or not len(stored) or (batch := int(rows.batch[0])) != stored.batch[-1]:
        return False
    last = max(stored.time[-1], memory.horizons.get(batch, -np.inf))
    return bool(last < rows.time[0] <= stored.time[-1] + min(3 * fitted.clock.step, 7 * DAY))


def _screening_notes(layout: Layout, state: States) -> Iterator[str]:
    sentences = {
        MISSING: "{} is missing in {:,} row(s), where its last reading or its median stands in.",
        STUCK: "{} is stuck in {:,} row(s), where it counts as missing.",
        IMPLAUSIBLE: "{} is far outside its range in {:,} row(s), where it counts as missing.",
    }
    for fault, sentence in sentences.items():
        counts = layout.by_input((state == fault).sum(axis=0)).items()
        yield from (sentence.format(name, number) for name, number in counts if number)


def _unlearned(memory: Memory, rows: Readings, old: Booleans) -> int:
    """How many lab values come too late. A growing file repeats those that came in time."""
    late, labs = rows.take(old & rows.sampled), memory.labs
    if not len(late) or not len(labs):
        return len(late)
    order = np.argsort(labs.keys)
    twin = locate(labs.keys[order], late.keys)
    is_news = (twin < 0) | (labs.y[order][twin] != late.y)
    if memory.dropped and not old.all():
        # Nothing is left to compare the oldest with.
        first = np.searchsorted(labs.keys[order], late.keys, side="right") - 1
        is_news &= (first >= 0) & (labs.batch[order][first] == late.batch)
    return count(is_news)


def _touched_labs(rows: Readings, new_inputs: Integers, new_values: Integers) -> Integers:
    """A changed input changes the history of every later lab row in its batch."""
    last_change = np.full(len(rows), -1)
    last_change[new_inputs] = new_inputs
    last_change = np.maximum.accumulate(last_change)
    touched = (last_change >= 0) & (rows.batch[last_change] == rows.batch)
    touched[new_values] = True
    return np.flatnonzero(touched & rows.sampled)


def _examples(fitted: Fitted, rows: Readings, wanted: Integers) -> tuple[Examples, Booleans]:
    """The wanted rows, and which of them have any reading."""
    found, labs = fitted.model.feature_map.describe(rows, wanted), rows.take(wanted)
    examples = labs.examples(found.features, found.doubt @ fitted.fill_weights)
    return examples, ~fitted.layout.without_readings(silent(found.state, found.unknown))
