"""How far a prediction moves when an input, or a lag of it, has to be guessed."""

from dataclasses import replace

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.sensor.data.records import Labs, Readings
from pybiooptim.sensor.data.screening import HELD
from pybiooptim.sensor.features.components import is_wide
from pybiooptim.sensor.features.feature_map import FeatureMap
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.models.model import Model

_FEW_ROWS = 40
_GROUPS = 24


def input_effects(model: Model, labs: Labs) -> Floats:
    """The root mean square change when each input, with all its history, is held at its median.

    In a wide table, neighbouring inputs are moved together and share the squared change.
    """
    labs, feature_map = labs.take(slice(-300, None)), model.feature_map
    rows, inputs = labs, np.arange(len(feature_map.low))
    groups = np.array_split(inputs, len(inputs))
    if is_wide(labs.features[:, inputs]):
        labs = rows = labs.take(slice(-_FEW_ROWS, None))
        groups = np.array_split(inputs, _GROUPS)
    whole, effects = _predict(model, labs, rows), np.empty(len(inputs))
    for group in groups:
        held = feature_map.held(rows.features, group, feature_map.screen.typical[group])
        change = _predict(model, labs, replace(rows, features=held)) - whole
        effects[group] = np.sqrt(np.mean(change**2) / len(group))
    return effects


def fill_weights(model: Model, labs: Labs, effects: Floats) -> Floats:
    """The squared change for an error in each feature of one standard deviation of its input."""
    sources, inputs = model.feature_map.sources, len(effects)
    if len(sources) == inputs:
        return effects**2
    x = labs.features[:, :inputs]
    nudges = 0.5 * np.clip(x, *fences(x, 3.0)).std(axis=0)[sources]
    squares, nudged = np.zeros(len(sources)), np.flatnonzero(sources >= 0)
    labs = labs.take(slice(-300, None))
    if is_wide(x):
        squares[:inputs], nudged = effects**2, nudged[inputs:]
    rows = labs.take(slice(None, None, -(-len(labs) // _FEW_ROWS)))
    whole, signs = _predict(model, labs, rows), (-1) ** np.arange(len(rows))
    for column in nudged:
        moved = rows.features.copy()
        moved[:, column] += signs * nudges[column]
        change = _predict(model, labs, replace(rows, features=moved)) - whole
        squares[column] = 4 * np.mean(change**2)
    # The features of one input mostly err together, and then their effects add up.
    apart = np.bincount(sources % inputs, squares)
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
