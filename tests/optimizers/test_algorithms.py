"""The settings objects, ask and tell, and each algorithm's own rules."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, clone

from pybiooptim.optimizers import GA, OPTIMIZERS, PSO, AdaptiveGA, ClonalGA, minimize
from pybiooptim.optimizers.adaptive import rate_shares
from pybiooptim.optimizers.clonal import clone_counts
from pybiooptim.optimizers.cuckoo import mantegna_sigma, two_stage_pa
from pybiooptim.optimizers.papers import paper_optimizer

BOUNDS = [(-1, 1)] * 3
COPYING = {"crossover_rate": 0, "mutation_rate": 0}


@pytest.fixture(params=OPTIMIZERS.values())
def kind(request):
    return request.param


def sphere(x):
    return (x * x).sum(axis=-1)


def step(search, fun=sphere):
    points = search.ask()
    search.tell(fun(points))
    return points


class Holder(BaseEstimator):
    def __init__(self, search=None):
        self.search = search


def test_settings_work_inside_an_estimator_and_keep_no_state(kind):
    holder = Holder(kind(population_size=9))
    copy = clone(holder).set_params(search__population_size=12)
    assert (holder.search.population_size, copy.get_params()["search__population_size"]) == (9, 12)
    minimize(sphere, BOUNDS, copy.search, max_evals=50)
    assert vars(copy.search) == kind(population_size=12).get_params()
    assert repr(copy.search) == f"{kind.__name__}(population_size=12)"
    with pytest.raises(ValueError, match=r"popsize.*population_size"):
        copy.set_params(search__popsize=3)


@pytest.mark.parametrize("bad", [-1, np.nan, "x", [1]])
def test_every_setting_is_checked(kind, bad):
    for name in kind().get_params():
        with pytest.raises(ValueError, match=f"^{name}=.*must be"):
            kind(**{name: bad}).start(BOUNDS)


def test_ask_and_tell_equal_minimize_even_if_pickled_in_between(kind):
    search = kind().start(BOUNDS, max_evals=333, rng=5)
    while not search.done:
        points = search.ask()
        search = pickle.loads(pickle.dumps(search))
        assert np.array_equal(search.ask(), points)
        search.tell(sphere(points).tolist())
    result = minimize(sphere, BOUNDS, kind(), max_evals=333, rng=5)
    assert (search.x.tolist(), search.fun, search.nfev) == (result.x.tolist(), result.fun, 333)
    with pytest.raises(ValueError, match="done"):
        search.ask()


def test_a_refused_tell_loses_nothing():
    search = PSO(4).start(BOUNDS, rng=0)
    with pytest.raises(ValueError, match="ask"):
        search.tell([1, 2, 3, 4])
    points = search.ask()
    with pytest.raises(ValueError, match="each of the 4 points"):
        search.tell([1, 2, 3])
    with pytest.raises(ValueError, match="below 0"):
        search.tell([1, 2, 3, 4], violations=[0, 0, 0, -1])
    search.tell([np.nan, 1, 3, 2], violations=[0, 0.1, 0, 0])
    assert (search.x.tolist(), search.fun, search.nfev) == (points[3].tolist(), 2, 4)


@pytest.mark.parametrize("kind", [GA, AdaptiveGA])
@pytest.mark.parametrize(
    ("selection", "values", "weights"),
    [
        ("rank", [10, 1, 1000, 2], [2, 4, 1, 3]),
        ("roulette", [4, 1, 8, 2], [2, 8, 1, 4]),
        ("roulette", [4, 1, np.nan, 2], [1, 4, 0, 2]),
        ("roulette", [4, -1, 8, 0], [2, 4, 1, 3]),
    ],
)
def test_selection_frequencies(kind, selection, values, weights):
    own = {"crossover": "blend"} if kind is GA else {"n_bits": 2}
    optimizer, picks = kind(4, selection=selection, **COPYING, **own), []
    for seed in range(300):
        search = optimizer.start([(0, 3)], x0=np.arange(4)[:, None], rng=seed)
        step(search, lambda _: values)
        picks += np.rint(search.ask()[:, 0]).astype(int).tolist()
    shares = np.bincount(picks, minlength=4) / len(picks)
    assert shares == pytest.approx(np.divide(weights, sum(weights)), abs=0.04)


def test_one_elite_survives_a_generation_of_worse_children():
    search = paper_optimizer("ga-bp").start(BOUNDS, rng=0)
    best = sphere(step(search)).min()
    step(search, lambda points: np.arange(100.0, 140))
    assert search.scores[:, 1].tolist() == [best, *range(100, 139)]


def test_mutations_shrink_over_the_run():
    search = GA(500, 10, crossover_rate=0, mutation_rate=1, mutation_decay=2, restart=False).start(
        [(-1, 1)], x0=np.zeros((500, 1)), rng=0
    )
    step(search)
    for generation in range(10):
        reach = (1 - generation / 10) ** 2
        assert np.abs(step(search)).mean() == pytest.approx(reach / (1 + reach), rel=0.15)


def test_rank_i_gets_beta_n_over_i_clones():
    assert clone_counts(40, 0.25, 0.5).tolist() == [20, 10, 7, 5, 4, 3, 3, 3, 2, 2]
    assert clone_counts(2, 0.01, 0.01).tolist() == [1]


def test_clones_mutate_less_with_affinity_and_replace_only_worse_parents():
    size, values = 4, np.array([1.0, 2, 4, 5])
    optimizer = ClonalGA(size, selection="roulette", cloned_share=0.5, clone_factor=100, **COPYING)
    optimizer.set_params(affinity_decay=8, hypermutation_unit="box", fresh_share=0.25)
    search = optimizer.start([(-2, 2)] * 9, x0=np.zeros((size, 9)), rng=0)
    step(search, lambda _: values)
    step(search, lambda _: values + 9)
    told = np.full(601, 50.0)
    told[[3, 450, 451, 600]] = 1.2, 1.7, 1.5, 99
    first, second, fresh = np.split(step(search, lambda _: told), [400, 600])
    affinity = (1 / 2 - 1 / 5) / (1 - 1 / 5)
    assert stats.kstest(first.ravel() / (2 * np.exp(-8)), "norm").pvalue > 1e-3
    assert stats.kstest(second.ravel() / (2 * np.exp(-8 * affinity)), "norm").pvalue > 1e-3
    assert search.scores[:, 1].tolist() == [1, 1.5, 4, 99]
    assert np.array_equal(search.points, [np.zeros(9), second[51], np.zeros(9), fresh[0]])


def test_rates_fall_from_the_mean_fitness_to_the_best():
    assert rate_shares(np.array([9.0, 7, 5, 3, 1]), 0.2) == pytest.approx([0.2, 0.6, 1, 1, 1])
    assert rate_shares(np.full(7, 0.1), 0.2).tolist() == [1] * 7


def test_the_fittest_parent_s_children_mutate_least():
    optimizer = AdaptiveGA(2, crossover_rate=0, mutation_rate=0.4, rate_floor=0.25, n_bits=8)
    starts, rates = np.outer([0, 255], np.ones(2000)), {}
    for seed in range(10):
        search = optimizer.start([(0, 255)] * 2000, x0=starts, rng=seed)
        for child in (step(search), search.ask())[1]:
            rates[np.median(child)] = (child != np.median(child)).mean()
    assert rates == pytest.approx({0: 0.1, 255: 0.4}, abs=0.04)


def test_gray_genes_stay_on_their_grid_and_worse_children_are_dropped():
    search = paper_optimizer("ga-rbf").start([(0, 65535)] * 3, rng=0)
    parents, children = step(search), step(search, lambda points: np.full(30, 1e30))
    assert np.vstack([parents, children]) == pytest.approx(np.rint([*parents, *children]), abs=1e-9)
    assert set(search.scores[:, 1]) <= set(sphere(parents))
    assert search.scores[0, 1] == sphere(parents).min()


def test_mantegna_s_sigma():
    assert mantegna_sigma(1.5) == pytest.approx(0.6965745, abs=1e-7)
    assert mantegna_sigma(1) == pytest.approx(1)


def test_pa_falls_in_two_stages_and_discovery_follows_it():
    schedule = [two_stage_pa(0.5, 0.05, t) for t in (0, 1 / 6, 0.5, 2 / 3, 1)]
    assert schedule == pytest.approx([0.5, 0.3875, 0.275, 0.1625, 0.05])
    optimizer = paper_optimizer("cs-bp").set_params(population_size=400, n_generations=6)
    search, kept = optimizer.start([(-1, 1)] * 50, rng=0), []
    nests = step(search)
    while not search.done:
        step(search, lambda _: np.full(400, 1e9))
        kept.append((step(search, lambda _: np.full(400, 1e9)) == nests).mean())
    assert [kept[i] for i in (0, 1, 3, 4)] == pytest.approx(schedule[:4], abs=0.015)


@pytest.mark.parametrize(
    ("name", "evaluations"),
    [
        ("ga-bp", 40 * 31),
        ("cga-bp", 40 + 30 * (40 + 59 + 4)),
        ("cs-bp", 25 + 100 * 50),
        ("ga-rbf", 30 * 201),
        ("pso-rbf", 30 * 201),
    ],
)
def test_the_papers_optimisers_do_their_generations_and_improve(name, evaluations):
    result = minimize(sphere, [(-1, 2)] * 5, paper_optimizer(name), batched=True, rng=0)
    assert result.nfev == evaluations
    assert result.fun < result.history.fun[0] / 30


@pytest.mark.parametrize("restart", [False, True])
def test_a_converged_population_is_drawn_afresh_and_the_best_is_kept(restart):
    search = PSO(10, restart=restart).start(BOUNDS, max_evals=5000, rng=0)
    spreads = []
    while not search.done:
        spreads.append(step(search, lambda points: 1 + sphere(points)).std())
    assert (max(spreads[100:]) > 0.3) == restart
    assert search.fun == pytest.approx(1, abs=1e-12)
