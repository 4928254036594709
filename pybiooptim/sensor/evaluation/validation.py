"""Held-out predictions, each from a model whose every step was fitted without that row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from pybiooptim._progress import in_stages
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Examples, Labs, Readings, Results, locate, running_counts
from pybiooptim.sensor.evaluation.baselines import mean_and_linear
from pybiooptim.sensor.evaluation.folds import Fold, Scheme
from pybiooptim.sensor.models.model import Model, Prediction
from pybiooptim.sensor.models.training import Specification, Trainer
from pybiooptim.sensor.models.weights import ensemble_weights
from pybiooptim.sensor.models.wide import choose_trainer

if TYPE_CHECKING:
    from pybiooptim.sensor.kinds import Kind


@dataclass(frozen=True)
class HeldOut(Results):
    """One entry per held-out lab value."""

    y: Floats
    place: Integers  # among the fitted rows
    part: Integers  # nothing that is fitted on held-out errors sees those of the same part
    aided: Floats  # (rows, 3): the value, deviation and disagreement
    unaided: Floats  # the same, from no lab value of the row's own batch
    last_lab: Floats  # the last that was due in its batch, else the mean
    mean: Floats
    linear: Floats

    @property
    def predicted(self) -> Prediction:
        return Prediction(*self.aided.T)

    @property
    def measured(self) -> HeldOut:
        """Without the results beyond a limit, which do not show how large their errors were."""
        return self if self.censored.all() else self.take(~self.censored)


@dataclass(frozen=True)
class FoldModel:
    model: Model
    clock: Clock
    trained: Examples  # with outliers replaced
    labs: Labs  # those that it has or will be given, in the clock's order
    test: Examples


def validate(
    kind: Kind, specification: Specification, rows: Readings, clock: Clock, scheme: Scheme
) -> tuple[HeldOut, dict[str, float]]:
    """The held-out predictions, and the weight that each member of an ensemble has earned."""
    build = partial(choose_trainer(kind.trainer, rows), specification)
    fitted = [_train(kind, build, rows, clock, fold) for fold in in_stages("fold", scheme.folds)]
    places = np.concatenate([fold.test for fold in scheme.folds])
    groups, y = rows.batch[places] if specification.grouped else places, rows.y[places]
    parts = owners = np.repeat(np.arange(len(fitted)), [len(each.test) for each in fitted])
    if len(fitted) == 1 and not scheme.forward:
        parts = np.unique(groups, return_inverse=True)[1] % 2
    members = rows.take(places).judged(np.vstack([_members(each) for each in fitted]).T).T
    pieces = []
    for part in np.unique(parts):
        own, usable = parts == part, scheme.usable_for(parts, part)
        owner = owners[own][0]
        weights = ensemble_weights(members[usable], y[usable], groups[usable])
        pieces.append(_test(kind, fitted[owner], weights, own[owners == owner], places[own], part))
    ensemble = fitted[0].model.ensemble
    earned = zip(
        ensemble.names if ensemble else [], ensemble_weights(members, y, groups), strict=False
    )
    return reduce(HeldOut.join, pieces), {name: float(weight) for name, weight in earned if weight}


def _train(
    kind: Kind,
    build: Callable[[Readings, Clock], Trainer],
    rows: Readings,
    clock: Clock,
    fold: Fold,
) -> FoldModel:
    training = rows.take(fold.train)
    clock = clock.fitted_on(training)
    trainer = build(training, clock)
    model, sampled = trainer.model(), np.flatnonzero(rows.sampled)
    # The other rows come as an update would bring them.
    labs = replace(rows, arrival=(~fold.train).astype(np.int64)).take(sampled)
    features = model.feature_map.features(rows, sampled)
    every = labs.examples(features)
    test = every.take(np.searchsorted(sampled, fold.test))
    return FoldModel(
        model,
        clock,
        trainer.labs,
        kind.fold_labs(model, clock, every, trainer.specification.seed),
        test,
    )


def _members(fitted: FoldModel) -> Floats:
    ensemble, test = fitted.model.ensemble, fitted.test
    return np.zeros((len(test), 1)) if ensemble is None else ensemble.predictions(test.features)


def _test(
    kind: Kind, fitted: FoldModel, weights: Floats, chosen: Booleans, places: Integers, part: int
) -> HeldOut:
    """The sensor and its baselines, from the same lab values and on the same rows."""
    model, clock, labs, test = fitted.model, fitted.clock, fitted.labs, fitted.test.take(chosen)
    if model.ensemble is not None:
        model = replace(model, ensemble=model.ensemble.weighted(weights))
    if kind.timed:
        labs = replace(labs, frozen=model.frozen(labs.features))
    aided, (mean, linear) = _replay(model, fitted, labs, test, kind.timed)
    unaided = aided
    if kind.starts_afresh:
        unaided = _replay(model, fitted, labs.take(labs.arrival == 0), test, kind.timed)[0]
    last = clock.last_due(labs, test)
    last_lab, parts = np.where(last >= 0, labs.y[last], mean), np.full(len(test), part)
    return HeldOut(
        *test.identity,
        test.y,
        places,
        parts,
        aided,
        unaided,
        last_lab,
        mean,
        linear,
        margin=test.margin,
    )


def _replay(
    model: Model, fitted: FoldModel, labs: Labs, test: Examples, timed: bool
) -> tuple[Floats, Floats]:
    sensor, baselines = np.empty((len(test), 3)), np.empty((2, len(test)))
    live, inputs = np.zeros(len(test), dtype=bool), len(model.feature_map.low)
    for own in fitted.clock.open_labs(labs, test, test, live):
        rows, open_labs = test.take(own.rows), labs.take(own.labs)
        predicted = model.predict(open_labs, 0, rows, own.known, live[own.rows])
        sensor[own.rows] = np.column_stack(list(vars(predicted).values()))
        # Without time, no lab value falls due while the rows are scored.
        is_later = (locate(np.sort(fitted.trained.keys), open_labs.keys) < 0) & timed
        known = running_counts(is_later)[own.known]
        baselines[:, own.rows] = mean_and_linear(
            fitted.trained, open_labs.take(is_later), known, rows, inputs
        )
    return sensor, baselines
