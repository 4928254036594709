"""Paper C's choice of inputs."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pybiooptim._parameters import check_integer, check_number
from pybiooptim._types import Booleans, Floats
from pybiooptim.analysis._rows import number_batches, standardize

_RESOLUTION = 0.5  # the customary coefficient of grey relational analysis


class ConsistentCorrelationSelector(SelectorMixin, BaseEstimator):
    """Keep the inputs that rise and fall most like the target. Rows must be in time order.

    An input's score is ``(1 - beta) * closeness + beta * agreement``. Closeness is how near the
    two standardised series lie. Agreement is how well their changes from row to row match in size
    and sign. An input that falls as the target rises is mirrored first. The method is paper C's,
    with formulas that are reconstructed from its description.

    Each input is scored alone, so two copies of one signal are both kept.

    Parameters
    ----------
    k : int, default 4
        The number of inputs to keep.
    beta : float, default 0.5
        The weight of agreement against closeness, from 0 to 1.

    Attributes
    ----------
    scores_ : ndarray of shape (inputs,)
        Each input's score: 1 for a linear function of the target, down to -1 for a constant.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> runs = pbo.datasets.simulate_fermenter()
    >>> selector = pbo.analysis.ConsistentCorrelationSelector(k=4)
    >>> selector.fit(runs.X, runs.y, groups=runs.table["batch"]).transform(runs.X).shape
    (900, 4)
    """

    def __init__(self, k: int = 4, beta: float = 0.5) -> None:
        self.k = k
        self.beta = beta

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Score the inputs.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The candidate inputs, in time order within each batch.
        y : array-like of shape (rows,)
            The target.
        groups : array-like of shape (rows,), default None
            Each row's batch. No change is taken between rows of different batches.

        Returns
        -------
        ConsistentCorrelationSelector
            The fitted selector.
        """
        check_integer("k", self.k, 1)
        check_number("beta", self.beta, 0, 1)
        x, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        batch = np.zeros(len(x)) if groups is None else number_batches(groups, len(x))
        order = np.argsort(batch, kind="stable")
        within = np.diff(batch[order]) == 0
        if not within.any():
            raise ValueError("No batch in groups has two rows, so there are no changes to compare.")
        x, target = standardize(x[order]), standardize(target[order, None].astype(float))
        x *= np.where(target.T @ x < 0, -1.0, 1.0)
        closeness = np.mean(_RESOLUTION / (_RESOLUTION + np.abs(x - target)), axis=0)
        agreement = _agreement(np.diff(x, axis=0)[within], np.diff(target, axis=0)[within])
        scores = (1 - self.beta) * closeness + self.beta * agreement
        self.scores_ = np.where(x.any(axis=0), scores, -1.0)
        return self

    def _get_support_mask(self) -> Booleans:
        check_is_fitted(self)
        best = np.argsort(-self.scores_, kind="stable")[: self.k]
        return np.isin(np.arange(len(self.scores_)), best)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _agreement(a: Floats, b: Floats) -> Floats:
    """The mean of the smaller change over the larger, negative where their signs differ."""
    larger = np.maximum(a**2, b**2)
    return np.divide(a * b, larger, out=np.ones_like(larger), where=larger > 0).mean(axis=0)
