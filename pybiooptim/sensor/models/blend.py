"""Gaussian processes that each see a stream differently, weighted by their recent errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Examples, distinct
from pybiooptim.sensor.models.gaussian_process import Factored, GaussianProcess
from pybiooptim.sensor.models.views import Anchored, Anchors, Past, View
from pybiooptim.sensor.models.whitening import whiten

# A lab value with this many times the target's variance as noise teaches nothing.
_IGNORED = 1e8


class _Learned(NamedTuple):
    """All that follows from some lab values, whichever rows are then predicted."""

    processes: list[GaussianProcess]
    labs: Examples
    past: Past
    solved: list[Factored]
    weights: Floats  # (members, labs + 1): after each number of lab values


@dataclass(frozen=True, eq=False)
class Blend:
    """One view for each of a model's processes. The first, the lead, sees the plain features.

    The weights follow from the stored lab values alone, so a value that is corrected or withdrawn
    leaves no trace in them.
    """

    views: list[View]
    anchors: Anchors
    half_life: float = 150.0  # of an error, in lab values
    power: float = 4.0  # a weight is the recent squared error to minus this power
    warm_up: int = 8  # a prediction from fewer lab values says little about a member
    # Wider than a process's own limit, so that the anchored members follow a real jump at once.
    outlier_limit: float = 10.0

    def predict(
        self, processes: list[GaussianProcess], labs: Examples, rows: Examples, known: Integers
    ) -> tuple[Floats, Floats, Floats]:
        """The value, deviation and weight of each member for each row, as (members, rows)."""
        if not len(labs):
            value, deviation = processes[0].predict(labs, rows, known)
            is_lead = np.outer(np.arange(len(processes)) == 0, np.ones(len(rows)))
            return value * is_lead, deviation * is_lead, is_lead
        learned = self._learned(processes, labs, int(known.max(initial=1)))
        seen, weights = self.anchors.attach(learned.past, rows, known), learned.weights[:, known]
        values = np.zeros_like(weights)
        values[0], deviation = processes[0].infer(learned.solved[0], rows, known)
        counts, line = distinct(known)
        for k, view in enumerate(self.views[1:], 1):
            weights[k] *= seen.share if view.anchored else 1.0
            used = weights[k] > 0
            part = seen if used.all() else seen.take(used)
            means = processes[k].means(learned.solved[k], view.apply(part), counts, line[used])
            values[k, used] = view.origin(part) + means
        # A deviation costs a solve for each row, so all take the lead's, on their own scale.
        slopes = [process.target.slope(own) for process, own in zip(processes, values, strict=True)]
        return values, deviation * np.array(slopes) / slopes[0], weights

    def _learned(self, processes: list[GaussianProcess], labs: Examples, used: int) -> _Learned:
        """What was last learned will do if the `used` values are the same."""
        last = _LAST_LEARNED.get(self)
        if last is None or last.processes != processes or not _begin_alike(last.labs, labs, used):
            last = _LAST_LEARNED[self] = self._learn(processes, labs)
        return last

    def _learn(self, processes: list[GaussianProcess], labs: Examples) -> _Learned:
        lead, solved = processes[0], [processes[0].solve(labs)]
        past = self.anchors.past(self._trusted(lead, solved[0], labs))
        seen = self.anchors.attach(past, labs, past.known)
        for view, process in zip(self.views[1:], processes[1:], strict=True):
            solved.append(process.solve(self._examples(view, process, seen)))
        # Each member is judged on what it would have said of each lab row at the time.
        known = np.where(past.known > 0, past.known, np.arange(len(labs)))
        said = [
            past.labs.judged(view.origin(seen) + process.target.invert(own.foreseen(known)))
            for view, process, own in zip(self.views, processes, solved, strict=True)
        ]
        squares = ((np.array(said) - past.labs.y) / lead.target.scale) ** 2
        # A jump that no member saw coming must not drown all their other errors.
        gross = (self.outlier_limit * solved[0].deviations) ** 2
        squares /= np.maximum(squares.min(axis=0) / gross, 1)
        # What is left of a doubted value is the lead's own opinion, which cannot judge it.
        doubted = np.abs(past.labs.y - labs.y) > labs.margin + 1e-6 * lead.target.scale
        counted = seen.share * (past.known >= self.warm_up) * ~doubted
        return _Learned(processes, labs, past, solved, self._weights(counted * squares))

    def _examples(self, view: View, process: GaussianProcess, seen: Anchored) -> Examples:
        """The lab rows in one view. Those that it must not learn keep their places, as noise."""
        labs, scale = view.apply(seen), process.target.scale
        # A step in the level is over at once, so as a change it is an outlier even if confirmed.
        stepped = np.abs(seen.y - seen.last) > self.outlier_limit * scale
        ignored = view.anchored & (stepped | (seen.share == 0))
        return replace(labs, fill_variance=labs.fill_variance + _IGNORED * scale**2 * ignored)

    def _trusted(self, lead: GaussianProcess, solved: Factored, labs: Examples) -> Examples:
        """A slip of the lab must neither become an anchor nor judge the members."""
        margin = labs.margin / lead.target.scale
        y = lead.target.invert(whiten(solved.factor, solved.y, margin, self.outlier_limit)[1])
        # After a step the lead is lost for a while. A value near the one before it is no slip.
        confirmed = 2 * np.abs(np.diff(labs.y, prepend=np.inf)) < np.abs(labs.y - y)
        y = np.where(confirmed, labs.y, y)
        within = np.clip(y, labs.y - labs.margin, labs.y + labs.margin)
        return replace(labs, y=np.where(labs.censored, within, y))

    def _weights(self, squares: Floats) -> Floats:
        growth = np.exp2(np.arange(squares.shape[1] + 1) / self.half_life)
        recent = np.cumsum(np.pad(squares, ((0, 0), (1, 0))) * growth, axis=1) / growth
        recent += 1e-10  # or rounding would choose among members that are all exact
        return np.asarray((recent / recent.min(axis=0)) ** -self.power)


# Kept outside the blends, as the factors are: no file or copy holds what can be rebuilt.
_LAST_LEARNED: WeakKeyDictionary[Blend, _Learned] = WeakKeyDictionary()


def _begin_alike(first: Examples, second: Examples, size: int) -> bool:
    names = ("y", "time", "batch", "margin", "fill_variance", "features")
    pairs = ((getattr(first, name), getattr(second, name)) for name in names)
    return all(one is other or np.array_equal(one[:size], other[:size]) for one, other in pairs)
