"""What the network regressors share: prediction, the search for a start, and their curves."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pybiooptim import kernels
from pybiooptim._parameters import check_integer, check_number
from pybiooptim._types import Floats, Integers
from pybiooptim.optimizers import Optimizer, minimize, resolve
from pybiooptim.regressors.base import Rows, ScaledRegressor
from pybiooptim.regressors.network import Network
from pybiooptim.regressors.scaling import range_scaling
from pybiooptim.regressors.solvers import STOP_REASONS
from pybiooptim.regressors.training import Training

# For an optimiser with no n_generations of its own.
_SEARCH_EVALUATIONS = 3000
# Where a bounded output still responds to its input.
_SENSITIVE_RANGES = {"logistic": (0.1, 0.9), "tanh": (-0.8, 0.8), "relu": (0.1, 1.0)}


def check_training_settings(model: Any) -> None:
    """The settings that `BPRegressor` and `RBFRegressor` have in common."""
    if model.search is not None:
        resolve(model.search, "search")
    check_number("weight_range", model.weight_range, 0, ends="(]")
    check_integer("max_iter", model.max_iter, 0)
    check_number("goal", model.goal, 0)
    check_number("learning_rate", model.learning_rate, 0, ends="(]")


@dataclass(frozen=True)
class Start:
    """Starting weights and, by generation, the error and the passes of the search for them."""

    weights: Floats = field(default_factory=lambda: np.empty(0))
    curve: Floats = field(default_factory=lambda: np.empty(0))
    passes: Integers = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @property
    def cost(self) -> int:
        return int(self.passes[-1]) if len(self.passes) else 0


def search_start(
    optimizer: Optimizer,
    network: Network,
    rows: Rows,
    bounds: Floats,
    rng: np.random.Generator,
    penalty: Callable[[Floats], Floats] | None = None,
) -> Start:
    """Minimise the mean squared error, plus any penalty, with one kernel call per population."""
    total, seen = rows.total, []

    def fitness(population: Floats) -> Floats:
        errors = network.errors(population, rows) / total
        if penalty is None:
            return errors
        seen.append((errors, errors + penalty(population)))
        return seen[-1][1]

    max_evals = _SEARCH_EVALUATIONS if optimizer.n_generations is None else None
    result = minimize(
        fitness, bounds, method=optimizer, batched=True, max_evals=max_evals, n_jobs=1, rng=rng
    )
    curve, passes = np.array(result.history.fun), np.array(result.history.nfev)
    if penalty is not None:
        # The curve is the leader's error alone, so that it compares with a training curve.
        errors, values = map(np.concatenate, zip(*seen, strict=True))
        leads = np.where(values <= np.fmin.accumulate(values), np.arange(len(values)), 0)
        curve = errors[np.maximum.accumulate(leads)[passes - 1]]
    return Start(result.x, curve, passes)


class NetworkRegressor(ScaledRegressor):
    """A regressor that averages the networks in the rows of `weights_`."""

    network_: Network
    weights_: Floats

    def _predict(self, x: Floats) -> Floats:
        network = self.network_
        return kernels.network.predict(
            network.layout,
            network.centers,
            self.weights_,
            x,
            self.x_offset_,
            self.x_gain_,
            self.y_offset_,
            self.y_scale_,
        )

    def _prepare(
        self, rows: Rows, feature_range: tuple[float, float], output_activation: str = "identity"
    ) -> Rows:
        """Scale the rows, and give their weights the mean of 1 that the solvers assume."""
        target_range = _SENSITIVE_RANGES.get(output_activation, feature_range)
        rows = self._scale_rows(
            rows, range_scaling(rows.x, *feature_range), range_scaling(rows.y, *target_range)
        )
        return (
            rows if rows.weight is None else replace(rows, weight=rows.weight / rows.weight.mean())
        )

    def _scaled_goal(self, goal: float) -> float:
        return goal / (self._squared_unit() or 1.0)

    def _record_curves(self, training: Training, n: int, start: Start) -> None:
        """Publish how network `n` of a training was found."""
        unit = self._squared_unit()
        errors, validation, passes = training.curves(n)
        self.loss_curve_, self.validation_curve_ = errors * unit, validation * unit
        self.loss_passes_ = passes.astype(np.int64) + start.cost
        self.search_curve_, self.search_passes_ = start.curve * unit, start.passes
        self.n_iter_ = int(training.iterations[n])
        self.stop_reason_ = STOP_REASONS[training.status[n]]

    @staticmethod
    def _refuse_divergence(score: float, learning_rate: float) -> None:
        if not np.isfinite(score):
            raise ValueError(
                f"Training diverged with learning_rate={learning_rate!r}. Lower it, or use "
                'solver="adaptive".'
            )


class DenseRegressor(NetworkRegressor):
    """Layered networks. They train without constant inputs, which therefore change nothing."""

    @property
    def coefs_(self) -> list[Floats]:
        return [layer[..., :-1].swapaxes(1, 2) for layer in self.network_.layers(self.weights_)]

    @property
    def intercepts_(self) -> list[Floats]:
        return [layer[..., -1] for layer in self.network_.layers(self.weights_)]

    def _used_inputs(self) -> Integers:
        return np.flatnonzero(self.x_gain_) if self.x_gain_.any() else np.arange(1)

    def _prepare(
        self, rows: Rows, feature_range: tuple[float, float], output_activation: str = "identity"
    ) -> Rows:
        rows, used = super()._prepare(rows, feature_range, output_activation), self._used_inputs()
        return rows if len(used) == rows.x.shape[1] else replace(rows, x=rows.x.take(used, axis=1))

    def _adopt(self, network: Network, weights: Floats) -> None:
        """Take trained networks, with weights of 0 for the constant inputs."""
        layout = network.layout.copy()
        layout[2] = len(self.x_gain_)
        self.network_ = replace(network, layout=layout)
        self.weights_ = np.zeros((len(weights), self.network_.n_weights))
        first, *rest = self.network_.layers(self.weights_)
        trained_first, *trained_rest = network.layers(weights)
        first[..., np.append(self._used_inputs(), -1)] = trained_first
        for layer, trained in zip(rest, trained_rest, strict=True):
            layer[:] = trained
