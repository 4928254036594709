"""`SoftSensor`: the public face of this package."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from datetime import time as time_of_day
from datetime import timedelta
from importlib import import_module
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybiooptim._columns import plain_name
from pybiooptim._configurable import Configurable
from pybiooptim._options import option
from pybiooptim._parameters import check_choice, check_integer, check_number, make_rng, refuse
from pybiooptim._progress import stage, working
from pybiooptim._types import Floats, Seed
from pybiooptim.sensor import fitting, targets
from pybiooptim.sensor.data.admission import check_targets_are_there
from pybiooptim.sensor.data.layout import Layout, check_table, find_layout
from pybiooptim.sensor.evaluation.scores import Validation, held_out_table, make_scores
from pybiooptim.sensor.evaluation.summary import summarize, too_few_errors
from pybiooptim.sensor.models.ensemble import Run, evaluate
from pybiooptim.sensor.models.training import Specification
from pybiooptim.sensor.online import recommending, steady
from pybiooptim.sensor.online.backtest import backtest
from pybiooptim.sensor.online.health import Health, assess
from pybiooptim.sensor.online.learning import Update
from pybiooptim.sensor.online.state import Fitted, Memory
from pybiooptim.sensor.operations import Learned, Operations
from pybiooptim.sensor.targets import by_target, side_by_side


class SoftSensor(Configurable):
    """Infers a slow lab value from a plant's readings, with intervals and an honest score.

    Parameters
    ----------
    target : str or list of str. The lab value's column, empty in rows with no lab value. With a
        list, each result has a part for each target, as in `sensor.predict(table)["cod"]`, and
        `limit` and the four `lab_` settings may be dicts by target.
    inputs : list of str. The columns of numbers or labels that are known without the lab. One may
        also be `time` or `batch`.
    time : str, optional. A column of dates, durations or numbers. Without it there are no lags and
        no drift.
    batch : str, optional. A column that names each run. Nothing crosses a batch, and validation
        holds whole batches out.
    lab_delay : str or float. How long after its sample a lab value is known: a number if `time`
        holds numbers, else a duration such as "8h". Required with `time`; 0 if it is known at once.
    model : str or regressor, default "auto". A preset's name, or any scikit-learn regressor.
    coverage : float, default 0.9. The share of lab values that the intervals should hold.
    random_state : int, default 0. Seeds the folds, trees and networks.
    adapt : bool, default True. Whether input history and lab correction are added to the model.
    verbose : bool, default True. Whether `fit` prints its score and notes, and `update` what it
        could not learn.
    lab_covers : str or float, optional. For composite samples: each lab value is the mean over
        this span from its time stamp. `lab_delay` then counts from the span's end, and a
        prediction is for the span that ends at its row.
    lab_starts : str, optional. The time of day at which the sampler starts, such as "08:00".
    lab_weight : str, optional. The input that paces a flow-proportional sampler.
    limit : float, optional. A permit limit. Answers then have `p_above`, the chance of passing it.

    Attributes
    ----------
    scores_ : the held-out score as plain data; `summary()` words it.
    notes_ : sentences on all that was dropped, merged or filled in.
    curves_ : convergence curves by name.
    reading_ : how `read_table` read the fitted table, or None.
    last_update_ : counts of what the last `update` learned or ignored, or None.
    sensors_ : for each target, the sensor that answers for it alone.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=30)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> list(sensor.fit(plant.table[:300]).replay(plant.table[300:]))
    ['prediction', 'lower', 'upper', 'lab_age', 'status', 'reason']
    """

    fitted_: Fitted
    memory_: Memory
    validation_: Validation
    curves_: dict[str, Floats]
    notes_: list[str]
    reading_: dict[str, Any] | None
    update_: Update | None
    parts_: "dict[Any, SoftSensor]"  # only with a list of targets, in place of the first three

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
        lab_covers: Any = None,
        lab_starts: Any = None,
        lab_weight: Any = None,
        limit: Any = None,
    ) -> None:
        self.target = _plain(target)
        self.inputs = _plain(inputs)
        self.time = time
        self.batch = batch
        self.lab_delay = _plain(lab_delay)
        self.model = model
        self.coverage = coverage
        self.random_state = random_state
        self.adapt = adapt
        self.verbose = verbose
        self.lab_covers = _plain(lab_covers)
        self.lab_starts = _plain(lab_starts)
        self.lab_weight = lab_weight
        self.limit = limit

    def fit(self, table: pd.DataFrame) -> Self:
        """Validate, train and calibrate. A fit that fails or is interrupted changes nothing."""
        check_table(table)
        check_number("coverage", self.coverage, 0, 1, "()")
        check_choice("adapt", self.adapt, (True, False))
        parts = [
            SoftSensor(**settings) for settings in targets.split(self.get_params(False), table)
        ]
        # Every setting is checked before the first target takes any time.
        layouts = [part._layout(table) for part in parts]
        with working("Fitting the sensor", shown=bool(self.verbose)):
            for part, layout in zip(parts, layouts, strict=True):
                with stage(str(layout.target)):
                    part._fit(table, layout)
        all_scores = [part.scores_ for part in parts]
        state = {name: value for name, value in vars(parts[0]).items() if name.endswith("_")}
        if targets.is_list(self.target, table):
            state = targets.joint_state({part.layout_.target: part for part in parts})
        notes = state["notes_"]
        state["notes_"] = [*map(str, table.attrs.get("notes", ())), *notes]
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | state
        if self.verbose:
            print(self.summary(), *(f"Note: {note}" for note in notes), sep="\n")
        for scores in all_scores:
            if not scores["intervals_calibrated"]:
                warnings.warn(too_few_errors(scores), UserWarning, stacklevel=2)
        return self

    def predict(self, table: pd.DataFrame, *, limit: Any = None) -> pd.DataFrame:
        """`prediction`, `lower`, `upper`, `lab_age`, `status` and `reason`, on the table's index.

        Continues the stored history, never reads the target, and changes nothing. With a `limit`,
        `p_above` follows: the chance that a lab value at that row would lie above it.
        """
        return self._joined(self._ask(lambda own: own.predict(table), limit), side_by_side)

    def replay(
        self, table: pd.DataFrame, *, force: bool = False, limit: Any = None
    ) -> pd.DataFrame:
        """What a copy of the sensor would have said live, learning each lab value once due."""
        table = self._completed(table)
        return self._joined(self._ask(lambda own: own.replay(table, force), limit), side_by_side)

    def update(self, table: pd.DataFrame, *, force: bool = False) -> Self:
        """Learn new rows, and late or corrected lab values. `last_update_` counts them.

        With a time column, the table may be a lab sheet that has none of the inputs. Rows that
        jump years ahead, or that would rewrite much of the memory, are refused unless `force` is
        given. An update that fails or is interrupted changes nothing.
        """
        table = self._completed(table)
        self._remember(self._ask(lambda own: own.update(table, force)))
        self._tell_ignored()
        return self

    def step_through(
        self,
        table: pd.DataFrame,
        *,
        force: bool = False,
        limit: Any = None,
        most_repeats: int | None = None,
    ) -> pd.DataFrame:
        """`replay` and then `update`, in one pass.

        With `most_repeats`, only the newest that many of the rows that the sensor has had before
        are answered, so a file that keeps growing costs little more than its new rows.
        """
        if most_repeats is not None:
            check_integer("most_repeats", most_repeats, 0)
        table = self._completed(table)
        steps = self._ask(lambda own: own.step_through(table, force, most_repeats), limit)
        answers = {target: said for target, (said, _) in steps.items()}
        said = self._joined(answers, lambda parts: pd.concat(parts, axis=1, join="inner"))
        self._remember({target: learned for target, (_, learned) in steps.items()})
        self._tell_ignored()
        return said.set_axis(table.index[said.index])

    def step(
        self, reading: Mapping[Any, Any], *, force: bool = False, limit: Any = None
    ) -> dict[Any, Any]:
        """Answer one reading, then learn it. The answer has the keys of `predict`'s columns.

        The reading may hold a lab value too, or only that. An input that it leaves out is missing.

        >>> sensor.step({"date": "2025-03-01 08:00", "flow": 912.0})["status"]  # doctest: +SKIP
        'ok'
        """
        if not hasattr(reading, "items"):
            refuse("reading", reading, "a dict of column names and values")
        operations, reading = self._operations(self._limit(limit)), dict(reading.items())
        rows: dict[Any, Any] = {name: own.plain_row(reading) for name, own in operations.items()}
        layout = self.layout_
        # Any other key may be a target under another spelling, or a column of its limits.
        known = {layout.time, layout.batch, *layout.inputs, *operations}
        if not all(rows.values()) or reading.keys() - known:
            rows = dict.fromkeys(rows, self._completed(pd.DataFrame([reading])))
            names = map(plain_name, (*operations, layout.time, *layout.inputs))
            if {plain_name(name) for name in reading}.isdisjoint(names):
                refuse("reading", reading, f"a dict with some of {layout.inputs}")
        steps = {target: own.step(rows[target], force) for target, own in operations.items()}
        self._remember({target: learned for target, (_, learned) in steps.items()})
        self._tell_ignored()
        return self._joined({target: said for target, (said, _) in steps.items()})

    def forget(self, rows: pd.DataFrame) -> Self:
        """Withdraw the lab values at those rows' times and batches. The readings stay.

        Without a time column, a row names its lab value by its inputs and, if given, that value.
        With several targets, a row that has values of some withdraws only those.
        """
        check_table(rows)
        sensors, operations = self.sensors_, self._operations()
        named = targets.named_in(rows, list(sensors))
        left = {target: operations[target].forget(own) for target, own in named.items()}
        if not any(left.values()):
            raise ValueError("The sensor's memory has no lab value at any of these rows.")
        self._remember(
            {
                name: Learned(left.get(name) or own.memory_, own.update_)
                for name, own in sensors.items()
            }
        )
        return self

    def health(self) -> Health | targets.Healths:
        """Whether the sensor is well, why not, and its recent errors beside those of the fit."""
        return self._each(
            lambda own: assess(own.fitted_, own.memory_, own.scores_), targets.Healths
        )

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """A column for each input, then `baseline` and `lab_correction`. Rows sum to `predict`'s.

        An input's column is how far it moves the prediction from that for typical readings, its
        lags and averages included. `baseline` is the same in every row. `lab_correction` is the
        drift that the lab values have shown.
        """

        def parts(own: SoftSensor) -> pd.DataFrame:
            level = float(np.median(own.validation_.held.y))
            return Operations(own.fitted_, own.memory_).explain(table, level)

        return self._each(parts, side_by_side)

    def forecast(self, horizon: Any, plan: Any = None, *, limit: Any = None) -> pd.DataFrame:
        """`predict`'s columns for each step after the newest reading, indexed by time.

        Parameters
        ----------
        horizon : int or str. A number of steps, or a duration such as "7D".
        plan : DataFrame or dict, optional. The inputs that are known ahead: by time if it has the
            time column, else a row for each step. A single number holds throughout.
        limit : float, optional. Adds `p_above`.

        >>> sensor.forecast("7D", plan={"feed": 120})  # doctest: +SKIP
        """
        return self._joined(self._ask(lambda own: own.forecast(horizon, plan), limit), side_by_side)

    def backtest(self, limit: Any = None, *, alarm_at: float = 0.5) -> dict[Any, Any]:
        """How an alarm on `p_above` would have done, on lab values that the sensor had not seen.

        Those are the fit's held-out ones and all that have come since. The result counts the
        `lab_values`, their `exceedances` and `expected_exceedances`, and the `hits`, `misses` and
        `false_alarms` of an alarm at a chance of `alarm_at`. A target with no limit gets None.
        """
        check_number("alarm_at", alarm_at, 0, 1, "()")
        limits = targets.limits(self._limit(limit), list(self.sensors_))
        if all(own is None for own in limits.values()):
            raise ValueError(f"Give the limit to test, with {option('limit')}.")
        return self._each(
            lambda own: backtest(
                own.fitted_, own.memory_, own.validation_, limits[own.layout_.target], alarm_at
            )
        )

    def recommend(
        self,
        table: pd.DataFrame,
        adjust: Any,
        within: tuple[float, float],
        at_most: Any = None,
        at_least: Any = None,
        follows: Sequence[Any] | None = None,
    ) -> pd.DataFrame:
        """For each row, the least value of the input `adjust` whose interval meets the limit.

        Only settings inside the data are tried, each held until its lags have settled. `follows`
        names the inputs that the setting itself moves, such as pH after a coagulant; it must be
        given, if only as [], when the data show any input moving with it. Records show
        correlation, which need not be the response to a dose.

        Returns the setting under the name of `adjust`, the followers, `prediction`, `lower`,
        `upper`, `status` and `reason`. Where no setting does, the numbers are NaN. With several
        targets the limits are dicts, all of which one setting must meet; the settings, `status`
        and `reason` then also stand beside the targets' parts.
        """
        sensors = self.sensors_
        least = by_target("at_least", at_least, list(sensors))
        most = by_target("at_most", at_most, list(sensors))
        goals = [
            recommending.make_goal(own.fitted_, own.memory_, least[target], most[target])
            for target, own in sensors.items()
        ]
        request = recommending.make_request(goals, adjust, within, follows)
        found = recommending.recommend(goals, request, table)
        return self._joined(dict(zip(sensors, found, strict=True)), targets.with_shared)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `pybiooptim.load` reads."""
        self._operations()  # refuses a sensor that is not fitted
        import_module("pybiooptim.storage").save(self, path)  # that layer knows this class

    def summary(self) -> str:
        """The held-out score beside the baselines', the verdict, and what the model holds."""
        return self._each(
            lambda own: summarize(own.scores_), lambda texts: "\n\n".join(texts.values())
        )

    @property
    def sensors_(self) -> "dict[Any, SoftSensor]":
        """For each target, the sensor that answers for it alone."""
        if "parts_" in vars(self):
            return self.parts_
        if "fitted_" not in vars(self):
            from sklearn.exceptions import (
                NotFittedError,
            )  # slow to import, and not needed to predict

            raise NotFittedError("This SoftSensor is not fitted yet: call fit(table) first.")
        return {self.fitted_.layout.target: self}

    @property
    def scores_(self) -> dict[Any, Any]:
        """The held-out score of the fit, as plain data."""
        return self._each(lambda own: make_scores(own.fitted_, own.validation_))

    @property
    def last_update_(self) -> Any:
        """Counts of what the last `update` or `step` learned or ignored, or None."""
        updates = {target: own.update_ for target, own in self.sensors_.items()}
        return self._joined(updates, targets.ByTarget) if any(updates.values()) else None

    @property
    def layout_(self) -> Layout:
        """`target`, `inputs`, `time` and `batch` as the fitted table spelled them.

        With several targets, `target` is the first.
        """
        return next(iter(self.sensors_.values())).fitted_.layout

    @property
    def held_out_(self) -> Any:
        """The predictions behind the score, each from a model that never saw its row.

        Columns: `time` and `batch` if the sensor has them, `measured`, `prediction`, `lower`,
        `upper`, the baselines `linear`, `mean` and, with time, `last_lab`, for timed batches
        `without_own_labs`, and `below_limit` if some results were. The bounds are NaN where there
        were no other errors to calibrate on.
        """
        return self._each(lambda own: held_out_table(own.fitted_, own.validation_))

    @property
    def typical_rows_(self) -> pd.DataFrame:
        """The inputs of the stored lab rows, with gaps filled."""
        columns = len(self.layout_.signals)
        x = [own.memory_.labs.features[:, :columns] for own in self.sensors_.values()]
        return self.layout_.as_table(np.vstack(x))

    def steady_answers(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        """`predict`'s columns, less `lab_age`, for inputs that have long stood still."""
        found = {target: own.steady_answers(X) for target, own in self._operations().items()}
        return self._joined(found, side_by_side)

    def steady_state(self, X: pd.DataFrame | ArrayLike, *, extrapolate: bool = False) -> Floats:
        """Predictions for inputs that have long stood still, at the present level of drift.

        Rows unlike any that had a lab value get NaN, unless `extrapolate` is given.
        """
        found = self._ask(lambda own: own.steady_state(X, extrapolate))
        return self._joined(found, lambda values: np.column_stack(list(values.values())))

    def formula(self, x: Any, run: Run = evaluate) -> Any:
        """`prediction`, `lower` and `upper` of a sensor without time, as array arithmetic on `x`.

        An exporter passes a symbolic `x`, and a `run` that translates the compiled models.
        """
        return self._each(lambda own: steady.formula(own.fitted_, own.memory_, x, run))

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's tools, such as `check_is_fitted`, ask every estimator for these."""
        from sklearn.utils import Tags, TargetTags

        return Tags(None, TargetTags(required=False))

    def _layout(self, table: pd.DataFrame) -> Layout:
        layout = find_layout(table, self.target, self.inputs, self.time, self.batch)
        layout.read_delay(self.lab_delay)
        return layout.with_sampler(self.lab_covers, self.lab_starts, self.lab_weight)

    def _fit(self, table: pd.DataFrame, layout: Layout) -> None:
        seed = int(make_rng(self.random_state).integers(2**31))
        specification = Specification(
            layout.names,
            layout.is_probe,
            bool(self.adapt),
            self._estimator(seed),
            seed,
            layout.sampler,
        )
        delay = layout.read_delay(self.lab_delay)
        fit = fitting.fit(layout, specification, table, delay, float(self.coverage))
        self.fitted_, self.memory_, self.validation_ = fit.fitted, fit.memory, fit.validation
        self.curves_, self.notes_ = fit.curves, fit.notes
        self.reading_, self.update_ = table.attrs.get("reading"), None

    def _estimator(self, seed: int) -> Any:
        if isinstance(self.model, str):
            if self.model == "auto":
                return None
            from pybiooptim.regressors.presets import PRESETS, preset  # they import scikit-learn

            check_choice("model", self.model, ("auto", *PRESETS))
            return preset(self.model, random_state=seed)
        methods = ("fit", "predict", "get_params")
        if isinstance(self.model, type) or not all(hasattr(self.model, name) for name in methods):
            refuse("model", self.model, '"auto", the name of a preset or a scikit-learn regressor')
        return self.model

    def _limit(self, given: Any) -> Any:
        return self.limit if given is None else given

    def _operations(self, limit: Any = None) -> dict[Any, Operations]:
        limits = targets.limits(limit, list(self.sensors_))
        return {
            target: Operations(own.fitted_, own.memory_, limits[target])
            for target, own in self.sensors_.items()
        }

    def _ask(self, work: Callable[[Operations], Any], limit: Any = None) -> dict[Any, Any]:
        operations = self._operations(self._limit(limit))
        return {target: work(own) for target, own in operations.items()}

    def _joined(self, results: dict[Any, Any], join: Callable[[Any], Any] = dict) -> Any:
        """One target's result as it is, and those of a list of targets joined."""
        return join(results) if "parts_" in vars(self) else next(iter(results.values()))

    def _each(self, work: "Callable[[SoftSensor], Any]", join: Callable[[Any], Any] = dict) -> Any:
        return self._joined({target: work(own) for target, own in self.sensors_.items()}, join)

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        check_table(table)
        check_targets_are_there([own.layout_ for own in self.sensors_.values()], table)
        return targets.with_every_target(table, list(self.sensors_))

    def _remember(self, learned: dict[Any, Learned]) -> None:
        """In one assignment, so that all the targets learn or none does."""
        states = {
            target: vars(own)
            | {"memory_": learned[target].memory, "update_": learned[target].update}
            for target, own in self.sensors_.items()
        }
        if "parts_" not in vars(self):
            self.__dict__ = self._joined(states)
            return
        parts = {target: copy(own) for target, own in self.parts_.items()}
        for target, own in parts.items():
            own.__dict__ = states[target]
        self.parts_ = parts

    def _tell_ignored(self) -> None:
        updates = (own.update_ for own in self.sensors_.values())
        if self.verbose and any(update and update.ignored for update in updates):
            print(self.last_update_)


def _plain(setting: Any) -> Any:
    """A model file holds plain values, which an Index or a Timedelta is not."""
    if isinstance(setting, timedelta | np.timedelta64):
        return str(pd.Timedelta(setting))
    if isinstance(setting, time_of_day):
        return str(setting)
    if isinstance(setting, Mapping):
        plain = {key: _plain(value) for key, value in setting.items()}
        # scikit-learn's `clone` wants the very object back.
        return setting if all(plain[key] is setting[key] for key in plain) else plain
    is_listed = isinstance(setting, Iterable) and not isinstance(setting, str | list | tuple | set)
    return list(setting) if is_listed else setting
