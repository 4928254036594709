"""What `demo` prints, for a reader who has never seen a soft sensor."""

from textwrap import fill
from typing import Any

_EVERY = 7
_WIDTH = 79


def describe(scores: dict[str, Any], samples: Any, fitted_days: int, live_days: int) -> str:
    """`samples` are the answers for the live rows that have a lab value, under `measured`."""
    error = ((samples["prediction"] - samples["measured"]) ** 2).mean() ** 0.5
    inside = samples["measured"].between(samples["lower"], samples["upper"]).sum()
    shown = samples[::-_EVERY][::-1]  # ends with the newest
    parts = [
        "This is a simulated sewage plant: no real plant was measured. Its probes are read every "
        "two hours. Its lab measures the effluent's COD (chemical oxygen demand) twice a day, and "
        "reports eight hours later. A soft sensor predicts the COD from the probes, without that "
        "wait.",
        f"The sensor was fitted on {fitted_days} days, with {scores['lab_values']} lab values. "
        "Its typical error (RMSE) on values that it had not seen, beside simpler ways to guess:",
        _errors(scores["rmse"]),
        f"It then ran for {live_days} more days, with a typical error of {error:.1f} mg/L. Each "
        f"prediction has an interval that should hold {scores['coverage'] * 100:g} % of lab "
        f"values, and {inside} of {len(samples)} fell inside. Here is every {_EVERY}th sample, "
        "in mg/L:",
        _samples(shown),
        "The status says whether to rely on a prediction:",
        _statuses(shown),
        "To build a sensor from your own files, see: pybiooptim fit --help",
    ]
    # Tables are indented, and keep their lines.
    return "\n\n".join(part if part.startswith(" ") else fill(part, _WIDTH) for part in parts)


def _errors(rmse: dict[str, float]) -> str:
    from pybiooptim.sensor.evaluation.summary import LABELS

    ranked = sorted(rmse, key=rmse.__getitem__)
    return "\n".join(f"  {LABELS[name]:<20}{rmse[name]:5.1f} mg/L" for name in ranked)


def _samples(rows: Any) -> str:
    lines = [
        f"  {row.time:%Y-%m-%d %H:%M}{row.prediction:12.1f}{row.lower:7.1f} to {row.upper:4.1f}"
        f"{row.measured:11.1f}   {row.status}"
        for row in rows.itertuples()
    ]
    names = f"  {'sampled':<16}{'prediction':>12}{'interval':>15}{'lab value':>11}   status"
    return "\n".join([names, *lines])


def _statuses(rows: Any) -> str:
    """In the sensor's own words, which it has for every status but `ok`."""
    reasons = dict(zip(rows["status"], rows["reason"], strict=True))
    width, lines = max(map(len, reasons)) + 4, []
    for status, reason in reasons.items():
        meaning = f"No: {reason}." if reason else "Yes: the sensor sees nothing wrong."
        start = f"  {status}".ljust(width)
        lines.append(fill(meaning, _WIDTH, initial_indent=start, subsequent_indent=" " * width))
    return "\n".join(lines)
