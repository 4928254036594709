"""Whether a row is near any row that had a lab value."""

from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.features.scaling import input_scale
from pybiooptim.sensor.models.model import WINDOW

_ROWS_AT_ONCE = 1024
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Familiarity:
    """A row is unfamiliar if no lab row is within `radius`, or one input is well out of range.

    Distance finds holes inside the range. The range finds one stray input among many.
    """

    offset: Floats
    gain: Floats
    radius: float
    margin: float = 0.25  # an input may pass the range of the lab rows by this share of it

    def compare(
        self, features: Floats, sources: Integers, lab_x: Floats, known: Integers
    ) -> tuple[Booleans, Booleans]:
        """Which rows are far from the first `known` of `lab_x`, and which inputs out of range.

        A lag or an average is held to the range of its input, which `sources` names.
        """
        x = features[:, : lab_x.shape[1]]
        far, outside = np.ones(len(x), dtype=bool), np.zeros(x.shape, dtype=bool)
        if not len(lab_x):
            return far, outside
        last = np.clip(known, 1, len(lab_x)) - 1
        low, high = np.minimum.accumulate(lab_x), np.maximum.accumulate(lab_x)
        margin = self.margin * (high - low) + 1e-9 * np.abs(high)
        low, high = (low - margin)[:, sources], (high + margin)[:, sources]
        rows, columns = np.nonzero((features < low[last]) | (features > high[last]))
        outside[rows, sources[columns]] = True
        for start in range(0, len(x), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            squares = self.squared_distances(x[block], lab_x)
            usable = np.arange(len(lab_x)) < known[block, None]
            far[block] = ~((squares <= self.radius**2) & usable).any(axis=1)
        return far, outside

    def squared_distances(self, x: Floats, lab_x: Floats) -> Floats:
        first, second = (np.clip((v - self.offset) * self.gain, -1e6, 1e6) for v in (x, lab_x))
        squares = first @ (-2 * second.T)
        squares += (first**2).sum(axis=1)[:, None]
        squares += (second**2).sum(axis=1)
        return squares


def fit_familiarity(labs: Labs, effects: Floats, grouped: bool, seed: int) -> Familiarity:
    """The radius is somewhat more than nearly every lab row needs to reach another.

    Inputs count by their `effects` on the prediction: the jitter of a controlled temperature
    would otherwise hide a real hole.
    """
    labs = labs.take(np.random.default_rng(seed).permutation(len(labs))[: WINDOW.least])
    lab_x = labs.features[:, : len(effects)]
    scale = input_scale(lab_x, 0.0)
    gain = scale.gain * (np.maximum(effects / effects.max(), _LEAST_SHARE) if effects.any() else 1)
    squares = Familiarity(scale.offset, gain, 0.0).squared_distances(lab_x, lab_x)
    # A row is no neighbour of itself or of its replicate. A new batch has none of its own.
    is_other = (squares > 1e-9) & ((labs.batch[:, None] != labs.batch) | (not grouped))
    nearest = np.where(is_other, squares, np.inf).min(axis=1)
    usual = np.sqrt(np.quantile(nearest, 0.95)) if np.isfinite(nearest).all() else 0.0
    return Familiarity(scale.offset, gain, max(1.5 * float(usual), 0.25))
