"""Forecasts: the sensor's own model on the inputs as they stand, set right by a back-test.

For each horizon, the same forecast is made for the latest lab values from what was known that long
before them. A small regression on those learns how far to trust the model, the latest lab values
and the season. Its errors, each from the cases before it, set the interval.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import DAY
from pybiooptim.sensor.data.records import Examples, Keyed, Readings, pair, typical_gap
from pybiooptim.sensor.data.screening import GOOD, open_screen
from pybiooptim.sensor.evaluation.exceedance import chance_above
from pybiooptim.sensor.evaluation.intervals import conformal_quantile
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.online.answers import Answer, Finding, Query, answer, bounds
from pybiooptim.sensor.online.state import Fitted, Memory

_CASES, _ERRORS = 400, 200
_HALF_LIVES = (3, 12, 48)  # of the lab values' averages, in lab values
_PRIOR_CASES = 20  # the ridge: the model alone is trusted as if it had been right this often
_EXACT_STEPS, _GROWTH = 8, 1.4
_WARM_UP = 20  # the oldest lab values, before which the model knew too little


@dataclass(frozen=True)
class _Cases:
    """Rows to forecast, each with the features that were known of it at its origin."""

    rows: Examples
    asked: Keyed  # one step after the origin: the lab values that are due by then may be used


def forecast(
    fitted: Fitted, memory: Memory, origin: int, ahead: Readings, limit: float | None
) -> Answer:
    """For the rows `ahead`, which follow the remembered row at `origin`."""
    steps, planned = np.arange(1, len(ahead) + 1), ~np.isnan(ahead.x)
    (now,) = fitted.kind.queries(fitted, memory, memory.rows.take([origin]))
    future = _future(fitted, memory, origin, now, ahead)
    asked = Keyed(*ahead.take(np.zeros(len(ahead), dtype=np.int64)).identity)
    _, labs, due = next(fitted.knowledge(memory, asked.take([0]), np.zeros(1, dtype=bool)))
    memory = replace(memory, labs=labs.take(slice(due[0])))
    late, widening = _overdue(fitted, memory, now), _cycle_widening(fitted, memory)
    groups = _alike(steps, planned)
    trials = [_back_test(fitted, memory, steps[g[-1]], planned[g[-1]], late) for g in groups]
    *tried, (base, hints) = _Outlook(fitted, memory).guess_all([*trials, _Cases(future, asked)])
    value, width, chance = np.full((3, len(ahead)), np.nan)
    for rows, cases, guesses in zip(groups, trials, tried, strict=True):
        weights, errors = _learn(fitted, cases, *guesses)
        errors = widening * errors
        value[rows] = base[rows] + hints[rows] @ weights
        width[rows] = conformal_quantile(np.abs(errors), fitted.monitor.coverage)
        if limit is not None:
            every = np.full(len(rows), len(errors))
            chance[rows] = chance_above(
                limit - value[rows], errors, every, _ERRORS, fitted.monitor.coverage
            )
    known = np.array([len(memory.labs)])
    floor = fitted.model.floors(memory.labs, known)
    value = np.maximum(value, floor)
    age = fitted.lab_age(memory.labs, asked) + ahead.time - asked.time
    findings = _findings(fitted, memory, now, future, np.isinf(width))
    chance = None if limit is None else np.where(limit < floor, 1.0, chance)
    lower, upper = bounds(value, width, floor, memory.labs.detection_limits(known))
    return Answer(value, lower, upper, age, findings, chance)


def _alike(steps: Integers, planned: Booleans) -> list[Integers]:
    """Runs of steps that share a back-test: the first few have their own, later ones share more."""
    band = np.where(steps <= _EXACT_STEPS, -steps, np.log(steps) // np.log(_GROWTH))
    changes = (np.diff(band) != 0) | (planned[1:] != planned[:-1]).any(axis=1)
    return np.split(np.arange(len(steps)), np.flatnonzero(changes) + 1)


def _foreseen(
    fitted: Fitted, origin: Floats, actual: Floats, steps: Integers, planned: Booleans
) -> Floats:
    """The features of rows `steps` ahead, as they could be known at their `origin`.

    Those of planned inputs are known, and so are lags that reach back to the origin. The others
    stand still: letting them fall back to their medians, each by itself, forecast worse.
    """
    feature_map = fitted.model.feature_map
    lags = feature_map.shapes[0]
    return np.where(planned[:, feature_map.sources] | (lags >= steps[:, None]), actual, origin)


def _future(fitted: Fitted, memory: Memory, origin: int, now: Query, ahead: Readings) -> Query:
    feature_map, planned = fitted.model.feature_map, ~np.isnan(ahead.x)
    past = feature_map.context(memory.rows, np.array([origin]))[0]
    past = replace(past, x=replace(feature_map.screen, sampler=None).apply(past).values)
    rows = past.join(ahead)
    rows = replace(rows, x=pd.DataFrame(rows.x).ffill().to_numpy())
    # A plan may well stand still, so it is not screened as a probe would be.
    screen = replace(
        open_screen(rows.x), sampler=feature_map.screen.sampler, ages=feature_map.screen.ages[:1]
    )
    features = replace(feature_map, screen=screen).features(rows, np.arange(len(past), len(rows)))
    held = now.take(np.zeros(len(ahead), dtype=np.int64))
    return replace(
        held,
        time=ahead.time,
        features=_foreseen(fitted, held.features, features, np.arange(1, len(ahead) + 1), planned),
        state=np.where(planned, GOOD, held.state).astype(np.int8),
        unknown=held.unknown & ~planned,
        doubt=held.doubt * ~planned[:, feature_map.sources],
        in_sample=np.zeros(len(ahead), dtype=bool),
        past=np.zeros(len(ahead), dtype=bool),
    )


def _overdue(fitted: Fitted, memory: Memory, now: Query) -> float:
    """How much older than usual the newest lab value is. The back-test gets the same handicap."""
    labs = memory.labs.take(np.argsort(memory.labs.keys))
    age = np.nan_to_num(fitted.lab_age(labs, now), nan=np.inf)[0]
    return float(np.fmax(age - fitted.clock.delay - typical_gap(labs), 0.0))


def _cycle_widening(fitted: Fitted, memory: Memory) -> float:
    """The back-test sees only the point of the plant's cycle at which the lab samples."""
    if fitted.cycle is None:
        return 1.0
    (recent,) = fitted.kind.queries(fitted, memory, memory.rows.take(slice(-_CASES, None)))
    known = np.full(len(recent), len(memory.labs))
    return float(np.quantile(fitted.cycle.widening(memory.labs, recent, known), 0.7))


def _back_test(
    fitted: Fitted, memory: Memory, steps: int, planned: Booleans, late: float
) -> _Cases:
    stored, labs, step = memory.rows, memory.labs, fitted.clock.step
    origins = np.searchsorted(stored.keys, pair(labs.batch, labs.time - (steps - 0.5) * step)) - 1
    apart = labs.time - stored.time[origins]
    usable = (
        (origins >= 0) & (stored.batch[origins] == labs.batch) & (apart <= 2 * (steps + 1) * step)
    )
    chosen = np.flatnonzero(usable)[_WARM_UP * (len(labs) > 3 * _WARM_UP) :][-_CASES:]
    labs, (places, back) = labs.take(chosen), np.unique(origins[chosen], return_inverse=True)
    held = fitted.model.feature_map.features(stored, places)[back] if len(labs) else labs.features
    features = _foreseen(fitted, held, labs.features, np.array([steps]), planned[None])
    begun = stored.time[np.searchsorted(stored.batch, labs.batch)]
    asked = np.maximum(labs.time - (steps - 1) * step - late, begun)
    return _Cases(replace(labs, features=features), Keyed(labs.batch, asked, labs.arrival))


class _Outlook:
    """What the model and the lab values' own past each say of a row."""

    def __init__(self, fitted: Fitted, memory: Memory) -> None:
        self.fitted, self.memory = fitted, memory
        self.labs = labs = memory.labs.take(np.argsort(memory.labs.keys))
        # A slipped decimal point must not linger in the averages.
        y = pd.Series(np.clip(labs.y, *fences(labs.y, 1.0)))
        means = [y.groupby(labs.batch).ewm(halflife=life).mean() for life in _HALF_LIVES]
        self.levels = np.column_stack([y, *means])
        self.swings = y.to_numpy() - self.levels[:, 2]
        self.periods = _periods(fitted, labs, self.swings)

    def guess_all(self, sets: list[_Cases]) -> list[tuple[Floats, Floats]]:
        """In one go, since each call has the model solve for every window of lab values anew."""
        rows = [own.rows.plain for own in sets]
        whole = _Cases(reduce(Examples.join, rows), reduce(Keyed.join, [s.asked for s in sets]))
        ends = np.cumsum([len(own) for own in rows])[:-1]
        return list(zip(*(np.split(part, ends) for part in self._guesses(whole)), strict=True))

    def _guesses(self, cases: _Cases) -> tuple[Floats, Floats]:
        """The model's prediction, and what each other guess would add to it."""
        rows, last = cases.rows, self.fitted.clock.last_due(self.labs, cases.asked)
        base = self.fitted.values(self.memory, rows, cases.asked)
        hints = [self.levels[last] - base[:, None]]
        for period in self.periods:
            hints += [
                self._season(period, time, last) for time in (rows.time, self.labs.time[last])
            ]
        known = np.where(last[:, None] >= 0, np.column_stack(hints), 0.0)
        return base, np.c_[known, np.full(len(rows), self.fitted.kind.starts_afresh * 1.0)]

    def _season(self, period: float, time: Floats, last: Integers) -> Floats:
        """The mean swing of the lab values up to `last` from the same point of the period."""
        bins = int(np.clip(round(period / self.fitted.clock.step), 1, 28))
        own, theirs = (
            np.round(t / period * bins).astype(np.int64) % bins for t in (time, self.labs.time)
        )
        marks = theirs[:, None] == np.arange(bins)
        sums, counts = np.cumsum(marks * self.swings[:, None], axis=0), np.cumsum(marks, axis=0)
        return sums[last, own] / (counts[last, own] + 2)


def _periods(fitted: Fitted, labs: Examples, swings: Floats) -> list[float]:
    """Plants follow the day and the week. Plain numbers show neither, so the best one is sought."""
    step = fitted.clock.step
    if fitted.layout.origin:
        return [period for period in (DAY, 7 * DAY) if period > 1.5 * step]
    periods = np.arange(2, 170) * step
    waves = np.exp(2j * np.pi * labs.time / periods[:, None])
    # Changes, since slow drift would otherwise pass for a long period.
    power = np.abs((waves - waves.mean(axis=1, keepdims=True)) @ np.diff(swings, prepend=0))
    return [float(periods[power.argmax()])]


def _learn(fitted: Fitted, cases: _Cases, base: Floats, hints: Floats) -> tuple[Floats, Floats]:
    """The hints' weights, and the latest errors, each with weights from the cases then known."""
    rows = cases.rows
    if not len(rows):
        return np.zeros(hints.shape[1]), np.zeros(0)
    missed = rows.y - rows.judged(base)
    missed = np.clip(missed, *fences(missed, 1.0))
    products = np.c_[hints, missed][:, None, :] * hints[:, :, None]
    sums = np.cumsum(np.pad(products, ((1, 0), (0, 0), (0, 0))), axis=0)
    ridge = np.diag(_PRIOR_CASES * (hints**2).mean(axis=0) + 1e-300)
    weights = np.linalg.solve(sums[:, :, :-1] + ridge, sums[:, :, -1:])[:, :, 0]
    known = np.minimum(fitted.clock.last_due(rows, cases.asked) + 1, np.arange(len(rows)))
    errors = rows.y - base - (hints * weights[known]).sum(axis=1)
    return weights[-1], errors[~rows.censored][-_ERRORS:]


def _findings(
    fitted: Fitted, memory: Memory, now: Query, future: Query, untested: Booleans
) -> list[Finding]:
    """What speaks against the rows ahead. Only now can a lab value be overdue."""
    ahead = [f for f in answer(fitted, memory, future).findings if f.status != "stale_lab"]
    stale = [f for f in answer(fitted, memory, now).findings if f.status == "stale_lab"]
    return [
        *ahead,
        *(finding._replace(rows=np.ones(len(future), dtype=bool)) for finding in stale),
        Finding("short_history", untested, "the memory is too short to test a forecast this far"),
    ]
