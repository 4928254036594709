"""Checks of settings. Every error names the parameter, its value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from pybiooptim._options import option
from pybiooptim._types import Seed

# No single array of working memory may pass this. docs/limits.md lists the ways round it.
MAX_WORKING_BYTES = 2 * 1024**3


def refuse(name: str, value: Any, allowed: str) -> NoReturn:
    raise ValueError(f"{option(name, value)} is not allowed: it must be {allowed}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in choices:
        refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def check_integer(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        refuse(name, value, f"a whole number of at least {least}")


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, ends: str = "[]"
) -> None:
    """Require a finite number from `low` to `high`; a round bracket in `ends` excludes that end."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if not (above and below and math.isfinite(number)):
        lower = f"{'at least' if ends[0] == '[' else 'above'} {low:g}"
        upper = f" and {'at most' if ends[1] == ']' else 'below'} {high:g}"
        refuse(name, value, f"a finite number {lower}{upper if high < math.inf else ''}")


def check_memory(what: str, doubles: float, remedy: str) -> None:
    """Refuse, before anything is allocated, work that needs more than the memory limit."""
    if 8 * doubles > MAX_WORKING_BYTES:
        raise ValueError(
            f"{what} needs {8 * doubles / 1024**3:.3g} GiB of working memory, and the limit is "
            f"{MAX_WORKING_BYTES / 1024**3:g} GiB. {remedy}"
        )


def make_rng(seed: Seed, name: str = "random_state") -> np.random.Generator:
    """Turn a seed into a generator without touching NumPy's global one."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31 - 1, size=4))
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        refuse(name, seed, "None, a whole number of at least 0 or a NumPy generator")
