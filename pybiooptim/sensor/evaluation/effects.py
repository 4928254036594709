"""How far a prediction moves when an input, or a lag of it, has to be guessed."""

from dataclasses import replace

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Labs, Readings
from pybiooptim.sensor.data.screening import HELD
from pybiooptim.sensor.features.feature_map import FeatureMap
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.models.model import Model


def input_effects(model: Model, labs: Labs) -> Floats:
    """The root mean square change when each input, with all its lags, is set to its median."""
    labs, feature_map = labs.take(slice(-300, None)), model.feature_map
    whole = _predict(model, labs, labs)
    without = (
        replace(labs, features=np.where(feature_map.sources == source, median, labs.features))
        for source, median in enumerate(feature_map.screen.typical)
    )
    return np.array(
        [np.sqrt(np.mean((_predict(model, labs, rows) - whole) ** 2)) for rows in without]
    )


def fill_weights(model: Model, labs: Labs, effects: Floats) -> Floats:
    """The squared change for an error in each feature of one standard deviation of its input."""
    sources, inputs = model.feature_map.sources, len(effects)
    if len(sources) == inputs:
        return effects**2
    x = labs.features[:, :inputs]
    nudges = 0.5 * np.clip(x, *fences(x, 3.0)).std(axis=0)[sources]
    labs = labs.take(slice(-300, None))
    rows = labs.take(slice(None, None, -(-len(labs) // 40)))
    whole, signs = _predict(model, labs, rows), (-1) ** np.arange(len(rows))
    squares = np.empty(len(sources))
    for column, nudge in enumerate(nudges):
        moved = rows.features.copy()
        moved[:, column] += signs * nudge
        squares[column] = np.mean(
            (_predict(model, labs, replace(rows, features=moved)) - whole) ** 2
        )
    squares *= 4
    # The features of one input mostly err together, and then their effects add up.
    apart = np.bincount(sources, squares)
    together = np.divide(effects**2, apart, out=np.ones(inputs), where=apart > 0)
    return squares * np.maximum(together, 1)[sources]


def usual_fill(feature_map: FeatureMap, weights: Floats, rows: Readings) -> float:
    """Where gaps are the rule, the held-out errors have allowed for them already."""
    later = np.arange(len(rows) // 2, len(rows))[-5000:]
    found = feature_map.describe(rows, later)
    added = (found.doubt @ weights)[(found.state <= HELD).all(axis=1)]
    # In a stream, one outage among the fitted rows must not make outages usual.
    share = 0.93 if feature_map.start == -np.inf else 0.98
    return 1.5 * float(np.quantile(added, share)) if len(added) else 0.0


def _predict(model: Model, labs: Labs, rows: Labs) -> Floats:
    known, fitted = np.full(len(rows), len(labs)), np.zeros(len(rows), dtype=bool)
    return model.predict(labs, 0, rows, known, fitted).value
