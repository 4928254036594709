"""A kernel with a term of every kind, and its values by SciPy."""

import numpy as np
from scipy.spatial.distance import cdist

FORMULAS = [
    lambda a, b: np.exp(-cdist(a, b, "sqeuclidean")),
    lambda a, b: (1 + 3**0.5 * cdist(a, b)) * np.exp(-(3**0.5) * cdist(a, b)),
    lambda a, b: np.exp(-cdist(a, b)),
    lambda a, b: a @ b.T,
    lambda a, b: (1 + a @ b.T) ** 3,
]
TERMS = np.array([[0, 2, 1], [1, 3, 1], [2, 1, 1], [3, 2, 1], [4, 1, 3]])
AMPLITUDES = np.array([1.0, 0.5, 2.0, 0.3, 0.01])
SIZES = [1, 2, 5, 12, 13, 47, 121, 290]


def reference(a, b, amplitudes=AMPLITUDES):
    parts = np.split(np.arange(9), np.cumsum(TERMS[:-1, 1]))
    return sum(
        amplitude * formula(a[part].T, b[part].T)
        for amplitude, formula, part in zip(amplitudes, FORMULAS, parts, strict=True)
    )


def points(count, seed=0):
    return np.random.default_rng(seed).normal(size=(9, count))
