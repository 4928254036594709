"""A Gray-coded genetic algorithm whose crossover and mutation rates adapt to fitness."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_choice, check_integer, check_number, refuse
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search
from pybiooptim.optimizers.ga import CROSSOVERS
from pybiooptim.optimizers.selection import (
    SELECTIONS,
    SortedSearch,
    rank_fitness,
    reciprocal_fitness,
)

# The levels of a gene must be whole numbers that a float64 holds exactly.
MAX_BITS = 52


@dataclass(repr=False, kw_only=True)
class AdaptiveGA(Optimizer):
    """A Gray-coded genetic algorithm that disturbs its fittest individuals least.

    Blend crossover acts on the decoded genes, and a mutation flips one bit of a gene's Gray code.
    A child replaces its parent only if it is better, and the best individual always survives.

    Parameters
    ----------
    population_size : int or None, default None
        Points in a generation. None chooses it from the number of variables and the evaluation
        limit.
    n_generations : int or None, default None
        Generations after the first population. None runs to the evaluation limit.
    restart : bool, default True
        Whether to draw a new population once half of it shares the best value.
    selection : {"rank", "roulette"}, default "rank"
        A parent's chance falls linearly with its rank, or is proportional to 1 / value.
        Roulette uses rank too while the best value is not positive.
    crossover_rate : float, default 1.0
        The chance of crossover for parents of mean fitness or less.
    mutation_rate : float or None, default None
        The share of genes that mutate at mean fitness or less. None is 1 divided by the number of
        variables, and at most 0.5.
    rate_floor : float, default 0.8
        Both rates fall linearly from the mean fitness to this share of themselves at the best.
    n_bits : int, default 24
        Bits per gene, up to 52.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.AdaptiveGA(n_bits=16)
    >>> result = pbo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, method, rng=0)
    >>> result.x.round(2)
    array([1., 1., 1.])
    """

    selection: str = "rank"
    crossover_rate: float = 1.0
    mutation_rate: float | None = None
    rate_floor: float = 0.8
    n_bits: int = 24

    def _checked_run(self) -> type[Search[Any]]:
        check_choice("selection", self.selection, SELECTIONS)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        if self.mutation_rate is not None:
            check_number("mutation_rate", self.mutation_rate, 0, 1)
        check_number("rate_floor", self.rate_floor, 0, 1)
        check_integer("n_bits", self.n_bits, 1)
        if self.n_bits > MAX_BITS:
            refuse("n_bits", self.n_bits, f"at most {MAX_BITS}")
        return AdaptiveRun


def rate_shares(fitness: Floats, floor: float) -> Floats:
    """1 up to the mean fitness, then down to `floor` at the best, which is first.

    If all are equally fit the population needs stirring, and all get 1.
    """
    best = fitness[0]
    lead = best - fitness.sum() / len(fitness)
    if not lead > 1e-12 * best:
        return np.ones(len(fitness))
    return np.minimum(floor + (best - fitness) * ((1 - floor) / lead), 1.0)


class AdaptiveRun(SortedSearch[AdaptiveGA]):
    usual_size = 60

    def _prepare(self) -> None:
        rate = self.settings.mutation_rate
        self._mutation_rate = min(0.5, 1 / self.space.size) if rate is None else float(rate)
        self._by_rank = self._wheel_and_shares(rank_fitness(self.size))

    def _wheel_and_shares(self, fitness: Floats) -> tuple[Floats, Floats]:
        return fitness.cumsum(), rate_shares(fitness, self.settings.rate_floor)

    def _encoded(self, points: Floats, mutation_rates: Floats) -> Floats:
        bits = int(self.settings.n_bits)
        kernels.operators.flip_gray(points, mutation_rates, bits, self.box, self._next_key())
        return points

    def _scatter(self, count: int) -> Floats:
        return self._encoded(super()._scatter(count), np.zeros(count))

    def _propose(self) -> Floats:
        wheel, shares = self._by_rank
        if self.settings.selection == "roulette":
            wheel, shares = self._wheel_and_shares(reciprocal_fitness(self.scores))
        count, low, high, per_gene = CROSSOVERS["blend"]
        parents = kernels.operators.spin(wheel, count, self.size, False, self._next_key())
        self._parents = parents[0]
        own, mates = shares[parents]
        # The fitter of the two parents sets the crossover rate.
        rates = np.minimum(own, mates) * self.settings.crossover_rate
        children = kernels.operators.recombine(
            self.points, parents, rates, low, high, per_gene, 1.0, self.box, self._next_key()
        )
        return self._encoded(children, own * self._mutation_rate)

    def _absorb(self, points: Floats, scores: Floats) -> None:
        winners = self.points.take(self._parents, axis=0), self.scores.take(self._parents, axis=0)
        kernels.operators.replace(*winners, points, scores, self._rows, False)
        self.points, self.scores = kernels.operators.survivors(
            self.points, self.scores, 1, *winners
        )
