"""A fitted sensor is frozen settings and a bounded memory. Neither is ever changed in place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import Labs, Records
from pybiooptim.sensor.evaluation.familiarity import Familiarity
from pybiooptim.sensor.evaluation.intervals import Spread, recent_quantiles
from pybiooptim.sensor.models.model import Model, Prediction

Digests = NDArray[np.uint64]


@dataclass(frozen=True)
class Memory:
    rows: Records  # the newest, by batch and time; none without a time column
    labs: Labs  # the newest, in the order in which they fall due
    forgotten: int  # how many lab values came before those
    horizon: tuple[float, float]  # a row before this moment is too old to learn
    batches: dict[str, int]
    # Without time nothing else tells a repeated row from a new one.
    digests: Digests  # (rows learned, 2): of the inputs, and of the whole row


@dataclass(frozen=True)
class Fitted:
    layout: Layout
    clock: Clock
    model: Model
    familiarity: Familiarity
    spread: Spread
    coverage: float
    quantile: float  # of the errors in validation
    recent: int  # how many of the latest errors set the interval
    missing_effects: Floats  # how far not knowing each input moves a prediction
    stale_after: float
    rows_kept: int
    labs_fitted: int

    def predict(
        self, memory: Memory, rows: Records, unknown: Booleans
    ) -> tuple[Floats, Floats, Integers]:
        """Value, expected spread and count of usable lab values, for rows that hold features."""
        known = self.clock.known(memory.labs, rows)
        estimate = self.model.estimate(
            memory.labs, memory.forgotten, rows, known, self.clock.fitted(rows)
        )
        spread = self.expected_spread(estimate, unknown)
        if self.spread.unaided > 1:
            aided = self.lab_age(memory, rows) <= self.stale_after
            spread = np.where(aided, spread, self.spread.unaided * spread)
        return estimate.value, spread, known

    def lab_age(self, memory: Memory, rows: Records) -> Floats:
        """The time since the newest usable sample of each row's batch was taken, or NaN."""
        if not self.layout.timed:
            return np.full(len(rows), np.nan)
        last = self.clock.last_due(memory.labs, rows)
        return np.where(last >= 0, rows.time - memory.labs.time[last], np.nan)

    def expected_spread(self, estimate: Prediction, unknown: Booleans) -> Floats:
        guessed = np.where(unknown, self.missing_effects**2, 0.0).sum(axis=1)
        return np.sqrt(self.spread.apply(estimate) ** 2 + guessed)

    def quantiles(self, memory: Memory, known: Integers) -> Floats:
        """Of the recent errors; of those in validation where the recent ones are too few."""
        recent = recent_quantiles(memory.labs.error, known, self.recent, self.coverage)
        return np.where(np.isinf(recent), self.quantile, recent)

    def bounded(self, value: Floats, width: Floats, unknown: Booleans) -> tuple[Floats, ...]:
        """Prediction, lower and upper. A row with no input at all gets none."""
        value = np.where(self.layout.blind(unknown), np.nan, value)
        return value, np.maximum(value - width, self.model.floor), value + width
