"""A connection to one server, which is opened again whenever it is lost."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from pybiooptim.service.adapters import Adapter, Misconfigured, Setup
from pybiooptim.service.config import ANSWERS, LAB, READINGS
from pybiooptim.service.log import cleaned, log, log_once

_LONGEST_PAUSE = 30


class Link:
    def __init__(self, setup: Setup, poll: float) -> None:
        self.setup, self.poll, self.due = setup, poll, 0.0
        roles = [LAB if source.is_lab else READINGS for source in setup.sources] or [ANSWERS]
        self._name = f"{setup.server.url} ({', '.join(roles)})"
        self._connect: Any = import_module(f"{__package__}.adapters.{setup.server.kind}").connect
        self._adapter: Adapter | None = None
        self._failures, self._retry, self._has_worked = 0, 0.0, False

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self._retry

    @property
    def adapter(self) -> Adapter:
        if self._adapter is None:
            self._adapter = self._connect(self.setup)
            self._has_worked = True
            if not self._failures:
                log(f"Connected to {self._name}.")
        return self._adapter

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Whatever fails inside is logged, and the next attempt waits longer."""
        try:
            yield
        except Exception as error:  # each library has errors of its own, and some are bare
            self.close()
            if isinstance(error, Misconfigured) and not self._has_worked:
                raise ValueError(cleaned(f"{self._name}: {error}")) from None
            cause = getattr(error, "orig", None) or error  # SQLAlchemy adds the whole statement
            say = log_once if self._failures else log
            say(f"{self._name} failed, and will be tried again: {str(cause) or repr(cause)}")
            self._retry = time.monotonic() + min(0.25 * 2 ** min(self._failures, 9), _LONGEST_PAUSE)
            self._failures += 1
        else:
            if self._failures:
                log(f"{self._name} works again.")
            self._failures = 0

    def close(self) -> None:
        if self._adapter is not None:
            with suppress(Exception):  # it is as likely as not to be broken
                self._adapter.close()
        self._adapter = None
