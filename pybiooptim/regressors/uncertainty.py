"""The standard deviation of a new measurement around any regressor's prediction.

A Gaussian process says where the errors are larger: away from the training rows, and where the
regressor departs from the process's own mean. Cross-validation of the whole fit says how large
they are, so that overfitting and tuning are paid for.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, spatial, special
from sklearn.base import clone

from pybiooptim._blas import quiet_blas
from pybiooptim._types import Floats
from pybiooptim.regressors.base import Rows, ScaledRegressor
from pybiooptim.regressors.lssvm import LSSVMRegressor
from pybiooptim.regressors.lssvm_tuning import noise_of
from pybiooptim.regressors.scaling import reciprocal

# Errors are seldom normal, so the deviation is made to fit the interval that is most used.
_COVERAGE = 0.9
_BLOCK_ROWS = 256
_FEW_ROWS = 200
# One more error stays under the largest of nine with the probability `_COVERAGE`.
_NEIGHBOURS = 9


def deviations(model: ScaledRegressor, x: Floats, predictions: Floats) -> Floats:
    """(rows, outputs), from checked inputs. The first call after a fit cross-validates it."""
    calibration = _calibration(model)
    return calibration.factor * np.sqrt(calibration.process.squared_error(x, predictions))


def nearby_errors(model: ScaledRegressor, x: Floats) -> Floats:
    """(rows, outputs): the largest held-out error among the training rows nearest to each."""
    distances = spatial.distance.cdist(x * model.x_gain_, model.kept_x_ * model.x_gain_)
    return _calibration(model).errors[distances.argsort(axis=1)[:, :_NEIGHBOURS]].max(axis=1)


class _GaussianProcess:
    """The process whose mean is an LS-SVM: the model itself, or else a default one."""

    def __init__(self, model: ScaledRegressor, rows: Rows) -> None:
        is_process = isinstance(model, LSSVMRegressor)
        self.mean: Any = copy(model) if is_process else _refit(LSSVMRegressor(), rows)
        self.x = self._scaled(rows.x)
        matrix, noise = self.mean.covariance_.matrix(self.x, self.x), noise_of(rows, self.mean.C_)
        # Less noise than this would leave the variance to rounding error.
        noise = np.maximum(noise, 1e-11 * matrix.diagonal().max())
        self.noise = 1 / np.mean(1 / noise)
        self.factor = linalg.cholesky(matrix + np.diag(noise), lower=True)
        self.ones, y = self._whiten(np.ones(len(rows))), self._whiten(rows.y - rows.y.mean(axis=0))
        y -= np.outer(self.ones, self.ones @ y / (self.ones @ self.ones))
        self.amplitude = (y**2).sum(axis=0) / max(len(rows) - 1, 1)

    def squared_error(self, x: Floats, predictions: Floats) -> Floats:
        """What the process expects (measurement - prediction)² to be, as (rows, outputs)."""
        blocks = np.split(self._scaled(x), range(_BLOCK_ROWS, len(x), _BLOCK_ROWS))
        variance = np.outer(np.concatenate(list(map(self._variance, blocks))), self.amplitude)
        return variance + (predictions - self.mean._predict(x)) ** 2

    def _variance(self, x: Floats) -> Floats:
        """Rasmussen and Williams' equation 2.42, for a flat prior on the bias, plus the noise."""
        covariance = self.mean.covariance_
        known = self._whiten(covariance.matrix(x, self.x).T)
        unknown = covariance.matrix(x, x).diagonal() - (known**2).sum(axis=0)
        of_bias = (1 - self.ones @ known) ** 2 / (self.ones @ self.ones)
        return np.maximum(unknown, 0) + of_bias + self.noise

    def _scaled(self, x: Floats) -> Floats:
        return (x - self.mean.x_offset_) * self.mean.x_gain_

    def _whiten(self, columns: Floats) -> Floats:
        return linalg.solve_triangular(self.factor, columns, lower=True, check_finite=False)


@dataclass(frozen=True)
class _Calibration:
    fit: object  # the model's attributes, which each fit replaces as a whole
    process: _GaussianProcess
    factor: Floats  # for each output
    errors: Floats  # (rows, outputs): the size of each kept row's error when it was held out


# Kept outside the models, so that asking for deviations never changes what is saved or pickled.
_CALIBRATIONS: WeakKeyDictionary[ScaledRegressor, _Calibration] = WeakKeyDictionary()


def _calibration(model: ScaledRegressor) -> _Calibration:
    calibration = _CALIBRATIONS.get(model)
    if calibration is None or calibration.fit is not vars(model):
        calibration = _CALIBRATIONS[model] = _calibrate(model)
    return calibration


@quiet_blas()
def _calibrate(model: ScaledRegressor) -> _Calibration:
    rows, share = model._kept_rows()
    if len(rows) < 2:
        raise ValueError("return_std=True needs a model that was fitted on at least 2 rows.")
    fold = rows.folds(10 if len(rows) <= _FEW_ROWS else 5, np.random.default_rng(0))
    errors, expected, fitted = np.empty_like(rows.y), np.empty_like(rows.y), []
    for held in (fold == number for number in np.unique(fold)):
        rest = rows.take(~held)
        refit = _refit(model, rest)
        predictions = refit._predict(rows.x[held])
        errors[held] = rows.y[held] - predictions
        expected[held] = _GaussianProcess(refit, rest).squared_error(rows.x[held], predictions)
        fitted.append(_mean_square(rest.y - refit._predict(rest.x), rest))
    # A refit whose targets were all the same expects no error at all.
    expected = np.where(expected > 0, expected, rows.y.var(axis=0))
    ratios = np.abs(errors) * reciprocal(np.sqrt(expected))
    factor = np.array([_conformal_quantile(column, rows.weight) for column in ratios.T])
    if share < 1:
        # The model learned from more rows than the refits did. Its error is that on its own rows
        # plus their optimism, which falls as one over the rows unless it comes from the groups.
        left_out = _mean_square(errors, rows)
        optimism = np.maximum(left_out - np.mean(fitted, axis=0), 0)
        own = _mean_square(rows.y - model._predict(rows.x), rows)
        factor *= np.sqrt((own + optimism * (1 if rows.grouped else share)) * reciprocal(left_out))
    normal = special.ndtri((1 + _COVERAGE) / 2)
    return _Calibration(vars(model), _GaussianProcess(model, rows), factor / normal, np.abs(errors))


def _refit(model: ScaledRegressor, rows: Rows) -> ScaledRegressor:
    """With a seed of its own, so that a fitted model always gives the same deviations."""
    return clone(model).set_params(random_state=0).fit(rows.x, rows.y, rows.weight, rows.group)


def _mean_square(errors: Floats, rows: Rows) -> Floats:
    return np.average(errors**2, axis=0, weights=rows.weight)


def _conformal_quantile(values: Floats, weight: Floats | None) -> float:
    """What one more value stays under with the probability `_COVERAGE`."""
    order = np.argsort(values)
    ranks = np.cumsum(np.ones(len(values)) if weight is None else weight[order] / weight.mean())
    return float(np.interp(_COVERAGE * (len(values) + 1), ranks, values[order]))
