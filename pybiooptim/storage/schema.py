"""The records that format.toml describes, and how the package's objects become those."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, NamedTuple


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
def tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(resources.files(__package__).joinpath("format.toml").read_text("utf-8"))


@cache
def kinds() -> dict[str, str]:
    """The kind of record for each class's full name. A subclass has code that no file can hold."""
    return {f"pybiooptim.{t['class']}": kind for kind, t in tables().items() if "class" in t}


def kind_of(value: Any) -> str | None:
    return kinds().get(f"{type(value).__module__}.{type(value).__qualname__}")


def is_model(value: Any) -> bool:
    """Whether it is what users save, and not a part of that."""
    return kind_of(value) is not None and hasattr(value, "get_params")


@cache
def fields(kind: str) -> dict[str, Field]:
    table = tables()[kind]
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


def parts(kind: str) -> dict[str, tuple[str, str, str]]:
    """Each part's owner, its attribute there and its class. An owner comes before its parts."""
    lines = {name: text.split() for name, text in tables()[kind].get("parts", {}).items()}
    return {name: (*place.rpartition(".")[::2], home) for name, (place, home) in lines.items()}


def to_record(kind: str, value: Any) -> Record:
    """One level of `value`: the fields may hold further objects."""
    holders = {"": value}
    for name, (owner, attribute, _) in parts(kind).items():
        if owner in holders and attribute in vars(holders[owner]):
            holders[name] = getattr(holders[owner], attribute)
    held = {
        name: getattr(holders[field.part], field.attribute)
        for name, field in fields(kind).items()
        if field.part in holders and field.attribute in vars(holders[field.part])
    }
    return Record(kind, held)
