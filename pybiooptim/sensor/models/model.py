"""Everything that a fit freezes about the prediction itself."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs, Records
from pybiooptim.sensor.features.feature_map import FeatureMap
from pybiooptim.sensor.models.ensemble import Ensemble
from pybiooptim.sensor.models.gaussian_process import GaussianProcess

# A row is predicted from at most CAPACITY lab values. The oldest go STRIDE at a time, so that the
# factor is rebuilt only that often, and at the same rows however the table is cut into updates.
CAPACITY = 1200
STRIDE = 200


def first_in_use(count: Integers | int) -> Integers:
    """The oldest lab value still in use when `count` have fallen due."""
    return np.maximum(-((CAPACITY - np.asarray(count)) // STRIDE), 0) * STRIDE


def windows(known: Integers, forgotten: int) -> Iterator[tuple[Integers, slice]]:
    """Rows that use the same stored lab values, and those. `known` counts stored values."""
    starts = np.maximum(first_in_use(known + forgotten) - forgotten, 0)
    for start in np.unique(starts):
        yield np.flatnonzero(starts == start), slice(start, start + CAPACITY)


@dataclass(frozen=True)
class Prediction:
    """Predictions, with two signs of how far off each may be."""

    value: Floats
    deviation: Floats  # the LS-SVM's own, which grows with distance and with the lab value's age
    disagreement: Floats  # between the members


@dataclass(frozen=True)
class Model:
    """Either the mean of `trackers`, or a frozen `blend` plus what `correction` learns it misses.

    A blend has seen the fitted lab values. So a timed model with one also has a tracker, which
    answers for the fitted period.
    """

    history: FeatureMap
    trackers: list[GaussianProcess]
    blend: Ensemble | None
    correction: GaussianProcess | None
    floor: float

    def baseline(self, features: Floats) -> Floats:
        return np.zeros(len(features)) if self.blend is None else self.blend.predict(features)[0]

    def estimate(
        self, labs: Labs, forgotten: int, rows: Records, known: Integers, fitted: Booleans
    ) -> Prediction:
        """Predict `rows`, whose `x` holds features, each from the first `known` of `labs`."""
        out = np.zeros((3, len(rows)))
        tracked = (fitted | (self.blend is None)) & bool(self.trackers)
        for index, window in windows(known, forgotten):
            in_use = labs.take(window)
            for part, method in ((tracked, self._tracked), (~tracked, self._blended)):
                chosen = index[part[index]]
                if len(chosen):
                    out[:, chosen] = method(in_use, rows.take(chosen), known[chosen] - window.start)
        return Prediction(np.maximum(out[0], self.floor), out[1], out[2])

    def _tracked(self, labs: Labs, rows: Records, known: Integers) -> tuple[Floats, ...]:
        values, deviations = np.stack([t.predict(labs, rows, known) for t in self.trackers], axis=1)
        if self.blend is not None and self.correction is None:
            deviations = np.ones_like(deviations)  # the unit that the spread was calibrated in
        return values.mean(axis=0), deviations.mean(axis=0), values.std(axis=0)

    def _blended(self, labs: Labs, rows: Records, known: Integers) -> tuple[Floats, ...]:
        assert self.blend is not None
        value, disagreement = self.blend.predict(rows.x)
        if self.correction is None:
            return value, np.ones(len(rows)), disagreement
        shift, deviation = self.correction.predict(labs.missed, rows, known)
        return value + shift, deviation, disagreement
