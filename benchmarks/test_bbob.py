"""Precision targets reached on the 24 BBOB functions: 10 variables, 10,000 evaluations.

Run with -s to see the table. The defaults were tuned on instances from 6 up.
"""

from functools import cache, partial

import pytest

from benchmarks import bbob

pytest.importorskip("ioh")
# The peers' own warnings are not ours to mend.
pytestmark = pytest.mark.filterwarnings("ignore")

TASK = 10, 10_000, [1, 2, 3]
GROUPS = {
    "f1-5": slice(0, 5),
    "f6-9": slice(5, 9),
    "f10-14": slice(9, 14),
    "f15-19": slice(14, 19),
    "f20-24": slice(19, 24),
    "all": slice(None),
}
# Each library's best variant and population in the family, of those that docs/optimizers.md lists.
FAMILIES = {
    "ga": ["pygmo sga 10", "niapy GeneticAlgorithm 25", "mealpy BaseGA 50"],
    "pso": [
        "pygmo pso 30",
        "niapy MutatedCenterUnifiedParticleSwarmOptimization 25",
        "mealpy HPSO_TVAC 50",
    ],
    "cuckoo": ["niapy CuckooSearch 10", "mealpy OriginalCSA 50"],
    "clonal": ["niapy ClonalSelectionAlgorithm 10"],
    "adaptive-ga": ["pygmo sga 10"],
}
OTHERS = ["scipy differential_evolution 50", "cma fmin2 10"]


@cache
def share_reached(name):
    library = name.split()[0]
    if name in FAMILIES:
        reached = bbob.targets_reached(partial(bbob.ours, name), *TASK)
    else:
        if library != "mealpy":
            pytest.importorskip(library)
        elif not bbob.MEALPY_PYTHON:
            pytest.skip("set PYBIOOPTIM_MEALPY_PYTHON to an interpreter with mealpy and ioh")
        reached = bbob.peer_targets(name, *TASK)
    shares = {
        group: 100 * reached[rows].mean() / len(bbob.TARGETS) for group, rows in GROUPS.items()
    }
    print(f"\n| {name} | " + " | ".join(f"{share:.1f}" for share in shares.values()) + " |")
    return shares["all"]


@pytest.mark.parametrize(
    ("method", "peer"), [(method, peer) for method, peers in FAMILIES.items() for peer in peers]
)
def test_ours_reaches_as_many_targets_as_its_family(method, peer):
    assert share_reached(method) >= share_reached(peer)


@pytest.mark.parametrize("peer", OTHERS)
def test_other_families_are_given_a_fair_run(peer):
    """They are shown, not raced. One that could not beat a simple GA would be set up wrongly."""
    assert share_reached(peer) > share_reached("pygmo sga 10")
