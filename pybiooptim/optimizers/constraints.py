"""SciPy's constraints, turned into one violation per point."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from pybiooptim._parameters import refuse
from pybiooptim._types import Floats
from pybiooptim.optimizers.repair import EQUALITY_TOLERANCE, Repair
from pybiooptim.optimizers.space import Space

_ALLOWED = (
    "SciPy's LinearConstraint, NonlinearConstraint or Bounds, "
    "a dict with 'type' ('ineq' or 'eq') and 'fun', or a list of these"
)


class Constraint:
    """lower <= measure(points) <= upper, with one row of measures per point."""

    def __init__(self, measure: Callable[[Floats], Any], lower: Any, upper: Any) -> None:
        self.measure = measure
        lower, upper = np.broadcast_arrays(np.asarray(lower, float), np.asarray(upper, float))
        if not (lower <= upper).all():
            raise ValueError(f"A constraint's limits are reversed or NaN: {lower} and {upper}.")
        self.is_equality, self.level = lower == upper, lower
        allowance = np.where(self.is_equality, EQUALITY_TOLERANCE, 0.0)
        self.lower, self.upper = lower - allowance, upper + allowance

    def _measures(self, points: Floats) -> Floats:
        measures = np.asarray(self.measure(points), dtype=np.float64).reshape(len(points), -1)
        if self.lower.size not in (1, measures.shape[1]):
            raise ValueError(
                f"A constraint gave {measures.shape[1]} values, but has {self.lower.size} limits."
            )
        return measures

    def residuals(self, points: Floats) -> Floats:
        """The signed errors of the equalities alone."""
        measures = self._measures(points)
        columns = np.broadcast_to(self.is_equality, measures.shape[1])
        return measures[:, columns] - np.broadcast_to(self.level, columns.shape)[columns]

    def slacks(self, points: Floats) -> Floats:
        """How far the measures are inside each finite limit of the inequalities."""
        measures = self._measures(points)
        limits = np.array([self.lower, self.upper]).reshape(2, -1)
        binding = np.isfinite(limits) & ~self.is_equality
        with np.errstate(invalid="ignore", over="ignore"):
            slacks = np.stack([measures - self.lower, self.upper - measures], axis=1)
        return slacks[:, np.broadcast_to(binding, slacks.shape[1:])]

    def violations(self, points: Floats) -> Floats:
        measures = self._measures(points)
        with np.errstate(invalid="ignore", over="ignore"):
            excess = np.fmax(self.lower - measures, measures - self.upper)
            met = (self.lower <= measures) & (measures <= self.upper)
            return np.where(met, 0.0, excess).sum(axis=1)


def _pointwise(fun: Callable[..., Any], args: Any = ()) -> Callable[[Floats], Any]:
    def measure(points: Floats) -> Any:
        measures = np.array([np.array(fun(point, *args)) for point in points.copy()])
        if measures.dtype.kind not in "fiub":
            raise ValueError(f"A constraint must return real numbers, not {measures[0]!r}.")
        return measures

    return measure


def _read(given: Any, variables: int) -> Constraint:
    if isinstance(given, dict) and given.get("type") in ("eq", "ineq") and "fun" in given:
        upper = 0.0 if given["type"] == "eq" else np.inf
        return Constraint(_pointwise(given["fun"], given.get("args", ())), 0.0, upper)
    if not isinstance(given, Bounds | LinearConstraint | NonlinearConstraint):
        refuse("constraints", given, _ALLOWED)
    if np.any(given.keep_feasible):
        refuse("keep_feasible", True, "False, since infeasible points are evaluated too")
    if isinstance(given, Bounds):
        return Constraint(lambda points: points, given.lb, given.ub)
    if isinstance(given, NonlinearConstraint):
        return Constraint(_pointwise(given.fun), given.lb, given.ub)
    if given.A.shape[1] != variables:
        raise ValueError(
            f"A LinearConstraint has {given.A.shape[1]} columns, for {variables} variables."
        )
    return Constraint(lambda points: (given.A @ points.T).T, given.lb, given.ub)


def read_constraints(constraints: Any, variables: int) -> list[Constraint]:
    """None, one of SciPy's constraints, or a list of them."""
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    return [_read(given, variables) for given in constraints]


def repair_for(constraints: list[Constraint], space: Space) -> Repair | None:
    """What moves points onto the equalities among `constraints`, if there are any."""
    equalities = [constraint for constraint in constraints if constraint.is_equality.any()]
    if not equalities:
        return None
    return Repair(
        lambda points: np.hstack([c.residuals(space.decode(points)) for c in equalities]),
        space.box,
        space.continuous(),
    )
