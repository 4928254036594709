"""Noisy expected improvement: what one more run adds to the best of those made or planned."""

import numpy as np
from scipy.special import ndtr, ndtri

from pybiooptim._types import Floats
from pybiooptim.decisions.surrogate import Surrogate, inverse_factor

_DRAWS = 64
_QUANTILES = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
_JITTER = 1e-8


class ExpectedImprovement:
    """The true responses of the `incumbents` are unknown, so they are drawn from the surrogate.

    Given one draw, a candidate's response is normal and its expected improvement has a formula.
    Unlike a draw of the candidate too, that still ranks candidates whose chance is small.
    """

    def __init__(self, surrogate: Surrogate, incumbents: Floats, rng: np.random.Generator) -> None:
        self._surrogate, self._incumbents = surrogate, surrogate.at(incumbents)
        covariance = surrogate.covariance(self._incumbents, self._incumbents)
        self._whitening = inverse_factor(covariance, _JITTER)
        self._draws = rng.permuted(np.tile(_QUANTILES, (len(incumbents), 1)), axis=1)
        responses = self._incumbents.mean[:, None] + covariance @ self._whitening.T @ self._draws
        self._best = responses.max(axis=0)

    def __call__(self, x: Floats) -> Floats:
        posterior = self._surrogate.at(x)
        shared = self._surrogate.covariance(posterior, self._incumbents) @ self._whitening.T
        deviation = np.sqrt(np.maximum(posterior.variance - np.vecdot(shared, shared), _JITTER))
        lead = (posterior.mean[:, None] + shared @ self._draws - self._best) / deviation[:, None]
        gains = lead * ndtr(lead) + np.exp(-0.5 * lead**2) / np.sqrt(2 * np.pi)
        return deviation * gains.mean(axis=1)
