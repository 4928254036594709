"""How lab values enter the memory and are scored, and how the oldest rows leave it."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Booleans, Integers
from pybiooptim.sensor.data.records import Examples, Keyed, Labs, Readings, count, locate
from pybiooptim.sensor.online.state import Fitted, Memory

_WORDS = {"rows_too_old": "before the memory", "rows_repeated": "overruled by a later row"}


@dataclass(frozen=True)
class Update:
    """What an update did with the rows of its table, and with the lab values among them."""

    rows_new: int = 0
    rows_changed: int = 0
    rows_unchanged: int = 0
    rows_too_old: int = 0
    rows_without_time: int = 0  # or without a batch
    rows_repeated: int = 0  # a later row of the table had the same time and another value
    labs_new: int = 0
    labs_corrected: int = 0
    labs_unchanged: int = 0
    labs_too_old: int = 0
    labs_without_inputs: int = 0

    @property
    def ignored(self) -> int:
        """What was news to the sensor, and yet not learned."""
        rows = self.rows_without_time + self.rows_repeated
        return rows + self.labs_too_old + self.labs_without_inputs

    def __str__(self) -> str:
        def listed(prefix: str) -> str:
            counts = [
                f"{number:,} {_WORDS.get(name, name.removeprefix(prefix).replace('_', ' '))}"
                for name, number in vars(self).items()
                if number and name.startswith(prefix)
            ]
            return ", ".join(counts) or "none"

        text = f"Rows: {listed('rows_')}. Lab values: {listed('labs_')}."
        if self.rows_repeated:
            text += " Where a time is repeated, the last value given stands."
        if self.ignored > self.rows_repeated:
            text += " What is too old, or without time, batch or inputs, was not learned."
        return text


def learn(
    fitted: Fitted, memory: Memory, rows: Readings, score_all: bool = False
) -> tuple[Memory, Update]:
    """Add `rows`, dropping nothing yet. Only a replay needs every new lab value scored."""
    memory, fresh, update = fitted.kind.add(fitted, memory, rows)
    if not len(fresh):
        return memory, update
    memory, first = store(fitted, memory, fresh)
    newest = len(memory.labs) - 2 * fitted.model.window.capacity
    return score(fitted, memory, first if score_all else max(first, newest)), update


def store(fitted: Fitted, memory: Memory, fresh: Examples) -> tuple[Memory, int]:
    """Put lab rows among the stored ones, in place of any with the same key. Says where from."""
    added, labs = Labs.unscored(fresh, fitted.model.frozen(fresh.features)), memory.labs
    order = np.argsort(fresh.keys)
    twin = locate(fresh.keys[order], labs.keys)
    # A held-out error cannot be had again, so it stays for as long as its value does.
    twins = fresh.take(order[twin])
    stays = (twin >= 0) & (labs.y == twins.y) & (labs.margin == twins.margin)
    added.error[order[twin[stays]]] = labs.error[stays]
    labs = labs.take(twin < 0).join(added)
    order = np.argsort(labs.batch, kind="stable")
    order = order[fitted.clock.order(labs.take(order))]
    first = int(np.argmax(order >= len(labs) - len(fresh)))
    return replace(memory, labs=labs.take(order)), first


def score(fitted: Fitted, memory: Memory, first: int) -> Memory:
    """Hold the lab values from `first` on against what the sensor would have said of their rows.

    That is every later one too, so that a corrected or withdrawn value leaves no trace.
    """
    labs, in_fit = memory.labs, fitted.clock.fitted(memory.labs)
    monitored = ~in_fit
    if fitted.kind.timed:
        monitored[np.flatnonzero(in_fit)[-fitted.monitored_in_fit :]] = True
    places = np.flatnonzero(monitored & (np.arange(len(labs)) >= first))
    if not len(places):
        return memory
    rows, live = labs.take(places), np.zeros(len(places), dtype=bool)
    error, prediction, width = labs.error.copy(), labs.prediction.copy(), labs.width.copy()
    prediction[places] = 0.0  # marks them as monitored
    memory = replace(memory, labs=replace(labs, error=error, prediction=prediction, width=width))
    spread = np.empty(len(rows))
    for index, open_labs, known in fitted.knowledge(memory, rows, live):
        prediction[places[index]], spread[index] = fitted.predict(
            memory, open_labs, rows.take(index), known, live[index]
        )
    # The width of a row with guessed readings is itself a guess, which must not set the others'.
    # Nor may a result below a limit, whose error is not known.
    guessed, spread = (
        fitted.is_material(rows.fill_variance, spread),
        np.sqrt(spread**2 + rows.fill_variance),
    )
    scaled = np.where(guessed | rows.censored, np.nan, (rows.y - prediction[places]) / spread)
    error[places] = np.where(in_fit[places], error[places], scaled)
    for index, open_labs, known in fitted.knowledge(memory, rows, live):
        width[places[index]] = fitted.quantiles(open_labs, known) * spread[index]
    return memory


def withdraw(fitted: Fitted, memory: Memory, rows: Readings) -> Memory | None:
    """The memory without the lab values at those rows, or None if it has none there."""
    memory, chosen = fitted.kind.withdraw(fitted, memory, rows)
    if not chosen.any():
        return None
    return score(fitted, replace(memory, labs=memory.labs.take(~chosen)), int(chosen.argmax()))


def evict(fitted: Fitted, memory: Memory) -> Memory:
    """Drop what the window has passed."""
    clock, window, rows, labs = fitted.clock, fitted.model.window, memory.rows, memory.labs
    due = len(labs) - (count(clock.pending(labs, rows)) if len(rows) else 0)
    # One stride more is kept, so that a late lab value is scored as its row was predicted.
    spare = int(window.first_in_use(memory.dropped + due)) - window.stride * fitted.kind.timed
    dropped, horizons = max(spare - memory.dropped, 0), memory.horizons
    if dropped:
        horizons = _moved_past(horizons, labs, np.arange(dropped * fitted.kind.timed))
        labs = labs.take(np.arange(dropped, len(labs)))
    if len(rows) > fitted.rows_kept:
        horizons = _moved_past(horizons, rows, clock.order(rows)[: -fitted.rows_kept])
    names, digests = memory.batches, memory.digests
    if len(names) > fitted.batch_names_kept:
        names = dict(list(names.items())[-fitted.batch_names_kept :])
        horizons = {batch: horizons[batch] for batch in names.values() if batch in horizons}
    if len(digests) > fitted.labs_fitted + fitted.digests_kept:
        digests = np.vstack([digests[: fitted.labs_fitted], digests[-fitted.digests_kept :]])
    memory = Memory(rows, labs, memory.dropped + dropped, horizons, names, digests)
    old: Booleans = memory.too_old(rows)
    if old.any():
        rows = fitted.model.feature_map.context(rows, np.flatnonzero(~old))[0]
    return replace(memory, rows=rows)


def _moved_past(horizons: dict[int, float], rows: Keyed, chosen: Integers) -> dict[int, float]:
    batches, place = np.unique(rows.batch[chosen], return_inverse=True)
    latest = np.array([horizons.get(batch, -np.inf) for batch in batches.tolist()])
    np.maximum.at(latest, place, rows.time[chosen])
    return horizons | dict(zip(batches.tolist(), latest.tolist(), strict=True))
