"""From records to the package's objects."""

from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from pybiooptim.storage.schema import Record, fields, kinds, parts, tables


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
    for name, (owner, attribute, home) in reversed(parts(value.kind).items()):
        if name in attributes:
            attributes.setdefault(owner, {})[attribute] = _make(home, attributes[name])
    return _make(tables()[value.kind]["class"], attributes[""])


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
