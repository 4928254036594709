"""The compiled loops: arrays in, arrays out.

Call them as `kernels.network.predict(...)`. Each topic is a submodule of the C++ core or, on the
Numba back end, its twin in `twins/`, which has the same functions and documents them.
"""

import os
import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pybiooptim._parameters import check_choice
from pybiooptim.kernels.threads import manage_threads

if TYPE_CHECKING:
    from pybiooptim.kernels.twins import (  # noqa: F401
        checks,
        cma,
        descent,
        forest,
        gram,
        network,
        operators,
        process,
        series,
    )

_TOPICS = (
    "checks",
    "cma",
    "descent",
    "forest",
    "gram",
    "network",
    "operators",
    "process",
    "series",
)


@dataclass(frozen=True)
class Backend:
    """The compiled code that does the heavy arithmetic, as `backend` describes it.

    Attributes
    ----------
    name : str
        "cpp" for the C++ core, or "numba" for the slower kernels that need no compiler.
    instruction_set : str
        The processor's vector instructions in use: "sse2", "avx2", "avx512", "neon" or, on other
        processors, "baseline". It is "host" on Numba, which chooses its own.
    threads : int
        The most threads that one computation uses.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.backend().threads >= 1
    True
    """

    name: str
    instruction_set: str
    threads: int


def backend() -> Backend:
    """Say whether the C++ core or the slower Numba kernels are in use.

    Returns
    -------
    Backend
        The back end's name, its instruction set and its number of threads.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.backend().name in ("cpp", "numba")
    True
    """
    if _active == "numba":
        return Backend("numba", "host", 1)
    return Backend("cpp", _core.instruction_set(), _core.thread_count())


def use(name: str) -> None:
    """Switch the whole process to a back end. For tests and benchmarks that cover both."""
    global _active
    check_choice("backend", name, ("numba",) if _core is None else ("cpp", "numba"))
    _active = name
    for topic in _TOPICS:
        globals().pop(topic, None)


def __getattr__(topic: str) -> Any:
    if topic not in _TOPICS:
        raise AttributeError(f"module {__name__!r} has no attribute {topic!r}")
    if _active == "cpp":
        globals()[topic] = getattr(_core, topic)
    else:
        globals()[topic] = import_module(f"{__name__}.twins.{topic}")
    return globals()[topic]


def _load_core() -> Any:
    wanted = os.environ.get("PYBIOOPTIM_BACKEND") or None
    check_choice("PYBIOOPTIM_BACKEND", wanted, ("cpp", "numba", None))
    if wanted == "numba":
        import_module("numba")
        return None
    try:
        core = import_module("pybiooptim._core")
    except ImportError as error:
        problem = f"pybiooptim's C++ core could not be loaded ({error})"
        if wanted == "cpp":
            raise ImportError(f"PYBIOOPTIM_BACKEND=cpp, but {problem}.") from error
        warnings.warn(
            f"{problem}, so the slower Numba kernels are used. Reinstall with a C++ compiler, or "
            "set PYBIOOPTIM_BACKEND=numba to choose them without this warning.",
            RuntimeWarning,
            stacklevel=2,
        )
        return None
    manage_threads(core)
    return core


_core = _load_core()
_active = "numba" if _core is None else "cpp"
