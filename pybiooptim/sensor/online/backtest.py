"""A limit's back-test, on lab values that the sensor had not seen when it spoke of them."""

from typing import Any

import numpy as np

from pybiooptim.sensor.evaluation.exceedance import chance_above, tally
from pybiooptim.sensor.evaluation.scores import Validation
from pybiooptim.sensor.online.review import labs_since_fit
from pybiooptim.sensor.online.state import Fitted, Memory


def backtest(
    fitted: Fitted, memory: Memory, validation: Validation, limit: float | None, alarm_at: float
) -> dict[str, Any] | None:
    """The fit's held-out lab values, then those that have come since and are still remembered."""
    if limit is None:
        return None
    held, monitor = validation.held, fitted.monitor
    later = labs_since_fit(fitted, memory)
    y, (low, high) = np.r_[held.y, later.y], np.hstack([held.ends, later.ends])
    value, width = (
        np.r_[held.predicted.value, later.prediction],
        np.r_[validation.width, later.width],
    )
    width = np.where((width > 0) & (width < np.inf), width, np.nan)
    errors, known = np.where(low < high, np.nan, (y - value) / width), np.arange(len(y))
    if validation.scheme == "time" and fitted.kind.timed:
        due = np.concatenate([fitted.clock.due(held), fitted.clock.due(later)])
        known = np.searchsorted(due, np.concatenate([held.time, later.time]), side="right")
    chance = chance_above((limit - value) / width, errors, known, monitor.memory, monitor.coverage)
    # A result whose range holds the limit may or may not have passed it.
    chance = np.where((low < limit) & (limit < high), np.nan, chance)
    return tally(limit, (low + high) / 2, chance, alarm_at)
