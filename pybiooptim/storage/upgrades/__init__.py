"""The chain that takes a file of any earlier format to the present one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pybiooptim.storage.building import build
from pybiooptim.storage.schema import Record
from pybiooptim.storage.upgrades import from_1, from_2


class Upgrade(NamedTuple):
    convert: Callable[[Record], Record]  # one record to the next format, after those inside it
    # Works out, on the model, what the older file did not hold.
    complete: Callable[[Any], None] = lambda model: None


_UPGRADES = {1: Upgrade(from_1.convert, from_1.complete), 2: Upgrade(from_2.convert)}


def open_model(content: Any, version: int) -> Any:
    upgrades = [upgrade for start, upgrade in _UPGRADES.items() if start >= version]
    for upgrade in upgrades:
        content = _converted(content, upgrade.convert)
    model = build(content)
    for upgrade in upgrades:
        upgrade.complete(model)
    return model


def _converted(value: Any, convert: Callable[[Record], Record]) -> Any:
    if isinstance(value, Record):
        return convert(Record(value.kind, _converted(value.fields, convert)))
    if isinstance(value, dict):
        return {key: _converted(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_converted(item, convert) for item in value)
    return value
