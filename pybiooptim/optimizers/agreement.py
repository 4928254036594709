"""Whether searches that started independently ended at the same value."""

import math
from typing import Any

import numpy as np

from pybiooptim._types import Booleans, Floats


def spread_of(values: Floats) -> float:
    """How far the values at scattered points typically lie above the least of them."""
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) - float(finite[0]) if len(finite) else 0.0


def tolerance(best: float, spread: float) -> float:
    """Values this near the best count as the same.

    The objective's `spread` keeps a large offset, or tiny units, from making all values alike.
    """
    return max(1e-6 * min(abs(best), spread), 1e-10 * min(1.0, spread), 1e-13 * abs(best))


def agreement(values: Floats, spread: float, counted: Booleans | bool = True) -> dict[str, Any]:
    """A result's fields, from the best value of each start. Only `counted` starts can agree."""
    best = float(values.min())
    reached = counted & (values <= best + tolerance(best, spread))
    count = int(reached.sum()) if math.isfinite(best) else 0
    return {"agreed": count > 1, "n_agreed": count, "n_starts": len(values)}


def verdict(result: Any) -> str:
    """A sentence for the result's message."""
    if result.agreed:
        return f"{result.n_agreed} of {result.n_starts} independent starts agree on this value."
    return "No second start confirmed this value."
