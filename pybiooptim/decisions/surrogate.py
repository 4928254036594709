"""A Gaussian process of the runs so far."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from pybiooptim import kernels
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors import evidence
from pybiooptim.regressors.covariance import Covariance, Term

# Where tuning starts, as a share of the variance that the factors explain together.
_NOISE = 0.02
_LEAST_NOISE = 1e-6
# Settings tuned on a few runs are overconfident, and the search would settle on its first hill.
_INFLATION = 1.6
# None is 2, where the transformation's formula divides by zero.
_POWERS = np.linspace(1, 2.95, 9)[:, None]


@dataclass(frozen=True)
class Posterior:
    """The noise-free response at some points, in units in which the process has variance 1."""

    embedded: Floats  # (features, points)
    explained: Floats  # (points, runs): the covariance with the whitened runs
    mean: Floats

    @property
    def variance(self) -> Floats:
        return np.maximum(1 - np.vecdot(self.explained, self.explained), 0)


class Surrogate:
    """Columns of `x` span about 1, `owner` numbers each one's factor, and high `y` is good."""

    def __init__(self, x: Floats, y: Floats, owner: Integers) -> None:
        y = _shorten_low_tail(y)
        tuned = evidence.tune(_prior(owner), x, y[:, None], np.full(len(x), _NOISE), 2.0)
        self._embed = tuned.covariance.embed
        self._runs, self._terms, amplitudes = tuned.covariance.centered_on(x)
        self._amplitudes = amplitudes / amplitudes.sum()
        noise = max(_NOISE * tuned.noise_factor / amplitudes.sum(), _LEAST_NOISE)
        self._whitening = inverse_factor(self._kernel(self._runs, self._runs), noise)
        ones, whitened = self._whitening.sum(axis=1), self._whitening @ y
        residuals = whitened - ones * (ones @ whitened) / (ones @ ones)
        scale = _INFLATION * np.sqrt(residuals @ residuals / (len(y) - 1))
        # Far from all runs the process expects the worst result, not the mean, or it would spend
        # the runs on the corners of the space.
        self._results = (whitened - ones * y.min()) / scale

    def at(self, x: Floats) -> Posterior:
        embedded = self._embed(x)
        explained = self._kernel(embedded, self._runs) @ self._whitening.T
        return Posterior(embedded, explained, explained @ self._results)

    def covariance(self, first: Posterior, second: Posterior) -> Floats:
        return self._kernel(first.embedded, second.embedded) - first.explained @ second.explained.T

    def _kernel(self, first: Floats, second: Floats) -> Floats:
        return kernels.gram.matrix(second, self._terms, self._amplitudes, first)


def inverse_factor(covariance: Floats, noise: float) -> Floats:
    """The inverse of the lower Cholesky factor, with `noise` added to the diagonal."""
    factor = np.linalg.cholesky(covariance + noise * np.eye(len(covariance)))
    return lapack.dtrtri(factor, lower=True)[0]


def _prior(owner: Integers) -> Covariance:
    """A term for all factors together, and one for each alone, which fewer runs can teach."""
    count = owner.max() + 1
    lengths = np.full(len(owner), 0.5 * np.sqrt(count))
    joint = Term("rbf", np.arange(len(owner)), lengths, common_spread=0.5, length_spread=0.7)
    groups = (np.flatnonzero(owner == factor) for factor in range(count))
    alone = (
        Term(
            "rbf", own, np.full(len(own), 0.3), 0.5 / count, common_spread=0.4, amplitude_spread=0.7
        )
        for own in groups
    )
    return Covariance((joint, *alone))


def _shorten_low_tail(y: Floats) -> Floats:
    """Standardise, and shorten a long tail of bad results, which would hide the shape of the top.

    This is Yeo and Johnson's transformation at its likeliest power. Powers under 1 are left out,
    since they would flatten the top.
    """
    y = y / np.abs(y).max()
    y = (y - y.mean()) / y.std()
    signs, logs = np.sign(y), np.log1p(np.abs(y))
    powers = np.where(y < 0, 2 - _POWERS, _POWERS)
    shapes = signs * np.expm1(powers * logs) / powers
    likelihoods = (_POWERS[:, 0] - 1) * (signs @ logs) - len(y) * np.log(shapes.std(axis=1))
    return shapes[likelihoods.argmax()]
