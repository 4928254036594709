"""`SoftSensor`: the public face of this package."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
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

from pybiooptim._parameters import check_choice, check_number, make_rng, refuse
from pybiooptim._types import Floats, Integers, Seed
from pybiooptim.regressors.presets import PRESETS, preset
from pybiooptim.sensor import fitting
from pybiooptim.sensor.data.layout import Layout, check_table, find_layout
from pybiooptim.sensor.data.reading import read_records
from pybiooptim.sensor.data.records import Records
from pybiooptim.sensor.evaluation.scores import make_scores, summarize, too_few_errors
from pybiooptim.sensor.evaluation.validation import held_out_widths
from pybiooptim.sensor.models.ensemble import Run, evaluate
from pybiooptim.sensor.models.training import Specification
from pybiooptim.sensor.online import recommending, steady
from pybiooptim.sensor.online.answers import STATUSES, Query, answer, queries, untimed_queries
from pybiooptim.sensor.online.learning import Update, forget, learn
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
        numbers, else a duration such as "8h".
    model : "auto", a preset's name or a scikit-learn regressor.
    adapt : whether input history and lab correction are added to the model.
    coverage : the share of lab values that the intervals should hold.
    verbose : whether `fit` prints its score, and `update` anything that it could not learn.

    Attributes
    ----------
    scores_ : the held-out score as plain data; `summary()` words it.
    notes_ : sentences on all that was dropped, merged or filled in.
    curves_ : convergence curves by name.
    reading_ : how `read_table` read the fitted table, or None.
    last_update_ : counts of what the last `update` learned or ignored, or None.
    """

    settings_: Fitted
    memory_: Memory
    scores_: dict[str, Any]
    validation_: dict[str, Any]
    last_update_: Update | None

    def __init__(
        self,
        target: Any,
        inputs: Sequence[Any],
        time: Any = None,
        batch: Any = None,
        lab_delay: Any = 0,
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
        names = [str(name) for name in layout.inputs]
        plan = Specification(
            names, layout.timed, False, bool(self.adapt), self._estimator(seed), seed
        )
        rows, _, batches = read_records(layout, table, {}, with_target=True)
        fit = fitting.fit(layout, plan, rows, batches, delay, float(self.coverage))

        notes = [*table.attrs.get("notes", ()), *fit.notes]
        if len(rows) < len(table):
            notes.append(f"{len(table) - len(rows):,} row(s) with no time or batch were left out.")
        widths = held_out_widths(fit.plan, fit.held, fit.settings.clock, fit.settings.coverage)
        scores = make_scores(fit, widths)
        self.__dict__.update(
            settings_=fit.settings,
            memory_=fit.memory,
            scores_=scores,
            validation_={"held": fit.held, "widths": widths, "batches": list(batches)},
            curves_=fit.curves,
            notes_=notes,
            reading_=table.attrs.get("reading"),
            last_update_=None,
        )
        if self.verbose:
            print(self.summary())
        if not scores["intervals_calibrated"]:
            warnings.warn(too_few_errors(scores), UserWarning, stacklevel=2)
        return self

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `lower`, `upper`, `lab_age` and `status`, on the table's index.

        Continues the stored history, never reads the target, and changes nothing.
        """
        rows, places, _ = self._read(table, with_target=False)
        return self._answers(table, places, self.memory_, self._queries(self.memory_, rows))

    def replay(self, table: pd.DataFrame) -> pd.DataFrame:
        """What a copy of the sensor would have said live, learning each lab value once due."""
        rows, places, memory = self._read(table, with_target=True)
        learned, _ = learn(self.settings_, memory, rows, score_all=True)
        return self._answers(table, places, learned, self._queries(memory, rows))

    def update(self, table: pd.DataFrame) -> Self:
        """Learn new rows, and late or corrected lab values. `last_update_` counts them.

        With a time column, the table may be a lab sheet that has none of the inputs. An update
        that fails or is interrupted changes nothing.
        """
        rows, _, memory = self._read(table, with_target=True)
        memory, update = learn(self.settings_, memory, rows)
        update = replace(update, rows_without_time=len(table) - len(rows))
        self.__dict__.update(memory_=forget(self.settings_, memory), last_update_=update)
        if self.verbose and update.ignored:
            print(update)
        return self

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
        `upper` and `status`. Where no setting does, those are NaN and `status` is `unreachable`,
        `unfamiliar` or `missing_input`.
        """
        settings, memory = self._fitted(), self.memory_
        request = recommending.make_request(
            settings, memory, adjust, within, at_least, at_most, follows
        )
        names = [settings.layout.inputs[k] for k in request.moved]
        rows, places, _ = self._read(table, with_target=False, optional=names)
        recommender = recommending.Recommender(settings, memory, request)
        values = np.full((len(table), len(names) + 3), np.nan)
        outcome = np.zeros(len(table), dtype=np.int64)
        for query in self._queries(memory, rows):
            values[places[query.place]], outcome[places[query.place]] = recommender.solve(query)
        result = pd.DataFrame(values, table.index, [*names, "prediction", "lower", "upper"])
        return result.assign(status=np.array(recommending.OUTCOMES, dtype=object)[outcome])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `pybiooptim.load` reads."""
        self._fitted()
        import_module("pybiooptim.storage").save(self, path)  # that layer knows this class

    def summary(self) -> str:
        """The held-out score beside the baselines', the verdict, and what the model holds."""
        self._fitted()
        return summarize(self.scores_)

    @property
    def layout_(self) -> Layout:
        """`target`, `inputs`, `time` and `batch` as the fitted table spelled them."""
        return self._fitted().layout

    @property
    def held_out_(self) -> pd.DataFrame:
        """The predictions behind the score, each from a model that never saw its row.

        Columns: `time` and `batch` if the sensor has them, `measured`, `prediction`, `lower`,
        `upper`, `linear`, and `last_lab` or, without time, `mean`. The bounds are NaN where there
        were no other errors to calibrate on.
        """
        settings, held = self._fitted(), self.validation_["held"]
        layout, value, widths = settings.layout, held.estimate.value, self.validation_["widths"]
        columns = {"time": layout.instants(held.time)} if layout.timed else {}
        if layout.batch is not None:
            columns["batch"] = np.array(self.validation_["batches"], dtype=object)[held.batch]
        columns |= {
            "measured": held.y,
            "prediction": value,
            "lower": np.maximum(value - widths, settings.model.floor),
            "upper": value + widths,
            "linear": held.linear,
            "last_lab" if layout.timed else "mean": held.naive,
        }
        return pd.DataFrame(columns).iloc[np.argsort(held.place)].reset_index(drop=True)

    @property
    def typical_rows_(self) -> pd.DataFrame:
        """The inputs of the stored lab rows, with gaps filled."""
        inputs = self._fitted().layout.inputs
        return pd.DataFrame(self.memory_.labs.x[:, : len(inputs)], columns=inputs, copy=True)

    def steady_state(self, X: pd.DataFrame | ArrayLike) -> Floats:
        """Predictions for inputs that have long stood still, at the present level of drift."""
        layout = self._fitted().layout
        named = isinstance(X, pd.DataFrame)
        x = replace(layout, time=None).read_inputs(X) if named else np.asarray(X, dtype=float)
        if x.ndim != 2 or x.shape[1] != len(layout.inputs):
            raise ValueError(f"X has shape {x.shape}, but there are {len(layout.inputs)} inputs.")
        return steady.steady_state(self.settings_, self.memory_, x)

    def formula(self, x: Any, run: Run = evaluate) -> tuple[Any, ...]:
        """`prediction`, `lower` and `upper` of a sensor without time, as array arithmetic on `x`.

        An exporter passes a symbolic `x`, and a `run` that translates the compiled models.
        """
        return steady.formula(self._fitted(), self.memory_, x, run)

    def _fitted(self) -> Fitted:
        if "settings_" not in vars(self):
            raise NotFittedError("This SoftSensor is not fitted yet: call fit(table) first.")
        return self.settings_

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

    def _read(
        self, table: pd.DataFrame, with_target: bool, optional: Sequence[Any] = ()
    ) -> tuple[Records, Integers, Memory]:
        layout, memory = self._fitted().layout, self.memory_
        rows, places, batches = read_records(layout, table, memory.batches, with_target, optional)
        return rows, places, replace(memory, batches=batches)

    def _queries(self, memory: Memory, rows: Records) -> Iterator[Query]:
        make = queries if self.settings_.layout.timed else untimed_queries
        return make(self.settings_, memory, rows)

    def _answers(
        self, table: pd.DataFrame, places: Integers, memory: Memory, parts: Iterator[Query]
    ) -> pd.DataFrame:
        columns: dict[str, Any] = {
            name: np.full(len(table), np.nan)
            for name in ("prediction", "lower", "upper", "lab_age")
        }
        columns["status"] = np.full(len(table), STATUSES.index("missing_input"))
        for query in parts:
            for name, values in vars(answer(self.settings_, memory, query)).items():
                columns[name][places[query.place]] = values
        columns["lab_age"] = self.settings_.layout.spans(columns["lab_age"])
        columns["status"] = np.array(STATUSES, dtype=object)[columns["status"]]
        return pd.DataFrame(columns, index=table.index)
