"""The least setting of one input at which the whole interval meets a limit, for each target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim._options import option
from pybiooptim._parameters import check_number, refuse
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.reading import read_rows
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.data.screening import GOOD
from pybiooptim.sensor.features.scaling import input_scale
from pybiooptim.sensor.online.answers import Answer, Finding, Query, answer, tabulate
from pybiooptim.sensor.online.followers import fit_follower
from pybiooptim.sensor.online.state import Fitted, Memory

_COARSE, _FINE = 65, 17
_ROWS_AT_ONCE = 256


class Goal(NamedTuple):
    """A target's sensor, and the limits that its interval must keep."""

    fitted: Fitted
    memory: Memory
    at_least: float
    at_most: float

    @property
    def binds(self) -> bool:
        return self.at_least > -np.inf or self.at_most < np.inf


@dataclass(frozen=True)
class Request:
    adjust: int
    follows: list[int]
    low: float
    high: float

    @property
    def moved(self) -> list[int]:
        return [self.adjust, *self.follows]


def make_goal(fitted: Fitted, memory: Memory, at_least: Any, at_most: Any) -> Goal:
    least, most = -np.inf if at_least is None else at_least, np.inf if at_most is None else at_most
    if at_least is not None:
        check_number("at_least", at_least, -np.inf)
    if at_most is not None:
        check_number("at_most", at_most, least)
    return Goal(fitted, memory, float(least), float(most))


def make_request(goals: list[Goal], adjust: Any, within: Any, follows: Any) -> Request:
    layout = goals[0].fitted.layout
    if follows is not None and not isinstance(follows, list | tuple):
        refuse("follows", follows, "a list of inputs")
    named = [find_column(layout.inputs, name) for name in (adjust, *(follows or ()))]
    movable = set(layout.measured) - set(layout.labels)
    if len(set(named)) < len(named) or not set(named) <= movable:
        raise ValueError(
            "adjust and follows must be different inputs that hold numbers, and neither time nor "
            "batch."
        )
    if np.shape(within) != (2,):
        refuse("within", within, "the least and the greatest setting")
    check_number("within[0]", within[0], -np.inf)
    check_number("within[1]", within[1], within[0])
    if not any(goal.binds for goal in goals):
        raise ValueError(
            f"Give the limit on the target: {option('at_most')}, {option('at_least')} or both."
        )
    signals = layout.signals
    source, *followers = (signals.index(name) for name in named)
    if follows is None:
        moving = companions(_best_sampled(goals).memory.labs, len(signals), source)
        if names := [signals[k] for k in moving if signals[k] in movable]:
            raise ValueError(
                f"In the data, {', '.join(map(repr, names))} moved with {named[0]!r}, and records "
                f"cannot show which caused which. Name the inputs that {named[0]!r} itself "
                f"changes with {option('follows')}, or give {option('follows', [])} to hold them "
                "all fixed."
            )
    return Request(source, followers, float(within[0]), float(within[1]))


def _best_sampled(goals: list[Goal]) -> Goal:
    """The one whose lab rows show best how the inputs move together."""
    return max(goals, key=lambda goal: len(goal.memory.labs))


def companions(labs: Labs, inputs: int, adjust: int) -> list[int]:
    """Inputs that move with the adjusted one in the lab rows, the others held fixed.

    Within batches if there are any, since between them it is the conditions that differ.
    """
    x = labs.features[:, :inputs]
    x = input_scale(x, 0.0, "tails").apply(x)
    group = np.unique(labs.batch, return_inverse=True)[1]
    means = np.column_stack([np.bincount(group, values) for values in x.T])
    x = x - (means / np.bincount(group)[:, None])[group]
    freedom = len(x) - means.shape[0] - inputs
    precision = np.linalg.inv(x.T @ x / len(x) + 1e-3 * np.eye(inputs))
    partial = np.abs(precision[adjust]) / np.sqrt(precision[adjust, adjust] * precision.diagonal())
    moving = partial > max(0.2, min(4 / np.sqrt(max(freedom, 1)), 0.7))
    return [int(k) for k in np.flatnonzero(moving) if k != adjust]


class Recommender:
    """Its methods take the same rows once for each goal, as that goal's sensor sees them."""

    def __init__(self, goals: list[Goal], request: Request) -> None:
        self.goals, self.request, lead = goals, request, _best_sampled(goals)
        labs = lead.memory.labs.take(slice(-lead.fitted.model.window.capacity, None))
        self.followers = [
            fit_follower(labs, len(lead.fitted.layout.signals), request.moved, source)
            for source in request.follows
        ]
        tried = [goal.memory.labs.features[:, request.adjust] for goal in goals if goal.binds]
        self.low, self.high = (
            max(request.low, *map(min, tried)),
            min(request.high, *map(max, tried)),
        )

    def solve(self, queries: Sequence[Query]) -> Iterator[tuple[Integers, Floats, list[Answer]]]:
        """Some rows' places, the values of the inputs that are moved, and the answers there."""
        for start in range(0, len(queries[0]), _ROWS_AT_ONCE):
            parts = [query.take(slice(start, start + _ROWS_AT_ONCE)) for query in queries]
            yield parts[0].place, *self._solve(parts)

    def _solve(self, queries: list[Query]) -> tuple[Floats, list[Answer]]:
        rows = np.arange(len(queries[0]))
        grid = np.tile(np.linspace(self.low, self.high, _COARSE), (len(rows), 1))
        meets, familiar = self._try(queries, grid)
        # With no setting to show, the reasons are those of the one that is most like the data.
        first = (2 * meets + familiar).argmax(axis=1)
        found = meets[rows, first]
        setting = grid[rows, first]
        if found.any():
            # Look again between the first setting that does and the one before it.
            grid = np.linspace(grid[rows, np.maximum(first - 1, 0)], setting, _FINE, axis=1)
            meets = self._try(queries, grid)[0] & found[:, None]
            meets[:, -1] = True
            setting = grid[rows, meets.argmax(axis=1)]
        values, answers = self._answers(queries, setting[:, None])
        outside = np.full(len(rows), self.low > self.high)
        findings = [
            Finding("unfamiliar", outside, "the data have no setting in that range"),
            Finding("unreachable", ~found & familiar[rows, first], "no setting meets the limit"),
            *self._findings(answers),
        ]
        blank = np.where(found, 0.0, np.nan)
        return values + blank[:, None], [
            Answer(
                said.prediction + blank,
                said.lower + blank,
                said.upper + blank,
                said.lab_age,
                findings,
            )
            for said in answers
        ]

    def _findings(self, answers: list[Answer]) -> Iterator[Finding]:
        """The setting is one for all the targets, so whatever speaks against one of them counts."""
        for goal, said in zip(self.goals, answers, strict=True):
            prefix = f"{goal.fitted.layout.target}: " * (len(answers) > 1)
            yield from (found._replace(reason=prefix + found.reason) for found in said.findings)

    def _try(self, queries: list[Query], grid: Floats) -> tuple[Booleans, Booleans]:
        """Which settings meet the limits, and which the sensor can speak for at all."""
        meets, familiar = np.full((2, grid.size), self.low <= self.high)
        for goal, said in zip(self.goals, self._answers(queries, grid)[1], strict=True):
            if goal.binds:
                familiar &= ~said.has("missing_input", "stuck_input", "unfamiliar")
                meets &= (said.lower >= goal.at_least) & (said.upper <= goal.at_most)
        return (meets & familiar).reshape(grid.shape), familiar.reshape(grid.shape)

    def _answers(self, queries: list[Query], grid: Floats) -> tuple[Floats, list[Answer]]:
        followed = [follower.follow(queries[0], grid) for follower in self.followers]
        values = np.column_stack([grid.ravel(), *(value for value, _ in followed)])
        each = np.repeat(np.arange(len(grid)), grid.shape[1])
        return values, [
            self._answer(goal, query.take(each), values, [error for _, error in followed])
            for goal, query in zip(self.goals, queries, strict=True)
        ]

    def _answer(self, goal: Goal, trial: Query, values: Floats, errors: list[Floats]) -> Answer:
        fitted, moved = goal.fitted, self.request.moved
        trial.doubt[:, np.isin(fitted.model.feature_map.sources, moved)] = 0.0
        trial.state[:, moved], trial.unknown[:, moved] = GOOD, False
        trial = replace(trial, in_sample=trial.in_sample & fitted.kind.timed)
        added, held = trial.doubt @ fitted.fill_weights, self._held(fitted, trial, values)
        # A follower's error matters as much as the prediction depends on it just there.
        center = fitted.values(goal.memory, held, held) if errors else 0.0
        for column, error in enumerate(errors, 1):
            off = self._held(
                fitted, trial, values + np.outer(error, np.arange(len(moved)) == column)
            )
            added = added + (fitted.values(goal.memory, off, off) - center) ** 2
        return answer(fitted, goal.memory, replace(held, fill_variance=added))

    def _held(self, fitted: Fitted, trial: Query, values: Floats) -> Query:
        """A setting is held, so its lags and averages all come to the same value."""
        features = fitted.model.feature_map.held(trial.features, self.request.moved, values)
        return replace(trial, features=features)


def recommend(goals: list[Goal], request: Request, table: pd.DataFrame) -> list[pd.DataFrame]:
    """For each goal: the settings, and that target's answers there."""
    names = [goals[0].fitted.layout.signals[k] for k in request.moved]
    queries = []
    for fitted, memory, *_ in goals:
        rows, places, batches = read_rows(
            fitted.layout, table, memory.batches, False, names, memory.rows
        )
        queries.append(fitted.kind.queries(fitted, replace(memory, batches=batches), rows))
    recommender = Recommender(goals, request)
    settings, solved = np.full((len(table), len(names)), np.nan), []
    for parts in zip(*queries, strict=True):
        for index, values, answers in recommender.solve(parts):
            settings[places[index]] = values
            solved.append((places[index], answers))
    tables = []
    for number, goal in enumerate(goals):
        own = tabulate(goal.fitted.layout, len(table), ((at, said[number]) for at, said in solved))
        found = pd.DataFrame(own, table.index).drop(columns="lab_age")
        tables.append(pd.concat([pd.DataFrame(settings, table.index, names), found], axis=1))
    return tables
