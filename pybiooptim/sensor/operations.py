"""What a sensor does with a table, for one target. Nothing is changed in place."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybiooptim._series import as_frame
from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data import admission
from pybiooptim.sensor.data.reading import move_samples, read_rows
from pybiooptim.sensor.data.records import Readings, count
from pybiooptim.sensor.data.single import read_plain
from pybiooptim.sensor.online import explaining, forecasting, plans, steady
from pybiooptim.sensor.online.answers import Answer, answer, tabulate
from pybiooptim.sensor.online.learning import (
    Update,
    evict,
    learn,
    score,
    score_beside,
    take_in,
    withdraw,
)
from pybiooptim.sensor.online.state import Fitted, Memory


class Learned(NamedTuple):
    memory: Memory
    update: Update | None


class Operations(NamedTuple):
    fitted: Fitted
    memory: Memory
    limit: float | None = None

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        rows, places, memory = self._read(table, with_target=False)
        columns, _ = self._answers(memory, memory, len(memory.labs), rows, places, len(table))
        return pd.DataFrame(columns, table.index)

    def replay(self, table: pd.DataFrame, force: bool) -> pd.DataFrame:
        rows, places, memory = self.admit(table, False, force)
        learned, unscored, _ = take_in(self.fitted, memory, rows)
        columns, _ = self._answers(memory, learned, unscored, rows, places, len(table))
        return pd.DataFrame(columns, table.index)

    def step_through(
        self, table: pd.DataFrame, force: bool, most_repeats: int | None
    ) -> tuple[pd.DataFrame, Learned]:
        """The answers are indexed by their places in the table."""
        rows, places, memory = self.admit(table, True, force)
        learned, unscored, update = take_in(self.fitted, memory, rows)
        listed, without_time = np.ones(len(table), dtype=bool), len(table) - count(places >= 0)
        if most_repeats is not None and len(rows) > most_repeats:
            repeats = np.flatnonzero(memory.has_had(rows) & (places >= 0))
            oldest = repeats[self.fitted.clock.order(rows.take(repeats))[::-1][most_repeats:]]
            listed[places[oldest]] = False
            rows = rows.take(kept := np.delete(np.arange(len(rows)), oldest))
            places = np.append(np.cumsum(listed) - 1, -1)[places[kept]]
        columns, learned = self._answers(memory, learned, unscored, rows, places, count(listed))
        return pd.DataFrame(columns, np.flatnonzero(listed)), self._kept(
            learned, update, without_time
        )

    def update(self, table: pd.DataFrame, force: bool) -> Learned:
        rows, places, memory = self.admit(table, True, force)
        return self._kept(*learn(self.fitted, memory, rows), len(table) - count(places >= 0))

    def plain_row(self, reading: Mapping[Any, Any]) -> Readings | None:
        return read_plain(self.fitted.layout, reading, self.memory.batches, self.memory.rows)

    def step(self, reading: pd.DataFrame | Readings, force: bool) -> tuple[dict[str, Any], Learned]:
        if isinstance(reading, Readings):
            rows, places, memory = reading, np.zeros(1, dtype=np.int64), self.memory
            if not force:
                self.fitted.kind.admit(self.fitted, memory, rows, lasting=True)
        else:
            rows, places, memory = self.admit(reading, True, force, self.fitted.layout.measured)
        learned, unscored, update = take_in(self.fitted, memory, rows)
        columns, learned = self._answers(memory, learned, unscored, rows, places, 1)
        said = {
            name: pd.Timedelta(values[0]) if values.dtype.kind == "m" else values.item()
            for name, values in columns.items()
        }
        return said, self._kept(learned, update, 1 - count(places >= 0))

    def forget(self, table: pd.DataFrame) -> Memory | None:
        """None if the memory has no lab value at any of the rows."""
        layout = self.fitted.layout
        rows, places, _ = self._read(table, True, layout.measured * layout.timed)
        if layout.sampler:
            rows = replace(rows, time=layout.read_sample_times(table)[places])
        return withdraw(self.fitted, self.memory, rows)

    def explain(self, table: pd.DataFrame, level: float) -> pd.DataFrame:
        rows, places, memory = self._read(table, with_target=False)
        names = list(self.fitted.layout.inputs)
        names += [name + "_" * (name in names) for name in ("baseline", "lab_correction")]
        parts = np.full((len(table), len(names)), np.nan)
        for query in self.fitted.kind.queries(self.fitted, memory, rows):
            parts[places[query.place]] = explaining.explain(self.fitted, memory, query, level)
        return pd.DataFrame(parts, table.index, names)

    def forecast(self, horizon: Any, plan: Any) -> pd.DataFrame:
        fitted, memory, limit = self
        origin = plans.newest_reading(fitted, memory)
        ahead = plans.rows_ahead(fitted, memory.rows.take([origin]), horizon, plan)
        said = forecasting.forecast(fitted, memory, origin, ahead, limit)
        index = pd.Index(fitted.layout.instants(ahead.time), name=fitted.layout.time)
        return self._table(index, [(np.arange(len(ahead)), said)])

    def steady_answers(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        x = self._steady_inputs(X)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(x))
        answers = steady.steady_answers(self.fitted, self.memory, x)
        return self._table(index, answers).drop(columns="lab_age")

    def steady_state(self, X: pd.DataFrame | ArrayLike, extrapolate: bool) -> Floats:
        x = self._steady_inputs(X)
        values = np.empty(len(x))
        for places, said in steady.steady_answers(self.fitted, self.memory, x):
            is_guess = said.has("unfamiliar") & (not extrapolate)
            values[places] = np.where(is_guess, np.nan, said.prediction)
        return values

    def _steady_inputs(self, X: pd.DataFrame | ArrayLike) -> Floats:
        layout = self.fitted.layout
        if not hasattr(X, "columns"):
            x, inputs = np.asarray(X, dtype=object if layout.labels else float), layout.inputs
            if x.ndim != 2 or x.shape[1] != len(inputs):
                raise ValueError(f"X has shape {x.shape}, but there are {len(inputs)} inputs.")
            if not layout.labels:
                return x
            X = pd.DataFrame(x, columns=inputs)
        return replace(layout, time=None).read_inputs(as_frame(X))

    def _read(
        self, table: pd.DataFrame, with_target: bool, optional: Sequence[Any] = ()
    ) -> tuple[Readings, Integers, Memory]:
        layout, memory = self.fitted.layout, self.memory
        rows, places, batches = read_rows(
            layout, table, memory.batches, with_target, optional, memory.rows
        )
        return rows, places, replace(memory, batches=batches)

    def admit(
        self, table: pd.DataFrame, lasting: bool, force: bool, optional: Sequence[Any] = ()
    ) -> tuple[Readings, Integers, Memory]:
        rows, places, memory = self._read(table, True, optional)
        fitted, layout = self.fitted, self.fitted.layout
        rows, places = move_samples(layout, table, rows, places)
        if not force:
            admission.check_sample_times(layout, table, rows, fitted.clock.step, memory.labs.time)
            fitted.kind.admit(fitted, memory, rows, lasting)
        return rows, places, memory

    def _kept(self, memory: Memory, update: Update, without_time: int) -> Learned:
        return Learned(evict(self.fitted, memory), replace(update, rows_without_time=without_time))

    def _answers(
        self,
        before: Memory,
        learned: Memory,
        unscored: int,
        rows: Readings,
        places: Integers,
        size: int,
    ) -> tuple[dict[str, Any], Memory]:
        """The rows follow on from `before`, and each uses those of `learned` that were due.

        The lab values from `unscored` on are scored on the way, so this also returns `learned`.
        """
        fitted, answers = self.fitted, []
        for query in fitted.kind.queries(fitted, before, rows):
            learned, expected = score_beside(fitted, learned, unscored, query)
            unscored = len(learned.labs)
            answers.append(
                (places[query.place], answer(fitted, learned, query, self.limit, expected))
            )
        learned = learned if answers else score(fitted, learned, unscored)
        return tabulate(fitted.layout, size, answers, self.limit is not None), learned

    def _table(self, index: pd.Index, answers: Iterable[tuple[Integers, Answer]]) -> pd.DataFrame:
        columns = tabulate(self.fitted.layout, len(index), answers, self.limit is not None)
        return pd.DataFrame(columns, index)
