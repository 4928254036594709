"""The held-out score as plain data, and as the text that `fit` prints."""

from textwrap import fill
from typing import Any

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.measures import normalized_rmse, rmse
from pybiooptim.sensor.evaluation.intervals import errors_needed
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.fitting import Fit

LABELS = {
    "sensor": "this sensor",
    "last_lab": "the last lab value",
    "linear": "a linear model",
    "mean": "the mean lab value",
}
_VALIDATIONS = {
    "time": "replayed in time order by models fitted on earlier rows only",
    "batch": "each predicted by a model fitted without its batch",
    "rows": "each predicted by a model fitted without its row",
}
# A smaller gain than this is within what another split would change.
_CLEAR_GAIN = 0.02


def make_scores(fit: Fit, widths: Floats) -> dict[str, Any]:
    held, plan, settings = fit.held, fit.plan, fit.settings
    model, layout = settings.model, settings.layout
    # One slipped decimal point would make every model look alike.
    sane = held.y == np.clip(held.y, *fences(held.y, 10.0))
    sides = {
        "sensor": held.estimate.value,
        "last_lab" if plan.timed else "mean": held.naive,
        "linear": held.linear,
    }
    errors = {name: rmse(held.y[sane], values[sane]) for name, values in sides.items()}
    bounded = np.isfinite(widths)
    covered = (np.abs(held.y - sides["sensor"]) <= widths)[bounded]
    blend = model.blend
    return {
        "target": str(layout.target),
        "validation": "batch" if plan.by_batch else "time" if plan.timed else "rows",
        "lab_values": settings.labs_fitted,
        "held_out": len(held),
        "wild_unscored": int(np.count_nonzero(~sane)),
        "lab_delay": layout.describe_span(settings.clock.delay) if plan.timed else None,
        "rmse": errors,
        "normalized_rmse": {
            name: _finite(normalized_rmse(held.y[sane], values[sane]))
            for name, values in sides.items()
        },
        "no_better_than": [
            name
            for name, error in errors.items()
            if name != "sensor" and errors["sensor"] >= (1 - _CLEAR_GAIN) * error
        ],
        "coverage": settings.coverage,
        "held_out_coverage": float(covered.mean()) if len(covered) else None,
        "intervals_calibrated": bool(np.isfinite(settings.quantile)),
        "members": {"LS-SVMs with drift": 1.0}
        if blend is None
        else dict(zip(blend.names, blend.weights.tolist(), strict=True)),
        "history": model.history.names(plan.names)[len(plan.names) :],
        "step": layout.describe_span(settings.clock.step) if plan.timed else None,
        "lab_correction": plan.adapt,
    }


def too_few_errors(scores: dict[str, Any]) -> str:
    return (
        f"{scores['held_out']} held-out lab values are too few for {scores['coverage'] * 100:g} % "
        f"intervals, which need {errors_needed(scores['coverage'])}. The intervals are unbounded "
        "until there are enough."
    )


def sentences(scores: dict[str, Any]) -> dict[str, str]:
    """The summary's paragraphs: "opening", "verdict", "intervals" and "contents"."""
    parts = {
        "opening": _opening,
        "verdict": verdict,
        "intervals": _intervals,
        "contents": _contents,
    }
    return {name: word(scores) for name, word in parts.items()}


def _opening(scores: dict[str, Any]) -> str:
    delay = scores["lab_delay"]
    return (
        f"Soft sensor for {scores['target']}, fitted on {scores['lab_values']:,} lab values. "
        f"Scored on {scores['held_out']:,}, {_VALIDATIONS[scores['validation']]}. "
    ) + (f"Lab delay assumed: {delay}." if delay else "No time column, so no lab delay is assumed.")


def summarize(scores: dict[str, Any]) -> str:
    table = [f"  {'':<20}{'RMSE':>12}{'RMSE / SD':>12}"]
    for name, error in scores["rmse"].items():
        ratio = scores["normalized_rmse"][name]
        shown = "" if ratio is None else f"{ratio:.3f}"
        table.append(f"  {LABELS[name]:<20}{error:>12.5g}{shown:>12}")
    opening, *rest = (fill(text, 100) for text in sentences(scores).values())
    return "\n".join([opening, "", *table, "", *rest])


def verdict(scores: dict[str, Any]) -> str:
    errors = scores["rmse"]
    if scores["no_better_than"]:
        rivals = " or ".join(LABELS[name] for name in scores["no_better_than"])
        text = f"This sensor is no better than {rivals}."
    else:
        gains = [
            f"{1 - errors['sensor'] / error:.0%} less than that of {LABELS[name]}"
            for name, error in errors.items()
            if name != "sensor"
        ]
        text = f"Its error is {' and '.join(gains)}."
    if (scores["normalized_rmse"]["sensor"] or 0) >= 1 and "mean" not in scores["no_better_than"]:
        text += " It is no better than the mean of the scored values."
    if scores["wild_unscored"]:
        text += f" {scores['wild_unscored']} value(s) far outside the rest are in no score."
    return text


def _intervals(scores: dict[str, Any]) -> str:
    if not scores["intervals_calibrated"]:
        return too_few_errors(scores)
    aim, reached = f"{scores['coverage'] * 100:g} % intervals", scores["held_out_coverage"]
    if reached is None:
        return f"The {aim} are calibrated, but there are too few lab values to check them."
    return f"The {aim} covered {reached * 100:.0f} % of held-out values."


def _contents(scores: dict[str, Any]) -> str:
    members, history = scores["members"], scores["history"]
    named = [name if len(members) == 1 else f"{name} ({w:.0%})" for name, w in members.items()]
    text = f"Model: {'; '.join(named)}. "
    if history:
        more = f" and {len(history) - 3} more" if len(history) > 3 else ""
        text += (
            f"Input history added, in steps of {scores['step']}: {', '.join(history[:3])}{more}. "
        )
    else:
        text += "No input history added. "
    return text + (
        "Lab correction added." if scores["lab_correction"] else "No lab correction added."
    )


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
