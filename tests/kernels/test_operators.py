"""Each operator against its definition, each twin against the C++, and both against bad input."""

import numpy as np
import pytest
from scipy import stats

from pybiooptim import kernels
from pybiooptim.kernels.twins import operators as twins


@pytest.fixture
def operators(backend):
    return kernels.operators


def box(size, lower=0.0, upper=1.0):
    return np.array([[lower] * size, [upper] * size])


def feasible(values):
    return np.column_stack([np.zeros(len(values)), values])


def follows(sample, law):
    return stats.kstest(np.ravel(sample), law.cdf).pvalue > 1e-3


def test_draws_are_uniform_and_independent_within_and_between_keys(operators):
    draws = np.array([operators.scatter(500, box(4), key) for key in range(400)])
    assert follows(draws, stats.uniform())
    for ordered in (draws.ravel(), draws.transpose(1, 2, 0).ravel()):
        triples = ordered[: len(ordered) // 3 * 3].reshape(-1, 3)
        assert stats.chisquare(np.histogramdd(triples, 8, [(0, 1)] * 3)[0].ravel()).pvalue > 1e-3


def test_selection_frequencies_follow_the_weights(operators):
    weights = np.array([0, 5, 1, 0, 3, 1, 0.0])
    counts = np.bincount(operators.spin(weights.cumsum(), 2, 25_000, False, 1).ravel(), minlength=7)
    assert not counts[weights == 0].any()
    assert stats.chisquare(counts[weights > 0], 5_000 * weights[weights > 0]).pvalue > 1e-3


def test_ordered_picks_are_the_same_picks_sorted(operators):
    plain, ordered = (operators.spin(np.arange(1.0, 10), 3, 200, o, 1) for o in (False, True))
    assert np.array_equal(np.sort(plain, axis=0), ordered)


def cross(operators, parents, low, high, per_gene=False, rate=1.0, gene_rate=1.0):
    """5,000 children of individuals whose genes are all 0, 1 or 3."""
    population, parents = np.outer([0.0, 1, 3], np.ones(4)), np.outer(parents, np.ones(5000, int))
    rates, wide = np.full(5000, rate), box(4, -99.0, 99.0)
    return operators.recombine(population, parents, rates, low, high, per_gene, gene_rate, wide, 1)


def test_crossovers_follow_their_formulas(operators):
    arithmetic = cross(operators, [1, 2], 0.0, 1.0)
    assert not np.ptp(arithmetic, axis=1).any()
    assert follows(arithmetic[:, 0], stats.uniform(1, 2))
    blend = cross(operators, [1, 2], -0.5, 1.5, per_gene=True)
    assert follows(blend, stats.uniform(0, 4))
    assert abs(np.corrcoef(blend.T)[0, 1]) < 0.05
    assert follows(cross(operators, [0, 1, 2], 0.5, 1.0)[:, 0], stats.uniform(-2, 1))


def test_crossover_rates_count_children_and_genes(operators):
    changed = cross(operators, [1, 2], 0.0, 1.0, rate=0.8) != 1
    assert changed.all(axis=1).mean() == changed.mean() == pytest.approx(0.8, abs=0.02)
    changed = cross(operators, [1, 2], 0.0, 1.0, gene_rate=0.3) != 1
    assert changed.mean(axis=0) == pytest.approx([0.3] * 4, abs=0.02)


@pytest.mark.parametrize("rate", [0.0, 1e-300, 0.01, 0.3, 1.0])
def test_mutation_hits_each_gene_at_its_rate(operators, rate):
    points = np.full((20_000, 3), 0.5)
    operators.mutate(points, rate, 1.0, box(3), 1)
    error = 4 * np.sqrt(rate * (1 - rate) / len(points))
    assert (points != 0.5).mean(axis=0) == pytest.approx([rate] * 3, abs=error)


@pytest.mark.parametrize("reach", [1.0, 0.1])
def test_non_uniform_mutation_goes_part_of_the_way_to_either_bound(operators, reach):
    points = np.full((5000, 2), 0.25)
    operators.mutate(points, 1.0, reach, box(2), 1)
    assert (points > 0.25).mean() == pytest.approx(0.5, abs=0.02)
    left_to_go = np.where(points > 0.25, (1 - points) / 0.75, points / 0.25)
    assert follows(left_to_go, stats.powerlaw(1 / reach))


def test_a_gray_mutation_flips_one_bit_and_reaches_both_neighbours(operators):
    before = np.arange(32).repeat(200)
    points = before[:, None] + 0.3
    operators.flip_gray(points, np.ones(len(points)), 5, box(1, 0.0, 31.0), 1)
    after = np.rint(points[:, 0]).astype(int)
    assert points[:, 0] == pytest.approx(after, abs=1e-12)
    flipped, counts = np.unique(before ^ before >> 1 ^ after ^ after >> 1, return_counts=True)
    assert flipped.tolist() == [1, 2, 4, 8, 16]
    assert stats.chisquare(counts).pvalue > 1e-3
    for level in range(1, 31):
        assert {level - 1, level + 1} <= set(after[before == level])


def test_each_individual_has_its_own_gray_mutation_rate(operators):
    points, rates = np.zeros((3, 10_000)), np.array([0.24, 0, 0.05])
    operators.flip_gray(points, rates, 16, box(10_000), 1)
    assert (points != 0).mean(axis=1) == pytest.approx(rates, rel=0.15)


def test_hypermutation_is_normal_with_the_given_sizes(operators):
    population, parents = np.array([[0.0, 0], [5, 7]]), np.arange(2).repeat(3000)
    sizes, units = np.array([0.1, 2])[parents], np.array([1.0, 3])
    clones = operators.hypermutate(population, parents, sizes, units, box(2, -99.0, 99.0), 1)
    assert follows((clones - population[parents]) / np.outer(sizes, units), stats.norm())


@pytest.mark.parametrize("exponent", [1.0, 1.5])
def test_levy_flights_have_their_tail_exponent_and_scale(operators, exponent):
    nests = np.full((2001, 100), 3.0)
    nests[7] = 1.0
    eggs = operators.levy_flight(nests, 7, 0.25, exponent, box(100, -1e300, 1e300), 1)
    assert np.array_equal(eggs[7], nests[7])
    steps = (np.delete(eggs, 7, axis=0).ravel() - 3) / (0.25 * 2)
    tail = np.sort(np.abs(steps))[-2000:]
    assert 1 / np.log(tail / tail[0]).mean() == pytest.approx(exponent, rel=0.07)  # Hill's estimate
    u, v, w = np.random.default_rng(0).normal(size=(3, 100_000))
    assert stats.ks_2samp(steps, u / np.abs(v) ** (1 / exponent) * w).pvalue > 1e-3


def fly(
    operators,
    inertia=0.0,
    cognitive=0.0,
    social=0.0,
    speed=1.0,
    straight=0.0,
    informants=0,
    pair=0.0,
):
    """Particles at 0 with velocity 1. Particle i's best point is i + 1; the last is the best."""
    x, v, own = np.zeros((2000, 2)), np.ones((2000, 2)), np.arange(1.0, 2001)
    bests, factors = np.outer(own, np.ones(2)), (inertia, cognitive, social, pair, speed, straight)
    operators.move_swarm(x, v, bests, feasible(-own), *factors, informants, box(2, -1e4, 1e4), 1)
    return x, v, bests


def test_particles_follow_the_velocity_formula(operators):
    x, v, _ = fly(operators, inertia=0.7)
    assert set(x.flat) == set(v.flat) == {0.7}
    x, _, bests = fly(operators, cognitive=2.0)
    assert follows(x / bests, stats.uniform(0, 2))
    x, _, _ = fly(operators, social=1.5, straight=0.3)
    assert follows(x[:, 0], stats.uniform(0, 3000))
    assert (x[:, 0] == x[:, 1]).mean() == pytest.approx(0.3, abs=0.04)
    assert follows(fly(operators, pair=0.5)[0][:, 0], stats.triang(0.5, -1000, 2000))
    # The best of a particle and three others lies 4/5 of the way up, and r2 is 1/2 on average.
    assert fly(operators, social=1.0, informants=3)[0].mean() == pytest.approx(800, rel=0.04)


def test_speed_is_limited_and_a_wall_stops_a_particle(operators):
    assert fly(operators, social=1.0, speed=0.01)[1].max() == 200
    x, v, _ = fly(operators, social=9.0)
    assert x.max() == 1e4
    assert np.array_equal(v == 0, x == 1e4)


def test_feasibility_comes_first_and_failures_last(operators):
    values = np.array([np.nan, -1e300, np.inf, 5, 4, 4, -9])
    violations = np.array([0, 1e-300, 0, 0, 0, 0, np.nan])
    scores, *best = operators.score(values, violations)
    assert best == [4, 0, 4]
    assert scores[:, 0].tolist() == [np.inf, 1e-300, np.inf, 0, 0, 0, np.inf]
    assert operators.score(values, np.empty(0))[1] == 1


@pytest.mark.parametrize(("ties", "expected"), [(False, [12, 1, 2]), (True, [12, 13, 2])])
def test_a_parent_is_replaced_by_its_best_candidate(operators, ties, expected):
    points, scores = np.arange(3.0)[:, None], feasible([5.0, 2, 5])
    new, new_scores = np.arange(11.0, 16)[:, None], feasible([4.0, 3, 2, 4, 6])
    assert operators.replace(points, scores, new, new_scores, np.array([0, 0, 1, 0, 2]), ties) == 1
    assert points.ravel().tolist() == expected
    assert scores[:, 1].tolist() == [3, 2, 5]


@pytest.mark.parametrize("elite", [0, 1, 21])
def test_survivors_are_the_best_in_order(operators, elite):
    old, new = np.random.default_rng(0).integers(0, 4, (2, 21, 2)).astype(float).tolist()
    old.sort()
    scores, new_scores = np.array(old), np.array(new)
    points, kept = operators.survivors(-scores, scores, elite, -new_scores, new_scores)
    assert kept.tolist() == (-points).tolist() == sorted(old[:elite] + new)[:21]


def calls(count, size):
    """Good arguments for every kernel."""
    rng = np.random.default_rng(count)
    bounds, key = np.sort(rng.normal(size=(2, size)), axis=0), 2**60 + count
    bounds[1, 2:3] = bounds[0, 2:3]
    a, b, c = rng.uniform(*bounds, (3, count, size))
    scores, other = feasible(np.sort(rng.integers(9, size=count))), feasible(rng.random(count) * 9)
    rows, rates = rng.integers(count, size=(3, count)), rng.random(count)
    return {
        "scatter": [count, bounds, key],
        "spin": [rates.cumsum(), 3, count, count > 9, key],
        "recombine": [a, rows[: 2 + count % 2], rates, -0.5, 1.5, size > 9, 0.7, bounds, key],
        "mutate": [a, 0.3, 0.5, bounds, key],
        "flip_gray": [a, rates, 16, bounds, key],
        "hypermutate": [a, rows[0], rates, rng.random(size), bounds, key],
        "levy_flight": [a, 1, 0.1, 1.5, bounds, key],
        "move_swarm": [a, b / 9, c, other, 0.7, 1.4, 1.6, 0.3, 0.5, 0.5, count % 3, bounds, key],
        "score": [np.where(rates < 0.2, np.nan, rates), np.rint(rates[::-1])],
        "replace": [a, scores, b, np.rint(other), rows[0], count > 9],
        "survivors": [a, scores, count // size or count, b, np.rint(other)],
    }


KERNELS = list(calls(2, 1))


def outputs(module, name, arguments):
    returned = getattr(module, name)(*arguments)
    returned = returned if isinstance(returned, tuple) else [returned]
    return [item for item in (*returned, *arguments) if item is not None]


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("shape", [(2, 1), (21, 7), (40, 113), (1001, 101)])
def test_the_twins_agree(core, name, shape):
    results = [outputs(module, name, calls(*shape)[name]) for module in (core.operators, twins)]
    for ours, twin in zip(*results, strict=True):
        np.testing.assert_allclose(ours, twin, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", KERNELS)
def test_arrays_that_do_not_fit_together_are_refused(operators, name):
    for place, good in enumerate(calls(9, 4)[name]):
        for axis in range(np.ndim(good)):
            # These sizes are the only mention of a count, so any would do.
            is_free = (name, place, axis) in {("scatter", 1, 1), ("spin", 0, 0), ("mutate", 0, 0)}
            for length in () if is_free else (1, 3 * good.shape[axis] + 9):
                if name in ("recombine", "hypermutate", "levy_flight") and (place, axis) == (0, 0):
                    length = 1
                arguments = calls(9, 4)[name]
                arguments[place] = good.take(range(length), axis, mode="wrap")
                with pytest.raises(ValueError, match=r"shape|parent|nest"):
                    getattr(operators, name)(*arguments)


def odd_values(good):
    if isinstance(good, np.ndarray):
        fills = [np.nan, np.inf, -1.0, 1e308] if good.dtype == float else [-1, 2**62]
        return [good[:0].copy(), *(np.full_like(good, fill) for fill in fills)]
    if isinstance(good, float):
        return [np.nan, np.inf, -1.0, 0.0, 1e308]
    return [] if isinstance(good, bool) else [-1, 0, 64, 2**62]


@pytest.mark.parametrize("name", KERNELS)
def test_no_value_crashes_a_kernel(operators, name):
    """Each call is refused, or keeps its points in the box and its picks on the wheel."""
    answered = 0
    for place, good in enumerate(calls(9, 4)[name]):
        for odd in odd_values(good):
            arguments = calls(9, 4)[name]
            arguments[place] = odd
            try:
                result = getattr(operators, name)(*arguments)
            except ValueError, TypeError, MemoryError:
                continue
            answered += 1
            if name == "spin":
                assert ((result >= 0) & (result < 9)).all()
            elif isinstance(result, np.ndarray) and odd is not arguments[-2]:
                assert ((arguments[-2][0] <= result) & (result <= arguments[-2][1])).all()
    assert answered


def test_the_core_will_not_change_a_copy_or_a_read_only_array(core):
    frozen = np.zeros((4, 2))
    frozen.flags.writeable = False
    for points in (frozen, np.zeros((4, 2), np.float32), np.zeros((4, 4))[:, ::2]):
        with pytest.raises((TypeError, ValueError), match=r"incompatible|writeable"):
            core.operators.mutate(points, 1.0, 1.0, box(2), 1)
