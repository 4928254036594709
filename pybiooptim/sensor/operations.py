"""What a sensor does with a table, for one target. Nothing is changed in place."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data import admission
from pybiooptim.sensor.data.reading import move_samples, read_rows
from pybiooptim.sensor.data.records import Readings, count
from pybiooptim.sensor.data.single import read_plain
from pybiooptim.sensor.online import explaining, forecasting, plans, steady
from pybiooptim.sensor.online.answers import Answer, answer, tabulate
from pybiooptim.sensor.online.learning import Update, evict, learn, withdraw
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
        return pd.DataFrame(self._answers(memory, memory, rows, places, len(table)), table.index)

    def replay(self, table: pd.DataFrame, force: bool) -> pd.DataFrame:
        rows, places, memory = self.admit(table, False, force)
        learned, _ = learn(self.fitted, memory, rows, score_all=True)
        return pd.DataFrame(self._answers(memory, learned, rows, places, len(table)), table.index)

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
        learned, update = learn(self.fitted, memory, rows)
        columns = self._answers(memory, learned, rows, places, 1)
        said = {name: values.tolist()[0] for name, values in columns.items()}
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
        if not isinstance(X, pd.DataFrame):
            x, inputs = np.asarray(X, dtype=object if layout.labels else float), layout.inputs
            if x.ndim != 2 or x.shape[1] != len(inputs):
                raise ValueError(f"X has shape {x.shape}, but there are {len(inputs)} inputs.")
            if not layout.labels:
                return x
            X = pd.DataFrame(x, columns=inputs)
        return replace(layout, time=None).read_inputs(X)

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
        self, before: Memory, learned: Memory, rows: Readings, places: Integers, size: int
    ) -> dict[str, Any]:
        """The rows follow on from `before`, and each uses those of `learned` that were due."""
        answers = (
            (places[query.place], answer(self.fitted, learned, query, self.limit))
            for query in self.fitted.kind.queries(self.fitted, before, rows)
        )
        return tabulate(self.fitted.layout, size, answers, self.limit is not None)

    def _table(self, index: pd.Index, answers: Iterable[tuple[Integers, Answer]]) -> pd.DataFrame:
        columns = tabulate(self.fitted.layout, len(index), answers, self.limit is not None)
        return pd.DataFrame(columns, index)
