"""Moving points onto equality constraints, which random steps would never meet or follow."""

from collections.abc import Callable

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers

EQUALITY_TOLERANCE = 1e-6
MAX_STEPS = 12
# The finite-difference step, as a share of a variable's range.
NUDGE = 1e-6


class Repair:
    """Shortest Newton steps to residuals(points) = 0, within the box and on `movable` variables.

    A batch shares one finite-difference Jacobian, which each point then corrects by Broyden's
    rule, so a point costs a few calls of the constraints however many variables it has.
    """

    def __init__(
        self, residuals: Callable[[Floats], Floats], box: Floats, movable: Integers
    ) -> None:
        self.residuals, self.movable = residuals, movable
        self.lower, self.upper = box[:, movable]
        self.width = self.upper - self.lower

    def apply(self, points: Floats) -> None:
        """Move the points in place. One that cannot be repaired stays infeasible."""
        errors = self.residuals(points)
        rows = np.flatnonzero(_needs_a_step(errors))
        if not len(rows) or not len(self.movable):
            return
        errors = errors[rows]
        slopes = np.tile(self._jacobian(points[rows[0]], errors[0]), (len(rows), 1, 1))
        free = np.ones((len(rows), 1, len(self.movable)), bool)
        for _ in range(MAX_STEPS):
            places = np.ix_(rows, self.movable)
            before = points[places]
            with np.errstate(all="ignore"):
                inverse = np.linalg.pinv(np.nan_to_num(slopes, posinf=0, neginf=0) * free)
                wanted = before - np.nan_to_num(inverse @ errors[..., None])[..., 0] * self.width
            points[places] = after = wanted.clip(self.lower, self.upper)
            # A variable that has met a bound leaves the rest of the way to the others.
            free &= (after == wanted)[:, None]
            step, new_errors = (
                ((after - before) / self.width)[:, None],
                self.residuals(points[rows]),
            )
            with np.errstate(all="ignore"):
                surprise = (new_errors - errors)[..., None] - slopes @ step.mT
                slopes = slopes + surprise * step / (step @ step.mT)
            going = _needs_a_step(new_errors) & step.any(axis=(1, 2))
            rows, errors, slopes, free = rows[going], new_errors[going], slopes[going], free[going]
            if not len(rows):
                return

    def _jacobian(self, point: Floats, errors: Floats) -> Floats:
        inward = np.where(point[self.movable] < self.lower + self.width / 2, NUDGE, -NUDGE)
        nudged = np.tile(point, (len(inward), 1))
        nudged[np.arange(len(inward)), self.movable] += inward * self.width
        return (self.residuals(nudged) - errors).T / inward


def _needs_a_step(errors: Floats) -> Booleans:
    largest = np.abs(errors).max(axis=1)
    return (largest > EQUALITY_TOLERANCE) & (largest < np.inf)
