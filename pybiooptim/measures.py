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
    """The share of rows that are predicted within a tolerance.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The measured values, with none missing.
    y_pred : array-like of shape (..., rows)
        The predictions. Give a row of them for each model to score several in one call.
    tolerance : float, default 0.2
        The largest error that counts as a hit.
    relative : bool, default True
        Whether the tolerance is a share of the measured value's size. If False, it is an amount in
        the target's units.

    Returns
    -------
    float or ndarray
        From 0 to 1, for each model. A prediction of NaN is a miss.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.analysis.hit_rate([10, 20, 30, 40], [11, 19, 45, 41])
    0.75
    """
    check_number("tolerance", tolerance, 0)
    measured, predicted = _paired(y_true, y_pred)
    allowed = tolerance * np.abs(measured) if relative else tolerance
    return _plain(np.mean(np.abs(predicted - measured) <= allowed, axis=-1))


def rmse(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The root of the mean squared error: the typical error, in the target's units.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The measured values, with none missing.
    y_pred : array-like of shape (..., rows)
        The predictions. Give a row of them for each model to score several in one call.

    Returns
    -------
    float or ndarray
        The RMSE of each model.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.analysis.rmse([10, 20], [13, 17])
    3.0
    """
    measured, predicted = _paired(y_true, y_pred)
    return _plain(np.sqrt(np.mean((predicted - measured) ** 2, axis=-1)))


def normalized_rmse(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The RMSE over the standard deviation of the measured values.

    It has no units. 0 is perfect, and 1 is no better than always predicting their mean.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The measured values, with none missing.
    y_pred : array-like of shape (..., rows)
        The predictions. Give a row of them for each model to score several in one call.

    Returns
    -------
    float or ndarray
        The ratio for each model, or NaN if the measured values are all the same.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.analysis.normalized_rmse([10, 20], [11, 19])
    0.2
    """
    measured, predicted = _paired(y_true, y_pred)
    return rmse(measured, predicted) / float(_spread(measured))


def correlation(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """Pearson's correlation of the predictions with the measured values.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The measured values, with none missing.
    y_pred : array-like of shape (..., rows)
        The predictions. Give a row of them for each model to score several in one call.

    Returns
    -------
    float or ndarray
        From -1 to 1 for each model, or NaN if either side is constant.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> round(pbo.analysis.correlation([1, 2, 3], [1, 3, 2]), 3)
    0.5
    """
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
