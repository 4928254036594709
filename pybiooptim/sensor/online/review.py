"""The sensor's answers for the rows that it remembers. Its health and its page rest on them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybiooptim.sensor.data.records import Keyed, Labs, Readings
from pybiooptim.sensor.online.answers import Answer, Query, answer
from pybiooptim.sensor.online.state import Fitted, Memory

NEWEST_ROWS = 30
_EARLIER_ROWS, _BATCHES, _RECENT_LABS = 1000, 12, 60


class Review(NamedTuple):
    """Rows from the oldest to the newest."""

    rows: Readings
    query: Query
    said: Answer


def review(fitted: Fitted, memory: Memory) -> Review | None:
    """The newest readings, and an even sample of those before. None if there are none."""
    places = fitted.with_readings(memory.rows)
    if not len(places):
        return None
    earlier = places[:-NEWEST_ROWS]
    batch = memory.rows.batch[earlier]
    is_recent = np.isin(batch, pd.unique(batch[::-1])[:_BATCHES])
    earlier = earlier[is_recent & ~memory.too_old(memory.rows)[earlier]]
    stride = -(-len(earlier) // _EARLIER_ROWS) or 1
    rows = memory.rows.take(np.r_[earlier[::stride], places[-NEWEST_ROWS:]])
    (query,) = fitted.kind.queries(fitted, memory, replace(rows, y=np.full(len(rows), np.nan)))
    query = query.take(np.argsort(query.place))
    return Review(rows, query, answer(fitted, memory, query))


def labs_since_fit(fitted: Fitted, memory: Memory) -> Labs:
    return memory.labs.take(fitted.since_fit(memory.labs))


def recent(fitted: Fitted, memory: Memory, found: Review) -> slice:
    """The reviewed rows that the last few dozen lab values span."""
    labs, rows = memory.labs.take(slice(-_RECENT_LABS, None)), found.rows
    both = Keyed(*labs.take([0]).identity).join(Keyed(*rows.identity))
    first = int(np.argmin(fitted.clock.order(both)))
    return slice(max(min(first, len(rows) - 2 * NEWEST_ROWS), 0), None)
