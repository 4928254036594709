"""A global search along each axis, for an objective that is a sum of one term per variable.

Each axis is searched by STEP (Langerman, Seront and Bersini, 1994): it divides the intervals in
which the gentlest parabola would dip below the best value so far.
"""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.optimizers.subproblem import Subproblem

_GRID, _DIVISIONS, _ROUNDS = 16, 12, 8
# No batch holds more numbers than this.
_BATCH_DOUBLES = 2**20


class AxisSearch:
    """Varies the free variables one at a time, each over its whole range."""

    def __init__(self, problem: Subproblem) -> None:
        self._measure, self._box, self._free, self._point, self._value = problem
        self._rows = np.arange(len(self._free))[:, None]

    def run(self, elsewhere: Floats, evaluations: float) -> None:
        """Measure the point that has every variable at its best, if their effects add up."""
        rounds = int(min(_ROUNDS, (evaluations / len(self._free) - _GRID - 1) / _DIVISIONS))
        if rounds < 1 or not self._adds_up((0.7 * self._point + 0.3 * elsewhere)[self._free]):
            return
        places, changes = self._point[self._free, None], np.zeros((len(self._free), 1))
        lower, upper = self._box[:, self._free]
        new = np.linspace(lower, upper, _GRID, axis=1)
        for done in range(rounds + 1):
            places, changes = np.hstack([places, new]), np.hstack([changes, self._along(new)])
            order = self._rows, places.argsort(axis=1)
            places, changes = places[order], changes[order]
            rises = np.diff(changes)
            if done and not ((rises[:, :-1] > 0) & (rises[:, 1:] < 0)).any():
                break  # Each axis has one valley.
            new = self._divisions(places, changes)
        self._together(places[self._rows[:, 0], changes.argmin(axis=1)])

    def _adds_up(self, place: Floats) -> bool:
        place = place.clip(*self._box[:, self._free])
        singly = self._along(place[:, None])
        return bool(abs(self._together(place) - singly.sum()) <= 0.02 * abs(singly).max() < np.inf)

    def _divisions(self, places: Floats, changes: Floats) -> Floats:
        heights = changes - changes.min(axis=1, keepdims=True)
        roots = np.sqrt(heights + 1e-3 * np.median(heights, axis=1, keepdims=True))
        widths, sums = np.diff(places), roots[:, 1:] + roots[:, :-1]
        vertices = places[:, :-1] + widths * np.fmin(np.fmax(roots[:, :-1] / sums, 0.2), 0.8)
        return vertices[self._rows, (sums / widths).argsort(axis=1)[:, :_DIVISIONS]]

    def _along(self, places: Floats) -> Floats:
        """The change in value with variable i alone at each place in row i."""
        axes, flat = self._free.repeat(places.shape[1]), places.ravel()
        size, values = max(1, _BATCH_DOUBLES // len(self._point)), []
        for first in range(0, len(flat), size):
            part = slice(first, first + size)
            points = np.tile(self._point, (len(flat[part]), 1))
            points[np.arange(len(points)), axes[part]] = flat[part]
            values.append(self._measure(points))
        return np.concatenate(values).reshape(places.shape) - self._value

    def _together(self, place: Floats) -> float:
        point = self._point.copy()
        point[self._free] = place
        return float(self._measure(point[None])[0]) - self._value
