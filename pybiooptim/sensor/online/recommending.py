"""The least setting of one input at which the whole interval meets a limit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pybiooptim._columns import find_column
from pybiooptim._options import option
from pybiooptim._parameters import check_number, refuse
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.data.screening import GOOD
from pybiooptim.sensor.features.scaling import input_scale
from pybiooptim.sensor.online.answers import Answer, Finding, Query, answer
from pybiooptim.sensor.online.followers import fit_follower
from pybiooptim.sensor.online.state import Fitted, Memory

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
    fitted: Fitted,
    memory: Memory,
    adjust: Any,
    within: Any,
    at_least: Any,
    at_most: Any,
    follows: Any,
) -> Request:
    layout = fitted.layout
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
        raise ValueError(
            f"Give the limit on the target: {option('at_most')}, {option('at_least')} or both."
        )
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
                f"changes with {option('follows')}, or give {option('follows', [])} to hold them "
                "all fixed."
            )
    return Request(source, followers, float(within[0]), float(within[1]), float(least), float(most))


def companions(labs: Labs, inputs: int, adjust: int) -> list[int]:
    """Inputs that move with the adjusted one in the lab rows, the others held fixed.

    Within batches if there are any, since between them it is the conditions that differ.
    """
    x = labs.features[:, :inputs]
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
    def __init__(self, fitted: Fitted, memory: Memory, request: Request) -> None:
        self.fitted, self.memory, self.request = fitted, memory, request
        labs = memory.labs.take(slice(-fitted.model.window.capacity, None))
        self.followers = [
            fit_follower(labs, len(fitted.layout.inputs), request.moved, source)
            for source in request.follows
        ]
        tried = memory.labs.features[:, request.adjust]
        self.low, self.high = max(request.low, tried.min()), min(request.high, tried.max())

    def solve(self, query: Query) -> Iterator[tuple[Integers, Floats, Answer]]:
        """Some rows' places, the values of the inputs that are moved, and the answer there."""
        for start in range(0, len(query), _ROWS_AT_ONCE):
            part = query.take(slice(start, start + _ROWS_AT_ONCE))
            yield part.place, *self._solve(part)

    def _solve(self, query: Query) -> tuple[Floats, Answer]:
        rows = np.arange(len(query))
        grid = np.tile(np.linspace(self.low, self.high, _COARSE), (len(query), 1))
        meets, familiar = self._try(query, grid)
        # With no setting to show, the reasons are those of the one that is most like the data.
        first = (2 * meets + familiar).argmax(axis=1)
        found = meets[rows, first]
        setting = grid[rows, first]
        if found.any():
            # Look again between the first setting that does and the one before it.
            grid = np.linspace(grid[rows, np.maximum(first - 1, 0)], setting, _FINE, axis=1)
            meets = self._try(query, grid)[0] & found[:, None]
            meets[:, -1] = True
            setting = grid[rows, meets.argmax(axis=1)]
        values, said = self._answer(query, setting[:, None])
        outside = np.full(len(query), self.low > self.high)
        findings = [
            Finding("unfamiliar", outside, "the data have no setting in that range"),
            Finding("unreachable", ~found & familiar[rows, first], "no setting meets the limit"),
        ]
        blank = np.where(found, 0.0, np.nan)
        numbers = {name: getattr(said, name) + blank for name in ("prediction", "lower", "upper")}
        return values + blank[:, None], replace(said, findings=findings + said.findings, **numbers)

    def _try(self, query: Query, grid: Floats) -> tuple[Booleans, Booleans]:
        """Which settings meet the limit, and which the sensor can speak for at all."""
        said, request = self._answer(query, grid)[1], self.request
        familiar = ~said.has("missing_input", "stuck_input", "unfamiliar") & (self.low <= self.high)
        meets = familiar & (said.lower >= request.at_least) & (said.upper <= request.at_most)
        return meets.reshape(grid.shape), familiar.reshape(grid.shape)

    def _answer(self, query: Query, grid: Floats) -> tuple[Floats, Answer]:
        fitted, moved = self.fitted, self.request.moved
        trial = query.take(np.repeat(np.arange(len(query)), grid.shape[1]))
        followed = [follower.follow(query, grid) for follower in self.followers]
        values = np.column_stack([grid.ravel(), *(value for value, _ in followed)])
        trial.doubt[:, np.isin(fitted.model.feature_map.sources, moved)] = 0.0
        trial.state[:, moved], trial.unknown[:, moved] = GOOD, False
        trial = replace(trial, in_sample=trial.in_sample & fitted.kind.timed)
        added = trial.doubt @ fitted.fill_weights
        # A follower's error matters as much as the prediction depends on it just there.
        center = self._held(trial, values, added).prediction if followed else 0.0
        for column, (_, error) in enumerate(followed, 1):
            off = values + np.outer(error, np.arange(len(moved)) == column)
            added = added + np.nan_to_num(self._held(trial, off, added).prediction - center) ** 2
        return values, self._held(trial, values, added)

    def _held(self, trial: Query, values: Floats, added: Floats) -> Answer:
        """A setting is held, so its lags and averages all come to the same value."""
        features = trial.features.copy()
        for source, value in zip(self.request.moved, values.T, strict=True):
            features[:, self.fitted.model.feature_map.sources == source] = value[:, None]
        trial = replace(trial, features=features, fill_variance=added)
        return answer(self.fitted, self.memory, trial)
