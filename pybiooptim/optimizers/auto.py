"""`method="auto"`: local descents and runs of CMA-ES, each from a start of its own.

Descents are the quicker on smooth objectives, and CMA-ES the surer on rough ones. Whichever has
found the better value gets most of the evaluations.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats
from pybiooptim.optimizers.agreement import tolerance
from pybiooptim.optimizers.base import RESTART_INTERVAL, Optimizer, Search
from pybiooptim.optimizers.constraints import Constraint
from pybiooptim.optimizers.descent import FiniteDifferenceBFGS
from pybiooptim.optimizers.distribution import STEP_SIZE, Distribution, centre, grown, usual_size
from pybiooptim.optimizers.scales import LogScale
from pybiooptim.optimizers.sqp import follow_constraints
from pybiooptim.optimizers.subproblem import Subproblem
from pybiooptim.optimizers.sweep import AxisSearch

# The share of the evaluations that descents get before CMA-ES is tried, and the most for one.
_OPENING, _LONGEST_DESCENT = 0.2, 0.7
# The kind of search that leads gets this many evaluations for each of the other's.
_LEAD = 9
# The share of the evaluations after which a leading run of CMA-ES is refined, before they end.
_LAST_CALL = 0.85
# Descents take turns on these log scales, for variables whose size is not known. 0 is linear.
_DECADES = 2, 0, 1, 3, 0, 2, 8
# A descent keeps a square matrix, and SLSQP factorises one in each step.
_MOST_FOR_DESCENT, _MOST_FOR_SQP = 2000, 200


@dataclass(repr=False)
class Auto(Optimizer):
    """It has no settings and no ask/tell form: it needs to call the constraints itself."""

    def _checked_run(self) -> type[Search[Any]]:
        return AutoRun


@dataclass
class _Kind:
    """A kind of search, with its evaluations and its best score so far."""

    run: Callable[[], None]
    spent: int = 0
    best: tuple[float, float] = (math.inf, math.inf)


class _Stopped(Exception):
    """A limit of the whole run is reached."""


class _Blocked(Exception):
    """A descent has met a constraint."""


class AutoRun(Search[Auto]):
    """Each stage has its points measured through `_score`, which ends the run by raising."""

    _population: float

    def _default_size(self, evaluations: int) -> int:
        return max(min(10 + 2 * self.space.size, 100), len(self.space.starts))

    def _prepare(self) -> None:
        self.settings.restart = False
        self._continuous, self._unfixed = self.space.continuous(), self.space.unfixed()
        self._scales = cycle(LogScale(self.box, d) if d else None for d in _DECADES)
        self._sweeps = 0 < len(self._unfixed) <= _MOST_FOR_DESCENT
        # The best point and score of the start that is under way.
        self._here, self._score_here = self.box[0], (math.inf, math.inf)

    def _adopt(self, points: Floats, scores: Floats) -> None:
        self.points, self.scores = points, scores

    _absorb = _adopt

    def _propose(self) -> Floats:
        return self.points

    def _lead(self, step: Callable[..., bool], constraints: list[Constraint]) -> None:
        # The stages compute with infinite values; the user's functions keep their own warnings.
        self._as_user = copy_context().run
        self._step, self._constraints = step, constraints
        self._span = self.max_evals if self.max_evals < math.inf else self.usual_evals
        # A longer run can afford a larger first population, which sees through more ripples.
        free = max(len(self._unfixed), 1)
        self._population = usual_size(free) * min(max(math.sqrt(self._span / 150 / free), 1), 4)
        with suppress(_Stopped), np.errstate(all="ignore"):
            self._score(self.box)  # The first batch is the scattered population, whatever is given.
            self._alternate()

    def _alternate(self) -> None:
        self._refine()
        kinds = [_Kind(self._evolve), _Kind(self._descend_afresh, self.nfev, self._score_here)]
        # Descents leave the integers where they were drawn, so with integers they never lead.
        can_lead = len(self._continuous) == len(self._unfixed)
        while can_lead and kinds[1].spent < _OPENING * self._span:
            self._take_turn(kinds[1])
        while True:
            leader = kinds[can_lead and self._beats(kinds[1].best, kinds[0].best)]
            self._take_turn(min(kinds, key=lambda k: k.spent / (_LEAD if k is leader else 1)))

    def _take_turn(self, kind: _Kind) -> None:
        before = self.nfev
        kind.run()
        kind.spent += self.nfev - before
        kind.best = min(kind.best, self._score_here)

    def _beats(self, first: tuple[float, float], second: tuple[float, float]) -> bool:
        return (first[0], first[1] + tolerance(first[1], self._spread)) < second

    def _score(self, points: Floats, repair: bool = True) -> Floats:
        self.points = points
        if not self._as_user(self._step, repair):
            raise _Stopped
        if self._starts[-1] < self._score_here:
            self._score_here = self._starts[-1]
            self._here = self.points[self._leader].copy()
        return self.scores

    def _feasible_values(self, points: Floats) -> Floats:
        scores = self._score(points)
        return np.where(scores[:, 0] == 0, scores[:, 1], np.inf)

    def _unblocked_values(self, scale: LogScale | None, points: Floats) -> Floats:
        scores = self._score(scale.decode(points) if scale else points, repair=False)
        if self._constraints and ((scores[:, 0] > 0) & (scores[:, 1] < np.inf)).any():
            raise _Blocked
        return scores[:, 1]

    def _start_from(self, points: Floats) -> Floats:
        self._begin_start()
        self._score_here = math.inf, math.inf
        return self._score(points)

    def _descend_afresh(self) -> None:
        scale, count = next(self._scales), min(self.space.size, 100)
        box = scale.box if scale else self.box
        points = kernels.operators.scatter(count, box, self._next_key())
        self._start_from(scale.decode(points) if scale else points)
        self._refine(scale)

    def _refine(self, scale: LogScale | None = None) -> None:
        """Descend, and sweep the axes for as long as that has paid."""
        self._descend(scale)
        violation, value = before = self._score_here
        if self._sweeps and not violation and math.isfinite(value):
            problem = Subproblem(self._feasible_values, self.box, self._unfixed, self._here, value)
            AxisSearch(problem).run(self._scatter(1)[0], 0.7 * (self.max_evals - self.nfev))
            self._sweeps = self._beats(self._score_here, before)
            if self._sweeps:
                self._descend()

    def _descend(self, scale: LogScale | None = None) -> None:
        self._descend_from(self._here, *self._score_here, scale)

    def _descend_from(
        self, start: Floats, violation: float, value: float, scale: LogScale | None = None
    ) -> None:
        """By BFGS until a constraint is in the way, and then by SLSQP."""
        free, before = self._continuous, self._score_here
        if not (0 < len(free) <= _MOST_FOR_DESCENT and math.isfinite(value)):
            return
        with suppress(_Blocked):
            if not violation:
                box, point = (scale.box, scale.encode(start)) if scale else (self.box, start)
                objective = partial(self._unblocked_values, scale)
                descent = FiniteDifferenceBFGS(Subproblem(objective, box, free, point, value))
                descent.run(self.fun, _LONGEST_DESCENT * self._span / (len(free) + 5))
                return
        if len(free) <= _MOST_FOR_SQP:
            follow_constraints(
                lambda points: self._score(points, repair=False)[:, 1:],
                partial(self._gather, Constraint.residuals),
                partial(self._gather, Constraint.slacks),
                self.box,
                free,
                self._here if self._score_here < before else start,
            )

    def _gather(self, measure: Callable[[Constraint, Floats], Floats], points: Floats) -> Floats:
        points = self.space.decode(points)
        return np.hstack([self._as_user(measure, each, points) for each in self._constraints])

    def _try_next_integers(self) -> None:
        """Step one integer of the start's best point up or down, for as long as that pays."""
        integers = np.setdiff1d(self._unfixed, self._continuous)
        for _ in range(10 if len(integers) else 0):
            before, axes = self._score_here, integers[:_MOST_FOR_DESCENT].repeat(2)
            points = np.tile(self.space.decode(self._here), (len(axes), 1))
            points[np.arange(len(axes)), axes] += np.resize([1, -1], len(axes))
            points = points[((self.box[0] <= points) & (points <= self.box[1])).all(axis=1)]
            scores = self._score(points)
            # Along a constraint, a step may pay only once the other variables have followed.
            for row in np.lexsort(scores.T[::-1])[: 4 if self._constraints else 0]:
                self._descend_from(points[row], *scores[row].tolist())
            if not self._beats(self._score_here, before):
                return
            self._descend()

    def _evolve(self) -> None:
        size = round(self._population)
        self._population = grown(self._population, 2, self.space.size)
        scores = self._start_from(self._scatter(size))
        mean = centre(self.points, scores, size // 2)
        distribution = Distribution(self.space, mean, STEP_SIZE, size, None)
        last_call = _LAST_CALL * self.max_evals
        while True:
            for _ in range(RESTART_INTERVAL):
                scores = self._score(distribution.sample(self._next_key()))
                distribution.adapt(scores)
            if distribution.has_ended(scores, self._record, settling=0.1):
                break
            if self.nfev > last_call and self._score_here == self._record:
                last_call = math.inf
                self._descend()
        if self._score_here == self._record or self._constraints:
            self._descend()
            self._try_next_integers()
