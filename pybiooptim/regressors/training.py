"""The loop that trains a population of networks, and the rules that stop each one."""

from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.network import Network
from pybiooptim.regressors.solvers import DIVERGED, GOAL, RUNNING, VALIDATION, Solver, Steps

# The most weights that one kernel call records.
_PATH_DOUBLES = 2**19
_FEWEST_ROWS_TO_HOLD_OUT = 10


@dataclass(frozen=True)
class Stopping:
    """`goal` is a mean squared error on the scaled targets."""

    max_iter: int
    goal: float = 0.0
    patience: int = 6
    min_iter: int = 0


def hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> tuple[Rows, Rows | None]:
    """Training and validation rows, no group in both. Too few rows or groups hold nothing out."""
    if not fraction or len(rows) < _FEWEST_ROWS_TO_HOLD_OUT:
        return rows, None
    group = np.arange(len(rows)) if rows.group is None else rows.group
    sizes = np.bincount(group)
    order = rng.permutation(len(sizes))
    order = order[sizes[order] <= max(fraction, 0.5) * len(rows)]
    if not len(order):
        return rows, None
    count = np.argmin(np.abs(np.cumsum(sizes[order]) - fraction * len(rows))) + 1
    held = np.isin(group, order[: min(count, len(sizes) - 1)])
    return rows.take(~held), rows.take(held)


class Training:
    """Trains every start until it stops.

    Afterwards, by network: `best` holds the weights with the least validation error, or the last
    ones if there are no validation rows, and `scores` that mean squared error.
    """

    def __init__(
        self,
        network: Network,
        starts: Floats,
        solver: Solver,
        rows: Rows,
        held: Rows | None,
        stopping: Stopping,
    ) -> None:
        self.network, self.solver, self.rows, self.held = network, solver, rows, held
        self.stopping = stopping
        self.best, self._weights = starts.copy(), starts.copy()
        self._errors = network.errors(starts, rows)
        self.scores = self._errors / rows.total if held is None else self._validate(starts, held)
        self.iterations = np.zeros(len(starts), dtype=np.int64)
        self.passes = np.ones(len(starts))
        self._failures = np.zeros(len(starts), dtype=np.int64)
        self._goal = stopping.goal * rows.total
        # A sum of squares this far above both the start's and the targets' own has run away.
        self._runaway = 1e6 * np.maximum(self._errors, rows.total)
        self.status = np.where(self._errors <= self._goal, GOAL, RUNNING)
        first = np.stack([self._errors, self.scores, self.passes])[..., None]
        self._log = [(np.arange(len(starts)), np.ones_like(self.iterations), *first)]
        while len(active := self._active()):
            self._advance(active)
        self.scores[(self.status == DIVERGED) | np.isnan(self.scores)] = np.inf

    def curves(self, n: int) -> tuple[Floats, Floats, Floats]:
        """One network's training error, validation error and passes so far, step by step."""
        pieces = []
        for active, counts, *series in self._log:
            if (place := np.searchsorted(active, n)) < len(active) and active[place] == n:
                pieces.append([values[place, : counts[place]] for values in series])
        errors, scores, passes = map(np.concatenate, zip(*pieces, strict=True))
        validation = np.empty(0) if self.held is None else scores
        return errors / self.rows.total, validation, np.cumsum(passes)

    def _active(self) -> Integers:
        return np.flatnonzero((self.status == RUNNING) & (self.iterations < self.stopping.max_iter))

    def _validate(self, weights: Floats, held: Rows) -> Floats:
        return self.network.errors(weights, held) / held.total

    def _budget(self, active: Integers) -> Integers:
        room = max(_PATH_DOUBLES // (len(active) * self._weights.shape[1]), 1)
        steps = np.minimum(
            self.stopping.max_iter - self.iterations[active], min(self.solver.stride, room)
        )
        if self.held is not None and self.solver.costly:
            return np.minimum(steps, self.stopping.patience - self._failures[active])
        return steps

    def _advance(self, active: Integers) -> None:
        steps = self.solver.advance(
            active, self._weights[active], self._errors[active], self._budget(active), self._goal
        )
        taken = ~np.isnan(steps.errors)
        steps.status[(steps.errors > self._runaway[active, None]).any(axis=1)] = DIVERGED
        scores = steps.errors
        if self.held is not None:
            scores = np.full(taken.shape, np.nan)
            scores[taken] = self._validate(steps.path[taken], self.held)
            taken = self._stop_early(active, steps, scores, taken)
        counts = taken.sum(axis=1)
        moved = np.flatnonzero(counts)
        self._weights[active] = steps.path[:, -1]
        self._errors[active[moved]] = steps.errors[moved, counts[moved] - 1]
        if self.held is None:
            self.best, self.scores = self._weights, self._errors / self.rows.total
        self.iterations[active] += counts
        # A step that was tried and failed counts; those run ahead of a validation stop do not.
        counted = taken | (steps.status != VALIDATION)[:, None]
        self.passes[active] += (steps.passes * counted).sum(axis=1)
        self.status[active] = steps.status
        self._log.append((active, counts, steps.errors, scores, steps.passes))

    def _stop_early(
        self, active: Integers, steps: Steps, scores: Floats, taken: Booleans
    ) -> Booleans:
        """Keep each network's best step, and return the steps taken before its patience ran out."""
        number = np.arange(1, taken.shape[1] + 1)
        # Up to `min_iter` there is no record to beat, so each step counts as the best so far.
        early = self.iterations[active, None] + number <= self.stopping.min_iter
        earlier = np.column_stack([self.scores[active], scores[:, :-1]])
        record = np.fmin.accumulate(np.where(early, np.inf, earlier), axis=1)
        improved = np.where(scores < record, number, -self._failures[active, None])
        last_gain = np.maximum.accumulate(improved, axis=1)
        exhausted = taken & (number - last_gain >= self.stopping.patience)
        taken = taken & (np.cumsum(exhausted, axis=1) - exhausted == 0)
        steps.status[exhausted.any(axis=1) & (steps.status != DIVERGED)] = VALIDATION
        counts = taken.sum(axis=1)
        best = last_gain[np.arange(len(active)), np.maximum(counts - 1, 0)]
        better = np.flatnonzero(best > 0)
        self.best[active[better]] = steps.path[better, best[better] - 1]
        self.scores[active[better]] = scores[better, best[better] - 1]
        self._failures[active] = counts - best
        return taken
