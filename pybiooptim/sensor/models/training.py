"""Builds a model from training rows. Validation runs the very same code on each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pybiooptim._splits import batch_spans
from pybiooptim._types import Booleans, Floats, Integers
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.regressors.system import solve, solve_on_landmarks
from pybiooptim.sensor.data.clock import Clock, SeparateClocks
from pybiooptim.sensor.data.records import Examples, Readings
from pybiooptim.sensor.data.sampler import Sampler
from pybiooptim.sensor.data.screening import fit_screen, open_screen
from pybiooptim.sensor.features.feature_map import FeatureMap, plain_feature_map
from pybiooptim.sensor.features.progress import Progress, fit_progress
from pybiooptim.sensor.features.scaling import input_scale, target_scale
from pybiooptim.sensor.models.ensemble import Ensemble, Member, Scaled
from pybiooptim.sensor.models.forest import Forest, extended, grow_forest
from pybiooptim.sensor.models.gaussian_process import GaussianProcess
from pybiooptim.sensor.models.lags import choose_lags
from pybiooptim.sensor.models.model import Model
from pybiooptim.sensor.models.outliers import fill_censored, replace_outliers
from pybiooptim.sensor.models.planes import fit_plane
from pybiooptim.sensor.models.tuning import Recipe, drift_terms, tune_process

SPARSE = Recipe("LS-SVM on chosen history", drifts=(10,))
_PLAIN = Recipe("exponential LS-SVM", kind="exponential", extrapolation=1, length_spread=0.3)
_BENT = Recipe(
    "Matérn LS-SVM", power=0.5, bend="log", extrapolation=1, length_spread=0.4, rough=True
)
_TREES, _LOG_TREES, _PLANE = "extra trees", "extra trees on a log plane", "plane"
_MOST_TUNED = 800
_MOST_EXACT = 8000
_MOST_LANDMARKS = 2000

Makers = dict[str, Callable[[], Member]]  # an ensemble's members by name, each built on demand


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


def _floor(y: Floats) -> float:
    """0 for a target that cannot be negative. A blank correction can leave a rare value just so."""
    is_slight = np.mean(y < 0) <= 0.005 and y.min() >= -0.02 * y.max()
    return 0.0 if is_slight else -np.inf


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
        filled = fill_censored(*self._seen(self.columns), clock.step, self.drifts)
        self.labs = replace(self.labs, y=filled, margin=np.zeros(len(filled)))
        cleaned = replace_outliers(*self._seen(self.columns), clock.step, self.drifts)
        self.outliers = int(np.count_nonzero(cleaned != self.labs.y))
        self.floor = _floor(self.labs.y[cleaned == self.labs.y])
        self.labs = replace(self.labs, y=np.maximum(cleaned, self.floor))

    @classmethod
    def plain_features(cls, measured: Booleans, rows: Readings, clock: Clock) -> FeatureMap:
        return plain_feature_map(rows, open_screen(rows.x), clock.step, np.inf)

    def model(self, wanted: list[str] | None = None) -> Model:
        """The model, with equal weights on the `wanted` members of its ensemble, or on all."""
        ensemble = self._ensemble(wanted)
        processes = [self._lead] if self.drifts else []
        return Model(self.feature_map, processes, ensemble, self._correction(ensemble), self.floor)

    def _places(self) -> Integers:
        """The lab values that are due by the last row."""
        return np.flatnonzero(self.rows.sampled & ~self.clock.pending(self.rows, self.rows))

    def _examples(self) -> Examples:
        features = self.feature_map.features(self.rows, self.places)
        return self.rows.take(self.places).examples(features)

    def _add_history(self) -> None:
        """Rows without time have none."""

    def _seen(self, columns: Integers) -> tuple[Examples, Integers]:
        """The lab rows as a kernel on `columns` sees them, and its columns there."""
        return self.labs, columns

    def _power(self, wanted: float) -> float:
        return wanted if self.floor == 0 and self.labs.y.any() else 1.0

    def _sample(self) -> Integers:
        """The lab values on which settings are tuned, where their order does not matter."""
        size = np.clip(len(self.labs) // 8, 400, _MOST_TUNED)
        return np.random.default_rng(self.specification.seed).permutation(len(self.labs))[:size]

    def _tuned(self, recipe: Recipe, columns: Integers) -> GaussianProcess:
        labs, columns = self._seen(columns)
        sample = np.arange(len(labs))[-_MOST_TUNED:] if recipe.drifts else self._sample()
        recipe = replace(recipe, power=self._power(recipe.power))
        process, curve = tune_process(recipe, labs, columns, self.clock.step, sample)
        self.curves[f"{recipe.name}: loss"] = np.minimum.accumulate(curve)  # the best trial so far
        return process

    @cached_property
    def _lead(self) -> GaussianProcess:
        """The process whose settings the lab correction takes."""
        return self._tuned(_PLAIN, self.inputs)

    def _makers(self) -> Makers:
        return {
            _BENT.name: lambda: self._frozen(self._tuned(_BENT, self.inputs)),
            _PLAIN.name: lambda: self._frozen(self._lead),
            _TREES: lambda: self._trees(self.inputs, extend=True),
            _LOG_TREES: lambda: self._log_trees(self.inputs),
            _PLANE: lambda: self._plane(self.inputs),
        }

    def _ensemble(self, wanted: list[str] | None) -> Ensemble:
        makers, estimator = self._makers(), self.specification.estimator
        if estimator is not None:
            makers = {type(estimator).__name__: self._stand_in}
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

    def _scaled(
        self, columns: Integers, fit: Any, power: float = 1.0, bend: str = "none"
    ) -> Scaled:
        x = self.labs.features[:, columns]
        scale, target = input_scale(x, 1.0, bend), target_scale(self.labs.y, self._power(power))
        return Scaled(columns, scale, target, fit(scale.apply(x), target.apply(self.labs.y)))

    def _trees(self, columns: Integers, extend: bool) -> Member:
        def grow(x: Floats, y: Floats) -> Forest:
            forest = grow_forest(x, y, False, self.specification.seed)
            return extended(forest, x, y) if extend else forest

        return self._scaled(columns, grow)

    def _log_trees(self, columns: Integers) -> Member:
        # A plane in logarithms is a product of powers, as yields and concentrations often are.
        grow = partial(grow_forest, on_plane=True, seed=self.specification.seed)
        return self._scaled(columns, grow, power=0.0, bend="log")

    def _plane(self, columns: Integers) -> Member:
        batch = self.labs.batch if self.specification.grouped else None
        return self._scaled(columns, partial(fit_plane, batch=batch, sample=self._sample()))

    def _stand_in(self) -> Member:
        from pybiooptim.sensor.models.stand_in import fit_stand_in  # it imports scikit-learn

        specification = self.specification
        names = self.feature_map.names(specification.names)
        member = fit_stand_in(
            specification.estimator, self.labs, self.columns, names, specification.grouped
        )
        estimator = member.inner
        for label, name in (("search", "search_curve_"), ("training MSE", "loss_curve_")):
            if len(getattr(estimator, name, ())):
                self.curves[label] = np.asarray(getattr(estimator, name), dtype=float)
        return member

    def _correction(self, ensemble: Ensemble) -> GaussianProcess | None:
        centered = replace(self._lead, target=replace(self._lead.target, offset=0.0))
        return centered if self.specification.adapt else None


class BatchTrainer(Trainer):
    """Adds lags, drift and the batches' progress to the ensemble."""

    drifts = True
    most_searched: int | None = None  # of the inputs, for lags

    @classmethod
    def plain_features(cls, measured: Booleans, rows: Readings, clock: Clock) -> FeatureMap:
        screen = fit_screen(rows, clock.step, measured)
        return plain_feature_map(rows, screen, clock.step, cls._start(rows, clock))

    @cached_property
    def _lead(self) -> GaussianProcess:
        return self._tuned(SPARSE, self.chosen)

    def _makers(self) -> Makers:
        """Some members see the lags and others the totals, so the weights choose between those."""
        lagged, progress = self.columns, self.feature_map.progress
        totals = rates = lagged
        if progress is not None:
            own = self.feature_map.plain + np.arange(2 * len(progress.inputs)).reshape(2, -1)
            totals, rates = np.r_[self.inputs, own[0]], np.r_[self.inputs, own.ravel()]
        return {
            _BENT.name: lambda: self._frozen(self._tuned(_BENT, totals)),
            _PLAIN.name: lambda: self._frozen(self._tuned(_PLAIN, lagged)),
            # A batch that outlasts the others levels off, so these trees stay flat.
            _TREES: lambda: self._trees(rates, extend=False),
            _LOG_TREES: lambda: self._log_trees(totals),
            _PLANE: lambda: self._plane(np.union1d(totals, lagged)),
        }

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
            self.feature_map,
            self.rows,
            self.places[newest],
            self.labs.take(newest),
            self.most_searched,
        )
        lags = [lag for lag in found if lag[1:] != (0, 0)]
        place = {lag: len(self.inputs) + k for k, lag in enumerate(lags)}
        if found:
            self.chosen = np.array([place.get(lag, lag[0]) for lag in found])
        self.feature_map = replace(self.feature_map, lags=lags)
        self.feature_map = replace(self.feature_map, progress=self._progress())
        self.labs = self._examples()

    def _progress(self) -> Progress | None:
        specification, feature_map = self.specification, self.feature_map
        inputs = np.flatnonzero(specification.measured)
        is_stream = feature_map.start == -np.inf
        if is_stream or specification.estimator is not None or not len(inputs):
            return None
        values = feature_map.screen.apply(self.rows).values.clip(feature_map.low, feature_map.high)
        return fit_progress(self.rows, values, inputs, self.places, self.clock.step)

    def _correction(self, ensemble: Ensemble) -> GaussianProcess | None:
        correction, lead = super()._correction(ensemble), self._lead
        if correction is None or self.specification.estimator is None:
            return correction
        # The user's estimator alone models the inputs, so all that it misses is drift or noise.
        missed = correction.target.apply(self.labs.y - ensemble.predict(self.labs.features)[0])
        noise = max(lead.noise, float(np.mean(np.diff(missed) ** 2)) / 2)
        return replace(correction, covariance=Covariance(drift_terms(lead)), noise=noise)
