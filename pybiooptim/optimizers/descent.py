"""Local refinement by BFGS, with slopes from batches of finite differences.

The differences are taken along the rows of a factor of the inverse Hessian, not along the axes.
In those directions even a narrow valley looks round, so the slopes stay accurate in it.
"""

import math

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats
from pybiooptim.optimizers.distribution import unfold
from pybiooptim.optimizers.subproblem import Subproblem

# The multiples of the quasi-Newton step that one batch tries.
_LENGTHS = np.array([0.25, 1, 2, 6])
# Iterations from one measurement of the curvatures to the next.
_RESCALE_INTERVAL = 8
# Steps that fail this often mean a kink or noise, which CMA-ES handles better.
_MOST_FAILURES = 3


class FiniteDifferenceBFGS:
    """One descent. Its directions are scaled so that the curvature along each is about 1."""

    def __init__(self, problem: Subproblem) -> None:
        self._measure, box, free, point, self.value = problem
        self._box = box
        self._x = unfold(point, box)[None]
        self._directions = np.zeros((len(free), len(point)))
        self._directions[np.arange(len(free)), free] = 0.1 * (box[1] - box[0])[free]
        self._spacing = 1e-5  # of the finite differences
        # The last step and the slopes before it, in units of the directions.
        self._last: tuple[Floats, Floats] | None = None

    def run(self, record: float, iterations: float) -> None:
        """Go on until it converges, fails, or is settling above the `record` value."""
        values, failures, age = [self.value], 0, 0
        while len(values) <= iterations and failures <= _MOST_FAILURES:
            rescales = not age % _RESCALE_INTERVAL
            slopes = self._rescale(len(values) == 1) if rescales else self._slopes()
            if self._advance(slopes, 4 if rescales else 2):
                values.append(self.value)
                age += 1
                if len(values) > 3 and _has_settled(values, record):
                    return
            elif rescales and self._last is None:
                return
            else:
                self._last, failures, age = None, failures + 1, 0

    def _at(self, lengths: Floats, directions: Floats) -> Floats:
        return self._measure(kernels.descent.probe(self._x, lengths, directions, self._box))

    def _slopes(self) -> Floats:
        """Forward differences, less the part that the curvature explains."""
        spacing = self._spacing
        values = self._at(np.array([spacing]), self._directions)
        return (values - (self.value + spacing * spacing / 2)) / spacing

    def _rescale(self, is_first: bool) -> Floats:
        """Slopes by central differences, whose curvatures give the directions their lengths."""
        spacing, directions = self._spacing, self._directions
        changes = self._at(np.array([spacing, -spacing]), directions) - self.value
        ahead, behind = changes.reshape(2, -1)
        slopes, curvatures = (ahead - behind) / (2 * spacing), (ahead + behind) / spacing / spacing
        unusable = ~np.isfinite(curvatures)
        slopes[unusable] = curvatures[unusable] = 0
        if is_first:
            # Far from a minimum the curvature says little, so no first step passes the directions.
            curvatures = np.maximum(np.abs(curvatures), np.abs(slopes))
            curvatures[curvatures == 0] = curvatures.max() or 1
        else:
            curvatures = np.where(curvatures > 0, curvatures, 1).clip(1e-2, 1e6)
        factors = curvatures**-0.5
        directions *= factors[:, None]
        if self._last is not None:
            self._last = self._last[0] / factors, self._last[1] * factors
        return slopes * factors

    def _advance(self, slopes: Floats, tries: int) -> bool:
        """Take the best of a batch of steps, or of shorter ones, and size the next differences."""
        last = self._last or (np.zeros_like(slopes), slopes)
        move, lengths = kernels.descent.turn(self._directions, slopes, *last), _LENGTHS
        expected, before = float(slopes.dot(slopes)), self.value
        # Differences shorter than this would measure rounding errors.
        shortest = max(1e-6 * math.sqrt(abs(before)), 1e-150)
        for _ in range(tries if 1e-16 * abs(before) < expected < math.inf else 0):
            values = self._at(lengths, move)
            best = values.argmin()
            if (value := values.item(best)) < before:
                length = lengths.item(best)
                self._x += length * move
                self.value, self._last = value, (-length * slopes, slopes)
                self._spacing = max(3e-3 * math.sqrt(before - self.value), shortest)
                return True
            lengths = lengths / 72
        self._spacing = max(0.1 * min(self._spacing, 3e-3 * math.sqrt(expected)), shortest)
        return False


def _has_settled(values: list[float], record: float) -> bool:
    """Whether the last three steps gained next to nothing, or too little to reach the record."""
    now = values[-1]
    least = max(0.01 * (now - record), 1e-13 * abs(now), 1e-40 * (values[0] - now))
    return not values[-4] - now > least
