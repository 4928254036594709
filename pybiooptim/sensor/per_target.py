"""A fitted sensor's state, and the way of each call to every target."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from pybiooptim._types import Floats
from pybiooptim.sensor import targets
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.evaluation.scores import Validation, held_out_table, make_scores
from pybiooptim.sensor.online.learning import Update
from pybiooptim.sensor.online.state import Fitted, Memory
from pybiooptim.sensor.operations import Learned, Operations


class PerTarget:
    """The part of `SoftSensor` that holds one sensor for each target."""

    limit: Any
    fitted_: Fitted
    memory_: Memory
    validation_: Validation
    curves_: dict[str, Floats]
    notes_: list[str]
    reading_: dict[str, Any] | None
    update_: Update | None
    parts_: dict[Any, Self]  # only with a list of targets, in place of the first three

    @property
    def sensors_(self) -> dict[Any, Self]:
        """For each target, the sensor that answers for it alone."""
        if "parts_" in vars(self):
            return self.parts_
        if "fitted_" not in vars(self):
            from sklearn.exceptions import NotFittedError  # slow to import

            raise NotFittedError("This SoftSensor is not fitted yet: call fit(table) first.")
        return {self.fitted_.layout.target: self}

    @property
    def scores_(self) -> dict[Any, Any]:
        """The held-out score of the fit, as plain data."""
        return self._each(lambda own: make_scores(own.fitted_, own.validation_))

    @property
    def last_update_(self) -> Any:
        """Counts of what the last `update` or `step` learned or ignored, or None."""
        updates = {target: own.update_ for target, own in self.sensors_.items()}
        return self._joined(updates, targets.ByTarget) if any(updates.values()) else None

    @property
    def layout_(self) -> Layout:
        """`target`, `inputs`, `time` and `batch` as the fitted table spelled them.

        With several targets, `target` is the first.
        """
        return next(iter(self.sensors_.values())).fitted_.layout

    @property
    def held_out_(self) -> Any:
        """The predictions behind the score, each from a model that never saw its row.

        Columns: `time` and `batch` if the sensor has them, `measured`, `prediction`, `lower`,
        `upper`, the baselines `linear`, `mean` and, with time, `last_lab`, for timed batches
        `without_own_labs`, and `below_limit` or `above_limit` if some results were. The bounds are
        NaN where there were no other errors to calibrate on.
        """
        return self._each(lambda own: held_out_table(own.fitted_, own.validation_))

    @property
    def typical_rows_(self) -> pd.DataFrame:
        """The inputs of the stored lab rows, with gaps filled."""
        columns = len(self.layout_.signals)
        x = [own.memory_.labs.features[:, :columns] for own in self.sensors_.values()]
        return self.layout_.as_table(np.vstack(x))

    def _limit(self, given: Any) -> Any:
        return self.limit if given is None else given

    def _operations(self, limit: Any = None) -> dict[Any, Operations]:
        limits = targets.limits(limit, list(self.sensors_))
        return {
            target: Operations(own.fitted_, own.memory_, limits[target])
            for target, own in self.sensors_.items()
        }

    def _ask(self, work: Callable[[Operations], Any], limit: Any = None) -> dict[Any, Any]:
        operations = self._operations(self._limit(limit))
        return {target: work(own) for target, own in operations.items()}

    def _joined(self, results: dict[Any, Any], join: Callable[[Any], Any] = dict) -> Any:
        """One target's result as it is, and those of a list of targets joined."""
        return join(results) if "parts_" in vars(self) else next(iter(results.values()))

    def _each(self, work: Callable[[Self], Any], join: Callable[[Any], Any] = dict) -> Any:
        return self._joined({target: work(own) for target, own in self.sensors_.items()}, join)

    def _remember(self, learned: dict[Any, Learned]) -> None:
        """In one assignment, so that all the targets learn or none does."""
        states = {
            target: vars(own)
            | {"memory_": learned[target].memory, "update_": learned[target].update}
            for target, own in self.sensors_.items()
        }
        if "parts_" not in vars(self):
            self.__dict__ = self._joined(states)
            return
        parts = {target: copy(own) for target, own in self.parts_.items()}
        for target, own in parts.items():
            own.__dict__ = states[target]
        self.parts_ = parts
