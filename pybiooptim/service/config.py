"""The TOML file that connects a sensor to a plant."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from pybiooptim._options import options_as_flags
from pybiooptim.service.log import hide
from pybiooptim.tables.options import check_zone, parse_span

READINGS, LAB, ANSWERS = ROLES = ("readings", "lab", "answers")
_FILES = ("trust", "certificate", "key")
_SERVER = dict.fromkeys(("url", "user", "password_env", *_FILES), str) | {"verify": bool}
_SPANS = {"step": None, "wait": "1min", "poll": "10s", "lookback": "1h", "lab_lookback": "30D"}
_TOP = _SERVER | dict.fromkeys([*_SPANS, "timezone"], str) | dict.fromkeys(ROLES, dict)
_SOURCE = {"time": str, "tags": dict, "long": list, "quality": list}
_SCHEMES = {"mqtt": "mqtt", "mqtts": "mqtt", "opc.tcp": "opcua"}
_TYPES = {str: "text in quotes", bool: "true or false", dict: "a table", list: "a list"}
_PASSWORD = re.compile(r"://[^/@]*:.*@|(?i:(?:password|passwd|pwd)(?:=|%3d))")


class _ServerKind(NamedTuple):
    library: str
    source_needs: str  # the setting that [readings] and [lab] must have
    answers_need: str
    settings: dict[str, type]


_KINDS = {
    "sql": _ServerKind("sqlalchemy", "table", "table", {"table": str, "schema": str}),
    "mqtt": _ServerKind("paho", "topic", "topic", {"topic": str}),
    "opcua": _ServerKind("asyncua", "tags", "nodes", {"nodes": dict, "history": bool}),
}


@dataclass(frozen=True)
class Server:
    url: str
    folder: Path
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    trust: str | None = None
    certificate: str | None = None
    key: str | None = None
    verify: bool = True

    @property
    def kind(self) -> str:
        return _SCHEMES.get(self.url.partition(":")[0].lower(), "sql")


@dataclass(frozen=True)
class Section:
    server: Server
    table: str = ""
    schema: str | None = None
    topic: str = ""
    nodes: dict[str, Any] = field(default_factory=dict)
    history: bool = True
    time: str | None = None
    tags: dict[str, Any] = field(default_factory=dict)
    long: list[Any] = field(default_factory=list)
    quality: list[Any] = field(default_factory=list)

    @property
    def has_wildcard(self) -> bool:
        return "#" in self.topic or "+" in self.topic

    @property
    def has_own_times(self) -> bool:
        """Whether each tag comes by itself, rather than in a row with the others."""
        return bool(self.long) or self.server.kind == "opcua" or self.has_wildcard


@dataclass(frozen=True)
class Config:
    """Spans are in microseconds."""

    sections: dict[str, Section]
    timezone: str | None
    step: int | None
    wait: int
    poll: int
    lookback: int
    lab_lookback: int


def read_config(path: Path) -> Config:
    path = path.expanduser()
    try:
        with options_as_flags(False):
            return _config(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _config(given: dict[str, Any], folder: Path) -> Config:
    _check(given, _TOP, "")
    if absent := [role for role in (READINGS, ANSWERS) if role not in given]:
        raise ValueError(f"It needs a section [{absent[0]}].")
    shared = {name: given[name] for name in _SERVER if name in given}
    sections = {
        role: _section(role, given[role], shared, folder) for role in ROLES if role in given
    }
    texts = {name: given.get(name, default) for name, default in _SPANS.items()}
    spans: dict[str, Any] = {
        name: None if text is None else round(parse_span(name, text, are_dates=True))
        for name, text in texts.items()
    }
    if zero := [name for name in ("step", "poll") if spans[name] == 0]:
        raise ValueError(f"{zero[0]} must be above zero.")
    check_zone(given.get("timezone"))
    _check_apart(sections)
    return Config(sections, given.get("timezone"), **spans)


def _section(role: str, given: dict[str, Any], shared: dict[str, Any], folder: Path) -> Section:
    # Another server gets none of the first one's credentials.
    given = given if "url" in given else shared | given
    if not isinstance(given.get("url"), str):
        raise ValueError(f"It needs a url in quotes, at the top or in [{role}].")
    kind = _KINDS[extra := Server(given["url"], folder).kind]
    if not find_spec(kind.library):
        raise ValueError(f'[{role}] needs an extra: pip install "pybiooptim[{extra}]"')
    _check(given, _SERVER | kind.settings | ({} if role == ANSWERS else _SOURCE), f" in [{role}]")
    if not given.get(needed := kind.answers_need if role == ANSWERS else kind.source_needs):
        raise ValueError(f"[{role}] needs `{needed}`.")
    if "long" in given and len(given["long"]) != 2:
        raise ValueError(f"long in [{role}] must name the columns of tags and of values.")
    rest = {name: value for name, value in given.items() if name not in _SERVER}
    return Section(_server(given, folder), **rest)


def _server(given: dict[str, Any], folder: Path) -> Server:
    if _PASSWORD.search(given["url"]):
        raise ValueError("A url must hold no password. Name a variable with password_env.")
    password = None
    if variable := given.get("password_env"):
        if not (password := os.environ.get(variable)):
            # Not named, in case the password itself was written there.
            raise ValueError("The environment variable that password_env names is not set.")
        hide(password)
    files = {name: folder / Path(given[name]).expanduser() for name in _FILES if name in given}
    for name, file in files.items():
        if not file.is_file():
            raise ValueError(f"{name} names {file}, which is not a file.")
    settings: dict[str, Any] = {
        name: given[name] for name in ("url", "user", "verify") if name in given
    }
    settings |= {name: str(file) for name, file in files.items()}
    return Server(folder=folder, password=password, **settings)


def _check(given: dict[str, Any], allowed: dict[str, Any], where: str) -> None:
    """No message shows a value, which might be a password."""
    for name, value in given.items():
        if name not in allowed:
            near = get_close_matches(name, allowed, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(allowed)}."
            raise ValueError(f"There is no setting {name!r}{where}. {hint}")
        if not isinstance(value, allowed[name]):
            raise ValueError(f"{name}{where} must be {_TYPES[allowed[name]]}.")


def _check_apart(sections: dict[str, Section]) -> None:
    """Answers must never go where readings or lab results come from."""
    answers = sections[ANSWERS]
    written = [
        node
        for own in answers.nodes.values()
        for node in (own.values() if isinstance(own, dict) else [own])
    ]
    if len(set(map(str, written))) < len(written):
        raise ValueError("[answers] names a node twice.")
    if answers.has_wildcard:
        raise ValueError("The topic in [answers] cannot have a wildcard.")
    for role, source in sections.items():
        if role == ANSWERS or source.server.url != answers.server.url:
            continue
        is_table = answers.table and source.table.casefold() == answers.table.casefold()
        is_topic = answers.topic and is_under(source.topic, answers.topic)
        if is_table or is_topic or any(node in written for node in source.tags.values()):
            raise ValueError(f"[answers] would write to what [{role}] reads. Give it its own.")


def is_under(pattern: str, topic: str) -> bool:
    """Whether an MQTT subscription to `pattern` receives `topic`."""
    from paho.mqtt.client import topic_matches_sub

    return bool(topic_matches_sub(pattern, topic))
