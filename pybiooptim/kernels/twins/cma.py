"""Numba twins of one generation of CMA-ES.

The five rows of `vectors` are the mean, the standard deviations, the evolution paths of the step
size and of the shape, and the least deviations allowed. Only the upper triangle of `correlations`
counts; a matrix of shape (0, 0) makes the variables independent. `draws` holds standard normals,
then the correlated steps made from them. `box`, `key` and scores are as in `operators`.
"""

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit, require_shape
from pybiooptim.kernels.twins.descent import _fold
from pybiooptim.kernels.twins.operators import _normals, _stream


def _require_state(vectors: Floats, correlations: Floats, draws: Floats, box: Floats) -> None:
    require_shape(box, "box", 2, None)
    size = box.shape[1]
    require_shape(vectors, "vectors", 5, size)
    require_shape(correlations, "correlations", *[size if correlations.size else 0] * 2)
    require_shape(draws, "draws", 2, None, size)
    if not draws.size:
        raise ValueError("there is nothing to draw")


def sample(vectors: Floats, correlations: Floats, draws: Floats, box: Floats, key: int) -> Floats:
    """Fill `draws`, and return the points that they lead to, folded into the box."""
    _require_state(vectors, correlations, draws, box)
    _draw(draws, key)
    # Rounding can leave the correlations just short of positive definite, which a shift mends.
    for shift in (1e-15 * 100.0**k for k in range(8 if correlations.size else 0)):
        if _correlate(correlations, shift, draws):
            break
    return _fold(vectors[0] + vectors[1] * draws[1], box)


@jit
def _draw(draws: Floats, key: int) -> None:
    first, second, size = _stream(key, 0), _stream(key, 1), draws[0].size
    half, normals = (size + 1) // 2, np.empty(size + 1)
    for i in range(half):
        normals[i], normals[half + i] = _normals(first, second, i)
    for place, (i, j) in enumerate(np.ndindex(draws[0].shape)):
        draws[0, i, j] = draws[1, i, j] = normals[place]


@jit
def _correlate(correlations: Floats, shift: float, draws: Floats) -> bool:
    size, factor = len(correlations), correlations.copy()
    for j in range(size):
        factor[j, j] += shift
        for k in range(j):
            for column in range(j, size):
                factor[j, column] -= factor[k, j] * factor[k, column]
        if not 0 < factor[j, j] < np.inf:
            return False
        factor[j, j:] /= np.sqrt(factor[j, j])
    draws[1] = 0
    for i, k in np.ndindex(draws[0].shape):
        for j in range(k, size):
            draws[1, i, j] += draws[0, i, k] * factor[k, j]
    return True


def adapt(
    vectors: Floats,
    correlations: Floats,
    draws: Floats,
    scores: Floats,
    weights: Floats,
    rates: Floats,
    box: Floats,
) -> None:
    """Move the distribution, in place, towards the best of the points that `sample` gave.

    `weights` go by rank, and the negative ones act on the covariance alone. `rates` are the
    effective number of parents, then the learning rates of the step size's path, the step size,
    the shape's path, and the rank-one and rank-mu updates. Deviations stop at a quarter of the box.
    """
    _require_state(vectors, correlations, draws, box)
    require_shape(scores, "scores", draws.shape[1], 2)
    require_shape(weights, "weights", draws.shape[1])
    require_shape(rates, "rates", 6)
    if np.isnan(scores).any():
        raise ValueError("a score is NaN")
    order = np.lexsort((scores[:, 1], scores[:, 0]))
    _adapt(vectors, correlations, draws[0, order], draws[1, order], weights, rates, box)


@jit
def _adapt(
    vectors: Floats,
    correlations: Floats,
    normals: Floats,
    steps: Floats,
    weights: Floats,
    rates: Floats,
    box: Floats,
) -> None:
    mean, deviations, step_path, shape_path = vectors[0], vectors[1], vectors[2], vectors[3]
    parents, c_s, step_rate, c_c, rank_one, rank_mu = rates
    n, in_mean = len(mean), np.maximum(weights, 0).reshape(-1, 1)
    step_path *= 1 - c_s
    step_path += np.sqrt(c_s * (2 - c_s) * parents) * (in_mean * normals).sum(axis=0)
    length = np.sqrt((step_path**2).sum() / n) / (1 - 1 / (4 * n) + 1 / (21 * n * n))

    move, stalls = (in_mean * steps).sum(axis=0), length >= 1.4 + 2 / (n + 1)
    mean += deviations * move
    shape_path *= 1 - c_c
    shape_path += (0 if stalls else np.sqrt(c_c * (2 - c_c) * parents)) * move
    kept = 1 - rank_one * (1 - stalls * c_c * (2 - c_c)) - rank_mu * weights.sum()
    shares = rank_mu * np.where(weights >= 0, weights, weights * n / (normals**2).sum(axis=1))
    weighted = shares.reshape(-1, 1) * steps
    variances = kept + rank_one * shape_path**2 + (weighted * steps).sum(axis=0)
    shrink = 1 / np.sqrt(np.maximum(variances, 1e-12))
    for i in range(len(correlations)):
        for j in range(i, n):
            covariance = kept * correlations[i, j] + rank_one * shape_path[i] * shape_path[j]
            for k in range(len(steps)):
                covariance += weighted[k, i] * steps[k, j]
            correlations[i, j] = covariance * shrink[i] * shrink[j]
    shape_path *= shrink
    wanted = deviations * np.exp(min(1.0, step_rate * (length - 1))) / shrink
    deviations[:] = np.minimum(np.maximum(wanted, vectors[4]), (box[1] - box[0]) / 4)
