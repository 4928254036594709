"""A prediction as a sum: a baseline, each input's part, and what the lab values have added."""

from dataclasses import replace

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.online.answers import Query, answer
from pybiooptim.sensor.online.state import Expected, Fitted, Memory

_CELLS_AT_ONCE = 4_000_000


def explain(fitted: Fitted, memory: Memory, query: Query, level: float) -> Floats:
    """(rows, inputs + 2): each input's part, then the baseline and the lab correction.

    The inputs are moved from their typical values to the row's one by one, forwards and then
    backwards. The mean of the two is the Shapley value unless three inputs interact at once.
    `level` is the baseline of a model that has no frozen part.
    """
    layout, reference = fitted.layout, _typical(fitted, memory)
    number = {name: place for place, name in enumerate(layout.inputs)}
    owners = np.array([number[name] for name in layout.signals])[fitted.model.feature_map.sources]
    paths = (
        _path(fitted, memory, query, reference, turns) for turns in (owners, owners.max() - owners)
    )
    forwards, backwards = paths
    parts = (np.diff(forwards) + np.diff(backwards)[:, ::-1]) / 2
    if fitted.model.ensemble is not None:
        level = max(float(fitted.model.frozen(reference[None])[0]), fitted.model.floor)
    whole = np.column_stack([parts, np.full(len(query), level), forwards[:, 0] - level])
    said = answer(fitted, memory, query, expected=Expected(forwards[:, -1], np.ones(len(query))))
    return whole + 0 * said.prediction[:, None]  # NaN where that is


def _typical(fitted: Fitted, memory: Memory) -> Floats:
    """The features of the median readings. A label has no median, so it counts by its share."""
    x = np.full((1, len(fitted.layout.signals)), np.nan)
    for columns in map(fitted.layout.columns_of, fitted.layout.labels):
        x[0, columns] = memory.labs.features[:, columns].mean(axis=0)
    return fitted.model.feature_map.steady(x)[0]


def _path(
    fitted: Fitted, memory: Memory, query: Query, reference: Floats, turns: Integers
) -> Floats:
    """(rows, inputs + 1): the predictions as each feature, in its turn, takes the row's value."""
    stages = turns.max() + 2
    values, size = np.empty(len(query) * stages), max(_CELLS_AT_ONCE // len(turns), 1)
    for start in range(0, len(values), size):
        row, stage = np.divmod(np.arange(start, min(start + size, len(values))), stages)
        rows = query.take(row)
        rows = replace(rows, features=np.where(turns < stage[:, None], rows.features, reference))
        values[start : start + size] = fitted.values(memory, rows, rows)
    return values.reshape(len(query), stages)
