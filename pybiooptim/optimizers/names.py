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
    """The optimiser that `method` is or names.

    Parameters
    ----------
    method : str or Optimizer
        A key of `OPTIMIZERS`, or an optimiser, which is returned as it is.
    parameter_name : str, default "method"
        What an error calls the argument.
    also : str or None, default None
        A further name for an error to list, which the caller handles itself.

    Returns
    -------
    Optimizer
        For a name, a new one with its default settings.

    Examples
    --------
    >>> from pybiooptim.optimizers import resolve
    >>> resolve("pso")
    PSO()
    """
    if isinstance(method, Optimizer):
        return method
    if not isinstance(method, str) or method not in OPTIMIZERS:
        names = ", ".join(map(repr, [also, *OPTIMIZERS] if also else OPTIMIZERS))
        refuse(parameter_name, method, f"an optimiser such as GA(), or one of {names}")
    return OPTIMIZERS[method]()
