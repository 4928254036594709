"""What simpler methods make of the same lab values."""

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.components import principal_axes
from pybiooptim.sensor.features.scaling import fences, input_scale

_MOST_REFITS = 64
_MOST_SLOPES = 128


def mean_and_linear(
    trained: Examples, later: Examples, known: Integers, rows: Examples, inputs: int
) -> tuple[Floats, Floats]:
    """Each row's mean lab value and ridge regression, on `trained` and `known` of `later`."""
    scale, center = input_scale(trained.features[:, :inputs], 1.0), trained.y.mean()
    axes = None
    if inputs > _MOST_SLOPES:
        # A ridge damps the lesser components nearly to nothing, and solving for all is slow.
        axes = principal_axes(scale.apply(trained.features[:, :inputs]), _MOST_SLOPES)[0]

    def design(examples: Examples) -> Floats:
        x = scale.apply(examples.features[:, :inputs])
        return np.column_stack([np.ones(len(x)), x if axes is None else x @ axes])

    # The sensor discounts an outlier, so its rivals may too.
    low, high = fences(np.r_[trained.y, later.y], 1.0)
    x = np.vstack([design(trained), design(later)])
    y = np.r_[trained.y, np.clip(later.y, low, high)] - center
    counts = np.unique(known)
    counts = counts[:: -(-len(counts) // _MOST_REFITS)]
    refit, points = np.searchsorted(counts, known, side="right") - 1, design(rows)
    gram, moments, done = np.diag(np.arange(x.shape[1]) > 0) * 1.0, np.zeros(x.shape[1]), 0
    linear = np.empty(len(rows))
    for number, end in enumerate(len(trained) + counts):
        gram, moments = gram + x[done:end].T @ x[done:end], moments + y[done:end] @ x[done:end]
        linear[refit == number], done = (
            points[refit == number] @ np.linalg.solve(gram, moments),
            end,
        )
    used = len(trained) + known
    return center + np.cumsum(y)[used - 1] / used, center + linear
