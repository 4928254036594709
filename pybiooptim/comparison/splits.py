"""Which rows each seed trains and tests on."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from pybiooptim._parameters import check_integer, refuse
from pybiooptim._types import Integers
from pybiooptim.analysis.splitters import Split
from pybiooptim.comparison.rows import Rows
from pybiooptim.comparison.statistics import Reuse


@dataclass(frozen=True, eq=False)
class Plan:
    """The split of each seed."""

    splits: dict[int, Split]
    description: str
    units: int  # the independent things that test sets are made of: batches, or else rows

    @cached_property
    def reuse(self) -> Reuse:
        """How far the seeds' splits share their rows."""
        tests = [np.sort(test).tobytes() for _, test in self.splits.values()]
        trained, tested = np.sum([[len(a), len(b)] for a, b in self.splits.values()], axis=0)
        return Reuse(pd.factorize(np.array(tests, dtype=object))[0], tested / trained, self.units)


def plan_splits(rows: Rows, seeds: list[int], cv: Any) -> Plan:
    """Give each seed a split that keeps batches whole and, by default, tests on later rows."""
    unit = np.arange(len(rows.y)) if rows.batch is None else rows.batch
    units = int(unit.max()) + 1
    if units < 2:
        raise ValueError("There is only one batch, so none can be held out. Leave out `batch`.")
    if not isinstance(cv, Integral):
        return Plan(_in_turn(_given(rows, cv), seeds), "the given splits", units)
    check_integer("cv", cv, 2)
    if forward := _forward(rows, int(cv)):
        kind = "periods" if rows.batch is None else "sets of batches"
        description = f"{len(forward)} later {kind}, each after training on all before it"
        return Plan(_in_turn(forward, seeds), description, units)
    folds = min(int(cv), units)
    splits = {seed: _shuffled_fold(unit, folds, seed) for seed in seeds}
    kind = "rows" if rows.batch is None else "whole batches"
    return Plan(splits, f"{folds} shuffled folds of {kind}", units)


def _in_turn(splits: list[Split], seeds: list[int]) -> dict[int, Split]:
    return {seed: splits[index % len(splits)] for index, seed in enumerate(seeds)}


def _shuffled_fold(unit: Integers, folds: int, seed: int) -> Split:
    """Consecutive seeds share a shuffle and take its folds, so every row is tested as often."""
    shuffle, fold = divmod(seed, folds)
    tested = np.random.default_rng(shuffle).permutation(unit.max() + 1)[unit] % folds == fold
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _forward(rows: Rows, folds: int) -> list[Split]:
    """Splits that test on the later half, or none if the batches ran side by side."""
    if rows.time is None:
        return []
    place = rows.time
    if rows.batch is not None:
        spans = pd.Series(rows.time).groupby(rows.batch).agg(["min", "max"]).sort_values("min")
        in_sequence = (spans["min"].to_numpy()[1:] >= spans["max"].to_numpy()[:-1]).all()
        if not (in_sequence or rows.dated):
            return []  # time restarts in each batch
        place = np.argsort(spans.index)[rows.batch]
    elif not place.any():
        raise ValueError("Every row has the same time, so there are no later rows to test on.")
    later = np.arange((place.max() + 1) // 2, place.max() + 1)
    order = np.lexsort((rows.time, place))
    place, time = place[order], rows.time[order]
    splits = []
    for block in np.array_split(later, min(folds, len(later))):
        tested, earlier = np.isin(place, block), place < block[0]
        known = earlier & (time < time[tested].min())
        if 2 * known.sum() < earlier.sum():
            return []
        splits.append((order[known], order[tested]))
    return splits


def _given(rows: Rows, cv: Any) -> list[Split]:
    if cv is None or isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        refuse("cv", cv, "a number of folds, a splitter, or pairs of training and test positions")
    positions = np.arange(len(rows.y))
    try:
        pairs = check_cv(cv).split(rows.x, rows.y, rows.batch)
        splits = [(positions[train], positions[test]) for train, test in pairs]
    except IndexError as error:
        raise ValueError(
            f"cv must give positions among the {len(rows.y)} complete rows."
        ) from error
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv gave no splits, or a split with no training or no test rows.")
    unit, kind = (positions, "row") if rows.batch is None else (rows.batch, "batch")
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
