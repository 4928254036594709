"""The optimisers by name."""

from typing import Any

from pybiooptim._parameters import refuse
from pybiooptim.optimizers.adaptive import AdaptiveGA
from pybiooptim.optimizers.base import Optimizer
from pybiooptim.optimizers.clonal import ClonalGA
from pybiooptim.optimizers.cma import CMAES
from pybiooptim.optimizers.cuckoo import CuckooSearch
from pybiooptim.optimizers.ga import GA
from pybiooptim.optimizers.pso import PSO

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "cma": CMAES,
    "ga": GA,
    "clonal": ClonalGA,
    "adaptive-ga": AdaptiveGA,
    "cuckoo": CuckooSearch,
    "pso": PSO,
}


def resolve(method: Any, parameter_name: str = "method", also: str | None = None) -> Optimizer:
    """The optimiser that `method` is or names. An error speaks of `parameter_name`, and
    lists `also` among the names.
    """
    if isinstance(method, Optimizer):
        return method
    if not isinstance(method, str) or method not in OPTIMIZERS:
        names = ", ".join(map(repr, [also, *OPTIMIZERS] if also else OPTIMIZERS))
        refuse(parameter_name, method, f"an optimiser such as GA(), or one of {names}")
    return OPTIMIZERS[method]()
