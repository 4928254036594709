"""A network's shape, and its starting weights."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.base import Rows

ACTIVATIONS = ("identity", "tanh", "logistic", "relu")
_GAUSSIAN = len(ACTIVATIONS)
_UNWEIGHTED = np.empty(0)


def count_weights(sizes: list[int]) -> int:
    return sum((int(inputs) + 1) * int(units) for inputs, units in pairwise(sizes))


@dataclass(frozen=True)
class Network:
    """The first two arguments of `kernels.network`, whose twin describes the flat weights."""

    layout: Integers
    centers: Floats

    @classmethod
    def dense(cls, sizes: list[int], activation: str, output_activation: str) -> Network:
        codes = [ACTIVATIONS.index(activation), ACTIVATIONS.index(output_activation)]
        return cls(np.array([*codes, *sizes], dtype=np.int64), np.empty((0, 0)))

    @classmethod
    def radial(cls, centers: Floats, outputs: int) -> Network:
        count, inputs = centers.shape
        layout = np.array([_GAUSSIAN, 0, inputs, count, outputs], dtype=np.int64)
        return cls(layout, np.ascontiguousarray(centers))

    @property
    def sizes(self) -> list[int]:
        return self.layout[2:].tolist()

    @property
    def n_weights(self) -> int:
        return count_weights(self.sizes) - self.centers.size

    def layers(self, weights: Floats) -> list[Floats]:
        """Views of a dense network's weights, (networks, units, inputs + 1) each, bias last."""
        shapes = [(units, inputs + 1) for inputs, units in pairwise(self.sizes)]
        ends = np.cumsum([a * b for a, b in shapes])
        parts = np.split(weights, ends[:-1], axis=1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]

    def on(
        self, weights: Floats, rows: Rows
    ) -> tuple[Integers, Floats, Floats, Floats, Floats, Floats]:
        """The six arguments that the error and training kernels start with."""
        weight = _UNWEIGHTED if rows.weight is None else rows.weight
        return self.layout, self.centers, weights, rows.x, rows.y, weight

    def errors(self, weights: Floats, rows: Rows) -> Floats:
        """Each network's weighted sum of squared errors."""
        return kernels.network.errors(*self.on(weights, rows))


def nguyen_widrow(
    network: Network, count: int, input_range: tuple[float, float], rng: np.random.Generator
) -> Floats:
    """Starts whose hidden units share out the range of their inputs (Nguyen and Widrow, 1990)."""
    weights = rng.uniform(-0.5, 0.5, (count, network.n_weights))
    logistic = ACTIVATIONS[network.layout[0]] == "logistic"
    low, high = input_range
    for layer in network.layers(weights)[:-1]:
        slopes, (_, units, inputs) = layer[..., :-1], layer[..., :-1].shape
        # The logistic function is a tanh of half its argument.
        size = 0.7 * units ** (1 / inputs) * (2 if logistic else 1)
        slopes *= size / np.linalg.norm(slopes, axis=2, keepdims=True) * 2 / (high - low)
        places = np.linspace(-size, size, units) if units > 1 else 0.0
        layer[..., -1] = places * np.sign(slopes[..., 0]) - slopes.sum(axis=2) * (low + high) / 2
        low, high = (0, 1) if logistic else (-1, 1)
    return weights
