"""The sensor's answer for each row: a prediction, its interval, and whatever speaks against it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import Examples, Labs
from pybiooptim.sensor.data.screening import HELD, IMPLAUSIBLE, MISSING, STUCK, States, silent
from pybiooptim.sensor.evaluation.exceedance import chance_above
from pybiooptim.sensor.online.standing import standing
from pybiooptim.sensor.online.state import Expected, Fitted, Memory

# In order of precedence: a row gets the first that applies. Only `recommend` says "unreachable".
STATUSES = (
    "missing_input", "stuck_input", "unreachable", "degraded", "short_history",
    "unfamiliar", "in_sample", "stale_lab", "ok",
)  # fmt: skip
ROWS_AT_ONCE = 32_768
MISSES = "recent lab values fell outside their intervals"
LOST = "recent errors are far above the fit's"


@dataclass(frozen=True)
class Query(Examples):
    """Rows to predict."""

    place: Integers  # in the table
    doubt: Floats  # (rows, features)
    state: States  # (rows, inputs), as is `unknown`
    unknown: Booleans
    in_sample: Booleans
    past: Booleans  # the sensor has had this row, or later ones of its batch
    elapsed: Floats  # since the first known row of the batch


class Finding(NamedTuple):
    """Something that speaks against trusting some rows."""

    status: str
    rows: Booleans
    reason: str


@dataclass(frozen=True)
class Answer:
    prediction: Floats
    lower: Floats
    upper: Floats
    lab_age: Floats
    findings: list[Finding]
    p_above: Floats | None = None

    def has(self, *statuses: str) -> Booleans:
        marks = [finding.rows for finding in self.findings if finding.status in statuses]
        return np.any([np.zeros(len(self.lower), dtype=bool), *marks], axis=0)

    def words(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each row's status, and every reason that applies to it."""
        findings = sorted(self.findings, key=lambda finding: STATUSES.index(finding.status))
        status, reason = (np.full(len(self.lower), text, dtype=object) for text in ("ok", ""))
        for finding in findings:
            is_first = finding.rows & (reason == "")
            reason[finding.rows & ~is_first] += f"; {finding.reason}"
            status[is_first], reason[is_first] = finding.status, finding.reason
        return status, reason


class _Estimates(NamedTuple):
    value: Floats
    spread: Floats
    quantile: Floats
    floor: Floats
    detection_limit: Floats
    range_top: Floats
    chance: Floats
    missing: Booleans
    lost: Booleans
    too_old: Booleans
    far: Booleans
    out_of_range: Booleans  # (rows, inputs)


def answer(
    fitted: Fitted,
    memory: Memory,
    query: Query,
    limit: float | None = None,
    expected: Expected | None = None,
) -> Answer:
    """`expected` is the query's predictions, if they have been made."""
    found = _estimate(fitted, memory, query, limit, expected)
    width = found.quantile * np.sqrt(found.spread**2 + query.fill_variance)
    # Stuck probes still leave the lab values to go on. A row with no reading at all gets nothing.
    empty = fitted.layout.without_readings(silent(query.state, query.unknown))
    value = np.where(empty, np.nan, found.value)
    age = np.where(found.too_old, np.nan, fitted.lab_age(memory.labs, query))
    findings = [each for each in _findings(fitted, query, found, age) if each.rows.any()]
    lower, upper = bounds(value, width, found.floor, found.detection_limit)
    chance = None if limit is None else found.chance + 0 * value
    return Answer(value, lower, upper, age, findings, chance)


def bounds(value: Floats, width: Any, floor: Any, detection_limit: Any) -> tuple[Floats, Floats]:
    """No lab value can check a prediction below the detection limit, so it spans all of that."""
    lower, upper = np.maximum(value - width, floor), value + width
    if not np.any(detection_limit > 0):
        return lower, upper
    unseen = value < np.where(detection_limit > 0, detection_limit, -np.inf)
    lower = np.where(unseen, np.minimum(lower, 0.0), lower)
    return lower, np.where(unseen, np.maximum(upper, detection_limit), upper)


def tabulate(
    layout: Layout, size: int, answers: Iterable[tuple[Integers, Answer]], limited: bool = False
) -> dict[str, Any]:
    """The columns of a table of `size` rows, from the answers for some of its places."""
    size += 1  # a spare row takes the place -1
    numbers = {name: np.full(size, np.nan) for name in ("prediction", "lower", "upper", "lab_age")}
    chances = {"p_above": np.full(size, np.nan)} if limited else {}
    status = np.full(size, "missing_input", dtype=object)
    reason = np.full(size, "the row has no time or no batch", dtype=object)
    for places, said in answers:
        status[places], reason[places] = said.words()
        for name, values in (numbers | chances).items():
            values[places] = getattr(said, name)
    columns = numbers | {"status": status, "reason": reason} | chances
    return {name: values[:-1] for name, values in columns.items()} | {
        "lab_age": layout.spans(numbers["lab_age"][:-1])
    }


def _estimate(
    fitted: Fitted, memory: Memory, query: Query, limit: float | None, expected: Expected | None
) -> _Estimates:
    in_fit, monitor, size = fitted.clock.fitted(query), fitted.monitor, len(query)
    numbers, marks = np.full((7, size), np.nan), np.zeros((4, size), dtype=bool)
    found = _Estimates._make([*numbers, *marks, np.zeros_like(query.unknown)])
    value, spread = expected or fitted.predict(memory, query, in_fit)
    for part, labs, known in fitted.knowledge(memory, query, in_fit):
        index = np.arange(size)[part]
        old = found.too_old[index] = _before_memory(fitted, memory, query, index, labs, known)
        index, known = index[~old], known[~old]
        if not len(index):
            continue
        rows, live = query.take(index if old.any() else part), ~in_fit[index]
        found.value[index], found.spread[index] = value[index], spread[index]
        now = standing(fitted, memory, labs, known, int(rows.batch[0]))
        found.floor[index], found.detection_limit[index] = now.floor, now.detection_limit
        found.range_top[index] = now.range_top
        found.missing[index], found.lost[index] = now.missing & live, now.lost & live
        found.quantile[index] = np.where(live, now.quantile, monitor.quantile)
        if fitted.cycle is not None:
            found.quantile[index] *= fitted.cycle.widening(labs, rows, known)
        if limit is not None:
            found.chance[index] = _chance(fitted, found, index, rows, labs, known, limit)
        _compare(fitted, memory, found, index[live], query, labs, known[live])
    # A fitted row is compared with all the fitted lab rows, since the fit saw them together.
    if len(index := np.flatnonzero(in_fit & ~found.too_old)):
        labs = memory.labs.take(fitted.clock.fitted(memory.labs))
        _compare(fitted, memory, found, index, query, labs, np.full(len(index), len(labs)))
    return found


def _chance(
    fitted: Fitted,
    found: _Estimates,
    index: Integers,
    rows: Query,
    labs: Labs,
    known: Integers,
    limit: float,
) -> Floats:
    """Whatever has widened a row's interval beyond the usual quantile widens its errors alike."""
    monitor, usual = fitted.monitor, fitted.quantiles(labs, known)
    widening = np.divide(
        found.quantile[index], usual, out=np.ones(len(rows)), where=(usual > 0) & (usual < np.inf)
    )
    scale = np.sqrt(found.spread[index] ** 2 + rows.fill_variance) * np.maximum(widening, 1)
    headroom = (limit - found.value[index]) / scale
    chance = chance_above(headroom, labs.error, known, monitor.memory, monitor.coverage)
    return np.where(limit < found.floor[index], 1.0, chance)


def _before_memory(
    fitted: Fitted, memory: Memory, query: Query, index: Integers, labs: Labs, known: Integers
) -> Booleans:
    """Past rows for which lab values that they were answered from have since been dropped."""
    if not memory.dropped or not query.past.any():
        return np.zeros(len(index), dtype=bool)
    window, rows = fitted.model.window, query.take(index)
    needed = min(len(labs) - window.stride, window.least + 1)
    needed_if_fitted = min(needed, window.stride)
    too_few = known < np.where(fitted.clock.fitted(rows), needed_if_fitted, needed)
    return (rows.past & too_few) | (memory.too_old(rows) & ~np.isin(rows.batch, labs.batch))


def _compare(
    fitted: Fitted,
    memory: Memory,
    found: _Estimates,
    index: Integers,
    query: Query,
    labs: Labs,
    known: Integers,
) -> None:
    """Note which of the rows at `index` are unlike the lab rows that they know."""
    for part, window in fitted.model.window.split(known, memory.dropped):
        found.far[index[part]], found.out_of_range[index[part]] = fitted.familiarity.compare(
            query.features[index[part]],
            fitted.model.feature_map,
            labs.features[window],
            known[part] - window.start,
        )


def _findings(fitted: Fitted, query: Query, found: _Estimates, age: Floats) -> Iterator[Finding]:
    def by_input(status: str, marks: Booleans, reason: str) -> Iterator[Finding]:
        found: dict[Any, Booleans] = {}
        for source in np.nonzero(marks.any(axis=0))[0]:
            found[signals[source]] = found.get(signals[source], False) | marks[:, source]
        return (Finding(status, rows, reason.format(name)) for name, rows in found.items())

    signals, new_labels = fitted.layout.signals, _new_labels(fitted.layout, query)
    yield from by_input("missing_input", query.state == MISSING, "no reading of {}")
    yield from by_input("stuck_input", query.state == STUCK, "the reading of {} is stuck")
    yield Finding("degraded", found.missing, MISSES)
    yield Finding("degraded", found.lost, LOST)
    yield Finding("short_history", found.too_old, "the row is older than the sensor's memory")
    advice = "earlier readings of {} are missing (give the sensor every row, with update or step)"
    yield from by_input("short_history", _lacks_history(fitted, query, found.spread), advice)
    # A lab row may have left the window, but the fit did see it.
    new = fitted.kind.timed | ~query.in_sample
    outside = (found.out_of_range & new[:, None]) | (query.state == IMPLAUSIBLE)
    yield from by_input("unfamiliar", outside, "the reading of {} is outside the known range")
    yield from by_input("unfamiliar", new_labels, "the label of {} is new")
    is_hole = found.far & new & ~(outside | new_labels | query.unknown).any(axis=1)
    yield Finding("unfamiliar", is_hole, "no lab value had readings like these")
    yield Finding("unfamiliar", found.value > found.range_top, "the value is above the lab's range")
    yield Finding("in_sample", query.in_sample, "the sensor was fitted on this row")
    overdue = np.where(np.isnan(age), query.elapsed, age) > fitted.stale_after
    yield Finding("stale_lab", overdue & ~found.too_old, "a lab value is overdue")


def _new_labels(layout: Layout, query: Query) -> Booleans:
    """(rows, signals): the columns of a text input of which none is 1."""
    marks = np.zeros_like(query.unknown)
    for columns in map(layout.columns_of, layout.labels):
        is_new = query.features[:, columns].sum(axis=1) < 1 - 1e-6
        marks[:, columns] = is_new[:, None] & ~query.unknown[:, columns]
    return marks


def _lacks_history(fitted: Fitted, query: Query, spread: Floats) -> Booleans:
    """(rows, signals): the one whose guessed history matters most, where any does."""
    feature_map = fitted.model.feature_map
    past = slice(0 if feature_map.screen.span else query.state.shape[1], None)
    marks, sources = np.zeros_like(query.unknown), feature_map.sources[past]
    if not query.doubt.any():
        return marks
    # An input that is missing or stuck now is reported as that.
    added = query.doubt[:, past] * fitted.fill_weights[past] * (query.state <= HELD)[:, sources]
    rows = np.flatnonzero(fitted.is_material(added.sum(axis=1), spread) & ~query.in_sample)
    if len(rows):
        marks[rows, sources[added[rows].argmax(axis=1)]] = True
    return marks
