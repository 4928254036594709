"""A lab that always samples at one point of the plant's cycle never checks the other points."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.feature_map import FeatureMap

# Unsampled rows must be this much more novel than sampled ones, or nothing is widened.
_CLEAR_CONTRAST = 1.4
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Cycle:
    """Widens the interval of a row whose inputs swing unlike those of the latest lab rows.

    An input's swing is its distance from its own short average, which leaves slow drift out.
    """

    swings: Floats  # (features, inputs): the features times this are the swings
    least_variance: Floats
    usual: float  # the median novelty of the lab rows
    memory: int = 12  # lab rows
    widest: float = 3.0

    def widening(self, labs: Examples, rows: Examples, known: Integers) -> Floats:
        return np.clip(self.novelty(labs, rows, known) / self.usual, 1.0, self.widest)

    def novelty(self, labs: Examples, rows: Examples, known: Integers) -> Floats:
        """The mean squared z-score of each row's swings, among the latest lab rows'."""
        sampled, first = labs.features @ self.swings, np.maximum(known - self.memory, 0)
        sums = np.cumsum(np.pad([sampled, sampled**2], ((0, 0), (1, 0), (0, 0))), axis=1)
        mean, square = (sums[:, known] - sums[:, first]) / np.maximum(known - first, 1)[:, None]
        variance = np.maximum(square - mean**2, 0) + self.least_variance
        return np.minimum((rows.features @ self.swings - mean) ** 2 / variance, 16.0).mean(axis=1)


def fit_cycle(
    feature_map: FeatureMap, labs: Examples, rows: Examples, known: Integers
) -> Cycle | None:
    """None unless the `rows` with no lab value differ from the lab rows just before them."""
    sampled = ~np.isnan(rows.y)
    if min(sampled.sum(), (~sampled).sum()) < _FEWEST_ROWS:
        return None
    inputs = len(feature_map.low)
    swings = np.eye(len(feature_map.sources), inputs)
    for source in range(inputs):
        averages = [
            (life, column)
            for column, (own, lag, life) in enumerate(feature_map.lags, inputs)
            if own == source and life and not lag
        ]
        swings[[column for _, column in sorted(averages)[:1]], source] = -1
    variance = (rows.features @ swings).var(axis=0)
    cycle = Cycle(swings, np.where(variance > 0, 0.02 * variance, np.inf), 1.0)
    novelty = cycle.novelty(labs, rows, known)
    if np.median(novelty[~sampled]) <= _CLEAR_CONTRAST * np.median(novelty[sampled]):
        return None
    return replace(cycle, usual=float(np.median(novelty[sampled])) or 1.0)
