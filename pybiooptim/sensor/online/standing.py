"""What the lab values that a row knows say of the sensor, whatever the row's readings."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.sensor.data.records import Labs
from pybiooptim.sensor.online.state import Fitted, Memory


class Standing(NamedTuple):
    floor: Floats
    detection_limit: Floats
    range_top: Floats
    missing: Booleans
    lost: Booleans
    quantile: Floats


# One reading after another mostly knows the same lab values, so the last standing is kept.
_LAST: WeakKeyDictionary[Fitted, tuple[Labs, Any, Standing]] = WeakKeyDictionary()


def standing(fitted: Fitted, memory: Memory, labs: Labs, known: Integers, batch: int) -> Standing:
    """`labs` are those of the memory that are open to the rows, which begin with `batch`."""
    key, last = (batch, len(labs), int(known[0])), _LAST.get(fitted)
    if len(known) == 1 and last and last[0] is memory.labs and last[1] == key:
        return last[2]
    found = Standing(
        fitted.model.floors(labs, known),
        labs.detection_limits(known),
        labs.range_tops(known),
        fitted.monitor.missing(labs, known),
        fitted.monitor.has_lost_track(labs, known),
        fitted.promised_quantiles(labs, known),
    )
    if len(known) == 1:
        _LAST[fitted] = memory.labs, key, found
    return found
