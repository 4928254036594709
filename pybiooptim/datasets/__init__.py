"""Simulated plants, one for each paper. Nothing here was measured.

Each is a small mechanistic model with noise, with its paper's columns, ranges, row count and
batches where the paper gives them. The rate constants are plausible values, not fitted ones.
"""

from pybiooptim.datasets._simulation import Simulation
from pybiooptim.datasets.coagulation import simulate_coagulation
from pybiooptim.datasets.compost import simulate_compost
from pybiooptim.datasets.digester import simulate_digester
from pybiooptim.datasets.ditch import simulate_ditch, simulate_plant_record
from pybiooptim.datasets.fermenter import simulate_fermenter

__all__ = [
    "Simulation",
    "simulate_coagulation",
    "simulate_compost",
    "simulate_digester",
    "simulate_ditch",
    "simulate_fermenter",
    "simulate_plant_record",
]
