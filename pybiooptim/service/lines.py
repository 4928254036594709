"""JSON lines on standard input and output. Each line gets exactly one in answer."""

import json
import queue
import sys
import threading
from contextlib import suppress
from typing import Any

from pybiooptim.service.answers import FlatAnswer, FlatAnswers, Observation
from pybiooptim.service.log import log_once
from pybiooptim.service.model import ServedModel

LONGEST_LINE = 2**20
_LINES_AT_ONCE = 10_000
_MOST_BRACKETS = 300


class Lines:
    """The `Feed` without a config. It has no journal: a caller sends an unanswered line again."""

    def __init__(self, model: ServedModel) -> None:
        if sys.stdin is None:
            raise ValueError("Standard input is closed, so there is nothing to answer.")
        self._model, self._has_ended = model, False
        self._taken: list[dict[str, Any] | str] = []  # a line's object, or what is wrong with it
        # A thread, because no portable call says how much of a pipe is waiting.
        self._waiting: queue.Queue[dict[str, Any] | str | None] = queue.Queue(_LINES_AT_ONCE)
        threading.Thread(target=self._read, args=[sys.stdin.fileno()], daemon=True).start()

    def take(self) -> list[Observation] | None:
        if self._has_ended:
            return None
        self._taken = []
        with suppress(queue.Empty):
            while len(self._taken) < _LINES_AT_ONCE:
                if (line := self._waiting.get(block=not self._taken, timeout=1)) is None:
                    self._has_ended = True
                    break
                self._taken.append(line)
        return [line for line in self._taken if not isinstance(line, str)]

    def hold(self, answers: FlatAnswers) -> None:
        pass

    def give(self, answers: FlatAnswers) -> None:
        said, lines = iter(answers), []
        for line in self._taken:
            if isinstance(line, str):
                log_once(f"Skipped a line: {line}")
                lines.append(self._worded({}, self._model.refusal(line)))
            else:
                lines.append(self._worded(line, next(said)))
        print("".join(lines), end="", flush=True)

    def fail(self, reason: str) -> None:
        log_once(reason)
        self.give([self._model.refusal(reason)] * len(self._taken))

    def close(self) -> None:
        pass

    def _read(self, descriptor: int) -> None:
        # A stream of its own: Python aborts at exit if a thread is reading `sys.stdin`.
        with suppress(OSError), open(descriptor, "rb", closefd=False) as stream:
            while line := stream.readline(LONGEST_LINE):
                parsed = parse_object(line)
                while len(line) == LONGEST_LINE and not line.endswith(b"\n"):
                    parsed, line = "The line is over 1 MiB long.", stream.readline(LONGEST_LINE)
                self._waiting.put(parsed)
        self._waiting.put(None)

    def _worded(self, line: dict[str, Any], answers: list[FlatAnswer]) -> str:
        record = {self._model.find(key): value for key, value in line.items()}
        keys = {str(name): record.get(name) for name in self._model.columns.keys}
        if isinstance(self._model.sensor.target, list | tuple):
            return json.dumps(keys | {answer["target"]: answer for answer in answers}) + "\n"
        return json.dumps(keys | answers[0]) + "\n"


def _finite(text: str) -> float | None:
    return number if abs(number := float(text)) < float("inf") else None


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def parse_json(text: bytes | bytearray) -> Any:
    """NaN and infinity are no readings, and become None."""
    if text.count(b"[") + text.count(b"{") > _MOST_BRACKETS:  # before anything recurses into it
        raise ValueError(f"It has over {_MOST_BRACKETS} lists and objects.")
    try:
        return _DECODER.decode(text.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"It is not JSON in UTF-8: {error}.") from None


def parse_object(line: bytes) -> dict[str, Any] | str:
    try:
        parsed = parse_json(line)
    except ValueError as error:
        return str(error)
    return parsed if isinstance(parsed, dict) else "It is not a JSON object."
