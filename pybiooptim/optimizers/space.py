"""The space that is searched: bounds, integer variables and starting points."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds

from pybiooptim._parameters import refuse
from pybiooptim._types import Floats, Integers

# Steps are a few widths long, and must not overflow.
LARGEST_BOUND = 1e300


def as_floats(name: str, value: Any, allowed: str) -> Floats:
    """A float64 copy of an argument, or an error that says what is `allowed`."""
    try:
        return np.array(value, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        refuse(name, value, allowed)


def whole(count: Any) -> Any:
    """A count that was written as a float, such as 1e4, as an integer. Anything else stays."""
    return int(count) if isinstance(count, float) and count.is_integer() else count


def _read_bounds(bounds: Any, x0: Any) -> Floats:
    allowed = "one (lower, upper) pair per variable, or a scipy.optimize.Bounds"
    if isinstance(bounds, Bounds):
        box = np.array([bounds.lb, bounds.ub], dtype=np.float64)
        if box.shape == (2, 1) and np.ndim(x0):
            box = box.repeat(np.shape(x0)[-1], axis=1)
    else:
        box = np.ascontiguousarray(as_floats("bounds", bounds, allowed).T)
    if box.ndim != 2 or len(box) != 2 or not box.size:
        refuse("bounds", bounds, allowed)
    within = (np.abs(box) <= LARGEST_BOUND).all(axis=0)
    _require_all(within, box, f"must be finite, and within ±{LARGEST_BOUND:g}")
    _require_all(box[0] <= box[1], box, "are reversed: the lower bound must come first")
    return box


def _require_all(holds: Any, box: Floats, complaint: str) -> None:
    if not holds.all():
        j = holds.argmin()
        raise ValueError(f"The bounds ({box[0, j]:g}, {box[1, j]:g}) of variable {j} {complaint}.")


class Space:
    """A `box` for the operators to work in, and the way from it to the user's variables."""

    def __init__(self, bounds: Any, integrality: Any = None, x0: Any = None) -> None:
        self.box = _read_bounds(bounds, x0)
        self.size = self.box.shape[1]
        self.starts = np.empty((0, self.size)) if x0 is None else self._read_starts(x0)
        self.integers: Integers | None = None
        if integrality is not None:
            self._widen_integers(integrality)

    def decode(self, points: Floats) -> Floats:
        """A copy of `points` with the integer variables rounded."""
        points = points.copy()
        if self.integers is not None:
            # Adding zero turns -0.0 into 0.0.
            points[..., self.integers] = np.rint(points[..., self.integers]).clip(*self._ends) + 0.0
        return points

    def unfixed(self) -> Integers:
        """The variables that can take more than one value."""
        widths = self.box[1] - self.box[0]
        if self.integers is not None:
            widths[self.integers] -= 1
        return np.flatnonzero(widths)

    def continuous(self) -> Integers:
        """The variables that are neither integers nor fixed."""
        unfixed = self.unfixed()
        return unfixed if self.integers is None else np.setdiff1d(unfixed, self.integers)

    def _read_starts(self, x0: Any) -> Floats:
        allowed = f"a point with {self.size} variables, or rows of such points"
        starts = np.atleast_2d(as_floats("x0", x0, allowed))
        if starts.shape[1:] != (self.size,):
            refuse("x0", x0, allowed)
        inside = ((self.box[0] <= starts) & (starts <= self.box[1])).all(axis=0)
        _require_all(inside, self.box, "do not contain x0")
        return starts

    def _widen_integers(self, integrality: Any) -> None:
        allowed = f"True or False for each of the {self.size} variables"
        flags = as_floats("integrality", integrality, allowed)
        if flags.shape not in ((), (1,), (self.size,)) or not np.isin(flags, (0, 1)).all():
            refuse("integrality", integrality, allowed)
        is_integer = np.broadcast_to(flags == 1, self.size)
        ends = np.array([np.ceil(self.box[0]), np.floor(self.box[1])])
        _require_all(~is_integer | (ends[0] <= ends[1]), self.box, "hold no integer")
        self.integers = np.flatnonzero(is_integer)
        self._ends = ends[:, self.integers]
        # Every integer, the two ends too, gets a stretch of length 1.
        self.box[:, self.integers] = self._ends + np.array([[-0.5], [0.5]])
