"""One-hidden-layer tanh networks in batched NumPy and in JAX, written to be quick.

`xp` is the array module. Weights are flat, in the kernels' order. `x1` ends in a column of ones.
"""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import lapack


def load_jax():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    return jax


def with_ones(x):
    return np.column_stack([x, np.ones(len(x))])


def forward(xp, weights, x1):
    """The hidden values (..., units, rows) and the outputs (..., rows)."""
    units = (weights.shape[-1] - 1) // (x1.shape[1] + 1)
    first = weights[..., : -units - 1].reshape(-1, x1.shape[1])
    hidden = xp.tanh(first @ x1.T).reshape(*weights.shape[:-1], units, len(x1))
    return hidden, (weights[..., None, -units - 1 : -1] @ hidden)[..., 0, :] + weights[..., -1:]


def errors(xp, weights, x1, y):
    return ((forward(xp, weights, x1)[1] - y) ** 2).sum(axis=-1)


def slopes(hidden, weights):
    return (1 - hidden**2) * weights[..., -hidden.shape[-2] - 1 : -1, None]


def pull_back(xp, hidden, slope, x1, v):
    """Jᵀv."""
    first = ((slope * v[..., None, :]) @ x1).reshape(*v.shape[:-1], -1)
    second = (hidden @ v[..., None])[..., 0]
    return xp.concatenate([first, second, v.sum(axis=-1, keepdims=True)], axis=-1)


def marquardt_trial(xp, solve, x1, y, state):
    """One solve per network with JJᵀ, built from the layers; then accept or reject."""
    weights, error, damping = state
    hidden, outputs = forward(xp, weights, x1)
    slope = slopes(hidden, weights)
    gram = (slope.mT @ slope) * (x1 @ x1.T) + hidden.mT @ hidden + 1
    gram = gram + damping[..., None, None] * xp.eye(len(y))
    trial = weights + pull_back(xp, hidden, slope, x1, solve(gram, y - outputs))
    reached = errors(xp, trial, x1, y)
    better = reached < error
    weights = xp.where(better[..., None], trial, weights)
    return weights, xp.where(better, reached, error), damping * xp.where(better, 0.1, 10.0)


def _lapack_solves(grams, sides):
    # Quicker than np.linalg.solve on the stack, which cannot use Cholesky.
    pairs = zip(grams, sides, strict=True)
    return np.array([lapack.dposv(a.T, b, lower=True, overwrite_a=True)[1] for a, b in pairs])


def numpy_restarts(starts, x1, y, trials):
    """Each network's error after `trials` solves. Fifty at a time stay in the cache."""
    reached = []
    for some in np.array_split(starts, max(len(starts) // 50, 1)):
        state = some, errors(np, some, x1, y), np.full(len(some), 1e-3)
        for _ in range(trials):
            state = marquardt_trial(np, _lapack_solves, x1, y, state)
        reached.append(state[1])
    return np.concatenate(reached)


def jax_restarts(x1, y, trials):
    jax = load_jax()
    xp, linalg = jax.numpy, jax.scipy.linalg
    trial = partial(
        marquardt_trial, xp, lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b), x1, y
    )

    def train(start):
        state = start, errors(xp, start, x1, y), xp.asarray(1e-3)
        return jax.lax.fori_loop(0, trials, lambda _, state: trial(state), state)[1]

    return jax.jit(jax.vmap(train))


def momentum_step(xp, x1, y, rate, momentum, state):
    weights, velocity = state
    hidden, outputs = forward(xp, weights, x1)
    downhill = pull_back(xp, hidden, slopes(hidden, weights), x1, y - outputs) * 2 / len(y)
    velocity = momentum * velocity + (1 - momentum) * rate * downhill
    return weights + velocity, velocity


def numpy_descent(start, x1, y, rate, momentum, epochs):
    state = start, 0 * start
    for _ in range(epochs):
        state = momentum_step(np, x1, y, rate, momentum, state)
    return state[0]


def jax_descent(x1, y, rate, momentum, epochs):
    jax = load_jax()
    step = partial(momentum_step, jax.numpy, x1, y, rate, momentum)
    return jax.jit(lambda w: jax.lax.fori_loop(0, epochs, lambda _, s: step(s), (w, 0 * w))[0])
