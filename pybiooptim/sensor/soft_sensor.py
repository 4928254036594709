"""`SoftSensor`: its settings, its fit, and the calls that give it rows."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import time as time_of_day
from datetime import timedelta
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from pybiooptim._columns import plain_name
from pybiooptim._configurable import Configurable
from pybiooptim._parameters import check_choice, check_integer, check_number, make_rng, refuse
from pybiooptim._progress import stage, working
from pybiooptim._series import as_frame
from pybiooptim._types import Seed
from pybiooptim.sensor import fitting, targets
from pybiooptim.sensor.data.admission import check_targets_are_there
from pybiooptim.sensor.data.layout import Layout, find_layout
from pybiooptim.sensor.evaluation.summary import too_few_errors
from pybiooptim.sensor.models.training import Specification
from pybiooptim.sensor.operations import Learned
from pybiooptim.sensor.questions import Questions
from pybiooptim.sensor.targets import side_by_side
from pybiooptim.storage import saving


class SoftSensor(Questions, Configurable):
    """Infers a slow lab value from a plant's online readings, and says how far to trust it.

    Parameters
    ----------
    target : str or list of str
        The column of the lab value, which is empty in rows with no lab value. With a list, each
        result has a part for each target, as in ``sensor.predict(table)["cod"]``, and `limit` and
        the four settings of the lab may be dicts by target.
    inputs : list of str
        The columns of numbers or labels that are known without the lab. One may also be `time` or
        `batch`.
    time : str, default None
        A column of dates, durations or numbers. Without it there are no lags and no drift.
    batch : str, default None
        A column that names each run. No lag crosses a batch, and the score holds whole batches out.
    lab_delay : str or float, default None
        How long after its sample a lab value is known: a number if `time` holds numbers, else a
        duration such as "8h". It is required with `time`; give 0 if results are known at once.
    model : str or regressor, default "auto"
        The automatic choice, the name of a preset, or any scikit-learn regressor.
    coverage : float, default 0.9
        The share of lab values that the intervals should hold.
    random_state : int, default 0
        Seeds the folds, trees and networks.
    adapt : bool, default True
        Whether to add the inputs' history, and a correction from new lab values, to the model.
    verbose : bool, default True
        Whether `fit` prints its score and notes, and `update` what it could not learn.
    lab_covers : str or float, default None
        For composite samples: each lab value is the mean over this span from its time stamp.
        `lab_delay` then counts from the span's end, and a prediction is for the span that ends at
        its row.
    lab_starts : str, default None
        The time of day at which the sampler starts, such as "08:00".
    lab_weight : str, default None
        The input that paces a flow-proportional sampler.
    limit : float, default None
        A permit limit. Answers then have `p_above`, the chance of passing it.

    Attributes
    ----------
    notes_ : list of str
        What the fit dropped, merged or filled in.
    curves_ : dict of arrays
        Convergence curves by name.
    reading_ : dict or None
        How `read_table` read the fitted table.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=30)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
    >>> list(sensor.replay(new))
    ['prediction', 'lower', 'upper', 'lab_age', 'status', 'reason']
    """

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
        """Train the sensor, score it on lab values that it has not seen, and set its intervals.

        A fit that fails or is interrupted changes nothing.

        Parameters
        ----------
        table : DataFrame
            Past readings and lab values. The target is empty in rows with no lab value.

        Returns
        -------
        SoftSensor
            The sensor itself.
        """
        table = as_frame(table)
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
        """Predict each row from the sensor's memory as it stands.

        It never reads the target and remembers nothing, so use `step` or `update` for live data.

        Parameters
        ----------
        table : DataFrame
            Readings, with the time and batch if the sensor has those.
        limit : float or dict, default None
            A permit limit, or one for each target, in place of the sensor's own. With a limit, the
            answer also has `p_above`: the chance that a lab value would lie above it.

        Returns
        -------
        DataFrame
            On the table's index: `prediction`, the interval from `lower` to `upper`, `lab_age` (the
            time since the newest usable sample), `status` ("ok" if the interval can be trusted) and
            `reason`.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> list(sensor.predict(new))
        ['prediction', 'lower', 'upper', 'lab_age', 'status', 'reason']
        """
        table = as_frame(table)
        return self._joined(self._ask(lambda own: own.predict(table), limit), side_by_side)

    def replay(
        self, table: pd.DataFrame, *, force: bool = False, limit: Any = None
    ) -> pd.DataFrame:
        """Give the answers that the sensor would have given live, without changing it.

        Each row is predicted from the lab values that would have come back by then.

        Parameters
        ----------
        table : DataFrame
            Readings and lab values.
        force : bool, default False
            Accept rows that jump years ahead, or that would rewrite much of the sensor's memory.
        limit : float or dict, default None
            A permit limit, or one for each target, in place of the sensor's own. With a limit, the
            answer also has `p_above`: the chance that a lab value would lie above it.

        Returns
        -------
        DataFrame
            The columns of `predict`.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> answers = sensor.replay(new, limit=50)
        >>> bool(answers["p_above"].between(0, 1).all())
        True
        """
        table = self._completed(table)
        return self._joined(self._ask(lambda own: own.replay(table, force), limit), side_by_side)

    def update(self, table: pd.DataFrame, *, force: bool = False) -> Self:
        """Learn new rows, and late or corrected lab values, without fitting again.

        `last_update_` counts what was learned. An update that fails or is interrupted changes
        nothing.

        Parameters
        ----------
        table : DataFrame
            Readings and lab values. With a time column, a lab sheet alone will do.
        force : bool, default False
            Accept rows that jump years ahead, or that would rewrite much of the sensor's memory.

        Returns
        -------
        SoftSensor
            The sensor itself.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.update(new).last_update_.rows_new
        60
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
        """Answer the rows as `replay` does, and learn them as `update` does, in one pass.

        Parameters
        ----------
        table : DataFrame
            Readings and lab values.
        force : bool, default False
            Accept rows that jump years ahead, or that would rewrite much of the sensor's memory.
        limit : float or dict, default None
            A permit limit, or one for each target, in place of the sensor's own. With a limit, the
            answer also has `p_above`: the chance that a lab value would lie above it.
        most_repeats : int, default None
            Of the rows that the sensor has had before, answer only the newest this many. A file
            that keeps growing then costs little more than its new rows. None answers every row.

        Returns
        -------
        DataFrame
            The columns of `predict`, for the rows that were answered.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> len(sensor.step_through(plant.table, most_repeats=0))
        60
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
        """Answer one reading, then learn it.

        Parameters
        ----------
        reading : dict
            Values by column name. It may hold a lab value too, or only that. An input that it
            leaves out counts as missing.
        force : bool, default False
            Accept rows that jump years ahead, or that would rewrite much of the sensor's memory.
        limit : float or dict, default None
            A permit limit, or one for each target, in place of the sensor's own. With a limit, the
            answer also has `p_above`: the chance that a lab value would lie above it.

        Returns
        -------
        dict
            The keys are the columns of `predict`.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.step(new.iloc[0].to_dict())["status"]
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
        """Withdraw wrong lab values, as if they had never been given. The readings stay.

        Parameters
        ----------
        rows : DataFrame
            The times and batches of the lab values. Without a time column, a row names its lab
            value by its inputs and, if given, that value. With several targets, a row that has
            values of some withdraws only those.

        Returns
        -------
        SoftSensor
            The sensor itself.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> wrong = new.dropna()[:1].assign(out_cod=400.0)
        >>> sensor = sensor.update(wrong).forget(wrong)
        >>> sensor.health().lab_values
        0
        """
        rows = as_frame(rows)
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

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `pybiooptim.load` reads.

        Parameters
        ----------
        path : str or Path
            The file. If the save fails, an older one stays whole.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.save("cod.pbo")
        >>> pbo.load("cod.pbo").predict(new).equals(sensor.predict(new))
        True
        """
        self._operations()  # refuses a sensor that is not fitted
        saving.save(self, path)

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

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        table = as_frame(table)
        check_targets_are_there([own.layout_ for own in self.sensors_.values()], table)
        return targets.with_every_target(table, list(self.sensors_))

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
