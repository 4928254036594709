"""The covariance matrix adaptation evolution strategy (Hansen and Ostermeier, 2001)."""

from dataclasses import dataclass
from typing import Any

from pybiooptim._parameters import check_choice, check_memory, check_number
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search
from pybiooptim.optimizers.distribution import STEP_SIZE, Distribution, centre, grown, usual_size


@dataclass(repr=False, kw_only=True)
class CMAES(Optimizer):
    """CMA-ES: samples a normal distribution, whose mean, size and shape follow the best points.

    Parameters
    ----------
    population_size : int or None, default None
        Points in a generation, until the first restart. None is 6 + 3 ln(variables).
    n_generations : int or None, default None
        Generations after the first population. None runs to the evaluation limit.
    restart : bool, default True
        Whether to start afresh when a run has converged or stalled.
    step_size : float, default 0.15
        The first standard deviation, as a share of each variable's range.
    population_growth : float, default 2.0
        Each restart multiplies the population by this. 1 keeps every batch the same size.
    diagonal : bool or None, default None
        Whether to learn the variances alone, without correlations. None does so beyond 100
        variables.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> search = pbo.CMAES().start([(-5, 5)] * 3, max_evals=1000, rng=0)
    >>> while not search.done:
    ...     search.tell(((search.ask() - 1) ** 2).sum(axis=1))
    >>> search.x.round(3)
    array([1., 1., 1.])
    """

    step_size: float = STEP_SIZE
    population_growth: float = 2.0
    diagonal: bool | None = None

    def _checked_run(self) -> type[Search[Any]]:
        check_number("step_size", self.step_size, 0, 0.25, "(]")
        check_number("population_growth", self.population_growth, 1, 10)
        check_choice("diagonal", self.diagonal, (None, True, False))
        return CMARun


class CMARun(Search[CMAES]):
    """Each run begins with a scattered population, whose better half gives the first mean."""

    def _default_size(self, evaluations: int) -> int:
        return max(usual_size(len(self.space.unfixed())), len(self.space.starts))

    def _prepare(self) -> None:
        self._unrounded_size = float(self.size)
        if self.settings.diagonal is not None and not self.settings.diagonal:
            count = len(self.space.unfixed())
            check_memory(f"A covariance of {count} variables", count**2, "Use diagonal=True.")

    def _adopt(self, points: Floats, scores: Floats) -> None:
        given = 0 if self.nfev else len(self.space.starts)
        mean = centre(points, scores[: given or None], 1 if given else self.size // 2)
        step_size, diagonal = float(self.settings.step_size), self.settings.diagonal
        self.distribution = Distribution(self.space, mean, step_size, self.size, diagonal)

    def _propose(self) -> Floats:
        return self.distribution.sample(self._next_key())

    def _absorb(self, points: Floats, scores: Floats) -> None:
        self.scores = scores
        self.distribution.adapt(scores)

    def _has_converged(self) -> bool:
        if not self.distribution.has_ended(self.scores, self._record, settling=1e-3):
            return False
        growth = float(self.settings.population_growth)
        self._unrounded_size = grown(self._unrounded_size, growth, self.space.size)
        self.size = round(self._unrounded_size)
        return True
