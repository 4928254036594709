"""The linear members of an ensemble. Inputs and target come standardised."""

import numpy as np
import scipy

from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance, Expansion, Term
from pybiooptim.regressors.evidence import tune
from pybiooptim.regressors.system import solve

_NOISE = 0.03
_MOST_SOLVED = 1200


def fit_plane(x: Floats, y: Floats, batch: Integers | None, sample: Integers) -> Expansion:
    """A plane that shrinks the slopes of useless inputs, by marginal likelihood on the `sample`.

    Each batch may depart from it along a smooth curve of its own. Otherwise a few batches would
    count as many rows, and any input that tells them apart would be given a slope.
    """
    count = x.shape[1]
    columns, unit = np.arange(count), np.full(count, count**0.5)
    terms, points = [Term("linear", columns, unit, length_spread=1.0)], x
    if batch is not None:
        points = np.column_stack([x, batch * 1e12])  # so far apart that the term links no two
        spreads = {"common_spread": 1.5, "length_spread": 0.5, "amplitude_spread": 2.0}
        terms.append(Term("matern", np.arange(count + 1), np.r_[unit, 1], _NOISE, 1, **spreads))
    noise = np.full(len(y), _NOISE)
    tuned = tune(Covariance(tuple(terms)), points[sample], y[sample, None], noise[sample], 3.0, 20)
    linear, rows = tuned.covariance.terms[0], slice(None, None, -(-len(y) // _MOST_SOLVED))
    # The addition keeps the equations solvable when the data have no noise at all.
    size = np.sum((x / linear.lengths) ** 2, axis=1).max() + tuned.covariance.terms[-1].amplitude
    noise = noise[rows] * tuned.noise_factor + 1e-8 * size
    solution = solve(tuned.covariance, points[rows], y[rows, None], noise)
    return _as_expansion(solution.coefficients[:, 0] @ x[rows] / linear.lengths**2, solution.bias)


def fit_ridge(scores: Floats, axes: Floats, y: Floats, folds: Integers) -> Expansion:
    """Ridge regression on the `scores` along `axes`, with the penalty that suits `folds` best."""
    gram, moments = scores.T @ scores, y @ scores
    penalties = (gram.diagonal().max() or 1.0) * np.logspace(-9, 1, 31)
    errors = np.zeros(len(penalties))
    for fold in np.unique(folds):
        x, values = scores[folds == fold], y[folds == fold]
        sizes, turn = scipy.linalg.eigh(gram - x.T @ x, driver="evd")
        slopes = ((moments - values @ x) @ turn)[:, None] / (sizes[:, None] + penalties)
        errors += np.sum((x @ turn @ slopes - values[:, None]) ** 2, axis=0)
    slopes = np.linalg.solve(gram + penalties[errors.argmin()] * np.eye(len(gram)), moments)
    return _as_expansion(axes @ slopes, np.zeros(1))


def _as_expansion(slopes: Floats, bias: Floats) -> Expansion:
    """A plane is a linear kernel with its slopes as the one support vector."""
    term = Term("linear", np.arange(len(slopes)), np.ones(len(slopes)))
    return Covariance((term,)).expansion(slopes[None], np.ones((1, 1)), bias)
