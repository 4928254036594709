"""Chooses a batch of runs, one after another, each given those before it."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from pybiooptim._types import Floats
from pybiooptim.decisions.factors import Factor, allowed, decode, encode, labels_of
from pybiooptim.decisions.improvement import ExpectedImprovement
from pybiooptim.decisions.surrogate import Surrogate

_LEAST_RESULTS = 3
_INCUMBENTS = 16  # the runs made that could be the best
_CANDIDATES = 400  # anywhere, and as many again near the best runs
# The best few candidates are refined twice, and the most promising are kept for the next run.
_PARENTS = 5
_CHILDREN = 96
_STEPS = (0.1, 0.04)
_KEPT = 128


class BatchPlanner:
    """Rows are the factors' numbers. A run whose result is NaN is under way."""

    def __init__(
        self, factors: list[Factor], runs: Floats, results: Floats, rng: np.random.Generator
    ) -> None:
        self.factors, self.runs, self.results, self.rng = factors, runs, results, rng
        # Runs outside the bounds inform the model too, so its scale spans both.
        ends = np.vstack([runs, decode(factors, np.outer([0, 1], np.ones(len(factors))))])
        self._low, self._width = ends.min(axis=0), np.ptp(ends, axis=0)
        self._width[self._width == 0] = 1
        named = np.array([bool(labels_of(factor)) for factor in factors])
        counts = np.where(named, ends.max(axis=0) + 1, 1).astype(int)
        self._owner = np.repeat(np.arange(len(factors)), counts)
        self._category = np.concatenate([np.arange(count) for count in counts])
        self._named = named[self._owner]

    def choose(self, n: int) -> Floats:
        known = self.results[~np.isnan(self.results)]
        if len(known) < _LEAST_RESULTS or known.min() == known.max():
            return self._fill_space(n)
        return self._improve(n)

    def _features(self, rows: Floats) -> Floats:
        """Numbers scaled to a range of 1, and a column for each category."""
        scaled = (rows - self._low) / self._width
        is_category = rows[:, self._owner] == self._category
        return np.where(self._named, is_category * 0.5, scaled[:, self._owner])

    def _anywhere(self, count: int) -> Floats:
        return decode(self.factors, self.rng.random((count, len(self.factors))))

    def _near(self, parents: Floats, count: int, step: float) -> Floats:
        """Steps of many lengths. Now and then a factor is drawn anew, which changes categories."""
        rng, shape = self.rng, (count, len(self.factors))
        shares = encode(self.factors, parents)[rng.integers(len(parents), size=count)]
        shares += step * rng.lognormal(0, 0.7, (count, 1)) * rng.standard_normal(shape)
        anew = rng.random(shape) < 0.3 / shape[1]
        return decode(self.factors, np.where(anew, rng.random(shape), shares.clip(0, 1)))

    def _fill_space(self, n: int) -> Floats:
        """A Latin hypercube to begin with. Any other run goes as far as it can from the rest."""
        chosen = self.runs[:0]
        if not len(self.runs):
            from scipy.stats import qmc  # slow to import

            cube = qmc.LatinHypercube(len(self.factors), optimization="random-cd", seed=self.rng)
            chosen = self.rng.permutation(np.unique(decode(self.factors, cube.random(n)), axis=0))
        pool = self._anywhere(_CANDIDATES + 20 * n)
        features = self._features(pool)

        def crowding(rows: Floats) -> Floats:
            return np.sum((cdist(features, self._features(rows), "sqeuclidean") + 1e-9) ** -4, 1)

        crowded = crowding(np.vstack([self.runs, chosen]))
        while len(chosen) < n:
            chosen = np.vstack([chosen, pool[crowded.argmin()]])
            crowded += crowding(chosen[-1:])
        return chosen

    def _improve(self, n: int) -> Floats:
        known, inside = ~np.isnan(self.results), allowed(self.factors, self.runs)
        # A row that was listed twice would pass for proof that there is no noise.
        distinct = np.unique(np.column_stack([self.runs, self.results])[known], axis=0)
        surrogate = Surrogate(self._features(distinct[:, :-1]), distinct[:, -1], self._owner)
        # Only a run within the bounds has to be beaten. Without one, any conditions stand in.
        made, planned = np.unique(self.runs[known & inside], axis=0), self.runs[~known & inside]
        incumbents = made if len(made) else self._anywhere(1)
        posterior = surrogate.at(self._features(incumbents))
        near = self._near(_best(incumbents, posterior.mean, _PARENTS), _CANDIDATES, _STEPS[0])
        incumbents = _best(
            incumbents, posterior.mean + 2 * np.sqrt(posterior.variance), _INCUMBENTS
        )
        pool = np.vstack([self._anywhere(_CANDIDATES), near])
        for _ in range(n):
            gain = ExpectedImprovement(
                surrogate, self._features(np.vstack([incumbents, planned])), self.rng
            )
            pool, best = self._search(gain, pool, Counter(map(bytes, np.vstack([made, planned]))))
            planned = np.vstack([planned, best])
        return planned[-n:]

    def _search(
        self, gain: Callable[[Floats], Floats], pool: Floats, taken: Counter[bytes]
    ) -> tuple[Floats, Floats]:
        """The candidates worth trying for the next run too, and the best one for this run."""

        def score(rows: Floats) -> Floats:
            # Gains are squeezed under 1, so that a run is repeated only when none is untried.
            repeats = [taken.get(bytes(row), 0) for row in rows]
            return np.tanh(gain(self._features(rows))) - repeats

        scores = score(pool)
        kept = _best(pool, scores, _KEPT)
        for step in _STEPS:
            children = self._near(_best(pool, scores, _PARENTS), _CHILDREN, step)
            pool, scores = np.vstack([pool, children]), np.append(scores, score(children))
        return np.vstack([kept, _best(pool, scores, _KEPT // 4)]), pool[scores.argmax()]


def _best(rows: Floats, scores: Floats, count: int) -> Floats:
    """The best rows. Copies of a row share its score, and count once."""
    return rows[np.unique(scores, return_index=True)[1][-count:]]
