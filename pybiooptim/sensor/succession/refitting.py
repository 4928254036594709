"""`refit`: fit again, and keep the new sensor only if it is clearly better."""

from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import pandas as pd
from sklearn.base import clone

from pybiooptim._parameters import refuse
from pybiooptim._series import as_frame
from pybiooptim.sensor.soft_sensor import SoftSensor
from pybiooptim.sensor.succession.handover import hand_over
from pybiooptim.sensor.succession.trial import Trial, TrialScore


@dataclass(frozen=True)
class Refit:
    """What `refit` returns. `print` words it.

    Attributes
    ----------
    replaced : bool
        Whether the challenger won.
    sensor : SoftSensor
        The one to use from now on.
    comparisons : dict
        For each target: the number of `lab_values`, the RMSE `in_service` and of the
        `challenger`, and the `verdict`.
    challenger : SoftSensor or None
        If it won, the challenger as it was fitted on the whole table.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=60)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> outcome = pbo.refit(sensor.fit(plant.table[:300]), plant.table)
    >>> outcome.replaced or outcome.sensor is sensor
    True
    """

    replaced: bool
    sensor: SoftSensor = field(repr=False)
    comparisons: dict[Any, TrialScore]
    challenger: SoftSensor | None = field(repr=False, default=None)

    def __str__(self) -> str:
        lines = [
            f"{target}: on {found.lab_values} lab values that neither had seen, the challenger's "
            f"RMSE was {found.challenger:.4g}, and that of the sensor in service "
            f"{found.in_service:.4g}. The challenger is {found.verdict}."
            for target, found in self.comparisons.items()
        ]
        outcome = "The challenger replaces it." if self.replaced else "The sensor in service stays."
        return "\n".join(fill(line, 100) for line in (*lines, outcome))


def refit(sensor: SoftSensor, table: pd.DataFrame, *, force: bool = False) -> Refit:
    """Train a challenger with the sensor's settings, and prefer it only if it is clearly better.

    The two are compared on the newest lab values since the sensor's fit, each as it would have run.
    A winner is fitted again on the whole table, and learns what the sensor had beyond it.

    Parameters
    ----------
    sensor : SoftSensor
        The one in service. It does not change.
    table : DataFrame
        The rows to fit, as for `fit`.
    force : bool, default False
        Accept a table that corrects much of what the sensor remembers.

    Returns
    -------
    Refit
        Its `sensor` is the one to use from now on.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=60)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> outcome = pbo.refit(sensor.fit(plant.table[:300]), plant.table)
    >>> list(outcome.comparisons)
    ['out_cod']
    """
    if not isinstance(sensor, SoftSensor):
        refuse("sensor", sensor, "a fitted SoftSensor")
    table = as_frame(table)
    trials = {target: Trial(part, table, force) for target, part in sensor.sensors_.items()}
    comparisons = {name: trial.compare(trial.fit_challenger()) for name, trial in trials.items()}
    verdicts = {found.verdict for found in comparisons.values()}
    if "better" not in verdicts or "worse" in verdicts:
        return Refit(False, sensor, comparisons)
    challenger = clone(sensor).set_params(verbose=False).fit(table)
    challenger.set_params(verbose=sensor.verbose)
    # The daily job's files stay as they were, even if these had no lab sheet of their own.
    challenger.reading_ = {**(sensor.reading_ or {}), **(challenger.reading_ or {})} or None
    return Refit(True, hand_over(sensor, challenger), comparisons, challenger)
