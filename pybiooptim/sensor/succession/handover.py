"""A sensor that takes another's place learns what the other had beyond the rows that it knows."""

from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybiooptim._columns import plain_name
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import SharedClock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import Keys, Readings, last_times, locate, merge_repeats, pair
from pybiooptim.sensor.online.learning import evict, learn
from pybiooptim.sensor.online.state import Fitted, Memory


class State(NamedTuple):
    """One target's sensor."""

    fitted: Fitted
    memory: Memory

    @property
    def lab_rows(self) -> Readings:
        """The stored lab values, with the readings that they were learned with."""
        labs, typical = self.memory.labs, self.fitted.model.feature_map.screen.typical
        x = labs.features[:, : len(typical)]
        was_filled = (x == typical) & (labs.fill_variance > 0)[:, None]
        return Readings(*labs.identity, np.where(was_filled, np.nan, x), labs.y, margin=labs.margin)

    @property
    def remembered(self) -> Readings:
        """All the rows, in order. Lab values stay for longer than the readings between them."""
        rows, labs = self.memory.rows, self.lab_rows
        return merge_repeats(rows.join(labs.take(locate(rows.keys, labs.keys) < 0)))

    def find(self, rows: Readings, among: Readings) -> Integers:
        """The place of each of `rows` in `among`, or -1."""
        keys = self._identities(among)
        order = np.argsort(keys)
        return np.append(order, -1)[locate(keys[order], self._identities(rows))]

    def _identities(self, rows: Readings) -> Keys:
        layout = self.fitted.layout
        if layout.timed:
            return rows.keys
        # A label that is new to one sensor has no column there.
        numbers = rows.x[:, [name not in layout.labels for name in layout.signals]]
        values = pd.DataFrame(np.nan_to_num(np.c_[numbers, rows.y] + 0.0, nan=np.inf))
        return pair(rows.batch, pd.util.hash_pandas_object(values, index=False).to_numpy() >> 11)


def hand_over(old: Any, new: Any) -> Any:
    """A copy of the sensor `new` that has also learned the later rows of the sensor `old`.

    If that is nothing, or if they are sensors of different things, it is `new` itself.
    """
    if _purpose(old) != _purpose(new):
        return new
    parts = {}
    for (target, part), source in zip(new.sensors_.items(), old.sensors_.values(), strict=True):
        memory = inherit(State(source.fitted_, source.memory_), State(part.fitted_, part.memory_))
        if memory is not part.memory_:
            parts[target] = copy(part)
            parts[target].memory_ = evict(part.fitted_, memory)
    if not parts or "parts_" not in vars(new):
        return next(iter(parts.values()), new)
    whole = copy(new)
    whole.parts_ = {target: parts.get(target, copy(part)) for target, part in new.sensors_.items()}
    return whole


def inherit(old: State, new: State) -> Memory:
    """The memory of `new`, with what `old` has beyond it. Nothing is dropped yet."""
    remembered = old.remembered
    rows, batches = translate(remembered, old, new)
    rows = rows.take(_is_beyond(remembered, rows, old, new) & (rows.batch >= 0))
    own = new.memory.rows
    # Where both have a value, the one in the files may be a correction, so it comes last.
    rows = merge_repeats(rows.join(own.take(locate(np.sort(rows.keys), own.keys) >= 0)))
    # Their order of arrival stays, since it says which batch may use which.
    rows = replace(rows, arrival=rows.arrival + own.arrival.max(initial=0) + 1)
    if not new.fitted.layout.timed:
        rows = rows.take(np.argsort(rows.time))
    used = {*rows.batch.tolist(), *new.memory.batches.values()}
    batches = {name: number for name, number in batches.items() if number in used}
    memory, update = learn(new.fitted, replace(new.memory, batches=batches), rows)
    return memory if update.rows_new or update.rows_changed else new.memory


def translate(rows: Readings, old: State, new: State) -> tuple[Readings, dict[str, int]]:
    """Rows of `old` in the times, columns and batch numbers of `new`, and all those numbers."""
    theirs, ours, known = old.fitted.layout, new.fitted.layout, new.memory.batches
    fresh = [name for name in old.memory.batches if name not in known]
    batches = known | {name: n for n, name in enumerate(fresh, max(known.values()) + 1)}
    numbers = pd.Series({number: batches[name] for name, number in old.memory.batches.items()})
    batch = numbers.reindex(rows.batch, fill_value=-1).to_numpy(np.int64)
    time, x = rows.time, _signals(rows.x, theirs, ours)
    if theirs.origin != ours.origin:
        time = ours.read_times(pd.DataFrame({ours.time: theirs.instants(time)}))
    if ours.time in ours.inputs:
        x[:, ours.signals.index(ours.time)] = time
    return replace(rows, batch=batch, time=time, x=x), batches


def _signals(x: Floats, theirs: Layout, ours: Layout) -> Floats:
    """The same inputs, where two fits may have met different labels."""
    starts = theirs.by_input(np.arange(x.shape[1]))
    columns = []
    for (source, start), name in zip(starts.items(), ours.inputs, strict=True):
        had, wanted = (
            np.array([label.casefold() for label in layout.labels.get(own, [""])])
            for layout, own in ((theirs, source), (ours, name))
        )
        columns.append(x[:, start : start + len(had)] @ (had[:, None] == wanted))
    return np.hstack(columns)


def _is_beyond(remembered: Readings, rows: Readings, old: State, new: State) -> Booleans:
    """`rows` are the `remembered` ones, translated.

    What lies before the rows of `new`, or in a gap among them, has been left out on purpose.
    """
    learned, labs = ~old.fitted.clock.fitted(remembered), new.lab_rows
    if not new.fitted.layout.timed:
        shared = new.find(rows, labs) >= 0
        return learned & ~shared & (rows.time > rows.time[shared].min(initial=np.inf))
    # Batches are numbered as they are met.
    both = [number for name, number in old.memory.batches.items() if name in new.memory.batches]
    first, last = min(both, default=np.inf), max(both, default=np.inf)
    is_other = ~np.isin(remembered.batch, both)
    beyond = is_other & (remembered.batch > np.where(learned, first, last))
    # A sample's own row may lie after the last reading, as a composite's does.
    own = new.memory.rows
    own = own.take(~new.fitted.layout.without_readings(np.isnan(own.x)))
    if isinstance(new.fitted.clock, SharedClock):
        beyond |= rows.time > own.time.max()
    # The lab sheet may end before the readings do.
    has_rows = np.isin(rows.batch, own.batch)
    after = (rows.time > _ends(own, rows)) | (learned & (rows.time > _ends(labs, rows)))
    starts = own.time[np.searchsorted(own.batch, rows.batch).clip(max=len(own) - 1)]
    return beyond | (has_rows & after & (rows.time >= starts))


def _ends(stored: Readings, rows: Readings) -> Floats:
    """For each of `rows`, the last time of its batch among the `stored` ones."""
    return pd.Series(last_times(stored)).reindex(rows.batch, fill_value=-np.inf).to_numpy()


def _purpose(sensor: Any) -> list[Any]:
    return [
        (
            [plain_name(name) for name in (own.target, own.time, own.batch, *own.inputs)],
            own.time_kind,
            own.sampler and own.sampler.covers,
        )
        for own in (part.layout_ for part in sensor.sensors_.values())
    ]
