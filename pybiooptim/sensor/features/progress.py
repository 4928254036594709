"""How far a batch has come: its inputs' running totals and rates, and its age.

What has been fed, breathed out or neutralised so far says how much has grown, with no lab value.
"""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._splits import batch_spans
from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Readings, pair
from pybiooptim.sensor.data.screening import Screen, Screened
from pybiooptim.sensor.features.averages import averages, decaying_sums
from pybiooptim.sensor.features.scaling import InputScale, input_scale


@dataclass(frozen=True)
class Progress:
    """Gives a total for each of `inputs`, then a rate for each, then the batch's age.

    Totals and the age are divided by `duration`, and rates are changes in a `half_life`. So each
    is in its input's units, as a feature's doubt and its weight assume.
    """

    inputs: Integers
    duration: float  # of a usual batch
    half_life: float  # of the average against which a rate is taken
    span: float  # totals reach back no further, so that an endless batch needs no endless memory
    origin: float  # the time at which batches begin; inf if each begins with its first row
    # `[1, scale.apply(x)] @ slopes` is what the features usually are at the readings x.
    scale: InputScale
    slopes: Floats
    oldest_start: float = np.inf  # a first row that looks older is not the batch's first

    @property
    def sources(self) -> list[int]:
        return [*self.inputs, *self.inputs, -1]

    def names(self, inputs: list[str]) -> list[str]:
        own = [f"{inputs[source]}[{kind}]" for kind in ("total", "rate") for source in self.inputs]
        return [*own, "[age]"]

    def features(self, rows: Readings, wanted: Integers, values: Floats) -> Floats:
        values, first = values[:, self.inputs], self._first(rows, wanted)
        summed = np.column_stack([values, np.ones(len(rows))])
        # Until its first row, a batch's inputs are taken to have stood as they do there.
        totals = _integrals(rows, summed, first, wanted)
        totals += summed[first] * self._before(rows, first, wanted)[:, None]
        rates = self._rates(rows, values)[wanted]
        return np.hstack([totals[:, :-1] / self.duration, rates, totals[:, -1:] / self.duration])

    def doubt(
        self, rows: Readings, wanted: Integers, screened: Screened, screen: Screen, outage: Floats
    ) -> Floats:
        """The errors of filled readings, of gaps and of missing first rows stay in a total."""
        first, filled = self._first(rows, wanted), np.sqrt(screened.doubt[:, self.inputs])

        def lost(lengths: Floats) -> Floats:
            changes = [screen.change(source, lengths) for source in self.inputs]
            return lengths[:, None] * np.sqrt(changes).T

        gaps = decaying_sums(rows, lost(outage), np.inf)
        totals = _integrals(rows, filled, first, wanted) + gaps[wanted] - gaps[first]
        totals += lost(self._before(rows, first, wanted) + self._unseen(screened, first))
        rates = (filled + averages(rows, filled, self.half_life))[wanted]
        return np.hstack([totals / self.duration, rates, np.zeros((len(wanted), 1))]) ** 2

    def usual(self, x: Floats) -> Floats:
        return self.slopes[0] + self.scale.apply(x) @ self.slopes[1:]

    def standing(self, x: Floats, age: Floats) -> Floats:
        """The features of batches of that age whose inputs have always been `x`."""
        own = x[:, self.inputs]
        return np.column_stack([own * age[:, None], np.zeros_like(own), age])

    def _first(self, rows: Readings, wanted: Integers) -> Integers:
        return np.searchsorted(rows.keys, pair(rows.batch[wanted], rows.time[wanted] - self.span))

    def _before(self, rows: Readings, first: Integers, wanted: Integers) -> Floats:
        """How long each batch had run, within the span, before its `first` row."""
        begun = np.maximum(self.origin, rows.time[wanted] - self.span)
        return np.maximum(rows.time[first] - begun, 0.0)

    def _unseen(self, screened: Screened, first: Integers) -> Floats:
        """Where no clock shows that a batch's first rows are missing, its readings may."""
        age = self.usual(screened.values[first])[:, -1]
        is_late = (age > self.oldest_start) & ~screened.unknown[first].any(axis=1)
        return np.where(is_late, age * self.duration, 0.0)

    def _rates(self, rows: Readings, values: Floats) -> Floats:
        """The slope from the readings' average, at the average of their times, to the newest."""
        both = np.column_stack([values, rows.time])
        changes = both - averages(rows, both, self.half_life)
        # The constant keeps a batch's first rows, which lie close together, from a wild slope.
        rates = changes[:, :-1] / (changes[:, -1:] / self.half_life + 0.1)
        # Scaling would blow the rounding of a constant input up into a signal.
        return np.where(np.abs(changes[:, :-1]) > 1e-9 * np.abs(values), rates, 0.0)


def fit_progress(
    rows: Readings, values: Floats, inputs: Integers, places: Integers, step: float
) -> Progress:
    """For sorted `rows` with the screened `values`, whose lab values lie at `places`."""
    spans = batch_spans(rows.batch, rows.time)
    lengths, start = spans["end"] - spans["start"], float(spans["start"].median())
    duration = max(float(lengths.median()), step)
    half_life = max(duration / 16, step)
    restarts = len(spans) > 1 and (spans["start"] - start).abs().quantile(0.75) < 0.1 * duration
    scale, span = input_scale(values[places], 0.25), max(2 * lengths.max(), 30 * half_life)
    progress = Progress(
        inputs, duration, half_life, float(span), start if restarts else np.inf, scale, np.zeros(0)
    )
    design = np.column_stack([np.ones(len(places)), scale.apply(values[places])])
    gram = design.T @ design + np.diag(np.r_[0.0, np.ones(values.shape[1])])
    slopes = np.linalg.solve(gram, design.T @ progress.features(rows, places, values))
    progress = replace(progress, slopes=slopes)
    if restarts:
        return progress
    firsts = np.unique(rows.batch, return_index=True)[1]
    looks = progress.usual(values[firsts])[:, -1]
    return replace(progress, oldest_start=float(np.median(looks) + 3 * looks.std() + 0.1))


def _integrals(rows: Readings, values: Floats, first: Integers, last: Integers) -> Floats:
    """By the trapezoid rule, between pairs of rows of one batch."""
    areas = np.zeros(values.shape)
    lasts = np.where(np.diff(rows.batch) == 0, np.diff(rows.time), 0.0)
    areas[1:] = (values[1:] + values[:-1]) / 2 * lasts[:, None]
    sums = decaying_sums(rows, areas, np.inf)
    return sums[last] - sums[first]
