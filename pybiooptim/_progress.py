"""One line that shows a long call to be at work, in a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar

_QUIET_SECONDS, _SECONDS_APART = 2.0, 0.5
# What the outermost call is doing. The calls inside it add to that, and show nothing themselves.
_STAGES: ContextVar[list[str] | None] = ContextVar("stages", default=None)


@contextmanager
def working(label: str, shown: bool = True) -> Iterator[None]:
    """From two seconds on, show the label, the stage and the time on standard error."""
    if _STAGES.get() is not None:
        yield
        return
    stages, done = [label], threading.Event()
    token, ticker = _STAGES.set(stages), None
    try:
        if shown and _is_watched():
            ticker = threading.Thread(target=_tick, args=[stages, done], daemon=True)
            ticker.start()
        yield
    finally:
        _STAGES.reset(token)
        done.set()
        if ticker and ticker.is_alive():
            ticker.join()


@contextmanager
def stage(name: str) -> Iterator[None]:
    stages = _STAGES.get() or []
    stages.append(name)
    try:
        yield
    finally:
        stages.pop()


def in_stages[Item](noun: str, items: Iterable[Item]) -> Iterator[Item]:
    """The items, each in a stage such as "fold 2 of 4"."""
    total = f" of {len(items)}" if isinstance(items, Sized) else ""
    for number, item in enumerate(items, 1):
        with stage(f"{noun} {number}{total}"):
            yield item


def _is_watched() -> bool:
    """A log or a pipe is not."""
    stream = sys.stderr
    with suppress(AttributeError, ValueError):  # there is no stream, or it is closed
        return type(stream).__module__.startswith("ipykernel") or stream.isatty()
    return False


def _tick(stages: list[str], done: threading.Event) -> None:
    start, width = time.monotonic(), 0
    with suppress(OSError, ValueError):
        while not done.wait(_SECONDS_APART if width else _QUIET_SECONDS):
            # A line that wraps could not be written over.
            line = f"{', '.join(stages)[:70]}: {time.monotonic() - start:.0f} s"
            width = max(width, len(line))
            print(f"\r{line:<{width}}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{'':<{width}}\r", end="", file=sys.stderr, flush=True)
