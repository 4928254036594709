"""Numba twins of the optimisers' operators, each on a whole population.

Individuals are rows. `box` has two rows, the lower and the upper bounds, and every new point is
clipped to it. A score is a pair, compared by its constraint violation and then by its value.
`key` fixes the random numbers: a draw is a hash of the key, a stream and an index.
No compiled function returns a tuple with arrays, since Numba turns a Ctrl-C there into SystemError.
"""

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.kernels.twins import jit

Stream = tuple[np.uint64, np.uint64]
U = np.uint64


@jit
def _stream(key: int, stream: int) -> Stream:
    z = (U(key) * U(8) + U(stream)) * U(0x9E3779B97F4A7C15)
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    z ^= z >> U(31)
    return z & U(0xFFFFFFFF), z >> U(32)


@jit
def _uniform(stream: Stream, index: int) -> float:
    x = np.uint32(U(index) * U(0x9E3779B9) + stream[0])
    x = np.uint32(((x ^ (x >> U(16))) * U(0x21F0AAAD)) ^ stream[1])
    x = np.uint32((x ^ (x >> U(15))) * U(0x735A2D97))
    return float(np.int32(x ^ (x >> U(15)))) * 2.0**-32 + (0.5 + 2.0**-33)


@jit
def _normals(first: Stream, second: Stream, index: int) -> tuple[float, float]:
    radius = np.sqrt(-2 * np.log(_uniform(first, index)))
    angle = 2 * np.pi * _uniform(second, index)
    return radius * np.sin(angle), radius * np.cos(angle)


@jit
def _random_genes(first: int, end: int, rate: float, gaps: Stream) -> list[int]:
    """A share `rate` of the indices from `first` to `end`, found by geometric jumps."""
    per_log = 1 / np.log1p(-rate) if rate < 1 else 0.0
    genes, gene = [], first
    for draw in range(first, end if rate > 0 else first):
        gap = np.log(_uniform(gaps, draw)) * per_log
        if not gap < end - gene:
            break
        gene += int(gap) + 1
        genes.append(gene - 1)
    return genes


@jit
def _clip(value: float, lower: float, upper: float) -> float:
    return min(value if value > lower else lower, upper)


@jit
def _better(a: Floats, i: int, b: Floats, k: int) -> bool:
    return a[i, 0] < b[k, 0] or (a[i, 0] == b[k, 0] and a[i, 1] < b[k, 1])


@jit
def _best_of(scores: Floats) -> int:
    best = 0
    for i in range(1, len(scores)):
        best = i if _better(scores, i, scores, best) else best
    return best


@jit
def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError("An operator's arguments have shapes or values that do not fit together.")


@jit
def _require_rows(parents: Integers, count: int) -> None:
    _require(parents.size == 0 or (parents.min() >= 0 and parents.max() < count))


@jit
def scatter(count: int, box: Floats, key: int) -> Floats:
    """`count` points drawn uniformly from the box."""
    _require(len(box) == 2)
    points, draws = np.empty((count, box.shape[1])), _stream(key, 0)
    for gene, (i, j) in enumerate(np.ndindex(points.shape)):
        lower, upper = box[0, j], box[1, j]
        points[i, j] = _clip(lower + _uniform(draws, gene) * (upper - lower), lower, upper)
    return points


@jit
def spin(wheel: Floats, rows: int, count: int, ordered: bool, key: int) -> Integers:
    """Up to 3 rows of roulette picks, given cumulative weights. `ordered` sorts each column."""
    _require(len(wheel) > 0 and rows <= 3)
    picks, draws = np.empty((rows, count), np.int64), _stream(key, 0)
    for draw, (row, i) in enumerate(np.ndindex(picks.shape)):
        mark = _uniform(draws, draw) * wheel[-1]
        picks[row, i] = min(np.searchsorted(wheel, mark, side="right"), len(wheel) - 1)
        while ordered and row > 0 and picks[row, i] < picks[row - 1, i]:
            picks[row, i], picks[row - 1, i] = picks[row - 1, i], picks[row, i]
            row -= 1
    return picks


@jit
def recombine(
    population: Floats,
    parents: Integers,
    rates: Floats,
    low: float,
    high: float,
    per_gene: bool,
    gene_rate: float,
    box: Floats,
    key: int,
) -> Floats:
    """Children a + w (b - c), one per column (a, b, c) of `parents`. With two rows, c is a.

    w is uniform from `low` to `high`, drawn per gene or per child. Child i is crossed with
    probability `rates[i]`, and then each gene with probability `gene_rate`. Other genes are a's.
    """
    size = population.shape[1]
    _require(box.shape == (2, size) and 2 <= len(parents) <= 3 and parents.shape[1] == len(rates))
    _require_rows(parents, len(population))
    crossed, weights, chosen = _stream(key, 0), _stream(key, 1), _stream(key, 2)
    children = np.empty((len(rates), size))
    for i in range(len(rates)):
        a, b, c = parents[0, i], parents[1, i], parents[2 % len(parents), i]
        rate = gene_rate if _uniform(crossed, i) < rates[i] else 0.0
        for j in range(size):
            weight = low + (high - low) * _uniform(weights, i * size + j if per_gene else i)
            step = weight * (population[b, j] - population[c, j])
            step *= _uniform(chosen, i * size + j) < rate
            children[i, j] = _clip(population[a, j] + step, box[0, j], box[1, j])
    return children


@jit
def mutate(points: Floats, rate: float, reach: float, box: Floats, key: int) -> None:
    """Move a share `rate` of the genes, in place, 1 - u^reach of the way to either bound."""
    _require(box.shape == (2, points.shape[1]))
    sides, lengths = _stream(key, 1), _stream(key, 2)
    for draw, gene in enumerate(_random_genes(0, points.size, rate, _stream(key, 0))):
        i, j = divmod(gene, points.shape[1])
        bound = box[0 if _uniform(sides, gene) < 0.5 else 1, j]
        share = 1 - np.exp(reach * np.log(_uniform(lengths, draw)))
        points[i, j] = _clip(points[i, j] + share * (bound - points[i, j]), box[0, j], box[1, j])


@jit
def flip_gray(points: Floats, rates: Floats, bits: int, box: Floats, key: int) -> None:
    """Round genes to `bits` bits in place, and flip one Gray bit in `rates[i]` of row i's genes."""
    size = points.shape[1]
    _require(box.shape == (2, size) and len(rates) == len(points) and 1 <= bits <= 52)
    gaps, places, top = _stream(key, 0), _stream(key, 1), float((1 << bits) - 1)
    levels, lower, width = np.empty(size, np.int64), box[0], box[1] - box[0]
    for i in range(len(points)):
        for j in range(size):
            levels[j] = np.rint(_clip((points[i, j] - lower[j]) / width[j] * top, 0.0, top))
        for gene in _random_genes(i * size, (i + 1) * size, rates[i], gaps):
            # Flipping one bit of a Gray code flips that bit of the binary number and all below it.
            levels[gene - i * size] ^= (2 << int(_uniform(places, gene) * bits)) - 1
        for j in range(size):
            points[i, j] = _clip(lower[j] + levels[j] / top * width[j], lower[j], box[1, j])


@jit
def hypermutate(
    population: Floats, parents: Integers, sizes: Floats, units: Floats, box: Floats, key: int
) -> Floats:
    """Clones of `parents`, with normal noise of deviation `sizes[i] * units[j]` in each gene."""
    size = population.shape[1]
    _require(box.shape == (2, size) and len(units) == size and len(sizes) == len(parents))
    _require_rows(parents, len(population))
    clones, first, second = np.empty((len(parents), size)), _stream(key, 0), _stream(key, 1)
    for gene, (i, j) in enumerate(np.ndindex(clones.shape)):
        noise = sizes[i] * units[j] * _normals(first, second, gene)[0]
        clones[i, j] = _clip(float(population[parents[i], j] + noise), box[0, j], box[1, j])
    return clones


@jit
def levy_flight(
    nests: Floats, best: int, scale: float, exponent: float, box: Floats, key: int
) -> Floats:
    """x + scale · u / |v|^(1 / exponent) · w · (x - best), with u, v, w normal in each gene."""
    _require(box.shape == (2, nests.shape[1]) and 0 <= best < len(nests))
    eggs = np.empty(nests.shape)
    a, b, c, d = _stream(key, 0), _stream(key, 1), _stream(key, 2), _stream(key, 3)
    for gene, (i, j) in enumerate(np.ndindex(eggs.shape)):
        u, v = _normals(a, b, gene)
        step = scale * u * abs(v) ** (-1 / exponent) * _normals(c, d, gene)[0]
        eggs[i, j] = _clip(
            nests[i, j] + step * (nests[i, j] - nests[best, j]), box[0, j], box[1, j]
        )
    return eggs


@jit
def move_swarm(
    positions: Floats,
    velocities: Floats,
    bests: Floats,
    scores: Floats,
    inertia: float,
    cognitive: float,
    social: float,
    differential: float,
    max_speed: float,
    straight_share: float,
    informants: int,
    box: Floats,
    key: int,
) -> None:
    """One step in place: v = inertia v + cognitive r1 (own best - x) + social r2 (guide - x).

    To that is added `differential` times the difference of two random particles' bests.
    The guide is the best of the particle and `informants` random others; of all, if that is 0.
    A share of the particles draws one r1 and r2 for all variables. A wall stops a particle.
    """
    count, size = bests.shape
    _require(positions.shape == bests.shape == velocities.shape and scores.shape == (count, 2))
    _require(box.shape == (2, size) and 0 <= informants <= count)
    own, led, straight, picks = _stream(key, 0), _stream(key, 1), _stream(key, 2), _stream(key, 3)
    leader, pairs = _best_of(scores), _stream(key, 4)
    for i in range(count):
        guide = i if informants else leader
        for k in range(informants):
            other = int(_uniform(picks, i * informants + k) * count)
            guide = other if _better(scores, other, scores, guide) else guide
        a, b = int(_uniform(pairs, 2 * i) * count), int(_uniform(pairs, 2 * i + 1) * count)
        stride = 0 if _uniform(straight, i) < straight_share else 1
        for j in range(size):
            x, draw, limit = positions[i, j], i * size + j * stride, box[1, j] - box[0, j]
            speed = inertia * velocities[i, j] + cognitive * _uniform(own, draw) * (bests[i, j] - x)
            speed += social * _uniform(led, draw) * (bests[guide, j] - x)
            speed += differential * (bests[a, j] - bests[b, j])
            speed = _clip(speed, -max_speed * limit, max_speed * limit)
            positions[i, j] = _clip(x + speed, box[0, j], box[1, j])
            velocities[i, j] = speed if positions[i, j] == x + speed else 0.0


def score(values: Floats, violations: Floats) -> tuple[Floats, int, float, float]:
    """The scores, then the best one's index, violation and value. `violations` may be empty.

    A value of NaN or +inf scores worse than any violation.
    """
    scores = np.empty((len(values), 2))
    best = _fill_scores(values, violations, scores)
    return scores, best, scores.item(best, 0), scores.item(best, 1)


@jit
def _fill_scores(values: Floats, violations: Floats, scores: Floats) -> int:
    _require(len(values) > 0 and len(violations) in (0, len(values)))
    for i in range(len(values)):
        violation, usable = violations[i] if len(violations) else 0.0, values[i] < np.inf
        scores[i, 0] = violation if usable and violation < np.inf else np.inf
        scores[i, 1] = values[i] if usable else np.inf
    return _best_of(scores)


@jit
def replace(
    points: Floats, scores: Floats, new: Floats, new_scores: Floats, parents: Integers, ties: bool
) -> int:
    """Put each new point in its parent's row if it is better, or with `ties` if it is no worse.

    Returns the best row.
    """
    _require(scores.shape == (len(points), 2) and new_scores.shape == (len(parents), 2))
    _require(new.shape == (len(parents), points.shape[1]))
    _require_rows(parents, len(points))
    for i in range(len(parents)):
        row = parents[i]
        is_no_worse = not _better(scores, row, new_scores, i)
        if is_no_worse if ties else _better(new_scores, i, scores, row):
            scores[row, 0], scores[row, 1] = new_scores[i, 0], new_scores[i, 1]
            for j in range(points.shape[1]):
                points[row, j] = new[i, j]
    return _best_of(scores)


def survivors(
    points: Floats, scores: Floats, elite: int, new: Floats, new_scores: Floats
) -> tuple[Floats, Floats]:
    """The best len(points) of the new points and the first `elite` old ones, best first.

    Those old ones must be in order. A new point wins a tie, so that a population can cross a flat.
    """
    _require(scores.shape == (len(points), 2) and new_scores.shape == (len(new), 2))
    _require(new.shape[1:] == points.shape[1:] and 0 <= elite <= len(points) <= elite + len(new))
    pool = np.concatenate((new_scores, scores[:elite]))
    order = np.lexsort((pool[:, 1], pool[:, 0]))[: len(points)]
    return np.concatenate((new, points[:elite])).take(order, axis=0), pool.take(order, axis=0)
