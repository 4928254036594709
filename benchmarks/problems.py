"""Simulated regression problems for the speed benchmarks."""

import numpy as np

NUMBA_AIMS = 1.2, 2  # the floor and the goal of every race on that back end


def regression(rows, inputs, outputs=1, noise=0.1, seed=0):
    """Smooth and noisy, with every column spanning [-1, 1], so that scaling changes nothing."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, inputs))
    ridges = np.sin(x @ rng.normal(size=(inputs, 4)) * 2 / np.sqrt(inputs))
    y = ridges @ rng.normal(size=(4, outputs))
    y += noise * y.std() * rng.normal(size=y.shape)
    x, y = (2 * (v - v.min(axis=0)) / np.ptp(v, axis=0) - 1 for v in (x, y))
    return x, y[:, 0] if outputs == 1 else y


def mse(model, x, y):
    return np.mean((model.predict(x) - y) ** 2)
