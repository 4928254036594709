"""A fit from end to end: arrange, validate, train on everything, calibrate, fill the memory."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybiooptim._blas import quiet_blas
from pybiooptim._options import option
from pybiooptim._types import Floats
from pybiooptim.sensor.data import admission
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.reading import move_samples, read_rows, unnamed_clock
from pybiooptim.sensor.data.records import Labs, Readings, count, last_times, typical_gap
from pybiooptim.sensor.evaluation.calibration import calibrate, held_out_widths
from pybiooptim.sensor.evaluation.effects import fill_weights, input_effects, usual_fill
from pybiooptim.sensor.evaluation.familiarity import fit_familiarity
from pybiooptim.sensor.evaluation.folds import Scheme
from pybiooptim.sensor.evaluation.intervals import conformal_quantile, errors_needed
from pybiooptim.sensor.evaluation.monitoring import Monitor, usual_error
from pybiooptim.sensor.evaluation.scores import Validation
from pybiooptim.sensor.evaluation.validation import HeldOut, validate
from pybiooptim.sensor.features.components import check_width
from pybiooptim.sensor.kinds import Kind, Unordered, timed, unordered
from pybiooptim.sensor.models.model import WINDOW, Model
from pybiooptim.sensor.models.training import Specification
from pybiooptim.sensor.models.wide import choose_trainer
from pybiooptim.sensor.online.learning import evict, learn
from pybiooptim.sensor.online.state import Fitted, Memory


@dataclass(frozen=True)
class Fit:
    fitted: Fitted
    memory: Memory
    validation: Validation
    curves: dict[str, Floats]
    notes: list[str]


@dataclass(frozen=True)
class _Data:
    """The rows to be fitted."""

    kind: Kind
    clock: Clock
    rows: Readings
    pending: Readings  # a lab value that is not yet due shapes nothing, and is learned afterwards
    batches: dict[str, int]
    dates: Floats | None


@quiet_blas()
def fit(
    layout: Layout, specification: Specification, table: pd.DataFrame, delay: float, coverage: float
) -> Fit:
    check_width(len(layout.signals))
    notes: list[str] = []
    data = _arrange(layout, table, delay, notes)
    kind, clock, rows = data.kind, data.clock, data.rows
    specification = replace(specification, grouped=len(np.unique(rows.batch[rows.sampled])) > 1)
    scheme = _trainable(kind.split(rows, clock, specification.seed, data.dates), rows, clock)
    held, weights = validate(kind, specification, rows, clock, scheme)
    trainer = choose_trainer(kind.trainer, rows)(specification, rows, clock)
    model = trainer.model(list(weights))
    if model.ensemble is not None:
        model = replace(model, ensemble=model.ensemble.weighted(np.array(list(weights.values()))))
    if trainer.outliers:
        notes.append(f"{trainer.outliers} outlier(s) among the lab values did not shape the model.")

    fitted, labs = _calibrated(layout, data, model, held, specification, coverage)
    memory = kind.first_memory(fitted, rows, labs, data.batches, specification.seed)
    memory = evict(fitted, learn(fitted, memory, data.pending)[0])
    if cycle := kind.find_cycle(fitted, memory):
        fitted = replace(fitted, cycle=cycle)
        notes.append(
            "The lab samples at one point of a cycle in the inputs. The score is for that point, "
            "and intervals are wider at the others. Vary the sampling times to check those."
        )
    widths = held_out_widths(held, scheme, specification.grouped, clock, fitted.monitor)
    validation = Validation(scheme.name, held, widths[0], widths[1], list(data.batches))
    return Fit(fitted, memory, validation, trainer.curves, notes)


def _arrange(layout: Layout, table: pd.DataFrame, delay: float, notes: list[str]) -> _Data:
    rows, places, batches = read_rows(layout, table, {}, with_target=True)
    admission.check_inputs_are_online(layout, table, rows)
    left_out, dates, unfinished = len(table) - len(rows), None, rows.take(slice(0))
    if layout.timed:
        ends = last_times(rows)
        rows = move_samples(layout, table, rows, places)[0]
        # A composite that ends after the last reading must not stretch the fitted period.
        is_open = rows.time > ends[rows.batch]
        unfinished = rows.take(is_open)
        kind, rows, clock = timed.arrange(layout, rows.take(~is_open), delay, notes)
        admission.check_sample_times(layout, table, rows, clock.step, np.zeros(0))
    else:
        kind, (usable, rows, clock) = Unordered(), unordered.arrange(layout, rows, notes)
        if found := unnamed_clock(layout, table):
            dates = found[1][usable]
            notes.append(
                f"The rows are dated by {found[0]}, so later ones were held out where that was "
                f"possible. With {option('time')}, the sensor would also use lags and drift."
            )
    if left_out:
        notes.append(f"{left_out:,} row(s) with no time or batch were left out.")
    late = clock.pending(rows, rows) & rows.sampled
    pending, rows = (
        rows.take(late).join(unfinished),
        replace(rows, y=np.where(late, np.nan, rows.y)),
    )
    admission.check_enough(layout, rows, len(pending))
    return _Data(kind, clock, rows, pending, batches, dates)


def _trainable(scheme: Scheme, rows: Readings, clock: Clock) -> Scheme:
    def labs_due(part: Readings) -> int:
        return count(part.sampled & ~clock.pending(part, part))

    folds = [fold for fold in scheme.folds if labs_due(rows.take(fold.train)) >= 2]
    if not folds:
        raise ValueError(
            "There are too few lab values to hold any out and still train: each part needs two "
            f"that are due. Give more rows, or check {option('lab_delay')} and {option('batch')}."
        )
    return replace(scheme, folds=folds)


def _calibrated(
    layout: Layout,
    data: _Data,
    model: Model,
    held: HeldOut,
    specification: Specification,
    coverage: float,
) -> tuple[Fitted, Labs]:
    """The model with all that turns its predictions into answers, and the lab values' errors."""
    rows, clock, places = data.rows, data.clock, np.flatnonzero(data.rows.sampled)
    found, sampled = model.feature_map.describe(rows, places), rows.take(places)
    labs = Labs.unscored(sampled.examples(found.features), sampled.y)
    effects = input_effects(model, labs)
    weights = fill_weights(model, labs, effects)
    labs = replace(labs, fill_variance=found.doubt @ weights)
    measured = held.measured
    spread, factor = calibrate(held, specification.grouped)
    gap = np.nan_to_num(typical_gap(sampled), nan=np.inf)
    longest = np.fmax(3 * gap, 1.5 * typical_gap(sampled, 0.95))
    memory = min(max(data.kind.error_memory, 4 * errors_needed(coverage)), WINDOW.least)
    fitted = Fitted(
        layout,
        data.kind,
        clock,
        replace(model, usual_fill=usual_fill(model.feature_map, weights, rows)),
        fit_familiarity(labs, effects, specification.grouped, specification.seed),
        spread,
        Monitor(coverage, np.inf, usual_error(measured.y, measured.predicted.value), memory),
        weights,
        stale_after=float(clock.delay + longest) if data.kind.timed else np.inf,
        labs_fitted=len(labs),
        rows_kept=int(np.clip(50 * len(rows) / len(labs) + 3 * clock.delay / clock.step, 2e3, 5e4)),
    )
    scored = np.searchsorted(places, held.place)
    expected, added = spread.apply(held.predicted), labs.fill_variance[scored]
    errors = factor * (held.y - held.predicted.value) / np.sqrt(expected**2 + added)
    guessed = fitted.is_material(added, expected)
    labs.error[scored] = np.where(guessed & (guessed.mean() < 0.5) | held.censored, np.nan, errors)
    monitor = replace(fitted.monitor, quantile=conformal_quantile(np.abs(labs.error), coverage))
    return replace(fitted, monitor=monitor), labs
