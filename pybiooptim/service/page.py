"""Keeps the sensor's page fresh, beside the loop and never in its way."""

import copy
import threading
import time
from pathlib import Path
from typing import Any

from pybiooptim.service.log import log_once

SECONDS_APART = 60


class Page:
    def __init__(self, model: Path, path: Path | None) -> None:
        self._path, self._default = path, model.with_suffix(".html")
        self._sensor: Any = None
        self._shown: list[Any] = []
        self._due = 0.0
        self._writer: threading.Thread | None = None

    def refresh(self, sensor: Any) -> None:
        """Start to write the page, if it is due and the sensor has changed."""
        self._sensor = sensor
        if time.monotonic() < self._due or (self._writer and self._writer.is_alive()):
            return
        memories = [part.memory_ for part in sensor.sensors_.values()]
        if list(map(id, memories)) != list(map(id, self._shown)) and (path := self._where()):
            self._shown, self._due = memories, time.monotonic() + SECONDS_APART
            self._writer = threading.Thread(target=_write, args=[copy.deepcopy(sensor), path])
            self._writer.start()

    def close(self) -> None:
        """Leave the page as the sensor was last."""
        if self._writer:
            self._writer.join()
            self._due = 0.0
            self.refresh(self._sensor)
            self._writer.join()

    def _where(self) -> Path | None:
        """A file that nobody named is replaced only if it is a page of ours."""
        try:
            return self._path or (self._default if _is_ours(self._default) else None)
        except OSError:
            return None


def _is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 500, 0))
        return b"<footer>Made by pybiooptim" in stream.read()


def _write(sensor: Any, path: Path) -> None:
    try:
        from pybiooptim.report import write_report

        write_report(sensor, path)
    except Exception as error:
        log_once(f"Could not write {path}: {error}")
