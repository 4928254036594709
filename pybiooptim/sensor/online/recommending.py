"""The least setting of one input at which the whole interval meets a limit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pybiooptim._columns import find_column
from pybiooptim._parameters import check_number, refuse
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.lssvm import LSSVMRegressor
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.features.scaling import input_scale
from pybiooptim.sensor.online.answers import STATUSES, Query, answer
from pybiooptim.sensor.online.state import Fitted, Memory

OUTCOMES = (*STATUSES, "unreachable")
_COARSE, _FINE = 65, 17
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Request:
    adjust: int
    follows: list[int]
    low: float
    high: float
    at_least: float
    at_most: float

    @property
    def moved(self) -> list[int]:
        return [self.adjust, *self.follows]


def make_request(
    settings: Fitted,
    memory: Memory,
    adjust: Any,
    within: Any,
    at_least: Any,
    at_most: Any,
    follows: Any,
) -> Request:
    layout = settings.layout
    if follows is not None and not isinstance(follows, list | tuple):
        refuse("follows", follows, "a list of inputs")
    named = [find_column(layout.inputs, name) for name in (adjust, *(follows or ()))]
    if len(set(named)) < len(named) or not set(named) <= set(layout.measured):
        raise ValueError("adjust and follows must be different inputs, and neither time nor batch.")
    if np.shape(within) != (2,):
        refuse("within", within, "the least and the greatest setting")
    check_number("within[0]", within[0], -np.inf)
    check_number("within[1]", within[1], within[0])
    if at_least is None and at_most is None:
        raise ValueError("Give the limit on the target: at_most=, at_least= or both.")
    least, most = -np.inf if at_least is None else at_least, np.inf if at_most is None else at_most
    if at_least is not None:
        check_number("at_least", at_least, -np.inf)
    if at_most is not None:
        check_number("at_most", at_most, least)
    source, *followers = (layout.inputs.index(name) for name in named)
    if follows is None:
        moving = [layout.inputs[k] for k in companions(memory.labs, len(layout.inputs), source)]
        moving = [name for name in moving if name in layout.measured]
        if moving:
            raise ValueError(
                f"In the data, {', '.join(map(repr, moving))} moved with {named[0]!r}, and records "
                f"cannot show which caused which. Name the inputs that {named[0]!r} itself "
                "changes in follows=[...], or give follows=[] to hold them all fixed."
            )
    return Request(source, followers, float(within[0]), float(within[1]), float(least), float(most))


def companions(labs: Labs, inputs: int, adjust: int) -> list[int]:
    """Inputs that move with the adjusted one in the lab rows, the others held fixed.

    Within batches if there are any, since between them it is the conditions that differ.
    """
    x = labs.x[:, :inputs]
    x = input_scale(x, 0.0, "tails").apply(x)
    group = np.unique(labs.batch, return_inverse=True)[1]
    means = np.column_stack([np.bincount(group, values) for values in x.T])
    x = x - (means / np.bincount(group)[:, None])[group]
    freedom = len(x) - (group.max() + 1) - inputs
    precision = np.linalg.inv(x.T @ x / len(x) + 1e-3 * np.eye(inputs))
    partial = np.abs(precision[adjust]) / np.sqrt(precision[adjust, adjust] * precision.diagonal())
    moving = partial > max(0.2, min(4 / np.sqrt(max(freedom, 1)), 0.7))
    return [int(k) for k in np.flatnonzero(moving) if k != adjust]


class Recommender:
    def __init__(self, settings: Fitted, memory: Memory, request: Request) -> None:
        self.settings, self.memory, self.request = settings, memory, request
        inputs = len(settings.layout.inputs)
        x = memory.labs.x[:, :inputs]
        self.moved = request.moved
        self.causes = [k for k in range(inputs) if k not in request.follows]
        self.responses: list[Callable[[Floats], Floats]] = [
            LSSVMRegressor().fit(x[:, self.causes], x[:, k]).predict for k in request.follows
        ]
        tried = x[:, request.adjust]
        self.low, self.high = max(request.low, tried.min()), min(request.high, tried.max())

    def solve(self, query: Query) -> tuple[Floats, Integers]:
        """For each row the moved inputs, the prediction and its bounds; and the outcome."""
        parts = [
            self._solve(query.take(slice(start, start + _ROWS_AT_ONCE)))
            for start in range(0, len(query), _ROWS_AT_ONCE)
        ]
        values, outcomes = zip(*parts, strict=True)
        return np.vstack(values), np.concatenate(outcomes)

    def _solve(self, query: Query) -> tuple[Floats, Integers]:
        rows = np.arange(len(query))
        grid = np.tile(np.linspace(self.low, self.high, _COARSE), (len(query), 1))
        values, status, meets = self._try(query, grid)
        first = meets.argmax(axis=1)
        found, hopeless = meets[rows, first], status.min(axis=1)
        if found.any():
            # Look again between the first setting that does and the one before it.
            grid = np.linspace(
                grid[rows, np.maximum(first - 1, 0)], grid[rows, first], _FINE, axis=1
            )
            values, finer, meets = self._try(query, grid)
            meets[:, -1] = found
            first = meets.argmax(axis=1)
            outcome = finer[rows, first]
        else:
            outcome = hopeless
        strange = (status == STATUSES.index("unfamiliar")).all(axis=1) | (self.low > self.high)
        failure = np.select(
            [hopeless == STATUSES.index("missing_input"), strange],
            [OUTCOMES.index("missing_input"), OUTCOMES.index("unfamiliar")],
            OUTCOMES.index("unreachable"),
        )
        return np.where(found[:, None], values[rows, first], np.nan), np.where(
            found, outcome, failure
        )

    def _try(self, query: Query, grid: Floats) -> tuple[Floats, Integers, Booleans]:
        request = self.request
        trial = query.take(np.repeat(np.arange(len(query)), grid.shape[1]))
        moved = np.column_stack([grid.ravel(), *self._followers(query, trial, grid)])
        # A setting is held, so its lags and averages all come to the same value.
        for source, values in zip(self.moved, moved.T, strict=True):
            trial.x[:, self.settings.model.history.sources == source] = values[:, None]
        trial.missing[:, self.moved] = trial.unknown[:, self.moved] = False
        trial = replace(trial, in_sample=trial.in_sample & self.settings.layout.timed)
        said = answer(self.settings, self.memory, trial)
        meets = (said.lower >= request.at_least) & (said.upper <= request.at_most)
        meets &= (said.status > STATUSES.index("unfamiliar")) & (self.low <= self.high)
        values = np.column_stack([moved, said.prediction, said.lower, said.upper])
        return (
            values.reshape(*grid.shape, -1),
            said.status.reshape(grid.shape),
            meets.reshape(grid.shape),
        )

    def _followers(self, query: Query, trial: Query, grid: Floats) -> list[Floats]:
        """Where each follower goes: from its own reading if there is one, as it did in the data."""
        causes = trial.x[:, self.causes]
        causes[:, self.causes.index(self.request.adjust)] = grid.ravel()
        followers = []
        for source, respond in zip(self.request.follows, self.responses, strict=True):
            read = ~query.missing[:, [source, self.request.adjust]].any(axis=1)
            own = np.where(read, query.x[:, source] - respond(query.x[:, self.causes]), 0.0)
            followers.append(respond(causes) + np.repeat(own, grid.shape[1]))
        return followers
