"""From held-out errors to the width of intervals, and a fair check of those."""

from dataclasses import replace

import numpy as np
import scipy

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.evaluation.folds import Scheme
from pybiooptim.sensor.evaluation.intervals import Spread, conformal_quantile, fit_spread
from pybiooptim.sensor.evaluation.monitoring import Monitor
from pybiooptim.sensor.evaluation.validation import HeldOut
from pybiooptim.sensor.models.model import Prediction

_FEW_BATCHES = 4


def calibrate(held: HeldOut, grouped: bool) -> tuple[Spread, float]:
    """The spread, and the factor on the errors for coming from few batches.

    A new batch may come with lab values or without, so both cases are calibrated.
    """
    held = held.measured
    in_turn = np.where((held.place % 2 == 1)[:, None], held.unaided, held.aided)
    spread = fit_spread(Prediction(*in_turn.T), held.y)
    aided, unaided = (_scaled_errors(spread, held.y, each) for each in (held.aided, held.unaided))
    factor = _few_batches(aided, held.batch) if grouped else 1.0
    usual, batches = factor * np.quantile(np.abs(aided), 0.9), len(np.unique(held.batch))
    if np.array_equal(aided, unaided) or not usual:
        # With no lab value to correct it, a batch errs in its own way even if its signs cancel.
        return spread, max(factor, _student(batches)) if grouped else factor
    without = _few_batches(unaided, held.batch) * np.quantile(np.abs(unaided), 0.9)
    # A few batches cannot show at which ages a new one will stray, so none counts as safe.
    typical = np.sqrt(np.mean((held.y - held.unaided[:, 0]) ** 2))
    least = float(typical * _student(batches) * min(_FEW_BATCHES / batches, 1))
    return replace(spread, unaided=max(float(without / usual), 1.0), least_unaided=least), factor


def _scaled_errors(spread: Spread, y: Floats, predicted: Floats) -> Floats:
    return (y - predicted[:, 0]) / spread.apply(Prediction(*predicted.T))


def _few_batches(errors: Floats, batch: Integers) -> float:
    """Errors that run together within a batch count as fewer: Student's widening for that many."""
    errors = np.clip(errors, -4, 4)
    together = float(np.sum(np.bincount(batch, errors) ** 2))
    count = len(errors) * float(errors @ errors) / together if together else np.inf
    return _student(count)


def _student(count: float) -> float:
    return float(scipy.special.stdtrit(np.clip(count, 2, 1e6), 0.95) / scipy.special.ndtri(0.95))


def held_out_widths(
    held: HeldOut, scheme: Scheme, grouped: bool, clock: Clock, monitor: Monitor
) -> Floats:
    """Half of each held-out row's interval, aided and unaided, as (2, rows).

    Each is calibrated on other parts or on earlier rows, and is NaN where those are too few.
    """
    widths, coverage = np.full((2, len(held)), np.nan), monitor.coverage
    for part in np.unique(held.part):
        own, usable = held.part == part, scheme.usable_for(held.part, part)
        spread, factor = Spread(np.array([1.0, 0, 0, 0]), 0.0), 1.0
        if usable.any():
            spread, factor = calibrate(held.take(usable), grouped)
        errors = factor * np.abs(_scaled_errors(spread, held.y, held.aided))
        errors[held.censored] = np.nan
        quantiles = np.full(len(held), conformal_quantile(errors[usable], coverage))
        if scheme.name == "time" and (clock.last_due(held, held) >= 0).any():
            # A stream's intervals follow its errors as they fall due.
            known = np.searchsorted(clock.due(held), held.time, side="right")
            quantiles = replace(monitor, quantile=np.inf).quantiles(errors, errors >= 0, known)
        widths[0, own] = (quantiles * spread.apply(held.predicted))[own]
        widths[1, own] = (
            quantiles * spread.without_labs(spread.apply(Prediction(*held.unaided.T)))
        )[own]
    return np.where(np.isfinite(widths), widths, np.nan)
