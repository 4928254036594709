"""The weights of an ensemble, from its members' held-out predictions."""

import numpy as np
import scipy

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.models.outliers import is_outlier

_RESAMPLES = 40
_LEAST_WEIGHT = 0.03


def ensemble_weights(predictions: Floats, y: Floats, groups: Integers) -> Floats:
    """Weights that sum to 1, none negative, for the columns of `predictions`.

    The best weights for a few batches are mostly luck, so they are averaged over reweightings of
    the batches (a Bayesian bootstrap), and then drawn towards equal weights on the good members.
    """
    count = predictions.shape[1]
    errors = predictions - y[:, None]
    if count > 1 and len(y):
        sane = ~is_outlier(np.abs(errors).min(axis=1), y)
        errors, groups = errors[sane], np.unique(groups[sane], return_inverse=True)[1]
    if count == 1 or len(errors) < 3 or not errors.any():
        return np.full(count, 1 / count)
    errors = errors / np.linalg.norm(errors, axis=0).mean()
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, groups.max() + 1))
    weights = np.mean([_least_error(errors * np.sqrt(draw[groups, None])) for draw in draws], 0)
    merit = (np.sum(errors**2, axis=0) + 1e-12) ** -2
    # Where a few batches hold most of the error, the evidence is that of a few batches.
    shares = np.bincount(groups, np.sum(errors**2, axis=1))
    doubt = 1 / np.sqrt(1 + shares.sum() ** 2 / (shares @ shares) / 20)
    weights = (1 - doubt) * weights + doubt * merit / merit.sum()
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()


def _least_error(errors: Floats) -> Floats:
    # The extra equation only fixes the weights' scale, which the division undoes.
    system = np.vstack([errors, np.ones(errors.shape[1])])
    weights = scipy.optimize.nnls(system, np.append(np.zeros(len(errors)), 1.0), maxiter=1000)[0]
    return weights / weights.sum()
