"""`calibrate`: least squares from many starts, with standard errors."""

import math
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, least_squares

from pybiooptim._parameters import check_integer, make_rng, refuse
from pybiooptim._types import Floats, Seed
from pybiooptim.optimizers.agreement import agreement, spread_of, tolerance, verdict
from pybiooptim.optimizers.scales import LogScale
from pybiooptim.optimizers.space import Space, whole
from pybiooptim.optimizers.standard_errors import JACOBIAN_CALLS, covariance, jacobian

# The search ends early once this many starts have reached the best fit.
_ENOUGH_AGREEMENT = 20
# Steps in one call of `least_squares`.
_STEPS = 60
# A range that holds zero is searched down to so many decades below its ends, each in turn.
_DECADES = 1, 3, 0, 2, 6


def calibrate(
    residuals: Callable[..., Any],
    bounds: Any,
    *,
    max_evals: int = 10_000,
    x0: ArrayLike | None = None,
    args: Any = (),
    rng: Seed = None,
) -> OptimizeResult:
    """Fit a model's parameters to measurements by least squares, with standard errors.

    SciPy's `least_squares` runs from many starts, on log scales where the bounds span decades.

    Parameters
    ----------
    residuals : callable
        ``residuals(x, *args)`` returns the model's values minus the measured ones, in an array of
        any one shape. NaN or infinity marks parameters as unusable, so leave missing measurements
        out.
    bounds : sequence of (lower, upper), or scipy.optimize.Bounds
        The range of each parameter, which must be finite. Equal bounds fix a parameter.
    max_evals : int, default 10_000
        The most calls of `residuals`, those for slopes and standard errors included. The search
        ends sooner if 20 starts reach the same fit.
    x0 : array or None, default None
        A guess, or rows of guesses, to start from first.
    args : tuple, default ()
        Further arguments of `residuals`.
    rng : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Returns
    -------
    scipy.optimize.OptimizeResult
        It has these fields.

        - ``x``, ``fun``, ``residuals``: the parameters, the sum of squares, and the residuals.
        - ``standard_errors``, ``covariance``: these assume independent errors of one size, and a
          model that is nearly linear within them. A standard error is infinite if the data do not
          determine its parameter.
        - ``at_bounds``: True for each parameter that ended on a bound.
        - ``nfev``, ``success``, ``message``, ``agreed``, ``n_agreed``, ``n_starts``: as in
          `minimize`.

    Examples
    --------
    >>> import numpy as np
    >>> import pybiooptim as pbo
    >>> hours, left = np.array([0, 1, 2, 4, 8]), np.array([10.1, 7.3, 5.5, 3.1, 0.9])
    >>> fit = pbo.calibrate(lambda p: p[0] * np.exp(-p[1] * hours) - left, [(1, 99), (1e-4, 9)])
    >>> fit.x.round(1)
    array([10. ,  0.3])
    """
    if not callable(residuals):
        refuse("residuals", residuals, "a function")
    space = Space(bounds, None, x0)
    if not len(free := space.unfixed()):
        refuse("bounds", bounds, "unequal for at least one parameter")
    reserve = JACOBIAN_CALLS * len(free)
    check_integer("max_evals", max_evals := whole(max_evals), 2 * reserve)
    model = _Model(residuals, args if isinstance(args, tuple) else (args,), space)
    starts, generator = _Starts(model), make_rng(rng, "rng")
    with np.errstate(all="ignore"):
        model.limit = max_evals - reserve
        with suppress(_Spent):
            starts.run(space.starts[:, free], generator)
        model.limit = max_evals
        return _result(model, starts.agreement())


class _Spent(Exception):
    """The evaluations are used up."""


class _Model:
    """The residuals as a function of the unfixed parameters. It remembers the best fit."""

    def __init__(self, fun: Callable[..., Any], args: tuple[Any, ...], space: Space) -> None:
        self._fun, self._args, self.space, self.free = fun, args, space, space.unfixed()
        self.box = space.box[:, self.free]
        # Our own arithmetic meets infinite values; the user's function keeps its own warnings.
        self._as_user = copy_context().run
        self.nfev = self.limit = self._size = 0
        self.best, self.least, self.errors = self.box[0], math.inf, np.empty(0)

    def complete(self, values: Floats) -> Floats:
        x = self.space.box[0].copy()
        x[self.free] = values
        return x

    def __call__(self, values: Floats) -> Floats:
        if self.nfev >= self.limit:
            raise _Spent
        self.nfev += 1
        returned = np.asarray(self._as_user(self._fun, self.complete(values), *self._args))
        if returned.dtype.kind not in "fiu" or not returned.size:
            raise ValueError(f"residuals must return real numbers, not {returned!r:.80}.")
        if np.isfinite(returned).all():
            self._check_size(returned)
        elif returned.size != self._size:
            # A failed simulation may give a single NaN.
            return np.full(self._size or 1, np.nan)
        return returned.astype(np.float64).ravel()

    def _check_size(self, returned: Floats) -> None:
        if not returned.ndim:
            raise ValueError(
                "residuals returned one number. Return an array with one difference for each "
                "measurement, or give a sum of squares to minimize."
            )
        self._size = self._size or returned.size
        if returned.size != self._size:
            raise ValueError(f"residuals returned {self._size} values, and then {returned.size}.")

    def squares(self, values: Floats) -> tuple[Floats, float]:
        """The residuals and their sum of squares, which is infinite if they are unusable."""
        errors = self(values)
        total = float(errors @ errors)
        total = total if total < 1e300 else math.inf
        if total < self.least or self.nfev == 1:
            self.best, self.least, self.errors = values.copy(), total, errors
        return errors, total


class _Starts:
    """Runs `least_squares` again and again. `values` holds each start's least sum of squares."""

    def __init__(self, model: _Model) -> None:
        self.model, self._spread, self._here = model, 0.0, model.best
        self.values: list[float] = []
        # Each start's value before its descent, or 0 if it is not independent.
        self._firsts: list[float] = []
        self._dependent = 0

    def run(self, guesses: Floats, rng: np.random.Generator) -> None:
        waiting, ends = list(guesses), []
        for scale in cycle([LogScale(self.model.box, decades) for decades in _DECADES]):
            self.values.append(math.inf)
            self._firsts.append(0)
            # A poor fit is often right in most parameters, so every other start keeps those.
            keeps = not waiting and len(self.values) % 2 == 0 and len(self._here) > 3
            self._dependent += keeps
            if waiting:
                self._measure(waiting.pop(0))
            else:
                self._scatter(scale, rng, len(self._here) // 2 if keeps else 0)
            self._firsts[-1] = 0 if keeps else self.values[-1]
            self._descend(scale)
            # Equal values are not enough: on a plateau they come with any parameters.
            ends.append(self._here)
            same = np.isclose(ends, self.model.best, rtol=1e-3, atol=0).all(axis=1).sum()
            if not waiting and min(same, self.agreement()["n_agreed"]) >= _ENOUGH_AGREEMENT:
                return

    def agreement(self) -> dict[str, Any]:
        # Starts that are stuck on a plateau would all agree, and prove nothing.
        values = np.array(self.values)
        found = agreement(values, self._spread, values < 0.999 * np.array(self._firsts))
        return found | {"n_starts": len(values) - self._dependent}

    def _descend(self, scale: LogScale) -> None:
        """Roughly at first, then precisely for as long as the start is near the best and gains."""
        before, precision = math.inf, 1e-2
        while 0 < self.values[-1] < before * (1 - 1e-9):
            before = self.values[-1] if precision < 1e-2 else math.inf
            self._solve(scale, precision)
            if self.values[-1] > 1.05 * self.model.least + tolerance(0, self._spread):
                return
            precision = 1e-12

    def _measure(self, point: Floats) -> tuple[Floats, float]:
        errors, total = self.model.squares(point)
        if total < self.values[-1]:
            self.values[-1], self._here = total, point
        return errors, total

    def _scatter(self, scale: LogScale, rng: np.random.Generator, kept: int) -> None:
        """Measure random points that share `kept` parameters with the best fit."""
        size = len(self.model.best)
        points = scale.decode(rng.uniform(scale.box[0], scale.box[1], (1 + 5 * size, size)))
        shared = rng.permutation(size)[:kept]
        points[:, shared] = self.model.best[shared]
        totals = np.array([self._measure(point)[1] for point in points])
        self._spread = self._spread or spread_of(totals)

    def _solve(self, scale: LogScale, precision: float) -> None:
        lower, width = scale.box[0], np.maximum(scale.box[1] - scale.box[0], 1e-300)
        unit = math.sqrt(self.values[-1])

        def errors_at(shares: Floats) -> Floats:
            errors, total = self._measure(scale.decode(lower + width * (shares - 1)))
            # A wall turns a step back and, unlike NaN, leaves finite slopes beside it.
            is_usable = total < 1e20 * unit**2
            return errors / unit if is_usable else np.full(len(self.model.errors), 1e10)

        # Shares run from 1 to 2, since SciPy sizes its steps and tolerances by their magnitude.
        shares = 1 + ((scale.encode(self._here) - lower) / width).clip(0, 1)
        options = {"ftol": precision, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": _STEPS}
        least_squares(errors_at, shares, bounds=(1, 2), x_scale="jac", **options)


def _result(model: _Model, found: dict[str, Any]) -> OptimizeResult:
    size, free = model.space.size, model.free
    matrix, at_bounds = np.zeros((size, size)), np.zeros(size, bool)
    result = OptimizeResult(x=model.complete(model.best), fun=model.least, **found)
    result.update(residuals=model.errors, success=math.isfinite(model.least))
    if result.success:
        slopes = jacobian(model, model.best, model.errors, model.box)
        matrix[np.ix_(free, free)] = covariance(slopes, model.least)
        scale = LogScale(model.box, 6)
        gaps = np.abs(scale.encode(model.best) - scale.box).min(axis=0)
        at_bounds[free] = gaps <= 1e-7 * (scale.box[1] - scale.box[0])
    else:
        matrix[:] = np.nan
    result.update(covariance=matrix, standard_errors=np.sqrt(matrix.diagonal()))
    result.update(at_bounds=at_bounds, nfev=model.nfev)
    result.message = _message(result, len(free))
    return result


def _message(result: OptimizeResult, free: int) -> str:
    if not result.success:
        return "No parameters gave finite residuals. Leave any missing measurements out of them."
    notes = [verdict(result)]
    if result.at_bounds.any():
        notes.append(f"Parameters {np.flatnonzero(result.at_bounds).tolist()} lie on a bound.")
    if len(result.residuals) <= free:
        notes.append("Standard errors need more residuals than parameters.")
    elif len(unknown := np.flatnonzero(np.isinf(result.standard_errors))):
        notes.append(f"The data do not determine parameters {unknown.tolist()}.")
    return " ".join(notes)
