"""Screened inputs, and their lags and averages. All look only backwards, within one batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pybiooptim._derived import Derived
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Readings, pair
from pybiooptim.sensor.data.screening import GOOD, Screen, Screened, States
from pybiooptim.sensor.features.averages import averages, share_lost
from pybiooptim.sensor.features.progress import Progress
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
    """Turns sorted rows into features: the screened inputs, one for each of `lags`, then those of
    a batch's `progress`."""

    screen: Screen
    step: float
    lags: list[Lag]
    # A reading enters the averages within these, so that a spike does not linger in them.
    low: Floats
    high: Floats
    # A batch whose first row is later than this has earlier rows that the sensor was not given.
    start: float
    half_lives_kept: float = 30  # a reading this old weighs 1e-9
    progress: Progress | None = None

    @Derived
    def sources(self) -> Integers:
        """The input behind each feature. A batch's age has none, and gets -1."""
        later = self.progress.sources if self.progress else ()
        return np.array([*range(len(self.low)), *(lag[0] for lag in self.lags), *later])

    @property
    def shapes(self) -> Floats:
        """(2, features): the lag and the half-life of each, which are 0 for all but `lags`."""
        shapes = np.zeros((len(self.sources), 2))
        shapes[len(self.low) : self.plain] = np.reshape(self.lags, (-1, 3))[:, 1:]
        return shapes.T

    @property
    def plain(self) -> int:
        """How many features come before those of `progress`. Each lies in its input's range."""
        return len(self.low) + len(self.lags)

    def names(self, inputs: list[str]) -> list[str]:
        """A name for each feature, such as `flow[lag 3]` or `flow[lag 0, half-life 8]`."""
        lags = [
            f"{inputs[source]}[lag {lag:g}{f', half-life {life:g}' if life else ''}]"
            for source, lag, life in self.lags
        ]
        return inputs + lags + (self.progress.names(inputs) if self.progress else [])

    def context(self, rows: Readings, wanted: Integers) -> tuple[Readings, Integers]:
        """The rows that the `wanted` ones look back on, and the places of those among them."""
        if not len(wanted):
            return rows.take(wanted), wanted
        keys = pair(rows.batch[wanted], rows.time[wanted] - self._lookback - self.screen.lookback)
        # A few rows more, since a gap's length and a run of repeats are counted from them.
        starts = np.maximum(
            np.minimum(rows.keys.searchsorted(keys), wanted) - self.screen.fewest_repeats, 0
        )
        first, size = starts.min(), wanted.max() + 1 - starts.min()
        rows, starts, wanted = rows.take(slice(first, first + size)), starts - first, wanted - first
        opened = np.bincount(starts, minlength=size + 1) - np.bincount(wanted + 1)
        needed = opened.cumsum()[:-1] > 0
        return (rows, wanted) if needed.all() else (rows.take(needed), needed.cumsum()[wanted] - 1)

    def features(self, rows: Readings, wanted: Integers) -> Floats:
        rows, wanted = self.context(rows, wanted)
        return self._features(rows, self._earlier(rows, wanted), self.screen.apply(rows))

    def describe(self, rows: Readings, wanted: Integers) -> Description:
        rows, wanted = self.context(rows, wanted)
        screened, earlier = self.screen.apply(rows), self._earlier(rows, wanted)
        features, doubt = (
            self._features(rows, earlier, screened),
            self._doubt(rows, earlier, screened),
        )
        return Description(features, doubt, screened.state[wanted], screened.unknown[wanted])

    def steady(self, x: Floats) -> Floats:
        """The features of inputs that have stayed at `x` for a long time.

        A batch never comes to rest, so its totals and rates are those usual at such readings.
        """
        x = np.where(np.isnan(x), self.screen.typical, x)
        features = x[:, self.sources[: self.plain]]
        return np.hstack([features, self.progress.usual(x)]) if self.progress else features

    def held(self, features: Floats, inputs: Sequence[int] | Integers, values: Floats) -> Floats:
        """`features` as they would be if some `inputs` had stood at `values` all along.

        `values` has an entry for each of those inputs, or a row of them for each row.
        """
        x = features[:, : len(self.low)].copy()
        x[:, inputs] = values
        standing = x[:, self.sources[: self.plain]]
        if self.progress:
            later = self.progress.standing(np.clip(x, self.low, self.high), features[:, -1])
            standing = np.hstack([standing, later])
        return np.where(np.isin(self.sources, inputs), standing, features)

    def _features(
        self, rows: Readings, earlier: dict[float, Integers], screened: Screened
    ) -> Floats:
        inputs, wanted = len(self.low), earlier[0]
        features = np.empty((len(wanted), inputs + len(self.lags)))
        features[:, :inputs] = screened.values[wanted]
        for life, used, columns in self._by_half_life:
            values = screened.values[:, used].clip(self.low[used], self.high[used])
            smooth = averages(rows, values, life * self.step)
            for column, place, lag in columns:
                features[:, column] = smooth[earlier[lag], place]
        if self.progress is None:
            return features
        values = np.clip(screened.values, self.low, self.high)
        return np.hstack([features, self.progress.features(rows, wanted, values)])

    def _doubt(self, rows: Readings, earlier: dict[float, Integers], screened: Screened) -> Floats:
        """Filled readings pass their doubt on to their lags, and gaps in time add their own."""
        inputs, wanted, outage = len(self.low), earlier[0], self._outages(rows)
        doubt = np.zeros((len(wanted), inputs + len(self.lags)))
        doubt[:, :inputs] = screened.doubt[wanted]
        reached = min(int(places.min(initial=len(rows))) for places in earlier.values())
        calm = _calm_before(rows, outage, reached) if not screened.doubt.any() else 0.0
        for life, used, columns in self._by_half_life:
            if calm > 20 * (span := life * self.step):  # what was lost then weighs under 1e-6
                continue
            filled = screened.doubt[:, used]
            filled = averages(rows, np.sqrt(filled), span) ** 2 if filled.any() else filled
            lost = share_lost(rows, outage, span, self.step)
            any_lost = (lost[reached:] > 1e-6).any()  # a stream's start is an outage long ago
            if not (any_lost or filled.any() or outage[reached:].any()):
                continue
            for column, own, lag in columns:
                place, source = earlier[lag], used[own]
                doubt[:, column] = filled[place, own]
                if any_lost:
                    # A few lost readings average out, which the third power allows for.
                    doubt[:, column] += lost[place] ** 3 * self.screen.change(source, 2 * span)
                if lag and outage[place].any():
                    # A lag that falls in a gap takes the first row after it.
                    late = rows.time[place] - rows.time[wanted] + lag * self.step
                    late = np.clip(late, 0, outage[place])
                    felt = np.minimum(late / span, 1) ** 2 if span else 1
                    doubt[:, column] += felt * self.screen.change(source, late)
        if self.progress is not None:
            later = self.progress.doubt(rows, wanted, screened, self.screen, outage)
            doubt = np.hstack([doubt, later])
        return np.minimum(doubt, 2.0)

    @Derived
    def _lookback(self) -> float:
        steps = [lag + 1 + self.half_lives_kept * life for _, lag, life in self.lags]
        return max(max(steps, default=0) * self.step, self.progress.span if self.progress else 0)

    @Derived
    def _by_half_life(self) -> list[tuple[float, Integers, list[tuple[int, int, float]]]]:
        """Each half-life, its inputs, and each feature's column, place among those, and lag."""
        numbered, groups = list(enumerate(self.lags, len(self.low))), []
        for life in {life for _, _, life in self.lags}:
            columns, sources, lags = zip(
                *((column, k, lag) for column, (k, lag, own) in numbered if own == life),
                strict=True,
            )
            used, places = np.unique(sources, return_inverse=True)
            groups.append((life, used, list(zip(columns, places.tolist(), lags, strict=True))))
        return groups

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
        batch, time, outage = rows.batch, rows.time, rows.time - self.start
        np.copyto(outage[1:], time[1:] - time[:-1] - self.step, where=batch[1:] == batch[:-1])
        return np.where(outage > self.step / 2, outage, 0.0)


def _calm_before(rows: Readings, outage: Floats, place: int) -> float:
    """How long before `place` the last outage ended, if it and all later rows are of one batch."""
    if not outage.any():
        return np.inf
    last = outage.nonzero()[0][-1]
    return (
        rows.time[place] - rows.time[last]
        if rows.batch[last] == rows.batch[place] == rows.batch[-1]
        else 0.0
    )


def plain_feature_map(rows: Readings, screen: Screen, step: float, start: float) -> FeatureMap:
    """One with no lags yet."""
    good = screen.apply(rows).state == GOOD
    (low, high), whole = np.zeros((2, good.shape[1])), good.all(axis=0)
    low[whole], high[whole] = fences(rows.x[:, whole], 10.0)
    for source in np.flatnonzero(good.any(axis=0) & ~whole):
        low[source], high[source] = fences(rows.x[good[:, source], source], 10.0)
    return FeatureMap(screen, step, [], low - (high - low), high + (high - low), start)
