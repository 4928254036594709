"""What all optimisers share: settings that hold no state, and the ask/tell run that they start."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pybiooptim import kernels
from pybiooptim._configurable import Configurable
from pybiooptim._parameters import check_choice, check_integer, check_memory, make_rng, refuse
from pybiooptim._types import Floats, Seed
from pybiooptim.optimizers.agreement import agreement, spread_of
from pybiooptim.optimizers.constraints import Constraint
from pybiooptim.optimizers.space import Space, as_floats, whole

NO_VIOLATIONS = np.empty(0)
# Generations between checks for a population that has converged.
RESTART_INTERVAL = 8


def best_and_middle(scores: Floats) -> list[tuple[float, float]]:
    """The best score and the median one."""
    order = np.lexsort(scores.T[::-1])
    rows = order.item(0), order.item(len(order) // 2)
    return [(scores.item(row, 0), scores.item(row, 1)) for row in rows]


@dataclass(repr=False)
class Optimizer(Configurable, ABC):
    """The settings of an algorithm. They work with scikit-learn's `clone` and grid searches.

    Parameters
    ----------
    population_size : int or None, default None
        Points in a generation. None chooses it from the number of variables and the evaluation
        limit.
    n_generations : int or None, default None
        Generations after the first population. None runs to the evaluation limit.
    restart : bool, default True
        Whether to draw a new population once half of it shares the best value.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.GA(40).set_params(n_generations=30)
    GA(population_size=40, n_generations=30)
    """

    population_size: int | None = None
    n_generations: int | None = None
    _: KW_ONLY
    restart: bool = True

    def start(
        self,
        bounds: Any,
        *,
        max_evals: int | None = None,
        integrality: ArrayLike | None = None,
        x0: ArrayLike | None = None,
        rng: Seed = None,
    ) -> Search[Any]:
        """Begin a search whose points you evaluate yourself, with `ask` and `tell`.

        Parameters
        ----------
        bounds : sequence of (lower, upper), or scipy.optimize.Bounds
            The range of each variable, which must be finite. Equal bounds fix a variable.
        max_evals : int or None, default None
            The most points to ask for. Without this or `n_generations`, the limit is 1,000 per
            variable and at least 10,000.
        integrality : sequence of bool or None, default None
            True for each variable that must be a whole number.
        x0 : array or None, default None
            A point, or rows of points, to put in the first population.
        rng : int, numpy.random.Generator or None, default None
            The seed of the random numbers. The same seed gives the same result.

        Returns
        -------
        Search
            The search, with a copy of the present settings.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> search = pbo.GA(20).start([(-5, 5)] * 2, max_evals=1000, rng=0)
        >>> while not search.done:
        ...     points = search.ask()
        ...     search.tell([(a - 1) ** 2 + (b - 2) ** 2 for a, b in points])
        >>> search.x.round(1), search.nfev
        (array([1., 2.]), 1000)
        """
        if self.population_size is not None:
            check_integer("population_size", self.population_size, 2)
        if self.n_generations is not None:
            check_integer("n_generations", self.n_generations, 0)
        if (max_evals := whole(max_evals)) is not None:
            check_integer("max_evals", max_evals, 1)
        check_choice("restart", self.restart, (True, False))
        run = self._checked_run()
        return run(copy.copy(self), Space(bounds, integrality, x0), max_evals, make_rng(rng, "rng"))

    @abstractmethod
    def _checked_run(self) -> type[Search[Any]]:
        """Check the algorithm's own settings, and return the class that runs it."""


class Search[Settings: Optimizer](ABC):
    """One run of an optimiser: `ask` for points, measure them, and `tell` the values.

    An optimiser's `start` makes it. It can be pickled between any two calls.

    Attributes
    ----------
    x : ndarray or None
        The best point so far, or None before the first `tell`.
    fun : float
        Its value.
    violation : float
        How far it is from meeting the constraints, 0 if it meets them.
    nfev : int
        The number of values told.
    nit : int
        Generations completed after the first population.
    done : bool
        Whether `max_evals` or `n_generations` has been reached.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> search = pbo.GA(20).start([(-5, 5)] * 2, max_evals=1000, rng=0)
    >>> while not search.done:
    ...     points = search.ask()
    ...     search.tell([(a - 1) ** 2 + (b - 2) ** 2 for a, b in points])
    >>> search.x.round(1), search.nfev
    (array([1., 2.]), 1000)
    """

    # Batches of points in one generation.
    phases: ClassVar[int] = 1
    # The default population for 10 variables and 10,000 evaluations.
    usual_size: ClassVar[int]

    points: Floats
    scores: Floats

    def __init__(
        self, settings: Settings, space: Space, max_evals: int | None, rng: np.random.Generator
    ) -> None:
        self.settings, self.space, self.box = settings, space, space.box
        self.usual_evals = usual_evals = max(10_000, 1_000 * space.size)
        self.size = int(settings.population_size or self._default_size(max_evals or usual_evals))
        if len(space.starts) > self.size:
            raise ValueError(f"x0 has {len(space.starts)} rows, but population_size={self.size}.")
        self._check_memory(self.size)
        generations = settings.n_generations
        self.max_generations = math.inf if generations is None else int(generations)
        self.max_evals = (
            int(max_evals or usual_evals) if max_evals or generations is None else math.inf
        )
        self.fun = self.violation = math.nan
        self.nfev = self.nit = 0
        self.done = False
        # The share of a time limit that is used, where that is the only limit.
        self.time_used = 0.0
        self.phase = 0
        self._best: Floats | None = None
        self._record = (math.inf, math.inf)
        # The best score of each independent start, and the row of the last batch that was best.
        self._starts: list[tuple[float, float]] = []
        self._leader, self._spread = 0, 0.0
        self._key = int(rng.integers(2**60))
        self._needs_population = True
        self._pending: Floats | None = None
        self._rows = np.arange(self.size)
        self._prepare()

    @property
    def x(self) -> Floats | None:
        return None if self._best is None else self.space.decode(self._best)

    def ask(self) -> Floats:
        """The next points to measure. Until `tell`, it gives the same ones again.

        Returns
        -------
        ndarray of shape (points, variables)
            One point per row.
        """
        return self.space.decode(self._next_points())

    def _next_points(self) -> Floats:
        """The pending points themselves, with integers not yet rounded."""
        if self._pending is None:
            if self.done:
                raise ValueError("This search is done: max_evals or n_generations is reached.")
            points = self._draw_population() if self._needs_population else self._propose()
            room = self.max_evals - self.nfev
            self._pending = points if len(points) <= room else points[: int(room)]
            self._is_cut_short = len(points) > room
        return self._pending

    def tell(self, values: ArrayLike, violations: ArrayLike | None = None) -> None:
        """Report the values of the points that `ask` gave.

        Parameters
        ----------
        values : sequence of float
            One per point, in order; lower is better. NaN marks a failed measurement.
        violations : sequence of float or None, default None
            How far each point is from meeting your constraints, 0 if it meets them.
        """
        if self._pending is None:
            raise ValueError("There is nothing to tell: call ask() first.")
        count = len(self._pending)
        allowed = f"one number for each of the {count} points asked"
        told = as_floats("values", values, allowed)
        if told.shape != (count,):
            refuse("values", values, allowed)
        excess = NO_VIOLATIONS
        if violations is not None:
            excess = as_floats("violations", violations, allowed)
            if excess.shape != (count,) or (excess < 0).any():
                refuse("violations", violations, allowed + ", none below 0")
        self._advance(told, excess)

    def _advance(self, values: Floats, violations: Floats) -> None:
        """`tell` without its checks. Values for only the first points end the run."""
        points = self._pending
        assert points is not None
        scores, best, violation, value = kernels.operators.score(values, violations)
        if self._needs_population:
            self._begin_start()
            self._spread = self._spread or spread_of(values)
        score = violation, value
        if score < self._starts[-1]:
            self._starts[-1], self._leader = score, best
        if score < self._record or self._best is None:
            self._best, self.fun = points[best].copy(), float(values[best])
            self.violation = float(violations[best]) if len(violations) else 0.0
            self._record = score
        if self._is_cut_short or len(values) < len(points):
            self.done = True
        elif self._needs_population:
            self._adopt(points, scores)
            self._needs_population = False
            self.nit += self.nfev > 0
        else:
            self._absorb(points, scores)
            self.phase = (self.phase + 1) % self.phases
            if not self.phase:
                self.nit += 1
                if self.settings.restart and not self.nit % RESTART_INTERVAL:
                    self._needs_population = self._has_converged()
        self._pending = None
        self.nfev += len(values)
        self.done = self.done or self.nfev >= self.max_evals or self.nit >= self.max_generations

    def _lead(self, step: Callable[..., bool], constraints: list[Constraint]) -> None:
        """Run under `minimize`, whose `step` has one batch measured and says whether to go on."""
        while step():
            pass

    def _begin_start(self) -> None:
        self._starts.append((math.inf, math.inf))

    def _agreement(self) -> dict[str, Any]:
        values = [math.inf if violation else value for violation, value in self._starts]
        return agreement(np.array(values), self._spread)

    def _progress(self) -> float:
        """From 0 at the start to 1 at whichever limit comes first."""
        generations = self.nit / self.max_generations if self.max_generations else 1.0
        return max(self.nfev / self.max_evals, generations, self.time_used)

    def _next_key(self) -> int:
        self._key += 1
        return self._key

    def _default_size(self, evaluations: int) -> int:
        # A longer run can afford a larger population. Few variables do not need one, and many
        # need the generations more.
        tens = self.space.size / 10
        scale = (min(evaluations, 10**6) / 10_000) ** 0.4 * min(tens**0.3, tens**-0.15)
        return max(8, round(self.usual_size * scale), len(self.space.starts))

    def _check_memory(self, count: int) -> None:
        what = f"A batch of {count} points with {self.space.size} variables"
        check_memory(what, count * (self.space.size + 2), "Lower population_size.")

    def _draw_population(self) -> Floats:
        points = self._scatter(self.size)
        if not self.nfev:
            points[: len(self.space.starts)] = self.space.starts
        return points

    def _scatter(self, count: int) -> Floats:
        return kernels.operators.scatter(count, self.box, self._next_key())

    def _has_converged(self) -> bool:
        best, middle = self._best_and_middle_scores()
        return math.isclose(best[0], middle[0], rel_tol=1e-14) and math.isclose(
            best[1], middle[1], rel_tol=1e-14
        )

    def _best_and_middle_scores(self) -> Sequence[Sequence[float]]:
        return best_and_middle(self.scores)

    @abstractmethod
    def _prepare(self) -> None:
        """Work out what stays the same for the whole run."""

    @abstractmethod
    def _adopt(self, points: Floats, scores: Floats) -> None:
        """Take a newly drawn population."""

    @abstractmethod
    def _propose(self) -> Floats:
        """The points of the current phase."""

    @abstractmethod
    def _absorb(self, points: Floats, scores: Floats) -> None:
        """Take the scores of the proposed points."""
