"""Screened inputs, and their lags and averages. All look only backwards, within one batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Readings, pair
from pybiooptim.sensor.data.screening import GOOD, Screen, Screened, States
from pybiooptim.sensor.features.scaling import fences

Lag = tuple[int, float, float]  # an input's number, a lag and a half-life, both in steps


class Description(NamedTuple):
    """Some rows' features, and how much of them is guessed."""

    features: Floats
    doubt: Floats  # (rows, features): the squared error of each, over its input's variance
    state: States  # (rows, inputs), as is `unknown`
    unknown: Booleans


@dataclass(frozen=True)
class FeatureMap:
    """Turns sorted rows into features: the screened inputs, then one column for each of `lags`."""

    screen: Screen
    step: float
    lags: list[Lag]
    # A reading enters the averages within these, so that a spike does not linger in them.
    low: Floats
    high: Floats
    # A batch whose first row is later than this has earlier rows that the sensor was not given.
    start: float
    half_lives_kept: float = 30  # a reading this old weighs 1e-9

    @property
    def sources(self) -> Integers:
        """The input behind each feature."""
        return np.array([*range(len(self.low)), *(lag[0] for lag in self.lags)])

    def names(self, inputs: list[str]) -> list[str]:
        """A name for each feature, such as `flow[lag 3]` or `flow[lag 0, half-life 8]`."""
        return inputs + [
            f"{inputs[source]}[lag {lag:g}{f', half-life {life:g}' if life else ''}]"
            for source, lag, life in self.lags
        ]

    def context(self, rows: Readings, wanted: Integers) -> tuple[Readings, Integers]:
        """The rows that the `wanted` ones look back on, and the places of those among them."""
        steps = [lag + 1 + self.half_lives_kept * life for _, lag, life in self.lags]
        lookback = max(steps, default=0) * self.step + self.screen.lookback
        keys = pair(rows.batch[wanted], rows.time[wanted] - lookback)
        # A few rows more, since a gap's length and a run of repeats are counted from them.
        starts = np.minimum(np.searchsorted(rows.keys, keys), wanted) - self.screen.fewest_repeats
        size = len(rows) + 1
        opened = np.bincount(starts.clip(0), minlength=size)
        needed = np.cumsum(opened - np.bincount(wanted + 1, minlength=size))[:-1] > 0
        if needed.all():
            return rows, wanted
        return rows.take(needed), np.cumsum(needed)[wanted] - 1

    def features(self, rows: Readings, wanted: Integers) -> Floats:
        rows, wanted = self.context(rows, wanted)
        return self._features(rows, wanted, self.screen.apply(rows))

    def describe(self, rows: Readings, wanted: Integers) -> Description:
        rows, wanted = self.context(rows, wanted)
        screened = self.screen.apply(rows)
        features, doubt = (
            self._features(rows, wanted, screened),
            self._doubt(rows, wanted, screened),
        )
        return Description(features, doubt, screened.state[wanted], screened.unknown[wanted])

    def steady(self, x: Floats) -> Floats:
        """The features of inputs that have stayed at `x` for a long time."""
        return np.where(np.isnan(x), self.screen.typical, x)[:, self.sources]

    def _features(self, rows: Readings, wanted: Integers, screened: Screened) -> Floats:
        inputs, earlier = len(self.low), self._earlier(rows, wanted)
        features = np.empty((len(wanted), inputs + len(self.lags)))
        features[:, :inputs] = screened.values[wanted]
        for life, used, columns in self._by_half_life():
            values = np.clip(screened.values[:, used], self.low[used], self.high[used])
            smooth = _averages(rows, values, life * self.step)
            for column, source, lag in columns:
                features[:, column] = smooth[earlier[lag], used.index(source)]
        return features

    def _doubt(self, rows: Readings, wanted: Integers, screened: Screened) -> Floats:
        """Filled readings pass their doubt on to their lags, and gaps in time add their own."""
        inputs, earlier, outage = len(self.low), self._earlier(rows, wanted), self._outages(rows)
        doubt = np.zeros((len(wanted), inputs + len(self.lags)))
        doubt[:, :inputs] = screened.doubt[wanted]
        for life, used, columns in self._by_half_life():
            span = life * self.step
            filled = screened.doubt[:, used]
            filled = _averages(rows, np.sqrt(filled), span) ** 2 if filled.any() else filled
            lost = _share_lost(rows, outage, span, self.step)
            for column, source, lag in columns:
                place = earlier[lag]
                doubt[:, column] = filled[place, used.index(source)]
                # A few lost readings average out, which the third power allows for.
                doubt[:, column] += lost[place] ** 3 * self.screen.change(source, 2 * span)
                if lag and outage[place].any():
                    # A lag that falls in a gap takes the first row after it.
                    late = rows.time[place] - rows.time[wanted] + lag * self.step
                    late = np.clip(late, 0, outage[place])
                    felt = np.minimum(late / span, 1) ** 2 if span else 1
                    doubt[:, column] += felt * self.screen.change(source, late)
        return np.minimum(doubt, 2.0)

    def _by_half_life(self) -> Iterator[tuple[float, list[int], list[tuple[int, int, float]]]]:
        """Each half-life, the inputs that use it, and their features' column, input and lag."""
        numbered = list(enumerate(self.lags, len(self.low)))
        for life in {life for _, _, life in self.lags}:
            columns = [(column, k, lag) for column, (k, lag, own) in numbered if own == life]
            yield life, sorted({source for _, source, _ in columns}), columns

    def _earlier(self, rows: Readings, wanted: Integers) -> dict[float, Integers]:
        """For each lag, the row that it reaches from each of `wanted`."""
        keys = rows.keys
        # Half a step of slack keeps a lag on the same row when the sampling jitters.
        return {0.0: wanted} | {
            lag: np.searchsorted(keys, keys[wanted] - 1j * (lag + 0.5) * self.step)
            for lag in {lag for _, lag, _ in self.lags if lag}
        }

    def _outages(self, rows: Readings) -> Floats:
        """How long before each row there should have been others."""
        first = np.diff(rows.batch, prepend=-1) != 0
        outage = np.where(first, rows.time - self.start, np.diff(rows.time, prepend=0) - self.step)
        return np.where(outage > self.step / 2, outage, 0.0)


def plain_feature_map(rows: Readings, screen: Screen, step: float, start: float) -> FeatureMap:
    """One with no lags yet."""
    good = screen.apply(rows).state == GOOD
    bounds = [
        fences(values[read], 10.0) if read.any() else (0.0, 0.0)
        for values, read in zip(rows.x.T, good.T, strict=True)
    ]
    low, high = np.array(bounds).T
    return FeatureMap(screen, step, [], low - (high - low), high + (high - low), start)


def _averages(rows: Readings, values: Floats, half_life: float) -> Floats:
    """Exponential averages of the columns, by elapsed time and restarting with each batch."""
    if not half_life or not len(rows):
        return values
    sums = np.ones((len(rows), values.shape[1] + 1), order="F")
    sums[:, 1:] = values
    sums = _decaying_sums(rows, sums, half_life)
    sums[:, 1:] /= sums[:, :1]
    return sums[:, 1:]


def _share_lost(rows: Readings, outage: Floats, half_life: float, step: float) -> Floats:
    """How much of each row's average should have come from the rows of an outage."""
    if not half_life or not outage.any():
        return np.zeros(len(rows))
    lost = np.exp2(-step / half_life) * (1 - np.exp2(-outage / half_life))
    return _decaying_sums(rows, lost[:, None], half_life)[:, 0]


def _decaying_sums(rows: Readings, values: Floats, half_life: float) -> Floats:
    # s[i] = decay[i] * s[i - 1] + values[i] is a bidiagonal system, so LAPACK runs the recurrence.
    between = np.where(np.diff(rows.batch) == 0, np.diff(rows.time), np.inf)
    band = np.ones((2, len(rows)), order="F")
    band[1, :-1] = -np.exp2(-between / half_life)
    return dtbtrs(band, values, uplo="L", diag="U", overwrite_b=True)[0]
