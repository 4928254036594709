"""A fitted sensor is what the fit froze, and a bounded memory. Neither is ever changed in place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import (
    Examples,
    Keyed,
    Labs,
    Readings,
    differs,
    distinct,
    locate,
)
from pybiooptim.sensor.evaluation.cycle import Cycle
from pybiooptim.sensor.evaluation.familiarity import Familiarity
from pybiooptim.sensor.evaluation.intervals import Spread
from pybiooptim.sensor.evaluation.monitoring import Monitor
from pybiooptim.sensor.models.model import Model

if TYPE_CHECKING:
    from pybiooptim.sensor.kinds import Kind

Digests = NDArray[np.uint64]


@dataclass(frozen=True)
class Memory:
    rows: Readings  # the newest, by batch and time; none without a time column
    labs: Labs  # the newest, in the clock's order
    dropped: int  # how many lab values came before those
    horizons: dict[int, float]  # by batch: a row up to this time is too old to learn
    batches: dict[str, int]
    # Without time nothing else tells a repeated row from a new one.
    digests: Digests  # (rows learned, 2): of the inputs, and of the whole row

    def too_old(self, rows: Keyed) -> Booleans:
        batches, place = distinct(rows.batch)
        horizons = np.array([self.horizons.get(batch, -np.inf) for batch in batches.tolist()])
        return rows.time <= horizons[place]

    def has_had(self, rows: Readings) -> Booleans:
        """Rows that are too old, or stored with the same readings."""
        marks = self.too_old(rows)
        recent = np.flatnonzero(~marks)
        place = locate(self.rows.keys, rows.take(recent).keys)
        recent, place = recent[place >= 0], place[place >= 0]
        marks[recent] = ~differs(self.rows.x[place], rows.x[recent]).any(axis=1)
        return marks


class Knowledge(NamedTuple):
    """Some rows, and the lab values of which each knows the first `known`."""

    rows: Integers | slice
    labs: Labs
    known: Integers


class Expected(NamedTuple):
    """Each row's value, and the spread that is expected of it if no reading is filled in."""

    value: Floats
    spread: Floats


@dataclass(frozen=True, eq=False)
class Fitted:
    layout: Layout
    kind: Kind
    clock: Clock
    model: Model
    familiarity: Familiarity
    spread: Spread
    monitor: Monitor
    fill_weights: Floats  # the squared error that not knowing each feature adds to a prediction
    stale_after: float
    labs_fitted: int
    rows_kept: int
    cycle: Cycle | None = None
    digests_kept: int = 20_000
    batch_names_kept: int = 10_000
    material_fill: float = 0.5  # as a share of the squared spread
    monitored_in_fit: int = 5  # the newest fitted values, since a fault may have begun there

    def since_fit(self, labs: Labs) -> Booleans:
        """The lab values that shaped no setting. Each has what was said before it was known."""
        return labs.monitored & ~self.clock.fitted(labs)

    def with_readings(self, rows: Readings) -> Integers:
        """The places of the rows that hold any reading, from the oldest to the newest."""
        order = self.clock.order(rows)
        return order[~self.layout.without_readings(np.isnan(rows.x))[order]]

    def knowledge(self, memory: Memory, rows: Keyed, fitted: Booleans) -> Iterator[Knowledge]:
        for own in self.clock.open_labs(memory.labs, memory.rows, rows, fitted):
            yield Knowledge(own.rows, memory.labs.take(own.labs), own.known)

    def predict(self, memory: Memory, rows: Examples, fitted: Booleans) -> Expected:
        found = Expected(*np.empty((2, len(rows))))
        for index, labs, known in self.knowledge(memory, rows, fitted):
            own = rows.take(index)
            predicted = self.model.predict(labs, memory.dropped, own, known, fitted[index])
            spread = self.spread.apply(predicted)
            if self.kind.starts_afresh:
                aided = self.lab_age(labs, own) <= self.stale_after
                spread = np.where(aided, spread, self.spread.without_labs(spread))
            found.value[index], found.spread[index] = predicted.value, spread
        return found

    def values(self, memory: Memory, rows: Examples, asked: Keyed) -> Floats:
        """The predictions alone, each from the lab values that were due when it was `asked` for."""
        values, in_fit = np.empty(len(rows)), self.clock.fitted(rows)
        for index, labs, known in self.knowledge(memory, asked, in_fit):
            own = rows.take(index)
            values[index] = self.model.predict(
                labs, memory.dropped, own, known, in_fit[index]
            ).value
        return values

    def is_material(self, fill_variance: Floats, spread: Floats) -> Booleans:
        """Whether filled readings make a row less certain than those that were validated."""
        return fill_variance > np.maximum(self.model.usual_fill, self.material_fill * spread**2)

    def lab_age(self, labs: Labs, rows: Keyed) -> Floats:
        """The time since the newest usable sample of each row's batch was taken, or NaN."""
        return rows.time - np.append(labs.time, np.nan)[self.clock.last_due(labs, rows)]

    def quantiles(self, labs: Labs, known: Integers) -> Floats:
        return self.monitor.quantiles(np.abs(labs.error), labs.monitored, known)

    def promised_quantiles(self, labs: Labs, known: Integers) -> Floats:
        """For answers. Misses are counted against `quantiles`, or caution would hide them."""
        return np.maximum(self.quantiles(labs, known), self.monitor.cautious_quantiles(labs, known))
