"""The columns that a sensor needs, and what a source calls them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from pybiooptim._columns import plain_name


@dataclass(frozen=True)
class SensorColumns:
    targets: list[Any]
    measured: list[Any]  # the inputs, less the time and the batch
    texts: list[Any]  # the inputs that hold labels
    time: Any
    batch: Any
    time_kind: str

    @classmethod
    def of(cls, sensor: Any) -> Self:
        layout = sensor.layout_
        keys = layout.time, layout.batch, layout.time_kind
        return cls(list(sensor.sensors_), layout.measured, list(layout.labels), *keys)

    @property
    def dated(self) -> bool:
        return self.time_kind in ("date", "zoned")

    @property
    def keys(self) -> list[Any]:
        return [name for name in (self.time, self.batch) if name is not None]

    @property
    def every(self) -> list[Any]:
        return [*self.keys, *self.measured, *self.targets]


def matcher(names: Iterable[Any]) -> Callable[[Any], Any]:
    """A function that gives the name which a key means, despite case and spaces, or else None."""
    exact = {str(name): name for name in names}
    plain: dict[str, Any] = {}
    for name in exact.values():
        # Names that differ only in case must be given exactly, as for `find_column`.
        plain[plain_name(name)] = None if plain_name(name) in plain else name

    @lru_cache(maxsize=4096)
    def find(key: Any) -> Any:
        return exact.get(str(key), plain.get(plain_name(key)))

    return find
