"""A composite sampler: its lab value is a mean over a span, so the inputs are averaged alike."""

from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Keyed, pair


@dataclass(frozen=True)
class Sampler:
    """Lengths of time are in the clock's units."""

    covers: float
    starts: float | None = None  # the time of day; for plain numbers, the time after the stamp
    weight: int | None = None  # the column of the flow that paces it

    def average(
        self, rows: Keyed, values: Floats, doubt: Floats, step: float
    ) -> tuple[Floats, Floats]:
        """The means over the span that ends at each of the sorted rows, and their doubt.

        A reading stands until the next one. What it has to cover beyond a step is in doubt.
        """
        if not self.covers or not len(rows):
            return values, doubt
        lasts = np.where(np.diff(rows.batch) == 0, np.diff(rows.time), 0.0)
        overdue = np.r_[1 - 1.5 * step / np.maximum(lasts, 1.5 * step), 0.0]
        means = self._means(rows, lasts, np.ones(len(rows)), np.c_[np.sqrt(doubt), overdue])
        first = rows.time[np.searchsorted(rows.batch, rows.batch)]
        unseen = np.maximum(1 - (rows.time - first) / self.covers, 0)
        doubt = np.minimum(means[:, :-1] + (means[:, -1] + unseen)[:, None], 1.0) ** 2
        # Sums of differences from the first row keep more digits than sums of the readings.
        return values[0] + self._means(rows, lasts, self._pace(values), values - values[0]), doubt

    def _pace(self, values: Floats) -> Floats:
        return np.ones(len(values)) if self.weight is None else values[:, self.weight].clip(0)

    def _means(self, rows: Keyed, lasts: Floats, pace: Floats, values: Floats) -> Floats:
        """Where nothing flowed, or the batch has only just begun, a row keeps its own values."""
        rates = np.c_[values * pace[:, None], pace]
        totals = np.zeros_like(rates)
        np.cumsum(rates[:-1] * lasts[:, None], axis=0, out=totals[1:])
        first = rows.time[np.searchsorted(rows.batch, rows.batch)]
        start = np.maximum(rows.time - self.covers, first)
        held = np.searchsorted(rows.keys, pair(rows.batch, start), side="right") - 1
        sums = totals - totals[held] - rates[held] * (start - rows.time[held])[:, None]
        return np.divide(sums[:, :-1], sums[:, -1:], out=values.copy(), where=sums[:, -1:] > 0)
