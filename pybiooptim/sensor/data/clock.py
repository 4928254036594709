"""What came before what: the order of batches, and when each lab value is due."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Keys, Records, pair, typical_gap

MOST_BATCH_NAMES = 10_000


@dataclass(frozen=True)
class Clock:
    """Puts rows and lab values on one line of moments, which compare like numbers.

    Batches that share a clock are ordered by it, and may overlap. Where time restarts, each batch
    follows the whole of the one before.
    """

    delay: float
    step: float  # the usual time between rows
    shared: bool
    fitted_until: Floats  # the last fitted time of each batch; -inf for a batch not fitted

    def moments(self, batch: Integers, time: Floats) -> Keys:
        if not self.shared:
            return pair(batch, time)
        # A batch that the fit never saw is looked at after the fit, whenever it ran.
        seen = self._until(batch) > -np.inf
        return pair(np.where(seen, time, np.maximum(time, self.fitted_until.max())), time)

    def due(self, labs: Records) -> Keys:
        # The slack lets 0.1 + 0.2 be due at 0.3. No value is ever due at its own time.
        time = labs.time + self.delay - 1e-6 * self.step
        return self.moments(labs.batch, np.maximum(time, np.nextafter(labs.time, np.inf)))

    def known(self, labs: Records, rows: Records) -> Integers:
        """How many of `labs`, which are in the order they fall due, each row may use."""
        return np.searchsorted(self.due(labs), self.moments(rows.batch, rows.time), side="right")

    def last_due(self, labs: Records, rows: Records) -> Integers:
        """The place in `labs` of the newest value that each row may use from its batch, or -1."""
        if not len(labs):
            return np.full(len(rows), -1)
        due = pair(labs.batch, self.due(labs).imag)
        order = np.argsort(due, kind="stable")
        count = np.searchsorted(due[order], rows.keys, side="right")
        last = order[count - 1]
        return np.where((count > 0) & (labs.batch[last] == rows.batch), last, -1)

    def pending(self, rows: Records) -> Booleans:
        """Rows whose lab value would not be back when the last of `rows` is."""
        now = self.moments(rows.batch, rows.time).max(initial=-np.inf)
        return self.moments(rows.batch, rows.time + self.delay - 1e-6 * self.step) > now

    def fitted(self, rows: Records) -> Booleans:
        return rows.time <= self._until(rows.batch)

    def _until(self, batch: Integers) -> Floats:
        return np.append(self.fitted_until, -np.inf)[np.minimum(batch, len(self.fitted_until))]


def make_clock(rows: Records, delay: float, shared: bool) -> Clock:
    """The clock of a sensor fitted on `rows`, which are sorted."""
    until = np.full(rows.batch.max() + 1, -np.inf)
    np.maximum.at(until, rows.batch, rows.time)
    step = typical_gap(rows)
    return Clock(delay, 1.0 if np.isnan(step) else step, shared, until)


def shares_clock(rows: Records) -> bool:
    """Whether numeric time runs on from batch to batch, judged from rows in the table's order."""
    if rows.batch.min() == rows.batch.max():
        return False
    return bool((np.diff(rows.time) >= 0).all()) or _in_sequence(rows.batch, rows.time) is not None


def number_batches(
    known: dict[str, int], codes: Integers, labels: list[str], time: Floats
) -> tuple[dict[str, int], Integers]:
    """Number the batches not yet `known` in the order they ran. Returns all, and each row's."""
    new = [code for code, label in enumerate(labels) if label not in known]
    if len(new) > 1:
        is_new = np.isin(codes, new)
        new = _running_order(codes[is_new], time[is_new], labels)
    if new:
        first = next(reversed(known.values()), -1) + 1
        known = known | {labels[code]: first + place for place, code in enumerate(new)}
    return known, np.array([known.get(label, -1) for label in labels], dtype=np.int64)[codes]


def _running_order(codes: Integers, time: Floats, labels: list[str]) -> list[int]:
    """By time if the batches do not overlap, else as listed, else (shuffled rows) by name."""
    by_time = _in_sequence(codes, time)
    if by_time is not None:
        return by_time
    listed = pd.unique(codes).tolist()
    if np.count_nonzero(np.diff(codes)) < len(listed):
        return listed
    return sorted(listed, key=lambda code: _natural(labels[code]))


def _in_sequence(batch: Integers, time: Floats) -> list[int] | None:
    spans = pd.Series(time).groupby(batch).agg(["min", "max"]).sort_values("min")
    apart = (spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all()
    return spans.index.tolist() if apart else None


def _natural(label: str) -> list[Any]:
    parts = re.split(r"(\d+)", label)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
