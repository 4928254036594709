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
from pybiooptim.sensor.online.state import Fitted, Memory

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
    missing: Booleans
    lost: Booleans
    too_old: Booleans
    far: Booleans
    out_of_range: Booleans  # (rows, inputs)


def answer(fitted: Fitted, memory: Memory, query: Query) -> Answer:
    found = _estimate(fitted, memory, query)
    width = found.quantile * np.sqrt(found.spread**2 + query.fill_variance)
    # Stuck probes still leave the lab values to go on. A row with no reading at all gets nothing.
    empty = fitted.layout.without_readings(silent(query.state, query.unknown))
    value = np.where(empty, np.nan, found.value)
    age = np.where(found.too_old, np.nan, fitted.lab_age(memory.labs, query))
    findings = [each for each in _findings(fitted, query, found, age) if each.rows.any()]
    return Answer(value, np.maximum(value - width, found.floor), value + width, age, findings)


def tabulate(
    layout: Layout, size: int, answers: Iterable[tuple[Integers, Answer]]
) -> dict[str, Any]:
    """The columns of a table of `size` rows, from the answers for some of its places."""
    numbers = {name: np.full(size, np.nan) for name in ("prediction", "lower", "upper", "lab_age")}
    status = np.full(size, "missing_input", dtype=object)
    reason = np.full(size, "the row has no time or no batch", dtype=object)
    for places, said in answers:
        status[places], reason[places] = said.words()
        for name, values in numbers.items():
            values[places] = getattr(said, name)
    return numbers | {
        "lab_age": layout.spans(numbers["lab_age"]),
        "status": status,
        "reason": reason,
    }


def _estimate(fitted: Fitted, memory: Memory, query: Query) -> _Estimates:
    in_fit, monitor, size = fitted.clock.fitted(query), fitted.monitor, len(query)
    numbers, marks = np.full((4, size), np.nan), np.zeros((4, size), dtype=bool)
    found = _Estimates._make([*numbers, *marks, np.zeros_like(query.unknown)])
    for index, labs, known in fitted.knowledge(memory, query, in_fit):
        old = found.too_old[index] = _before_memory(fitted, memory, query, index, labs, known)
        index, known = index[~old], known[~old]
        if not len(index):
            continue
        rows, live = query.take(index), ~in_fit[index]
        found.value[index], found.spread[index] = fitted.predict(memory, labs, rows, known, ~live)
        found.floor[index] = fitted.model.floors(labs, known)
        found.missing[index] = monitor.missing(labs, known) & live
        found.lost[index] = monitor.has_lost_track(labs, known) & live
        quantile = fitted.promised_quantiles(labs, known)
        found.quantile[index] = np.where(live, quantile, monitor.quantile)
        if fitted.cycle is not None:
            found.quantile[index] *= fitted.cycle.widening(labs, rows, known)
        _compare(fitted, memory, found, index[live], query, labs, known[live])
    # A fitted row is compared with all the fitted lab rows, since the fit saw them together.
    if len(index := np.flatnonzero(in_fit & ~found.too_old)):
        labs = memory.labs.take(fitted.clock.fitted(memory.labs))
        _compare(fitted, memory, found, index, query, labs, np.full(len(index), len(labs)))
    return found


def _before_memory(
    fitted: Fitted, memory: Memory, query: Query, index: Integers, labs: Labs, known: Integers
) -> Booleans:
    """Past rows for which lab values that they were answered from have since been dropped."""
    if not memory.dropped:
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
    sources, inputs = fitted.model.feature_map.sources, query.state.shape[1]
    for part, window in fitted.model.window.split(known, memory.dropped):
        found.far[index[part]], found.out_of_range[index[part]] = fitted.familiarity.compare(
            query.features[index[part]],
            sources,
            labs.features[window, :inputs],
            known[part] - window.start,
        )


def _findings(fitted: Fitted, query: Query, found: _Estimates, age: Floats) -> Iterator[Finding]:
    def by_input(status: str, marks: Booleans, reason: str) -> Iterator[Finding]:
        for source in np.flatnonzero(marks.any(axis=0)):
            yield Finding(status, marks[:, source], reason.format(fitted.layout.inputs[source]))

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
    is_hole = found.far & new & ~outside.any(axis=1) & ~query.unknown.any(axis=1)
    yield Finding("unfamiliar", is_hole, "no lab value had readings like these")
    yield Finding("in_sample", query.in_sample, "the sensor was fitted on this row")
    overdue = np.where(np.isnan(age), query.elapsed, age) > fitted.stale_after
    yield Finding("stale_lab", overdue & ~found.too_old, "a lab value is overdue")


def _lacks_history(fitted: Fitted, query: Query, spread: Floats) -> Booleans:
    """(rows, inputs): the input whose guessed lags matter most, where such lags matter."""
    inputs = query.state.shape[1]
    marks, sources = np.zeros_like(query.unknown), fitted.model.feature_map.sources[inputs:]
    # An input that is missing or stuck now is reported as that.
    added = (
        query.doubt[:, inputs:] * fitted.fill_weights[inputs:] * (query.state <= HELD)[:, sources]
    )
    if len(
        rows := np.flatnonzero(fitted.is_material(added.sum(axis=1), spread) & ~query.in_sample)
    ):
        marks[rows, sources[added[rows].argmax(axis=1)]] = True
    return marks
