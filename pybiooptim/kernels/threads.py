"""Makes the C++ core's threads behave like those of a BLAS library."""

import os
from typing import Any

import joblib
import threadpoolctl

from pybiooptim import __version__
from pybiooptim._parameters import refuse


def default_thread_count() -> int:
    """All usable cores, capped by PYBIOOPTIM_NUM_THREADS or else by OMP_NUM_THREADS."""
    ours = os.environ.get("PYBIOOPTIM_NUM_THREADS", "").strip()
    if ours and not (ours.isdecimal() and int(ours) > 0):
        refuse("PYBIOOPTIM_NUM_THREADS", ours, "a whole number of at least 1")
    # OpenMP allows one number per level of nesting, such as "4,2".
    cap = ours or os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cores = joblib.cpu_count()
    return min(int(cap), cores) if cap.isdecimal() and int(cap) > 0 else cores


def manage_threads(core: Any) -> None:
    """Set the core's thread count, and let threadpoolctl see and change it."""

    class Controller(threadpoolctl.LibController):
        user_api = "pybiooptim"
        internal_api = "pybiooptim"
        filename_prefixes = ("_core",)
        check_symbols = ("pybiooptim_thread_count",)

        def get_num_threads(self) -> int:
            return core.thread_count()

        def set_num_threads(self, num_threads: int) -> None:
            core.set_thread_count(num_threads)

        def get_version(self) -> str:
            return __version__

    core.set_thread_count(default_thread_count())
    threadpoolctl.register(Controller)
