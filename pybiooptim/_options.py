"""How a message lists things, and names an option: as a keyword, or as a command's flag."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_AS_FLAGS = ContextVar("options are spelled as flags", default=False)


def listed(items: Iterable[Any], most: int = 6) -> str:
    """`'a', 'b' and 3 more`."""
    shown = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def option(name: str, value: Any = ...) -> str:
    """`lab_delay='8h'` or `--lab-delay 8h`. Without a value, `lab_delay=` or `--lab-delay`."""
    if not _AS_FLAGS.get():
        return f"{name}=" if value is ... else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is ... or isinstance(value, bool):
        return f"--{'no-' if value is False else ''}{flag}"
    typed = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    # Double quotes are the only ones that every shell knows.
    is_one_word = typed and all(letter.isalnum() or letter in "_-.,:/" for letter in typed)
    return f"--{flag} " + (typed if is_one_word else f'"{typed}"')


@contextmanager
def options_as_flags(flags: bool = True) -> Iterator[None]:
    """Word every message that is made inside for the command line, or else with keywords."""
    token = _AS_FLAGS.set(flags)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)
