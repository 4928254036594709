"""Spectra and other wide tables: a few principal components stand for all the inputs."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from pybiooptim._types import Floats
from pybiooptim.regressors.scaling import reciprocal
from pybiooptim.sensor.features.scaling import InputScale, input_scale

MOST_INPUTS = 2000
_ALWAYS_NARROW, _ALWAYS_WIDE = 48, 150
_LEADING = 10
# The components come from a sample of the rows, so that their cost is linear in the inputs.
_MOST_ROWS = 600


def check_width(inputs: int) -> None:
    if inputs > MOST_INPUTS:
        raise ValueError(
            f"There are {inputs:,} inputs, and the limit is {MOST_INPUTS:,}. For spectra, average "
            "neighbouring channels or keep a part of the range."
        )


def is_wide(x: Floats) -> bool:
    """Whether the inputs are too many to model one by one, or are many and move together."""
    if not _ALWAYS_NARROW < x.shape[1] <= _ALWAYS_WIDE:
        return x.shape[1] > _ALWAYS_WIDE
    x = np.ma.masked_invalid(_thinned(x))
    x = x.filled(x.mean(axis=0).filled(0.0))
    variances = principal_axes(input_scale(x, 0.0).apply(x), x.shape[1])[1] ** 2
    return bool(variances[:_LEADING].sum() > 0.9 * variances.sum())


@dataclass(frozen=True)
class Components:
    """`scale.apply(x) @ axes` are the scores, and `sizes` their standard deviations."""

    scale: InputScale  # gives each input about the same noise
    axes: Floats  # (inputs, components), orthonormal
    sizes: Floats


def fit_components(x: Floats, count: int) -> Components:
    """Each input is divided by its noise: by what the leading components leave of it.

    Dividing by its spread would lift channels of mere noise to the level of the bands, and leaving
    it as it is would let the noisiest end of the range, or the largest unit, decide.
    """
    scale = input_scale(x, 1.0)
    z = scale.apply(_thinned(x))
    axes = principal_axes(z, min(_LEADING, len(z) // 4))[0]
    noise = np.sqrt(np.mean((z - z @ axes @ axes.T) ** 2, axis=0) + 1e-4)
    return Components(replace(scale, gain=scale.gain / noise), *principal_axes(z / noise, count))


def principal_axes(z: Floats, count: int) -> tuple[Floats, Floats]:
    """Of centred rows: at least one axis and at most `count`, and the deviation along each."""
    z = _thinned(z)
    is_flat = len(z) < z.shape[1]
    squares, vectors = scipy.linalg.eigh(z @ z.T if is_flat else z.T @ z, driver="evd")
    kept = max(min(count, int(np.sum(squares > 1e-12 * squares[-1]))), 1)
    lengths, vectors = np.sqrt(np.maximum(squares[::-1][:kept], 0)), vectors[:, ::-1][:, :kept]
    axes = z.T @ vectors * reciprocal(lengths) if is_flat else vectors
    return np.ascontiguousarray(axes), lengths / np.sqrt(len(z))


def _thinned(x: Floats) -> Floats:
    if len(x) <= _MOST_ROWS:
        return x
    return x[np.random.default_rng(0).choice(len(x), _MOST_ROWS, replace=False)]
