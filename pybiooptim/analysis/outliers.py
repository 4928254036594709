"""Paper B's outlier flags."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pybiooptim._parameters import check_number
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.scaling import reciprocal, standard_scaling

# Inputs that depend exactly on each other leave only rounding error outside the components.
_LEAST_RESIDUAL = 1e-12


class PCAOutlierDetector(OutlierMixin, BaseEstimator):
    """Flag unusual rows by principal component analysis (PCA).

    A row is flagged if it is extreme along the principal components (Hotelling's T²), or if it
    breaks the usual relations between the columns (the squared residual Q). Nothing is removed,
    since an unusual row may be a real upset. Columns that are constant in `fit` are ignored.

    Parameters
    ----------
    variance : float, default 0.9
        Keep enough components to hold at least this share of the standardised data's variance.
    confidence : float, default 0.99
        About this share of normally distributed rows passes both limits. Raise it to flag fewer.

    Attributes
    ----------
    components_ : ndarray of shape (components, inputs)
        The directions that were kept.
    explained_variance_ : ndarray of shape (components,)
        The variance along each of them.
    limits_ : ndarray of shape (2,)
        The limits of T² and of Q.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> X = pbo.datasets.simulate_ditch().X
    >>> detector = pbo.analysis.PCAOutlierDetector().fit(X)
    >>> new = X[:2].copy()
    >>> new.loc[1, "mlss"] *= 10  # a slip of the decimal point
    >>> detector.predict(new).tolist()
    [1, -1]
    """

    def __init__(self, variance: float = 0.9, confidence: float = 0.99) -> None:
        self.variance = variance
        self.confidence = confidence

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the components and the limits.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            At least three rows, with no missing values.
        y : None, default None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        PCAOutlierDetector
            The fitted detector.
        """
        check_number("variance", self.variance, 0, 1, "(]")
        check_number("confidence", self.confidence, 0, 1, "()")
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=3)
        offset, scale = standard_scaling(x)
        if not scale.any():
            raise ValueError("Every column of X is constant, so there are no components.")
        self.x_offset_, self.x_gain_ = offset, reciprocal(scale)
        _, singular, directions = np.linalg.svd((x - offset) * self.x_gain_, full_matrices=False)
        variances = singular**2 / (len(x) - 1)
        held = np.cumsum(variances) / variances.sum()
        kept = int(np.searchsorted(held, self.variance - _LEAST_RESIDUAL)) + 1
        self.components_, self.explained_variance_ = directions[:kept], variances[:kept]
        self.limits_ = _limits(kept, variances[kept:], self.confidence)
        self.offset_ = -1.0
        return self

    def distances(self, X: ArrayLike) -> Floats:
        """Measure how unusual each row is, in both ways.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to check, with the columns of the fit.

        Returns
        -------
        ndarray of shape (rows, 2)
            T² and Q, which can be set against `limits_`.
        """
        check_is_fitted(self)
        x = (validate_data(self, X, dtype=np.float64, reset=False) - self.x_offset_) * self.x_gain_
        scores = x @ self.components_.T
        hotelling = np.sum(scores**2 / self.explained_variance_, axis=1)
        return np.column_stack([hotelling, np.sum((x - scores @ self.components_) ** 2, axis=1)])

    def score_samples(self, X: ArrayLike) -> Floats:
        """Score each row, so that lower is more unusual.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to check, with the columns of the fit.

        Returns
        -------
        ndarray of shape (rows,)
            Minus the larger of T² and Q, each as a multiple of its limit.
        """
        return -np.max(self.distances(X) / self.limits_, axis=1)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score each row, so that a flagged one is negative.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to check, with the columns of the fit.

        Returns
        -------
        ndarray of shape (rows,)
            `score_samples` plus 1.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Integers:
        """Flag the unusual rows.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to check, with the columns of the fit.

        Returns
        -------
        ndarray of shape (rows,)
            -1 for a flagged row, and 1 for the others.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


def _limits(kept: int, left_out: Floats, confidence: float) -> Floats:
    total, squares = left_out.sum(), np.sum(left_out**2)
    if total <= _LEAST_RESIDUAL:
        return np.array([stats.chi2.ppf(confidence, kept), _LEAST_RESIDUAL])
    each = np.sqrt(confidence)  # the two statistics are independent
    # Box's approximation: a scaled chi-squared with Q's mean and variance.
    residual_limit = squares / total * stats.chi2.ppf(each, total**2 / squares)
    return np.array([stats.chi2.ppf(each, kept), residual_limit])
