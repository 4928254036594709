"""A challenger against the sensor in service, on the newest lab values, which neither has seen."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.measures import rmse
from pybiooptim.sensor.data.clock import SeparateClocks
from pybiooptim.sensor.data.layout import column
from pybiooptim.sensor.data.records import Keyed, Keys, Readings, count, locate, pair
from pybiooptim.sensor.online.learning import learn
from pybiooptim.sensor.online.state import Memory
from pybiooptim.sensor.operations import Operations
from pybiooptim.sensor.succession.handover import State, inherit, translate

FEWEST_LABS, _MOST_LABS = 10, 200
_CLEAR_GAIN, _LARGE_LOSS = 0.05, 0.1
_BLOCKS, _CONFIDENCE = 10, 0.95


@dataclass(frozen=True)
class TrialScore:
    """Two sensors' errors on the same lab values.

    Attributes
    ----------
    lab_values : int
        How many.
    in_service, challenger : float
        Each one's RMSE.
    verdict : str
        "better", "worse" or "not clearly better", said of the challenger.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record(days=60)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> score = pbo.refit(sensor.fit(plant.table[:300]), plant.table).comparisons["out_cod"]
    >>> score.lab_values >= 10
    True
    """

    lab_values: int
    in_service: float
    challenger: float
    verdict: str


class Trial:
    """One target's. Making it is quick, and refuses if there are too few lab values."""

    def __init__(self, sensor: Any, table: pd.DataFrame, force: bool) -> None:
        self.sensor, self.table = sensor, table
        column(table, sensor.layout_.target)
        rows, places, memory = _read(sensor, table, force)
        # It learns the table's news too, so that both sides have the same lab values to go on.
        self.old = old = State(sensor.fitted_, learn(sensor.fitted_, memory, rows)[0])
        self.labs = labs = old.lab_rows
        if not old.fitted.layout.timed:
            rows = replace(rows, time=np.append(labs.time, -1.0)[old.find(rows, labs)])
        self.start = self._start(rows)
        self.early = np.zeros(len(table), dtype=bool)
        self.early[places[(self._moments(rows) < self.start) & (places >= 0)]] = True
        self.is_whole = count(self.early) == count(places >= 0)

    def fit_challenger(self) -> Any:
        """With the same settings, on the rows before the lab values of the comparison."""
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                return clone(self.sensor).set_params(verbose=False).fit(self.table[self.early])
        except ValueError as error:
            raise ValueError(
                "No challenger can be fitted on the rows before the lab values that are held back "
                f"for the comparison. {error}"
            ) from None

    def compare(self, challenger: Any) -> TrialScore:
        new, old = self._caught_up(challenger), self.old
        twin = new.find(translate(self.labs, old, new)[0], new.lab_rows)
        theirs, ours = old.memory.labs, new.memory.labs.take(twin)
        fair = self._unseen() & (self._moments(theirs) >= self.start) & (twin >= 0)
        fair &= new.fitted.since_fit(ours) & (ours.y == theirs.y)
        self._check_enough(count(fair))
        order = np.flatnonzero(fair)[np.argsort(theirs.keys[fair])]
        return judge(theirs.distance[order], ours.distance[order])

    def _unseen(self) -> Booleans:
        return self.old.fitted.since_fit(self.old.memory.labs)

    def _moments(self, rows: Keyed) -> Keys:
        """What came after what. Without one clock, the batches since the fit come one by one."""
        fitted = self.old.fitted
        if fitted.layout.timed and not isinstance(fitted.clock, SeparateClocks):
            return pair(0, rows.time)
        return pair(np.where(self._is_new(rows.batch), rows.batch + 1, 0), rows.time)

    def _is_new(self, batch: Integers) -> Booleans:
        return ~np.isin(batch, np.flatnonzero(np.isfinite(self.old.fitted.clock.fitted_until)))

    def _start(self, given: Readings) -> complex:
        """From here on, the later half of the lab values are held back."""
        old, labs, moments = self.old, self.labs, self._moments(self.labs)
        samples = given.take(given.sampled)
        if not len(samples):
            raise ValueError(f"These rows have no lab value of {old.fitted.layout.target!r}.")
        # A challenger cannot be scored on a lab value whose earlier readings nobody has any more.
        is_later = (moments > self._moments(samples).max()) & ~old.memory.too_old(labs)
        usable = np.flatnonzero(self._unseen() & (is_later | (old.find(labs, samples) >= 0)))
        self._check_enough(len(usable))
        held = int(np.clip(len(usable) // 2, FEWEST_LABS, _MOST_LABS))
        first = usable[np.argsort(moments[usable])[-held]]
        if not self._is_new(labs.batch)[first]:
            return complex(moments[first])
        # A challenger that had seen the start of a batch would flatter itself on the rest.
        rows = given.join(old.remembered)
        return complex(self._moments(rows.take(rows.batch == labs.batch[first])).min())

    def _caught_up(self, challenger: Any) -> State:
        """The challenger after it has run on the later rows, each lab value coming when due."""
        fitted, memory = challenger.fitted_, challenger.memory_
        if not self.is_whole:
            rows, _, memory = _read(challenger, self.table[~self.early], force=True)
            theirs = translate(self.old.memory.rows, self.old, State(fitted, memory))[0]
            theirs = theirs.take(np.argsort(theirs.keys))
            arrival = np.append(theirs.arrival, 0)[locate(theirs.keys, rows.keys)]
            rows = replace(rows, arrival=np.maximum(arrival, rows.arrival))
            if not fitted.layout.timed:
                rows = self._in_turn(rows, State(fitted, memory))
            memory = learn(fitted, memory, rows)[0]
        return State(fitted, inherit(self.old, State(fitted, memory)))

    def _in_turn(self, rows: Readings, new: State) -> Readings:
        """Rows without time, in the order in which the sensor in service learned them."""
        turn = new.find(rows, translate(self.labs, self.old, new)[0])
        return rows.take(np.argsort(turn, kind="stable"))

    def _check_enough(self, number: int) -> None:
        if number < FEWEST_LABS:
            raise ValueError(
                f"{number} lab value(s) of {self.old.fitted.layout.target!r} are too few to "
                f"compare two sensors on: it takes {FEWEST_LABS} from after the fit of the one in "
                "service. Wait for more, or use fit, which makes no comparison."
            )


def _read(sensor: Any, table: pd.DataFrame, force: bool) -> tuple[Readings, Integers, Memory]:
    """As for a replay, since rows from before the memory are no mistake here."""
    return Operations(sensor.fitted_, sensor.memory_).admit(table, lasting=False, force=force)


def judge(in_service: Floats, challenger: Floats) -> TrialScore:
    """From each side's absolute errors, in order of batch and time."""
    theirs, ours = (rmse(errors, 0 * errors) for errors in (in_service, challenger))
    # Neighbouring errors are alike, so the paired t-test is on the means of blocks.
    gains = np.array([block.mean() for block in np.array_split(in_service - challenger, _BLOCKS)])
    chance = special.stdtrit(_BLOCKS - 1, _CONFIDENCE) * gains.std(ddof=1) / np.sqrt(_BLOCKS)
    verdict = "not clearly better"
    if ours < (1 - _CLEAR_GAIN) * theirs and gains.mean() > chance:
        verdict = "better"
    elif ours > (1 + (_CLEAR_GAIN if gains.mean() < -chance else _LARGE_LOSS)) * theirs:
        verdict = "worse"
    return TrialScore(len(in_service), theirs, ours, verdict)
