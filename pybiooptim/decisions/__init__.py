"""From a model to a decision: the best conditions, and the next experiments."""

from pybiooptim.decisions.optimum import Optimum, find_optimum
from pybiooptim.decisions.suggestion import suggest

__all__ = ["Optimum", "find_optimum", "suggest"]
