"""Models that are frozen at the fit, and their ensemble. Each maps features to the target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.features.scaling import InputScale, Projection, TargetScale

# Compiled models are called through such a function, so that an exporter can stand in for them.
Run = Callable[..., Any]


def evaluate(model: Any, x: Any, support: Floats | None = None) -> Floats:
    """A model's predictions, or a covariance's matrix between `x` and `support`."""
    return model.predict(x) if support is None else model.matrix(x, support)


class Member(Protocol):
    def predict(self, features: Floats, run: Run = evaluate) -> Floats: ...


@dataclass(frozen=True)
class Scaled:
    """`target.invert(inner.predict(scale.apply(features[:, columns])))`.

    `inner` is an `Expansion`, a `Forest` or, in an older model file, a `BPRegressor`.
    """

    columns: Integers
    scale: InputScale | Projection
    target: TargetScale
    inner: Any

    def predict(self, features: Floats, run: Run = evaluate) -> Floats:
        x = self.scale.apply(features[:, self.columns])
        return self.target.invert(_flat(run(self.inner, x)))


@dataclass(frozen=True)
class StandIn:
    """The user's estimator, on `features[:, columns]`. With `names`, it gets a DataFrame."""

    columns: Integers
    names: list[str] | None
    inner: Any

    def inputs(self, features: Floats) -> Any:
        x = features[:, self.columns]
        named = self.names is not None and isinstance(x, np.ndarray)
        return pd.DataFrame(x, columns=self.names) if named else x

    def predict(self, features: Floats, run: Run = evaluate) -> Floats:
        return _flat(run(self.inner, self.inputs(features)))


@dataclass(frozen=True)
class Ensemble:
    """The weighted sum of the members' predictions."""

    names: list[str]
    members: list[Member]
    weights: Floats

    def predictions(self, features: Floats, run: Run = evaluate) -> Floats:
        """(rows, members)."""
        return np.column_stack([member.predict(features, run) for member in self.members])

    def predict(self, features: Floats, run: Run = evaluate) -> tuple[Floats, Floats]:
        """The prediction, and how far its members disagree."""
        each = self.predictions(features, run)
        value = (each * self.weights).sum(axis=1)
        return value, np.sqrt(((each - value[:, None]) ** 2 * self.weights).sum(axis=1))

    def weighted(self, weights: Floats) -> Ensemble:
        """The same members with other weights, less those of weight 0."""
        kept = np.flatnonzero(weights)
        names, members = [self.names[k] for k in kept], [self.members[k] for k in kept]
        return Ensemble(names, members, weights[kept])


def _flat(predictions: Any) -> Floats:
    return np.column_stack([predictions])[:, 0]
