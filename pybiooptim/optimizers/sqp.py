"""Local refinement along constraints, by SciPy's SLSQP with slopes from batches."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from pybiooptim._types import Floats, Integers

Batched = Callable[[Floats], Floats]

# Both are shares of a variable's range. SLSQP ends within rounding of a limit, on either side,
# so it aims a little inside.
_NUDGE, _CLEARANCE = 1e-7, 1e-10


class _NoSlope(Exception):
    """A function is not finite around the current point."""


def follow_constraints(
    objective: Batched,
    equalities: Batched,
    inequalities: Batched,
    box: Floats,
    free: Integers,
    point: Floats,
) -> None:
    """Move the `free` variables from `point` towards a constrained minimum.

    Each function gives a row per point. `equalities` must be 0, and `inequalities` not negative.
    It is for `objective` to remember the best point.
    """
    lower, width = box[0, free], (box[1] - box[0])[free]
    start, identity = (point[free] - lower) / width, np.eye(len(free))

    def by_shares(function: Batched, shares: Floats) -> Floats:
        points = np.tile(point, (len(shares), 1))
        points[:, free] = lower + width * np.nan_to_num(shares)
        return function(points.clip(*box))

    with suppress(_NoSlope):
        value, equal, unequal = [
            _Scaled(partial(by_shares, function), start)
            for function in (objective, equalities, inequalities)
        ]
        # As `bounds`, the box would make some versions of SciPy warn about their own rounding.
        constraints: Any = [
            {"type": "eq", "fun": equal.at, "jac": equal.slopes},
            {"type": "ineq", "fun": lambda u: unequal.at(u) - _CLEARANCE, "jac": unequal.slopes},
            optimize.LinearConstraint(identity, 0, 1),
        ]
        optimize.minimize(
            lambda shares: value.at(shares)[0],
            start,
            method="SLSQP",
            jac=lambda shares: value.slopes(shares)[0],
            constraints=constraints,
            options={"ftol": 1e-13, "maxiter": 100},
        )


class _Scaled:
    """A function whose outputs have slopes of about 1 at `start`, which SLSQP needs."""

    def __init__(self, function: Batched, start: Floats) -> None:
        self._function, self._units = function, np.ones(1)
        steepest = np.abs(self.slopes(start)).max(axis=1)
        self._units = np.where(steepest > 0, steepest, 1)

    def at(self, shares: Floats) -> Floats:
        outputs = self._function(shares[None])[0] / self._units
        return np.nan_to_num(outputs, nan=1e30).clip(-1e30, 1e30)

    def slopes(self, shares: Floats) -> Floats:
        nudges = np.where(shares < 0.5, _NUDGE, -_NUDGE)
        outputs = self._function(np.vstack([shares, shares + np.diag(nudges)])) / self._units
        slopes = np.ascontiguousarray((outputs[1:] - outputs[0]).T / nudges)
        if not np.isfinite(slopes).all():
            raise _NoSlope
        return slopes
