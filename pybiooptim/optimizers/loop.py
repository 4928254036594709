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
    """Evaluations made and the best value so far: for the first population, then per generation.

    With constraints the best is the most nearly feasible point, so its value can rise at first.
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
    """Search a box for the least value of `fun(x, *args)`.

    Parameters
    ----------
    fun : callable
        Returns one number. NaN or +inf marks a point as unusable.
    bounds : sequence of (lower, upper), or scipy.optimize.Bounds
        Finite. Equal bounds fix a variable.
    method : str or an optimiser, default "auto"
        "auto" mixes local descents with restarted CMA-ES. The others are "cma", "ga", "clonal",
        "adaptive-ga", "cuckoo" and "pso".
    max_evals : int, optional
        Never passed. Without this, `max_time` or the optimiser's `n_generations`, the limit is
        1,000 per variable and at least 10,000.
    max_time : float, optional
        Seconds. Checked after each call, or after each batch with `batched` or `n_jobs`.
    target : float, optional
        Stop at a feasible value this low. Checked as often as `max_time`.
    batched : bool, default False
        Whether `fun` takes an array (points, variables) and returns one value per point. The number
        of points can change from call to call.
    integrality : sequence of bool, optional
        Which variables are integers.
    constraints : SciPy constraint or a list of them
        Their functions always get one point. A feasible point beats any infeasible one, but
        `fun` is called on both. Points are first moved onto any equalities, to within 1e-6.
    x0 : array, optional
        A point, or rows of points, to put in the first population.
    args : tuple, default ()
        Further arguments of `fun`.
    callback : callable, optional
        Gets an OptimizeResult with the best so far after each generation. It stops the search by
        raising StopIteration or returning True.
    n_jobs : int, optional
        joblib workers that evaluate `fun`; None is 1, or as `joblib.parallel_config` says.
        They change the result only by when `target` and `max_time` are checked.
    progress : bool, default False
        Whether to show a progress bar on standard error.
    rng : int, numpy.random.Generator or None, default None

    Returns
    -------
    scipy.optimize.OptimizeResult
        `x`, `fun`, `nfev`, `nit`, `success`, `message`, `constr_violation` and a `History` as
        `history`. `success` means a finite, feasible value that meets any target, in a run that
        the callback did not stop. It does not prove that the value is the least there is.
        `agreed` says whether at least two independent starts reached that value; `n_agreed` of
        `n_starts` did.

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

    def _step(self, mend: bool = True) -> bool:
        """Measure one batch, moved onto the equalities if `mend`, and say whether to go on."""
        search, constraints = self.search, self.constraints
        told = self.evaluate(self._ask_with_constraints(mend) if constraints else search.ask())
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

    def _ask_with_constraints(self, mend: bool) -> Floats:
        if self.repair and mend:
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
