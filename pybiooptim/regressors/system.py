"""The LS-SVM's linear system: [0, 1ᵀ; 1, K + diag(noise)] [bias; coefficients] = [0; y]."""

from dataclasses import dataclass

import numpy as np
import scipy

from pybiooptim import kernels
from pybiooptim._parameters import check_memory
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance

_SINGULAR = (
    "The LS-SVM's equations are singular to working precision. Lower C, or let the inputs be "
    "scaled (scale=True)."
)


@dataclass(frozen=True)
class Solution:
    """With A = K + diag(noise): `ones` is A⁻¹1, and `inverse` is A⁻¹ if it was asked for."""

    coefficients: Floats  # (rows, outputs)
    bias: Floats
    ones: Floats
    log_determinant: float
    inverse: Floats

    def leave_out_residuals(self, group: Integers | None = None) -> Floats:
        """Each row's y minus its prediction by a refit without that row, or without its group."""
        total = self.ones.sum()
        diagonal = self.inverse.diagonal() - self.ones**2 / total
        residuals = self.coefficients / diagonal[:, None]
        if group is not None:
            order = np.argsort(group, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
                if len(rows) > 1:
                    ones = self.ones[rows]
                    block = self.inverse[np.ix_(rows, rows)] - np.outer(ones, ones) / total
                    residuals[rows] = np.linalg.solve(block, self.coefficients[rows])
        return residuals


def check_size(rows: int, invert: bool = False) -> None:
    what = "Leaving rows out of an LS-SVM" if invert else "An exact LS-SVM"
    remedy = "Use fewer rows." if invert else 'Use solver="nystrom", or fewer rows.'
    check_memory(f"{what} on {rows:,} rows", rows**2 * (2 if invert else 0.5), remedy)


def solve(
    covariance: Covariance, x: Floats, y: Floats, noise: Floats, invert: bool = False
) -> Solution:
    """Solve exactly; `y` is (rows, outputs). Raises `LinAlgError`, a `ValueError`, if singular."""
    check_size(len(x), invert)
    # The bias absorbs the mean, and solving without it loses no digits to a large offset.
    mean = y.mean(axis=0)
    sides = np.vstack([np.ones(len(x)), (y - mean).T])
    solved, log_determinant, inverse = kernels.gram.solve(
        *covariance.centered_on(x), noise, sides, invert
    )
    if not np.isfinite(log_determinant):
        raise np.linalg.LinAlgError(_SINGULAR)
    ones, rest = solved[0], solved[1:].T
    shift = rest.sum(axis=0) / ones.sum()
    return Solution(rest - np.outer(ones, shift), mean + shift, ones, log_determinant, inverse)


def solve_on_landmarks(
    covariance: Covariance, x: Floats, y: Floats, noise: Floats, landmarks: Floats
) -> tuple[Floats, Floats]:
    """Nyström's approximation: the best coefficients on `landmarks` alone, and the bias.

    All the rows count, but only a block of them is held at a time.
    """
    count = len(landmarks)
    check_memory(f"An LS-SVM on {count:,} landmarks", 3 * count**2, "Lower n_landmarks.")
    inner = covariance.matrix(landmarks, landmarks)
    # Landmarks that repeat, or a kernel of low rank, would leave no factor.
    inner.flat[:: count + 1] += 1e-10 * (inner.diagonal().max() or 1.0)
    factor = scipy.linalg.cholesky(inner, lower=True)
    mean = y.mean(axis=0)
    normal = np.diag(np.append(np.ones(count), 0.0))
    right = np.zeros((count + 1, y.shape[1]))
    for start in range(0, len(x), 2048):
        rows = slice(start, start + 2048)
        kernel = covariance.matrix(x[rows], landmarks).T
        whitened = scipy.linalg.solve_triangular(
            factor, kernel, lower=True, overwrite_b=True, check_finite=False
        )
        root_weight = noise[rows, None] ** -0.5
        features = np.hstack([whitened.T, np.ones_like(root_weight)]) * root_weight
        normal += features.T @ features
        right += features.T @ ((y[rows] - mean) * root_weight)
    solved = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), right)
    return scipy.linalg.solve_triangular(factor.T, solved[:-1]), mean + solved[-1]
