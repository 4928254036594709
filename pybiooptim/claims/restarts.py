"""The control that the papers lack."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin, clone

from pybiooptim._parameters import make_rng
from pybiooptim._types import Floats, Seed


class Restarts(RegressorMixin, BaseEstimator):
    """The fit of least training error, for a model that has no `n_restarts` of its own."""

    def __init__(self, model: Any, n_restarts: int, random_state: Seed = None) -> None:
        self.model = model
        self.n_restarts = n_restarts
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        streams = make_rng(self.random_state).spawn(self.n_restarts)
        fits = [clone(self.model).set_params(random_state=rng).fit(X, y) for rng in streams]
        self.best_ = min(fits, key=lambda fit: fit.loss_curve_[-1])
        self.n_passes_ = sum(fit.n_passes_ for fit in fits)
        return self

    def predict(self, X: Any) -> Floats:
        return self.best_.predict(X)


def restarted(model: Any, count: int) -> Any:
    """The best of `count` random starts of the model, with no averaging."""
    if "n_restarts" in model.get_params():
        return clone(model).set_params(n_restarts=count, n_members=1)
    return Restarts(model, count)
