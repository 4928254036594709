"""The service's log, on standard error. No password gets into it."""

import sys
import time
from contextlib import suppress
from functools import lru_cache

_SECRETS: set[str] = set()
_LONGEST = 600


def hide(secret: str) -> None:
    _SECRETS.update({secret, repr(secret)[1:-1]} - {""})


def cleaned(text: object) -> str:
    """One short line with no password, although a server or a message may have worded it."""
    line = str(text)
    for secret in _SECRETS:
        line = line.replace(secret, "***")
    line = "".join(letter for letter in " ".join(line.split()) if letter.isprintable())
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST]}..."


def log(text: str) -> None:
    with suppress(OSError):  # a full log is no reason to stop answering
        print(time.strftime("%Y-%m-%d %H:%M:%S"), cleaned(text), file=sys.stderr, flush=True)


def log_once(text: str) -> None:
    """For what comes back at every poll, such as a bad cell of a table. It is said once an hour."""
    _log_in_hour(cleaned(text), time.monotonic() // 3600)


@lru_cache(maxsize=4096)
def _log_in_hour(text: str, hour: float) -> None:
    log(text)
