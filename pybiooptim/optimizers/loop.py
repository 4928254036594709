"""`minimize`: the one loop that drives every optimiser."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from time import monotonic
from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pybiooptim._parameters import check_choice, check_number, refuse
from pybiooptim._types import Floats, Integers, Seed
from pybiooptim.optimizers.agreement import verdict
from pybiooptim.optimizers.auto import Auto
from pybiooptim.optimizers.base import NO_VIOLATIONS, Optimizer, Search
from pybiooptim.optimizers.constraints import Constraint, read_constraints, repair_for
from pybiooptim.optimizers.names import resolve
from pybiooptim.optimizers.objective import Objective

_TARGET = "The target value was reached."
_TIME = "The time limit was reached."
_CALLBACK = "The callback stopped the search."


@dataclass
class History:
    """How a search improved: one entry for the first population, then one per generation.

    Attributes
    ----------
    nfev : ndarray of int
        The evaluations made so far.
    fun : ndarray of float
        The best value so far. With constraints the best is the most nearly feasible point, so its
        value can rise at first.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.GA(population_size=10, n_generations=3)
    >>> pbo.minimize(lambda x: x @ x, [(-5, 5)] * 2, method, rng=0).history.nfev
    array([10, 20, 30, 40])
    """

    nfev: Integers
    fun: Floats


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    method: str | Optimizer = "auto",
    *,
    max_evals: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    batched: bool = False,
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    x0: ArrayLike | None = None,
    args: Any = (),
    callback: Callable[[OptimizeResult], Any] | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    rng: Seed = None,
) -> OptimizeResult:
    """Search within bounds for the least value of a function. It needs no derivatives.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` returns one number. NaN or +inf marks a point as unusable.
    bounds : sequence of (lower, upper), or scipy.optimize.Bounds
        The range of each variable, which must be finite. Equal bounds fix a variable.
    method : str or Optimizer, default "auto"
        "auto" mixes local descents with restarted CMA-ES. The other names are "cma", "ga",
        "clonal", "adaptive-ga", "cuckoo" and "pso". To change a method's settings, give an object
        such as ``PSO(population_size=20)``.
    max_evals : int or None, default None
        The most points to evaluate. Without this, `max_time` or the optimiser's `n_generations`,
        the limit is 1,000 per variable and at least 10,000.
    max_time : float or None, default None
        Stop after so many seconds. It is checked after each call, or after each batch of points
        with `batched` or `n_jobs`.
    target : float or None, default None
        Stop at a feasible value this low. It is checked as often as `max_time`.
    batched : bool, default False
        Whether `fun` takes an array (points, variables) and returns one value per point. The number
        of points can change from call to call.
    integrality : sequence of bool or None, default None
        True for each variable that must be a whole number.
    constraints : SciPy constraint, dict or a list of them, default ()
        Their functions always get one point. A feasible point beats any infeasible one, but
        `fun` is called on both. Points are first moved onto any equalities, to within 1e-6.
    x0 : array or None, default None
        A point, or rows of points, to put in the first population.
    args : tuple, default ()
        Further arguments of `fun`.
    callback : callable or None, default None
        Gets an OptimizeResult with the best so far after each generation. It stops the search by
        raising StopIteration or returning True.
    n_jobs : int or None, default None
        joblib workers that evaluate `fun`; None is 1, or as `joblib.parallel_config` says.
        They change the result only by when `target` and `max_time` are checked.
    progress : bool, default False
        Whether to show a progress bar on standard error.
    rng : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Returns
    -------
    scipy.optimize.OptimizeResult
        It has these fields.

        - ``x``, ``fun``, ``constr_violation``: the best point, its value, and how far it is from
          meeting the constraints.
        - ``success``, ``message``: whether the value is finite and feasible and meets any target,
          in a run that the callback did not stop. That does not prove it the least there is.
        - ``agreed``, ``n_agreed``, ``n_starts``: whether at least two independent starts reached
          that value, how many did, and how many there were.
        - ``nfev``, ``nit``, ``history``: the evaluations, the generations, and a `History`.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> result = pbo.minimize(lambda x: (x[0] - 1) ** 2 + (x[1] + 2) ** 2, [(-5, 5)] * 2, rng=0)
    >>> result.x.round(6), result.agreed
    (array([ 1., -2.]), True)
    """
    _check_arguments(fun, max_time, target, batched, callback, n_jobs, progress)
    optimizer = (
        Auto() if isinstance(method, str) and method == "auto" else resolve(method, also="auto")
    )
    search = optimizer.start(bounds, max_evals=max_evals, integrality=integrality, x0=x0, rng=rng)
    if max_time is not None and max_evals is None:
        search.max_evals = math.inf
    objective = Objective(fun, args if isinstance(args, tuple) else (args,), batched)
    loop = _Loop(search, objective, read_constraints(constraints, search.space.size), callback)
    loop.limit(max_time, target)
    with ExitStack() as stack:
        workers = joblib.effective_n_jobs(n_jobs)
        if workers > 1:
            loop.spread(stack.enter_context(joblib.Parallel(n_jobs)), workers)
        if progress:
            loop.show = _open_progress_bar(stack)
        return loop.run()


def _check_arguments(
    fun: Any, max_time: Any, target: Any, batched: Any, callback: Any, n_jobs: Any, progress: Any
) -> None:
    if not callable(fun):
        refuse("fun", fun, "a function")
    if callback is not None and not callable(callback):
        refuse("callback", callback, "a function or None")
    if max_time is not None:
        check_number("max_time", max_time, 0, ends="(]")
    if target is not None:
        check_number("target", target, -math.inf)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        refuse("n_jobs", n_jobs, "None or a whole number other than 0")
    check_choice("batched", batched, (True, False))
    check_choice("progress", progress, (True, False))


def _open_progress_bar(stack: ExitStack) -> Callable[[float, float], None]:
    # Imported here, since most runs show no bar.
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), redirect_stdout=False))
    task = bar.add_task("", total=1)
    return lambda share, best: bar.update(task, completed=share, description=f"best {best:.6g}")


class _Loop:
    """Asks, evaluates and tells until a limit is reached."""

    def __init__(
        self,
        search: Search[Any],
        objective: Objective,
        constraints: list[Constraint],
        callback: Callable[[OptimizeResult], Any] | None,
    ) -> None:
        self.search, self.objective = search, objective
        self.constraints, self.callback = constraints, callback
        self.repair = repair_for(constraints, search.space)
        self.evaluate = objective.evaluate
        self.violations = NO_VIOLATIONS
        self.show: Callable[[float, float], None] | None = None
        self.reason: str | None = None
        self.counts: list[int] = []
        self.values: list[float] = []

    def limit(self, max_time: float | None, target: float | None) -> None:
        self.started, self.max_time = monotonic(), max_time or math.inf
        self.target = math.nan if target is None else target
        self.has_limits = max_time is not None or target is not None
        if self.has_limits and not self.objective.batched:
            self.evaluate = lambda points: self.objective.evaluate_until(points, self._is_enough)

    def spread(self, parallel: joblib.Parallel, workers: int) -> None:
        self.evaluate = lambda points: self.objective.evaluate_on(parallel, workers, points)

    def run(self) -> OptimizeResult:
        self.search._lead(self._step, self.constraints)
        return self._result(self.reason, History(np.array(self.counts), np.array(self.values)))

    def _step(self, repair: bool = True) -> bool:
        """Measure one batch, moved onto the equalities if `repair`, and say whether to go on."""
        search, constraints = self.search, self.constraints
        told = self.evaluate(self._ask_with_constraints(repair) if constraints else search.ask())
        search._advance(told, self.violations[: len(told)] if constraints else NO_VIOLATIONS)
        if self.has_limits:
            self.reason = self._limit_reached()
        if not search.phase or search.done or self.reason:
            self.counts.append(search.nfev)
            self.values.append(search.fun)
            if self.show:
                self.show(max(search._progress(), self._time_used()), search.fun)
            if self.callback is not None and self._callback_stops():
                self.reason = self.reason or _CALLBACK
        return not (search.done or self.reason)

    def _ask_with_constraints(self, repair: bool) -> Floats:
        if self.repair and repair:
            self.repair.apply(self.search._next_points())
        points = self.search.ask()
        self.violations = np.sum([c.violations(points) for c in self.constraints], axis=0)
        return points

    def _time_used(self) -> float:
        return (monotonic() - self.started) / self.max_time

    def _is_enough(self, index: int, value: float) -> bool:
        on_target = value <= self.target and (not self.constraints or self.violations[index] == 0)
        return on_target or self._time_used() >= 1

    def _limit_reached(self) -> str | None:
        search, time_used = self.search, self._time_used()
        # The clock steers the schedules only if nothing else can, so other runs stay repeatable.
        if search.max_evals == search.max_generations == math.inf:
            search.time_used = min(time_used, 1.0)
        if search.fun <= self.target and search.violation == 0:
            return _TARGET
        return _TIME if time_used >= 1 else None

    def _callback_stops(self) -> bool:
        assert self.callback is not None
        try:
            answer = self.callback(self._best())
        except StopIteration:
            return True
        return answer is True or answer is np.True_

    def _best(self) -> OptimizeResult:
        search = self.search
        return OptimizeResult(
            x=search.x,
            fun=search.fun,
            nfev=search.nfev,
            nit=search.nit,
            constr_violation=search.violation,
        )

    def _result(self, reason: str | None, history: History) -> OptimizeResult:
        search, failure = self.search, None
        if reason is None:
            limit = "evaluation" if search.nfev >= search.max_evals else "generation"
            reason = f"The {limit} limit was reached."
        if search.fun == -math.inf:
            failure = "The objective is not finite at x: it returned minus infinity."
        elif not math.isfinite(search.fun):
            failure = "No finite value was found: the objective returned only NaN or infinity."
        elif search.violation != 0:
            failure = (
                f"No feasible point was found: x violates the constraints by {search.violation:g}."
            )
        elif search.fun > self.target:
            failure = "The target value was not reached."
        result = self._best()
        success = failure is None and reason != _CALLBACK
        message = f"{failure} {reason}" if failure else reason
        result.update(success=success, message=message, history=history, **search._agreement())
        if success:
            result.message += f" {verdict(result)}"
        return result
