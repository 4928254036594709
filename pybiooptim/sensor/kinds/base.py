"""All that the sensor does differently for each kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from pybiooptim._types import Booleans, Floats
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Examples, Labs, Readings
from pybiooptim.sensor.evaluation.cycle import Cycle
from pybiooptim.sensor.evaluation.folds import Scheme
from pybiooptim.sensor.models.model import Model
from pybiooptim.sensor.models.training import Trainer
from pybiooptim.sensor.online.answers import Query
from pybiooptim.sensor.online.learning import Update
from pybiooptim.sensor.online.state import Fitted, Memory


@dataclass(frozen=True)
class Kind(ABC):
    trainer: ClassVar[type[Trainer]]
    error_memory: ClassVar[int]  # how many of the latest errors set the intervals
    timed: ClassVar[bool] = True
    starts_afresh: ClassVar[bool] = False  # a new batch has no lab value of its own at first

    @abstractmethod
    def split(self, rows: Readings, clock: Clock, seed: int, dates: Floats | None) -> Scheme:
        """How to hold lab values out. `dates` order rows whose time the user did not name."""

    @abstractmethod
    def fold_labs(self, model: Model, clock: Clock, every: Examples, seed: int) -> Labs:
        """The lab values that a fold's model has, or is given while it is scored."""

    @abstractmethod
    def first_memory(
        self, fitted: Fitted, rows: Readings, labs: Labs, batches: dict[str, int], seed: int
    ) -> Memory:
        """What the sensor remembers of the fitted `rows`, whose lab values are `labs`."""

    def find_cycle(self, fitted: Fitted, memory: Memory) -> Cycle | None:
        """A cycle of the plant that the lab samples at one point only."""
        return None

    @abstractmethod
    def admit(self, fitted: Fitted, memory: Memory, rows: Readings, lasting: bool) -> None:
        """Refuse rows that would spoil the memory: for good if `lasting`, else for a replay."""

    @abstractmethod
    def add(
        self, fitted: Fitted, memory: Memory, rows: Readings
    ) -> tuple[Memory, Examples, Update]:
        """Remember the rows, and return those whose lab values must be stored, or stored anew."""

    @abstractmethod
    def withdraw(self, fitted: Fitted, memory: Memory, rows: Readings) -> tuple[Memory, Booleans]:
        """Undo `add` for the rows' lab values, and mark those among the stored ones."""

    @abstractmethod
    def queries(self, fitted: Fitted, memory: Memory, rows: Readings) -> Iterator[Query]:
        """`rows` as they follow on from the memory, a limited number at a time."""
