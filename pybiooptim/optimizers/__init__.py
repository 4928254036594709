"""Optimisers with an ask/tell form, `minimize`, which drives them all, and `calibrate`."""

from pybiooptim.optimizers.adaptive import AdaptiveGA
from pybiooptim.optimizers.base import Optimizer, Search
from pybiooptim.optimizers.calibration import calibrate
from pybiooptim.optimizers.clonal import ClonalGA
from pybiooptim.optimizers.cma import CMAES
from pybiooptim.optimizers.cuckoo import CuckooSearch
from pybiooptim.optimizers.ga import GA
from pybiooptim.optimizers.loop import History, minimize
from pybiooptim.optimizers.names import OPTIMIZERS, resolve
from pybiooptim.optimizers.pso import PSO

__all__ = [
    "CMAES",
    "GA",
    "OPTIMIZERS",
    "PSO",
    "AdaptiveGA",
    "ClonalGA",
    "CuckooSearch",
    "History",
    "Optimizer",
    "Search",
    "calibrate",
    "minimize",
    "resolve",
]
