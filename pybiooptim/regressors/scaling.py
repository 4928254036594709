"""Offsets and scales for the columns of a table."""

import numpy as np

from pybiooptim._types import Floats


def _harmless_scale(values: Floats, offset: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """Give a column that is constant but for rounding a scale of 0, so that it has no effect."""
    low, high = values.min(axis=0), values.max(axis=0)
    constant = high - low <= 8 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))
    return np.where(constant, low, offset), np.where(constant, 0.0, scale)


def standard_scaling(values: Floats, weight: Floats | None = None) -> tuple[Floats, Floats]:
    """The offset and scale that give each column mean 0 and standard deviation 1."""
    mean = np.average(values, axis=0, weights=weight)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weight))
    return _harmless_scale(values, mean, deviation)


def range_scaling(values: Floats, low: float = -1.0, high: float = 1.0) -> tuple[Floats, Floats]:
    """The offset and scale that map each column's range onto [low, high]."""
    least = values.min(axis=0)
    scale = (values.max(axis=0) - least) / (high - low)
    return _harmless_scale(values, least - low * scale, scale)


def reciprocal(scale: Floats) -> Floats:
    """1 / scale, and 0 for a constant column."""
    return np.divide(1.0, scale, out=np.zeros_like(scale), where=scale != 0)
