"""Builds a model from training rows. Validation runs the very same code on each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pybiooptim._splits import batch_spans
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.regressors.system import solve, solve_on_landmarks
from pybiooptim.sensor.data.clock import Clock, SeparateClocks
from pybiooptim.sensor.data.records import Examples, Readings
from pybiooptim.sensor.data.sampler import Sampler
from pybiooptim.sensor.data.screening import fit_screen, open_screen
from pybiooptim.sensor.features.feature_map import FeatureMap, Lag, plain_feature_map
from pybiooptim.sensor.features.scaling import input_scale, target_scale
from pybiooptim.sensor.models.ensemble import Ensemble, Member, Scaled, StandIn
from pybiooptim.sensor.models.forest import grow_forest
from pybiooptim.sensor.models.gaussian_process import GaussianProcess
from pybiooptim.sensor.models.lags import choose_lags
from pybiooptim.sensor.models.model import Model
from pybiooptim.sensor.models.outliers import fill_censored, replace_outliers
from pybiooptim.sensor.models.tuning import Recipe, drift_terms, tune_process

SPARSE = Recipe("LS-SVM on chosen history", drifts=(10,))
_PLAIN = Recipe("exponential LS-SVM", kind="exponential", extrapolation=1, length_spread=0.3)
_BENT = Recipe(
    "Matérn LS-SVM", power=0.5, bend="log", extrapolation=1, length_spread=0.4, rough=True
)
_MOST_TUNED = 800
_MOST_EXACT = 8000
_MOST_LANDMARKS = 2000


@dataclass(frozen=True)
class Specification:
    """What to build. `estimator` is None for the automatic choice."""

    names: list[str]
    measured: Booleans  # the columns that a probe supplies
    adapt: bool
    estimator: Any
    seed: int
    sampler: Sampler | None = None
    grouped: bool = False  # the lab values come from several batches


def _drop_rows(estimator: Any) -> None:
    """A regressor keeps training rows for its deviations, which a sensor never asks for."""
    if isinstance(estimator, ScaledRegressor):
        for name in ("kept_x_", "kept_y_", "kept_weight_", "kept_group_"):
            setattr(estimator, name, None)


class Trainer:
    """Fits an ensemble to the lab values of rows without time. Its subclasses add time."""

    drifts = False

    def __init__(self, specification: Specification, rows: Readings, clock: Clock) -> None:
        self.specification, self.rows, self.clock = specification, rows, clock
        self.curves: dict[str, Floats] = {}
        self.inputs = self.chosen = np.arange(len(specification.names))
        self.places = self._places()
        plain = self.plain_features(specification.measured, rows, clock)
        self.feature_map = replace(
            plain, screen=replace(plain.screen, sampler=specification.sampler)
        )
        self.labs = self._examples()
        self._add_history()
        self.columns = np.union1d(self.inputs, self.chosen)
        filled = fill_censored(self.labs, self.columns, clock.step, self.drifts)
        self.labs = replace(self.labs, y=filled, margin=np.zeros(len(filled)))
        cleaned = replace_outliers(self.labs, self.columns, clock.step, self.drifts)
        self.outliers = int(np.count_nonzero(cleaned != self.labs.y))
        self.floor = 0.0 if self.labs.y[cleaned == self.labs.y].min() >= 0 else -np.inf
        self.labs = replace(self.labs, y=np.maximum(cleaned, self.floor))

    @classmethod
    def plain_features(cls, measured: Booleans, rows: Readings, clock: Clock) -> FeatureMap:
        return plain_feature_map(rows, open_screen(rows.x), clock.step, np.inf)

    def model(self, wanted: list[str] | None = None) -> Model:
        """The model, with equal weights on the `wanted` members of its ensemble, or on all."""
        lead = self._tuned(_PLAIN, self.inputs)
        ensemble = self._ensemble(wanted, lambda: lead)
        return Model(self.feature_map, [], ensemble, self._correction(lead, ensemble), self.floor)

    def _places(self) -> Integers:
        """The lab values that are due by the last row."""
        return np.flatnonzero(self.rows.sampled & ~self.clock.pending(self.rows, self.rows))

    def _examples(self) -> Examples:
        features = self.feature_map.features(self.rows, self.places)
        return self.rows.take(self.places).examples(features)

    def _add_history(self) -> None:
        """Rows without time have none."""

    def _tuned(self, recipe: Recipe, columns: Integers) -> GaussianProcess:
        count = len(self.labs)
        if recipe.drifts:
            sample = np.arange(count)[-_MOST_TUNED:]
        else:
            size = np.clip(count // 8, 400, _MOST_TUNED)
            sample = np.random.default_rng(self.specification.seed).permutation(count)[:size]
        if self.floor < 0 or not self.labs.y.any():
            recipe = replace(recipe, power=1.0)
        process, curve = tune_process(recipe, self.labs, columns, self.clock.step, sample)
        self.curves[f"{recipe.name}: loss"] = np.minimum.accumulate(curve)  # the best trial so far
        return process

    def _ensemble(self, wanted: list[str] | None, plain: Callable[[], GaussianProcess]) -> Ensemble:
        makers: dict[str, Callable[[], Member]] = {
            _BENT.name: lambda: self._frozen(self._tuned(_BENT, self.columns)),
            _PLAIN.name: lambda: self._frozen(plain()),
            "extra trees": lambda: self._forest(self.inputs, on_plane=False),
            "extra trees on a plane": lambda: self._forest(self.columns, on_plane=True),
            "networks": self._networks,
        }
        if self.specification.estimator is not None:
            makers = {type(self.specification.estimator).__name__: self._stand_in}
        names = list(makers) if wanted is None else wanted
        return Ensemble(
            names, [makers[name]() for name in names], np.full(len(names), 1 / len(names))
        )

    def _frozen(self, process: GaussianProcess) -> Member:
        """The LS-SVM with a process's settings, solved once for all the lab values."""
        design, covariance = process.design, process.covariance
        x = design.scale.apply(self.labs.features[:, design.columns])
        y, noise = process.target.apply(self.labs.y)[:, None], np.full(len(x), process.noise)
        if len(x) <= _MOST_EXACT:
            solution = solve(covariance, x, y, noise)
            inner = covariance.expansion(x, solution.coefficients, solution.bias)
        else:
            marks = np.random.default_rng(self.specification.seed).choice(
                x, _MOST_LANDMARKS, replace=False
            )
            inner = covariance.expansion(marks, *solve_on_landmarks(covariance, x, y, noise, marks))
        return Scaled(design.columns, design.scale, process.target, inner)

    def _scaled(self, columns: Integers, fit: Any) -> Scaled:
        x = self.labs.features[:, columns]
        scale, target = input_scale(x, 1.0), target_scale(self.labs.y)
        return Scaled(columns, scale, target, fit(scale.apply(x), target.apply(self.labs.y)))

    def _forest(self, columns: Integers, on_plane: bool) -> Member:
        return self._scaled(
            columns, lambda x, y: grow_forest(x, y, on_plane, self.specification.seed)
        )

    def _networks(self) -> Member:
        # Unlike tanh, ReLU keeps its slope beyond the data.
        network = BPRegressor(
            (12,), "relu", max_iter=100, n_members=10, random_state=self.specification.seed
        )
        groups = self.labs.batch if self.specification.grouped else None
        member = self._scaled(self.columns, lambda x, y: network.fit(x, y, groups=groups))
        _drop_rows(network)
        self.curves["networks: training MSE"] = network.loss_curve_ * member.target.scale**2
        return member

    def _stand_in(self) -> Member:
        estimator = clone(self.specification.estimator)
        # Other libraries' pipelines may pick columns by name; ours predict faster without names.
        names = self.feature_map.names(self.specification.names)
        named = None if isinstance(estimator, ScaledRegressor) else [names[k] for k in self.columns]
        member = StandIn(self.columns, named, estimator)
        grouped = self.specification.grouped and has_fit_parameter(estimator, "groups")
        options = {"groups": self.labs.batch} if grouped else {}
        estimator.fit(member.inputs(self.labs.features), self.labs.y, **options)
        _drop_rows(estimator)
        for label, name in (("search", "search_curve_"), ("training MSE", "loss_curve_")):
            if len(getattr(estimator, name, ())):
                self.curves[label] = np.asarray(getattr(estimator, name), dtype=float)
        return member

    def _correction(self, lead: GaussianProcess, ensemble: Ensemble) -> GaussianProcess | None:
        centered = replace(lead, target=replace(lead.target, offset=0.0))
        return centered if self.specification.adapt else None


class BatchTrainer(Trainer):
    """Adds lags and drift to the ensemble."""

    drifts = True

    @classmethod
    def plain_features(cls, measured: Booleans, rows: Readings, clock: Clock) -> FeatureMap:
        screen = fit_screen(rows, clock.step, measured)
        return plain_feature_map(rows, screen, clock.step, cls._start(rows, clock))

    def model(self, wanted: list[str] | None = None) -> Model:
        lead = self._tuned(SPARSE, self.chosen)
        ensemble = self._ensemble(wanted, lambda: self._tuned(_PLAIN, self.inputs))
        correction = self._correction(lead, ensemble)
        return Model(self.feature_map, [lead], ensemble, correction, self.floor)

    @staticmethod
    def _start(rows: Readings, clock: Clock) -> float:
        """Only a clock that restarts can show that a batch's first rows were left out."""
        restarts = isinstance(clock, SeparateClocks)
        return float(batch_spans(rows.batch, rows.time)["start"].max()) if restarts else np.inf

    def _add_history(self) -> None:
        if not self.specification.adapt:
            return
        newest = slice(-_MOST_TUNED, None)
        found = choose_lags(
            self.feature_map, self.rows, self.places[newest], self.labs.take(newest)
        )
        lags = [lag for lag in found if lag[1:] != (0, 0)]
        place = {lag: len(self.inputs) + k for k, lag in enumerate(lags)}
        if found:
            self.chosen = np.array([place.get(lag, lag[0]) for lag in found])
        lags += [lag for lag in self._standard_lags() if lag not in place]
        self.feature_map = replace(self.feature_map, lags=lags)
        self.labs = self._examples()

    def _standard_lags(self) -> list[Lag]:
        return []

    def _correction(self, lead: GaussianProcess, ensemble: Ensemble) -> GaussianProcess | None:
        correction = super()._correction(lead, ensemble)
        if correction is None or self.specification.estimator is None:
            return correction
        # The user's estimator alone models the inputs, so all that it misses is drift or noise.
        missed = correction.target.apply(self.labs.y - ensemble.predict(self.labs.features)[0])
        noise = max(lead.noise, float(np.mean(np.diff(missed) ** 2)) / 2)
        return replace(correction, covariance=Covariance(drift_terms(lead)), noise=noise)
