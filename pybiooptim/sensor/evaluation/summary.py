"""The held-out score in words."""

from textwrap import fill
from typing import Any

from pybiooptim.sensor.evaluation.intervals import errors_needed

LABELS = {
    "sensor": "this sensor",
    "last_lab": "the last lab value",
    "linear": "a linear model",
    "mean": "the mean lab value",
}
_VALIDATIONS = {
    "time": "in time order, by models fitted on earlier rows only",
    "later_batches": "each predicted by a model fitted before its batch began",
    "batch": "each predicted by a model fitted without its batch",
    "rows": "each predicted by a model fitted without its row",
}


def summarize(scores: dict[str, Any]) -> str:
    table = [f"  {'':<20}{'RMSE':>12}{'RMSE / SD':>12}"]
    for name, error in scores["rmse"].items():
        ratio = scores["normalized_rmse"][name]
        shown = "" if ratio is None else f"{ratio:.3f}"
        table.append(f"  {LABELS[name]:<20}{error:>12.5g}{shown:>12}")
    opening, *rest = (fill(text, 100) for text in sentences(scores).values())
    return "\n".join([opening, "", *table, "", *rest])


def sentences(scores: dict[str, Any]) -> dict[str, str]:
    """The summary's paragraphs: "opening", "verdict", "intervals" and "contents"."""
    parts = {
        "opening": _opening,
        "verdict": verdict,
        "intervals": _intervals,
        "contents": _contents,
    }
    return {name: word(scores) for name, word in parts.items()}


def too_few_errors(scores: dict[str, Any]) -> str:
    return (
        f"{scores['held_out']} held-out lab values are too few for {scores['coverage'] * 100:g} % "
        f"intervals, which need {errors_needed(scores['coverage'])}. The intervals are unbounded "
        "until there are enough."
    )


def verdict(scores: dict[str, Any]) -> str:
    errors, trimmed = scores["rmse"], scores["without_outliers"]
    if scores["no_better_than"]:
        rivals = " or ".join(LABELS[name] for name in scores["no_better_than"])
        text = f"This sensor is no better than {rivals}."
    else:
        # Where outliers change the gain, the smaller one is claimed.
        gains = [
            f"{min(1 - e['sensor'] / e[name] for e in (errors, (trimmed or scores)['rmse'])):.0%} "
            f"less than that of {LABELS[name]}"
            for name in ("last_lab" if "last_lab" in errors else "mean", "linear")
        ]
        text = f"Its error is {' and '.join(gains)}."
    if trimmed:
        listed = ", ".join(f"{e:.4g} for {LABELS[name]}" for name, e in trimmed["rmse"].items())
        text += (
            f" Some lab values lie far outside the rest: correct them if they are mistakes. "
            f"Without the {trimmed['left_out']} row(s) that they touch, the RMSE is {listed}."
        )
    if unaided := scores["without_own_labs"]:
        text += (
            " That is with each batch's own lab values, once due. Without any, as before a batch's "
            f"first sample, its RMSE is {unaided['rmse']:.5g}."
        )
    return text


def _opening(scores: dict[str, Any]) -> str:
    delay, until = scores["lab_delay"], scores["fitted_until"]
    text = (
        f"Soft sensor for {scores['target']}, fitted on {scores['lab_values']:,} lab values"
        f"{f' up to {until}' if until else ''}. "
        f"Scored on {scores['held_out']:,}, {_VALIDATIONS[scores['validation']]}. "
    )
    for side in ("below", "above"):
        if beyond := scores[f"{side}_limit"]:
            text += f"{beyond:,} were {side} a limit, where any prediction {side} it "
            text += "counts as right. "
    if span := scores["lab_covers"]:
        text += f"A prediction is the mean over the {span} up to its row. "
    return text + (
        f"Lab delay assumed: {delay}." if delay else "No time column, so no lab delay is assumed."
    )


def _intervals(scores: dict[str, Any]) -> str:
    if not scores["intervals_calibrated"]:
        return too_few_errors(scores)
    aim, reached = f"{scores['coverage'] * 100:g} % intervals", scores["held_out_coverage"]
    if reached is None:
        return f"The {aim} are calibrated, but there are too few lab values to check them."
    unaided = (scores["without_own_labs"] or {}).get("held_out_coverage")
    more = "" if unaided is None else f", and {unaided * 100:.0f} % without the batch's own"
    return f"The {aim} covered {reached * 100:.0f} % of held-out values{more}."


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
