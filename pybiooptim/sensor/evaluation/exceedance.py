"""The chance that a lab value passes a limit, from the errors that the sensor has made."""

from typing import Any

import numpy as np
import scipy

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import count
from pybiooptim.sensor.evaluation.intervals import conformal_quantile

# Student's t counts as this many errors. It smooths a few, and gives the tails beyond them all.
_PRIOR_ERRORS, _FREEDOM = 20, 4


def chance_above(
    headroom: Floats, errors: Floats, known: Integers, recent: int, coverage: float
) -> Floats:
    """The share of errors above each row's `headroom`, among the last `recent` that it knows.

    An error is measured less predicted, in the headroom's units. NaN where there are too few.
    """
    chance, unit = np.full(len(known), np.nan), scipy.special.stdtrit(_FREEDOM, (1 + coverage) / 2)
    order = np.argsort(known, kind="stable")
    counts, starts = np.unique(known[order], return_index=True)
    for number, rows in zip(counts, np.split(order, starts[1:]), strict=False):
        own = errors[max(number - recent, 0) : number]
        own = np.sort(own[~np.isnan(own)])
        if (quantile := conformal_quantile(np.abs(own), coverage)) < np.inf:
            prior = scipy.special.stdtr(_FREEDOM, -headroom[rows] * unit / (quantile or 1e-9))
            above = np.interp(headroom[rows], own, np.linspace(len(own), 0, len(own)))
            chance[rows] = (above + _PRIOR_ERRORS * prior) / (len(own) + _PRIOR_ERRORS)
    return chance


def tally(limit: float, y: Floats, chance: Floats, alarm_at: float) -> dict[str, Any]:
    """How an alarm on the chance would have done."""
    scored = ~np.isnan(chance)
    above, chance = y[scored] > limit, chance[scored]
    alarm = chance >= alarm_at
    return {
        "limit": limit,
        "alarm_at": alarm_at,
        "lab_values": len(above),
        "exceedances": count(above),
        "expected_exceedances": float(chance.sum()),
        "hits": count(alarm & above),
        "misses": count(~alarm & above),
        "false_alarms": count(alarm & ~above),
    }
