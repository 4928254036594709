"""What the service asks of a server. Each module has `connect(setup)`, and an extra of its name.

An adapter only moves rows. It raises if anything fails, and is then closed and made anew.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from pybiooptim.service.answers import FlatAnswer
from pybiooptim.service.clock import PlantClock
from pybiooptim.service.config import Section, Server
from pybiooptim.service.source import PlantSource, RawRow

ROWS_AT_ONCE = 20_000
TIMEOUT = 20  # seconds


class Misconfigured(Exception):
    """Trying again cannot help."""


@dataclass(frozen=True)
class Setup:
    server: Server
    sources: list[PlantSource]
    answers: Section | None
    targets: list[str]
    clock: PlantClock
    name: str  # the same after a restart


class Receipt(NamedTuple):
    rows: dict[PlantSource, list[RawRow]]
    has_more: bool


class Adapter(Protocol):
    pushes: bool  # the server sends what is new, and need not be polled

    def receive(self, since: dict[bool, datetime]) -> Receipt:
        """What each source has after `since[source.is_lab]`. Repeats do no harm."""

    def confirm(self) -> None:
        """What was received is now on disk."""

    def send(self, answers: list[FlatAnswer]) -> None:
        """Return only when the server has them all."""

    def close(self) -> None: ...
