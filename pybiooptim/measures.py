"""The papers' measures that scikit-learn lacks.

Each takes `y_true` of shape (rows,) and `y_pred` of shape (..., rows), so that one call scores
many models. One model gives a float, and several give an array of the leading shape.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pybiooptim._parameters import check_number
from pybiooptim._types import Floats


def hit_rate(
    y_true: ArrayLike, y_pred: ArrayLike, tolerance: float = 0.2, *, relative: bool = True
) -> Any:
    """The share of rows predicted within `tolerance`. A prediction of NaN is a miss.

    The tolerance is a share of the measured value's size or, with `relative=False`, an amount in
    the target's units.
    """
    check_number("tolerance", tolerance, 0)
    measured, predicted = _paired(y_true, y_pred)
    allowed = tolerance * np.abs(measured) if relative else tolerance
    return _plain(np.mean(np.abs(predicted - measured) <= allowed, axis=-1))


def rmse(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The root of the mean squared error."""
    measured, predicted = _paired(y_true, y_pred)
    return _plain(np.sqrt(np.mean((predicted - measured) ** 2, axis=-1)))


def normalized_rmse(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """RMSE over the standard deviation of the measured values, so 1 is no better than their mean.

    NaN if the measured values are all the same.
    """
    measured, predicted = _paired(y_true, y_pred)
    return rmse(measured, predicted) / float(_spread(measured))


def correlation(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """Pearson's correlation of predicted with measured. NaN if either is constant."""
    measured, predicted = _paired(y_true, y_pred)
    a, b = (
        (values - values.mean(axis=-1, keepdims=True)) / _spread(values)[..., None]
        for values in (measured, predicted)
    )
    return _plain(np.clip(np.mean(a * b, axis=-1), -1.0, 1.0))


def _paired(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Floats, Floats]:
    measured, predicted = np.asarray(y_true, dtype=float), np.asarray(y_pred, dtype=float)
    if measured.shape[1:] == (1,):
        measured = measured[:, 0]
    if predicted.shape == (measured.size, 1):
        predicted = predicted[:, 0]
    if measured.ndim != 1 or predicted.shape[-1:] != measured.shape or not measured.size:
        raise ValueError(
            f"y_true has shape {measured.shape} and y_pred {predicted.shape}, but they must be "
            "(rows,) and (..., rows), with at least one row."
        )
    if not np.isfinite(measured).all():
        raise ValueError("y_true contains NaN or infinity. Leave out rows with no measured value.")
    return measured, predicted


def _spread(values: Floats) -> Floats:
    # The standard deviation of equal values can come out as rounding error instead of 0.
    return np.where(np.ptp(values, axis=-1) > 0, values.std(axis=-1), np.nan)


def _plain(result: Any) -> Any:
    return float(result) if np.ndim(result) == 0 else result
