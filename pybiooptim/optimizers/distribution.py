"""The normal distribution that CMA-ES samples from and adapts."""

import math
from functools import lru_cache

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats
from pybiooptim.optimizers.base import best_and_middle
from pybiooptim.optimizers.space import Space

# Beyond this, correlations take longer to learn than a usual run lasts.
_MOST_CORRELATED = 100
# The first standard deviation, as a share of each range.
STEP_SIZE = 0.15
# As in the kernels, which fold every point into the box.
_MARGIN = 0.005


def usual_size(variables: int) -> int:
    """Two more than Hansen's default, which made runs end early less often."""
    return 6 + int(3 * math.log(max(variables, 2)))


def grown(size: float, growth: float, variables: int) -> float:
    """The next run's population. It stops growing where a batch would no longer fit the cache."""
    return max(size, min(size * growth, 2**18 / variables, 4096))


def centre(points: Floats, scores: Floats, count: int) -> Floats:
    """The mean of the best `count` points."""
    return (points[np.lexsort(scores.T[::-1])[:count]] / count).sum(axis=0)


def unfold(point: Floats, box: Floats) -> Floats:
    """The point that the kernels fold on to `point`."""
    lower, upper = box
    point, margin = point.clip(lower, upper), _MARGIN * (upper - lower)
    low = lower - margin + 2 * np.sqrt(margin) * np.sqrt(point - lower)
    high = upper + margin - 2 * np.sqrt(margin) * np.sqrt(upper - point)
    return np.where(point < lower + margin, low, np.where(point > upper - margin, high, point))


@lru_cache(maxsize=64)
def weights_and_rates(n: int, size: int, diagonal: bool) -> tuple[Floats, Floats]:
    """Hansen's default settings, with Ros and Hansen's faster rates for variances alone."""
    weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = weights[: size // 2], weights[size // 2 :]
    parents, losers = (part.sum() ** 2 / (part @ part) for part in (good, bad))
    speed = (n + 2) / 3 if diagonal else 1
    rank_one = speed * 2 / ((n + 1.3) ** 2 + parents)
    rank_mu = speed * 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents)
    rank_mu = min(rank_mu, 1 - rank_one)
    # The last of these limits keeps the covariance positive definite.
    limits = 1 + rank_one / rank_mu, 1 + 2 * losers / (parents + 2)
    bad *= min(*limits, (1 - rank_one - rank_mu) / (n * rank_mu)) / -bad.sum()
    good /= good.sum()
    step_path = (parents + 2) / (n + parents + 3)
    damping = 1 + step_path + 2 * max(0, math.sqrt((parents - 1) / (n + 1)) - 1)
    shape_path = (4 + parents / n) / (n + 4 + 2 * parents / n)
    rates = parents, step_path, step_path / damping, shape_path, rank_one, rank_mu
    return weights, np.array(rates)


class Distribution:
    """One run of CMA-ES from `mean`, with `size` points a generation, on the unfixed variables."""

    def __init__(
        self, space: Space, mean: Floats, step_size: float, size: int, diagonal: bool | None
    ) -> None:
        free = space.unfixed()
        # The kernels need a variable, even if it cannot move.
        self._free = free if len(free) else np.arange(1)
        self._fixed = space.box[:1] if len(self._free) < space.size else None
        self._box = np.ascontiguousarray(space.box[:, self._free])
        n, width = len(self._free), self._box[1] - self._box[0]
        diagonal = n > _MOST_CORRELATED if diagonal is None else diagonal
        self._weights, self._rates = weights_and_rates(n, size, diagonal)
        self.correlations = np.eye(0 if diagonal else n)
        self.vectors = np.zeros((5, n))
        self.vectors[:2] = unfold(mean[self._free], self._box), step_size * width
        if space.integers is not None:
            # Without a least deviation, an integer would soon never change again.
            self.vectors[4, np.isin(self._free, space.integers)] = min(0.2, self._rates[0] / n)
        self._finest = 1e-15 * width + self.vectors[4]
        self._draws = np.empty((2, size, n))
        self._patience = 30 + 10 * n + 30 * n // size
        self._best = self._middle = (math.inf, math.inf)
        self._age = self._last_gain = 0

    def sample(self, key: int) -> Floats:
        points = kernels.cma.sample(self.vectors, self.correlations, self._draws, self._box, key)
        if self._fixed is None:
            return points
        whole = self._fixed.repeat(len(points), axis=0)
        whole[:, self._free] = points
        return whole

    def adapt(self, scores: Floats) -> None:
        state = self.vectors, self.correlations, self._draws
        kernels.cma.adapt(*state, scores, self._weights, self._rates, self._box)
        self._age += 1

    def has_ended(self, scores: Floats, record: tuple[float, float], settling: float) -> bool:
        """Whether the run has converged, has stalled, or is settling above the `record` score.

        That is once its values differ by less than `settling` times its distance from the record.
        """
        best, middle = best_and_middle(scores)
        if best < self._best or middle < self._middle:
            self._best, self._middle = min(best, self._best), min(middle, self._middle)
            self._last_gain = self._age
        if best[0] == middle[0] == record[0]:
            spread = middle[1] - best[1]
            if not spread > max(1e-14 * abs(best[1]), settling * (self._best[1] - record[1])):
                return True
        if self._age - self._last_gain > self._patience:
            return True
        return not np.count_nonzero(self.vectors[1] > self._finest)
