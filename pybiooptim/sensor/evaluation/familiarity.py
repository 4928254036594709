"""Whether a row is near any row that had a lab value."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs, distinct
from pybiooptim.sensor.features.components import fit_components, is_wide
from pybiooptim.sensor.features.feature_map import FeatureMap
from pybiooptim.sensor.features.scaling import input_scale
from pybiooptim.sensor.models.model import WINDOW

_ROWS_AT_ONCE = 128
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
    # For spectra. `z - z @ damping @ damping.T` shortens the directions in which they usually
    # differ, so that a band which none of them had stands out.
    damping: Floats | None = None

    def compare(
        self, features: Floats, feature_map: FeatureMap, seen: Floats, known: Integers
    ) -> tuple[Booleans, Booleans]:
        """Which rows are far from the first `known` of the lab rows, and which inputs out of range.

        `seen` are the lab rows' features. A lag or an average is held to the range of its input.
        A batch that has run far longer than any of theirs is far, since so are its totals.
        """
        inputs, sources = len(self.offset), feature_map.sources[: feature_map.plain]
        x, lab_x = features[:, :inputs], seen[:, :inputs]
        far, outside = np.ones(len(x), dtype=bool), np.zeros(x.shape, dtype=bool)
        if not len(lab_x):
            return far, outside
        last = np.minimum(np.maximum(known, 1), len(lab_x)) - 1
        ends, place = distinct(last)
        low, high = np.minimum.accumulate(lab_x)[ends], np.maximum.accumulate(lab_x)[ends]
        margin = self.margin * (high - low) + 1e-9 * np.abs(high)
        low, high = (low - margin)[:, sources], (high + margin)[:, sources]
        plain = features[:, : feature_map.plain]
        rows, columns = np.nonzero((plain < low[place]) | (plain > high[place]))
        outside[rows, sources[columns]] = True
        x, lab_x = self.placed(x), self.placed(lab_x)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            squares = _squared_distances(x[block], lab_x)
            usable = np.arange(len(lab_x)) < known[block, None]
            far[block] = ~((squares <= self.radius**2) & usable).any(axis=1)
        if feature_map.progress is not None:
            oldest = np.maximum.accumulate(seen[:, -1])[last]
            far |= features[:, -1] > (1 + self.margin) * oldest
        return far, outside

    def placed(self, x: Floats) -> Floats:
        """Rows as points, between which plain distance counts."""
        z = ((x - self.offset) * self.gain).clip(-1e6, 1e6)
        return z if self.damping is None else z - z @ self.damping @ self.damping.T


def _squared_distances(first: Floats, second: Floats) -> Floats:
    """SciPy's `cdist` is five times slower on spectra, and slow to import for a command."""
    squares = (-2 * first) @ second.T
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return squares


def fit_familiarity(labs: Labs, effects: Floats, grouped: bool, seed: int) -> Familiarity:
    """The radius is somewhat more than nearly every lab row needs to reach another.

    Inputs count by their `effects` on the prediction: the jitter of a controlled temperature
    would otherwise hide a real hole.
    """
    labs = labs.take(np.random.default_rng(seed).permutation(len(labs))[: WINDOW.least])
    lab_x = labs.features[:, : len(effects)]
    metric = _for_spectra(lab_x) if is_wide(lab_x) else _by_effects(lab_x, effects)
    points = metric.placed(lab_x)
    squares = _squared_distances(points, points)
    # A row is no neighbour of itself or of its replicate. A new batch has none of its own.
    is_other = (squares > 1e-9) & ((labs.batch[:, None] != labs.batch) | (not grouped))
    nearest = np.where(is_other, squares, np.inf).min(axis=1)
    usual = np.sqrt(np.quantile(nearest, 0.95)) if np.isfinite(nearest).all() else 0.0
    return replace(metric, radius=max(1.5 * float(usual), 0.25))


def _by_effects(lab_x: Floats, effects: Floats) -> Familiarity:
    scale = input_scale(lab_x, 0.0)
    gain = scale.gain * (np.maximum(effects / effects.max(), _LEAST_SHARE) if effects.any() else 1)
    return Familiarity(scale.offset, gain, 0.0)


def _for_spectra(lab_x: Floats) -> Familiarity:
    """In units of the noise. No component counts for more than a tenth of all the noise."""
    found = fit_components(lab_x, min(32, len(lab_x) // 4))
    kept = np.sqrt(0.1 * lab_x.shape[1]) / np.maximum(found.sizes, 1e-300)
    damping = found.axes * np.sqrt(1 - np.minimum(kept, 1))
    # Among so many inputs, noise alone takes some well past their range.
    return Familiarity(found.scale.offset, found.scale.gain, 0.0, margin=1.0, damping=damping)
