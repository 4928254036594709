"""`SoftSensor`: the public face of this package."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pybiooptim._columns import plain_name
from pybiooptim._parameters import check_choice, check_number, make_rng, refuse
from pybiooptim._types import Floats, Integers, Seed
from pybiooptim.regressors.presets import PRESETS, preset
from pybiooptim.sensor import fitting
from pybiooptim.sensor.data import admission
from pybiooptim.sensor.data.layout import Layout, check_table, find_layout
from pybiooptim.sensor.data.reading import read_rows
from pybiooptim.sensor.data.records import Readings
from pybiooptim.sensor.evaluation.scores import Validation, held_out_table, make_scores
from pybiooptim.sensor.evaluation.summary import summarize, too_few_errors
from pybiooptim.sensor.models.ensemble import Run, evaluate
from pybiooptim.sensor.models.training import Specification
from pybiooptim.sensor.online import recommending, steady
from pybiooptim.sensor.online.answers import Answer, answer, tabulate
from pybiooptim.sensor.online.health import Health, assess
from pybiooptim.sensor.online.learning import Update, evict, learn, withdraw
from pybiooptim.sensor.online.state import Fitted, Memory


class SoftSensor(BaseEstimator):
    """Infers a slow lab value from a plant's readings, with intervals and an honest score.

    Parameters
    ----------
    target : the lab value's column. Rows with no lab value have an empty cell there.
    inputs : the columns that are known without the lab. One may also be `time` or `batch`.
    time : a column of dates, durations or numbers. Without it there are no lags and no drift.
    batch : a column that names each run. Nothing crosses a batch, and validation holds whole
        batches out.
    lab_delay : how long after its sample a lab value is known: a number if `time` holds
        numbers, else a duration such as "8h". Required with `time`; 0 if it is known at once.
    model : "auto", a preset's name or a scikit-learn regressor.
    adapt : whether input history and lab correction are added to the model.
    coverage : the share of lab values that the intervals should hold.
    verbose : whether `fit` prints its score and notes, and `update` what it could not learn.

    Attributes
    ----------
    scores_ : the held-out score as plain data; `summary()` words it.
    notes_ : sentences on all that was dropped, merged or filled in.
    curves_ : convergence curves by name.
    reading_ : how `read_table` read the fitted table, or None.
    last_update_ : counts of what the last `update` learned or ignored, or None.
    """

    fitted_: Fitted
    memory_: Memory
    validation_: Validation
    curves_: dict[str, Floats]
    notes_: list[str]
    reading_: dict[str, Any] | None
    last_update_: Update | None

    def __init__(
        self,
        target: Any,
        inputs: Sequence[Any],
        time: Any = None,
        batch: Any = None,
        lab_delay: Any = None,
        model: Any = "auto",
        coverage: float = 0.9,
        random_state: Seed = 0,
        *,
        adapt: bool = True,
        verbose: bool = True,
    ) -> None:
        # A model file holds plain values, which an Index or a Timedelta is not.
        listable = isinstance(inputs, Iterable) and not isinstance(inputs, str | list | tuple | set)
        self.target = target
        self.inputs = list(inputs) if listable else inputs
        self.time = time
        self.batch = batch
        is_span = isinstance(lab_delay, timedelta | np.timedelta64)
        self.lab_delay = str(pd.Timedelta(lab_delay)) if is_span else lab_delay
        self.model = model
        self.coverage = coverage
        self.random_state = random_state
        self.adapt = adapt
        self.verbose = verbose

    def fit(self, table: pd.DataFrame) -> Self:
        """Validate, train and calibrate. A fit that fails or is interrupted changes nothing."""
        check_table(table)
        check_number("coverage", self.coverage, 0, 1, "()")
        check_choice("adapt", self.adapt, (True, False))
        layout = find_layout(table, self.target, self.inputs, self.time, self.batch)
        delay = layout.read_delay(self.lab_delay)
        seed = int(make_rng(self.random_state).integers(2**31))
        specification = Specification(
            layout.names, layout.is_measured, bool(self.adapt), self._estimator(seed), seed
        )
        fit = fitting.fit(layout, specification, table, delay, float(self.coverage))
        scores = make_scores(fit.fitted, fit.validation)
        self.__dict__.update(
            fitted_=fit.fitted,
            memory_=fit.memory,
            validation_=fit.validation,
            curves_=fit.curves,
            notes_=[*map(str, table.attrs.get("notes", ())), *fit.notes],
            reading_=table.attrs.get("reading"),
            last_update_=None,
        )
        if self.verbose:
            print(summarize(scores), *(f"Note: {note}" for note in fit.notes), sep="\n")
        if not scores["intervals_calibrated"]:
            warnings.warn(too_few_errors(scores), UserWarning, stacklevel=2)
        return self

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `lower`, `upper`, `lab_age`, `status` and `reason`, on the table's index.

        Continues the stored history, never reads the target, and changes nothing.
        """
        rows, places, memory = self._read(table, with_target=False)
        return self._table(table.index, self._answers(memory, memory, rows, places))

    def replay(self, table: pd.DataFrame, *, force: bool = False) -> pd.DataFrame:
        """What a copy of the sensor would have said live, learning each lab value once due."""
        rows, places, memory = self._admit(table, False, force)
        learned, _ = learn(self.fitted_, memory, rows, score_all=True)
        return self._table(table.index, self._answers(memory, learned, rows, places))

    def update(self, table: pd.DataFrame, *, force: bool = False) -> Self:
        """Learn new rows, and late or corrected lab values. `last_update_` counts them.

        With a time column, the table may be a lab sheet that has none of the inputs. Rows that
        jump years ahead, or that would rewrite much of the memory, are refused unless `force` is
        given. An update that fails or is interrupted changes nothing.
        """
        rows, _, memory = self._admit(table, lasting=True, force=force)
        self._remember(*learn(self.fitted_, memory, rows), len(table) - len(rows))
        return self

    def step(self, reading: Mapping[Any, Any], *, force: bool = False) -> dict[str, Any]:
        """Answer one reading, then learn it. The answer has the keys of `predict`'s columns.

        The reading may hold a lab value too, or only that. An input that it leaves out is missing.

        >>> sensor.step({"date": "2025-03-01 08:00", "flow": 912.0})["status"]  # doctest: +SKIP
        'ok'
        """
        if not hasattr(reading, "items"):
            refuse("reading", reading, "a dict of column names and values")
        table = pd.DataFrame([dict(reading.items())])
        layout, given = self._fitted().layout, {plain_name(name) for name in table}
        if not given & {plain_name(name) for name in (layout.target, layout.time, *layout.inputs)}:
            refuse("reading", reading, f"a dict with some of {layout.inputs}")
        rows, places, memory = self._admit(table, True, force, optional=layout.measured)
        learned, update = learn(self.fitted_, memory, rows)
        columns = tabulate(layout, 1, self._answers(memory, learned, rows, places))
        self._remember(learned, update, 1 - len(rows))
        return {name: values.tolist()[0] for name, values in columns.items()}

    def forget(self, rows: pd.DataFrame) -> Self:
        """Withdraw the lab values at those rows' times and batches. The readings stay.

        Without a time column, a row names its lab value by its inputs and, if given, that value.
        """
        layout = self._fitted().layout
        found, _, memory = self._read(rows, True, optional=layout.measured * layout.timed)
        memory = withdraw(self.fitted_, replace(memory, batches=self.memory_.batches), found)
        self.__dict__.update(memory_=memory)
        return self

    def health(self) -> Health:
        """Whether the sensor is well, why not, and its recent errors beside those of the fit."""
        return assess(self._fitted(), self.memory_, self.scores_)

    def recommend(
        self,
        table: pd.DataFrame,
        adjust: Any,
        within: tuple[float, float],
        at_most: float | None = None,
        at_least: float | None = None,
        follows: Sequence[Any] | None = None,
    ) -> pd.DataFrame:
        """For each row, the least value of the input `adjust` whose interval meets the limit.

        Only settings inside the data are tried, each held until its lags have settled. `follows`
        names the inputs that the setting itself moves, such as pH after a coagulant; it must be
        given, if only as [], when the data show any input moving with it. Records show
        correlation, which need not be the response to a dose.

        Returns the setting under the name of `adjust`, the followers, `prediction`, `lower`,
        `upper`, `status` and `reason`. Where no setting does, the numbers are NaN.
        """
        fitted = self._fitted()
        request = recommending.make_request(
            fitted, self.memory_, adjust, within, at_least, at_most, follows
        )
        names = [fitted.layout.inputs[k] for k in request.moved]
        rows, places, memory = self._read(table, with_target=False, optional=names)
        recommender = recommending.Recommender(fitted, memory, request)
        settings, answers = np.full((len(table), len(names)), np.nan), []
        for query in fitted.kind.queries(fitted, memory, rows):
            for index, values, said in recommender.solve(query):
                settings[places[index]] = values
                answers.append((places[index], said))
        found = self._table(table.index, answers).drop(columns="lab_age")
        return pd.concat([pd.DataFrame(settings, table.index, names), found], axis=1)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `pybiooptim.load` reads."""
        self._fitted()
        import_module("pybiooptim.storage").save(self, path)  # that layer knows this class

    def summary(self) -> str:
        """The held-out score beside the baselines', the verdict, and what the model holds."""
        return summarize(self.scores_)

    @property
    def scores_(self) -> dict[str, Any]:
        """The held-out score of the fit, as plain data."""
        return make_scores(self._fitted(), self.validation_)

    @property
    def layout_(self) -> Layout:
        """`target`, `inputs`, `time` and `batch` as the fitted table spelled them."""
        return self._fitted().layout

    @property
    def held_out_(self) -> pd.DataFrame:
        """The predictions behind the score, each from a model that never saw its row.

        Columns: `time` and `batch` if the sensor has them, `measured`, `prediction`, `lower`,
        `upper`, the baselines `linear`, `mean` and, with time, `last_lab`, and for timed batches
        `without_own_labs`. The bounds are NaN where there were no other errors to calibrate on.
        """
        return held_out_table(self._fitted(), self.validation_)

    @property
    def typical_rows_(self) -> pd.DataFrame:
        """The inputs of the stored lab rows, with gaps filled."""
        inputs = self._fitted().layout.inputs
        return pd.DataFrame(self.memory_.labs.features[:, : len(inputs)], columns=inputs, copy=True)

    def steady_answers(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        """`predict`'s columns, less `lab_age`, for inputs that have long stood still."""
        x = self._steady_inputs(X)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(x))
        answers = steady.steady_answers(self.fitted_, self.memory_, x)
        return self._table(index, answers).drop(columns="lab_age")

    def steady_state(self, X: pd.DataFrame | ArrayLike, *, extrapolate: bool = False) -> Floats:
        """Predictions for inputs that have long stood still, at the present level of drift.

        Rows unlike any that had a lab value get NaN, unless `extrapolate` is given.
        """
        x = self._steady_inputs(X)
        values = np.empty(len(x))
        for places, said in steady.steady_answers(self.fitted_, self.memory_, x):
            is_guess = said.has("unfamiliar") & (not extrapolate)
            values[places] = np.where(is_guess, np.nan, said.prediction)
        return values

    def formula(self, x: Any, run: Run = evaluate) -> tuple[Any, ...]:
        """`prediction`, `lower` and `upper` of a sensor without time, as array arithmetic on `x`.

        An exporter passes a symbolic `x`, and a `run` that translates the compiled models.
        """
        return steady.formula(self._fitted(), self.memory_, x, run)

    def _fitted(self) -> Fitted:
        if "fitted_" not in vars(self):
            raise NotFittedError("This SoftSensor is not fitted yet: call fit(table) first.")
        return self.fitted_

    def _estimator(self, seed: int) -> Any:
        if isinstance(self.model, str):
            if self.model == "auto":
                return None
            check_choice("model", self.model, ("auto", *PRESETS))
            return preset(self.model, random_state=seed)
        methods = ("fit", "predict", "get_params")
        if isinstance(self.model, type) or not all(hasattr(self.model, name) for name in methods):
            refuse("model", self.model, '"auto", the name of a preset or a scikit-learn regressor')
        return self.model

    def _steady_inputs(self, X: pd.DataFrame | ArrayLike) -> Floats:
        layout = self._fitted().layout
        named = isinstance(X, pd.DataFrame)
        x = replace(layout, time=None).read_inputs(X) if named else np.asarray(X, dtype=float)
        if x.ndim != 2 or x.shape[1] != len(layout.inputs):
            raise ValueError(f"X has shape {x.shape}, but there are {len(layout.inputs)} inputs.")
        return x

    def _read(
        self, table: pd.DataFrame, with_target: bool, optional: Sequence[Any] = ()
    ) -> tuple[Readings, Integers, Memory]:
        layout, memory = self._fitted().layout, self.memory_
        rows, places, batches = read_rows(
            layout, table, memory.batches, with_target, optional, memory.rows
        )
        return rows, places, replace(memory, batches=batches)

    def _admit(
        self, table: pd.DataFrame, lasting: bool, force: bool = False, optional: Sequence[Any] = ()
    ) -> tuple[Readings, Integers, Memory]:
        rows, places, memory = self._read(table, True, optional)
        admission.check_target_is_there(self.fitted_.layout, table)
        if not force:
            self.fitted_.kind.admit(self.fitted_, memory, rows, lasting)
        return rows, places, memory

    def _remember(self, memory: Memory, update: Update, rows_without_time: int) -> None:
        update = replace(update, rows_without_time=rows_without_time)
        self.__dict__.update(memory_=evict(self.fitted_, memory), last_update_=update)
        if self.verbose and update.ignored:
            print(update)

    def _answers(
        self, before: Memory, learned: Memory, rows: Readings, places: Integers
    ) -> Iterator[tuple[Integers, Answer]]:
        """The rows follow on from `before`, and each uses those of `learned` that were due."""
        for query in self.fitted_.kind.queries(self.fitted_, before, rows):
            yield places[query.place], answer(self.fitted_, learned, query)

    def _table(self, index: pd.Index, answers: Iterable[tuple[Integers, Answer]]) -> pd.DataFrame:
        return pd.DataFrame(tabulate(self.fitted_.layout, len(index), answers), index=index)
