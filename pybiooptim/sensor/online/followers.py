"""How an input that the setting itself moves, such as pH after a dose, follows that setting."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.data.screening import HELD
from pybiooptim.sensor.features.scaling import InputScale, input_scale
from pybiooptim.sensor.online.answers import Query

if TYPE_CHECKING:
    from pybiooptim.regressors.lssvm import LSSVMRegressor

_FEWEST_BLANKS = 8


@dataclass(frozen=True)
class Follower:
    """A smooth model of all the rows, which gives way to one of the blanks near a setting of 0.

    Other things were often done along with a dose, such as adding acid. Only the blanks show where
    the follower stands when nothing is done.
    """

    source: int
    causes: Integers  # the setting first
    scale: InputScale
    smooth: LSSVMRegressor
    blanks: tuple[InputScale, Any] | None
    fade: float  # the setting over which the blanks' say falls to 1/e
    # Its mean squared error for a new case, and for one that was measured at another setting.
    variance: float
    variance_within: float

    def follow(self, query: Query, grid: Floats) -> tuple[Floats, Floats]:
        """The follower's value and likely error, for each row at each of its settings in `grid`."""
        own = query.features[:, self.causes]
        causes = np.repeat(own, grid.shape[1], axis=0)
        causes[:, 0] = grid.ravel()
        # A row that was measured at some setting keeps its difference from the model.
        read = (query.state[:, [self.source, self.causes[0]]] <= HELD).all(axis=1, keepdims=True)
        offset = (query.features[:, self.source] - self._predict(own))[:, None]
        kept = np.ones_like(grid)
        if self.blanks is not None:
            np.divide(grid, own[:, :1], out=kept, where=grid < own[:, :1])
        kept *= read
        error = np.sqrt(kept * self.variance_within + (1 - kept) * self.variance)
        return self._predict(causes) + (kept * offset).ravel(), error.ravel()

    def _predict(self, causes: Floats) -> Floats:
        value = self.smooth.predict(self.scale.apply(causes))
        if self.blanks is None:
            return value
        scale, line = self.blanks
        at_zero = np.column_stack([np.zeros(len(causes)), causes[:, 1:]])
        gap = line.predict(scale.apply(at_zero)) - self.smooth.predict(self.scale.apply(at_zero))
        return value + gap * np.exp(-np.maximum(causes[:, 0], 0) / self.fade)


def fit_follower(labs: Labs, inputs: int, moved: list[int], source: int) -> Follower:
    from sklearn.linear_model import QuantileRegressor  # slow to import, and seldom needed

    from pybiooptim.regressors.lssvm import LSSVMRegressor

    causes = np.r_[moved[0], np.setdiff1d(np.arange(inputs), moved)]
    x, y = labs.features[:, causes], labs.features[:, source]
    scale, blanks, fade = input_scale(x, 1.0, "log"), None, 1.0
    smooth = LSSVMRegressor().fit(scale.apply(x), y)
    is_blank = x[:, 0] == 0
    if x[:, 0].min() == 0 and max(_FEWEST_BLANKS, 2 * len(causes)) <= is_blank.sum() < len(x):
        plain, spread = input_scale(x, 1.0), y.std() or 1.0
        line = QuantileRegressor(alpha=0.01).fit(plain.apply(x[is_blank]), y[is_blank] / spread)
        line.coef_, line.intercept_ = line.coef_ * spread, line.intercept_ * spread
        blanks, fade = (plain, line), float(np.quantile(x[~is_blank, 0], 0.25))
    batch = np.unique(labs.batch, return_inverse=True)[1]
    errors = smooth.leave_out_residuals(batch if batch.any() else None)
    # Without batches, nothing shows how much of a row's difference would last.
    within = errors - (np.bincount(batch, errors) / np.bincount(batch))[batch]
    variances = np.mean(errors**2), np.mean(within**2) * batch.any()
    return Follower(source, causes, scale, smooth, blanks, fade, *map(float, variances))
