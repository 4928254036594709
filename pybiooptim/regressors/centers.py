"""An RBF network's centres, and its output weights by least squares."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist, pdist

from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.base import Rows

_MOST_SAMPLED_ROWS = 4000
# Factors on the starting widths, and ridge penalties per row.
_WIDENINGS = 2.0 ** np.arange(-1, 4)
_PENALTIES = np.logspace(-12, -1, 12, dtype=np.float64)


@dataclass(frozen=True)
class Basis:
    """Gaussian units, the ridge penalty that suits them, and their cross-validated error."""

    centers: Floats
    widths: Floats
    penalty: float
    error: float


def sample(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Enough rows to place `count` centres and choose their settings."""
    return rows.sample(max(_MOST_SAMPLED_ROWS, 10 * count), rng)


def k_means(rows: Rows, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
    """Up to `count` distinct centres, and the clustering loss.

    scikit-learn's KMeans would hang in a forked child, since it runs on OpenMP.
    """
    from sklearn.cluster import kmeans_plusplus  # slow to import, and not needed to predict

    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    seed = int(rng.integers(2**31))
    centers = kmeans_plusplus(
        rows.x, min(count, len(rows)), sample_weight=weight, random_state=seed
    )[0]
    weighted, loss = rows.x.T * weight, np.inf
    for _ in range(100):
        labels, distances = vq(rows.x, centers, check_finite=False)
        mass = np.bincount(labels, weight)
        sums = np.column_stack([np.bincount(labels, column) for column in weighted])
        centers = sums[mass > 0] / mass[mass > 0, None]
        before, loss = loss, float(weight @ distances**2)
        if before - loss <= 1e-3 * loss:
            break
    return centers, loss


def at_elbow(rows: Rows, rng: np.random.Generator) -> Floats:
    """The clustering, of up to 30, whose loss lies furthest below the line from 1 to 30."""
    counts = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 25, 30])
    found = [k_means(rows, count, rng) for count in counts]
    losses = np.array([loss for _, loss in found])
    return found[np.argmax(np.interp(counts, counts[[0, -1]], losses[[0, -1]]) - losses)][0]


def first_widths(centers: Floats) -> Floats:
    """The largest distance between centres over the root of twice their number."""
    span = pdist(centers).max(initial=0.0) or 1.0
    return np.full(len(centers), span / np.sqrt(2 * len(centers)))


def _moments(rows: Rows, centers: Floats, widths: Floats) -> Floats:
    """The weighted products of the columns [units, 1, targets], a block of rows at a time."""
    total = np.zeros((len(centers) + 1 + rows.y.shape[1],) * 2)
    for start in range(0, len(rows), 2048):
        block = slice(start, start + 2048)
        units = np.exp(cdist(rows.x[block], centers, "sqeuclidean") * (-0.5 / widths**2))
        columns = np.hstack([units, np.ones((len(units), 1)), rows.y[block]])
        if rows.weight is not None:
            columns *= np.sqrt(rows.weight[block, None])
        total += columns.T @ columns
    return total


def _ridge(moments: Floats, count: int, penalties: Floats) -> Floats:
    """(penalties, units + 1, outputs), with the bias last and not penalised."""
    mass, means = moments[count, count], moments[count] / moments[count, count]
    centered = moments / mass - np.outer(means, means)
    values, vectors = np.linalg.eigh(centered[:count, :count])
    projected = vectors.T @ centered[:count, count + 1 :]
    weights = vectors @ (projected / (np.maximum(values, 0) + penalties[:, None])[..., None])
    return np.concatenate(
        [weights, (means[count + 1 :] - means[:count] @ weights)[:, None]], axis=1
    )


def least_squares(rows: Rows, basis: Basis) -> Floats:
    """The flat weights of the network: widths, then each output's weights and bias."""
    moments = _moments(rows, basis.centers, basis.widths)
    weights = _ridge(moments, len(basis.centers), np.array([basis.penalty]))[0]
    return np.concatenate([basis.widths, weights.T.ravel()])


def cross_validate(rows: Rows, folds: Integers, centers: Floats, widths: Floats) -> Iterator[Basis]:
    """For each common factor on the widths, the penalty that predicts held-out folds best."""
    parts = [rows.take(folds == fold) for fold in np.unique(folds)]
    outputs = np.broadcast_to(-np.eye(rows.y.shape[1]), (len(_PENALTIES), *[rows.y.shape[1]] * 2))
    for factor in _WIDENINGS:
        moments = [_moments(part, centers, widths * factor) for part in parts]
        total, errors = np.sum(moments, axis=0), np.zeros(len(_PENALTIES))
        for held in moments if len(moments) > 1 else ():
            residual = np.concatenate(
                [_ridge(total - held, len(centers), _PENALTIES), outputs], axis=1
            )
            errors += (residual * (held @ residual)).sum(axis=(1, 2))
        best = np.argmin(errors)
        yield Basis(centers, widths * factor, _PENALTIES[best], errors[best] / rows.total)
