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
    """After each generation of a `GA`, the best individuals are cloned and the clones hypermutated.

    Parameters
    ----------
    population_size, n_generations, restart, selection, crossover, crossover_rate, gene_rate, \
mutation_rate, mutation_decay, n_elites
        As for `GA`. The elites are the memory set. `selection` also defines affinity.
    cloned_share : float
        The share of the population that is cloned, best first.
    clone_factor : float
        β: the individual of rank i gets β · population_size / i clones, and at least one.
    affinity_decay : float
        ρ: a clone's noise is exp(-ρ · affinity) units, with affinity from 0 (worst) to 1 (best).
    hypermutation_unit : {"population", "box"}
        That unit is half the range of the variable in the population, or in the bounds.
    fresh_share : float
        The share of the population, worst first, that is drawn afresh in each generation.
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
