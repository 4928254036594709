"""How lab values enter the memory and are scored, and how the oldest rows leave it."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Integers
from pybiooptim.sensor.data.records import Examples, Keyed, Labs, Readings, count, locate
from pybiooptim.sensor.online.state import Expected, Fitted, Memory

_SPARE_ROWS = 32
_WORDS = {"rows_too_old": "before the memory", "rows_repeated": "overruled by a later row"}


@dataclass(frozen=True)
class Update:
    """What an update did with the rows of its table, and with the lab values among them.

    Attributes
    ----------
    rows_new, rows_changed, rows_unchanged : int
        Rows that the sensor lacked, had with other values, or had as they are.
    rows_too_old, rows_without_time : int
        Rows that were not learned: from before the memory, or with no time or batch.
    rows_repeated : int
        Rows that a later row of the table overruled, with the same time and another value.
    labs_new, labs_corrected, labs_unchanged : int
        Lab values that the sensor lacked, had with another value, or had as they are.
    labs_too_old, labs_without_inputs : int
        Lab values that were not learned: from before the memory, or with no reading.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=30)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> print(sensor.fit(plant.table[:300]).update(plant.table[300:306]).last_update_)
    Rows: 6 new. Lab values: 1 new.
    """

    rows_new: int = 0
    rows_changed: int = 0
    rows_unchanged: int = 0
    rows_too_old: int = 0
    rows_without_time: int = 0
    rows_repeated: int = 0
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


def learn(fitted: Fitted, memory: Memory, rows: Readings) -> tuple[Memory, Update]:
    """Add `rows`, dropping nothing yet. Lab values that will soon be dropped are not scored."""
    memory, first, update = take_in(fitted, memory, rows)
    return score(
        fitted, memory, max(first, len(memory.labs) - 2 * fitted.model.window.capacity)
    ), update


def take_in(fitted: Fitted, memory: Memory, rows: Readings) -> tuple[Memory, int, Update]:
    """Add `rows`. Also returns the place from which the lab values have yet to be scored."""
    memory, fresh, update = fitted.kind.add(fitted, memory, rows)
    memory, first = store(fitted, memory, fresh) if len(fresh) else (memory, len(memory.labs))
    return memory, first, update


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
    return score_beside(fitted, memory, first, memory.labs.take(slice(0)))[0]


def score_beside(
    fitted: Fitted, memory: Memory, first: int, others: Examples
) -> tuple[Memory, Expected]:
    """`score`, and what is expected of other rows. Each window is factorised once for both."""
    in_fit = fitted.clock.fitted(others)
    if first >= len(memory.labs) or not len(places := _to_score(fitted, memory.labs, first)):
        return memory, fitted.predict(memory, others, in_fit)
    labs, rows = memory.labs, memory.labs.take(places)
    prediction = labs.prediction.copy()
    prediction[places] = 0.0  # marks them as monitored
    memory = replace(memory, labs=replace(labs, prediction=prediction))
    # A lab row that is among the others need not be predicted twice.
    line = locate(others.keys, rows.keys)
    twins = np.flatnonzero(line >= 0)
    alike = (others.features[line[twins]] == rows.features[twins]).all(axis=1)
    line[twins[in_fit[line[twins]] | ~alike]] = -1
    both = others.plain.join(rows.take(line < 0).plain)
    line[line < 0] = np.arange(len(others), len(both))
    value, spread = fitted.predict(memory, both, np.pad(in_fit, (0, len(both) - len(others))))
    memory = _record(fitted, memory, places, Expected(value[line], spread[line]))
    return memory, Expected(value[: len(others)], spread[: len(others)])


def _to_score(fitted: Fitted, labs: Labs, first: int) -> Integers:
    monitored = ~fitted.clock.fitted(labs)
    if fitted.kind.timed:
        monitored[np.flatnonzero(~monitored)[-fitted.monitored_in_fit :]] = True
    return first + np.flatnonzero(monitored[first:])


def _record(fitted: Fitted, memory: Memory, places: Integers, said: Expected) -> Memory:
    """Store what was said of the lab values at `places`: its error, and the promised interval."""
    labs, rows = memory.labs, memory.labs.take(places)
    error, prediction, width = labs.error.copy(), labs.prediction.copy(), labs.width.copy()
    # The width of a row with guessed readings is itself a guess, which must not set the others'.
    # Nor may a result beyond a limit, whose error is not known.
    guessed = fitted.is_material(rows.fill_variance, said.spread)
    spread = np.sqrt(said.spread**2 + rows.fill_variance)
    scaled = np.where(guessed | rows.censored, np.nan, (rows.y - said.value) / spread)
    prediction[places] = said.value
    error[places] = np.where(fitted.clock.fitted(rows), rows.error, scaled)
    memory = replace(memory, labs=replace(labs, error=error, prediction=prediction, width=width))
    for index, open_labs, known in fitted.knowledge(memory, rows, np.zeros(len(rows), dtype=bool)):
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
    is_full = window.first_in_use(memory.dropped + len(labs)) > memory.dropped
    due = len(labs) - (count(clock.pending(labs, rows)) if is_full and len(rows) else 0)
    # One stride more is kept, so that a late lab value is scored as its row was predicted.
    spare = int(window.first_in_use(memory.dropped + due)) - window.stride * fitted.kind.timed
    dropped, horizons = max(spare - memory.dropped, 0), memory.horizons
    if dropped:
        horizons = _moved_past(horizons, labs, np.arange(dropped * fitted.kind.timed))
        labs = labs.take(np.arange(dropped, len(labs)))
    # Rows go some dozens at a time, since finding the oldest costs as much as an answer.
    if count(~memory.too_old(rows)) > fitted.rows_kept + _SPARE_ROWS:
        horizons = _moved_past(horizons, rows, clock.order(rows)[: -fitted.rows_kept])
    names, digests = memory.batches, memory.digests
    if len(names) > fitted.batch_names_kept:
        names = dict(list(names.items())[-fitted.batch_names_kept :])
        horizons = {batch: horizons[batch] for batch in names.values() if batch in horizons}
    if len(digests) > fitted.labs_fitted + fitted.digests_kept:
        digests = np.vstack([digests[: fitted.labs_fitted], digests[-fitted.digests_kept :]])
    has_moved = horizons is not memory.horizons
    memory = Memory(rows, labs, memory.dropped + dropped, horizons, names, digests)
    if has_moved and (old := memory.too_old(rows)).any():
        rows = fitted.model.feature_map.context(rows, np.flatnonzero(~old))[0]
    return replace(memory, rows=rows)


def _moved_past(horizons: dict[int, float], rows: Keyed, chosen: Integers) -> dict[int, float]:
    batches, place = np.unique(rows.batch[chosen], return_inverse=True)
    latest = np.array([horizons.get(batch, -np.inf) for batch in batches.tolist()])
    np.maximum.at(latest, place, rows.time[chosen])
    return horizons | dict(zip(batches.tolist(), latest.tolist(), strict=True))
