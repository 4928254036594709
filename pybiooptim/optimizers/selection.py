"""What the genetic algorithms share: a population kept best first, and its fitness."""

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search

SELECTIONS = ("rank", "roulette")


def rank_fitness(size: int) -> Floats:
    """From 1 for the best in equal steps to 1 / size for the worst."""
    return np.arange(size, 0, -1) / size


def reciprocal_fitness(scores: Floats) -> Floats:
    """The papers' fitness 1 / value, for scores that are best first, scaled so the best has 1.

    Infeasible and failed points get 0. It means nothing unless the best point is feasible with a
    positive value, so rank stands in for it otherwise.
    """
    violation, best = scores[0].tolist()
    if violation > 0 or best <= 0:
        return rank_fitness(len(scores))
    if scores[-1, 0] == 0:
        return best / scores[:, 1]
    return best / np.where(scores[:, 0] == 0, scores[:, 1], np.inf)


def unit_scaled(fitness: Floats) -> Floats:
    """Fitness, best first, scaled from 1 to 0. All 1 if all are equal."""
    span = fitness[0] - fitness[-1]
    return (fitness - fitness[-1]) / span if span > 0 else np.ones(len(fitness))


class SortedSearch[Settings: Optimizer](Search[Settings]):
    """A run whose population is kept best first."""

    def _adopt(self, points: Floats, scores: Floats) -> None:
        self.points, self.scores = kernels.operators.survivors(points, scores, 0, points, scores)

    def _best_and_middle_scores(self) -> list[list[float]]:
        return [self.scores[0].tolist(), self.scores[self.size // 2].tolist()]
