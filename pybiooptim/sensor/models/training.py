"""Builds a model from training rows. Validation runs the very same code on each fold."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.regressors.system import solve, solve_on_landmarks
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Records
from pybiooptim.sensor.features.feature_map import plain_history
from pybiooptim.sensor.features.scaling import input_scale, target_scale
from pybiooptim.sensor.models.ensemble import Ensemble, Member, Scaled, StandIn
from pybiooptim.sensor.models.forest import grow_forest
from pybiooptim.sensor.models.gaussian_process import GaussianProcess
from pybiooptim.sensor.models.lags import choose_lags
from pybiooptim.sensor.models.model import CAPACITY, Model
from pybiooptim.sensor.models.outliers import replace_outliers
from pybiooptim.sensor.models.tuning import Recipe, drift_terms, tune_process

_SPARSE = Recipe("LS-SVM on chosen history", drifts=(10,))
_TRACKERS = (
    Recipe("LS-SVM on all history", bend="log", rough=True, drifts=(10,)),
    Recipe("LS-SVM, log target", power=0.0, bend="log", drifts=(30, 2)),
)
_STANDARD_HALF_LIVES = (2.0, 8.0)
_PLAIN = Recipe("exponential LS-SVM", kind="exponential", reach=1, length_spread=0.3)
_BENT = Recipe("Matérn LS-SVM", power=0.5, bend="log", reach=1, length_spread=0.4, rough=True)
_MOST_TUNED = 800
_MOST_EXACT = 8000
_MOST_LANDMARKS = 2000


@dataclass(frozen=True)
class Specification:
    """What to build. `estimator` is None for the automatic choice."""

    names: list[str]
    timed: bool
    by_batch: bool  # there are batches to validate by
    adapt: bool
    estimator: Any
    seed: int

    @property
    def forward(self) -> bool:
        """Whether the rows are one stream, to be validated forward in time."""
        return self.timed and not self.by_batch

    @property
    def blends(self) -> bool:
        return self.estimator is not None or not (self.forward and self.adapt)


@dataclass
class Trainer:
    """Fits to the lab values among sorted `rows` that are due by the last of them."""

    plan: Specification
    rows: Records
    clock: Clock
    curves: dict[str, Floats] = field(default_factory=dict)
    labs: Records = field(init=False)

    def __post_init__(self) -> None:
        plan, rows = self.plan, self.rows
        places = np.flatnonzero(~np.isnan(rows.y) & ~self.clock.pending(rows))
        self.places = places if plan.blends else places[-CAPACITY:]
        self.history = plain_history(rows, self.clock.step, plan.timed)
        self.inputs = self.chosen = np.arange(len(plan.names))
        self._featurise()
        if plan.timed and plan.adapt:
            self._add_history()
        self.columns = np.union1d(self.inputs, self.chosen)
        tamed = replace_outliers(self.labs, self.columns, self.clock.step, plan.timed)
        self.wild = int(np.count_nonzero(tamed != self.labs.y))
        self.floor = 0.0 if self.labs.y[tamed == self.labs.y].min() >= 0 else -np.inf
        self.labs = replace(self.labs, y=np.maximum(tamed, self.floor))

    def model(self, wanted: list[str] | None = None) -> Model:
        """The model, with equal weights on the `wanted` members of a blend, or on all."""
        plan = self.plan
        lead = self._tuned(_SPARSE, self.chosen) if plan.timed else self._tuned(_PLAIN, self.inputs)
        if not plan.blends:
            every = np.arange(self.labs.x.shape[1])
            trackers = [lead, *(self._tuned(recipe, every) for recipe in _TRACKERS)]
            return Model(self.history, trackers, None, None, self.floor)
        makers = self._makers(lead)
        names = list(makers) if wanted is None else wanted
        weights = np.full(len(names), 1 / len(names))
        blend = Ensemble(names, [makers[name]() for name in names], weights)
        correction = self._correction(lead, blend) if plan.adapt else None
        return Model(self.history, [lead] if plan.timed else [], blend, correction, self.floor)

    def _featurise(self) -> None:
        features, _ = self.history.features(self.rows, self.places)
        self.labs = replace(self.rows.take(self.places), x=features)

    def _add_history(self) -> None:
        newest = slice(-_MOST_TUNED, None)
        found = choose_lags(self.history, self.rows, self.places[newest], self.labs.take(newest))
        traces = [trace for trace in found if trace[1:] != (0, 0)]
        place = {trace: len(self.inputs) + k for k, trace in enumerate(traces)}
        if found:
            self.chosen = np.array([place.get(trace, trace[0]) for trace in found])
        if not self.plan.blends:
            usual = [(int(k), 0.0, life) for life in _STANDARD_HALF_LIVES for k in self.inputs]
            traces += [trace for trace in usual if trace not in place]
        self.history = replace(self.history, traces=traces)
        self._featurise()

    def _tuned(self, recipe: Recipe, columns: Integers) -> GaussianProcess:
        count = len(self.labs)
        if recipe.drifts:
            sample = np.arange(count)[-_MOST_TUNED:]
        else:
            size = np.clip(count // 8, 400, _MOST_TUNED)
            sample = np.random.default_rng(self.plan.seed).permutation(count)[:size]
        if self.floor < 0 or not self.labs.y.any():
            recipe = replace(recipe, power=1.0)
        tracker, curve = tune_process(recipe, self.labs, columns, self.clock.step, sample)
        self.curves[f"{recipe.name}: loss"] = np.minimum.accumulate(curve)  # the best trial so far
        return tracker

    def _makers(self, lead: GaussianProcess) -> dict[str, Any]:
        """How to make each member of the blend, by name."""
        plan = self.plan
        if plan.estimator is not None:
            return {type(plan.estimator).__name__: self._stand_in}
        return {
            _BENT.name: lambda: self._frozen(self._tuned(_BENT, self.columns)),
            _PLAIN.name: lambda: self._frozen(
                self._tuned(_PLAIN, self.inputs) if plan.timed else lead
            ),
            "extra trees": lambda: self._forest(self.inputs, on_plane=False),
            "extra trees on a plane": lambda: self._forest(self.columns, on_plane=True),
            "networks": self._networks,
        }

    def _frozen(self, tracker: GaussianProcess) -> Member:
        """The LS-SVM with a tracker's settings, solved once for all the lab values."""
        design, covariance = tracker.design, tracker.covariance
        x = design.scale.apply(self.labs.x[:, design.columns])
        y, noise = tracker.target.apply(self.labs.y)[:, None], np.full(len(x), tracker.noise)
        if len(x) <= _MOST_EXACT:
            solution = solve(covariance, x, y, noise)
            inner = covariance.expansion(x, solution.coefficients, solution.bias)
        else:
            marks = np.random.default_rng(self.plan.seed).choice(x, _MOST_LANDMARKS, replace=False)
            inner = covariance.expansion(marks, *solve_on_landmarks(covariance, x, y, noise, marks))
        return Scaled(design.columns, design.scale, tracker.target, inner)

    def _scaled(self, columns: Integers, fit: Any) -> Scaled:
        x = self.labs.x[:, columns]
        scale, target = input_scale(x, 1.0), target_scale(self.labs.y)
        return Scaled(columns, scale, target, fit(scale.apply(x), target.apply(self.labs.y)))

    def _forest(self, columns: Integers, on_plane: bool) -> Member:
        return self._scaled(columns, lambda x, y: grow_forest(x, y, on_plane, self.plan.seed))

    def _networks(self) -> Member:
        # Unlike tanh, ReLU keeps its slope beyond the data.
        network = BPRegressor(
            (12,), "relu", max_iter=100, n_members=10, random_state=self.plan.seed
        )
        groups = self.labs.batch if self.plan.by_batch else None
        member = self._scaled(self.columns, lambda x, y: network.fit(x, y, groups=groups))
        self.curves["networks: training MSE"] = network.loss_curve_ * member.target.scale**2
        return member

    def _stand_in(self) -> Member:
        estimator = clone(self.plan.estimator)
        # Other libraries' pipelines may pick columns by name; ours predict faster without names.
        names = self.history.names(self.plan.names)
        named = None if isinstance(estimator, ScaledRegressor) else [names[k] for k in self.columns]
        member = StandIn(self.columns, named, estimator)
        grouped = self.plan.by_batch and has_fit_parameter(estimator, "groups")
        options = {"groups": self.labs.batch} if grouped else {}
        estimator.fit(member.inputs(self.labs.x), self.labs.y, **options)
        for label, name in (("search", "search_curve_"), ("training MSE", "loss_curve_")):
            if len(getattr(estimator, name, ())):
                self.curves[label] = np.asarray(getattr(estimator, name), dtype=float)
        return member

    def _correction(self, lead: GaussianProcess, blend: Ensemble) -> GaussianProcess:
        correction = replace(lead, target=replace(lead.target, offset=0.0))
        if self.plan.estimator is None or not self.plan.timed:
            return correction
        # The user's estimator alone models the inputs, so all that it misses is drift or noise.
        missed = correction.target.apply(self.labs.y - blend.predict(self.labs.x)[0])
        noise = max(lead.noise, float(np.mean(np.diff(missed) ** 2)) / 2)
        return replace(correction, covariance=Covariance(drift_terms(lead)), noise=noise)
