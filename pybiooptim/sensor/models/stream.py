"""The model of one record in time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from pybiooptim import kernels
from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Readings, typical_gap
from pybiooptim.sensor.models.blend import Blend
from pybiooptim.sensor.models.gaussian_process import GaussianProcess
from pybiooptim.sensor.models.model import WINDOW, Model
from pybiooptim.sensor.models.training import BatchTrainer
from pybiooptim.sensor.models.tuning import Recipe, tune_process
from pybiooptim.sensor.models.views import Anchored, Anchors, View, make_view

_LEVELS = Recipe("levels", bend="log", rough=True, drifts=(10,))
_SWINGS = Recipe("swings", power=0.0, bend="tails", drifts=(30, 2))
_CHANGES = Recipe("changes", kind="exponential", length_spread=0.6, trials=8)
_OWN_PAST = Recipe("own past", rough=True, drifts=(30,), trials=10)
# Each input's history, as (lag, half-life): the row before, a short average and a longer one.
_HISTORY = ((1.0, 0.0), (0.0, 2.0), (0.0, 8.0))
_SPANS = np.array([1, 2, 4, 12, 48])
_MOST_DETAILED = 32
_FEWEST_ANCHORED = 12
_MOST_TUNED = 500


class StreamTrainer(BatchTrainer):
    """By default a stream has no frozen part: up to four Gaussian processes go on learning."""

    @property
    def _automatic(self) -> bool:
        return self.specification.estimator is None and self.specification.adapt

    def model(self, wanted: list[str] | None = None) -> Model:
        if not self._automatic:
            return super().model(wanted)
        delay, step = self.clock.delay, self.clock.step
        oldest = delay + np.fmax(typical_gap(self.labs, 0.9), step)
        # The slack is the clock's. Even with no delay, a value is never its own row's anchor.
        anchors = Anchors(max(delay - 1e-6 * step, 1e-6 * step), float(oldest), _SPANS)
        past = anchors.past(self.labs)
        seen = anchors.attach(past, self.labs, past.known)
        anchored = seen.take(seen.share > 0)
        members = {
            recipe: view
            for recipe, view in self._views().items()
            if not view.anchored or len(anchored) >= _FEWEST_ANCHORED
        }
        views = list(members.values())
        rows = [anchored if view.anchored else seen for view in views]
        # One tuning is too small to keep several cores busy.
        with ThreadPoolExecutor(kernels.backend().threads) as pool:
            processes, curves = map(
                list, zip(*pool.map(self._tuned_on, members, views, rows), strict=True)
            )
        for recipe, curve in zip(members, curves, strict=True):
            self.curves[f"{recipe.name}: loss"] = np.minimum.accumulate(curve)
        blend = Blend(views, anchors)
        return Model(self.feature_map, processes, None, None, self.floor, blend=blend)

    def _views(self) -> dict[Recipe, View]:
        count, chosen, now = self.labs.features.shape[1], self.chosen, self._detailed()
        place = {lag: len(self.inputs) + k for k, lag in enumerate(self.feature_map.lags)}
        before, short, long = (np.array([place[k, *shape] for k in now]) for shape in _HISTORY)
        moving = np.unique(np.r_[now, short, long, chosen])
        # The anchor's features come `count` columns later, and then the means of its lab values.
        last, means = 2 * count, 2 * count + np.arange(1, len(_SPANS))
        swings = [(now, before), (now, short), (short, long)]
        changes = [(moving, moving + count), (now, before), (means, last)]
        own_past = [(chosen, chosen + count), (means, last)]
        return {
            _LEVELS: make_view(np.arange(count), []),
            _SWINGS: make_view(np.r_[now, long, chosen], swings),
            _CHANGES: make_view(np.r_[now, last], changes, anchored=True, from_last=True),
            _OWN_PAST: make_view(np.r_[chosen, last], own_past, anchored=True),
        }

    def _detailed(self) -> Integers:
        """The inputs whose every swing and change is looked at: among many, those that matter."""
        if len(self.inputs) <= _MOST_DETAILED:
            return self.inputs
        return np.unique(self.feature_map.sources[self.chosen])[:_MOST_DETAILED]

    def _tuned_on(
        self, recipe: Recipe, view: View, rows: Anchored
    ) -> tuple[GaussianProcess, Floats]:
        labs = view.apply(rows)
        if self.floor < 0 or not labs.y.any():
            recipe = replace(recipe, power=1.0)
        columns = _beyond_rounding(labs.features, rows.features[:, view.plus])
        sample = np.arange(len(labs))[-_MOST_TUNED:]
        return tune_process(recipe, labs, columns, self.clock.step, sample)

    @staticmethod
    def _start(rows: Readings, clock: Clock) -> float:
        return -np.inf

    def _places(self) -> Integers:
        places = super()._places()
        return places[-WINDOW.capacity :] if self._automatic else places

    def _add_history(self) -> None:
        super()._add_history()
        if self._automatic:
            chosen = self.feature_map.lags
            usual = [(int(source), *shape) for shape in _HISTORY for source in self._detailed()]
            lags = chosen + [lag for lag in usual if lag not in chosen]
            self.feature_map = replace(self.feature_map, lags=lags)
            self.labs = self._examples()


def _beyond_rounding(differences: Floats, levels: Floats) -> Integers:
    """The columns that vary by more than rounding, which scaling would blow up into a signal."""
    least = 1e-6 * np.ptp(levels, axis=0) + 1e-12 * np.abs(levels).max(axis=0)
    varies = np.ptp(differences, axis=0) > least
    return np.flatnonzero(varies) if varies.any() else np.zeros(1, dtype=np.int64)
