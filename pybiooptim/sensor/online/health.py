"""How the sensor is doing now, from the same record that sets each row's status."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans
from pybiooptim.measures import rmse
from pybiooptim.sensor.data.clock import SeparateClocks
from pybiooptim.sensor.data.records import Keyed, Labs, count
from pybiooptim.sensor.evaluation.scores import share_covered
from pybiooptim.sensor.evaluation.summary import LABELS
from pybiooptim.sensor.online.answers import LOST, MISSES, Finding
from pybiooptim.sensor.online.review import NEWEST_ROWS, Review, review
from pybiooptim.sensor.online.state import Fitted, Memory

_RECENT_LABS, _REASONS_SHOWN = 30, 10
_WORTH_A_REFIT = 2.0
_LASTING = ("stuck_input", "stale_lab", "degraded")
_ADVICE = {
    "missing_input": "Check the instrument and its connection.",
    "stuck_input": "Check the instrument that is stuck.",
    "degraded": "Check the probes and the latest lab values. Correct or forget a wrong value; if "
    "the plant or a probe has changed for good, refit.",
    "short_history": "Give the sensor every reading.",
    "unfamiliar": "Check the probes. If they are right, take more samples, and then refit.",
    "stale_lab": "Give the sensor the latest lab values.",
}


@dataclass(frozen=True)
class Health:
    """What `SoftSensor.health` returns. `print` words it.

    Attributes
    ----------
    ok : bool
        Whether there is no reason to doubt the sensor.
    reasons : list of str
        What is wrong, in plain words.
    as_of : str or None
        The time of the newest row, if the sensor has a time column.
    lab_values : int
        How many of the latest lab values, at most 30, the next three figures are from.
    rmse : dict
        The sensor's and the baselines', by name. Empty until a lab value has followed the fit.
    bias : float or None
        The mean of predicted minus measured.
    coverage : float or None
        The share of the lab values that fell in their intervals.
    fit : dict
        The `rmse` and `coverage` of the fit's held-out score, and the time `until` which it ran.
    since : str
        From when it has been well, or unwell, as far back as it remembers.
    advice : list of str
        What to do, if anything.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=30)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> health = sensor.fit(plant.table).health()
    >>> health.ok, health.reasons
    (True, [])
    """

    ok: bool
    reasons: list[str]
    as_of: str | None
    lab_values: int
    rmse: dict[str, float]
    bias: float | None
    coverage: float | None
    fit: dict[str, Any]
    since: str
    advice: list[str]

    def __str__(self) -> str:
        when, until = f" as of {self.as_of}" if self.as_of else "", self.fit["until"]
        more = self.reasons[_REASONS_SHOWN:]
        reasons = "; ".join(
            self.reasons[:_REASONS_SHOWN] + [f"and {len(more):,} more"] * bool(more)
        )
        verdict = f"is well{when}." if self.ok else f"is unwell{when}: {reasons}."
        verdict += f" It has been {'well' if self.ok else 'in trouble'} since {self.since}."
        fit = f"At the fit{f', on rows up to {until},' if until else ''} its RMSE was"
        fit += f" {self.fit['rmse']['sensor']:.4g}."
        if not self.lab_values:
            return self._worded(verdict, f"No lab value has come since the fit. {fit}")
        rivals = [f"{LABELS[name]} {error:.4g}" for name, error in self.rmse.items()][1:]
        recent = (
            f"On the last {self.lab_values} lab value(s) its RMSE was {self.rmse['sensor']:.4g} "
            f"({', '.join(rivals)}), its bias {self.bias:+.3g}, and its intervals held "
            f"{(self.coverage or 0) * 100:.0f} %. {fit}"
        )
        return self._worded(verdict, recent)

    def _worded(self, verdict: str, errors: str) -> str:
        paragraphs = f"The sensor {verdict}", errors, " ".join(self.advice)
        return "\n".join(fill(text, 100) for text in paragraphs if text)


def assess(fitted: Fitted, memory: Memory, scores: dict[str, Any]) -> Health:
    labs, found = memory.labs, review(fitted, memory)
    alarms = _lab_alarms(fitted, labs)
    faults = [each for each in found.said.findings if _lasting(each)[-1]] if found else []
    statuses = {reason: "degraded" for reason, marks in alarms.items() if marks[-1]}
    statuses |= {fault.reason: fault.status for fault in faults}
    places = np.flatnonzero(fitted.since_fit(labs))[-_RECENT_LABS:]
    recent, errors, bias = labs.take(places), {}, None
    said = recent.judged(recent.prediction)
    if len(recent):
        sides = _sides(fitted, labs, places)
        errors = {name: rmse(recent.y, recent.judged(values)) for name, values in sides.items()}
        bias = float(np.mean(said - recent.y))
    coverage = share_covered(recent.y, said, recent.width)
    fit = {
        "rmse": scores["rmse"],
        "coverage": scores["held_out_coverage"],
        "until": scores["fitted_until"],
    }
    advice = [_ADVICE[status] for status in dict.fromkeys(statuses.values())]
    growth = errors["sensor"] / (fit["rmse"]["sensor"] or np.inf) if len(recent) >= 10 else 0
    if not advice and growth > _WORTH_A_REFIT:
        advice = [f"Its error is {growth:.1f} times the fit's. Check the probes, and try a refit."]
    as_of = fitted.layout.describe_time(found.rows.time[-1]) if found else None
    since = _since(fitted, memory, alarms[MISSES] | alarms[LOST], found, faults)
    return Health(
        not statuses, list(statuses), as_of, len(recent), errors, bias, coverage, fit, since, advice
    )


def _sides(fitted: Fitted, labs: Labs, places: Any) -> dict[str, Any]:
    recent = labs.take(places)
    mean = np.cumsum(labs.y)[places - 1] / np.maximum(places, 1)
    last = fitted.clock.last_due(labs, recent)
    naive = {"last_lab": np.where(last >= 0, labs.y[last], mean)} if fitted.kind.timed else {}
    return {"sensor": recent.prediction, **naive, "mean": mean}


def _lab_alarms(fitted: Fitted, labs: Labs) -> dict[str, Booleans]:
    """By reason, whether it applied once each lab value was known."""
    monitor, known = fitted.monitor, np.arange(1, len(labs) + 1)
    # Wider intervals may hold again, but then the fit's score no longer does.
    has_grown = monitor.growth(labs, known) > 1
    return {
        MISSES: monitor.missing(labs, known),
        LOST: has_grown | monitor.has_lost_track(labs, known),
    }


def _lasting(finding: Finding) -> Booleans:
    """The rows at which it makes the sensor unwell."""
    # One odd row is no illness, but a stuck probe and a silent lab have lasted already.
    if finding.status in _LASTING:
        return finding.rows
    share = pd.Series(finding.rows).rolling(NEWEST_ROWS, min_periods=1).mean().to_numpy()
    return np.asarray(finding.rows & (share > 0.5) & (finding.status != "in_sample"))


def _spell(marks: Booleans) -> int:
    """Where the last run of equal marks begins."""
    return int(np.flatnonzero(marks != marks[-1]).max(initial=-1)) + 1


def _lab_spell(alarmed: Booleans) -> int:
    """Likewise, but wider intervals quieten an alarm for a while, so a relapse is no new spell."""
    alarms = np.flatnonzero(alarmed)
    if not alarmed[-1]:
        return _spell(alarmed)
    return int(alarms[np.diff(alarms, prepend=-np.inf) > _RECENT_LABS][-1])


def _onset(finding: Finding) -> int:
    """The first row of a fault that still applies. One that comes and goes may have gaps."""
    if finding.status in _LASTING:
        return _spell(finding.rows)
    gains = np.cumsum(np.where(finding.rows, 1, -1)[::-1])
    return len(gains) - 1 - int(gains.argmax())


def _since(
    fitted: Fitted, memory: Memory, alarmed: Booleans, found: Review | None, faults: list[Finding]
) -> str:
    """When the first of the present faults began or, with none, when the last one ended."""
    labs, ok = memory.labs, not (alarmed[-1] or faults)
    in_fit = fitted.clock.fitted(labs)
    if found is None:
        number = len(labs) - max(_lab_spell(alarmed), count(in_fit))
        return f"{number:,} lab value(s) ago" if number < count(~in_fit) else "the fit"
    rows, starts = found.rows, [_onset(fault) for fault in faults]
    if ok:
        unwell = [found.query.in_sample, *map(_lasting, found.said.findings)]
        starts = [_spell(np.append(np.any(unwell, axis=0)[:-1], False))]
    moments = Keyed(*rows.take(starts).identity)
    if alarmed[-1] or (ok and alarmed.any()):
        moments = moments.join(Keyed(*labs.take([_lab_spell(alarmed)]).identity))
    moment = moments.take(fitted.clock.order(moments)[-1 if ok else 0])
    time = fitted.layout.describe_time(float(moment.time))
    if not isinstance(fitted.clock, SeparateClocks):
        return time
    names = {number: name for name, number in memory.batches.items()}
    return f"{time} in batch {names.get(int(moment.batch))}"
