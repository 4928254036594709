"""How rows and lab values enter the memory, and how the oldest leave it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import MOST_BATCH_NAMES
from pybiooptim.sensor.data.records import Labs, Records, differs, locate, merge_repeats, pair
from pybiooptim.sensor.models.model import CAPACITY, STRIDE, first_in_use
from pybiooptim.sensor.online.state import Digests, Fitted, Memory

_MOST_DIGESTS = 20_000


@dataclass(frozen=True)
class Update:
    """What an update did with the rows of its table, and with the lab values among them."""

    rows_new: int = 0
    rows_changed: int = 0
    rows_unchanged: int = 0
    rows_too_old: int = 0
    rows_without_time: int = 0  # or without a batch
    labs_new: int = 0
    labs_corrected: int = 0
    labs_unchanged: int = 0
    labs_too_old: int = 0
    labs_without_inputs: int = 0

    @property
    def ignored(self) -> int:
        return self.rows_too_old + self.rows_without_time + self.labs_without_inputs

    def __str__(self) -> str:
        def listed(prefix: str) -> str:
            counts = [
                f"{count:,} {name.removeprefix(prefix).replace('_', ' ')}"
                for name, count in vars(self).items()
                if count and name.startswith(prefix)
            ]
            return ", ".join(counts) or "none"

        ignored = " What is too old, or without time or inputs, was not learned."
        return (
            f"Rows: {listed('rows_')}. Lab values: {listed('labs_')}.{ignored * bool(self.ignored)}"
        )


def learn(
    settings: Fitted, memory: Memory, rows: Records, score_all: bool = False
) -> tuple[Memory, Update]:
    """Add `rows`, forgetting nothing yet.

    Each new lab value is scored against what was said of its row. Only a replay needs that for
    all of them; otherwise the newest will do.
    """
    add = _add_timed if settings.layout.timed else _add_untimed
    memory, fresh, unknown, update = add(settings, memory, rows)
    if not len(fresh):
        return memory, update
    memory, places = store(settings, memory, fresh)
    scored = np.flatnonzero(score_all | (places >= len(memory.labs) - 2 * CAPACITY))
    value, spread, _ = settings.predict(memory, fresh.take(scored), unknown[scored])
    error = memory.labs.error.copy()
    error[places[scored]] = np.abs(fresh.y[scored] - value) / spread
    return replace(memory, labs=replace(memory.labs, error=error)), update


def store(settings: Fitted, memory: Memory, fresh: Records) -> tuple[Memory, Integers]:
    """Put lab rows with features among the stored ones, in place of any with the same key."""
    baseline = settings.model.baseline(fresh.x)
    added = Labs(**vars(fresh), baseline=baseline, error=np.full(len(fresh), np.nan))
    labs = memory.labs.take(locate(np.sort(fresh.keys), memory.labs.keys) < 0).join(added)
    due = settings.clock.due(labs)
    order = np.lexsort((labs.batch, due.imag, due.real))
    return replace(memory, labs=labs.take(order)), np.argsort(order)[len(labs) - len(fresh) :]


def _add_timed(
    settings: Fitted, memory: Memory, rows: Records
) -> tuple[Memory, Records, Booleans, Update]:
    rows = merge_repeats(rows)
    old = settings.clock.moments(rows.batch, rows.time) < complex(*memory.horizon)
    old_labs = _count(old & ~np.isnan(rows.y))
    rows = rows.take(~old) if old.any() else rows
    merged = merge_repeats(memory.rows.join(rows))
    place, before = locate(merged.keys, rows.keys), locate(memory.rows.keys, rows.keys)
    new, seen = before < 0, np.flatnonzero(before >= 0)
    inputs_changed, y_before = new.copy(), np.full(len(rows), np.nan)
    inputs_changed[seen] = differs(memory.rows.x[before[seen]], merged.x[place[seen]]).any(axis=1)
    y_before[seen] = memory.rows.y[before[seen]]
    y_changed = differs(y_before, merged.y[place])

    # A changed input changes the history of every later lab row in its batch.
    last_change = np.full(len(merged), -1)
    last_change[place[inputs_changed]] = place[inputs_changed]
    last_change = np.maximum.accumulate(last_change)
    touched = (last_change >= 0) & (merged.batch[last_change] == merged.batch)
    touched[place[y_changed]] = True
    wanted = np.flatnonzero(touched & ~np.isnan(merged.y))
    features, unknown = settings.model.history.features(merged, wanted)
    usable = ~settings.layout.blind(unknown)
    y_learned = y_changed & ~np.isin(place, wanted[~usable])
    update = Update(
        rows_new=_count(new),
        rows_changed=_count(~new & (inputs_changed | y_changed)),
        rows_unchanged=_count(~(inputs_changed | y_changed)),
        rows_too_old=_count(old),
        labs_new=_count(y_learned & np.isnan(y_before)),
        labs_corrected=_count(y_learned & ~np.isnan(y_before)),
        labs_unchanged=_count(~y_changed & ~np.isnan(rows.y)),
        labs_too_old=old_labs,
        labs_without_inputs=_count(y_changed & ~y_learned),
    )
    fresh = replace(merged.take(wanted), x=features).take(usable)
    return replace(memory, rows=merged), fresh, unknown[usable], update


def _add_untimed(
    settings: Fitted, memory: Memory, rows: Records
) -> tuple[Memory, Records, Booleans, Update]:
    sampled = ~np.isnan(rows.y)
    blind = sampled & settings.layout.blind(np.isnan(rows.x))
    new = untimed_news(settings, memory, rows)
    fresh = rows.take(new)
    fresh = replace(fresh, time=memory.forgotten + len(memory.labs) + np.arange(float(len(fresh))))
    repeated = _count(sampled & ~blind & ~new)
    update = Update(
        rows_new=len(fresh),
        rows_unchanged=repeated,
        labs_new=len(fresh),
        labs_unchanged=repeated,
        labs_without_inputs=_count(blind),
    )
    memory = replace(memory, digests=np.vstack([memory.digests, digests(fresh)]))
    features = settings.model.history.steady(fresh.x)
    return memory, replace(fresh, x=features), np.isnan(fresh.x), update


def untimed_news(settings: Fitted, memory: Memory, rows: Records) -> Booleans:
    """Which rows have a lab value and inputs, and are neither learned nor repeated."""
    new = ~np.isnan(rows.y) & ~settings.layout.blind(np.isnan(rows.x))
    whole = np.concatenate([memory.digests[:, 1], digests(rows.take(new))[:, 1]])
    new[new] = ~pd.Index(whole).duplicated()[len(memory.digests) :]
    return new


def digests(rows: Records) -> Digests:
    inputs = _digest(np.zeros(len(rows), dtype=np.uint64), rows.x.T)
    return np.column_stack([inputs, _digest(inputs, np.array([rows.batch, rows.y]))])


def _digest(start: Digests, columns: Floats) -> Digests:
    for values in columns:
        # Zeros and NaNs each have several bit patterns.
        bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        start = pd.util.hash_array(start ^ bits)
    return start


def forget(settings: Fitted, memory: Memory) -> Memory:
    """Drop what the window has passed."""
    clock, rows, labs = settings.clock, memory.rows, memory.labs
    moments, horizon = clock.moments(rows.batch, rows.time), pair(*memory.horizon)
    due = np.searchsorted(clock.due(labs), moments.max(), "right") if len(rows) else len(labs)
    # One stride more is kept, so that a late lab value is scored as its row was predicted.
    spare = int(first_in_use(memory.forgotten + due)) - STRIDE * settings.layout.timed
    dropped = max(spare - memory.forgotten, 0)
    if dropped and len(rows):
        oldest = clock.moments(labs.batch[dropped], labs.time[dropped])
        horizon = np.maximum(horizon, oldest)
    if len(rows) > settings.rows_kept:
        horizon = np.maximum(horizon, np.sort(moments)[-settings.rows_kept])
    if (moments < horizon).any():
        rows = settings.model.history.context(rows, np.flatnonzero(moments >= horizon))[0]
    names, kept = memory.batches, memory.digests
    if len(names) > MOST_BATCH_NAMES:
        names = dict(list(names.items())[-MOST_BATCH_NAMES:])
    if len(kept) > settings.labs_fitted + _MOST_DIGESTS:
        kept = np.vstack([kept[: settings.labs_fitted], kept[-_MOST_DIGESTS:]])
    if dropped:
        labs = labs.take(np.arange(dropped, len(labs)))
    limit = float(horizon.real), float(horizon.imag)
    return Memory(rows, labs, memory.forgotten + dropped, limit, names, kept)


def _count(marks: Booleans) -> int:
    return int(np.count_nonzero(marks))
