"""Held-out predictions, each from a model whose every step was fitted without that row."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import Clock, make_clock
from pybiooptim.sensor.data.records import Labs, Records
from pybiooptim.sensor.evaluation.intervals import (
    RECENT_ERRORS,
    Spread,
    conformal_quantile,
    fit_spread,
    recent_quantiles,
)
from pybiooptim.sensor.features.scaling import input_scale, target_scale
from pybiooptim.sensor.models.forest import ridge_slopes
from pybiooptim.sensor.models.model import CAPACITY, Model, Prediction
from pybiooptim.sensor.models.training import Specification, Trainer
from pybiooptim.sensor.models.weights import ensemble_weights

_FOLDS = 4
# With this many held-out values, further folds would cost time and tell nothing new.
_PLENTY = 1200


@dataclass(frozen=True)
class Fold:
    train: Booleans  # over all the rows
    test: Integers  # places of rows with a lab value


@dataclass(frozen=True)
class HeldOut(Records):
    """One entry per held-out lab value. `x` holds the value, deviation and disagreement."""

    place: Integers  # among the fitted rows
    part: Integers  # nothing that is fitted on held-out errors sees those of the same part
    linear: Floats
    naive: Floats  # the last lab value that was due, or without time the training mean
    unaided: Floats  # like `x`, but without any lab value of the row's own batch

    @property
    def estimate(self) -> Prediction:
        return Prediction(*self.x.T)


def split(plan: Specification, rows: Records, clock: Clock) -> list[Fold]:
    """Whole batches if there are any, else forward in time, else rows at random."""
    places = np.flatnonzero(~np.isnan(rows.y))
    if plan.forward:
        return _forward_folds(rows, places, clock)
    rng = np.random.default_rng(plan.seed)
    if plan.by_batch:
        groups = rows.batch
    else:
        # Replicates stay together: predicting a row from its twin is no test.
        groups = np.unique(np.nan_to_num(rows.x, nan=np.inf), axis=0, return_inverse=True)[1]
        groups = groups.reshape(-1) if groups.max() >= 2 * _FOLDS else np.arange(len(rows))
    sampled = rng.permutation(np.unique(groups[places]))
    count = len(sampled) if len(sampled) <= 6 else _FOLDS
    folds: list[Fold] = []
    for first in range(count):
        held = np.isin(groups, sampled[first::count])
        if sum(len(fold.test) for fold in folds) < _PLENTY or len(sampled) < 40:
            folds.append(Fold(~held, places[held[places]]))
    return [fold for fold in folds if _trainable(rows.take(fold.train), clock)]


def _forward_folds(rows: Records, places: Integers, clock: Clock) -> list[Fold]:
    moments = clock.moments(rows.batch, rows.time)
    places = places[np.argsort(moments[places])][-2 * CAPACITY :]
    share = 3 if len(places) < 60 else 2
    tests = [test for test in np.array_split(places[len(places) // share :], 2) if len(test)]
    folds = [Fold(moments < moments[test[0]], np.sort(test)) for test in tests]
    return [fold for fold in folds if _trainable(rows.take(fold.train), clock)]


def _trainable(rows: Records, clock: Clock) -> bool:
    return bool(np.count_nonzero(~np.isnan(rows.y) & ~clock.pending(rows)) >= 2)


@dataclass(frozen=True)
class FoldModel:
    """A fold's model, and its rows with the held-out batches numbered after the others."""

    model: Model
    clock: Clock
    labs: Labs  # every lab value, in the order in which they fall due
    test: Records  # with features
    linear: Floats
    mean: float


def validate(
    plan: Specification, rows: Records, clock: Clock, folds: list[Fold]
) -> tuple[HeldOut, dict]:
    """The held-out predictions, and the weight that each member of a blend has earned."""
    trials = [_train(plan, rows, clock, fold) for fold in folds]
    places = np.concatenate([fold.test for fold in folds])
    groups = rows.batch[places] if plan.by_batch else places
    parts = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    owners = parts.copy()
    if len(folds) == 1 and not plan.forward:
        parts = np.unique(groups, return_inverse=True)[1] % 2
    blends = [trial.model.blend for trial in trials]
    predictions = np.vstack(
        [
            np.zeros((len(trial.test), 1)) if blend is None else blend.predictions(trial.test.x)
            for blend, trial in zip(blends, trials, strict=True)
        ]
    )
    pieces = []
    for part in np.unique(parts):
        own, usable = parts == part, usable_for(plan, parts, part)
        owner = owners[own][0]
        weights = ensemble_weights(predictions[usable], rows.y[places[usable]], groups[usable])
        pieces.append(_test(plan, trials[owner], weights, own[owners == owner]))
    order = np.argsort(parts, kind="stable")
    estimates, linear, naive, unaided = (np.concatenate(each) for each in zip(*pieces, strict=True))
    scored = rows.take(places[order])
    held = HeldOut(
        scored.batch, scored.time, estimates, scored.y, places[order], parts[order],
        linear, naive, unaided,
    )  # fmt: skip
    names = [] if blends[0] is None else blends[0].names
    weights = ensemble_weights(predictions, rows.y[places], groups)
    return held, {name: float(w) for name, w in zip(names, weights, strict=False) if w}


def usable_for(plan: Specification, parts: Integers, part: int) -> Booleans:
    """The held-out rows from which settings for `part` may be chosen."""
    return parts < part if plan.forward else parts != part


def _train(plan: Specification, rows: Records, clock: Clock, fold: Fold) -> FoldModel:
    training = rows.take(fold.train)
    clock = make_clock(training, clock.delay, clock.shared) if plan.timed else clock
    trainer = Trainer(plan, training, clock)
    model = trainer.model()
    sampled = np.flatnonzero(~np.isnan(rows.y))
    found = replace(rows.take(sampled), x=model.history.features(rows, sampled)[0])
    if plan.by_batch:
        later = ~fold.train[sampled] * (rows.batch.max() + 1)
        found = replace(found, batch=found.batch + later)
    test = found.take(np.searchsorted(sampled, fold.test))
    if plan.timed:
        found = found.take(np.argsort(clock.due(found), kind="stable"))
    else:
        rng = np.random.default_rng(plan.seed)
        found = found.take(rng.permutation(np.flatnonzero(fold.train[sampled]))[:CAPACITY])
    labs = Labs(**vars(found), baseline=found.y, error=found.y * np.nan)

    x, y = trainer.labs.x[:, trainer.inputs], trainer.labs.y
    scale, target = input_scale(x, 1.0), target_scale(y)
    slopes = ridge_slopes(scale.apply(x), target.apply(y))
    linear = target.invert(scale.apply(test.x[:, trainer.inputs]) @ slopes)
    return FoldModel(model, clock, labs, test, linear, float(y.mean()))


def _test(
    plan: Specification, trial: FoldModel, weights: Floats, chosen: Booleans
) -> tuple[Floats, ...]:
    model, labs, test = trial.model, trial.labs, trial.test.take(chosen)
    if model.blend is not None:
        model = replace(model, blend=model.blend.weighted(weights))
    known, naive = np.full(len(test), len(labs)), np.full(len(test), trial.mean)
    if plan.timed:
        labs = replace(labs, baseline=model.baseline(labs.x))
        known = trial.clock.known(labs, test)
        last = trial.clock.last_due(labs, test)
        naive = np.where(last >= 0, labs.y[last], naive)

    def predict(labs: Labs, known: Integers) -> Floats:
        estimate = model.estimate(labs, 0, test, known, np.zeros(len(test), dtype=bool))
        return np.column_stack(list(vars(estimate).values()))

    aided = unaided = predict(labs, known)
    if plan.timed and plan.by_batch:
        others = labs.take(trial.clock.fitted(labs))
        unaided = predict(others, trial.clock.known(others, test))
    return aided, trial.linear[chosen], naive, unaided


def calibrate(plan: Specification, held: HeldOut) -> tuple[Spread, Floats]:
    """The spread, and each held-out error in units of it.

    A new batch may come with lab values or without, so both cases are calibrated.
    """
    in_turn = np.where((held.place % 2 == 1)[:, None], held.unaided, held.x)
    spread = fit_spread(Prediction(*in_turn.T), held.y)

    def scaled_errors(estimate: Prediction) -> Floats:
        errors = (held.y - estimate.value) / spread.apply(estimate)
        return np.abs(errors) * (_few_batches(errors, held.batch) if plan.by_batch else 1.0)

    errors, unaided = scaled_errors(held.estimate), scaled_errors(Prediction(*held.unaided.T))
    usual, without = np.quantile([errors, unaided], 0.9, axis=1)
    return replace(spread, unaided=max(float(without / usual), 1.0) if usual else 1.0), errors


def _few_batches(errors: Floats, batch: Integers) -> float:
    """Errors that run together within a batch count as fewer: Student's widening for that many."""
    errors = np.clip(errors, -4, 4)
    together = float(np.sum(np.bincount(batch, errors) ** 2))
    count = len(errors) * float(errors @ errors) / together if together else np.inf
    return float(special.stdtrit(np.clip(count, 2, 1e6), 0.95) / special.ndtri(0.95))


def held_out_widths(plan: Specification, held: HeldOut, clock: Clock, coverage: float) -> Floats:
    """Half of each held-out row's interval, calibrated on other parts or earlier rows; or NaN."""
    widths = np.full(len(held), np.nan)
    for part in np.unique(held.part):
        own, usable = held.part == part, usable_for(plan, held.part, part)
        spread, errors = Spread(np.array([1.0, 0, 0, 0]), 0.0), np.empty(0)
        if usable.any():
            spread, errors = calibrate(plan, held.take(usable))
        spreads = spread.apply(held.estimate)
        if plan.forward:
            errors = np.abs(held.y - held.estimate.value) / spreads
            known = clock.known(held, held.take(own))
            widths[own] = recent_quantiles(errors, known, RECENT_ERRORS, coverage) * spreads[own]
        else:
            widths[own] = conformal_quantile(errors, coverage) * spreads[own]
    return np.where(np.isfinite(widths), widths, np.nan)
