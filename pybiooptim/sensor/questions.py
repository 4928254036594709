"""What a fitted sensor can be asked. None of it changes the sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybiooptim._options import option
from pybiooptim._parameters import check_number
from pybiooptim._series import as_frame
from pybiooptim._types import Floats
from pybiooptim.sensor import targets
from pybiooptim.sensor.evaluation.summary import summarize
from pybiooptim.sensor.models.ensemble import Run, evaluate
from pybiooptim.sensor.online import recommending, steady
from pybiooptim.sensor.online.backtest import backtest
from pybiooptim.sensor.online.health import Health, assess
from pybiooptim.sensor.operations import Operations
from pybiooptim.sensor.per_target import PerTarget
from pybiooptim.sensor.targets import by_target, side_by_side


class Questions(PerTarget):
    """The part of `SoftSensor` that leads from the model to a decision."""

    def summary(self) -> str:
        """Put the score of the fit in words.

        Returns
        -------
        str
            The held-out error beside the baselines', the verdict, and what the model holds.
        """
        return self._each(
            lambda own: summarize(own.scores_), lambda texts: "\n\n".join(texts.values())
        )

    def health(self) -> Health | targets.Healths:
        """Say whether the sensor is well, and compare its recent errors with those of the fit.

        Returns
        -------
        Health
            `ok`, `reasons` and more; `print` puts it in words. With several targets, a dict of
            these that has an `ok` and `reasons` of its own.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.update(new).health().ok
        True
        """
        return self._each(
            lambda own: assess(own.fitted_, own.memory_, own.scores_), targets.Healths
        )

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Split each prediction into the part that each input contributes.

        Parameters
        ----------
        table : DataFrame
            Readings, as for `predict`.

        Returns
        -------
        DataFrame
            Each row sums to its prediction. An input's column is how far that input, with its lags
            and averages, moves the prediction from the one for typical readings. `baseline` is the
            same in every row, and `lab_correction` is the drift that the lab values have shown.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> parts, answers = sensor.explain(new), sensor.predict(new)
        >>> bool((parts.sum(axis=1) - answers["prediction"]).abs().max() < 1e-9)
        True
        """
        table = as_frame(table)

        def parts(own: PerTarget) -> pd.DataFrame:
            level = float(np.median(own.validation_.held.y))
            return Operations(own.fitted_, own.memory_).explain(table, level)

        return self._each(parts, side_by_side)

    def forecast(self, horizon: Any, plan: Any = None, *, limit: Any = None) -> pd.DataFrame:
        """Predict each step after the newest reading that the sensor was given.

        Parameters
        ----------
        horizon : int or str
            How far ahead: a number of steps, or a duration such as "7D".
        plan : DataFrame or dict, default None
            The inputs that are known ahead: by time if it has the time column, else a row for each
            step. A single number holds throughout.
        limit : float or dict, default None
            A permit limit, or one for each target, in place of the sensor's own. With a limit, the
            answer also has `p_above`: the chance that a lab value would lie above it.

        Returns
        -------
        DataFrame
            The columns of `predict`, indexed by time.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> len(sensor.forecast("1D", plan={"oxygen": 2.0}))
        12
        """
        return self._joined(self._ask(lambda own: own.forecast(horizon, plan), limit), side_by_side)

    def backtest(self, limit: Any = None, *, alarm_at: float = 0.5) -> dict[Any, Any]:
        """Count how an alarm on `p_above` would have done on lab values that the sensor had not
        seen.

        Those are the fit's held-out values, and all that have come since.

        Parameters
        ----------
        limit : float or dict, default None
            The permit limit, or one for each target. None takes the sensor's own.
        alarm_at : float, default 0.5
            The chance from which the alarm sounds.

        Returns
        -------
        dict
            The numbers of `lab_values`, `exceedances` and `expected_exceedances`, and the alarm's
            `hits`, `misses` and `false_alarms`. With several targets, one for each, or None if it
            has no limit.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.backtest(1000)["false_alarms"]
        0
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
        """Find, for each row, the least setting of one input whose whole interval meets a limit.

        Only settings inside the data are tried, each held until its lags have settled. Records show
        correlation, which need not be the response to a dose, so confirm a new setting with a
        trial.

        Parameters
        ----------
        table : DataFrame
            The readings of the other inputs.
        adjust : str
            The input that can be set, such as a dose.
        within : (float, float)
            Its least and greatest setting.
        at_most, at_least : float or dict, default None
            The limits on the target. With several targets they are dicts, and one setting must meet
            all.
        follows : list of str, default None
            The inputs that the setting itself moves, such as pH after a coagulant. It must be
            given, if only as an empty list, when the data show any input moving with the setting.

        Returns
        -------
        DataFrame
            The setting under the name of `adjust`, the followers, `prediction`, `lower`, `upper`,
            `status` and `reason`. Where no setting does, the numbers are NaN. With several targets
            the settings, `status` and `reason` also stand beside the targets' parts.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> list(sensor.recommend(new[:1], "oxygen", (0.5, 3), at_most=60, follows=[]))
        ['oxygen', 'prediction', 'lower', 'upper', 'status', 'reason']
        """
        sensors = self.sensors_
        least = by_target("at_least", at_least, list(sensors))
        most = by_target("at_most", at_most, list(sensors))
        goals = [
            recommending.make_goal(own.fitted_, own.memory_, least[target], most[target])
            for target, own in sensors.items()
        ]
        request = recommending.make_request(goals, adjust, within, follows)
        found = recommending.recommend(goals, request, as_frame(table))
        return self._joined(dict(zip(sensors, found, strict=True)), targets.with_shared)

    def steady_answers(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        """Predict, with intervals, for inputs that have long stood still.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, inputs)
            The values at which the inputs stand.

        Returns
        -------
        DataFrame
            The columns of `predict`, less `lab_age`.
        """
        found = {target: own.steady_answers(X) for target, own in self._operations().items()}
        return self._joined(found, side_by_side)

    def steady_state(self, X: pd.DataFrame | ArrayLike, *, extrapolate: bool = False) -> Floats:
        """Predict for inputs that have long stood still, at the present level of drift.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, inputs)
            The values at which the inputs stand.
        extrapolate : bool, default False
            Also give a number for rows unlike any that had a lab value. Otherwise those get NaN.

        Returns
        -------
        ndarray
            One value for each row, or a column for each target.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> plant = pbo.datasets.simulate_plant_record(days=30)
        >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
        >>> sensor, new = sensor.fit(plant.table[:300]), plant.table[300:]
        >>> sensor.steady_state(sensor.typical_rows_[:3]).shape
        (3,)
        """
        found = self._ask(lambda own: own.steady_state(X, extrapolate))
        return self._joined(found, lambda values: np.column_stack(list(values.values())))

    def formula(self, x: Any, run: Run = evaluate) -> Any:
        """Work out the answers of a sensor without time by array arithmetic, for exporters.

        Parameters
        ----------
        x : array of shape (rows, inputs)
            The inputs. An exporter passes a symbolic array.
        run : callable, default evaluate
            Calls a compiled model. An exporter passes one that translates it.

        Returns
        -------
        tuple of arrays
            `prediction`, `lower` and `upper`.
        """
        return self._each(lambda own: steady.formula(own.fitted_, own.memory_, x, run))
