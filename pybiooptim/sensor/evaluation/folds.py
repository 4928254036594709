"""Which lab values are held out together, and what may be trained on before they are scored."""

from dataclasses import dataclass

import numpy as np

from pybiooptim._splits import batch_spans, forward_folds, shuffled_folds
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Readings, count
from pybiooptim.sensor.models.model import WINDOW

_FOLDS = 4
# With this many held-out values, further folds would cost time and tell nothing new.
_PLENTY = 1200
_FEWEST_BATCHES_FORWARD = 6


@dataclass(frozen=True)
class Fold:
    train: Booleans  # over all the rows
    test: Integers  # places of rows with a lab value


@dataclass(frozen=True)
class Scheme:
    name: str  # "time", "later_batches", "batch" or "rows"
    folds: list[Fold]

    @property
    def forward(self) -> bool:
        return self.name in ("time", "later_batches")

    def usable_for(self, parts: Integers, part: int) -> Booleans:
        """The held-out rows from which settings for `part` may be chosen."""
        return parts < part if self.forward else parts != part


def later_rows(rows: Readings, time: Floats) -> Scheme:
    """The later half of the lab values in two parts, or two thirds if there are few."""
    times = np.unique(time[rows.sampled])[-2 * WINDOW.capacity :]
    blocks = np.array_split(times[len(times) // (3 if len(times) < 60 else 2) :], 2)
    pairs = forward_folds(time, blocks)
    return Scheme(
        "time", [Fold(train, np.flatnonzero(test & rows.sampled)) for train, test in pairs]
    )


def later_batches(rows: Readings, time: Floats) -> Scheme | None:
    """The later batches, each after training on what came before its start, if that is enough."""
    spans = batch_spans(rows.batch, time)
    spans = spans[spans.index.isin(rows.batch[rows.sampled])]
    if len(spans) < _FEWEST_BATCHES_FORWARD:
        return None
    starts = np.unique(spans["start"])
    blocks = np.array_split(starts[len(starts) // (3 if len(starts) < 12 else 2) :], _FOLDS)
    start = spans["start"].reindex(rows.batch).to_numpy()
    folds = [
        Fold(time < start[test].min(), np.flatnonzero(test & rows.sampled))
        for _, test in forward_folds(start, blocks)
    ]
    is_enough = count(folds[0].train & rows.sampled) >= count(rows.sampled) / 5
    return Scheme("later_batches", folds) if is_enough else None


def whole_batches(rows: Readings, seed: int) -> Scheme:
    return Scheme("batch", _grouped(rows, rows.batch, seed))


def shuffled_rows(rows: Readings, seed: int) -> Scheme:
    """Replicates stay together: predicting a row from its twin is no test."""
    groups = np.unique(np.nan_to_num(rows.x, nan=np.inf), axis=0, return_inverse=True)[1]
    groups = groups.reshape(-1) if groups.max() >= 2 * _FOLDS else np.arange(len(rows))
    return Scheme("rows", _grouped(rows, groups, seed))


def _grouped(rows: Readings, groups: Integers, seed: int) -> list[Fold]:
    """Each group in turn if there are few, else a few folds of them."""
    places = np.flatnonzero(rows.sampled)
    sampled = len(np.unique(groups[places]))
    number = sampled if sampled <= 6 else _FOLDS
    dealt = shuffled_folds(groups[places], number, np.random.default_rng(seed))
    folds: list[Fold] = []
    for test in (places[dealt == fold] for fold in range(number)):
        if sum(len(fold.test) for fold in folds) < _PLENTY or sampled < 40:
            folds.append(Fold(~np.isin(groups, groups[test]), test))
    return folds
