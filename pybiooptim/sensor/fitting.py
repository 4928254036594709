"""A fit from end to end: validate, train on everything, calibrate, and fill the memory."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._blas import quiet_blas
from pybiooptim._types import Floats
from pybiooptim.sensor.data.clock import Clock, make_clock, shares_clock
from pybiooptim.sensor.data.layout import Layout
from pybiooptim.sensor.data.records import (
    Labs,
    Records,
    differs,
    locate,
    merge_repeats,
    typical_gap,
)
from pybiooptim.sensor.evaluation.familiarity import fit_familiarity
from pybiooptim.sensor.evaluation.intervals import RECENT_ERRORS, conformal_quantile, errors_needed
from pybiooptim.sensor.evaluation.validation import HeldOut, calibrate, split, validate
from pybiooptim.sensor.features.feature_map import plain_history
from pybiooptim.sensor.models.model import CAPACITY, STRIDE, Model
from pybiooptim.sensor.models.training import Specification, Trainer
from pybiooptim.sensor.online.learning import digests, forget, learn, store
from pybiooptim.sensor.online.state import Fitted, Memory

FEWEST_LABS = 4


@dataclass(frozen=True)
class Fit:
    settings: Fitted
    memory: Memory
    plan: Specification
    held: HeldOut
    curves: dict[str, Floats]
    notes: list[str]


@quiet_blas()
def fit(
    layout: Layout,
    plan: Specification,
    rows: Records,
    batches: dict[str, int],
    delay: float,
    coverage: float,
) -> Fit:
    notes: list[str] = []
    rows, clock = _arrange(layout, rows, delay, notes)
    # A value that is not yet due shapes nothing. It is learned afterwards, like any other.
    late = clock.pending(rows) & ~np.isnan(rows.y)
    pending, rows = rows.take(late), replace(rows, y=np.where(late, np.nan, rows.y))
    _check_enough(layout, rows, len(pending), notes)

    plan = replace(plan, by_batch=len(np.unique(rows.batch[~np.isnan(rows.y)])) > 1)
    folds = split(plan, rows, clock)
    if not folds:
        raise ValueError(
            "There are too few lab values to hold any out and still train: each part needs two "
            "that are due. Give more rows, or check lab_delay and batch."
        )
    held, weights = validate(plan, rows, clock, folds)
    trainer = Trainer(plan, rows, clock)
    model = trainer.model(list(weights))
    if model.blend is not None:
        model = replace(model, blend=model.blend.weighted(np.array(list(weights.values()))))
    if trainer.wild:
        notes.append(f"{trainer.wild} wild lab value(s) were set aside when the model was tuned.")

    spread, errors = calibrate(plan, held)
    labs = _lab_rows(plan, model, rows, held, errors)
    sampled = rows.take(~np.isnan(rows.y))
    gap = np.nan_to_num(typical_gap(sampled), nan=np.inf)
    longest = np.fmax(3 * gap, 1.5 * typical_gap(sampled, 0.95))
    recent = RECENT_ERRORS if plan.forward else CAPACITY - STRIDE
    effects = _missing_effects(model, labs)
    settings = Fitted(
        layout,
        clock,
        model,
        fit_familiarity(labs.x[-(CAPACITY - STRIDE) :, : len(plan.names)], effects),
        spread,
        coverage,
        conformal_quantile(errors, coverage),
        recent=min(max(recent, 4 * errors_needed(coverage)), CAPACITY - STRIDE),
        missing_effects=effects,
        stale_after=float(delay + longest) if plan.timed else np.inf,
        rows_kept=int(np.clip(50 * len(rows) / len(labs) + 3 * delay / clock.step, 2000, 50_000)),
        labs_fitted=len(labs),
    )
    memory = _first_memory(settings, rows, labs, batches)
    memory = forget(settings, learn(settings, memory, pending)[0])
    return Fit(settings, memory, plan, held, trainer.curves, notes)


def _arrange(
    layout: Layout, rows: Records, delay: float, notes: list[str]
) -> tuple[Records, Clock]:
    """Sorted rows with one key each, and their clock. Without time, only the lab rows."""
    blind = layout.blind(np.isnan(rows.x)) & ~np.isnan(rows.y)
    if not layout.timed:
        rows = rows.take(~blind & ~np.isnan(rows.y))
        rows = replace(rows, time=np.arange(float(len(rows))))
        clock = Clock(0.0, 1.0, True, np.full(rows.batch.max(initial=0) + 1, len(rows) - 1.0))
    elif not len(rows):
        raise ValueError(f"No row has a value in {layout.time!r} and, if there is one, a batch.")
    else:
        shared = layout.batch is None or bool(layout.origin) or shares_clock(rows)
        rows = _merged(layout, rows, notes)
        clock = make_clock(rows, delay, shared)
        places = np.flatnonzero(~np.isnan(rows.y))
        unknown = plain_history(rows, clock.step, timed=True).features(rows, places)[1]
        blind = np.isin(np.arange(len(rows)), places[layout.blind(unknown)])
        rows = replace(rows, y=np.where(blind, np.nan, rows.y))
    if blind.any():
        notes.append(f"{blind.sum():,} lab value(s) have no readings and were left out.")
    return rows, clock


def _merged(layout: Layout, rows: Records, notes: list[str]) -> Records:
    merged = merge_repeats(rows)
    if len(merged) == len(rows):
        return merged
    kept = merged.take(locate(merged.keys, rows.keys))
    given, standing = np.column_stack([rows.x, rows.y]), np.column_stack([kept.x, kept.y])
    lost = (differs(given, standing) & ~np.isnan(given)).any(axis=1).sum()
    if lost > 0.25 * len(rows):
        raise ValueError(
            f"{lost:,} of {len(rows):,} rows repeat a value of {layout.time!r} with other "
            "readings. If time restarts with each run, give batch=; if the rows have no order, "
            "leave time= out."
        )
    notes.append(
        f"{len(rows) - len(merged):,} row(s) repeat a time and were merged into one; in {lost:,} "
        "a value differed, and the last one given stands."
    )
    return merged


def _check_enough(layout: Layout, rows: Records, pending: int, notes: list[str]) -> None:
    count = np.count_nonzero(~np.isnan(rows.y))
    if count < FEWEST_LABS:
        waiting = f" ({pending} more are not yet due: check lab_delay)" if pending else ""
        raise ValueError(
            f"{count} lab value(s) of {layout.target!r} with readings are too few{waiting}: "
            f"a sensor needs at least {FEWEST_LABS}."
        )
    for name, missing in zip(layout.inputs, np.isnan(rows.x).sum(axis=0), strict=True):
        if missing == len(rows):
            raise ValueError(f"The input {name!r} has no values in the rows to be fitted.")
        if missing:
            filler = "its last reading or its median" if layout.timed else "its median"
            notes.append(f"{name} is missing in {missing:,} row(s), where {filler} stands in.")


def _lab_rows(
    plan: Specification, model: Model, rows: Records, held: HeldOut, errors: Floats
) -> Labs:
    error = np.full(len(rows), np.nan)
    error[held.place] = errors
    places = np.flatnonzero(~np.isnan(rows.y))
    features, _ = model.history.features(rows, places)
    found = replace(rows.take(places), x=features)
    labs = Labs(**vars(found), baseline=found.y, error=error[places])
    if plan.timed:
        return labs
    # The window keeps the last rows, so make those a fair sample, with the scored ones in it.
    order = np.random.default_rng(plan.seed).permutation(len(labs))
    order = order[np.argsort(~np.isnan(labs.error[order]), kind="stable")]
    return replace(labs.take(order), time=labs.time)


def _first_memory(settings: Fitted, rows: Records, labs: Labs, batches: dict[str, int]) -> Memory:
    none = np.zeros(0, dtype=np.int64)
    start = (-np.inf, -np.inf)
    if not settings.layout.timed:
        # The blend has fitted these values, so the correction is told that it misses nothing.
        return Memory(rows.take(none), labs, 0, start, batches, digests(rows))
    memory = Memory(rows, labs.take(none), 0, start, batches, digests(rows.take(none)))
    memory, places = store(settings, memory, Records(labs.batch, labs.time, labs.x, labs.y))
    return replace(memory, labs=replace(memory.labs, error=labs.error[np.argsort(places)]))


def _missing_effects(model: Model, labs: Labs) -> Floats:
    labs = labs.take(slice(-300, None))
    known, fitted = np.full(len(labs), len(labs)), np.zeros(len(labs), dtype=bool)

    def predict(features: Floats) -> Floats:
        return model.estimate(labs, 0, replace(labs, x=features), known, fitted).value

    history, whole = model.history, predict(labs.x)
    without = (np.where(history.sources == k, v, labs.x) for k, v in enumerate(history.typical))
    return np.array([np.sqrt(np.mean((predict(x) - whole) ** 2)) for x in without])
