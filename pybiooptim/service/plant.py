"""The plant's servers as the loop sees them: values come into the journal, and answers leave it."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from dateutil.tz import tzlocal

from pybiooptim.service.adapters import Setup
from pybiooptim.service.answers import REFUSED, FlatAnswer, FlatAnswers, Observation
from pybiooptim.service.clock import PlantClock
from pybiooptim.service.config import ANSWERS, LAB, READINGS, Config, Section, Server
from pybiooptim.service.journal import Journal
from pybiooptim.service.link import Link
from pybiooptim.service.log import log, log_once
from pybiooptim.service.model import ServedModel
from pybiooptim.service.source import PlantSource, Value
from pybiooptim.service.steps import Step, lab_steps, last_end, reading_steps
from pybiooptim.service.watermark import Watermark
from pybiooptim.storage import atomic
from pybiooptim.tables.options import parse_span

_PAUSE = 0.1
_DAY = 86_400 * 10**6
_ANSWERS_AT_ONCE = 2000


class Plant:
    """The `Feed` of a config. Its times and spans are the journal's: whole microseconds."""

    def __init__(self, config: Config, model: ServedModel) -> None:
        self._config, self._model = config, model
        self._links: list[Link] = []  # the answers' first, then the sources'
        self._steps: list[Step] = []
        self._until: dict[bool, int] = {}  # how far the steps go, by whether they are the lab's
        self._columns: Any = None
        self._loads, self._is_behind = 0, True
        zone = config.timezone or (model.sensor.reading_ or {}).get("timezone")
        is_utc = model.columns.time_kind != "date"
        self._clock = PlantClock(ZoneInfo(zone) if zone else tzlocal(), is_utc)
        start = self._model_end() or self._now() - config.lookback
        path = atomic.beside(model.path, "journal")
        path.touch()
        atomic.copy_access(model.path, path)
        self._journal = Journal(path, start)
        log(f"Serving {model.version}, from {self._clock.own(self._journal['floor'])} on.")

    def take(self) -> list[Observation]:
        """The steps that are over, and the lab values up to them, in order of time."""
        if self._is_outdated():
            self._take_up_model()
        self._loads = self._model.loads
        if not (self._is_behind or self._steps):
            time.sleep(_PAUSE)
        self._is_behind = False
        for link in self._links:
            # While there is nothing to send, this opens the answers' link and keeps it open.
            if link.is_ready and (link.setup.sources or not self._journal.unsent(1)):
                self._receive(link)
        self._steps = sorted(self._ended_steps(), key=lambda step: step[:3])
        return [step.record for step in self._steps]

    def hold(self, answers: FlatAnswers) -> None:
        if not self._is_outdated():
            self._journal.hold(self._to_send(answers))

    def give(self, answers: FlatAnswers) -> None:
        if self._is_outdated():
            return  # the steps are taken again, once the new model has what it needs
        self._loads = self._model.loads
        if answers:
            newest = max((stamp for stamp, _, _ in self._to_send(answers)), default=None)
            # A reading that is dated ahead must not close the steps before it.
            keep = min(newest or self._journal["newest"], self._now()) - self._config.lookback
            self._journal.settle(self._until, newest, keep, self._config.lab_lookback)
        self._deliver(self._links[0])

    def fail(self, reason: str) -> None:
        log_once(reason)
        time.sleep(1)

    def close(self) -> None:
        for link in self._links:
            link.close()
        self._journal.close()

    def _to_send(self, answers: FlatAnswers) -> list[tuple[int, str, FlatAnswer]]:
        """Each with its time and batch. Lab results and refused rows get no answer."""
        return [
            (step.time, step.batch, answer)
            for step, own in zip(self._steps, answers, strict=True)
            for answer in own
            if not step.is_lab and answer["status"] != REFUSED
        ]

    def _ended_steps(self) -> Iterator[Step]:
        floor = self._journal["floor"]
        mark = max(self._watermark.stamp or floor, floor)
        self._until = {False: last_end(mark, self._step), True: mark}
        readings = self._journal.waiting(False, self._until[False], self._step or 0)
        if readings is not None:
            yield from reading_steps(readings, self._step, self._columns, self._clock)
        if (labs := self._journal.waiting(True, mark)) is not None:
            yield from lab_steps(labs, self._columns, self._clock)

    def _is_outdated(self) -> bool:
        """Whether the file has been replaced by a model that needs other values, or older ones."""
        if self._loads == self._model.loads:
            return False
        end = self._model_end()
        is_older = end is not None and end < self._journal["newest"]
        return is_older or self._model.columns != self._columns

    def _take_up_model(self) -> None:
        columns, end = self._model.columns, self._model_end()
        if (columns.time_kind != "date") != self._clock.is_utc:
            raise ValueError("The new model has another kind of time. Start `run` again.")
        if end is not None and end < self._journal["newest"]:
            log(f"The model ends at {self._clock.own(end)}, so it is taught what followed.")
            self._journal.rewind(end)
        for link in self._links:
            link.close()
        self._columns, sections = columns, self._config.sections
        sources = {
            role: PlantSource(role, sections[role], columns, self._clock)
            for role in (READINGS, LAB)
            if role in sections
        }
        if LAB not in sources:
            log_once("There is no section [lab], so lab values must come from `update`.")
        self._step = self._find_step()
        self._watermark = Watermark(self._journal, sources[READINGS].wanted, self._config.wait)
        # Lab results are asked for after the readings, so that none that was due is missed.
        servers = dict.fromkeys(source.section.server for source in sources.values())
        self._links = [self._link(sections[ANSWERS].server, [], sections[ANSWERS])]
        for server in servers:
            own = [source for source in sources.values() if source.section.server == server]
            self._links.append(self._link(server, own, None))

    def _link(self, server: Server, sources: list[PlantSource], answers: Section | None) -> Link:
        targets = [str(name) for name in self._columns.targets]
        setup = Setup(server, sources, answers, targets, self._clock, self._journal["name"])
        return Link(setup, self._config.poll / 1e6)

    def _find_step(self) -> int | None:
        """As the fitted files were read, or for separate tags as far apart as the fitted rows."""
        sensor = self._model.sensor
        fitted = (sensor.reading_ or {}).get("step") if self._columns.dated else None
        if self._config.step or fitted:
            return self._config.step or round(parse_span("step", fitted, are_dates=True))
        if not self._config.sections[READINGS].has_own_times:
            return None
        if not self._columns.dated:
            raise ValueError("This sensor's time is no date, so the config needs a `step`.")
        return round(next(iter(sensor.sensors_.values())).fitted_.clock.step * 1e6)

    def _receive(self, link: Link) -> None:
        started = time.monotonic()
        if started < link.due:
            return
        floor, receipt = self._journal["floor"], None
        since = {False: floor, True: floor - self._config.lab_lookback}
        has_readings = any(not source.is_lab for source in link.setup.sources)
        with link.attempt():
            moments = {is_lab: self._clock.own(stamp) for is_lab, stamp in since.items()}
            receipt = link.adapter.receive(moments)
        if receipt is None:
            if has_readings:
                self._watermark.note_outage()
            return
        values = []
        for source, rows in receipt.rows.items():
            values += self._in_time(source.values(rows), since[source.is_lab], link.adapter.pushes)
        # In one go, or a restart could answer readings without the lab values that came with them.
        news = self._journal.add(values)
        with link.attempt():
            link.adapter.confirm()
            link.due = started + (0 if receipt.has_more or link.adapter.pushes else link.poll)
        self._is_behind |= receipt.has_more
        if has_readings:
            self._watermark.note_reply(started, bool(news), receipt.has_more)

    def _in_time(self, values: list[Value], since: int, are_new: bool) -> list[Value]:
        """A date that is far ahead would end every step before it."""
        limit = max(self._now(), self._journal["newest"]) + _DAY + (self._step or 0)
        if ahead := [value.time for value in values if value.time > limit]:
            log_once(f"Skipped values that are dated ahead, at {self._clock.own(ahead[0])}.")
        if are_new and any(value.time <= since for value in values):
            log_once("Skipped values from before the lookback. Give them to `update`.")
        return [value for value in values if since < value.time <= limit]

    def _deliver(self, link: Link) -> None:
        while link.is_ready and (unsent := self._journal.unsent(_ANSWERS_AT_ONCE)):
            answers = [
                {"time": self._clock.own(stamp), "batch": batch, **answer}
                for stamp, batch, answer in unsent.values()
            ]
            with link.attempt():
                link.adapter.send(answers)
                self._journal.sent(unsent)

    def _now(self) -> int:
        return self._clock.stamp(datetime.now(UTC))

    def _model_end(self) -> int | None:
        until = self._model.loaded_until
        return None if until is None else self._clock.stamp(until)
