"""What the simulators share: their result, and the shapes of disturbances and rate laws."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from pybiooptim._types import Floats


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated table, and the roles of its columns.

    Attributes
    ----------
    name : str
        What was simulated.
    table : DataFrame
        All the columns, with measurement noise.
    target : str
        The column to predict.
    inputs : list of str
        The columns to predict it from.
    truth : Series
        The target on every row before measurement noise: what a perfect model would say.
    time : str
        The time column.
    batch : str or None
        The column that names each row's batch, if the process has batches.
    lab_delay : str or int
        How long after its sample a lab value is known, as `SoftSensor` takes it.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> runs = pbo.datasets.simulate_fermenter()
    >>> runs.target, runs.time, runs.batch
    ('biomass', 'hour', 'batch')
    """

    name: str
    table: pd.DataFrame = field(repr=False)
    target: str
    inputs: list[str]
    truth: pd.Series = field(repr=False)
    time: str
    batch: str | None = None
    lab_delay: str | int = 0

    @property
    def X(self) -> pd.DataFrame:
        """The input columns."""
        return self.table[self.inputs]

    @property
    def y(self) -> pd.Series:
        """The target column."""
        return self.table[self.target]


def assemble(
    name: str,
    keys: dict[str, Any],
    inputs: dict[str, Floats],
    target: str,
    measured: Floats,
    truth: Floats,
    lab_delay: str | int = 0,
) -> Simulation:
    """Build the result. `keys` is the batch column, if any, then the time column.

    Arrays of shape (steps, batches) are laid out one batch after another.
    """
    columns = {**keys, **inputs, target: measured}
    table = pd.DataFrame({key: np.ravel(values, order="F") for key, values in columns.items()})
    table = table.round(dict.fromkeys([*inputs, target], 3))
    batch, time = [None, *keys][-2:]
    exact = pd.Series(np.ravel(truth, order="F"), name=target)
    return Simulation(
        f"simulated {name}", table, target, list(inputs), exact, str(time), batch, lab_delay
    )


def wander(rng: np.random.Generator, shape: int | tuple[int, int], memory: float) -> Floats:
    """An AR(1) disturbance of unit variance, with a time constant of `memory` steps of axis 0."""
    kept = np.exp(-1 / memory)
    shocks = rng.standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1.0], [1.0, -kept], shocks, axis=0)


def between(low: float, high: float, disturbance: Floats) -> Floats:
    """Squeeze a disturbance smoothly into a range."""
    return low + (high - low) * expit(disturbance)


def noisy(rng: np.random.Generator, values: Floats, share: float) -> Floats:
    """A reading whose error is in proportion to its size."""
    return values * np.exp(rng.normal(0, share, np.shape(values)))


def monod(amount: Any, half: float) -> Any:
    """A rate that saturates: one half at `half`."""
    return amount / (half + amount)


def bell(value: Any, best: float, width: float) -> Any:
    """A rate that is 1 at its optimum and falls on both sides."""
    return np.exp(-0.5 * ((value - best) / width) ** 2)
