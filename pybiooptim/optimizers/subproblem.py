"""What a local search is given."""

from collections.abc import Callable
from typing import NamedTuple

from pybiooptim._types import Floats, Integers


class Subproblem(NamedTuple):
    """Lower `objective` by moving the `free` variables of `point`, whose `value` is known."""

    objective: Callable[[Floats], Floats]  # one value per row of points
    box: Floats
    free: Integers
    point: Floats
    value: float
