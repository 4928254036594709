"""A genetic algorithm with clonal selection, after CLONALG (de Castro and Von Zuben, 2002)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_choice, check_number
from pybiooptim._types import Floats, Integers
from pybiooptim.optimizers.base import Search
from pybiooptim.optimizers.ga import GA, GARun
from pybiooptim.optimizers.selection import rank_fitness, reciprocal_fitness, unit_scaled


@dataclass(repr=False, kw_only=True)
class ClonalGA(GA):
    """A genetic algorithm that also searches closely around its best points.

    After each generation of a `GA`, the best individuals are cloned and the clones mutated. The
    elites are clonal selection's memory set, and affinity is the fitness that `selection` uses.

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
    cloned_share : float, default 0.05
        The share of the population that is cloned, best first.
    clone_factor : float, default 0.1
        β: the individual of rank i gets β · population_size / i clones, and at least one.
    affinity_decay : float, default 2.0
        ρ: a clone's noise is exp(-ρ · affinity) units, with affinity from 0 (worst) to 1 (best).
    hypermutation_unit : {"population", "box"}, default "population"
        That unit is half the range of the variable in the population, or in the bounds.
    fresh_share : float, default 0.01
        The share of the population, worst first, that is drawn afresh in each generation.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.ClonalGA(cloned_share=0.1)
    >>> result = pbo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, method, rng=0)
    >>> result.x.round(2)
    array([1., 1., 1.])
    """

    cloned_share: float = 0.05
    clone_factor: float = 0.1
    affinity_decay: float = 2.0
    hypermutation_unit: str = "population"
    fresh_share: float = 0.01

    def _checked_run(self) -> type[Search[Any]]:
        super()._checked_run()
        check_number("cloned_share", self.cloned_share, 0, 1, "(]")
        check_number("clone_factor", self.clone_factor, 0, 100, "(]")
        check_number("affinity_decay", self.affinity_decay, 0)
        check_choice("hypermutation_unit", self.hypermutation_unit, ("population", "box"))
        check_number("fresh_share", self.fresh_share, 0, 1, "[)")
        return ClonalRun


def clone_counts(size: int, cloned_share: float, clone_factor: float) -> Integers:
    """The number of clones of each cloned individual, best first."""
    ranks = np.arange(1, max(1, round(cloned_share * size)) + 1)
    return np.maximum(1, np.floor(clone_factor * size / ranks + 0.5)).astype(np.int64)


class ClonalRun(GARun[ClonalGA]):
    phases = 2
    usual_size = 70

    def _prepare(self) -> None:
        super()._prepare()
        settings = self.settings
        counts = clone_counts(self.size, settings.cloned_share, settings.clone_factor)
        self._check_memory(int(counts.sum()))
        self._cloned = np.arange(len(counts)).repeat(counts)
        self._fresh = min(round(settings.fresh_share * self.size), self.size - 1)
        self._rank_sizes = self._mutation_sizes(rank_fitness(self.size))
        self._box_units = (self.box[1] - self.box[0]) / 2

    def _mutation_sizes(self, fitness: Floats) -> Floats:
        return np.exp(-self.settings.affinity_decay * unit_scaled(fitness)[self._cloned])

    def _propose(self) -> Floats:
        if self.phase == 0:
            return super()._propose()
        sizes, units = self._rank_sizes, self._box_units
        if self.settings.selection == "roulette":
            sizes = self._mutation_sizes(reciprocal_fitness(self.scores))
        if self.settings.hypermutation_unit == "population":
            # Without the places of the fresh points, which lie all over the box.
            settled = self.points[: self.size - self._fresh]
            units = (settled.max(axis=0) - settled.min(axis=0)) / 2
        clones = kernels.operators.hypermutate(
            self.points, self._cloned, sizes, units, self.box, self._next_key()
        )
        return np.concatenate((clones, self._scatter(self._fresh)))

    def _absorb(self, points: Floats, scores: Floats) -> None:
        if self.phase == 0:
            super()._absorb(points, scores)
            return
        clones, kept = len(self._cloned), self.size - self._fresh
        kernels.operators.replace(
            self.points, self.scores, points[:clones], scores[:clones], self._cloned, False
        )
        self.points[kept:], self.scores[kept:] = points[clones:], scores[clones:]
        self._adopt(self.points, self.scores)
