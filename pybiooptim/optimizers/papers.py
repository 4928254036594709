"""The optimisers of the papers behind the presets. docs/optimizers.md says what is reconstructed.

Every setting is spelled out, so that a change of the classes' defaults leaves these alone.
"""

from typing import Any

from pybiooptim._parameters import check_choice
from pybiooptim.optimizers.adaptive import AdaptiveGA
from pybiooptim.optimizers.base import Optimizer
from pybiooptim.optimizers.clonal import ClonalGA
from pybiooptim.optimizers.cuckoo import CuckooSearch
from pybiooptim.optimizers.ga import GA
from pybiooptim.optimizers.pso import PSO

__all__ = ["paper_optimizer"]

_COMPOST_GA = {
    "population_size": 40,
    "n_generations": 30,
    "selection": "roulette",
    "crossover": "arithmetic",
    "crossover_rate": 0.8,
    "gene_rate": 1.0,
    "mutation_rate": 0.1,
    "mutation_decay": 2.0,
    "n_elites": 1,
}
_CLONING = {
    "cloned_share": 0.25,
    "clone_factor": 0.5,
    "affinity_decay": 3.0,
    "hypermutation_unit": "box",
    "fresh_share": 0.1,
}
_CUCKOO = {
    "population_size": 25,
    "n_generations": 100,
    "pa": 0.5,
    "final_pa": 0.05,
    "step_size": 0.01,
    "levy_exponent": 1.5,
}
_COAGULANT_RUN = {"population_size": 30, "n_generations": 200}
_ADAPTIVE = {
    "selection": "roulette",
    "crossover_rate": 0.75,
    "mutation_rate": 0.24,
    "rate_floor": 0.5,
    "n_bits": 16,
}
_SWARM = {
    "inertia": 0.9,
    "final_inertia": 0.4,
    "cognitive": 2.0,
    "social": 2.0,
    "differential": 0.0,
    "n_informants": None,
    "straight_share": 0.0,
    "max_speed": 0.2,
}
_PAPERS: dict[str, tuple[type[Optimizer], dict[str, Any]]] = {
    "ga-bp": (GA, _COMPOST_GA),
    "cga-bp": (ClonalGA, {**_COMPOST_GA, **_CLONING}),
    "cs-bp": (CuckooSearch, _CUCKOO),
    "ga-rbf": (AdaptiveGA, {**_COAGULANT_RUN, **_ADAPTIVE}),
    "pso-rbf": (PSO, {**_COAGULANT_RUN, **_SWARM}),
}


def paper_optimizer(name: str) -> Optimizer:
    """A new optimiser with the operators and settings of a preset.

    Parameters
    ----------
    name : {"ga-bp", "cga-bp", "cs-bp", "ga-rbf", "pso-rbf"}
        The preset.

    Returns
    -------
    Optimizer
        It can be given to `minimize`, or to a regressor as `search`.

    Examples
    --------
    >>> from pybiooptim.optimizers.papers import paper_optimizer
    >>> paper_optimizer("ga-bp").population_size
    40
    """
    check_choice("name", name, _PAPERS)
    kind, settings = _PAPERS[name]
    return kind(restart=False, **settings)
