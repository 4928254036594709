"""Everything that a fit freezes about the prediction itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Examples, Labs, distinct, running_counts
from pybiooptim.sensor.features.feature_map import FeatureMap
from pybiooptim.sensor.models.blend import Blend
from pybiooptim.sensor.models.ensemble import Ensemble
from pybiooptim.sensor.models.gaussian_process import GaussianProcess


@dataclass(frozen=True)
class Window:
    """A row is predicted from at most `capacity` lab values.

    The oldest go `stride` at a time, so that the factor is rebuilt only that often, and at the
    same rows however the table is cut into updates.
    """

    capacity: int = 1200
    stride: int = 200

    @property
    def least(self) -> int:
        """A window that has begun to move holds more than this."""
        return self.capacity - self.stride

    def first_in_use(self, count: Integers | int) -> Integers:
        """The oldest lab value still in use when `count` have fallen due."""
        return np.maximum(-((self.capacity - np.asarray(count)) // self.stride), 0) * self.stride

    def split(self, known: Integers, forgotten: int) -> Iterator[tuple[Integers, slice]]:
        """Rows that use the same stored lab values, and those. `known` counts stored values."""
        starts = np.maximum(self.first_in_use(known + forgotten) - forgotten, 0)
        for start in distinct(starts)[0].tolist():
            yield (starts == start).nonzero()[0], slice(start, start + self.capacity)


WINDOW = Window()


@dataclass(frozen=True)
class Prediction:
    """Predicted values, with two signs of how far off each may be."""

    value: Floats
    deviation: Floats  # the Gaussian process's, which grows with distance and the lab value's age
    disagreement: Floats  # between the members


@dataclass(frozen=True)
class Model:
    """Either a weighted mean of `processes`, or a frozen `ensemble` plus what `correction` learns.

    An ensemble has seen the fitted lab values. So a timed model with one also has a process,
    which answers for the fitted period.
    """

    feature_map: FeatureMap
    processes: list[GaussianProcess]
    ensemble: Ensemble | None
    correction: GaussianProcess | None
    floor: float
    usual_fill: float = 0.0  # filled readings added less than this to nearly all fitted rows
    window: Window = WINDOW
    # A floor or a logarithm is given up while two of this many lab values lie beyond it.
    range_memory: int = 100
    blend: Blend | None = None  # without one, the processes see the same and weigh the same

    def frozen(self, features: Floats) -> Floats:
        if self.ensemble is None or not len(features):
            return np.zeros(len(features))
        return self.ensemble.predict(features)[0]

    def weighed(self, labs: Labs) -> Labs:
        """The tuned noise allows for the usual gaps, so only what exceeds those is added."""
        labs = replace(labs, fill_variance=np.maximum(labs.fill_variance - self.usual_fill, 0))
        if not (above := labs.above).any():
            return labs
        # A process needs both ends of a range. This one mirrors that of a result below a limit.
        margin = np.where(above, np.abs(labs.y) / 2, labs.margin)
        return replace(labs, y=labs.y + above * margin, margin=margin)

    def floors(self, labs: Labs, known: Integers) -> Floats:
        """The least that each row's prediction and interval can be."""
        broken = (labs.y < self.floor) & labs.monitored
        return np.where(self._lately(broken, known), -np.inf, self.floor)

    def predict(
        self, labs: Labs, forgotten: int, rows: Examples, known: Integers, fitted: Booleans
    ) -> Prediction:
        """Predict each of `rows` from the first `known` of `labs`."""
        out = np.zeros((3, len(rows)))
        by_process = (fitted | (self.ensemble is None)) & bool(self.processes)
        for index, window in self.window.split(known, forgotten):
            in_use = self.weighed(labs.take(window))
            for part, method in ((by_process, self._by_processes), (~by_process, self._corrected)):
                chosen = index[part[index]]
                if len(chosen):
                    own = rows if len(chosen) == len(rows) else rows.take(chosen)
                    out[:, chosen] = method(in_use, own, known[chosen] - window.start)
        return Prediction(np.maximum(out[0], self.floors(labs, known)), out[1], out[2])

    def _by_processes(self, labs: Labs, rows: Examples, known: Integers) -> tuple[Floats, ...]:
        if self.blend is not None:
            values, deviations, weights = self.blend.predict(self.processes, labs, rows, known)
        else:
            each = [process.predict(labs, rows, known) for process in self.processes]
            values, deviations = np.stack(each, axis=1)
            weights = np.ones_like(values)
        if self.ensemble is not None and self.correction is None:
            deviations = np.ones_like(deviations)  # the unit that the spread was calibrated in
        for weight, process in zip(weights, self.processes, strict=True):
            if process.target.power != 1:
                weight *= ~self._lately(~process.target.expresses(labs.y) & labs.monitored, known)
        weights /= weights.sum(axis=0)
        value, deviation = (weights * values).sum(axis=0), (weights * deviations).sum(axis=0)
        return value, deviation, np.sqrt((weights * (values - value) ** 2).sum(axis=0))

    def _corrected(self, labs: Labs, rows: Examples, known: Integers) -> tuple[Floats, ...]:
        assert self.ensemble is not None
        value, disagreement = self.ensemble.predict(rows.features)
        if self.correction is None:
            return value, np.ones(len(rows)), disagreement
        shift, deviation = self.correction.predict(labs.residuals, rows, known)
        return value + shift, deviation, disagreement

    def _lately(self, marks: Booleans, known: Integers) -> Booleans:
        """Whether two of each row's newest lab values are marked. One may be a slip."""
        if not marks.any():
            return np.zeros(len(known), dtype=bool)
        total = running_counts(marks)
        return total[known] - total[np.maximum(known - self.range_memory, 0)] >= 2
