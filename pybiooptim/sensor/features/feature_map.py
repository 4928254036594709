"""Filled inputs, and their lags and averages. All look only backwards, within one batch."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtbtrs

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Records, pair, typical_gap
from pybiooptim.sensor.features.scaling import fences

# A reading this many half-lives old weighs 1e-9, so older rows need not be kept.
_HALF_LIVES_KEPT = 30
_STEPS_HELD = 32

Lag = tuple[int, float, float]  # an input's number, a lag and a half-life, both in steps


@dataclass(frozen=True)
class FeatureMap:
    """Turns sorted rows into features: the inputs with gaps filled, then one column per trace."""

    step: float
    typical: Floats  # stands in for a missing input
    hold: Floats  # how long each input's last reading stands in first; 0 without time
    traces: list[Lag]
    # A reading enters the history within these, so that a 9999 does not linger in the averages.
    low: Floats
    high: Floats

    @property
    def reach(self) -> float:
        """How far back a row's features look."""
        steps = max((lag + 1 + _HALF_LIVES_KEPT * life for _, lag, life in self.traces), default=0)
        return steps * self.step + float(self.hold.max())

    def context(self, rows: Records, wanted: Integers) -> tuple[Records, Integers]:
        """The rows that the `wanted` ones look back on, and the places of those among them."""
        keys = pair(rows.batch[wanted], rows.time[wanted] - self.reach)
        starts = np.minimum(np.searchsorted(rows.keys, keys), wanted)
        size = len(rows) + 1
        opened = np.bincount(starts, minlength=size) - np.bincount(wanted + 1, minlength=size)
        needed = np.cumsum(opened[:-1]) > 0
        if needed.all():
            return rows, wanted
        return rows.take(needed), np.cumsum(needed)[wanted] - 1

    def features(self, rows: Records, wanted: Integers) -> tuple[Floats, Booleans]:
        """The features of the `wanted` rows, and which of their inputs had no recent reading."""
        inputs = len(self.typical)
        features = np.empty((len(wanted), inputs + len(self.traces)))
        if not len(wanted):
            return features, np.zeros((0, inputs), dtype=bool)
        rows, wanted = self.context(rows, wanted)
        filled, unknown = self._filled(rows)
        features[:, :inputs] = filled[wanted]
        keys = rows.keys
        # Half a step of slack keeps a lag on the same row when the sampling jitters.
        earlier = {
            lag: np.searchsorted(keys, keys[wanted] - 1j * (lag + 0.5) * self.step)
            if lag
            else wanted
            for lag in {lag for _, lag, _ in self.traces}
        }
        for life in {life for _, _, life in self.traces}:
            alike = [(k, trace) for k, trace in enumerate(self.traces, inputs) if trace[2] == life]
            used = sorted({trace[0] for _, trace in alike})
            smooth = _averages(
                rows, np.clip(filled[:, used], self.low[used], self.high[used]), life * self.step
            )
            for place, (source, lag, _) in alike:
                features[:, place] = smooth[earlier[lag], used.index(source)]
        return features, unknown[wanted]

    def steady(self, x: Floats) -> Floats:
        """The features of inputs that have stayed at `x` for a long time."""
        return np.where(np.isnan(x), self.typical, x)[:, self.sources]

    @property
    def sources(self) -> Integers:
        """The input behind each feature."""
        return np.array([*range(len(self.typical)), *(trace[0] for trace in self.traces)])

    def names(self, inputs: list[str]) -> list[str]:
        """A name for each feature, such as `flow[lag 3]` or `flow[lag 0, half-life 8]`."""
        return inputs + [
            f"{inputs[source]}[lag {lag:g}{f', half-life {life:g}' if life else ''}]"
            for source, lag, life in self.traces
        ]

    def _filled(self, rows: Records) -> tuple[Floats, Booleans]:
        unknown = np.isnan(rows.x)
        gappy = np.flatnonzero(unknown.any(axis=0))
        filled = rows.x.copy() if len(gappy) else rows.x
        for index in gappy:
            last = np.maximum.accumulate(np.where(unknown[:, index], 0, np.arange(len(rows))))
            recent = (rows.batch[last] == rows.batch) & (
                rows.time - rows.time[last] < self.hold[index]
            )
            unknown[:, index] &= unknown[last, index] | ~recent
            filled[:, index] = np.where(unknown[:, index], self.typical[index], rows.x[last, index])
        return filled, unknown


def plain_history(rows: Records, step: float, timed: bool) -> FeatureMap:
    """A history that only fills gaps. A slow instrument's reading is held for longer."""
    typical, hold, low, high = np.zeros((4, rows.x.shape[1]))
    for index, values in enumerate(rows.x.T):
        read = ~np.isnan(values)
        if read.any():
            typical[index] = np.median(values[read])
            low[index], high[index] = fences(values[read], 10.0)
        if timed:
            gap = typical_gap(Records(rows.batch, rows.time, values, values).take(read))
            hold[index] = np.fmax(_STEPS_HELD * step, 3 * gap)
    return FeatureMap(step, typical, hold, [], low - (high - low), high + (high - low))


def _averages(rows: Records, values: Floats, half_life: float) -> Floats:
    """Exponential averages of the columns, by elapsed time and restarting with each batch."""
    if not half_life:
        return values
    # s[i] = decay[i] * s[i - 1] + values[i] is a bidiagonal system, so LAPACK runs the recurrence.
    gaps = np.where(np.diff(rows.batch) == 0, np.diff(rows.time), np.inf)
    band = np.ones((2, len(rows)), order="F")
    band[1, :-1] = -np.exp2(-gaps / half_life)
    sums = np.ones((len(rows), values.shape[1] + 1), order="F")
    sums[:, 1:] = values
    sums = dtbtrs(band, sums, uplo="L", diag="U", overwrite_b=True)[0]
    sums[:, 1:] /= sums[:, :1]
    return sums[:, 1:]
