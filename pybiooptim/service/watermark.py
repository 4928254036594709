"""How far the readings are complete, so that the steps up to there can be answered."""

import time

from pybiooptim.service.journal import Journal


class Watermark:
    """The time up to which no more readings are expected.

    Every tag has passed it, or else it lies `wait` behind the foremost tag. While the server is up
    and has nothing new, time is taken to pass at the plant as it does here.
    """

    def __init__(self, journal: Journal, tags: list[str], wait: int) -> None:
        self._journal, self._tags, self._wait = journal, tags, wait
        self._reached = journal.reached()
        self._silent_since: float | None = None
        self._silence = 0.0  # seconds

    @property
    def stamp(self) -> int | None:
        if not (stamps := [stamp for tag, stamp in self._reached if tag in self._tags]):
            return None
        waited_for = max(stamps) - self._wait + round(self._silence * 1e6)
        is_complete = {tag for tag, _ in self._reached}.issuperset(self._tags)
        return max(waited_for, min(stamps)) if is_complete else waited_for

    def note_reply(self, asked_at: float, has_news: bool, has_more: bool) -> None:
        if has_news:
            self._reached = self._journal.reached()
        if has_news or has_more or self._silent_since is None:
            self._silent_since = time.monotonic()
        self._silence = max(asked_at - self._silent_since, 0.0)

    def note_outage(self) -> None:
        """Readings may be piling up behind a lost connection, so that is no silence."""
        self._silent_since = None
