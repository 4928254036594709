"""What the regressors share: input checks, scaling and a quick `predict`."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_is_fitted,
    validate_data,
)

from pybiooptim import kernels
from pybiooptim._progress import working
from pybiooptim._splits import shuffled_folds
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.scaling import reciprocal

_MOST_KEPT_ROWS = 1000


@dataclass(frozen=True)
class Rows:
    """Checked training rows. Those of weight 0 are gone."""

    x: Floats  # (rows, inputs), C order
    y: Floats  # (rows, outputs), C order
    weight: Floats | None
    group: Integers | None  # numbered from 0

    def __len__(self) -> int:
        return len(self.x)

    @property
    def total(self) -> float:
        """What a weighted sum of squared errors is divided by to make it a mean."""
        return float(self.y.size if self.weight is None else self.weight.sum() * self.y.shape[1])

    @property
    def grouped(self) -> bool:
        """Whether there are groups to hold out: at least two."""
        return self.group is not None and bool(self.group.any())

    def take(self, index: Any) -> Rows:
        weight = None if self.weight is None else self.weight[index]
        x = self.x[index]
        group = None if self.group is None else number_groups(self.group[index], len(x))
        return Rows(x, self.y[index], weight, group)

    def sample(self, most: int, rng: np.random.Generator) -> Rows:
        """Up to `most` of the rows, in their order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(rng.choice(len(self), most, replace=False)))

    def folds(self, count: int, rng: np.random.Generator) -> Integers:
        """Each row's fold. No group is split, unless it is the only one."""
        units: Any = self.group if self.grouped else np.arange(len(self))
        return shuffled_folds(units, count, rng)


def number_groups(labels: ArrayLike, rows: int) -> Integers:
    array = np.asarray(labels)
    if array.shape != (rows,):
        raise ValueError(f"groups has shape {array.shape}, but there are {rows} rows.")
    # Objects of mixed types, or with missing values, cannot be sorted as they are.
    sortable = array.astype(str) if array.dtype == object else array
    return np.unique(sortable, return_inverse=True)[1].astype(np.int64)


class ScaledRegressor(RegressorMixin, BaseEstimator):
    """Base of the regressors, which scale their inputs and targets themselves.

    A fitted model is ``f((X - x_offset_) * x_gain_) * y_scale_ + y_offset_``. A constant input has
    a gain of 0 and a constant target a scale of 0, so neither depends on ``f``.

    For `return_std`, a fit keeps up to 1,000 of its ``n_rows_`` rows, in ``kept_x_``, ``kept_y_``,
    ``kept_weight_`` and ``kept_group_``. Set those four to None to share a network without them.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. A fit that fails or is interrupted leaves it as it was.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, inputs)
            The inputs, in any units. A frame may be from pandas or Polars.
        y : array of shape (rows,) or (rows, outputs)
            The measured values to learn.
        sample_weight : array of shape (rows,) or None, default None
            How much each row counts. A row of weight 0 is left out.
        groups : array of shape (rows,) or None, default None
            A label for each row, such as its batch. Wherever the fit holds rows out to stop or to
            tune, it holds out whole groups.

        Returns
        -------
        self
            The fitted model.

        Examples
        --------
        >>> import numpy as np
        >>> import pybiooptim as pbo
        >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
        >>> y = X[:, 0] ** 2 + X[:, 1]
        >>> model = pbo.LSSVMRegressor().fit(X, y, groups=np.repeat(["a", "b", "c", "d"], 20))
        >>> model.n_features_in_
        2
        """
        fresh = object.__new__(type(self))
        fresh.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        fresh._check_settings()
        rows = fresh._checked_rows(X, y, sample_weight, groups)
        with working(f"Fitting {type(self).__name__}"):
            fresh._fit(rows)
        fresh._keep(rows)
        self.__dict__ = fresh.__dict__
        return self

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict one value per row, or one column per output.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, inputs)
            The same inputs as in `fit`, in the same order.
        return_std : bool, default False
            Whether to return standard deviations too. The first such call cross-validates the
            model, in up to ten more fits with its present settings. Later calls reuse the result.

        Returns
        -------
        predictions : ndarray of shape (rows,) or (rows, outputs)
            In the target's units.
        deviations : ndarray of the same shape
            Only with `return_std`: the standard deviation of a new measurement, noise included.
            About 90 % of new measurements lie within 1.645 of these. If `fit` had `groups`, that
            holds for a new group.

        Examples
        --------
        >>> import numpy as np
        >>> import pybiooptim as pbo
        >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
        >>> y = X[:, 0] ** 2 + X[:, 1]
        >>> mean, deviation = pbo.LSSVMRegressor().fit(X, y).predict(X[:3], return_std=True)
        >>> lower, upper = mean - 1.645 * deviation, mean + 1.645 * deviation
        >>> lower.shape
        (3,)
        """
        x = self._checked_inputs(X)
        predictions = self._predict(x)
        # A bad input shows as NaN, which spares a pass over the inputs.
        if not kernels.checks.all_finite(predictions):
            assert_all_finite(x, estimator_name=type(self).__name__, input_name="X")
        shaped = predictions.reshape(-1) if self.flat_output_ else predictions
        if not return_std:
            return shaped
        from pybiooptim.regressors.uncertainty import deviations  # which builds on this module

        with working("Cross-validating"):
            return shaped, deviations(self, x, predictions).reshape(shaped.shape)

    def _keep(self, rows: Rows) -> None:
        # Copies, since checked rows may still be the caller's own arrays.
        kept = rows.sample(_MOST_KEPT_ROWS, np.random.default_rng(0))
        self.kept_x_, self.kept_y_ = kept.x.copy(), kept.y.copy()
        self.kept_weight_, self.kept_group_ = copy(kept.weight), kept.group
        self.n_rows_ = len(rows)

    def _kept_rows(self) -> tuple[Rows, float]:
        """The training rows that the fit kept, and their share of all."""
        if getattr(self, "kept_x_", None) is None:
            raise ValueError(
                "This model holds no training rows, which return_std=True and find_optimum need. "
                "Fit it again."
            )
        rows = Rows(self.kept_x_, self.kept_y_, self.kept_weight_, self.kept_group_)
        return rows, len(rows) / self.n_rows_

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _fit(self, rows: Rows) -> None:
        raise NotImplementedError

    def _predict(self, x: Floats) -> Floats:
        """(rows, outputs) in the target's units, from unscaled inputs in C order.

        A row that is not finite gives NaN.
        """
        raise NotImplementedError

    def _scale_rows(
        self, rows: Rows, x_scaling: tuple[Floats, Floats], y_scaling: tuple[Floats, Floats]
    ) -> Rows:
        """Publish the (offset, scale) of inputs and targets, and apply them."""
        self.x_offset_, self.x_gain_ = x_scaling[0], reciprocal(x_scaling[1])
        self.y_offset_, self.y_scale_ = y_scaling
        x, y = rows.x - self.x_offset_, rows.y - self.y_offset_
        x *= self.x_gain_
        y *= reciprocal(self.y_scale_)
        return Rows(x, y, rows.weight, rows.group)

    def _squared_unit(self) -> float:
        """Turns a mean squared error on scaled targets into the targets' own units."""
        return float(np.mean(self.y_scale_**2))

    def _checked_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Rows:
        x, y = validate_data(
            self, X, y, dtype=np.float64, order="C", multi_output=True, y_numeric=True
        )
        self.flat_output_ = y.ndim == 1
        y = np.ascontiguousarray(y, dtype=np.float64).reshape(len(x), -1)
        if not kernels.checks.all_finite(y):
            raise ValueError("Input y contains NaN or infinity.")
        group = None if groups is None else number_groups(groups, len(x))
        if sample_weight is None:
            return Rows(x, y, None, group)
        weight = _check_sample_weight(sample_weight, x, dtype=np.float64, ensure_non_negative=True)
        if not weight.any():
            raise ValueError("sample_weight is zero for every row.")
        return Rows(x, y, weight, group).take(weight > 0)

    def _checked_inputs(self, X: Any) -> Floats:
        # scikit-learn's checks take a hundred times as long as predicting one row.
        state = self.__dict__
        if (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.ndim == 2
            and X.shape[1] == state.get("n_features_in_")
            and len(X)
            and "feature_names_in_" not in state
        ):
            return np.ascontiguousarray(X)
        check_is_fitted(self)
        return validate_data(
            self, X, dtype=np.float64, order="C", reset=False, ensure_all_finite=False
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
