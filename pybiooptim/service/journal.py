"""What must outlive a `kill -9` besides the model: values that wait, and answers not yet sent.

It also keeps the recent values that were learned. That is how a value that comes twice is told
from a correction, and how a late one finds the rest of its step.
"""

import json
import secrets
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pybiooptim.service.answers import FlatAnswer
from pybiooptim.service.log import log_once
from pybiooptim.service.source import Value

MOST_UNSENT = 200_000
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    -- `learned` is how far the answers had come by then, and NULL while a value waits.
    CREATE TABLE IF NOT EXISTS value (
        is_lab, time, batch, tag, value, learned, UNIQUE (is_lab, time, batch, tag));
    CREATE INDEX IF NOT EXISTS waiting ON value (is_lab, time) WHERE learned IS NULL;
    -- `text` is NULL once the answer has been delivered.
    CREATE TABLE IF NOT EXISTS answer (time, batch, target, text, UNIQUE (time, batch, target));
    CREATE INDEX IF NOT EXISTS unsent ON answer (time) WHERE text IS NOT NULL;
    CREATE TABLE IF NOT EXISTS state (name PRIMARY KEY, value);
"""


class Journal:
    """Indexing gives its state, in which times are microseconds on the sensor's clock.

    - "floor": readings up to this time are no longer taken.
    - "closed": steps up to this time are no longer answered, even after a `rewind`.
    - "newest": the time of the last step that was answered.
    - "name": identifies this service to a broker, also after a restart.
    """

    def __init__(self, path: Path, start: int) -> None:
        self._db = sqlite3.connect(path, timeout=0)
        try:
            self._db.executescript(_SCHEMA)
            first = {"name": secrets.token_hex(6), "floor": start, "closed": start, "newest": start}
            with self._db:
                self._db.executemany("INSERT OR IGNORE INTO state VALUES (?, ?)", first.items())
        except sqlite3.Error as error:
            self._db.close()
            is_taken = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another `run` is serving this model" if is_taken else error
            raise ValueError(f"The journal {path} cannot be used: {cause}.") from None

    def __getitem__(self, name: str) -> Any:
        return self._one("SELECT value FROM state WHERE name = ?", name)

    def add(self, values: Iterable[Value]) -> int:
        """Returns how many were new or changed."""
        with self._db:
            return self._db.executemany(
                """INSERT INTO value VALUES (?, ?, ?, ?, ?, NULL)
                ON CONFLICT (is_lab, time, batch, tag)
                DO UPDATE SET value = excluded.value, learned = NULL
                WHERE excluded.value IS NOT NULL AND excluded.value IS NOT value""",
                values,
            ).rowcount

    def reached(self) -> list[tuple[str, int]]:
        """The time of each tag's last reading. Not its greatest, which may be a mistyped one."""
        query = "SELECT tag, time, max(rowid) FROM value WHERE is_lab = 0 GROUP BY batch, tag"
        return [(tag, time) for tag, time, _ in self._db.execute(query)]

    def waiting(self, is_lab: bool, until: int, step: int = 0) -> pd.DataFrame | None:
        """The values up to `until`, from a step before the first that waits."""
        query = "SELECT min(time) FROM value WHERE is_lab = ? AND learned IS NULL"
        if (first := self._one(query, is_lab)) is None or first > until:
            return None
        rows = self._db.execute(
            """SELECT time, batch, tag, value, learned IS NULL FROM value
            WHERE is_lab = ? AND time BETWEEN ? AND ? ORDER BY time""",
            (is_lab, first - step, until),
        )
        names = ["time", "batch", "tag", "value", "waits"]
        table = pd.DataFrame(rows.fetchall(), columns=names, dtype=object)
        return table.astype({"time": "int64", "waits": bool})

    def hold(self, answers: list[tuple[int, str, FlatAnswer]]) -> None:
        """The first answer for a step stands, also if a restart works it out again."""
        closed = self["closed"]
        with self._db:
            self._db.executemany(
                "INSERT OR IGNORE INTO answer VALUES (?, ?, ?, ?)",
                [(t, batch, a["target"], json.dumps(a)) for t, batch, a in answers if t > closed],
            )

    def settle(self, until: dict[bool, int], newest: int | None, keep: int, labs_kept: int) -> None:
        """Mark what has been learned, and drop what was answered by `keep`."""
        with self._db:
            if newest is not None:
                self._set("newest", newest)
            self._db.executemany(
                "UPDATE value SET learned = ? WHERE is_lab = ? AND time <= ? AND learned IS NULL",
                [(self["newest"], is_lab, time) for is_lab, time in until.items()],
            )
            # An answer's time is a step's end, so no step is ever kept in part.
            ends = self._one("SELECT max(time) FROM answer WHERE time <= ?", keep)
            self._set("closed", max(self["closed"], ends or self["closed"]))
            self._set("floor", floor := max(self["floor"], ends or self["floor"]))
            self._db.executemany(
                "DELETE FROM value WHERE is_lab = ? AND time <= ? AND learned IS NOT NULL",
                [(False, floor), (True, floor - labs_kept)],
            )
            self._db.execute("DELETE FROM answer WHERE time <= ? AND text IS NULL", [floor])
            self._bound_unsent()

    def rewind(self, newest: int) -> None:
        """Teach again what was learned after `newest`, where the model now ends."""
        with self._db:
            self._db.execute("UPDATE value SET learned = NULL WHERE learned >= ?", [newest])
            self._set("floor", min(self["floor"], newest))
            self._set("newest", newest)

    def unsent(self, most: int) -> dict[int, tuple[int, str, FlatAnswer]]:
        rows = self._db.execute(
            "SELECT rowid, time, batch, text FROM answer WHERE text IS NOT NULL "
            "ORDER BY time LIMIT ?",
            [most],
        )
        return {place: (time, batch, json.loads(text)) for place, time, batch, text in rows}

    def sent(self, places: Iterable[int]) -> None:
        with self._db:
            self._db.executemany("UPDATE answer SET text = NULL WHERE rowid = ?", zip(places))

    def close(self) -> None:
        self._db.close()

    def _bound_unsent(self) -> None:
        dropped = self._db.execute(
            """UPDATE answer SET text = NULL WHERE rowid IN (SELECT rowid FROM answer
            WHERE text IS NOT NULL ORDER BY time DESC LIMIT -1 OFFSET ?)""",
            [MOST_UNSENT],
        )
        if dropped.rowcount:
            log_once(f"Over {MOST_UNSENT:,} answers are undelivered, so the oldest are dropped.")

    def _one(self, query: str, *values: Any) -> Any:
        return self._db.execute(query, values).fetchone()[0]

    def _set(self, name: str, value: int) -> None:
        self._db.execute("UPDATE state SET value = ? WHERE name = ?", (value, name))
