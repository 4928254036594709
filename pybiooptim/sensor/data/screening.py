"""Screening: each reading is judged, and each gap filled, before any feature is made of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybiooptim._derived import Derived
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Readings, gaps
from pybiooptim.sensor.data.sampler import Sampler
from pybiooptim.sensor.features.scaling import fences

# A reading's state. HELD is an empty cell of an input that is not logged on every row.
GOOD, HELD, MISSING, STUCK, IMPLAUSIBLE = range(5)
States = NDArray[np.int8]

_STEPS_HELD = 32
# An input that stands still for longer than this as a habit is never called stuck.
_LONGEST_RUN_WATCHED = 2000
_VARIOGRAM_STEPS = 2.0 ** np.arange(11)
_VARIOGRAM_ROWS = 20_000


class Screened(NamedTuple):
    """Each is (rows, inputs)."""

    values: Floats  # with no gaps
    state: States
    unknown: Booleans  # no recent reading stands in, so the median does
    doubt: Floats  # the squared error of the value, over the input's variance


def silent(state: States, unknown: Booleans) -> Booleans:
    """Cells with no reading and no recent one to stand in. A stuck probe is not silent."""
    return unknown & (state == MISSING)


@dataclass(frozen=True)
class Screen:
    """How each input behaved in the fit. Lengths of time are in the clock's units."""

    typical: Floats  # the median
    hold: Floats  # how long the last reading stands in for an empty cell
    patience: Floats  # how long a silence is normal: 0, unless the input is logged sparsely
    least: Floats  # a reading outside these two is no measurement, but a code such as -9999
    most: Floats
    stuck_after: Floats  # how long it may stand still
    resting: Floats  # a value at which it often stands, such as a pump's 0, or NaN
    rests_for: Floats  # how long it may stand there
    ages: Floats
    variogram: Floats  # (ages, inputs): the mean squared change over that time, over the variance
    fewest_repeats: int = 3
    sampler: Sampler | None = None

    @property
    def span(self) -> float:
        """What each value is a mean over; 0 unless the lab's samples are composites."""
        return self.sampler.covers if self.sampler else 0.0

    @Derived
    def lookback(self) -> float:
        """How far back the verdict on a reading can depend on others."""
        watched = np.nan_to_num(np.maximum(self.stuck_after, self.rests_for), posinf=0.0)
        return float((self.hold + (watched > 0) * (watched + self.hold)).max()) + self.span

    def change(self, source: int, age: Floats | float) -> Any:
        """The doubt of a reading that is `age` too old or too new."""
        return np.interp(age, np.r_[0.0, self.ages], np.r_[0.0, self.variogram[:, source]])

    def apply(self, rows: Readings) -> Screened:
        """Judge sorted rows, each by those before it alone."""
        x, shape = rows.x, rows.x.shape
        screened = Screened(x, np.zeros(shape, np.int8), np.zeros(shape, bool), np.zeros(shape))
        repeats = (x[1:] == x[:-1]).any(axis=0) & np.isfinite(self.stuck_after)
        suspects = np.flatnonzero(repeats | ~((x >= self.least) & (x <= self.most)).all(axis=0))
        if len(suspects):
            screened = screened._replace(values=x.copy())
        for source in suspects:
            for whole, own in zip(screened, self._one_input(rows, int(source)), strict=True):
                np.asarray(whole)[:, source] = own
        if self.sampler is None:
            return screened
        values, doubt = self.sampler.average(rows, screened.values, screened.doubt, self.ages[0])
        return screened._replace(values=values, doubt=doubt)

    def _one_input(self, rows: Readings, source: int) -> Screened:
        values = rows.x[:, source]
        state = np.where(np.isnan(values), MISSING, GOOD).astype(np.int8)
        state[(values < self.least[source]) | (values > self.most[source])] = IMPLAUSIBLE
        stuck, still = self._standstill(rows, source)
        state[stuck] = STUCK
        read = (state == GOOD) | (state == STUCK)
        last = np.maximum.accumulate(np.where(read, np.arange(len(rows)), 0))
        age = np.where(read[last] & (rows.batch[last] == rows.batch), rows.time, np.inf)
        age -= rows.time[last]
        expected = (state == MISSING) & (age < self.patience[source])
        state[expected] = np.where(state[last[expected]] == STUCK, STUCK, HELD)
        unknown = (state != GOOD) & ((age >= self.hold[source]) | (state[last] == STUCK))
        if self.stuck_after[source] < self.fewest_repeats * self.ages[0]:
            age += still  # it never repeated itself in the fit, so the first repeat is in doubt
        doubt = np.where(unknown, 1.0, np.where(state == HELD, 0.0, self.change(source, age)))
        return Screened(
            np.where(unknown, self.typical[source], values[last]), state, unknown, doubt
        )

    def _standstill(self, rows: Readings, source: int) -> tuple[Integers, Floats]:
        """The rows at which the input is stuck, and how long it has stood still at each row."""
        read = np.flatnonzero(~np.isnan(rows.x[:, source]))
        time, values = rows.time[read], rows.x[read, source]
        fresh = _run_starts(rows.batch[read], values)
        fresh[1:] |= np.diff(time) >= self.hold[source]
        place = np.arange(len(read))
        start = np.maximum.accumulate(np.where(fresh, place, 0))
        rests = values == self.resting[source]
        allowed = np.where(rests, self.rests_for[source], self.stuck_after[source])
        still = np.zeros(len(rows))
        still[read] = np.where(rests, 0.0, time - time[start])
        return read[(place - start >= self.fewest_repeats) & (time - time[start] > allowed)], still


def open_screen(x: Floats) -> Screen:
    """A screen that only fills gaps with the median, which is all that rows without time allow."""
    count = x.shape[1]
    zero, endless = np.zeros(count), np.full(count, np.inf)
    return Screen(
        _medians(x), zero, zero, -endless, endless, endless, np.full(count, np.nan), endless,
        np.ones(1), np.ones((1, count)),
    )  # fmt: skip


def fit_screen(rows: Readings, step: float, measured: Booleans) -> Screen:
    """Learn each input's habits from sorted rows, which may hold some faults themselves."""
    logged = np.cumsum(~np.isnan(rows.x[:, measured]).all(axis=1), dtype=np.int64)
    # Inputs with no gap and no repeat differ only in their range, and a spectrum has hundreds.
    lively = measured & (np.abs(np.diff(rows.x, axis=0)) > 0).all(axis=0) & (len(rows) > 1)
    alike = np.where(lively, lively.argmax(), np.arange(len(lively)))
    habits = {k: _habits(rows, k, step, logged, measured[k]) for k in set(alike.tolist())}
    arrays: dict[str, Any] = {
        name: np.array([habits[k][name] for k in alike]) for name in habits[alike[0]]
    }
    arrays["least"][lively], arrays["most"][lively] = _plausible(*fences(rows.x[:, lively], 10.0))
    screen = replace(open_screen(rows.x[:1]), **arrays)
    good = np.where(screen.apply(rows).state == GOOD, rows.x, np.nan)
    screen = replace(screen, typical=_medians(good))
    recent = rows.take(slice(-_VARIOGRAM_ROWS, None))
    variogram = _variogram(recent.batch, screen.apply(recent))
    return replace(screen, ages=_VARIOGRAM_STEPS * step, variogram=variogram)


def _habits(
    rows: Readings, source: int, step: float, logged: Integers, watched: bool
) -> dict[str, float]:
    """`logged` counts the rows that have any reading, since the others are lab samples."""
    read = ~np.isnan(rows.x[:, source])
    batch, time, values = rows.batch[read], rows.time[read], rows.x[read, source]
    between = gaps(batch, time)
    gap = float(np.median(between)) if len(between) else step
    patience = _patience(rows, read, logged)
    habits = {
        "hold": max(_STEPS_HELD * step, 3 * gap, patience), "patience": patience,
        "least": -np.inf, "most": np.inf,
        "stuck_after": np.inf, "resting": np.nan, "rests_for": np.inf,
    }  # fmt: skip
    if not (watched and len(values)):
        return habits
    # A run of equal readings counts once, so that a dead probe does not set the standard.
    starts = np.flatnonzero(_run_starts(batch, values))
    levels, lengths = values[starts], np.diff(np.r_[starts, len(values)])
    if _is_set_point(levels, lengths):
        return habits
    low, high = map(float, fences(levels, 10.0))
    habits["least"], habits["most"] = map(float, _plausible(low, high))
    sound = (low <= levels) & (levels <= high)
    levels, lengths = levels[sound], lengths[sound]
    resting = _resting_value(levels, lengths, 2 if batch[0] != batch[-1] else 3)
    # Up to two of the longest runs may be faults.
    others = np.sort(np.r_[1, lengths[levels != resting]])
    usual = others[-1 - min(len(others) // 10, 2)]
    longest = max(2 * lengths[levels == resting].max(initial=0), usual)
    stuck_after, rests_for = (
        (3 * length - 0.5) * gap if 3 * length < _LONGEST_RUN_WATCHED else np.inf
        for length in (usual, longest)
    )
    return habits | {"stuck_after": stuck_after, "resting": resting, "rests_for": rests_for}


def _plausible(low: Any, high: Any) -> tuple[Floats, Floats]:
    """The least and the most that a reading can be, if the sound ones lay between the bounds."""
    span = np.where(high > low, high - low, np.inf)
    return np.maximum(low - 10 * span, np.where(low >= 0, -span, -np.inf)), high + 10 * span


def _patience(rows: Readings, read: Booleans, logged: Integers) -> float:
    """For a slow instrument, or a tag that is logged only when it changes."""
    # The silence after a batch's last reading counts too: some tags change once and never again.
    ends = read | np.r_[np.diff(rows.batch) != 0, True]
    after_reading = read[ends][:-1] & (np.diff(rows.batch[ends]) == 0)
    skipped = np.diff(logged[ends])[after_reading] > 1
    if not len(skipped) or skipped.mean() < 0.2:
        return 0.0
    return 3 * float(np.quantile(np.diff(rows.time[ends])[after_reading], 0.95))


def _run_starts(batch: Integers, values: Floats) -> Booleans:
    return np.r_[True, (np.diff(values) != 0) | (np.diff(batch) != 0)][: len(values)]


def _is_set_point(levels: Floats, lengths: Integers) -> bool:
    """It stands still as a rule, and seldom changes or has only a few settings."""
    return bool(np.median(lengths) >= 5 and (len(levels) < 20 or len(np.unique(levels)) <= 12))


def _resting_value(levels: Floats, lengths: Integers, fewest_rests: int) -> float:
    long = lengths >= 3
    values, place, rests = np.unique(levels[long], return_inverse=True, return_counts=True)
    spent = np.bincount(place, lengths[long]) * (rests >= fewest_rests)
    return float(values[spent.argmax()]) if spent.any() else np.nan


def _medians(x: Floats) -> Floats:
    return np.nanmedian(np.where(np.isnan(x).all(axis=0), 0.0, x), axis=0)


def _variogram(batch: Integers, screened: Screened) -> Floats:
    """Where the rows are too few to tell, two readings count as unrelated."""
    values, sound = screened.values, screened.state <= HELD
    values = np.clip(values, *fences(values, 3.0))
    variance = values.var(axis=0)
    table = np.full((len(_VARIOGRAM_STEPS), values.shape[1]), 2.0)
    for line, apart in zip(table, _VARIOGRAM_STEPS.astype(int), strict=True):
        pairs = sound[apart:] & sound[:-apart] & (batch[apart:] == batch[:-apart])[:, None]
        changes = values[apart:] - values[:-apart]
        changes *= pairs
        squares = np.einsum("ij,ij->j", changes, changes)
        number = pairs.sum(axis=0)
        np.divide(squares, number * variance, out=line, where=(number >= 5) & (variance > 0))
    return np.minimum(np.maximum.accumulate(table), 2.0)
