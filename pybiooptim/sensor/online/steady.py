"""The sensor as it stands now, as a plain function of the inputs."""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Records
from pybiooptim.sensor.models.ensemble import Run
from pybiooptim.sensor.models.model import Prediction, windows
from pybiooptim.sensor.online.state import Fitted, Memory


def steady_state(settings: Fitted, memory: Memory, x: Floats) -> Floats:
    labs, count = memory.labs, len(x)
    features = settings.model.history.steady(x)
    rows = Records(np.full(count, labs.batch[-1]), np.full(count, labs.time[-1]), features, x[:, 0])
    known, fitted = np.full(count, len(labs)), np.zeros(count, dtype=bool)
    return settings.model.estimate(labs, memory.forgotten, rows, known, fitted).value


def formula(settings: Fitted, memory: Memory, x: Floats, run: Run) -> tuple[Floats, ...]:
    model = settings.model
    if settings.layout.timed or model.blend is None:
        raise ValueError(
            "A sensor with a time column is no formula of one row: its lags, averages and drift "
            "depend on earlier rows and lab values. Fit it without time=."
        )
    features, unknown = model.history.steady(x), np.isnan(x)
    value, disagreement = model.blend.predict(features, run)
    deviation, known = np.full_like(value, 1.0), np.array([len(memory.labs)])
    if model.correction is not None:
        labs = memory.labs.take(next(windows(known, memory.forgotten))[1])
        shift, deviation = model.correction.formula(labs.missed, features, run)
        value = value + shift
    estimate = Prediction(np.maximum(value, model.floor), deviation, disagreement)
    width = settings.quantiles(memory, known)[0] * settings.expected_spread(estimate, unknown)
    return settings.bounded(estimate.value, width, unknown)
