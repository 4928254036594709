"""Cuckoo search (Yang and Deb, 2009)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_number
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import Optimizer, Search


@dataclass(repr=False, kw_only=True)
class CuckooSearch(Optimizer):
    """Cuckoo search: a small population that takes mostly short steps, and a few long ones.

    A point is a nest. Each nest makes a Lévy flight, then a discovery move, and keeps each if it is
    no worse. A generation therefore costs twice `population_size` evaluations.

    Parameters
    ----------
    population_size : int or None, default None
        Points in a generation. None chooses it from the number of variables and the evaluation
        limit.
    n_generations : int or None, default None
        Generations after the first population. None runs to the evaluation limit.
    restart : bool, default True
        Whether to draw a new population once half of it shares the best value.
    pa : float, default 0.15
        The chance that a discovery move leaves a variable alone, so 1 moves nothing.
    final_pa : float or None, default None
        If given, `pa` goes to this in two stages: along a sine, then along a cosine.
    step_size : float, default 0.3
        The scale of a flight, as a share of the distance from the best nest.
    levy_exponent : float, default 1.5
        The tail exponent of the flights, from 0.3 to 1.99. Lower gives more long jumps.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> method = pbo.CuckooSearch(pa=0.25)
    >>> result = pbo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, method, rng=0)
    >>> result.x.round(2)
    array([1., 1., 1.])
    """

    pa: float = 0.15
    final_pa: float | None = None
    step_size: float = 0.3
    levy_exponent: float = 1.5

    def _checked_run(self) -> type[Search[Any]]:
        check_number("pa", self.pa, 0, 1)
        if self.final_pa is not None:
            check_number("final_pa", self.final_pa, 0, 1)
        check_number("step_size", self.step_size, 0)
        check_number("levy_exponent", self.levy_exponent, 0.3, 1.99)
        return CuckooRun


def mantegna_sigma(exponent: float) -> float:
    """The deviation of u for which u / |v|^(1 / exponent) has the tail of a unit Lévy law."""
    above = math.gamma(1 + exponent) * math.sin(math.pi * exponent / 2)
    below = math.gamma((1 + exponent) / 2) * exponent * 2 ** ((exponent - 1) / 2)
    return (above / below) ** (1 / exponent)


def two_stage_pa(first: float, last: float, progress: float) -> float:
    """pa at a share `progress` of the run."""
    half_fall = (first - last) / 2
    if progress < 0.5:
        return first - half_fall * math.sin(math.pi * progress)
    return last + half_fall * (1 + math.cos(math.pi * progress))


class CuckooRun(Search[CuckooSearch]):
    phases = 2
    usual_size = 12

    def _prepare(self) -> None:
        self._exponent = float(self.settings.levy_exponent)
        self._scale = self.settings.step_size * mantegna_sigma(self._exponent)
        self._always = np.ones(self.size)
        self._even_wheel = self._always.cumsum()

    def _adopt(self, points: Floats, scores: Floats) -> None:
        self.points, self.scores = points.copy(), scores.copy()
        self._absorb(points, scores)

    def _propose(self) -> Floats:
        operators, box = kernels.operators, self.box
        if self.phase == 0:
            return operators.levy_flight(
                self.points, self._best_nest, self._scale, self._exponent, box, self._next_key()
            )
        pa = float(self.settings.pa)
        if self.settings.final_pa is not None:
            pa = two_stage_pa(pa, self.settings.final_pa, self._progress())
        nests = operators.spin(self._even_wheel, 3, self.size, False, self._next_key())
        nests[0] = self._rows
        return operators.recombine(
            self.points, nests, self._always, 0.0, 1.0, False, 1 - pa, box, self._next_key()
        )

    def _absorb(self, points: Floats, scores: Floats) -> None:
        self._best_nest = kernels.operators.replace(
            self.points, self.scores, points, scores, self._rows, True
        )
