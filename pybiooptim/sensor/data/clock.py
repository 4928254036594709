"""What came before what: when each lab value is due, and which rows may use it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Keyed, Keys, last_times, pair, typical_gap

DAY = 86400.0  # dates and durations are counted in seconds


class OpenLabs(NamedTuple):
    """Some rows, the lab values open to them in order, and how many of those each may use."""

    rows: Integers | slice
    labs: Integers | slice
    known: Integers


@dataclass(frozen=True)
class Clock(ABC):
    delay: float
    step: float  # the usual time between rows
    fitted_until: Floats  # the last fitted time of each batch; -inf for a batch not fitted

    @abstractmethod
    def order(self, rows: Keyed) -> Integers:
        """From the oldest row to the newest. Lab values are stored, and dropped, in this order."""

    @abstractmethod
    def pending(self, rows: Keyed, readings: Keyed) -> Booleans:
        """Rows whose lab value would not be back at the newest of the sorted `readings`."""

    @abstractmethod
    def open_labs(
        self, labs: Keyed, readings: Keyed, rows: Keyed, fitted: Booleans
    ) -> Iterator[OpenLabs]:
        """Which of the stored `labs` each of `rows` may use. `readings` are the stored ones."""

    def fitted_on(self, rows: Keyed) -> Self:
        """The clock of a sensor fitted on `rows`, which are sorted."""
        step = typical_gap(rows)
        return replace(self, step=1.0 if np.isnan(step) else step, fitted_until=last_times(rows))

    def fitted(self, rows: Keyed) -> Booleans:
        return rows.time <= self._until(rows.batch)

    def due(self, labs: Keyed) -> Floats:
        """No value is ever due at its own time."""
        return np.maximum(self._back(labs), np.nextafter(labs.time, np.inf))

    def last_due(self, labs: Keyed, rows: Keyed) -> Integers:
        """The place in `labs` of the newest value that each row may use from its batch, or -1."""
        if not len(labs):
            return np.full(len(rows), -1)
        due = pair(labs.batch, self.due(labs))
        order = np.argsort(due, kind="stable")
        count = np.searchsorted(due[order], rows.keys, side="right")
        last = order[count - 1]
        return np.where((count > 0) & (labs.batch[last] == rows.batch), last, -1)

    def _back(self, labs: Keyed) -> Floats:
        # The slack lets 0.1 + 0.2 be due at 0.3.
        return labs.time + self.delay - 1e-6 * self.step

    def _until(self, batch: Integers) -> Floats:
        return np.concatenate([self.fitted_until, [-np.inf]]).take(batch, mode="clip")


@dataclass(frozen=True)
class SharedClock(Clock):
    """Time means the same in every batch, so it orders them. They may overlap."""

    def order(self, rows: Keyed) -> Integers:
        return np.argsort(self._moments(rows.batch, self.due(rows)), kind="stable")

    def pending(self, rows: Keyed, readings: Keyed) -> Booleans:
        now = self._moments(readings.batch, readings.time).max(initial=-np.inf)
        return self._moments(rows.batch, self._back(rows)) > now

    def open_labs(
        self, labs: Keyed, readings: Keyed, rows: Keyed, fitted: Booleans
    ) -> Iterator[OpenLabs]:
        due, now = self._moments(labs.batch, self.due(labs)), self._moments(rows.batch, rows.time)
        yield OpenLabs(slice(None), slice(None), due.searchsorted(now, side="right"))

    def _moments(self, batch: Integers, time: Floats) -> Keys:
        # A batch that the fit never saw is looked at after the fit, whenever it ran.
        seen = self._until(batch) > -np.inf
        return pair(np.where(seen, time, np.maximum(time, self.fitted_until.max())), time)


@dataclass(frozen=True)
class SeparateClocks(Clock):
    """Numbers that overlap between batches: runs that each count from 0, or lines side by side.

    Time cannot say which came first. So a batch uses another's lab values only if the sensor had
    their rows before it met this batch.
    """

    def order(self, rows: Keyed) -> Integers:
        return np.lexsort((rows.time, rows.batch, rows.arrival))

    def pending(self, rows: Keyed, readings: Keyed) -> Booleans:
        if not len(readings):
            return np.zeros(len(rows), dtype=bool)
        return (rows.batch == readings.batch[-1]) & (self._back(rows) > readings.time[-1])

    def open_labs(
        self, labs: Keyed, readings: Keyed, rows: Keyed, fitted: Booleans
    ) -> Iterator[OpenLabs]:
        batches, place = np.unique(rows.batch, return_inverse=True)
        met = np.full(len(batches), np.iinfo(np.int64).max)
        for seen in (rows, readings):
            among = np.isin(seen.batch, batches)
            np.minimum.at(met, np.searchsorted(batches, seen.batch[among]), seen.arrival[among])
        # Whatever follows the fit may use all that was fitted.
        before = np.where(fitted, met[place], np.maximum(met[place], 1))
        # Batches with no lab values of their own share their open lab values.
        groups = pair(np.where(np.isin(rows.batch, labs.batch), rows.batch, -1), before)
        for group in np.unique(groups):
            index, is_own = np.flatnonzero(groups == group), labs.batch == group.real
            others = np.flatnonzero(~is_own & (labs.arrival < group.imag))
            own = np.flatnonzero(is_own)[np.argsort(labs.time[is_own])]
            due = np.searchsorted(self.due(labs)[own], rows.time[index], side="right")
            yield OpenLabs(index, np.concatenate([others, own]), len(others) + due)


@dataclass(frozen=True)
class RowOrder(SharedClock):
    """For rows without time: each lab value's "time" is its place among those learned."""

    def fitted_on(self, rows: Keyed) -> Self:
        return self

    def last_due(self, labs: Keyed, rows: Keyed) -> Integers:
        return np.full(len(rows), -1)
