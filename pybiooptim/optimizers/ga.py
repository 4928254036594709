"""A real-coded genetic algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_choice, check_integer, check_number
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search
from pybiooptim.optimizers.selection import (
    SELECTIONS,
    SortedSearch,
    rank_fitness,
    reciprocal_fitness,
)

# The number of parents; then the weight's range, and whether each gene draws its own.
CROSSOVERS = {
    "three-parent": (3, 0.35, 1.1, False),
    "blend": (2, -0.5, 1.5, True),
    "arithmetic": (2, 0.0, 1.0, False),
}


@dataclass(repr=False, kw_only=True)
class GA(Optimizer):
    """A real-coded genetic algorithm: selection, crossover, non-uniform mutation and elitism.

    A point is an individual, and each of its variables is a gene.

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
    crossover : {"three-parent", "blend", "arithmetic"}, default "three-parent"
        "three-parent" moves the best of three parents along the difference of the other two.
        "blend" draws each gene from around two parents' genes. "arithmetic" takes a point on the
        line between two parents.
    crossover_rate : float, default 1.0
        The share of children that are crossed. The others start as copies of a parent.
    gene_rate : float or None, default None
        The share of a crossed child's genes that are crossed. None is 0.95 up to 10 variables, and
        falls toward 0.45 with more.
    mutation_rate : float or None, default None
        The share of genes that mutate. None is 0.2 divided by the number of variables.
    mutation_decay : float, default 3.0
        How quickly mutations shrink over the run; 0 keeps them wide.
    n_elites : int or None, default None
        How many of the best parents compete with the children for a place. None is all.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.GA(population_size=40)
    >>> result = pbo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, method, rng=0)
    >>> result.x.round(2)
    array([1., 1., 1.])
    """

    selection: str = "rank"
    crossover: str = "three-parent"
    crossover_rate: float = 1.0
    gene_rate: float | None = None
    mutation_rate: float | None = None
    mutation_decay: float = 3.0
    n_elites: int | None = None

    def _checked_run(self) -> type[Search[Any]]:
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("crossover", self.crossover, CROSSOVERS)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        for name in ("gene_rate", "mutation_rate"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0, 1)
        check_number("mutation_decay", self.mutation_decay, 0)
        if self.n_elites is not None:
            check_integer("n_elites", self.n_elites, 0)
        return GARun


class GARun[Settings: GA](SortedSearch[Settings]):
    usual_size = 80

    def _prepare(self) -> None:
        settings = self.settings
        self._rank_wheel = rank_fitness(self.size).cumsum()
        self._crossover_rates = np.full(self.size, float(settings.crossover_rate))
        rate, elites = settings.mutation_rate, settings.n_elites
        self._mutation_rate = 0.2 / self.space.size if rate is None else float(rate)
        usual_gene_rate = min(0.95, 0.45 + 5 / self.space.size)
        self._gene_rate = float(
            usual_gene_rate if settings.gene_rate is None else settings.gene_rate
        )
        self._elites = self.size if elites is None else min(int(elites), self.size)

    def _propose(self) -> Floats:
        settings, operators, box = self.settings, kernels.operators, self.box
        by_rank = settings.selection == "rank"
        wheel = self._rank_wheel if by_rank else reciprocal_fitness(self.scores).cumsum()
        count, low, high, per_gene = CROSSOVERS[settings.crossover]
        parents = operators.spin(wheel, count, self.size, count == 3, self._next_key())
        rates, gene_rate = self._crossover_rates, self._gene_rate
        children = operators.recombine(
            self.points, parents, rates, low, high, per_gene, gene_rate, box, self._next_key()
        )
        reach = (1 - self._progress()) ** settings.mutation_decay
        operators.mutate(children, self._mutation_rate, reach, box, self._next_key())
        return children

    def _absorb(self, points: Floats, scores: Floats) -> None:
        self.points, self.scores = kernels.operators.survivors(
            self.points, self.scores, self._elites, points, scores
        )
