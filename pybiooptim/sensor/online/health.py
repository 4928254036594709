"""How the sensor is doing now, from the same record that sets each row's status."""

from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np

from pybiooptim.measures import rmse
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.evaluation.scores import share_covered
from pybiooptim.sensor.evaluation.summary import LABELS
from pybiooptim.sensor.online.answers import LOST, MISSES, answer
from pybiooptim.sensor.online.state import Fitted, Memory

_RECENT_LABS, _RECENT_ROWS = 30, 30
_GROWN = 1.5
_ADVICE = (
    "Check the probes and the latest lab values. Correct or forget a wrong value; if the plant or "
    "a probe has changed for good, fit again."
)


@dataclass(frozen=True)
class Health:
    """What `SoftSensor.health` returns. `print` words it.

    Attributes
    ----------
    ok : whether there is no reason to doubt the sensor.
    reasons : what is wrong, in plain words.
    as_of : the time of the newest row, or None without a time column.
    lab_values : how many of the latest lab values, at most 30, the next three are from.
    rmse : by name, the sensor's and the baselines'; empty until a lab value has followed the fit.
    bias : the mean of predicted minus measured, or None.
    coverage : the share that fell in their intervals, or None.
    fit : `rmse`, `coverage` and `until` of the fit's held-out score.
    """

    ok: bool
    reasons: list[str]
    as_of: str | None
    lab_values: int
    rmse: dict[str, float]
    bias: float | None
    coverage: float | None
    fit: dict[str, Any]

    def __str__(self) -> str:
        when, until = f" as of {self.as_of}" if self.as_of else "", self.fit["until"]
        verdict = f"is well{when}." if self.ok else f"is unwell{when}: {'; '.join(self.reasons)}."
        fit = f"At the fit{f', on rows up to {until},' if until else ''} its RMSE was"
        fit += f" {self.fit['rmse']['sensor']:.4g}."
        if not self.lab_values:
            return fill(f"The sensor {verdict} No lab value has come since the fit. {fit}", 100)
        rivals = [f"{LABELS[name]} {error:.4g}" for name, error in self.rmse.items()][1:]
        recent = (
            f"On the last {self.lab_values} lab value(s) its RMSE was {self.rmse['sensor']:.4g} "
            f"({', '.join(rivals)}), its bias {self.bias:+.3g}, and its intervals held "
            f"{(self.coverage or 0) * 100:.0f} %. {fit}"
        )
        return "\n".join(
            fill(text, 100)
            for text in (f"The sensor {verdict}", recent, *[_ADVICE] * (not self.ok))
        )


def assess(fitted: Fitted, memory: Memory, scores: dict[str, Any]) -> Health:
    labs, everything = memory.labs, np.array([len(memory.labs)])
    reasons = [MISSES] * bool(fitted.monitor.missing(labs, everything)[0])
    # Wider intervals may hold again, but then the fit's score no longer does.
    has_grown = fitted.monitor.growth(labs, everything) > _GROWN
    reasons += [LOST] * bool((has_grown | fitted.monitor.has_lost_track(labs, everything))[0])
    as_of, of_readings = _newest_rows(fitted, memory)
    places = np.flatnonzero(labs.monitored & ~fitted.clock.fitted(labs))[-_RECENT_LABS:]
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
    reasons = list(dict.fromkeys([*reasons, *of_readings]))
    return Health(not reasons, reasons, as_of, len(recent), errors, bias, coverage, fit)


def _sides(fitted: Fitted, labs: Labs, places: Any) -> dict[str, Any]:
    recent = labs.take(places)
    mean = np.cumsum(labs.y)[places - 1] / np.maximum(places, 1)
    last = fitted.clock.last_due(labs, recent)
    naive = {"last_lab": np.where(last >= 0, labs.y[last], mean)} if fitted.kind.timed else {}
    return {"sensor": recent.prediction, **naive, "mean": mean}


def _newest_rows(fitted: Fitted, memory: Memory) -> tuple[str | None, list[str]]:
    """The newest reading's time, and what is wrong with it or with most of those before it."""
    rows = memory.rows.take(~fitted.layout.without_readings(np.isnan(memory.rows.x)))
    if not len(rows):
        return None, []
    rows = rows.take(fitted.clock.order(rows)[-_RECENT_ROWS:])
    (query,) = fitted.kind.queries(fitted, memory, replace(rows, y=np.full(len(rows), np.nan)))
    query = query.take(np.argsort(query.place))
    reasons = [
        finding.reason
        for finding in answer(fitted, memory, query).findings
        if finding.rows[-1]
        and finding.status != "in_sample"
        # One odd row is no illness, but a stuck probe and a silent lab have lasted already.
        and (
            finding.status in ("stuck_input", "stale_lab", "degraded") or finding.rows.mean() > 0.5
        )
    ]
    return fitted.layout.describe_time(rows.time[-1]), reasons
