"""The model of one record in time."""

import numpy as np

from pybiooptim._types import Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Readings
from pybiooptim.sensor.features.feature_map import Lag
from pybiooptim.sensor.models.model import WINDOW, Model
from pybiooptim.sensor.models.training import SPARSE, BatchTrainer
from pybiooptim.sensor.models.tuning import Recipe

_DENSE = (
    Recipe("LS-SVM on all history", bend="log", rough=True, drifts=(10,)),
    Recipe("LS-SVM, log target", power=0.0, bend="log", drifts=(30, 2)),
)
_STANDARD_HALF_LIVES = (2.0, 8.0)


class StreamTrainer(BatchTrainer):
    """By default a stream has no frozen part: three Gaussian processes go on learning."""

    @property
    def _automatic(self) -> bool:
        return self.specification.estimator is None and self.specification.adapt

    def model(self, wanted: list[str] | None = None) -> Model:
        if not self._automatic:
            return super().model(wanted)
        every = np.arange(self.labs.features.shape[1])
        lead = self._tuned(SPARSE, self.chosen)
        processes = [lead, *(self._tuned(recipe, every) for recipe in _DENSE)]
        return Model(self.feature_map, processes, None, None, self.floor)

    @staticmethod
    def _start(rows: Readings, clock: Clock) -> float:
        return -np.inf

    def _places(self) -> Integers:
        places = super()._places()
        return places[-WINDOW.capacity :] if self._automatic else places

    def _standard_lags(self) -> list[Lag]:
        lives = _STANDARD_HALF_LIVES if self._automatic else ()
        return [(int(source), 0.0, life) for life in lives for source in self.inputs]
