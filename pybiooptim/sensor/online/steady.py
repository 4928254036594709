"""The sensor as it stands now, as a plain function of the inputs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Readings
from pybiooptim.sensor.kinds.unordered import steady_query
from pybiooptim.sensor.models.ensemble import Run
from pybiooptim.sensor.models.model import Prediction
from pybiooptim.sensor.online.answers import ROWS_AT_ONCE, Answer, Finding, Query, answer, bounds
from pybiooptim.sensor.online.state import Fitted, Memory


def steady_answers(fitted: Fitted, memory: Memory, x: Floats) -> Iterator[tuple[Integers, Answer]]:
    """For inputs that have long stood at `x`, just after the newest sample and with its result."""
    clock = replace(fitted.clock, delay=0.0, fitted_until=np.array([-np.inf]))
    fitted, newest = replace(fitted, clock=clock), clock.order(memory.labs)
    memory = replace(memory, labs=memory.labs.take(newest))
    now = memory.labs.take([-1])
    now = replace(now, time=clock.due(now))
    for start in range(0, len(x), ROWS_AT_ONCE):
        part = x[start : start + ROWS_AT_ONCE]
        identity = now.take(np.zeros(len(part), dtype=np.int64)).identity
        query = steady_query(fitted, Readings(*identity, part, np.full(len(part), np.nan)))
        said = answer(fitted, memory, query)
        reason = "the inputs never stayed like this for long"
        held = Finding("unfamiliar", _never_held(fitted, memory, query), reason)
        yield start + query.place, replace(said, findings=[*said.findings, held])


def _never_held(fitted: Fitted, memory: Memory, query: Query) -> Booleans:
    """A day without feed is no evidence of a month without: the averages must be familiar too.

    They count by their effect, against the error that was large for the fit.
    """
    seen, feature_map = memory.labs.features, fitted.model.feature_map
    scatter = seen.std(axis=0)[feature_map.sources]
    beyond = np.abs(query.features - np.clip(query.features, seen.min(axis=0), seen.max(axis=0)))
    is_average = feature_map.shapes[1] > 0
    effects = beyond * np.divide(
        np.sqrt(fitted.fill_weights), scatter, out=0 * scatter, where=scatter > 0
    )
    return np.asarray(effects[:, is_average].sum(axis=1) > fitted.monitor.usual_error / 2)


def formula(fitted: Fitted, memory: Memory, x: Floats, run: Run) -> tuple[Floats, ...]:
    model, labs = fitted.model, memory.labs
    if fitted.kind.timed or model.ensemble is None:
        raise ValueError(
            "A sensor with a time column is no formula of one row: its lags, averages and drift "
            "depend on earlier rows and lab values. Fit it without time=."
        )
    features, unknown = model.feature_map.steady(x), np.isnan(x)
    value, disagreement = model.ensemble.predict(features, run)
    deviation, known = np.full_like(value, 1.0), np.array([len(labs)])
    if model.correction is not None:
        in_use = labs.take(next(model.window.split(known, memory.dropped))[1])
        shift, deviation = model.correction.formula(model.weighed(in_use).residuals, features, run)
        value = value + shift
    floor = model.floors(labs, known)[0]
    predicted = Prediction(np.maximum(value, floor), deviation, disagreement)
    added = np.where(unknown, fitted.fill_weights, 0.0).sum(axis=1)
    width = fitted.promised_quantiles(labs, known)[0] * np.sqrt(
        fitted.spread.apply(predicted) ** 2 + added
    )
    value = np.where(fitted.layout.without_readings(unknown), np.nan, predicted.value)
    return value, *bounds(value, width, floor, labs.detection_limits(known)[0])
