"""Between the package's objects and the records that format.toml describes."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Record:
    """What a file says of one object, in the format's own names."""

    kind: str
    fields: dict[str, Any]


class Field(NamedTuple):
    type: str
    part: str  # "" for the object itself
    attribute: str
    required: bool


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(resources.files(__package__).joinpath("format.toml").read_text("utf-8"))


@cache
def kinds() -> dict[str, str]:
    """The kind of record for each class's full name. A subclass has code that no file can hold."""
    return {f"pybiooptim.{t['class']}": kind for kind, t in _tables().items() if "class" in t}


def kind_of(value: Any) -> str | None:
    return kinds().get(f"{type(value).__module__}.{type(value).__qualname__}")


def is_model(value: Any) -> bool:
    """Whether it is what users save, and not a part of that."""
    return kind_of(value) is not None and hasattr(value, "get_params")


@cache
def fields(kind: str) -> dict[str, Field]:
    table = _tables()[kind]
    found: dict[str, Field] = {}
    for included in table.get("includes", ()):
        found |= fields(included)
    found |= {name: Field("any", "", name, True) for name in table.get("settings", ())}
    for section, prefix, suffix in (("fields", "", ""), ("fitted", "fitted.", "_")):
        for name, text in table.get(section, {}).items():
            own_type, _, place = text.partition(" ")
            part, _, attribute = (place or name + suffix).rpartition(".")
            found[prefix + name] = Field(own_type, part, attribute, not prefix)
    return found


def _parts(kind: str) -> dict[str, tuple[str, str, str]]:
    """Each part's owner, its attribute there and its class. An owner comes before its parts."""
    lines = {name: text.split() for name, text in _tables()[kind].get("parts", {}).items()}
    return {name: (*place.rpartition(".")[::2], home) for name, (place, home) in lines.items()}


def to_record(kind: str, value: Any) -> Record:
    """One level of `value`: the fields may hold further objects."""
    holders = {"": value}
    for name, (owner, attribute, _) in _parts(kind).items():
        if owner in holders and attribute in vars(holders[owner]):
            holders[name] = getattr(holders[owner], attribute)
    held = {
        name: getattr(holders[field.part], field.attribute)
        for name, field in fields(kind).items()
        if field.part in holders and field.attribute in vars(holders[field.part])
    }
    return Record(kind, held)


def build(value: Any) -> Any:
    """The same value, with an object in place of each record in it."""
    if isinstance(value, list | tuple):
        return type(value)(map(build, value))
    if isinstance(value, dict):
        return {key: build(item) for key, item in value.items()}
    if not isinstance(value, Record):
        return value
    if value.kind not in kinds().values():
        raise ValueError(f"it names the unknown kind of record {value.kind!r}")
    attributes: dict[str, dict[str, Any]] = {"": {}}
    for name, field in fields(value.kind).items():
        if name in value.fields and _is_a(field.type, value.fields[name]):
            attributes.setdefault(field.part, {})[field.attribute] = build(value.fields[name])
        elif name in value.fields or field.required:
            raise ValueError(f"the field {name!r} of {value.kind!r} is missing or of another type")
    for name, (owner, attribute, home) in reversed(_parts(value.kind).items()):
        if name in attributes:
            attributes.setdefault(owner, {})[attribute] = _make(home, attributes[name])
    return _make(_tables()[value.kind]["class"], attributes[""])


def _make(home: str, attributes: dict[str, Any]) -> Any:
    """Only the schema's own classes, imported on demand so that a file loads what it needs."""
    module, _, name = home.rpartition(".")
    kind = getattr(import_module(f"pybiooptim.{module}"), name)
    if not hasattr(kind, "get_params"):
        return kind(**attributes)
    # An estimator's fitted attributes are no arguments of its constructor.
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made


def _is_a(name: str, value: Any) -> bool:
    if name.endswith("?"):
        return value is None or _is_a(name[:-1], value)
    if name.startswith("["):
        return isinstance(value, list | tuple) and all(_is_a(name[1:-1], item) for item in value)
    if name.startswith("{"):
        return isinstance(value, dict) and all(_is_a(name[1:-1], item) for item in value.values())
    if dtypes := {"floats": "f", "integers": "iu"}.get(name):
        return isinstance(value, np.ndarray) and value.dtype.kind in dtypes
    plain = {"any": object, "number": Real, "count": Integral, "text": str, "flag": bool | np.bool_}
    if name in plain:
        return isinstance(value, plain[name])
    return isinstance(value, Record) and value.kind in name.split("|")
