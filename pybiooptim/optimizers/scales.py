"""Logarithmic scales for a box, in which every decade gets the same room."""

import numpy as np

from pybiooptim._types import Floats


class LogScale:
    """asinh(x / unit): a logarithm that also passes through zero.

    The unit is the bound nearer to zero, so a narrow range stays almost linear. A range that
    holds zero gets `decades` decades below its largest magnitude.
    """

    def __init__(self, box: Floats, decades: float) -> None:
        nearest, largest = np.abs(np.clip(0, *box)), np.abs(box).max(axis=0)
        unit = np.where(nearest > 0, nearest, largest * 10.0**-decades)
        self._unit = np.maximum(unit, np.maximum(largest * 1e-30, 1e-300))
        self._lower, self._upper = box
        self.box = self.encode(box)

    def encode(self, points: Floats) -> Floats:
        return np.arcsinh(points / self._unit)

    def decode(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(self._unit * np.sinh(points), self._lower), self._upper)
