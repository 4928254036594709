"""SciPy's constraints, turned into one violation per point."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from pybiooptim._parameters import refuse
from pybiooptim._types import Floats

# No random point meets an equality exactly. Inequalities get no allowance.
EQUALITY_TOLERANCE = 1e-4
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
        allowance = np.where(lower == upper, EQUALITY_TOLERANCE, 0.0)
        self.lower, self.upper = lower - allowance, upper + allowance

    def violations(self, points: Floats) -> Floats:
        measures = np.asarray(self.measure(points), dtype=np.float64).reshape(len(points), -1)
        if self.lower.size not in (1, measures.shape[1]):
            raise ValueError(
                f"A constraint gave {measures.shape[1]} values, but has {self.lower.size} limits."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            excess = np.fmax(self.lower - measures, measures - self.upper)
            met = (self.lower <= measures) & (measures <= self.upper)
            return np.where(met, 0.0, excess).sum(axis=1)


def _pointwise(fun: Callable[..., Any], args: Any = ()) -> Callable[[Floats], Any]:
    return lambda points: [np.array(fun(point, *args), float) for point in points.copy()]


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
