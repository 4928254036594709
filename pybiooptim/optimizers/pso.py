"""Particle swarm optimisation (Kennedy and Eberhart, 1995)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_integer, check_number
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search


@dataclass(repr=False, kw_only=True)
class PSO(Optimizer):
    """Particle swarm optimisation: particles are drawn to their own and others' best points.

    Parameters
    ----------
    population_size : int or None, default None
        Points in a generation. None chooses it from the number of variables and the evaluation
        limit.
    n_generations : int or None, default None
        Generations after the first population. None runs to the evaluation limit.
    restart : bool, default True
        Whether to draw a new population once half of it shares the best value.
    inertia : float, default 0.4
        The share of its velocity that a particle keeps, at the start of the run.
    final_inertia : float, default 0.3
        That share at the end of the run. It changes linearly in between.
    cognitive : float, default 1.2
        The pull to the particle's own best point.
    social : float, default 1.4
        The pull to the best point of its informants.
    differential : float, default 0.4
        This share of the difference between two random particles' best points is added to the
        velocity, which keeps the swarm from closing up early. 0 gives the classic algorithm.
    n_informants : int or None, default 5
        How many random particles each one asks in each generation. None is the whole swarm.
    straight_share : float, default 0.7
        The share of moves whose random factors are the same in all variables. Such moves follow
        a valley that lies askew to the axes.
    max_speed : float, default 0.5
        The longest step, as a share of each variable's range.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.PSO(population_size=20)
    >>> result = pbo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, method, rng=0)
    >>> result.x.round(2)
    array([1., 1., 1.])
    """

    inertia: float = 0.4
    final_inertia: float = 0.3
    cognitive: float = 1.2
    social: float = 1.4
    differential: float = 0.4
    n_informants: int | None = 5
    straight_share: float = 0.7
    max_speed: float = 0.5

    def _checked_run(self) -> type[Search[Any]]:
        for name in ("inertia", "final_inertia", "straight_share"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("cognitive", "social", "differential"):
            check_number(name, getattr(self, name), 0)
        if self.n_informants is not None:
            check_integer("n_informants", self.n_informants, 1)
        check_number("max_speed", self.max_speed, 0, 1, "(]")
        return SwarmRun


class SwarmRun(Search[PSO]):
    """`points` and `scores` are the particles' best so far."""

    usual_size = 40

    def _prepare(self) -> None:
        settings = self.settings
        self._pulls = (
            float(settings.cognitive),
            float(settings.social),
            float(settings.differential),
        )
        self._steps = float(settings.max_speed), float(settings.straight_share)
        asked = int(settings.n_informants or self.size)
        self._informants = asked if asked < self.size else 0

    def _adopt(self, points: Floats, scores: Floats) -> None:
        self.points, self.scores = points.copy(), scores
        self._positions, self._velocities = points, np.zeros_like(points)

    def _propose(self) -> Floats:
        first, last = self.settings.inertia, self.settings.final_inertia
        kernels.operators.move_swarm(
            self._positions,
            self._velocities,
            self.points,
            self.scores,
            first + (last - first) * self._progress(),
            *self._pulls,
            *self._steps,
            self._informants,
            self.box,
            self._next_key(),
        )
        return self._positions

    def _absorb(self, points: Floats, scores: Floats) -> None:
        kernels.operators.replace(self.points, self.scores, points, scores, self._rows, True)
