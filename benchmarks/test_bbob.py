"""Precision targets reached on the 24 BBOB functions: 10 variables, 10,000 evaluations.

Run with -s to see the table. The defaults were tuned on instances 6 to 15.
"""

from functools import cache, partial

import pytest

from benchmarks import bbob

pytest.importorskip("ioh")
# The peers' own warnings are not ours to mend.
pytestmark = pytest.mark.filterwarnings("ignore")

TASK = 10, 10_000, (1, 2, 3)
# Percentage points.
NOISE = 2
GROUPS = {
    "f1-5": slice(0, 5),
    "f6-9": slice(5, 9),
    "f10-14": slice(9, 14),
    "f15-19": slice(14, 19),
    "f20-24": slice(19, 24),
    "all": slice(None),
}
# Each library's best variant and population in the family, of those that the evidence lists.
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
def share_reached(name, task=TASK):
    library = name.split()[0]
    if " " not in name:
        reached = bbob.targets_reached(partial(bbob.ours, name), *task)
    else:
        if library != "mealpy":
            pytest.importorskip(library)
        elif not bbob.MEALPY_PYTHON:
            pytest.skip("set PYBIOOPTIM_MEALPY_PYTHON to an interpreter with mealpy and ioh")
        reached = bbob.peer_targets(name, *task)
    shares = {
        group: 100 * reached[rows].mean() / len(bbob.TARGETS) for group, rows in GROUPS.items()
    }
    print(
        f"\n| {name} | {task} | " + " | ".join(f"{share:.1f}" for share in shares.values()) + " |"
    )
    return shares["all"]


@pytest.mark.parametrize(
    ("method", "peer"), [(method, peer) for method, peers in FAMILIES.items() for peer in peers]
)
def test_ours_reaches_as_many_targets_as_its_family(method, peer):
    assert share_reached(method) >= share_reached(peer)


@pytest.mark.parametrize("peer", OTHERS)
def test_the_default_beats_other_families_on_a_fair_run(peer):
    """A peer that could not beat a simple GA would be set up wrongly."""
    assert share_reached("auto") > share_reached(peer) > share_reached("pygmo sga 10")


def test_the_default_reaches_an_eighth_more_targets_than_restarted_cma_es():
    assert share_reached("auto") >= 1.125 * share_reached("cma fmin2 10")


def test_our_cma_es_is_level_with_pycma():
    assert share_reached("cma") >= share_reached("cma fmin2 10") - NOISE


@pytest.mark.parametrize("variables", [2, 5, 10, 20, 40])
def test_the_default_leads_on_other_sizes_and_instances(variables):
    task = variables, 1000 * variables, (21, 22, 23)
    assert share_reached("auto", task) > share_reached("cma", task) > share_reached("ga", task)
