"""The region in which a model's training rows support its predictions."""

import math

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from pybiooptim._types import Floats
from pybiooptim.decisions.response import Response
from pybiooptim.regressors.scaling import range_scaling, reciprocal

_GAP_QUANTILE = 0.9
# As shares of an input's range: how closely a tie between inputs, such as a fixed sum, is kept,
# and the gap to a row that is always near enough.
_TIE_TOLERANCE = 0.0005
_LEAST_RADIUS = 0.1
# An interval may be this many times the usual one, or else this share of the predictions' spread.
_MOST_WIDENING = 1.5
_LEAST_WIDTH = 0.2
_MOST_ROWS = 2000
_ROUNDING = 1e-9


class Region:
    """Conditions are inside if they pass five tests, each of which finds what the others miss.

    - Every input is within its range.
    - The leverage is no more than some row's. This finds inputs that moved together being parted.
    - A row is as near as rows usually are to each other. This finds holes.
    - A regressor's interval is not much wider than between neighbouring rows. This finds a model
      that swings, and a small gap in an input that matters much.
    - A sensor does not call them unfamiliar.
    """

    def __init__(self, response: Response) -> None:
        rows = np.unique(response.rows, axis=0)  # a replicate is no neighbour
        self.low, self.high = rows.min(axis=0), rows.max(axis=0)
        self.rows = rows = rows[:: math.ceil(len(rows) / _MOST_ROWS)]
        self._mean, self._gain = rows.mean(axis=0), reciprocal(range_scaling(rows, 0, 1)[1])
        self._scaled = (rows - self._mean) * self._gain
        variances, axes = np.linalg.eigh(self._scaled.T @ self._scaled / len(rows))
        self._whitening = axes / np.sqrt(np.maximum(variances, _TIE_TOLERANCE**2))
        self._farthest = max(self._mahalanobis(self._scaled).max(), 1.0)
        gaps = cdist(self._scaled, self._scaled)
        np.fill_diagonal(gaps, gaps.max() + 1)
        usual_gap = np.quantile(gaps.min(axis=1), _GAP_QUANTILE)
        self._radius = max(usual_gap, _between_levels(self._scaled), _LEAST_RADIUS)
        self._width = _widest(response, (rows + rows[gaps.argmin(axis=1)]) / 2)

    def excess(self, x: Floats, answers: pd.DataFrame) -> Floats:
        """0 for each row of `x` that is inside, and more the farther it is outside."""
        scaled = (x - self._mean) * self._gain
        beyond = np.abs(x - x.clip(self.low, self.high)) * np.where(self._gain, self._gain, 1)
        tests = [
            beyond.sum(axis=1),
            self._mahalanobis(scaled) / self._farthest - 1,
            cdist(scaled, self._scaled).min(axis=1) / self._radius - 1,
            (answers["upper"].to_numpy() - answers["lower"].to_numpy()) / self._width - 1,
            answers["unfamiliar"].to_numpy(),
        ]
        # fmax passes over the NaN of a model that has no intervals.
        return np.fmax(np.array(tests) - _ROUNDING, 0).sum(axis=0)

    def _mahalanobis(self, scaled: Floats) -> Floats:
        return np.linalg.norm(scaled @ self._whitening, axis=1)


def _between_levels(scaled: Floats) -> float:
    """How far the middle of a grid's cell is from its corners.

    Runs at three temperatures, each sampled hourly, are close together but leave wide cells.
    """
    steps = (np.diff(np.unique(column)) for column in scaled.T)
    return float(np.linalg.norm([np.median(step) / 2 for step in steps if len(step) > 1]))


def _widest(response: Response, midpoints: Floats) -> float:
    """The widest interval that is inside."""
    if response.widens_with_level:
        return np.inf
    answers = response.answer(midpoints)
    usual = (answers["upper"] - answers["lower"]).median()
    spread = np.ptp(answers["prediction"].quantile([0.1, 0.9]))
    return max(_MOST_WIDENING * usual, _LEAST_WIDTH * spread) or np.inf
