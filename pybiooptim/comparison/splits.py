"""Which rows each fit trains and tests on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from pybiooptim._parameters import check_integer, refuse
from pybiooptim._splits import batch_spans, forward_folds, in_sequence, shuffled_folds
from pybiooptim.analysis.splitters import Split
from pybiooptim.comparison.rows import ComparedRows
from pybiooptim.comparison.statistics import Reuse


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """The seed and the split of each fit."""

    seeds: list[int]
    splits: list[Split]
    description: str
    units: int  # the independent things that test sets are made of: batches, or else rows

    @cached_property
    def reuse(self) -> Reuse:
        """How far the splits share their rows."""
        tests = [np.sort(test).tobytes() for _, test in self.splits]
        trained, tested = np.sum([[len(a), len(b)] for a, b in self.splits], axis=0)
        return Reuse(pd.factorize(np.array(tests, dtype=object))[0], tested / trained, self.units)

    @cached_property
    def repeats(self) -> list[range]:
        """The fits of each repeat, which ends once all rows that are ever tested have been."""
        everyone = set(np.concatenate([test for _, test in self.splits]).tolist())
        ends, tested = [0], set[int]()
        for count, (_, test) in enumerate(self.splits, 1):
            tested.update(test.tolist())
            if len(tested) == len(everyone):
                ends.append(count)
                tested.clear()
        return [range(*pair) for pair in pairwise([*ends[:-1], len(self.splits)])]


def plan_splits(rows: ComparedRows, seeds: list[int], cv: Any) -> SplitPlan:
    """Splits that keep batches whole and, by default, test on later rows.

    The seeds take them in turn, and start again if that is needed to use every split equally often.
    """
    units = int(rows.units.max()) + 1
    if units < 2:
        raise ValueError("There is only one batch, so none can be held out. Leave out `batch`.")
    fixed = _forward(rows, cv) if isinstance(cv, Integral) else _given(rows, cv)
    count = len(fixed) or min(cv, units)
    splits = [split for seed in seeds[::count] for split in fixed or _shuffled(rows, count, seed)]
    if not isinstance(cv, Integral):
        description = "the given splits"
    elif fixed:
        kind = "periods" if rows.batch is None else "sets of batches"
        description = f"{count} later {kind}, each after training on all before it"
    else:
        kind = "rows" if rows.batch is None else "whole batches"
        description = f"{count} shuffled folds of {kind}"
    return SplitPlan(list(islice(cycle(seeds), len(splits))), splits, description, units)


def _shuffled(rows: ComparedRows, count: int, seed: int) -> list[Split]:
    fold = shuffled_folds(rows.units, count, np.random.default_rng(seed))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def _forward(rows: ComparedRows, folds: Any) -> list[Split]:
    """Splits that test on the later half, or none if the batches ran side by side."""
    check_integer("cv", folds, 2)
    if rows.time is None:
        return []
    place = rows.time
    if rows.batch is not None:
        spans = batch_spans(rows.batch, rows.time)
        if not (rows.dated or in_sequence(spans, may_touch=True)):
            return []  # time restarts in each batch
        place = np.argsort(spans.index)[rows.batch]
    elif not place.any():
        raise ValueError("Every row has the same time, so there are no later rows to test on.")
    later = np.arange((place.max() + 1) // 2, place.max() + 1)
    order = np.lexsort((rows.time, place))
    place, time = place[order], rows.time[order]
    splits = []
    for earlier, tested in forward_folds(place, np.array_split(later, min(folds, len(later)))):
        known = earlier & (time < time[tested].min())
        if 2 * known.sum() < earlier.sum():
            return []
        splits.append((order[known], order[tested]))
    return splits


def _given(rows: ComparedRows, cv: Any) -> list[Split]:
    if cv is None or isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        refuse("cv", cv, "a number of folds, a splitter, or pairs of training and test positions")
    positions = np.arange(len(rows.y))
    try:
        pairs = check_cv(cv).split(rows.x, rows.y, rows.batch)
        splits = [(positions[train], positions[test]) for train, test in pairs]
    except IndexError as error:
        raise ValueError(f"cv must give positions among the {len(rows.y)} rows in use.") from error
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv gave no splits, or a split with no training or no test rows.")
    unit, kind = rows.units, "row" if rows.batch is None else "batch"
    for train, test in splits:
        if np.isin(unit[test], unit[train]).any():
            raise ValueError(f"cv puts a {kind} on both sides of a split.")
        timed = rows.time if rows.batch is None else None
        if timed is not None and timed[train].max() >= timed[test].min():
            raise ValueError(
                "cv trains on rows that are no earlier than its test rows. Leave out `time` if "
                "you mean to score interpolation."
            )
    return splits
