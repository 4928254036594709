"""Scales for inputs and the target that an outlier or a long tail does not spoil."""

from dataclasses import dataclass

import numpy as np

from pybiooptim._types import Booleans, Floats
from pybiooptim.regressors.scaling import reciprocal, standard_scaling


@dataclass(frozen=True)
class InputScale:
    """`(bend(clip(x, low, high)) - offset) * gain`, column by column.

    `bend(x)` is `asinh((x - center) * softness)`, which is straight near the center and
    logarithmic far from it. It is `x` itself if `softness` is None.
    """

    low: Floats
    high: Floats
    center: Floats
    softness: Floats | None
    offset: Floats
    gain: Floats

    def apply(self, x: Floats) -> Floats:
        x = np.clip(x, self.low, self.high)
        if self.softness is not None:
            x = np.arcsinh((x - self.center) * self.softness)
        return (x - self.offset) * self.gain


@dataclass(frozen=True)
class Projection:
    """`after.apply(before.apply(x) @ loadings)`: a few columns that stand for very many."""

    before: InputScale
    loadings: Floats
    after: InputScale

    def apply(self, x: Floats) -> Floats:
        return self.after.apply(self.before.apply(x) @ self.loadings)


def fences(values: Floats, widths: float) -> tuple[Floats, Floats]:
    """The bounds of the values, less any that lie `widths` times the bulk's width outside it."""
    least, most = values.min(axis=0), values.max(axis=0)
    low = np.quantile(values, 0.05, axis=0, method="higher")
    high = np.quantile(values, 0.95, axis=0, method="lower")
    margin = np.where(high > low, widths * (high - low), np.inf)
    return np.maximum(least, low - margin), np.minimum(most, high + margin)


def input_scale(x: Floats, extrapolation: float, bend: str = "none") -> InputScale:
    """Inputs are followed `extrapolation` times their range beyond it, and no further.

    `bend` is "none", "tails" to shorten both tails, or "log" for the logarithm of the height
    above a floor.
    """
    low, high = fences(x, 10.0)
    inside = np.clip(x, low, high)
    center, softness = np.median(inside, axis=0), None
    if bend == "tails":
        softness = reciprocal(1.5 * np.abs(inside - center).mean(axis=0))
    elif bend == "log":
        floor = np.minimum(low, np.maximum(low - (high - low), 0.0))
        center, softness = floor, reciprocal(0.2 * (inside - floor).mean(axis=0))
    if softness is not None:
        inside = np.arcsinh((inside - center) * softness)
    offset, scale = standard_scaling(inside)
    margin = extrapolation * (high - low)
    return InputScale(low - margin, high + margin, center, softness, offset, reciprocal(scale))


@dataclass(frozen=True)
class TargetScale:
    """`((y + shift) ** power - offset) / scale`, with the logarithm for a power of 0."""

    power: float
    shift: float
    offset: float
    scale: float
    ceiling: float  # the most that a power other than 1 gives back, since its inverse is steep

    def apply(self, y: Floats) -> Floats:
        return (_raised(y, self.power, self.shift) - self.offset) / self.scale

    def invert(self, z: Floats) -> Floats:
        raised = z * self.scale + self.offset
        if self.power == 1:
            return raised
        raised = np.minimum(raised, _raised(np.array(self.ceiling), self.power, self.shift))
        y = np.exp(raised) if self.power == 0 else np.maximum(raised, 0) ** (1 / self.power)
        return y - self.shift

    def expresses(self, y: Floats) -> Booleans:
        """Whether `invert` can give each value at all."""
        return (self.power == 1) | ((y >= -self.shift) & (y <= self.ceiling))

    def slope(self, y: Floats) -> Floats:
        """The change in y for a unit change in the scaled value."""
        if self.power == 1:
            return np.full_like(y, self.scale)
        return self.scale * (np.maximum(y, 0) + self.shift) ** (1 - self.power) / (self.power or 1)


def target_scale(y: Floats, power: float = 1.0) -> TargetScale:
    """A power other than 1 is for a target that is never negative and not always 0."""
    shift = 0.0 if power == 1 else 0.02 * float(y.mean())
    offset, scale = standard_scaling(_raised(y, power, shift))
    # A constant target has no spread to go by, so take one too small to matter.
    spread = float(scale) or 1e-6 * (abs(float(offset)) or 1.0)
    return TargetScale(power, shift, float(offset), spread, float(y.max() + 3 * np.ptp(y)))


def _raised(y: Floats, power: float, shift: float) -> Floats:
    if power == 1:
        return y
    lifted = np.maximum(y, 0) + shift
    return np.log(lifted) if power == 0 else lifted**power
